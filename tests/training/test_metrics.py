import numpy as np
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

from ordfast.calibration.guarantees import share_interval
from ordfast.evaluation.intervals import Bootstrap
from ordfast.evaluation.metrics import Outcomes, minority_grades, ratios
from ordfast.evaluation.screening import Ranking, screening_shares, threshold_at

RNG, SCALE = np.random.default_rng(0), list(range(6))
TRUTH = RNG.choice([0, 1, 3, 4, 5], 500)  # No image is of grade 2.
WEIGHTS = np.exp(RNG.normal(size=(500, 6)) - np.abs(TRUTH[:, None] - SCALE))
SHARES = WEIGHTS / WEIGHTS.sum(1, keepdims=True)
PREDICTED = SHARES.argmax(1)
OUTCOMES = Outcomes(TRUTH, PREDICTED, SHARES, [1, 5])


def test_the_figures_agree_with_scikit_learn():
    got, few, confidence = OUTCOMES.scores(), np.isin(TRUTH, [1, 5]), SHARES.max(1)
    right, claimed = calibration_curve(TRUTH == PREDICTED, confidence, n_bins=15)
    counts = np.histogram(confidence, 15, (0, 1))[0]
    want = {
        "accuracy": metrics.accuracy_score(TRUTH, PREDICTED),
        "mae": metrics.mean_absolute_error(TRUTH, PREDICTED),
        "mae_expected": metrics.mean_absolute_error(TRUTH, SHARES @ SCALE),
        "qwk": metrics.cohen_kappa_score(TRUTH, PREDICTED, labels=SCALE, weights="quadratic"),
        "within_one": np.mean(abs(TRUTH - PREDICTED) < 2),
        "log_loss": metrics.log_loss(TRUTH, SHARES, labels=SCALE),
        "minority_accuracy": metrics.accuracy_score(TRUTH[few], PREDICTED[few]),
        "minority_mae": metrics.mean_absolute_error(TRUTH[few], PREDICTED[few]),
        "ece": np.average(abs(right - claimed), weights=counts[counts > 0]),
    }
    assert {name: got[name] for name in want} == pytest.approx(want)
    recall = metrics.recall_score(TRUTH, PREDICTED, labels=[0, 1, 3, 4, 5], average=None).tolist()
    assert got["recall"] == [*recall[:2], None, *recall[2:]]
    assert got["confusion"] == metrics.confusion_matrix(TRUTH, PREDICTED, labels=SCALE).tolist()
    assert [one["accuracy"] for one in OUTCOMES.reliability()] == pytest.approx(right)


def test_intervals_resample_subjects_and_not_images():
    share = OUTCOMES.scores()["accuracy"]
    reach = 1.96 * (share * (1 - share) / 500) ** 0.5
    repeated = Outcomes(*(np.repeat(values, 4, 0) for values in (TRUTH, PREDICTED, SHARES)))
    owners = np.arange(2000) // 4
    ends = share_interval(repeated.truth == repeated.predicted, owners)
    assert ends == pytest.approx([share - reach, share + reach], abs=0.006)
    errors = abs(TRUTH - PREDICTED)
    error, reach = errors.mean(), 1.96 * errors.std() / 500**0.5
    ends = Bootstrap(owners).intervals(repeated.figures)["mae"]
    assert ends == pytest.approx([error - reach, error + reach], abs=0.01)


@pytest.mark.parametrize("wanted", [0.5, 0.9, 1.0])
def test_the_screening_threshold_is_the_first_point_of_the_roc_curve_that_is_enough(wanted):
    false, true, cuts = metrics.roc_curve(TRUTH >= 3, SHARES[:, 3:].sum(1), drop_intermediate=False)
    chances, positive = SHARES[:, 3:].sum(1), TRUTH >= 3
    point, threshold = np.argmax(true >= wanted), threshold_at(chances, positive, wanted)
    assert 0 <= cuts[point] - threshold < 1e-6
    flagged = chances >= threshold
    assert ratios(screening_shares(flagged, positive), np.ones(500)) == pytest.approx(
        {
            "sensitivity": true[point],
            "specificity": 1 - false[point],
            "ppv": metrics.precision_score(positive, flagged),
            "npv": metrics.precision_score(~positive, ~flagged),
            "flagged": flagged.mean(),
        }
    )


@pytest.mark.parametrize("digits", [1, 9])
def test_the_auc_and_its_curve_agree_with_scikit_learn_with_ties_and_weights(digits):
    chances, positive = SHARES[:, 3:].sum(1).round(digits), TRUTH >= 3
    ranking, weights = Ranking(chances, positive), RNG.integers(0, 3, 500) * 1.0
    want = metrics.roc_auc_score(positive, chances, sample_weight=weights)
    assert ranking.auc(weights) == pytest.approx(want)
    area = metrics.auc(*np.transpose(ranking.curve()))
    assert area == pytest.approx(metrics.roc_auc_score(positive, chances), abs=1e-3)
    assert Ranking(chances, TRUTH < 0).auc(weights) is None


def test_what_is_undefined_is_none():
    assert Outcomes([1, 1], [1, 1], [[0, 1], [0, 1]]).scores()["qwk"] is None
    assert minority_grades([30, 20, 10]) == [2]
