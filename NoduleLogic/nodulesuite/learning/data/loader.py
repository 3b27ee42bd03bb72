"""Running an analysis over a labelled cohort of images, and gathering its results as a data set."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.cohorts.forecast import Sequel
from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.runner import CohortRun, ScanTask
from nodulesuite.cohorts.sheet import Problems, Row
from nodulesuite.core.analysis import OUT_OF_SCOPE, Analysis
from nodulesuite.core.columns import Cell
from nodulesuite.core.results import NoduleResult
from nodulesuite.core.segments import FAILED, OK
from nodulesuite.errors import InputError
from nodulesuite.imaging.acquisition import Acquisition, settings_among
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.census import about_labels
from nodulesuite.learning.data.groups import MEASUREMENTS
from nodulesuite.learning.data.labelled import CohortNodule, LabelledCohort, NoduleRecord, Sample
from nodulesuite.learning.data.points import PointTally, labelling_rows
from nodulesuite.learning.data.scope_reasons import reasons_of, reasons_sentence, with_first_reason
from nodulesuite.learning.data.settings_columns import setting_columns, stated_settings
from nodulesuite.learning.data.source import NO_LABEL, CohortSource, split_of
from nodulesuite.progress import Progress
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import describe_run
from nodulesuite.running.store import Store

MEASURED = ("volume_mm3", "long_axis_mm", "diameter_3d_mm", "mean_hu", "slice_mm")
DAYS = "days_before_surgery"
PREPARE = "prepare"
LISTED_FAILURES = 20
SECONDS_TO_REPORT = 6.0
REPEATED = "Same nodule as another row"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Loader:
    """Loads the cohort of `source`. Finished scans are kept in `work`, so an interrupted run resumes."""

    source: CohortSource
    work: Path
    workers: Workers
    progress: Progress
    later_seconds: Callable[[Sequence[Row]], float] | None = lambda rows: SECONDS_TO_REPORT
    """For the forecast: the time that the job needs for these rows once it has loaded them. None makes no forecast."""
    may_use_gpu: bool = False
    check_rows: Callable[[Sequence[Row], list[str]], None] = lambda rows, classes: None
    """Refuses, before any scan is read, what the sheet alone shows to be too little for the job."""

    def load(
        self,
        cohort: Cohort,
        classes: list[str],
        analysis: Analysis,
        *,
        with_neighbours: bool = False,
        probabilities: bool = False,
    ) -> LabelledCohort:
        """The features are the analysis's columns or, with `probabilities`, its model's probability of each class.

        `with_neighbours` adds the nodules of each scan that no row asks for.
        """
        self.check_rows(cohort.sheet.rows, classes)
        analyses, store = {PREPARE: analysis}, Store(self.work, self.work)
        task = ScanTask(analyses, with_neighbours=with_neighbours, located=False)
        run = CohortRun(cohort, store, self.workers, self.progress, self._sequel(cohort, classes))
        run.analyse(task, describe_run(PREPARE, analyses))
        if probabilities:
            return self._collect(cohort, classes, store, classes, analysis.probabilities)
        names = [column.name for column in analysis.columns]
        return self._collect(cohort, classes, store, names, lambda cells: [cells[name] for name in names])

    def _sequel(self, cohort: Cohort, classes: list[str]) -> Sequel | None:
        if not self.later_seconds:
            return None
        about = about_labels(self.source, cohort.sheet.rows, classes, sum(map(len, cohort.left_out)))
        return Sequel(about=about, seconds=self.later_seconds(cohort.sheet.rows), may_use_gpu=self.may_use_gpu)

    def _collect(
        self,
        cohort: Cohort,
        classes: list[str],
        store: Store,
        feature_names: Sequence[str],
        features_of: Callable[[Mapping[str, Cell]], Sequence[Cell] | str],
    ) -> LabelledCohort:
        """`features_of` gives the features in a row of results or, as text, the reason to leave its nodule out."""
        source, rows_at = self.source, dict(zip(cohort.places, cohort.sheet.rows, strict=True))
        samples, failures = [], []
        dropped = [
            CohortNodule(row=row.number, patient=min(map(source.patient, rows)), left_out=source.why_unlabelled(row))
            for rows in cohort.left_out
            for row in rows
        ]
        excluded = Counter({NO_LABEL: len(dropped)})
        settings = setting_columns(cohort.whole_sheet)
        outside: Counter[str] = Counter()
        # A nodule that is left out still tells whether its patient was trained on.
        hashes_left_out: dict[str, list[str]] = defaultdict(list)
        problems = Problems(cohort.sheet.path)
        points = PointTally(cohort.outliner.model.name, store.root, classes) if cohort.outliner else None
        for scan, spec in enumerate(cohort.scans):
            rows, results = [rows_at[scan, n] for n in range(len(spec.requests))], store.results(spec)
            patient, stated = min(map(source.patient, rows)), stated_settings(rows, settings)
            self._check_one_nodule_a_label(results, rows, classes)
            for result, row in zip(results, labelling_rows(results, rows, source, classes, problems), strict=True):
                cells, label = result.row, source.labelling.label(row, classes) if row else UNLABELLED
                if points and result.request is not None and spec.requests[result.request].point:
                    points.add(rows[result.request], label, result)
                status = REPEATED if result.repeats else str(cells["status"]).capitalize()
                features = features_of(cells) if cells["status"] == OK else status
                if row and cells["status"] == FAILED:
                    failures.append(f"row {row.number}, nodule '{cells['nodule']}': {cells['message']}")
                if label != UNLABELLED:
                    outside.update(reasons_of(cells))
                if isinstance(features, str):
                    if row:
                        excluded[features] += 1
                        dropped.append(
                            CohortNodule(row=row.number, patient=patient, left_out=_reason(result, features))
                        )
                    hashes_left_out[patient] += result.fingerprints
                    continue
                record = _record(result, row, split_of(rows[0]), stated)
                if row and label == UNLABELLED:
                    excluded[NO_LABEL] += 1
                    record.left_out = source.why_unlabelled(row)
                graph = result.details.get(PREPARE, {})
                sample = Sample(
                    record=record,
                    patient=patient,
                    scan=scan,
                    label=label,
                    features=np.array(features, float),
                    soft_label=source.soft_target(row) if row else None,
                    columns=_columns(result, row, cohort),
                    patch=store.root / str(cells["patch"]) if "patch" in cells else None,
                    node=graph.get("node", -1),
                    overlaps=graph.get("overlaps", ()),
                )
                samples.append(sample)
        problems.check()
        if not samples:
            reasons = ", ".join(f"{reason.lower()}: {count}" for reason, count in (+excluded).items())
            details = " ".join([reasons_sentence(outside), *failures[:3]]).strip()
            raise InputError(f"No nodule of the cohort can be used ({reasons}). {details}")

        labelled = LabelledCohort.of(samples, classes, feature_names)
        labelled.excluded, labelled.outside, labelled.failures = +excluded, outside, failures
        labelled.points, labelled.dropped = points, dropped
        labelled.divide(source.groupings(cohort.whole_sheet))
        labelled.remarks += labelled.about_points
        for record, patient in zip(labelled.records, labelled.data.patients, strict=True):
            record.fingerprints += hashes_left_out.pop(patient, [])
        labelled.remarks += about_outlines(labelled, labelled.data.labelled(np.arange(len(samples))))
        labelled.check_distinct_patients()
        return labelled

    def _check_one_nodule_a_label(self, results: Sequence[NoduleResult], rows: list[Row], classes: list[str]) -> None:
        for request, count in Counter(result.request for result in results if result.row["status"] == OK).items():
            if request is not None and count > 1 and self.source.labelling.label(rows[request], classes) != UNLABELLED:
                raise InputError(
                    f"Row {rows[request].number} gives one label to a mask with {count} nodules. "
                    "Give each nodule a row of its own, with its 'segment'."
                )


def about_outlines(labelled: LabelledCohort, index: Array) -> list[str]:
    """A sentence if any of the nodules at `index` has an outline that failed its check."""
    if not (doubted := int(labelled.data.columns["outline_doubted"][index].sum())):
        return []
    return [
        f"The outlines of {doubted} of the {len(index)} nodules did not fit the image, and were used as drawn; "
        "'nodulesuite batch' names them in its column outline_check."
    ]


def warn_of_failures(labelled: LabelledCohort) -> None:
    for failure in labelled.failures[:LISTED_FAILURES]:
        log.warning("Left out %s", failure)
    if (more := len(labelled.failures) - LISTED_FAILURES) > 0:
        log.warning("Left out %d more that failed. 'nodulesuite batch' gives the reason for each.", more)


def _reason(result: NoduleResult, status: str) -> str:
    """Why a nodule is left out, in words that need no manual."""
    if result.repeats:
        return status
    if result.row["status"] == OK:
        return with_first_reason(status, reasons_of(result.row)) if status == OUT_OF_SCOPE else status
    if result.point_fate:
        return "No usable nodule found at the point"
    return "Could not be read or analysed" if result.row["status"] == FAILED else "Outline is not that of a nodule"


def _record(result: NoduleResult, row: Row | None, split: str, stated: Acquisition) -> NoduleRecord:
    """`stated` holds the settings that the cohort file gives for the scan."""
    cells = result.row
    # The type is the reader's or else the estimate, as when the model is applied.
    nodule_type = {"nodule_type": cells["nodule_type"]} if cells["nodule_type"] else {}
    return NoduleRecord(
        names={column: str(cells[column]) for column in ("patient", "scan", "nodule")},
        row=row,
        split=split,
        findings=result.findings | nodule_type,
        type_is_estimated=cells["nodule_type_source"] == "estimated",
        fingerprints=list(result.fingerprints),
        measured={name: cells.get(name) for name in MEASUREMENTS} | {"nodules_in_scan": result.nodules_in_scan},
        acquisition=result.acquisition | settings_among(result.findings) | stated,
        details=result.details.get(PREPARE, {}),
    )


def _columns(result: NoduleResult, row: Row | None, cohort: Cohort) -> dict[str, float]:
    """What describes the cohort and divides it into subgroups. NaN stands for unknown."""
    cells = result.row
    columns = {name: cells[name] for name in MEASURED} | {
        "nodules_in_scan": result.nodules_in_scan,
        "subsolid": cells["nodule_type"] != "solid" if cells["nodule_type"] else None,
        "outline_doubted": cells.get("outline_check", "ok") != "ok",
    }
    if "surgery_date" in cohort.sheet:
        dates = cohort.dates.get(row.number, {}) if row else {}
        columns[DAYS] = (dates["surgery_date"] - dates["date"]).days if len(dates) == 2 else None
    return {name: np.nan if value is None else float(value) for name, value in columns.items()}
