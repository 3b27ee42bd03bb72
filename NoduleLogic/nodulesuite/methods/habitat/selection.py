"""The paper's way from a region's features to a classifier's inputs, fitted on training nodules alone."""

from dataclasses import dataclass

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting import selection
from nodulesuite.learning.fitting.selection import SelectionFacts
from nodulesuite.learning.metrics.agreement import icc
from nodulesuite.methods.habitat.combat import Combat, comparable
from nodulesuite.methods.habitat.mapping import region_names
from nodulesuite.methods.habitat.predictor import Transform, candidate_columns, harmonised
from nodulesuite.methods.habitat.preparation import RETEST

MIN_ICC = 0.75
FALLBACK_FEATURES = 5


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
    scaling = selection.Scaling.fit(table)
    choice = selection.choose(scaling(table)[known], labels, data.patients[train][known])

    inputs = [list(columns)[n] for n in choice.columns]
    scales = (values[choice.columns].tolist() for values in (scaling.median, scaling.mean, scaling.deviation))
    steps = {"extracted": len(names), "stable": len(stable), **choice.steps}
    facts: SelectionFacts = {"steps": steps, "features": inputs, "relaxed": [*relaxed, *choice.relaxed]}
    return Selection(Transform(stable, combat, inputs, *scales), facts)
