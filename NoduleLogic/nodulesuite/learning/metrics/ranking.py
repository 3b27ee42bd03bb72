"""AUC and PR-AUC in bootstrap resamples of patients, and DeLong's test."""

import numpy as np
from scipy import stats

from nodulesuite.imaging.volume import Array

RESAMPLES = 2000


def bootstrap_weights(patients: Array, *, resamples: int = RESAMPLES, seed: int = 0) -> Array:
    """Resamples x nodules: how often each nodule's patient was drawn. Row 0 is the sample itself."""
    names, owner = np.unique(patients, return_inverse=True)
    drawn = np.random.default_rng(seed).multinomial(len(names), np.full(len(names), 1 / len(names)), resamples)
    return np.vstack([np.ones(len(names)), drawn]).astype(np.float32)[:, owner]


def _by_score(truth: Array, score: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of positives and of negatives at each distinct score, from the highest down."""
    order = np.argsort(-score, kind="stable")
    starts = np.flatnonzero(np.r_[True, np.diff(score[order]) != 0])
    ordered = weights[:, order].astype(float)
    positives = np.add.reduceat(ordered * truth[order], starts, axis=1)
    negatives = np.add.reduceat(ordered * ~truth[order], starts, axis=1)
    return positives, negatives


def ratio(numerator: Array, denominator: Array) -> Array:
    """NaN where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))


def auc(truth: Array, score: Array, weights: Array) -> Array:
    """For each row of weights, the chance that a positive outranks a negative, ties counting half."""
    positives, negatives = _by_score(truth, score, weights)
    above = np.cumsum(positives, axis=1) - positives / 2
    return ratio((negatives * above).sum(axis=1), positives.sum(axis=1) * negatives.sum(axis=1))


def pr_auc(truth: Array, score: Array, weights: Array) -> Array:
    """For each row of weights, the average precision."""
    positives, negatives = _by_score(truth, score, weights)
    precision = np.cumsum(positives, axis=1) / np.maximum(np.cumsum(positives + negatives, axis=1), 1e-12)
    return ratio((positives * precision).sum(axis=1), positives.sum(axis=1))


def placements(truth: Array, score: Array) -> Array:
    """For each nodule, the share of the other class that it is rightly ordered with. A class's mean is the AUC."""
    ranks, shares = stats.rankdata(score), np.empty(len(score))
    shares[truth] = (ranks[truth] - stats.rankdata(score[truth])) / (~truth).sum()
    shares[~truth] = 1 - (ranks[~truth] - stats.rankdata(score[~truth])) / truth.sum()
    return shares


def delong_p(truth: Array, first: Array, second: Array) -> float | None:
    """The two-sided p-value for equal AUCs on the same cases (DeLong et al. 1988), which it takes as independent."""
    positives, negatives = int(truth.sum()), int((~truth).sum())
    if min(positives, negatives) < 2:
        return None

    lead = placements(truth, first) - placements(truth, second)
    of_positives, of_negatives = lead[truth], lead[~truth]
    variance = of_positives.var(ddof=1) / positives + of_negatives.var(ddof=1) / negatives
    if variance < 1e-20:
        return 1.0 if abs(of_positives.mean()) < 1e-12 else None
    return float(2 * stats.norm.sf(abs(of_positives.mean()) / np.sqrt(variance)))
