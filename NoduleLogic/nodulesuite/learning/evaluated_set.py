"""One set of predictions: its metrics, beside those of its comparators and within subgroups."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np

from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.columns import Cells
from nodulesuite.core.summary import Summary
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import DAYS
from nodulesuite.learning.metrics.by_group import group_metrics
from nodulesuite.learning.metrics.differences import compare
from nodulesuite.learning.metrics.records import ComparedMetrics, Counts, SetMetrics
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS, matched_by_size
from nodulesuite.learning.metrics.summary import Predictions, counts, discrimination, summarise
from nodulesuite.reports.page import Section

SIZE_BAND_MM = (6.0, 15.0)
SIZE_BAND = "3D diameter 6-15 mm"
# In days before surgery, parted midway between scans at 0, 3, 6, 12 and 24 months.
PERIODS = {
    "Just before surgery": (0, 46),
    "3 months before surgery": (46, 137),
    "6 months before surgery": (137, 274),
    "12 months before surgery": (274, 548),
    "Over 18 months before surgery": (548, np.inf),
}


@dataclass(frozen=True)
class Assessment:
    """What `train`, `study` and `evaluate` give back: the contents of their files, and what to tell the user."""

    summary: Summary
    metrics: Mapping[str, object]
    predictions: list[Cells]
    about_key: list[str]
    tables: dict[str, list[Cells]] = field(default_factory=dict)


@dataclass(frozen=True)
class CohortDescription:
    """What a kind of model tells of an evaluation's cohort: a `section`, and sentences for the methods."""

    section: Section | None = None
    tests: str = ""
    missing: str = ""


@dataclass(frozen=True)
class EvaluatedSet:
    """The `predictions` for the nodules at `index` in `data`, and other models' probabilities for the same ones.

    `groups` is as in `LabelledCohort`, for all of `data`. A comparator that is among the `rankings` is ranked by those
    scores, and its probabilities serve only the decision curve.
    """

    data: Dataset
    index: Array
    predictions: Predictions
    comparators: Mapping[str, Array]
    groups: Mapping[str, Array] = field(default_factory=dict)
    rankings: Mapping[str, Array] = field(default_factory=dict)

    @property
    def ranked(self) -> dict[str, Array]:
        """What each comparator's AUC and PR-AUC are of."""
        return {**self.comparators, **self.rankings}

    @cached_property
    def metrics(self) -> SetMetrics:
        compared = {name: compare(self.predictions, other) for name, other in self.ranked.items()}
        subgroups = {name: self._subgroup_metrics(members) for name, members in self._subgroups().items()}
        by = {heading: group_metrics(self.predictions, groups[self.index]) for heading, groups in self.groups.items()}
        return cast(SetMetrics, {**summarise(self.predictions), "compared": compared, "subgroups": subgroups, "by": by})

    @property
    def measured_subgroups(self) -> dict[str, ComparedMetrics]:
        """The subgroups that have enough nodules of each class for an AUC."""
        return {name: cast(ComparedMetrics, part) for name, part in self.metrics["subgroups"].items() if "auc" in part}

    def _subgroup_metrics(self, members: Array) -> ComparedMetrics | Counts:
        part = self.predictions.subset(members)
        if min(counts(part)["class_counts"].values()) < MIN_TEST_PATIENTS:
            return counts(part)
        compared = {name: compare(part, other[members]) for name, other in self.ranked.items()}
        metrics: ComparedMetrics = {**counts(part), **discrimination(part), "compared": compared}
        return metrics

    def _subgroups(self) -> dict[str, Array]:
        if "volume_mm3" not in self.data.columns:
            return {}
        columns = {name: values[self.index] for name, values in self.data.columns.items()}
        diameter = columns["diameter_3d_mm"]
        subgroups = {
            SIZE_BAND: np.flatnonzero((diameter >= SIZE_BAND_MM[0]) & (diameter <= SIZE_BAND_MM[1])),
            "Matched by volume": matched_by_size(self.predictions.labels, columns["volume_mm3"]),
            "Two nodules in the scan": np.flatnonzero(columns["nodules_in_scan"] == 2),
        }
        for name, (first, end) in PERIODS.items():
            if DAYS in columns and (within := (columns[DAYS] >= first) & (columns[DAYS] < end)).any():
                subgroups[name] = np.flatnonzero(within)
        return subgroups


def write_predictions(
    path: Path, labelled: LabelledCohort, sets: Mapping[str, EvaluatedSet], folds: list[Array]
) -> list[Cells]:
    """A row for each evaluated nodule, in the cohort's order, from which every metric can be computed again."""
    fold_of = {int(position): number for number, fold in enumerate(folds, 1) for position in fold}
    rows = []
    for name, evaluated in sets.items():
        predictions, records = evaluated.predictions, [labelled.records[position] for position in evaluated.index]
        classes, calls = predictions.classes, predictions.calls()
        scores = {"probability": predictions.probability}
        scores |= {f"{title}: probability": values for title, values in evaluated.comparators.items()}
        scores |= {f"{title}: ranking": values for title, values in evaluated.rankings.items()}
        for n in np.argsort([record.row.number if record.row else 0 for record in records], kind="stable"):
            row: Cells = {**records[n].names, "set": name, "fold": fold_of.get(evaluated.index[n])}
            row |= {"label": classes[predictions.labels[n]], "called": classes[calls[n]]}
            for heading, values in scores.items():
                for c in predictions.positives:
                    row[heading if len(classes) == 2 else f"{heading}_{classes[c]}"] = float(values[n, c])
            rows.append(row)
    write_table(path, list(rows[0]), rows)
    return rows
