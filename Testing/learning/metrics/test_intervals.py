import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import average_precision_score, roc_auc_score

from nodulesuite.learning.metrics.differences import compare
from nodulesuite.learning.metrics.summary import Predictions, summarise


def scored(labels, score):
    return Predictions(["0", "1"], labels, np.arange(len(labels)), np.column_stack([1 - score, score]))


def intervals(figures):
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from intervals(value)
        elif name.endswith("_ci") and value:
            yield name, value


def test_a_handful_of_perfect_calls_has_no_narrow_interval():
    labels = np.repeat([0, 1], 5)
    perfect = scored(labels, labels.astype(float))
    figures = summarise(perfect) | {"rival": compare(perfect, perfect.probability / 2)}
    wilson = stats.binomtest(5, 5).proportion_ci(method="wilson")
    assert figures["operating_points"]["most_likely"]["sensitivity_ci"] == pytest.approx(list(wilson), abs=1e-6)
    assert [name for name, (low, high) in intervals(figures) if high - low < 0.2] == []


def test_a_constant_score_has_an_interval_too():
    low, high = summarise(scored(np.repeat([0, 1], 40), np.full(80, 0.3)))["auc_ci"]
    assert low < 0.4 < 0.6 < high


def test_intervals_from_six_cases_a_class_hold_the_true_auc():
    random, labels, truth = np.random.default_rng(0), np.repeat([0, 1], 6), stats.norm.cdf(2 / np.sqrt(2))
    found = [summarise(scored(labels, special.expit(random.normal(2 * labels))))["auc_ci"] for _ in range(100)]
    assert sum(low <= truth <= high for low, high in found) >= 93


def test_with_enough_cases_the_interval_is_the_bootstraps():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], 60)
    one = scored(labels, special.expit(random.normal(labels)))
    areas = [roc_auc_score(labels, one.probability[:, 1], sample_weight=weights) for weights in one.weights[1:400]]
    assert summarise(one)["auc_ci"] == pytest.approx(np.percentile(areas, [2.5, 97.5]), abs=0.01)


def test_two_good_models_on_many_cases_keep_their_paired_interval():
    random, labels = np.random.default_rng(0), np.repeat([0, 1], 170)
    signal = random.normal(3.2 * labels)
    one, other = (scored(labels, special.expit(signal + random.normal(0, 0.1, 340))) for _ in range(2))
    differences = [
        np.subtract(
            *(average_precision_score(labels, s.probability[:, 1], sample_weight=weights) for s in (one, other))
        )
        for weights in one.weights[1:300]
    ]
    expected = np.percentile(differences, [2.5, 97.5])
    assert compare(one, other.probability)["pr_auc_difference_ci"] == pytest.approx(expected, abs=0.001)
