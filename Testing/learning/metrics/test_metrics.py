import csv
from collections import Counter

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from nodulesuite.errors import InputError
from nodulesuite.learning.fitting.baselines import logistic_probability
from nodulesuite.learning.metrics.calibration import calibration_metrics, fit_calibration
from nodulesuite.learning.metrics.decisions import choose_thresholds, net_benefit, rates
from nodulesuite.learning.metrics.differences import compare
from nodulesuite.learning.metrics.ranking import auc, bootstrap_weights, delong_p, pr_auc
from nodulesuite.learning.metrics.splits import matched_by_size, patient_folds, require_patients
from nodulesuite.learning.metrics.summary import Predictions, summarise


def sample(seed, count=200):
    """Scores with ties, and the truth drawn from them."""
    random = np.random.default_rng(seed)
    score = special.expit(random.normal(0, 1.5, count)).round(2).clip(0.01, 0.99)
    return random.random(count) < score, score


@pytest.mark.parametrize("seed", range(5))
def test_ranking_and_rates_equal_scikit_learns_in_every_resample(seed):
    truth, score = sample(seed)
    weights = bootstrap_weights(np.arange(200) // 3, resamples=4, seed=seed)
    found = {
        "auc": auc(truth, score, weights),
        "pr": pr_auc(truth, score, weights),
        **rates(truth, score > 0.4, weights),
    }
    for row, weight in enumerate(weights):
        called = score > 0.4
        expected = {
            "auc": metrics.roc_auc_score(truth, score, sample_weight=weight),
            "pr": metrics.average_precision_score(truth, score, sample_weight=weight),
            "sensitivity": metrics.recall_score(truth, called, sample_weight=weight),
            "specificity": metrics.recall_score(~truth, ~called, sample_weight=weight),
            "ppv": metrics.precision_score(truth, called, sample_weight=weight),
            "npv": metrics.precision_score(~truth, ~called, sample_weight=weight),
            "f1": metrics.f1_score(truth, called, sample_weight=weight),
        }
        assert {name: found[name][row] for name in expected} == pytest.approx(expected)


def test_copies_of_a_patients_nodule_do_not_narrow_the_interval():
    truth, score = sample(0, 60)
    probability = np.column_stack([1 - score, score])
    once = summarise(Predictions(["0", "1"], truth.astype(int), np.arange(60), probability))
    copies = np.arange(60).repeat(5)
    copied = summarise(Predictions(["0", "1"], truth.astype(int)[copies], copies, probability[copies]))
    assert copied["auc_ci"] == pytest.approx(once["auc_ci"])
    assert once["auc_ci"][0] < once["auc"] < once["auc_ci"][1]


@pytest.mark.parametrize("seed", range(3))
def test_delong_equals_the_papers_formula_over_all_pairs(seed):
    truth, first = sample(seed, 80)
    second = (first + np.random.default_rng(seed).normal(0, 0.3, 80)).round(1)
    wins = np.array([np.sign(score[truth][:, None] - score[~truth][None]) / 2 + 0.5 for score in (first, second)])
    covariance = np.cov(wins.mean(axis=2)) / truth.sum() + np.cov(wins.mean(axis=1)) / (~truth).sum()
    contrast = np.array([1, -1])
    z = contrast @ wins.mean(axis=(1, 2)) / np.sqrt(contrast @ covariance @ contrast)
    assert delong_p(truth, first, second) == pytest.approx(2 * stats.norm.sf(abs(z)))
    assert delong_p(truth, first, first) == 1


def test_thresholds_net_benefit_and_ece_by_hand():
    truth, score = np.array([0, 0, 1, 0, 0, 1, 1, 1], bool), np.array([0.12, 0.18, 0.32, 0.42, 0.48, 0.72, 0.78, 0.92])
    assert choose_thresholds(truth, score) == pytest.approx({"youden": 0.6, "sensitivity_90": 0.25})
    assert net_benefit(truth, score, np.array([0.25])) == pytest.approx([4 / 8 - 2 / 8 / 3])
    assert calibration_metrics(truth, score)["ece"] == pytest.approx((2 * 0.15 + 0.68 + 2 * 0.45 + 2 * 0.25 + 0.08) / 8)


def test_calibration_slope_is_an_unpenalised_logistic_regression_and_platt_scaling_undoes_it():
    truth, score = sample(1, 4000)
    timid = special.expit(special.logit(score) / 3 + 0.5)
    line = LogisticRegression(C=1e12, tol=1e-10).fit(special.logit(timid)[:, None], truth)
    found = calibration_metrics(truth, timid)
    assert [found["calibration_slope"], found["calibration_intercept"]] == pytest.approx(
        [line.coef_[0, 0], line.intercept_[0]], abs=1e-3
    )
    assert fit_calibration(truth, timid)(timid) == pytest.approx(score, abs=0.04)
    assert calibration_metrics(score > 0.5, score)["calibration_slope"] is None


def test_three_classes_are_judged_one_against_the_rest():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=150)
    probability = special.softmax(np.eye(3)[labels] + random.normal(size=(150, 3)), axis=1)
    scored = Predictions(["a", "b", "c"], labels, np.arange(150), probability)
    figures = summarise(scored)
    assert figures["auc"] == pytest.approx(metrics.roc_auc_score(labels, probability, multi_class="ovr"))
    assert figures["per_class"]["b"]["brier"] == pytest.approx(metrics.brier_score_loss(labels == 1, probability[:, 1]))
    assert figures["operating_points"]["most_likely"]["f1"] == pytest.approx(
        metrics.f1_score(labels, probability.argmax(1), average="macro")
    )
    itself = compare(scored, probability)
    assert (itself["auc_difference"], itself["auc_difference_p"]) == (0, 1)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_patients_whole_and_classes_even(seed):
    random = np.random.default_rng(seed)
    patients, labels = random.integers(90, size=200), random.choice([-1, 0, 1], 200, p=[0.3, 0.55, 0.15])
    folds = patient_folds(labels, patients, 5, seed=seed)
    assert sorted(np.concatenate(folds)) == list(range(200))
    assert sum(len(set(patients[fold])) for fold in folds) == len(set(patients))
    assert np.ptp([np.sum(labels[fold] == 1) for fold in folds]) <= 2


def test_matching_by_size_takes_volumes_advantage_away():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=2000)
    volumes = np.exp(random.normal(5 + labels, 1))
    chosen = matched_by_size(labels, volumes)
    assert metrics.roc_auc_score(labels, volumes) > 0.7
    assert metrics.roc_auc_score(labels[chosen], volumes[chosen]) == pytest.approx(0.5, abs=0.02)


def test_too_few_of_a_class_is_refused_with_the_number_needed():
    with pytest.raises(InputError, match="at least 3 patients in the set, and 'b' has 2"):
        require_patients(np.array([0, 0, 0, 1, 1, 1]), np.array([1, 2, 3, 4, 5, 5]), ["a", "b"], 3, "the set")


def test_nodule_count_alone_predicts_luna25(data):
    rows = list(csv.DictReader((data / "tables" / "luna25_annotations.csv").read_text().splitlines()))
    in_scan = Counter(row["SeriesInstanceUID"] for row in rows)
    counts = np.array([[in_scan[row["SeriesInstanceUID"]]] for row in rows])
    labels, everyone = np.array([int(row["label"]) for row in rows]), np.arange(len(rows))
    probability = logistic_probability(counts, labels, everyone, everyone)
    assert auc(labels == 1, probability[:, 1], np.ones((1, len(rows))))[0] == pytest.approx(0.763, abs=0.0005)
