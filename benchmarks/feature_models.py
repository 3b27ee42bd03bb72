"""How honest the feature models' figures are, on simulated cohorts whose truth is known.

Usage: python benchmarks/feature_models.py
"""

from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.logistic import LogisticFit
from nodulesuite.methods.features.learner import FeaturesLearner
from nodulesuite.methods.features.loading import values_of
from nodulesuite.methods.features.odds import odds_ratios
from nodulesuite.methods.features.predictors import Predictor
from nodulesuite.progress import silent

NODULES, NOISE_FEATURES, NOISE_COHORTS, CLUSTERED_COHORTS = 300, 200, 100, 1000


def noise_beside_a_true_predictor() -> None:
    """The radiomics score must not be found significant, nor cost the combined model much on new patients."""
    significant, areas = [], []
    for seed in range(NOISE_COHORTS):
        random, count = np.random.default_rng(seed), NODULES + 2000
        features = random.normal(size=(count, 1 + NOISE_FEATURES))
        labels = (random.random(count) < expit(features[:, 0])).astype(int)
        names, everyone = [f"f{n}" for n in range(features.shape[1])], np.arange(count)
        data = Dataset(
            classes=["0", "1"],
            labels=labels,
            targets=labels.astype(float),
            patients=everyone,
            scans=everyone,
            feature_names=names,
            features=features,
        )
        train, new = everyone[:NODULES], everyone[NODULES:]
        clinical = [Predictor(name="f0", title="Clinical", source="finding")]
        learner = FeaturesLearner(classifier="logistic", clinical=clinical, candidates=names[1:])
        fitted = learner.fit(data, train, Path(), silent)
        usual = LogisticFit.of(fitted.model.terms(values_of(data, train)), labels[train] == 1)
        reported, (_, plain), (_, in_sample) = (
            odds_ratios(fitted, data)[-1],
            *(one.estimates(train) for one in (fitted.fit, usual)),
        )
        significant.append([reported["p"] < 0.05, plain.p < 0.05, in_sample.p < 0.05])
        terms = fitted.model.terms(values_of(data, new))
        areas.append([roc_auc_score(labels[new], terms @ one) for one in (fitted.fit.weights, usual.weights, [1, 0])])
    counts = "as reported {}, without the doubled variance {}, in-sample {}".format(*np.sum(significant, axis=0))
    print(f"Of {NOISE_COHORTS} cohorts, those in which the score had p < 0.05: {counts}")
    print(
        "Mean AUC on new patients: pre-validated {:.3f}, in-sample {:.3f}, clinical {:.3f}".format(*np.mean(areas, 0))
    )


def coverage_with_clusters() -> None:
    """A patient's predictor with no effect, and three nodules a patient whose classes go together."""
    patients, covered = np.arange(NODULES) // 3, []
    for seed in range(CLUSTERED_COHORTS):
        random = np.random.default_rng(seed)
        predictor, tendency = random.normal(size=(2, NODULES // 3))[:, patients]
        fit = LogisticFit.of(predictor[:, None], random.random(NODULES) < expit(2 * tendency))
        estimates = [fit.estimates(owners)[0] for owners in (patients, np.arange(NODULES))]
        covered.append([one.low < 0 < one.high for one in estimates])
    print("Coverage of the 95% interval: {:.1%}; with nodules as independent, {:.1%}".format(*np.mean(covered, 0)))


if __name__ == "__main__":
    coverage_with_clusters()
    noise_beside_a_true_predictor()
