"""Each promise, over many simulated calibrations of the sizes that users have."""

import numpy as np
import pytest
from scipy import stats
from support.clinics import SPEC, clinic, graded, within_chance

from ordfast.calibration import guarantees
from ordfast.calibration.fitting import fit_calibration
from ordfast.calibration.scaling import ScalingFit
from ordfast.calibration.targets import Targets
from ordfast.evaluation import intervals
from ordfast.evaluation.cases import Cases, by_subject
from ordfast.evaluation.scoring import Scoring, ScreeningOptions

SCREENING = Targets(at_least="2", sensitivity=0.9)


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.mark.parametrize("count", [1, 2.5, 15, 300, 100_000])
@pytest.mark.parametrize("share", [0, 0.01, 0.4, 0.99])
def test_the_bound_is_clopper_and_pearsons(share, count):
    want = stats.beta.ppf(0.95, share * count + 1, (1 - share) * count)
    assert guarantees.upper_bound(share, count, 0.95) == pytest.approx(want, rel=1e-3)


@pytest.mark.parametrize("images", [1, 12])
@pytest.mark.parametrize("positives", [30, 100, 300])
def test_a_threshold_keeps_its_sensitivity_and_gives_little_away(generator, positives, images):
    subjects, sensitivities = np.repeat(np.arange(positives), images), []
    for _ in range(400):
        own = np.repeat(generator.normal(0, 0.98, positives), images)
        chances = stats.norm.cdf(own + generator.normal(0, 0.199, len(own)))  # Uniform.
        threshold, promise = guarantees.threshold_for(chances, subjects, 0.9, 0.95)
        sensitivities.append(1 - threshold)
    assert promise == (0.9, positives)
    assert within_chance(np.array(sensitivities) >= 0.9, 0.95)
    assert np.mean(sensitivities) < 0.9 + 2.4 * (0.09 / positives) ** 0.5


