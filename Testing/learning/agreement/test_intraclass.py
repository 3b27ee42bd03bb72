import numpy as np
import pytest

from nodulesuite.learning.agreement.intraclass import intraclass, is_crossed

# Table 2 of Shrout and Fleiss (1979), for which they give ICC(1,1) = 0.17 and ICC(2,1) = 0.29.
RATINGS = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]], float)
INCOMPLETE = RATINGS.copy()
INCOMPLETE[[0, 2, 3, 5, 5], [1, 3, 0, 2, 1]] = np.nan


def of(*features, two_way=True):
    return intraclass(np.stack(features, axis=-1), np.arange(len(features[0])), two_way=two_way)


@pytest.mark.parametrize(
    ("two_way", "published", "from_r"),
    [
        (False, 0.17, [0.1657417684, -0.1329323249, 0.7225600623]),
        (True, 0.29, [0.2897637795, 0.0187865134, 0.7610843696]),
    ],
)
def test_shrout_and_fleiss_example_is_as_published_and_as_in_rs_psych(two_way, published, from_r):
    found = of(RATINGS, two_way=two_way)
    assert round(found.icc[0], 2) == published
    assert [found.icc[0], *found.interval[0]] == pytest.approx(from_r, abs=1e-8)


def test_an_incomplete_design_follows_from_rs_adjusted_mean_squares():
    """They are from anova(lm(...)) with nodules last, with readers last, and with nodules alone, for 19 values."""
    nodules, readers, error = 11.199090909, 16.737373737, 1.195454545
    between, of_readers = (nodules - error) / ((19 - 4) / 5), (readers - error) / ((19 - 6) / 3)
    assert of(INCOMPLETE).icc[0] == pytest.approx(between / (between + of_readers + error))
    between = (14.514035088 - 4.782051282) / ((19 - (9 + 16 + 9 + 9 + 16 + 4) / 19) / 5)
    assert of(INCOMPLETE, two_way=False).icc[0] == pytest.approx(between / (between + 4.782051282))


def test_each_feature_uses_its_own_nodules_whatever_its_scale():
    lone = np.vstack([RATINGS * 1e-9 + 1e-3, [5, np.nan, np.nan, np.nan]])
    found = of(lone, np.vstack([INCOMPLETE, np.full(4, np.nan)]))
    assert found.nodules.tolist() == [6, 6]
    assert found.icc == pytest.approx([of(RATINGS).icc[0], of(INCOMPLETE).icc[0]])


def test_a_constant_or_rare_feature_has_no_icc_and_identical_values_have_one():
    rare, same = RATINGS.copy(), np.tile(RATINGS[:, :1], 4)
    rare[:2] = np.nan
    found = of(np.full((6, 4), 0.1), rare, same)
    assert np.isnan(found.icc[:2]).all()
    assert [found.icc[2], *found.interval[2]] == pytest.approx([1, 1, 1])


def test_intervals_hold_the_truth_95_times_in_100_when_readers_did_different_nodules():
    random = np.random.default_rng(0)
    values = 2 * random.normal(size=(60, 1, 600)) + 0.4 * random.normal(size=(1, 6, 600))
    values += random.normal(size=values.shape)
    values[random.random((60, 6)) < 0.5] = np.nan
    found, truth = intraclass(values, np.arange(60), two_way=True), 4 / 5.16
    assert found.icc.mean() == pytest.approx(truth, abs=0.01)
    assert np.mean((found.interval[:, 0] < truth) & (truth < found.interval[:, 1])) == pytest.approx(0.95, abs=0.025)


def test_repeating_each_patients_nodule_narrows_only_the_f_interval():
    random = np.random.default_rng(0)
    values = 2 * random.normal(size=(30, 1, 1)) + random.normal(size=(30, 2, 1))
    once = intraclass(values, np.arange(30), two_way=True)
    often = intraclass(values.repeat(4, axis=0), np.arange(30).repeat(4), two_way=True)
    assert np.ptp(often.interval) < 0.6 * np.ptp(once.interval)
    assert np.ptp(often.robust) == pytest.approx(np.ptp(once.robust), rel=0.05)


def test_readers_are_crossed_unless_each_nodule_has_its_own():
    assert is_crossed(np.isfinite(INCOMPLETE))
    assert is_crossed(np.kron(np.eye(2), np.ones((5, 2))) > 0)
    assert not is_crossed(np.kron(np.eye(6), np.ones((1, 2))) > 0)
