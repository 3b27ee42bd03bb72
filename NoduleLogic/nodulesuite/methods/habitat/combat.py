"""Parametric ComBat (Johnson et al. 2007): removing each scanner's shift and scale from every feature.

Scanners see different patients, so a scanner is only ever compared with the others within a class of the outcome.
Otherwise the correction would remove the disease. Applying it needs no outcome.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from nodulesuite.files import JsonObject
from nodulesuite.imaging.volume import Array

MIN_SCANNER_PATIENTS = 10
CONVERGED = 1e-4
# A class's own spread is drawn towards that of all classes, as if by this many further nodules.
SPREAD_PRIOR_NODULES = 5


@dataclass(frozen=True)
class Combat:
    """`mean` and `deviation` are of the pooled training data, and the rest is in those units.

    Each scanner has a shift and a scale. `classes` has the mean and spread of each class, by its number; it is empty in
    models of release 0.1.0.
    """

    mean: Array
    deviation: Array
    scanners: Mapping[str, tuple[Array, Array]]
    classes: Mapping[int, tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def fit(cls, features: Array, scanners: Array, labels: Array) -> "Combat":
        """From labelled nodules whose scanners are `comparable`. Missing values (NaN) are left out."""
        of_scanner, of_class = (values[:, None] == np.unique(values) for values in (scanners, labels))
        class_means, residuals = _without_scanners(features, of_scanner, of_class)
        mean, deviation = _mean(features), np.sqrt(_mean(residuals**2))
        deviation = np.where(deviation > 1e-9 * np.abs(mean), deviation, 1)
        spreads = _class_spreads(residuals / deviation, of_scanner, of_class)
        classes = {
            int(label): ((class_means[n] - mean) / deviation, spreads[n]) for n, label in enumerate(np.unique(labels))
        }
        fitted = cls(mean, deviation, {}, classes)
        for name in np.unique(scanners):
            fitted = fitted.with_scanner(str(name), features[scanners == name], labels[scanners == name])
        return fitted

    def with_scanner(self, name: str, features: Array, labels: Array) -> "Combat":
        """Add a scanner by how its labelled nodules differ from their classes, leaving the others as they are."""
        expected, spread = (np.array([self.classes[label][part] for label in labels]) for part in (0, 1))
        expected = np.where(np.isnan(features), np.nan, expected)
        residuals = (features - self.mean) / self.deviation - expected
        scatter = (residuals - _mean(residuals)) / spread
        shift, scale = _shrunk(_mean(residuals) + scatter - _mean(scatter))
        # `apply` scales about the pooled mean, which must not move a scanner whose own mix of classes lies elsewhere.
        shift = shift + _mean(expected) * (1 - scale)
        return replace(self, scanners={**self.scanners, name: (shift, scale)})

    def apply(self, features: Array, scanner: str) -> Array:
        shift, scale = self.scanners[scanner]
        return np.asarray(((features - self.mean) / self.deviation - shift) / scale * self.deviation + self.mean)

    def to_json(self) -> JsonObject:
        scanners = {
            name: {"shift": shift.tolist(), "scale": scale.tolist()} for name, (shift, scale) in self.scanners.items()
        }
        classes = {
            str(label): {"mean": mean.tolist(), "spread": spread.tolist()}
            for label, (mean, spread) in self.classes.items()
        }
        pooled = {"mean": self.mean.tolist(), "deviation": self.deviation.tolist()}
        return pooled | {"scanners": scanners, "classes": classes}

    @classmethod
    def from_json(cls, fields: JsonObject) -> "Combat":
        scanners = {
            name: (np.array(entry["shift"], float), np.array(entry["scale"], float))
            for name, entry in fields["scanners"].items()
        }
        classes = {
            int(label): (np.array(entry["mean"], float), np.array(entry["spread"], float))
            for label, entry in fields.get("classes", {}).items()
        }
        return cls(np.array(fields["mean"], float), np.array(fields["deviation"], float), scanners, classes)


def comparable(scanners: Array, labels: Array) -> bool:
    """Whether shared classes link all scanners. If not, a scanner's effect cannot be told from the disease."""
    from scipy.sparse.csgraph import connected_components

    of_scanner, of_class = (values[:, None] == np.unique(values) for values in (scanners, labels))
    has_class = of_scanner.T @ of_class
    return bool(connected_components(has_class @ has_class.T)[0] == 1)


def _without_scanners(features: Array, of_scanner: Array, of_class: Array) -> tuple[Array, Array]:
    """Least squares on scanner and class: each class's mean on the average scanner, and the residuals."""
    class_means, residuals = np.zeros((of_class.shape[1], features.shape[1])), np.full(features.shape, np.nan)
    patterns, pattern_of = np.unique(np.isfinite(features).T, axis=0, return_inverse=True)
    for number, known in enumerate(patterns):
        if not known.any():
            continue
        columns = np.flatnonzero(pattern_of.ravel() == number)
        cells, centre = np.ix_(known, columns), features[np.ix_(known, columns)].mean(axis=0)
        design = np.hstack([of_class[known], of_scanner[known] - of_scanner[known].mean(axis=0)])
        effects = np.linalg.lstsq(design, features[cells] - centre, rcond=1e-9)[0]
        class_means[:, columns] = centre + effects[: of_class.shape[1]]
        residuals[cells] = features[cells] - centre - design @ effects
    return class_means, residuals


def _class_spreads(residuals: Array, of_scanner: Array, of_class: Array) -> Array:
    """Classes x features. Cancers vary more than benign nodules, which must not pass for their scanner's scale."""
    known, squares = np.isfinite(residuals).astype(float), np.nan_to_num(residuals**2)

    def by_group(members: Array, values: Array) -> Array:
        return np.asarray((members.T @ values + SPREAD_PRIOR_NODULES) / (members.T @ known + SPREAD_PRIOR_NODULES))

    of_classes = np.ones((of_class.shape[1], residuals.shape[1]))
    for _ in range(20):
        of_scanners = by_group(of_scanner, squares / (of_class @ of_classes))
        of_classes = by_group(of_class, squares / (of_scanner @ of_scanners))
        of_classes /= (of_class @ of_classes).mean(axis=0)
    return np.asarray(np.sqrt(of_classes))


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
