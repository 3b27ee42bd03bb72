"""All the metrics of one set of predictions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from sklearn.metrics import confusion_matrix

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.calibration import calibration_intervals, calibration_metrics
from nodulesuite.learning.metrics.decisions import rates
from nodulesuite.learning.metrics.intervals import Resampled
from nodulesuite.learning.metrics.ranking import auc, bootstrap_weights, pr_auc
from nodulesuite.learning.metrics.records import ClassMetrics, Counts, Discrimination, Interval, Metrics


class Areas(NamedTuple):
    """The areas under the ROC and the precision-recall curve."""

    roc: Resampled
    pr: Resampled

    @classmethod
    def mean(cls, parts: Sequence["Areas"]) -> "Areas":
        return cls(*map(Resampled.mean, zip(*parts, strict=True)))

    def recorded(self) -> Discrimination:
        return {
            "auc": self.roc.value,
            "auc_ci": self.roc.interval,
            "pr_auc": self.pr.value,
            "pr_auc_ci": self.pr.interval,
        }


@dataclass(frozen=True)
class Predictions:
    """A model's `probability` for labelled nodules, as nodules x classes.

    `cutoffs` has the same shape for each operating point, since each fold has thresholds of its own.
    """

    classes: list[str]
    labels: Array
    patients: Array
    probability: Array
    cutoffs: Mapping[str, Array] = field(default_factory=dict)

    @property
    def positives(self) -> list[int]:
        return positive_classes(len(self.classes))

    @cached_property
    def weights(self) -> Array:
        return bootstrap_weights(self.patients)

    @cached_property
    def areas(self) -> dict[int, Areas]:
        """By class. They are kept, since a study compares these predictions with dozens of others."""
        return {c: self.areas_of(self.probability, c) for c in self.positives}

    def areas_of(self, probability: Array, positive: int) -> Areas:
        """Of any model's `probability` for the same nodules, for one class against the rest."""
        truth, score = self.labels == positive, probability[:, positive]
        positives, negatives = self.patients_among(truth), self.patients_among(~truth)
        return Areas(
            Resampled.area(auc(truth, score, self.weights), positives, negatives),
            Resampled.share(pr_auc(truth, score, self.weights), positives),
        )

    def mean_area(self, area: Callable[[Array, Array, Array], Array], probability: Array) -> float:
        """`auc` or `pr_auc` of any `probability`, averaged over the classes, without the cost of resampling."""
        once = np.ones((1, len(self.labels)))
        return float(np.mean([area(self.labels == c, probability[:, c], once)[0] for c in self.positives]))

    def subset(self, index: Array) -> "Predictions":
        cutoffs = {point: values[index] for point, values in self.cutoffs.items()}
        return Predictions(self.classes, self.labels[index], self.patients[index], self.probability[index], cutoffs)

    def patients_among(self, nodules: Array) -> int:
        return len(set(self.patients[nodules]))

    def calls(self) -> Array:
        """The class called: of two, by the Youden threshold if there is one; else the most likely."""
        if len(self.classes) == 2 and "youden" in self.cutoffs:
            return np.asarray(self.probability[:, 1] >= self.cutoffs["youden"][:, 1], int)
        return np.asarray(self.probability.argmax(axis=1))


def positive_classes(count: int) -> list[int]:
    """The classes that are each measured against the rest: the second of two, or all of three or more."""
    return [1] if count == 2 else list(range(count))


def summarise(predictions: Predictions) -> Metrics:
    """Counts, discrimination, calibration and operating points, with intervals from resampling the patients."""
    classes, positives = predictions.classes, predictions.positives
    confusion = confusion_matrix(predictions.labels, predictions.calls(), labels=range(len(classes))).tolist()
    metrics = cast(Metrics, {**counts(predictions), **_class_metrics(predictions, positives), "confusion": confusion})
    if len(positives) > 1:
        metrics["per_class"] = {classes[c]: _class_metrics(predictions, [c]) for c in positives}
    return metrics


def counts(predictions: Predictions) -> Counts:
    return {
        "nodules": len(predictions.labels),
        "patients": len(set(predictions.patients)),
        "class_counts": {name: int(np.sum(predictions.labels == c)) for c, name in enumerate(predictions.classes)},
    }


def discrimination(predictions: Predictions) -> Discrimination:
    return Areas.mean(list(predictions.areas.values())).recorded()


def _class_metrics(predictions: Predictions, positives: list[int]) -> ClassMetrics:
    """The mean over `positives` of each class's metrics against the rest."""
    labels, probability, weights = predictions.labels, predictions.probability, predictions.weights
    errors = [weights @ (probability[:, c] - (labels == c)) ** 2 / weights.sum(axis=1) for c in positives]
    brier = Resampled.mean([Resampled.share(values, len(set(predictions.patients))) for values in errors])
    calls = {point: probability >= cutoffs for point, cutoffs in predictions.cutoffs.items()}
    calls["most_likely"] = probability.argmax(axis=1)[:, None] == np.arange(len(predictions.classes))
    calibrations = [calibration_metrics(labels == c, probability[:, c]) for c in positives]
    slope = _mean_if_known([found["calibration_slope"] for found in calibrations])
    intercept = _mean_if_known([found["calibration_intercept"] for found in calibrations])
    slope_ci, intercept_ci, patients = None, None, predictions.patients
    if len(positives) == 1 and slope is not None and intercept is not None and len(set(patients)) > 1:
        truth, score = labels == positives[0], probability[:, positives[0]]
        slope_ci, intercept_ci = calibration_intervals(truth, score, patients, slope, intercept)
    return {
        **Areas.mean([predictions.areas[c] for c in positives]).recorded(),
        "brier": brier.value,
        "brier_ci": brier.interval,
        "operating_points": {point: _mean_rates(predictions, positives, called) for point, called in calls.items()},
        "calibration_slope": slope,
        "calibration_slope_ci": slope_ci,
        "calibration_intercept": intercept,
        "calibration_intercept_ci": intercept_ci,
        "ece": float(np.mean([found["ece"] for found in calibrations])),
    }


def _mean_rates(predictions: Predictions, positives: list[int], called: Array) -> dict[str, float | Interval]:
    """`called` says, as nodules x classes, whether each nodule is called positive for each class."""
    by_class = [_rates(predictions, predictions.labels == c, called[:, c]) for c in positives]
    recorded: dict[str, float | Interval] = {}
    for name in by_class[0]:
        rate = Resampled.mean([found[name] for found in by_class])
        recorded[name], recorded[f"{name}_ci"] = None if np.isnan(rate.value) else rate.value, rate.interval
    return recorded


def _rates(predictions: Predictions, truth: Array, called: Array) -> dict[str, Resampled]:
    denominators = {
        "sensitivity": truth,
        "specificity": ~truth,
        "ppv": called,
        "npv": ~called,
        "f1": truth | called,
        "accuracy": np.ones(len(truth), bool),
    }
    return {
        name: Resampled.share(values, predictions.patients_among(denominators[name]))
        for name, values in rates(truth, called, predictions.weights).items()
    }


def _mean_if_known(values: list[float | None]) -> float | None:
    return None if None in values else float(np.mean(np.array(values, float)))