@pytest.mark.parametrize(("images", "pooling"), [(1, None), (12, None), (2, "worst"), (2, "mean")])
def test_a_whole_calibration_keeps_its_sensitivity_at_a_new_site(generator, images, pooling):
    site = {"shares": [0.6, 0.15, 0.15, 0.07, 0.03], "images": images}
    new, met = clinic(generator, 12_000 // images, **site), []
    for _ in range(60):
        seen = clinic(generator, 130, **site)
        fitted = fit_calibration(SPEC, seen, SCREENING._replace(by_subject=pooling))
        cases, point = graded(fitted, new), fitted.calibration.operating_point
        cases = by_subject(cases, pooling) if pooling else cases
        met.append(np.mean(cases.at_least[cases.truth >= 2, 2] >= point.threshold) >= 0.9)
    assert within_chance(met, 0.95)


def test_too_few_subjects_get_the_most_cautious_threshold_and_what_it_can_promise(generator):
    seen = clinic(generator, 30, images=12)
    seen = seen._replace(truth=np.repeat([0] * 20 + [1] * 7 + [2, 2, 3], 12))
    fitted = fit_calibration(SPEC, seen, SCREENING._replace(sensitivity=0.95))
    point = fitted.calibration.operating_point
    assert (point.subjects, point.promised) == (3, pytest.approx(0.05 ** (1 / 3), abs=1e-3))
    assert fitted.screening["sensitivity"] == 1
    [warning] = [text for text in fitted.warnings if "can promise" in text]
    assert "only 3 subjects" in warning and "36.8%" in warning and "needs 59" in warning


@pytest.mark.parametrize(("subjects", "images"), [(100, 1), (100, 12), (400, 2)])
def test_ranges_cover_all_labels_and_each_grade(generator, subjects, images):
    new, overall, of_grades, sizes, held = clinic(generator, 8000), [], [], [], []
    for _ in range(50):
        seen = clinic(generator, subjects, images)
        fitted = fit_calibration(SPEC, seen, Targets())
        cases = graded(fitted, new)
        inside = (cases.low <= new.truth) & (new.truth <= cases.high)
        enough = np.bincount(seen.truth, minlength=5) >= 10 * images
        overall.append(inside.mean())
        of_grades.append([inside[new.truth == g].mean() if enough[g] else np.nan for g in range(5)])
        sizes.append(np.mean(cases.high - cases.low + 1))
        held.append(inside.mean() >= fitted.least_coverage)
    assert 0.895 <= np.mean(overall) <= 0.93 and np.mean(sizes) <= 2.4
    assert np.ma.masked_invalid(of_grades).mean(0).min() >= 0.8
    assert within_chance(held, 0.95)


def test_probabilities_follow_a_site_whose_shares_differ_ninefold(generator):
    site = {"shares": np.array([0.9, 0.04, 0.025, 0.02, 0.015]), "trained_on": np.full(5, 0.2)}
    new = clinic(generator, 20_000, **site)
    for _ in range(20):
        fitted = fit_calibration(SPEC, clinic(generator, 1000, **site), Targets())
        assert graded(fitted, new).probabilities.mean(0) == pytest.approx(site["shares"], abs=0.03)


def test_offsets_cost_nothing_where_the_shares_are_unchanged(generator):
    new, with_offsets, without = clinic(generator, 8000), [], []
    images = np.arange(len(new.truth))
    for _ in range(100):
        seen = clinic(generator, 100)
        fit = ScalingFit(SPEC, seen.margins, seen.truth, 100)
        bare = ScalingFit(SPEC, seen.margins, seen.truth, 1e9).scaling()  # The plain likelihood's.
        for losses, scaling in (with_offsets, fit.scaling(fit.trust_in_offsets())), (without, bare):
            losses.append(
                -np.log(scaling.probabilities(new.margins, SPEC)[images, new.truth]).mean()
            )
    assert np.mean(with_offsets) <= np.mean(without) + 0.001


@pytest.mark.parametrize("subjects", [15, 200])
def test_perfect_answers_make_a_model_no_surer_than_their_number_shows(generator, subjects):
    seen = clinic(generator, subjects, images=3, noise=0.1)
    fitted = fit_calibration(SPEC, seen._replace(margins=seen.margins / 20), Targets())
    shares = graded(fitted, seen._replace(margins=seen.margins / 20)).probabilities
    assert fitted.scores["accuracy"] == 1
    assert 1 - shares.max(1).mean() == pytest.approx(1 / (subjects + 2), rel=0.02)


@pytest.mark.parametrize("truth", [0.5, 0.9, 0.99])
@pytest.mark.parametrize(("subjects", "images"), [(15, 1), (300, 1), (30, 12), (150, 2)])
@pytest.mark.parametrize("together", [0, 0.5, 1], ids="{} of errors by subject".format)
def test_a_shares_interval_holds_the_truth(generator, truth, subjects, images, together):
    owners, held = np.repeat(np.arange(subjects), images), []
    of_subjects = together * (1 - truth)
    for _ in range(600):
        sound = np.repeat(generator.random(subjects) >= of_subjects, images)
        hits = sound & (generator.random(len(owners)) < truth / (1 - of_subjects))
        low, high = guarantees.share_interval(hits, owners)
        held.append(low <= truth <= high)
    assert np.mean(held) >= 0.93


def test_fifteen_right_of_fifteen_is_not_certainty():
    truth = np.arange(15) % 5
    shares = np.eye(5)[truth] * 0.95 + 0.01
    cases = Cases(
        list("abcdefghijklmno"),
        truth,
        truth,
        shares[:, ::-1].cumsum(1)[:, ::-1],
        shares,
        *[None] * 3,
    )
    scoring = Scoring(cases, SPEC, ScreeningOptions("2"), [])
    ends = scoring.intervals()
    assert ends["accuracy"] == pytest.approx([0.025 ** (1 / 15), 1], abs=1e-3)
    assert ends["sensitivity"][0] < 0.7 and ends["mae"][1] > 0.2
    assert ends["qwk"][0] < 0.9 and ends["auc"][0] < 0.95
    low, high = scoring.against(scoring)["intervals"]["accuracy"]
    assert low < -0.15 and high > 0.15


@pytest.mark.parametrize(("noise", "subjects"), [(0.6, 60), (0.19, 100)], ids=["65%", "99%"])
def test_every_other_interval_holds_the_truth(generator, monkeypatch, noise, subjects):
    monkeypatch.setattr(intervals, "RESAMPLES", 150)
    fitted = fit_calibration(SPEC, clinic(generator, 3000, noise=noise), Targets())

    def scoring(count):
        cases = graded(fitted, clinic(generator, count, images=2, noise=noise))
        return Scoring(cases, SPEC, ScreeningOptions(), [3, 4])

    truth = scoring(40_000).scores()
    ends = [scoring(subjects).intervals() for _ in range(60)]
    for name in ("mae", "qwk", "auc", "log_loss", "ece", "range_size"):
        assert within_chance([e[name][0] <= truth[name] <= e[name][1] for e in ends], 0.95), name


@pytest.mark.parametrize("images", [1, 12])
def test_a_model_just_over_its_limit_is_seldom_passed_in_three_tries(generator, images):
    limit = guarantees.ChangeLimit(np.repeat(np.arange(600), images), 0.02, 0.95, tries=3)
    changed = images * generator.binomial(600, 0.0201, (4000, 3))
    assert limit.allowed >= 4 * images
    assert within_chance((changed > limit.allowed).all(1), 0.95)
