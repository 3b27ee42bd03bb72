"""Means and Bland and Altman's limits of agreement, with intervals that allow for several nodules a patient.

Every standard error comes from leaving out one patient at a time (the jackknife), and goes with Student's t. With one
nodule a patient, the interval of a mean is then the usual one.
"""

import itertools
from collections.abc import Callable
from typing import TypedDict

import numpy as np
from scipy import stats

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.agreement import MIN_SUBJECTS
from nodulesuite.learning.metrics.records import Interval

NORMAL_95 = 1.96


class Limits(TypedDict):
    """`within` is the share of the differences that lie between the limits."""

    nodules: int
    bias: float | None
    bias_ci: Interval
    lower: float | None
    lower_ci: Interval
    upper: float | None
    upper_ci: Interval
    within: float | None


def pairs_of(readers: int) -> list[tuple[int, int]]:
    return list(itertools.combinations(range(readers), 2))


def differences_of(values: Array, *, relative: bool) -> tuple[Array, Array]:
    """From nodules x readers, each pair's mean and its first reader's value less its second's, as nodules x pairs.

    A `relative` difference is in per cent of the mean.
    """
    first, second = (values[:, list(side)] for side in zip(*pairs_of(values.shape[1]), strict=True))
    means = (first + second) / 2
    return means, 100 * (first - second) / means if relative else first - second


def nodule_means(by_pair: Array) -> Array:
    """Each nodule's mean over the pairs that it has, or NaN. So one with many readers counts no more than another."""
    known = np.isfinite(by_pair)
    return np.asarray(np.where(known, by_pair, 0).sum(axis=1) / np.where(known.any(axis=1), known.sum(axis=1), np.nan))


def mean_interval(values: Array, patients: Array) -> Interval:
    reach = _reach(values[:, None], patients, lambda means, _: means[:, 0])
    return None if reach is None else [float(values.mean() - reach), float(values.mean() + reach)]


def pair_limits(differences: Array, patients: Array) -> Limits:
    """The bias of one reader against another, and that plus and minus 1.96 standard deviations.

    The interval of a limit combines those of the mean and of the deviation, as in Zou's MOVER method.
    """
    known = np.isfinite(differences)
    differences, patients = differences[known], patients[known]
    if len(differences) < MIN_SUBJECTS:
        return _unknown(len(differences))
    bias, half = float(differences.mean()), NORMAL_95 * float(differences.std(ddof=1))
    bias_ci = mean_interval(differences, patients)
    centred = np.column_stack([differences - bias, (differences - bias) ** 2])
    half_ci = _spread_interval(half, centred, patients, lambda means, n: (means[:, 1] - means[:, 0] ** 2) * n / (n - 1))
    lower_ci = upper_ci = None
    if bias_ci and half_ci:
        inward, outward = (float(np.hypot(bias_ci[1] - bias, end - half)) for end in half_ci)
        lower_ci, upper_ci = (
            [bias - half - outward, bias - half + inward],
            [bias + half - inward, bias + half + outward],
        )
    return Limits(
        nodules=len(differences),
        bias=bias,
        bias_ci=bias_ci,
        lower=bias - half,
        lower_ci=lower_ci,
        upper=bias + half,
        upper_ci=upper_ci,
        within=float(np.mean(np.abs(differences - bias) <= half)),
    )


def pooled_limits(differences: Array, patients: Array) -> Limits:
    """For any two readers of a nodule, from nodules x pairs: 1.96 times the root mean square of the differences.

    Neither reader is the first, so there is no bias; the readers' own biases widen the limits instead.
    """
    squares = nodule_means(differences**2)
    known = np.isfinite(squares)
    if known.sum() < MIN_SUBJECTS:
        return _unknown(int(known.sum()))
    half = NORMAL_95 * float(np.sqrt(squares[known].mean()))
    half_ci = _spread_interval(half, squares[known, None], patients[known], lambda means, _: means[:, 0])
    within = nodule_means(np.where(np.isfinite(differences), np.abs(differences) <= half, np.nan))
    return Limits(
        nodules=int(known.sum()),
        bias=None,
        bias_ci=None,
        lower=-half,
        lower_ci=[-half_ci[1], -half_ci[0]] if half_ci else None,
        upper=half,
        upper_ci=half_ci,
        within=float(within[known].mean()),
    )


def _unknown(nodules: int) -> Limits:
    return Limits(
        nodules=nodules, bias=None, bias_ci=None, lower=None, lower_ci=None, upper=None, upper_ci=None, within=None
    )


def _spread_interval(
    spread: float, terms: Array, patients: Array, variance: Callable[[Array, Array], Array]
) -> Interval:
    """It is found on the scale of logarithms, as a spread is more often too small than too large.

    There is none if the readers differ in only one patient, or in none.
    """

    def logarithm(means: Array, counts: Array) -> Array:
        left = variance(means, counts)
        return np.asarray(np.log(np.where(left > 1e-12 * spread**2, left, np.nan)) / 2)

    reach = _reach(terms, patients, logarithm)
    return None if reach is None else [spread * float(np.exp(-reach)), spread * float(np.exp(reach))]


def _reach(terms: Array, patients: Array, statistic: Callable[[Array, Array], Array]) -> float | None:
    """As `jackknife_reach`. `statistic` is given each sample's means of the `terms`, and its size."""
    names, patient, sizes = np.unique(patients, return_inverse=True, return_counts=True)
    if len(names) < MIN_SUBJECTS:
        return None
    sums = np.column_stack([np.bincount(patient, term) for term in terms.T])
    counts = len(patient) - sizes
    reach = jackknife_reach(statistic((sums.sum(axis=0) - sums) / counts[:, None], counts))
    return float(reach) if np.isfinite(reach) else None


def jackknife_reach(without_one: Array) -> Array:
    """Half the width of a 95% interval, from a statistic's values without each patient, along the first axis."""
    df = len(without_one) - 1
    return np.asarray(stats.t.ppf(0.975, df) * np.sqrt(df * without_one.var(axis=0)))
