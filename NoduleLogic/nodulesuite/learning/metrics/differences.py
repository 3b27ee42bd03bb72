"""Paired differences in AUC, with intervals and p-values that allow for how many were looked at.

The variance is Obuchowski's (1997), which is DeLong's for patients with several nodules. Nothing is resampled, so the
far tails that a correction needs are as exact as the middle. A corrected interval and a corrected p-value come from the
same t statistic, so the interval leaves out zero exactly when the p-value is under 0.05.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.ranking import delong_p, placements
from nodulesuite.learning.metrics.records import Comparison
from nodulesuite.learning.metrics.summary import Areas, Predictions, positive_classes

ALPHA = 0.05
# Two models that agree on every case at hand need not agree on the next. So a standard error is at least what one
# patient of the smallest class would add, if the models disagreed on this share of that patient's pairs.
LEAST_DISAGREEMENT = 0.5
PAIRED_TEST = (
    "AUCs were compared in pairs with Obuchowski's (1997) extension of DeLong's variance to patients with several "
    "nodules, by a t test with Satterthwaite's degrees of freedom, which also gave each difference's interval. No "
    f"standard error was taken as less than {LEAST_DISAGREEMENT} divided by the number of patients in the smallest "
    "class."
)


@dataclass(frozen=True)
class Difference:
    """The first model's AUC minus the second's. With more than two classes, each AUC is the mean over the classes."""

    value: float
    standard_error: float
    degrees_of_freedom: float

    def p_value(self, comparisons: int = 1) -> float:
        """Two-sided, with Bonferroni's correction for this many `comparisons`."""
        alone = 2 * stats.t.sf(abs(self.value) / self.standard_error, self.degrees_of_freedom)
        return min(1.0, float(alone) * comparisons)

    def interval(self, comparisons: int = 1) -> list[float]:
        """The intervals of this many `comparisons` all hold their true values, with a chance of at least 95%."""
        reach = float(stats.t.isf(ALPHA / comparisons / 2, self.degrees_of_freedom)) * self.standard_error
        return [max(-1.0, self.value - reach), min(1.0, self.value + reach)]


def auc_difference(labels: Array, patients: Array, first: Array, second: Array) -> Difference:
    """`first` and `second` are two models' scores, as nodules x classes. Each class needs two patients or more."""
    classes = range(first.shape[1])
    positives = positive_classes(len(classes))
    value, influence = 0.0, np.zeros(len(labels))
    for c in positives:
        truth = labels == c
        lead = placements(truth, first[:, c]) - placements(truth, second[:, c])
        value += float(lead[truth].mean()) / len(positives)
        influence += lead / np.where(truth, truth.sum(), (~truth).sum()) / len(positives)

    names, owner = np.unique(patients, return_inverse=True)
    members = [labels == c for c in classes]
    # Classes x patients: how far each patient's nodules of a class pull the difference from its value.
    pulls = np.array([np.bincount(owner[m], influence[m] - influence[m].mean(), len(names)) for m in members])
    counts = np.array([len(set(owner[m])) for m in members])
    within = (pulls**2).sum(axis=1) * counts / (counts - 1)
    between = ((pulls.sum(axis=0) ** 2).sum() - (pulls**2).sum()) * len(names) / (len(names) - 1)
    variance, least = within.sum() + between, (LEAST_DISAGREEMENT / counts.min()) ** 2
    if variance <= least:
        return Difference(value, float(np.sqrt(least)), float(counts.min() - 1))
    satterthwaite = within.sum() ** 2 / (within**2 / (counts - 1)).sum()
    return Difference(value, float(np.sqrt(variance)), float(min(satterthwaite, len(names) - 1)))


def compare(predictions: Predictions, other: Array) -> Comparison:
    """`other` holds a comparator's scores for the same nodules. A class of one patient allows no test."""
    labels, classes = predictions.labels, predictions.classes
    ours = Areas.mean(list(predictions.areas.values()))
    theirs = Areas.mean([predictions.areas_of(other, c) for c in predictions.positives])
    pr_lead, test = ours.pr.minus(theirs.pr), None
    if min(predictions.patients_among(labels == c) for c in range(len(classes))) > 1:
        test = auc_difference(labels, predictions.patients, predictions.probability, other)
    return {
        **theirs.recorded(),
        "auc_difference": ours.roc.value - theirs.roc.value,
        "auc_difference_ci": test.interval() if test else None,
        "auc_difference_p": test.p_value() if test else None,
        "pr_auc_difference": pr_lead.value,
        "pr_auc_difference_ci": pr_lead.interval,
        "delong_p": {
            classes[c]: delong_p(labels == c, predictions.probability[:, c], other[:, c]) for c in predictions.positives
        },
    }
