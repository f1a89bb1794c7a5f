import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.covariance import LedoitWolf

from ordfast.calibration.familiarity import fit_familiar, gaussian, limit_for_int8
from ordfast.calibration.fitting import Observations, fit_calibration
from ordfast.calibration.targets import Targets
from ordfast.engine.distributions import log_probabilities
from ordfast.model.calibration import Calibration
from ordfast.model.folder import ModelFolder
from ordfast.model.rules import grade_by, range_around
from ordfast.model.scale import rising_values
from ordfast.nn.decoder import Decoded
from ordfast.nn.rules import grade_by_rule
from ordfast.rows.drift import drift_warning

SHARES = np.array([[0.4, 0.05, 0.3, 0.25], [0.1, 0.4, 0.05, 0.45], [0, 0, 0, 1]])
WALK, CUTS = np.array([2, 3, 3]), (0.5, 1.5, 3.0)


@pytest.mark.parametrize(
    ("rule", "want"),
    [("walk", [2, 3, 3]), ("likeliest", [0, 3, 3]), ("median", [2, 1, 3]), ("cuts", [1, 2, 3])],
)
def test_each_rule_and_its_twin_in_torch(rule, want):
    cuts = CUTS if rule == "cuts" else None
    assert grade_by(rule, SHARES, WALK, np.arange(4), cuts).tolist() == want
    calibration = Calibration(images=9, rule=rule, cuts=cuts, coverage=0.9, tail=0.1)
    decoded = Decoded(torch.tensor(WALK), torch.tensor(SHARES), None, None)
    assert grade_by_rule(decoded, calibration, "abcd").tolist() == want


def test_cuts_are_on_the_score_unless_the_grades_numbers_fall():
    assert rising_values(["10", "20", "45"]).tolist() == [10, 20, 45]
    assert rising_values(["3", "2", "1"]).tolist() == [0, 1, 2]


@given(
    st.lists(st.sampled_from([0, 1e-30, 0.01, 0.3, 1]), min_size=2, max_size=9).filter(any),
    st.integers(0, 8),
    st.floats(0, 1),
)
def test_a_range_holds_the_grade_and_leaves_out_less_than_the_tail(weights, grade, tail):
    shares, grade = np.array(weights) / sum(weights), grade % len(weights)
    [low], [high] = range_around(np.array([grade]), shares[None], tail)
    assert 0 <= low <= grade <= high < len(shares)
    assert max(shares[:low].sum(), shares[high + 1 :].sum()) <= tail + 1e-12
    assert low == grade or shares[: low + 1].sum() >= tail - 1e-12
    assert high == grade or shares[high:].sum() >= tail - 1e-12


def observations(spec, count, seed):
    """Labels that follow the margins at a temperature of 2."""
    generator = np.random.default_rng(seed)
    margins = generator.normal(0, 4, (count, 4))
    shares = np.exp(log_probabilities(margins, spec, 2.0))
    truth = (shares.cumsum(1)[:, :-1] < generator.random((count, 1))).sum(1)
    pooled = generator.normal(size=(count, 6))
    return Observations(truth, shares.argmax(1), margins, pooled, list(map(str, range(count))))


@pytest.mark.parametrize("rule", ["median", "cuts"])
@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_a_calibration_holds_on_new_images(model, rule, coverage):
    spec = ModelFolder(model).spec
    fitted = fit_calibration(spec, observations(spec, 4000, 0), Targets(rule, coverage, "3", 0.9))
    assert fitted.temperature == pytest.approx(2, rel=0.05) and fitted.warnings == []
    new, stored = observations(spec, 8000, 1), fitted.calibration
    shares = np.exp(log_probabilities(new.margins, spec, fitted.temperature))
    grade = grade_by(rule, shares, new.walk, np.arange(5), stored.cuts)
    low, high = range_around(grade, shares, stored.tail)
    assert np.mean((low <= new.truth) & (new.truth <= high)) == pytest.approx(coverage, abs=0.02)
    flagged = shares[:, 3:].sum(1) >= stored.operating_point.threshold
    assert flagged[new.truth >= 3].mean() == pytest.approx(0.9, abs=0.02)
    unfamiliar = fitted.familiar.distances(new.pooled) > stored.familiar_limit
    assert unfamiliar.mean() == pytest.approx(0.01, abs=0.005)
    confusion = np.array(fitted.by_rule["cuts"]["confusion"])
    assert confusion.sum(0).tolist() == confusion.sum(1).tolist()


