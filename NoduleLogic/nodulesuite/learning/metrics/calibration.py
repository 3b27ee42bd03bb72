"""Fitting Platt scaling, and measuring how well probabilities are calibrated."""

import numpy as np
from scipy import optimize, special, stats

from nodulesuite.core.calibration import Calibration, logit
from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.records import CalibrationMetrics, Interval

ECE_BINS = 10


def _logistic_line(x: Array, target: Array, *, min_slope: float | None = None) -> tuple[float, float]:
    def loss(line: Array) -> tuple[float, Array]:
        z = line[0] * x + line[1]
        residual = special.expit(z) - target
        return float(np.mean(np.logaddexp(0, z) - target * z)), np.array([np.mean(residual * x), residual.mean()])

    bounds = [(min_slope, None), (None, None)]
    line = optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=bounds, tol=1e-13).x
    return float(line[0]), float(line[1])


def fit_calibration(truth: Array, probability: Array) -> Calibration:
    """Fit Platt scaling. His softened targets keep the slope finite on separable data, and it is kept positive."""
    positives, negatives = truth.sum(), (~truth).sum()
    target = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    return Calibration(*_logistic_line(logit(probability), target, min_slope=0.01))


def fit_share_calibration(shares: Array, probability: Array) -> Calibration:
    """Fit the scaling whose result is, on average, the share of readers who call such a nodule positive."""
    if np.unique(shares).size < 2:
        raise InputError("Too few nodules have ratings that differ to calibrate on. Rate more, or omit --ratings.")
    return Calibration(*_logistic_line(logit(probability), shares, min_slope=0.01))


def reliability(truth: Array, probability: Array) -> tuple[Array, Array, Array]:
    """For each non-empty tenth of the scale: mean probability, share of positives, and number of cases."""
    bins = np.minimum((probability * ECE_BINS).astype(int), ECE_BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    return (
        np.bincount(bins, probability)[used] / counts[used],
        np.bincount(bins, truth)[used] / counts[used],
        counts[used],
    )


def calibration_metrics(truth: Array, probability: Array) -> CalibrationMetrics:
    """Slope and intercept are those of one logistic regression on the logit; None if it has no finite solution."""
    predicted, observed, counts = reliability(truth, probability)
    x = logit(probability)
    overlapping = x[truth].min() < x[~truth].max() and x[~truth].min() < x[truth].max()
    slope, intercept = _logistic_line(x, truth.astype(float)) if overlapping else (None, None)
    return {
        "calibration_slope": slope,
        "calibration_intercept": intercept,
        "ece": float(np.average(np.abs(predicted - observed), weights=counts)),
    }


def calibration_intervals(
    truth: Array, probability: Array, patients: Array, slope: float, intercept: float
) -> tuple[Interval, Interval]:
    """The 95% intervals of the `slope` and the `intercept`, from a sandwich variance clustered by patient."""
    inputs = np.column_stack([logit(probability), np.ones(len(truth))])
    fitted = special.expit(inputs @ [slope, intercept])
    information = inputs.T @ (inputs * (fitted * (1 - fitted))[:, None])
    if np.linalg.cond(information) > 1e12:
        return None, None
    names, owner = np.unique(patients, return_inverse=True)
    pulls = np.array([np.bincount(owner, column * (truth - fitted)) for column in inputs.T])
    variance = (np.linalg.solve(information, pulls) ** 2).sum(axis=1) * len(names) / (len(names) - 1)
    of_slope, of_intercept = map(float, stats.t.ppf(0.975, len(names) - 1) * np.sqrt(variance))
    return [slope - of_slope, slope + of_slope], [intercept - of_intercept, intercept + of_intercept]
