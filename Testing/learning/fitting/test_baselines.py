import numpy as np
import pytest
from scipy import optimize, special
from sklearn.metrics import roc_auc_score
from support import make_dataset

from nodulesuite.learning.fitting.baselines import baseline_probability, logistic_probability, shortcut_rankings
from nodulesuite.learning.fitting.validation import SplitPlan


def ridge_logistic(inputs, targets, train, test):
    """The minimum of the summed cross-entropy plus half the squared weights, on inputs scaled by the training rows."""
    filled = np.where(np.isnan(inputs), np.nanmedian(inputs[train], axis=0), inputs)
    scaled = (filled - filled[train].mean(axis=0)) / filled[train].std(axis=0)

    def loss(line):
        logits = scaled[train] @ line[1:] + line[0]
        return np.sum(np.logaddexp(0, logits) - targets[train] * logits) + line[1:] @ line[1:] / 2

    line = optimize.minimize(loss, np.zeros(inputs.shape[1] + 1)).x
    return special.expit(scaled[test] @ line[1:] + line[0])


@pytest.mark.parametrize("softness", [0, 0.3])
def test_hard_and_soft_labels_give_the_minimum_of_the_cross_entropy(softness):
    data, train, test = make_dataset(80, 3), np.arange(60), np.arange(60, 80)
    inputs, targets = np.exp(data.features), np.abs(data.labels - softness * np.linspace(0, 1, 80))
    inputs[::7, 0] = np.nan
    found = logistic_probability(inputs, targets, train, test)[:, 1]
    assert found == pytest.approx(ridge_logistic(inputs, targets, train, test), abs=2e-3)


def test_a_fold_is_scored_from_the_other_folds_and_a_test_set_from_all_of_them():
    data, (first, second, test) = make_dataset(90, 2), np.arange(90).reshape(3, 30)
    both = np.r_[first, second]
    found = baseline_probability(data.features, data, SplitPlan(both, [first, second], {"test": test}))[:, 1]
    for train, scored in ((second, first), (first, second), (both, test)):
        assert found[scored] == pytest.approx(ridge_logistic(data.features, data.targets, train, scored), abs=2e-3)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_count_keeps_its_order_and_its_ties_across_folds_whichever_way_it_runs(direction):
    data, everyone = make_dataset(90, 2), np.arange(90)
    counts = np.random.default_rng(1).integers(3, 6, 90) + direction * data.labels
    plan = SplitPlan(everyone, list(everyone.reshape(3, 30)), {})
    found = shortcut_rankings({"count": counts[:, None]}, data, plan)["count"][:, 1]
    assert roc_auc_score(data.labels, found) == pytest.approx(roc_auc_score(data.labels, direction * counts))
