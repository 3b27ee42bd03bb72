"""Exporting a batch's scans as DICOM, once all are analysed.

A scan takes its tracking ids from the one before it, so every patient's first scan is done, then every second, and
so on. The ids stay in memory. A resumed batch works them out again, since its state holds nothing from a header.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from nodulesuite.api.dicom import rows_in
from nodulesuite.api.results import Rows
from nodulesuite.cohorts.exports import Exports
from nodulesuite.cohorts.runner import CRASHED
from nodulesuite.core.analysis import Analyses, margin_of
from nodulesuite.core.columns import FIRST_COLUMNS, Cells, Column
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import FAILED, OK, SKIPPED
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError, MissingPackageError, UnreadableScanError
from nodulesuite.export.names import FOLDER
from nodulesuite.imaging.formats.reading import is_dicom
from nodulesuite.radiomics.cache import caching
from nodulesuite.reports.scan_report import report_on
from nodulesuite.running.analysing import analyse_scan
from nodulesuite.running.faults import reading_fault, unexpected_fault
from nodulesuite.running.provenance import RunRecord
from nodulesuite.running.scans import ScanSpec, load_scan

if TYPE_CHECKING:
    from nodulesuite.export.source import SourceSeries
    from nodulesuite.export.tracking import TrackedScan

TABLE = FOLDER
COLUMNS = (
    *FIRST_COLUMNS[:2],
    Column("status", "`ok`, `failed`, or `skipped` for a scan that is not DICOM or was not to be exported."),
    Column("folder", "Where its three files are."),
    Column("message", "Why it has none, or what to know of them."),
)
NOT_DICOM, NOT_ASKED = "The CT is not DICOM.", "It has no current export. Run the batch with --dicom."
HOLDS_MASK = "The cohort takes a mask from where its export would go. Copy that file elsewhere, and name the copy."
NO_EARLIER_IDS = "Its tracking ids cannot continue those of the earlier scan."
MOST_LISTED = 5


@dataclass(frozen=True)
class _Step:
    """`earlier` is None if the scan before it gave no ids. Unless it `is_due`, only its own ids are wanted."""

    spec: ScanSpec
    earlier: "TrackedScan | None"
    follow_up: list[Cells]
    is_due: bool


@dataclass(frozen=True)
class _Done:
    tracked: "TrackedScan | None" = None
    files: dict[str, bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    fault: str = ""


@dataclass(frozen=True)
class _ExportTask:
    """What a worker does with each scan. It analyses the scan again, since the store lacks the report's pictures."""

    analyses: Analyses
    record: RunRecord

    def __call__(self, step: _Step) -> _Done:
        from nodulesuite.export.tracking import Patient, TrackedScan, pairs_in, track

        if step.earlier is None and any(pairs_in(step.follow_up).values()):
            return _Done(fault=NO_EARLIER_IDS)
        tracked = None
        try:
            scan = load_scan(step.spec if step.is_due else replace(step.spec, earlier=None), margin_of(self.analyses))
            source = _source_of(step.spec)
            earlier = step.earlier
            if earlier is None:
                # It gave no ids, but its header must still be checked against this one's.
                before = _source_of(step.spec.earlier) if step.spec.earlier else None
                earlier = TrackedScan(patient=Patient.of(before) if before else None)
            tracked = track(scan, source, earlier, step.follow_up)
            return self._export(step.spec, scan, source, tracked) if source and step.is_due else _Done(tracked)
        except (MissingPackageError, OSError):
            raise
        except UnreadableScanError as error:
            image = next(image for image, _ in step.spec.sources if is_dicom(image))
            return _Done(tracked, fault=reading_fault(error, image, None))
        except InputError as error:
            return _Done(tracked, fault=str(error))
        except Exception as error:
            return _Done(tracked, fault=unexpected_fault(error))

    def _export(self, spec: ScanSpec, scan: Scan, source: "SourceSeries", tracked: "TrackedScan") -> _Done:
        from nodulesuite.export.writing import export_scan

        with caching():
            analysed = analyse_scan(scan, self.analyses)
        if analysed.fault:
            raise InputError(f"{NO_EARLIER_IDS} {analysed.fault}")
        report = report_on(scan, analysed, self.analyses, self.record, date=spec.date)
        export = export_scan(source, scan, analysed, tracked, report)
        return _Done(tracked, export.files, export.notes)


