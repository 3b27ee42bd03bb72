"""The grey level co-occurrence matrix, and those of its features that an engine gets wrong or is slow at.

`shares` is levels x levels x directions. It is symmetric, and sums to 1 in each direction. It has only the grey levels
that occur, which `greys` lists, and the directions in which some voxels are neighbours. A feature is the mean over the
directions in which it is a number.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from nodulesuite.imaging.volume import Array

# What PyRadiomics adds before it divides or takes a logarithm.
EPSILON = np.spacing(1)
DIRECTIONS_ZYX = [step for step in itertools.product((1, 0, -1), repeat=3) if step > (0, 0, 0)]


def cooccurrences(levels_zyx: Array) -> tuple[Array, Array]:
    """`shares` and `greys` of an image of grey levels, which is 0 outside the mask."""
    greys, padded = np.unique(np.pad(levels_zyx, 1), return_inverse=True)
    size, rows = len(greys), padded.ravel()
    inside = np.flatnonzero(rows)
    steps = np.dot(DIRECTIONS_ZYX, [padded[0].size, padded.shape[2], 1])
    own = rows[inside] * size
    pairs = [np.bincount(own + rows[inside + step], minlength=size**2) for step in steps]
    counts = np.stack(pairs, axis=-1).reshape(size, size, -1)[1:, 1:]
    counts = (counts + counts.transpose(1, 0, 2)).compress(counts.any(axis=(0, 1)), axis=2)
    return counts / counts.sum(axis=(0, 1)), greys[1:]


def _cluster_moment(order: int, shares: Array, greys: Array) -> float:
    """A central moment of the sum of two neighbours' levels. The power is taken once for each possible sum."""
    rows, columns = greys[:, None], greys[None, :]
    row_mean, column_mean = ((levels[..., None] * shares).sum(axis=(0, 1)) for levels in (rows, columns))
    powers = (np.arange(2 * greys[-1] + 1)[:, None] - row_mean - column_mean) ** order
    return _mean((shares * powers[rows + columns]).sum(axis=(0, 1)))


def _maximal_correlation(shares: Array, greys: Array) -> float:
    """The root of the second largest eigenvalue of ``Q[i, j] = sum over k of p[i, k] p[j, k] / (p[i] p[k])``.

    Most of `shares` is 0, and those terms are skipped. A symmetric matrix with the same eigenvalues would be solved
    sooner, but its last bits differ from PyRadiomics', and that is enough for a training to mine other rules.
    """
    if not np.isfinite(shares).all():
        return np.nan
    if len(greys) < 2:
        return 1.0
    chance = _by_chance(shares) + EPSILON
    q = np.zeros((shares.shape[2], len(greys), len(greys)))
    # For each k, directions x levels.
    for column, divisor in zip(np.ascontiguousarray(shares.transpose(1, 2, 0)), chance.transpose(1, 2, 0), strict=True):
        directions, _ = occurring = np.nonzero(column)
        q[occurring] += column[occurring][:, None] * column[directions] / divisor[occurring][:, None]
    return _mean(np.sqrt(np.sort(np.linalg.eigvals(q))[:, -2]))


def _information_correlation(shares: Array, greys: Array) -> float:
    """IMC2. As in PyRadiomics, a direction is left out if its mutual information of 0 is rounded to below 0."""
    chance = _by_chance(shares)
    joint, independent = (-(one * np.log2(one + EPSILON)).sum(axis=(0, 1)) for one in (shares, chance))
    return _mean(np.sqrt(1 - np.e ** (-2 * (independent - joint))))


def _by_chance(shares: Array) -> Array:
    """What `shares` would be if neighbours were independent."""
    return np.asarray(shares.sum(axis=1)[:, None] * shares.sum(axis=0)[None])


def _mean(by_direction: Array) -> float:
    numbers = by_direction[~np.isnan(by_direction)]
    return float(numbers.mean().real) if numbers.size else np.nan


FEATURES: dict[str, Callable[[Array, Array], float]] = {
    "ClusterProminence": partial(_cluster_moment, 4),
    "ClusterShade": partial(_cluster_moment, 3),
    "Imc2": _information_correlation,
    "MCC": _maximal_correlation,
}
