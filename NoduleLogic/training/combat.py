"""Parametric ComBat (Johnson et al. 2007): removing each scanner's shift and scale from every feature."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from NoduleLogic.imaging.volume import Array

MIN_SCANNER_PATIENTS = 10
CONVERGED = 1e-4


@dataclass(frozen=True)
class Combat:
    """`mean` and `deviation` are of the pooled training data; each scanner has a shift and a scale in those units."""

    mean: Array
    deviation: Array
    scanners: Mapping[str, tuple[Array, Array]]

    @classmethod
    def fit(cls, features: Array, scanners: Array) -> "Combat":
        """Missing values (NaN) are left out. There are no covariates, so no outcome can leak in."""
        residuals = features.copy()
        for name in np.unique(scanners):
            residuals[scanners == name] -= _mean(features[scanners == name])
        deviation = np.sqrt(_mean(residuals**2))
        fitted = cls(_mean(features), np.where(deviation > 0, deviation, 1), {})
        for name in np.unique(scanners):
            fitted = fitted.with_scanner(str(name), features[scanners == name])
        return fitted

    def with_scanner(self, name: str, features: Array) -> "Combat":
        """Add a scanner from its own unlabelled nodules, leaving the others as they are."""
        return replace(self, scanners={**self.scanners, name: _shrunk((features - self.mean) / self.deviation)})

    def apply(self, features: Array, scanner: str) -> Array:
        shift, scale = self.scanners[scanner]
        return np.asarray(((features - self.mean) / self.deviation - shift) / scale * self.deviation + self.mean)

    def to_json(self) -> dict[str, Any]:
        scanners = {
            name: {"shift": shift.tolist(), "scale": scale.tolist()} for name, (shift, scale) in self.scanners.items()
        }
        return {"mean": self.mean.tolist(), "deviation": self.deviation.tolist(), "scanners": scanners}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Combat":
        scanners = {
            name: (np.array(one["shift"], float), np.array(one["scale"], float))
            for name, one in fields["scanners"].items()
        }
        return cls(np.array(fields["mean"], float), np.array(fields["deviation"], float), scanners)


def _mean(values: Array) -> Array:
    """Of each column's known values; 0 if it has none."""
    return np.asarray(np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1))


def _shrunk(standardised: Array) -> tuple[Array, Array]:
    """One scanner's empirical Bayes shift and scale: each feature's own, drawn towards those of all features."""
    counts = np.isfinite(standardised).sum(axis=0)
    own_shift = _mean(standardised)
    own_variance = np.nansum((standardised - own_shift) ** 2, axis=0) / np.maximum(counts - 1, 1)
    usable = (counts > 1) & (own_variance > 1e-12)
    if usable.sum() < 2 or own_variance[usable].var() < 1e-12 or own_shift[usable].var() < 1e-12:
        # There is nothing to estimate a prior from.
        return np.where(usable, own_shift, 0), np.sqrt(np.where(usable, own_variance, 1))
    prior_shift, prior_spread = own_shift[usable].mean(), own_shift[usable].var(ddof=1)
    mean, spread = own_variance[usable].mean(), own_variance[usable].var(ddof=1)
    shape, rate = (2 * spread + mean**2) / spread, (mean * spread + mean**3) / spread

    shift, variance = own_shift, np.where(usable, own_variance, mean)
    for _ in range(1000):
        new_shift = (prior_spread * counts * own_shift + variance * prior_shift) / (prior_spread * counts + variance)
        new_variance = (np.nansum((standardised - new_shift) ** 2, axis=0) / 2 + rate) / (counts / 2 + shape - 1)
        change = max(
            np.max(np.abs(new_shift - shift) / np.maximum(np.abs(shift), 1e-9)),
            np.max(np.abs(new_variance / variance - 1)),
        )
        shift, variance = new_shift, new_variance
        if change < CONVERGED:
            break
    return shift, np.sqrt(variance)