def test_too_few_images_are_told_and_promise_nothing(model):
    spec = ModelFolder(model).spec
    fitted = fit_calibration(spec, observations(spec, 18, 0), Targets(coverage=0.95))
    assert (fitted.mean_range, fitted.familiar, fitted.calibration.familiar_limit) == (
        5,
        None,
        None,
    )
    said = " ".join(fitted.warnings)
    assert "18 subjects are too few for a coverage of 95%, which needs 19" in said
    assert "`unfamiliar` stays empty" in said
    enough = fit_calibration(spec, observations(spec, 19, 0), Targets(coverage=0.95))
    assert all(enough.calibration.tail)


def test_a_grade_that_is_never_given_is_told(model):
    spec = ModelFolder(model).spec
    seen = observations(spec, 500, 0)
    seen = seen._replace(walk=np.minimum(seen.walk, 2))
    [warning] = fit_calibration(spec, seen, Targets("walk")).warnings
    assert f"no image was given the grade 3, 4, which {(seen.truth > 2).sum()} have" in warning


@pytest.mark.parametrize("count", [40, 400])
def test_the_distance_is_ledoit_and_wolfs(count):
    generator = np.random.default_rng(0)
    pooled = generator.normal(size=(count + 9, 64)) @ generator.normal(size=(64, 64)) + 5
    want = LedoitWolf().fit(pooled[9:]).mahalanobis(pooled[:9])
    assert gaussian(pooled[9:]).distances(pooled[:9]) == pytest.approx(want, rel=1e-3)


def test_copies_and_a_subjects_other_images_dont_narrow_the_limit():
    generator = np.random.default_rng(0)
    people, new = generator.normal(size=(150, 100)), generator.normal(size=(4000, 100))
    scale = np.geomspace(0.01, 1, 100)
    twins = np.concatenate([people, people + 0.01 * generator.normal(size=people.shape)])
    for pooled, subjects in (
        (twins, [str(n % 150) for n in range(300)]),
        (np.concatenate([people, people]), list(map(str, range(300)))),
    ):
        familiar, limit = fit_familiar(pooled * scale, subjects)
        assert np.mean(familiar.distances(new * scale) > limit) < 0.03
    assert fit_familiar(np.ones((50, 4)), list(map(str, range(50)))) is None
    assert fit_familiar(people, ["one"] * 150) is None


def test_the_limit_for_int8_allows_for_its_rounding():
    generator = np.random.default_rng(0)
    exact = generator.normal(size=(4000, 30))
    rounded = exact + 0.3 * generator.normal(size=exact.shape)
    familiar, limit = fit_familiar(exact, list(map(str, range(4000))))
    moved = limit_for_int8(familiar, limit, exact[:200], rounded[:200])
    distances = familiar.distances(rounded)
    assert np.mean(distances > moved) < 0.018 < np.mean(distances > limit)


def test_only_far_too_many_unfamiliar_images_get_a_warning():
    assert not any(drift_warning(*counts) for counts in [(0, 0), (1, 1), (3, 100), (250, 10_000)])
    assert all(drift_warning(*counts) for counts in [(2, 2), (10, 100), (500, 10_000)])


def test_the_default_rule_is_the_median_unless_that_drops_a_grade(model):
    spec = ModelFolder(model).spec
    seen = observations(spec, 2000, 0)
    assert fit_calibration(spec, seen, Targets()).calibration.rule == "median"
    margins = seen.margins.copy()
    margins[:, 2] = np.abs(margins[:, 2]) + 1  # Grade 3 is always likelier than grade 4.
    fitted = fit_calibration(spec, seen._replace(margins=margins), Targets(offsets=False))
    assert fitted.by_rule["median"]["recall"][4] == 0
    assert fitted.calibration.rule == "cuts" and fitted.scores["recall"][4] > 0