def _source_of(spec: ScanSpec) -> "SourceSeries | None":
    """The first of its images that is DICOM and can be read. The export checks that every nodule lies on it."""
    from nodulesuite.export.source import SourceSeries
    from nodulesuite.imaging.formats.dicom.outlines import find_drawings

    faults = []
    for image, mask in (source for source in dict.fromkeys(spec.sources) if is_dicom(source[0])):
        try:
            return SourceSeries.read([image], find_drawings(mask) if is_dicom(mask) else [])
        except (InputError, OSError) as error:
            faults.append(reading_fault(error, image, mask))
    if faults:
        raise InputError(faults[0])
    return None


def export_scans(exports: Exports, analyses: Analyses) -> Rows:
    """Export each DICOM scan that has no current export, and say what became of every scan."""
    from nodulesuite.export.tracking import TrackedScan

    run, task = exports.run, _ExportTask(analyses, exports.record)
    exports.state.mkdir(exist_ok=True)
    lacking = [spec for spec in run.cohort.scans if _is_dicom_scan(spec) and not exports.stored(spec)]
    faults = {_id(spec): HOLDS_MASK for spec in lacking if exports.holds_mask(spec)}
    due = {_id(spec): exports.history(spec) for spec in lacking if _id(spec) not in faults}
    tracked: dict[tuple[str, str], TrackedScan | None] = {}
    finished = 0
    run.progress("DICOM export", finished, len(due))
    for depth in range(max(map(len, due.values()), default=0)):
        specs = {_id(history[depth]): history[depth] for history in due.values() if len(history) > depth}
        steps = []
        for key, spec in specs.items():
            earlier = tracked[_id(spec.earlier)] if spec.earlier else TrackedScan()
            follow_up = rows_in(run.store.stored(spec.patient, spec.scan)["tables"].values())
            steps.append(_Step(run.store.with_memory(spec), earlier, follow_up, key in due))
        for position, result in run.workers.run(task, steps):
            step, done = steps[position], result or _Done(fault=CRASHED)
            tracked[_id(step.spec)] = done.tracked
            if done.files:
                exports.save(step.spec, done.files, done.notes)
            elif step.is_due:
                faults[_id(step.spec)] = done.fault
            if step.is_due:
                finished += 1
                run.progress("DICOM export", finished, len(due))
    return export_table(exports, faults)


def export_table(exports: Exports, faults: dict[tuple[str, str], str]) -> Rows:
    rows = []
    for spec in exports.run.cohort.scans:
        row: Cells = {"patient": spec.patient, "scan": spec.scan}
        if stored := exports.stored(spec):
            row |= {"status": OK, "folder": exports.folder(spec), "message": " ".join(stored["notes"])}
        elif _id(spec) in faults:
            row |= {"status": FAILED, "message": faults[_id(spec)]}
        else:
            row |= {"status": SKIPPED, "message": NOT_ASKED if _is_dicom_scan(spec) else NOT_DICOM}
        rows.append(row)
    return Rows.of(COLUMNS, rows)


def with_exports(summary: Summary, table: Rows) -> Summary:
    """An export that failed counts as a failure of the batch."""
    counts = Counter(row["status"] for row in table.rows)
    remarked = [row for status in (FAILED, OK) for row in table.rows if row["status"] == status and row["message"]]
    lines = [
        f"{'failed: ' if row['status'] == FAILED else ''}DICOM export of scan {row['scan']}: {row['message']}"
        for row in remarked[:MOST_LISTED]
    ]
    lines.append(
        f"DICOM export: {counts[OK]} ok, {counts[FAILED]} failed, {counts[SKIPPED]} skipped as not DICOM. "
        f"{TABLE}.csv lists them."
    )
    return replace(summary.after(lines), failed=summary.failed + counts[FAILED])


def _is_dicom_scan(spec: ScanSpec) -> bool:
    return any(is_dicom(image) for image, _ in spec.sources)


def _id(spec: ScanSpec) -> tuple[str, str]:
    return spec.patient, spec.scan
