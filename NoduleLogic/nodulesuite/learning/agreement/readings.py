"""What each reader's outlines gave: their sizes, scores and features."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.sheet import Row
from nodulesuite.core.analysis import Analysis
from nodulesuite.core.columns import Cell, Cells
from nodulesuite.core.results import NoduleResult
from nodulesuite.core.segments import SKIPPED
from nodulesuite.imaging.acquisition import Acquisition
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.agreement.overlap import KeptVoxels
from nodulesuite.learning.agreement.readers import ReaderCohort
from nodulesuite.learning.data.groups import MEASUREMENTS
from nodulesuite.learning.data.scope_reasons import reasons_of
from nodulesuite.learning.data.settings_columns import setting_columns, stated_settings
from nodulesuite.running.store import Store

KEPT_CELLS = ("nodule", "segment_id", "status", "message", "outline_source", "outline_map", "outline_check")


@dataclass(frozen=True)
class Measure:
    """A size or a score. Its differences are in `unit`, or else, if `relative`, in per cent of the readers' mean."""

    name: str
    title: str
    unit: str = ""
    relative: bool = False
    digits: int = 2

    @property
    def difference_title(self) -> str:
        return ", ".join(filter(None, [self.title, "%" if self.relative else self.unit]))

    @property
    def own_title(self) -> str:
        """For its values and their ICC."""
        return ", ".join(filter(None, [self.title, self.unit]))


SIZES = (
    Measure("long_axis_mm", "Long axis", "mm"),
    Measure("mean_diameter_mm", "Mean diameter", "mm"),
    Measure("volume_mm3", "Volume", "mm³", relative=True, digits=1),
)


@dataclass(frozen=True)
class Score:
    """One model's result: that of its positive class or, if it has more than two, of one class."""

    measure: Measure
    analysis: Analysis
    position: int

    def of(self, result: NoduleResult) -> float | None:
        """None if the model withheld it, failed, or can only give a range."""
        if self.analysis.naming.key not in result.details or self.is_range(result):
            return None
        found = self.analysis.probabilities(self.analysis.naming.own_row(result.row))
        return None if isinstance(found, str) else found[self.position]

    def is_range(self, result: NoduleResult) -> bool:
        """Whether a finding that the model needs is unknown."""
        naming = self.analysis.naming
        return naming.key in result.details and self.analysis.gives_range(naming.own_row(result.row))


def scores_of(models: Sequence[Analysis]) -> list[Score]:
    """The `models` have their names from `side_by_side`."""
    scores = []
    for analysis in models:
        assert analysis.folder is not None
        classes, naming = analysis.folder.model.classes, analysis.naming
        summary = analysis.model_summary()
        name, title = "score", (summary and summary.get("title")) or "Score"
        if len(models) > 1:
            name, title = f"{naming.key}_score", f"Score of {naming.name}"
        if len(classes) == 2:
            scores.append(Score(Measure(name, title, digits=3), analysis, 1))
        else:
            measures = [Measure(f"{name}_{label}", f"{title} for '{label}'", digits=3) for label in classes]
            scores += [Score(measure, analysis, position) for position, measure in enumerate(measures)]
    return scores


@dataclass(kw_only=True, eq=False)
class Reading:
    """One reader's outline. `values` holds its sizes, then its scores, then its features, with NaN for a missing one.

    `voxels` is None if it could not be measured. `known` holds what ``--by`` may ask for.
    """

    row: Row
    reader: str
    patient: str
    scan: str
    image: Path
    cells: Cells
    values: Array
    voxels: KeptVoxels | None
    known: Mapping[str, Cell]
    acquisition: Acquisition
    outside: Sequence[str] = ()
    """Why it is outside a model's scope."""
    ranges: Sequence[str] = ()
    """The names of the scores that an unknown finding leaves only a range."""
    left_out: str = ""

    @property
    def name(self) -> str:
        return str(self.cells["nodule"])

    @property
    def is_anatomy(self) -> bool:
        """Whether it is a segment that is no nodule, such as a lung, and that no row names."""
        return (
            self.cells["status"] == SKIPPED
            and bool(self.row["mask"])
            and not (self.row["nodule"] or self.row["segment"])
        )


def readings_of(readers: ReaderCohort, store: Store, scores: Sequence[Score], features: Sequence[str]) -> list[Reading]:
    """From the `store` of the analysed cohort, in the order of its rows."""
    cohort, readings = readers.cohort, []
    rows_of: dict[int, list[Row]] = defaultdict(list)
    for row, (scan, _) in zip(cohort.sheet.rows, cohort.places, strict=True):
        rows_of[scan].append(row)
    columns = setting_columns(cohort.sheet)
    for scan, (spec, analysed) in enumerate(zip(cohort.scans, readers.to_analyse.scans, strict=True)):
        stated = stated_settings(rows_of[scan], columns)
        for result in store.results(analysed):
            assert result.request is not None
            row, cells = rows_of[scan][result.request], result.row
            values = [cells.get(size.name) for size in SIZES]
            values += [*(score.of(result) for score in scores), *map(cells.get, features)]
            measured = {name: cells.get(name) for name in MEASUREMENTS} | {"nodules_in_scan": result.nodules_in_scan}
            reading = Reading(
                row=row,
                reader=readers.readers[row.number],
                patient=spec.patient,
                scan=spec.scan,
                image=spec.requests[result.request].image,
                cells={name: cells.get(name) for name in KEPT_CELLS},
                values=np.array(values, float),
                voxels=KeptVoxels.of(result, store.root),
                known={**result.acquisition, **stated, **result.findings, **measured},
                acquisition=result.acquisition | stated,
                outside=list(dict.fromkeys(reasons_of(cells))),
                ranges=[score.measure.name for score in scores if score.is_range(result)],
            )
            readings.append(reading)
    return sorted(readings, key=lambda reading: reading.row.number)
