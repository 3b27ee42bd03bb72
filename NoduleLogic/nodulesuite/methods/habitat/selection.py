"""The paper's way from a region's features to a classifier's inputs, fitted on training nodules alone."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting import selection
from nodulesuite.learning.metrics.agreement import icc
from nodulesuite.methods.habitat.combat import Combat, comparable
from nodulesuite.methods.habitat.mapping import region_names
from nodulesuite.methods.habitat.predictor import Transform, candidate_columns, harmonised
from nodulesuite.methods.habitat.preparation import RETEST

MIN_ICC, MAX_P = 0.75, 0.05
FALLBACK_FEATURES = 5


class SelectionFacts(TypedDict):
    """How many features each step left, which were chosen, and any step that had to be relaxed."""

    steps: dict[str, int]
    features: list[str]
    relaxed: list[str]


@dataclass(frozen=True)
class Selection:
    transform: Transform
    facts: SelectionFacts


def feature_iccs(data: Dataset, index: Array, names: list[str]) -> Array:
    """Each feature's agreement between the nodules as scanned and as perturbed."""
    return icc(np.stack([data.matrix(names)[index], data.matrix([RETEST + name for name in names])[index]]))


def scanners_of(data: Dataset) -> Array:
    return data.columns.get("scanner", np.full(len(data), ""))


def select(data: Dataset, train: Array, regions: tuple[str, ...], only: tuple[str, ...] = ()) -> Selection:
    """Unlabelled training nodules count for stability and scaling, which need no label.

    `only` narrows the regions' features to those on which readers agree.
    """
    names = list(only) or [name for region in regions for name in region_names(region)]
    relaxed = []
    agreement = np.nan_to_num(feature_iccs(data, train, names), nan=-np.inf)
    kept = np.flatnonzero(agreement >= MIN_ICC)
    if not kept.size:
        relaxed.append(f"no feature reached ICC {MIN_ICC}; the {FALLBACK_FEATURES} most stable were kept")
        kept = np.sort(np.argsort(-agreement, kind="stable")[:FALLBACK_FEATURES])
    stable = [names[n] for n in kept]

    features, scanners = data.matrix(stable)[train], scanners_of(data)[train]
    known = data.labels[train] >= 0
    labels, combat = data.labels[train][known], None
    if len(set(scanners[known])) > 1 and comparable(scanners[known], labels):
        combat = Combat.fit(features[known], scanners[known], labels)
    columns = candidate_columns(harmonised(features, scanners, combat), stable)
    table = np.column_stack(list(columns.values()))
    median = np.array([np.median(given) if (given := column[np.isfinite(column)]).size else 0.0 for column in table.T])
    table = np.where(np.isnan(table), median, table)
    mean, deviation = table.mean(axis=0), np.where(table.std(axis=0) > 0, table.std(axis=0), 1)

    scaled = ((table - mean) / deviation)[known]
    statistic, p = selection.f_test(scaled, labels)
    related = np.flatnonzero(p <= MAX_P)
    if not related.size:
        relaxed.append("no feature passed the F-test; the best one was kept")
        related = np.array([statistic.argmax()])
    distinct = related[selection.uncorrelated(scaled[:, related], statistic[related])]
    path = selection.LassoPath.fit(scaled[:, distinct], labels, data.patients[train][known])
    chosen = distinct[path.selected(path.one_standard_error)]
    if not chosen.size:
        relaxed.append("LASSO kept no feature; the best by F-test was kept")
        chosen = distinct[:1]

    inputs = [list(columns)[n] for n in chosen]
    transform = Transform(stable, combat, inputs, *(values[chosen].tolist() for values in (median, mean, deviation)))
    steps = {
        "extracted": len(names),
        "stable": len(stable),
        "F-test": len(related),
        "Spearman": len(distinct),
        "LASSO": len(chosen),
    }
    return Selection(transform, {"steps": steps, "features": inputs, "relaxed": relaxed})
