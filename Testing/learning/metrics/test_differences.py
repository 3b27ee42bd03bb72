import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from nodulesuite.learning.comparison.curves import calibration_points
from nodulesuite.learning.comparison.unscored import auc_limits
from nodulesuite.learning.metrics.calibration import calibration_intervals
from nodulesuite.learning.metrics.differences import Difference, auc_difference, compare
from nodulesuite.learning.metrics.summary import Predictions

# 40 patients with three nodules each, and scores with ties. R was given the same formulas.
N = np.arange(120)
LABELS, PATIENTS = (N % 5 < 2).astype(int), N // 3
FIRST = np.round(LABELS + np.sin(N * 1.7) + np.cos(PATIENTS * 2.3), 1)
SECOND = np.round(0.5 * LABELS + 0.5 * np.sin(N * 1.7) + np.cos(N * 0.9) + np.sin(PATIENTS * 1.1), 1)


def difference(labels, patients, first, second):
    return auc_difference(labels, patients, *(np.column_stack([-score, score]) for score in (first, second)))


def test_with_one_nodule_a_patient_the_statistic_is_that_of_procs_delong_test():
    found = difference(LABELS, N, FIRST, SECOND)
    assert found.value == pytest.approx(0.183449074074)
    assert found.value / found.standard_error == pytest.approx(2.590324160677)


def test_with_several_nodules_a_patient_the_error_is_obuchowskis():
    """By doAUCcluster of the R package mitoticFigureCounts, which adapts the Cleveland Clinic's function."""
    assert difference(LABELS, PATIENTS, FIRST, SECOND).standard_error == pytest.approx(0.0655409603849)


def test_copies_of_a_patients_nodule_add_no_certainty():
    once = difference(LABELS, N, FIRST, SECOND)
    thrice = difference(*(np.repeat(values, 3) for values in (LABELS, N, FIRST, SECOND)))
    assert thrice.interval(6) == pytest.approx(once.interval(6))


def test_with_three_classes_the_error_is_the_jackknifes():
    random = np.random.default_rng(0)
    labels = N % 3
    first, second = (np.exp(random.normal(size=(120, 3)) + gain * np.eye(3)[labels]) for gain in (1.0, 0.4))

    def lead(kept):
        """By counting pairs."""
        signs = [
            np.sign(s[kept & (labels == c), c][:, None] - s[kept & (labels != c), c]).mean()
            for s in (first, second)
            for c in range(3)
        ]
        return (np.mean(signs[:3]) - np.mean(signs[3:])) / 2

    found = auc_difference(labels, PATIENTS, first, second)
    assert found.value == pytest.approx(lead(N >= 0))
    assert found.standard_error == pytest.approx(np.std([lead(p != PATIENTS) for p in range(40)]) * 39**0.5, rel=0.05)


@pytest.mark.parametrize("comparisons", [1, 3, 28])
def test_a_corrected_interval_leaves_out_zero_exactly_when_its_p_is_under_five_percent(comparisons):
    leads = [Difference(value, 0.03, 12.5) for value in np.linspace(-0.2, 0.2, 81)]
    by_interval = [not low <= 0 <= high for low, high in (one.interval(comparisons) for one in leads)]
    assert by_interval == [one.p_value(comparisons) < 0.05 for one in leads]
    assert set(by_interval) == {True, False}


def test_the_correction_is_bonferronis():
    # A t of 2.228 with 10 degrees of freedom has a p of 0.05, and one of 3.169 a p of 0.01.
    lead = Difference(0.2228, 0.1, 10)
    assert [lead.p_value(), lead.p_value(5), lead.p_value(28)] == pytest.approx([0.05, 0.25, 1], abs=1e-4)
    assert lead.interval(5) == pytest.approx([0.2228 - 0.3169, 0.2228 + 0.3169], abs=1e-4)


def test_two_models_that_are_perfect_on_ten_patients_are_not_shown_to_be_equal():
    labels = np.arange(10) // 5
    found = difference(labels, np.arange(10), labels + 0.0, labels * 2.0)
    assert found.p_value() == 1
    assert found.interval()[1] > 0.25


def test_the_calibration_lines_errors_are_those_of_rs_sandwich_package():
    slope, intercept = calibration_intervals(
        LABELS == 1, 1 / (1 + np.exp(-FIRST)), PATIENTS, 1.16190806661, -1.04152872212
    )
    errors = [np.ptp(interval) / 2 / 2.022691 for interval in (slope, intercept)]
    assert errors == pytest.approx([0.194535225258, 0.219543882325], rel=1e-5)


def test_every_choice_within_the_ranges_gives_an_auc_within_the_limits():
    truth, low, high = (
        np.array([False, False, True, True]),
        np.array([0.1, 0.2, 0.3, 0.8]),
        np.array([0.1, 0.5, 0.6, 1]),
    )
    assert auc_limits(truth, low, high) == (0.75, 1.0)
    assert {roc_auc_score(truth, ends) for ends in ([0.1, 0.5, 0.3, 0.8], [0.1, 0.2, 0.6, 1])} == {0.75, 1.0}


def test_nodules_with_one_probability_share_one_point_of_the_calibration_curve():
    probability, truth = np.repeat([0.2, 0.9], [100, 20]), np.r_[N[:100] < 30, N[:20] < 15]
    assert np.array(calibration_points(truth, probability)) == pytest.approx(np.array([[0.2, 0.9], [0.3, 0.75]]))


@pytest.mark.parametrize("seed", range(5))
def test_a_reports_p_value_and_interval_agree_and_count_patients_not_nodules(seed):
    random, labels = np.random.default_rng(seed), np.arange(40) % 2
    first, second = (np.column_stack([1 - score, score]) for score in random.random((2, 40)))
    once = compare(Predictions(["no", "yes"], labels, np.arange(40), first), second)
    copies = np.repeat(np.arange(40), 6)
    found = compare(Predictions(["no", "yes"], labels[copies], copies, first[copies]), second[copies])
    low, high = found["auc_difference_ci"]
    assert [low, high, found["auc_difference_p"]] == pytest.approx(
        [*once["auc_difference_ci"], once["auc_difference_p"]]
    )
    assert (found["auc_difference_p"] < 0.05) == (low > 0 or high < 0)
    assert found["delong_p"]["yes"] < found["auc_difference_p"]


def test_a_class_of_one_patient_has_a_difference_but_no_test():
    scores = np.column_stack([-FIRST, FIRST])
    found = compare(Predictions(["no", "yes"], LABELS, np.where(LABELS, -1, PATIENTS), scores), -scores)
    assert found["auc_difference"] == pytest.approx(2 * roc_auc_score(LABELS, FIRST) - 1)
    assert (found["auc_difference_ci"], found["auc_difference_p"]) == (None, None)
