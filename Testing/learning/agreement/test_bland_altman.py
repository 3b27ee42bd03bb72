import numpy as np
import pytest
from scipy import stats

from nodulesuite.learning.agreement.limits import differences_of, pair_limits, pooled_limits

# The first peak flows of Bland and Altman (1986), which differ by -2.1 with a standard deviation of 38.8.
LARGE = np.array([494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427])
MINI = np.array([512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451])


def test_two_readers_give_the_published_limits_and_students_interval():
    found = pair_limits(LARGE - MINI, np.arange(17))
    assert [found["bias"], (found["upper"] - found["lower"]) / 3.92] == pytest.approx([-2.1, 38.8], abs=0.05)
    assert found["bias_ci"] == pytest.approx(list(stats.ttest_rel(LARGE, MINI).confidence_interval()))
    assert found["lower_ci"][0] < found["lower"] < found["lower_ci"][1] < found["upper_ci"][0] < found["upper"]


def test_copies_of_a_patients_nodule_do_not_narrow_the_intervals():
    once = pair_limits(LARGE - MINI, np.arange(17))
    often = pair_limits((LARGE - MINI).repeat(5), np.arange(17).repeat(5))
    assert often["bias_ci"] == pytest.approx(once["bias_ci"])
    assert np.ptp(often["upper_ci"]) == pytest.approx(np.ptp(once["upper_ci"]), rel=0.05)


def test_any_two_readers_weigh_nodules_equally_and_ignore_their_order():
    values = np.array([[0, 1, np.nan]] * 3 + [[0, 3, 6]] * 3)
    for order in ([0, 1, 2], [2, 0, 1]):
        found = pooled_limits(differences_of(values[:, order], relative=False)[1], np.arange(6))
        assert (found["bias"], found["upper"]) == (None, pytest.approx(1.96 * np.sqrt((1 + (9 + 36 + 9) / 3) / 2)))


def test_a_volume_differs_in_per_cent_of_the_mean():
    assert differences_of(np.array([[150.0, 50]]), relative=True)[1].item() == 100


def test_few_nodules_give_no_limits_and_few_patients_no_intervals():
    assert pair_limits(np.arange(4.0), np.arange(4))["upper"] is None
    found = pair_limits(np.arange(8.0), np.arange(8) // 4)
    assert (found["bias"], found["bias_ci"], found["upper_ci"]) == (3.5, None, None)
