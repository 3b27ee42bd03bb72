"""Feature selection steps. Each takes training rows only, with nothing missing, and returns column positions."""

import warnings
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from scipy import special, stats
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.splits import patient_folds
from nodulesuite.learning.metrics.summary import positive_classes

MAX_SHARE, SPEARMAN_LIMIT = 0.95, 0.9
MAX_P = 0.05
LASSO_FOLDS = 5
# liblinear penalises the intercept like a weight; on a column this large, that penalty is negligible.
INTERCEPT_SCALING = 10.0


class SelectionFacts(TypedDict):
    """How many features each step left, which were chosen, and any step that had to be relaxed."""

    steps: dict[str, int]
    features: list[str]
    relaxed: list[str]


@dataclass(frozen=True)
class Scaling:
    """By column, the median that stands for a missing value, and then what makes z-scores."""

    median: Array
    mean: Array
    deviation: Array

    @classmethod
    def fit(cls, table: Array) -> "Scaling":
        known = [column[np.isfinite(column)] for column in table.T]
        median = np.array([np.median(values) if values.size else 0.0 for values in known])
        filled = np.where(np.isnan(table), median, table)
        return cls(median, filled.mean(axis=0), np.where(filled.std(axis=0) > 0, filled.std(axis=0), 1))

    def __call__(self, table: Array) -> Array:
        return np.asarray((np.where(np.isnan(table), self.median, table) - self.mean) / self.deviation)


def varying(features: Array) -> Array:
    """Columns in which no one value, to nine digits, fills more than `MAX_SHARE` of the rows."""
    ordered = np.sort(features, axis=0)
    span = int(MAX_SHARE * len(features))
    same = np.isclose(ordered[span:], ordered[: len(ordered) - span], rtol=1e-9, atol=1e-12)
    return np.flatnonzero(~same.any(axis=0))


def f_test(features: Array, labels: Array) -> tuple[Array, Array]:
    """Each column's ANOVA F and its p-value."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        statistic, p = f_classif(features, labels)
    return np.nan_to_num(statistic, posinf=1e12), np.nan_to_num(p, nan=1)


def standardised(features: Array) -> Array:
    deviation = features.std(axis=0)
    return np.asarray((features - features.mean(axis=0)) / np.where(deviation > 0, deviation, 1))


def ranks(features: Array) -> Array:
    """Standardised, so that their mean products are Spearman correlations."""
    return standardised(stats.rankdata(features, axis=0))


def uncorrelated(features: Array, merit: Array) -> Array:
    """In order of merit, each column whose Spearman correlation with all kept before it is within the limit."""
    ranked = ranks(features)
    close = np.abs(ranked.T @ ranked / len(ranked)) > SPEARMAN_LIMIT
    kept, blocked = [], np.zeros(features.shape[1], bool)
    for column in np.argsort(-merit, kind="stable"):
        if not blocked[column]:
            kept.append(column)
            blocked |= close[column]
    return np.array(kept, int)


def mrmr(features: Array, relevance: Array, count: int) -> Array:
    """Greedily, the column with the most relevance for its mean absolute correlation with those already chosen."""
    scaled = standardised(features)
    chosen, redundancy = [int(relevance.argmax())], np.zeros(features.shape[1])
    while len(chosen) < min(count, features.shape[1]):
        redundancy += np.abs(scaled.T @ scaled[:, chosen[-1]] / len(scaled))
        merit = relevance / np.maximum(redundancy / len(chosen), 1e-3)
        merit[chosen] = -np.inf
        chosen.append(int(merit.argmax()))
    return np.array(chosen)


def lasso(features: Array, truth: Array, penalty: float) -> tuple[Array, float]:
    """The weights and intercept that minimise the mean log-loss plus `penalty` times the sum of absolute weights."""
    model = LogisticRegression(
        l1_ratio=1,
        C=1 / (penalty * len(truth)),
        solver="liblinear",
        intercept_scaling=INTERCEPT_SCALING,
        tol=1e-3,
        random_state=0,
    )
    # Checking the same settings in each of thousands of small fits would take longer than the fits.
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(features, truth)
    return model.coef_[0], float(model.intercept_[0])


def penalty_grid(features: Array, truths: Array, count: int, *, smallest: float = 0.02) -> Array:
    """From the penalty that just leaves no weight, down to `smallest` times that. `truths` is rows x outcomes."""
    largest = np.abs(features.T @ (truths - truths.mean(axis=0))).max() / len(features)
    return np.geomspace(1.01, smallest, count) * max(float(largest), 1e-6)


@dataclass(frozen=True)
class LassoPath:
    """Cross-validated deviance by penalty, largest first. Of three or more classes, each is fitted against the rest."""

    features: Array
    truths: Array
    penalties: Array
    deviance: Array
    error: Array

    @classmethod
    def fit(
        cls, features: Array, labels: Array, patients: Array, *, steps: int = 14, folds: int = LASSO_FOLDS
    ) -> "LassoPath":
        truths = labels[:, None] == np.array(positive_classes(int(labels.max()) + 1))
        penalties = penalty_grid(features, truths, steps)
        losses = []
        for held in patient_folds(labels, patients, folds):
            train = np.setdiff1d(np.arange(len(labels)), held)
            losses.append([_deviance(features, truths, train, held, penalty) for penalty in penalties])
        return cls(features, truths, penalties, np.mean(losses, axis=0), stats.sem(losses, axis=0))

    @property
    def best(self) -> float:
        return float(self.penalties[self.deviance.argmin()])

    @property
    def one_standard_error(self) -> float:
        """The largest penalty whose deviance is within one standard error of the least."""
        limit = self.deviance.min() + self.error[self.deviance.argmin()]
        return float(self.penalties[np.argmax(self.deviance <= limit)])

    def selected(self, penalty: float) -> Array:
        return np.flatnonzero(np.any([lasso(self.features, truth, penalty)[0] for truth in self.truths.T], axis=0))


@dataclass(frozen=True)
class Choice:
    """The chosen `columns`, how many each step left, and any step that had to be relaxed."""

    columns: Array
    steps: dict[str, int]
    relaxed: list[str]


def choose(
    scaled: Array, labels: Array, patients: Array, *, most: int | None = None, folds: int = LASSO_FOLDS
) -> Choice:
    """The F-test, then Spearman's correlation, then LASSO by the one-standard-error rule. Some column is always kept.

    With `most`, LASSO's penalty is raised until no more than that many columns are left.
    """
    relaxed = []
    statistic, p = f_test(scaled, labels)
    related = np.flatnonzero(p <= MAX_P)
    if not related.size:
        relaxed.append("no feature passed the F-test; the best one was kept")
        related = np.array([statistic.argmax()])
    distinct = related[uncorrelated(scaled[:, related], statistic[related])]
    path = LassoPath.fit(scaled[:, distinct], labels, patients, folds=folds)
    for penalty in path.penalties[path.penalties >= path.one_standard_error][::-1]:
        chosen = distinct[path.selected(penalty)]
        if most is None or len(chosen) <= most:
            break
    if not chosen.size:
        relaxed.append("LASSO kept no feature; the best by F-test was kept")
        chosen = distinct[:1]
    return Choice(chosen, {"F-test": len(related), "Spearman": len(distinct), "LASSO": len(chosen)}, relaxed)


def _deviance(features: Array, truths: Array, train: Array, held: Array, penalty: float) -> float:
    total = 0.0
    for truth in truths.T:
        weights, intercept = lasso(features[train], truth[train], penalty)
        logits = features[held] @ weights + intercept
        total -= 2 * float(special.log_expit(np.where(truth[held], logits, -logits)).mean())
    return total
