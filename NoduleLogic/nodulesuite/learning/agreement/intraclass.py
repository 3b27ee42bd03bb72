"""The ICC of a single reader, for absolute agreement, where not every reader outlined every nodule.

The variances come from the mean squares of nodules adjusted for readers, and of readers adjusted for nodules
(Henderson's method III). If the design is complete, these are the usual mean squares, so the ICC and its interval are
exactly Shrout and Fleiss's ICC(2,1) or ICC(1,1).
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import stats

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.agreement.limits import jackknife_reach
from nodulesuite.learning.metrics.agreement import MIN_SUBJECTS

TAIL = 0.025
# These bound the memory that is taken. With more patients, the jackknife leaves out several at a time.
FEATURES_AT_ONCE, MAX_SAMPLES = 100, 1000
# A spread this far below the values themselves is rounding error.
ROUNDING = 1e-10


@dataclass(frozen=True)
class Intraclass:
    """One entry for each feature, with NaN where it is constant or known in too few nodules.

    The intervals have a column for each end. `interval` is from the F distribution, which takes the values as normal
    and the nodules as independent; `robust` is from leaving out one patient at a time, which does neither.
    """

    icc: Array
    interval: Array
    robust: Array
    nodules: Array


@dataclass(frozen=True)
class _MeanSquares:
    """Each array is samples x features, or broadcasts to that.

    `per_nodule` and `per_reader` are the effective numbers of outlines, by which a variance enters its mean square.
    """

    nodules: Array
    readers: Array
    error: Array
    nodules_df: Array
    readers_df: Array
    error_df: Array
    per_nodule: Array
    per_reader: Array

    def icc(self, f: Array | float = 1.0) -> Array:
        """With a quantile of the F distribution for `f`, an end of its interval."""
        between = (self.nodules / f - self.error) / self.per_nodule
        total = between + self.error + (self.readers - self.error) / self.per_reader
        # In a very sparse design the estimates can sum to less than nothing, and their ratio would look high.
        return np.asarray(between / np.where(total > 0, total, np.nan))

    def interval(self) -> Array:
        """McGraw and Wong's, in which Satterthwaite's degrees of freedom combine the readers' and the error's."""
        icc = self.icc()
        scale = self.per_nodule * icc / (1 - icc)
        readers, error = scale / self.per_reader * self.readers, (1 + scale - scale / self.per_reader) * self.error
        df = (readers + error) ** 2 / (readers**2 / self.readers_df + error**2 / self.error_df)
        ends = [self.icc(stats.f.ppf(share, self.nodules_df, df)) for share in (1 - TAIL, TAIL)]
        return np.stack([np.where(icc < 1, end, icc) for end in ends], axis=-1)


def intraclass(values: Array, patients: Array, *, two_way: bool) -> Intraclass:
    """`values` is nodules x readers x features, with NaN where one is missing. A nodule counts if it has two."""
    count = values.shape[2]
    found = Intraclass(
        np.full(count, np.nan), np.full((count, 2), np.nan), np.full((count, 2), np.nan), np.zeros(count, int)
    )
    present = np.isfinite(values)
    present &= present.sum(axis=1, keepdims=True) >= 2
    by_design: dict[bytes, list[int]] = defaultdict(list)
    for feature in range(count):
        by_design[present[..., feature].tobytes()].append(feature)
    for features in by_design.values():
        used = present[..., features[0]].any(axis=1)
        found.nodules[features] = used.sum()
        if used.sum() < MIN_SUBJECTS:
            continue
        design, samples = present[used, :, features[0]], _without_each_patient(patients[used])
        for start in range(0, len(features), FEATURES_AT_ONCE):
            some = features[start : start + FEATURES_AT_ONCE]
            # What is constant, or has no degrees of freedom, is meant to come out as NaN.
            with np.errstate(invalid="ignore", divide="ignore"):
                scaled = _standardised(values[..., some][used], design)
                squares = _mean_squares(scaled, design, np.ones((1, len(design))), two_way=two_way)
                found.icc[some], found.interval[some] = squares.icc()[0], squares.interval()[0]
                if samples is not None:
                    without_one = _mean_squares(scaled, design, samples, two_way=two_way).icc()
                    found.robust[some] = _jackknife_interval(found.icc[some], without_one)
    return found


def is_crossed(design: Array) -> bool:
    """Whether the same readers meet often enough for a reader's own bias to be told from chance.

    `design` is nodules x readers, and says who outlined which. If each nodule has readers of its own, they never do.
    """
    readers_df = np.linalg.matrix_rank(_information(design, np.ones((1, len(design))))[0], 1e-8, hermitian=True)
    return bool(design.sum() - len(design) - readers_df >= (len(design) - 1) / 2)


def _standardised(values: Array, design: Array) -> Array:
    """Zero where `design` has no outline, and NaN for a feature that does not vary."""
    known = values[design]
    spread = np.where(known.std(axis=0) > ROUNDING * np.abs(known).max(axis=0), known.std(axis=0), np.nan)
    return np.where(design[..., None], (values - known.mean(axis=0)) / spread, 0)


def _without_each_patient(patients: Array) -> Array | None:
    """Samples x nodules: 1 for each nodule that is kept. None if there are too few patients."""
    names, patient = np.unique(patients, return_inverse=True)
    if len(names) < MIN_SUBJECTS:
        return None
    return np.asarray(np.arange(min(len(names), MAX_SAMPLES))[:, None] != patient % MAX_SAMPLES, float)


def _jackknife_interval(icc: Array, without_one: Array) -> Array:
    """It is found for the logarithm of 1 - ICC, which is nearer to normal, and keeps the interval below 1."""
    reach = jackknife_reach(np.log(1 - without_one))
    return np.stack([np.maximum(1 - (1 - icc) * np.exp(end), -1) for end in (reach, -reach)], axis=-1)


def _information(design: Array, weights: Array) -> Array:
    """For each sample, the readers x readers matrix of the normal equations once the nodules' effects are removed."""
    marks = design.astype(float)
    shared = np.einsum("sn,nj,nk->sjk", weights / marks.sum(axis=1), marks, marks, optimize=True)
    return np.asarray((weights @ marks)[..., None] * np.eye(design.shape[1]) - shared)


def _mean_squares(values: Array, design: Array, weights: Array, *, two_way: bool) -> _MeanSquares:
    """`weights` is samples x nodules, and is 1 where a sample holds a nodule."""
    sizes = design.sum(axis=1)
    nodules, outlines = weights.sum(axis=1, keepdims=True), (weights @ sizes)[:, None]
    deviations = (values - (values.sum(axis=1) / sizes[:, None])[:, None]) * design[..., None]
    within, squares = weights @ (deviations**2).sum(axis=1), weights @ (values**2).sum(axis=1)
    if not two_way:
        between = squares - (weights @ values.sum(axis=1)) ** 2 / outlines - within
        error = within / (outlines - nodules)
        return _MeanSquares(
            nodules=between / (nodules - 1),
            readers=np.zeros(1),
            error=error,
            nodules_df=nodules - 1,
            readers_df=np.ones(1),
            error_df=outlines - nodules,
            per_nodule=(outlines - (weights @ sizes**2)[:, None] / outlines) / (nodules - 1),
            per_reader=np.full(1, np.inf),
        )
    information, totals = _information(design, weights), np.tensordot(weights, deviations, 1)
    readers_df = np.linalg.matrix_rank(information, tol=1e-8, hermitian=True)[:, None]
    by_readers = (totals * (np.linalg.pinv(information, 1e-10, hermitian=True) @ totals)).sum(axis=1)
    residual = np.maximum(within - by_readers, 0)
    counts = weights @ design
    readers = (counts > 0).sum(axis=1, keepdims=True)
    within_readers = squares - (np.tensordot(weights, values, 1) ** 2 / np.maximum(counts, 1)[..., None]).sum(axis=1)
    error_df = outlines - nodules - readers_df
    nodules_df = outlines - readers - error_df
    return _MeanSquares(
        nodules=(within_readers - residual) / np.where(nodules_df > 0, nodules_df, np.nan),
        readers=by_readers / readers_df,
        error=residual / np.where(error_df > 0, error_df, np.nan),
        nodules_df=nodules_df,
        readers_df=readers_df,
        error_df=error_df,
        per_nodule=(outlines - readers) / nodules_df,
        per_reader=(outlines - nodules) / readers_df,
    )
