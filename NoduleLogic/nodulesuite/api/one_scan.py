"""Analysing one scan."""

import datetime
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import SimpleITK as sitk

from nodulesuite.api.calls import public
from nodulesuite.api.dicom import add_export, require_dicom
from nodulesuite.api.inputs import (
    ImageLike,
    PathLike,
    PointsLike,
    TableLike,
    as_days,
    as_path,
    as_scan,
    as_sheet,
)
from nodulesuite.api.marked_scan import MarkedScan, Marks, as_marks, given_points
from nodulesuite.api.results import Rows, ScanResults
from nodulesuite.api.settings import Settings, analyses_of
from nodulesuite.cohorts.findings_file import read_findings
from nodulesuite.cohorts.ids import id_of_voxels
from nodulesuite.core.analysis import Analyses, check_ready, fields_of, lacking_findings, margin_of, model_warnings
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.options import brief, one_or_more
from nodulesuite.core.reuse import recognised
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import EMPTY_MASK, SegmentChoice
from nodulesuite.core.side_by_side import column_notes
from nodulesuite.errors import InputError, MissingPackageError
from nodulesuite.files import unused_name
from nodulesuite.imaging.formats.study_dates import study_date
from nodulesuite.imaging.outline import find_outline, find_outlines
from nodulesuite.imaging.phantom import write_phantom
from nodulesuite.imaging.registration import coarse
from nodulesuite.methods.registry import METHODS
from nodulesuite.progress import Progress, silent
from nodulesuite.reports.findings import findings_text
from nodulesuite.reports.results import Tally, overview
from nodulesuite.reports.scan_report import report_on
from nodulesuite.reports.summary import summarise
from nodulesuite.running.analysing import analyse_scan, columns_of
from nodulesuite.running.claims import require_new
from nodulesuite.running.points import outliner_for
from nodulesuite.running.provenance import RunRecord, describe_run

OUTLINES_FILE, EARLIER_OUTLINES_FILE = "outlines.seg.nrrd", "earlier-outlines.seg.nrrd"


@public
def analyze(
    image: ImageLike,
    mask: "ImageLike | None" = None,
    output: PathLike | None = None,
    *,
    at: PointsLike = (),
    points: PathLike | Iterable[PathLike] = (),
    only: str | Iterable[str] | None = None,
    models: PathLike | Iterable[PathLike] = (),
    findings: "TableLike | Mapping[str, object] | None" = None,
    segments: str | int | Iterable[str | int] = (),
    scan: str = "",
    earlier: tuple[ImageLike, "ImageLike | PointsLike"] | None = None,
    interval_days: float | datetime.timedelta | None = None,
    pairs: Mapping[str, str | None] | None = None,
    split_pieces: bool = False,
    ignore_scope: bool = False,
    explain: bool = False,
    dicom: bool = False,
    progress: Progress = silent,
    **options: object,
) -> ScanResults:
    """Measure and score each nodule of one scan. Nothing is written unless `output` names a new folder.

    `image` and `mask` are paths or SimpleITK images. In place of a mask, give a point in each nodule: `at` in LPS mm,
    or `points` as Markups files. `earlier` is an image with its mask, its Markups file or a list of its points.
    `models` are folders, or "risk" and "rules" for the shipped ones; several of one kind put their names before their
    columns. `findings` is a file, a DataFrame, or a dictionary that holds for every nodule. `segments` only picks rows:
    all of the scan's nodules still count as each other's neighbours. `pairs` confirms which earlier nodule a current
    one is; None marks it as new. `dicom` adds the DICOM export, which names the patient, to what is saved.
    The other arguments, and `options`, are those of ``nodulesuite analyze``.

    >>> results = nodulesuite.analyze("ct.nrrd", "nodules.seg.nrrd", findings={"age": 63}, moran_map=True)
    >>> results
    Nodules: 3 ok, 0 failed, 0 skipped.
    >>> results.rows[0]["nodule"], round(results.rows[0]["long_axis_mm"])
    ('Synthetic solid', 9)
    >>> list(results.maps[0])
    ['habitat_map', 'moran_map']
    >>> results.save("results")
    >>> nodulesuite.analyze("ct.nrrd", at=[(72, 22, 4)]).rows[0]["outline_source"]
    'model'
    """
    if output is not None:
        require_new(as_path(output, "The output"))
    if earlier is None and (pairs or interval_days is not None):
        raise InputError("--pair and --interval-days need an earlier scan. Add --earlier CT SEGMENTATION.")
    if not isinstance(pairs, Mapping | None):
        raise InputError(f"pairs is {brief(pairs)}. Give a dictionary from current to earlier names.")
    if dicom:
        require_dicom(as_scan(image, "The image"))
    settings = Settings.of(only, models, ignore_scope, explain, options)
    analyses = settings.analyses(with_earlier_scan=earlier is not None)
    check_ready(analyses)
    marks, then = _marks(mask, at, points), None if earlier is None else _earlier(earlier)
    has_points = isinstance(marks, list) or (then is not None and isinstance(then[1], list))
    outliner = outliner_for(settings.outliner, has_points=has_points)
    marked = MarkedScan.read(as_scan(image, "The image"), marks, outliner, split_pieces=split_pieces)
    case = marked.case
    if not case.outlines:
        raise InputError(EMPTY_MASK)
    known = (
        {} if findings is None else read_findings(as_sheet(findings, "findings"), case.outlines, fields_of(analyses))
    )
    chosen = [one for key in one_or_more(segments) for one in find_outlines(case.outlines, str(key))] or case.outlines
    asked = {outline.id for outline in chosen}
    choices = {
        one.id: SegmentChoice(0 if one.id in asked else None, findings=known.get(one.id, {})) for one in case.outlines
    }
    cut = Scan(marked.segments(choices, margin_of(analyses)), id=scan or id_of_voxels(case.scan))
    # A loop over a cohort must not fill the user's own process, so only the last scan's nodules are kept.
    cut = recognised(cut, spare=0)
    segmentations = {OUTLINES_FILE: marked.segmentation(cut.segments)}
    if then is not None:
        marked_before = _read_earlier(*then, outliner, split_pieces=split_pieces)
        before, earlier_segments = marked_before.case, marked_before.segments({}, margin_of(analyses))
        segmentations[EARLIER_OUTLINES_FILE] = marked_before.segmentation(earlier_segments)
        cut = replace(
            cut,
            overview=coarse(case.scan),
            header_date=study_date(case),
            earlier=Scan(earlier_segments, coarse(before.scan), header_date=study_date(before)),
            interval_days=None if interval_days is None else as_days(interval_days),
            confirmed={
                find_outline(case.outlines, str(now)).id: find_outline(before.outlines, str(old)).id if old else ""
                for now, old in (pairs or {}).items()
            },
        )
    given = {"points": marks, "earlier_points": then[1] if then else None}
    recorded = {name: [point.text for point in own] for name, own in given.items() if isinstance(own, list)}
    run = describe_run("analyze", analyses, outliner, split_pieces=split_pieces, **recorded)
    results = _analysed(cut, analyses, run, progress)
    results.summary = results.summary.after(lacking_findings(analyses, (nodule.findings for nodule in cut.nodules)))
    if cut.date_note:
        results.summary = results.summary.after([cut.date_note])
    if cut.earlier and (lost := cut.earlier.lost_points):
        lines = [f"failed: earlier scan, nodule '{one.name}' at {one.given_point}: {one.message}" for one in lost]
        results.summary = replace(results.summary.after(lines), failed=results.summary.failed + len(lost))
    results.segmentations = {name: found for name, found in segmentations.items() if found}
    if dicom:
        add_export(results, cut, case, before if then else None)
    if output is not None:
        results.save(output)
    return results


def _marks(mask: "ImageLike | None", at: PointsLike, files: PathLike | Iterable[PathLike]) -> Marks:
    points = given_points(at, files)
    if mask is None and not points:
        raise InputError("No nodule is given. Add a segmentation, --at X Y Z for each nodule, or --points FILE.")
    if mask is not None and points:
        raise InputError("Both a segmentation and points are given. Give one; to pick segments, use --segment.")
    return points if mask is None else as_marks(mask, "The mask")


def _earlier(earlier: tuple[ImageLike, "ImageLike | PointsLike"]) -> tuple[Path | sitk.Image, Marks]:
    if not isinstance(earlier, tuple | list) or len(earlier) != 2:
        raise InputError("--earlier takes two things. Give the earlier CT, and its segmentation or its points.")
    return as_scan(earlier[0], "The earlier image"), as_marks(earlier[1], "The earlier mask")


def _read_earlier(
    image: Path | sitk.Image, marks: Marks, outliner: ModelFolder | None, *, split_pieces: bool
) -> MarkedScan:
    """A refusal says which scan it is about, since both may have a 'Nodule 1'."""
    try:
        return MarkedScan.read(image, marks, outliner, split_pieces=split_pieces)
    except MissingPackageError:
        raise
    except InputError as error:
        raise InputError(f"The earlier scan: {error}") from error


@public
def analyze_cut(scan: Scan, *settings: Settings, with_report: bool = True, progress: Progress = silent) -> ScanResults:
    """`analyze`, for the panels, which cut the nodules from the scene so that no whole scan goes to a worker.

    Each module may have `settings` of its own. Without the report nothing is drawn, and the results have
    `findings_text` but no `report` or `pdf`.
    """
    analyses = analyses_of(settings, with_earlier_scan=scan.earlier is not None)
    check_ready(analyses)
    return _analysed(scan, analyses, describe_run("panel", analyses), progress, with_report=with_report)


@public
def compare_cut(scan: Scan, *, progress: Progress = silent) -> ScanResults:
    """Like `analyze_cut`, but this only compares the scan with its earlier one."""
    kinds = {name: method.analysis for name, method in METHODS.items()}
    analyses = {name: kind() for name, kind in kinds.items() if kind.table and kind.wants_earlier_scan}
    return _analysed(scan, analyses, describe_run("panel", analyses), progress, with_report=False)


def _analysed(
    scan: Scan, analyses: Analyses, run: RunRecord, progress: Progress, *, with_report: bool = True
) -> ScanResults:
    analysed = analyse_scan(scan, analyses, progress=progress)
    if analysed.fault:
        raise InputError(analysed.fault)
    columns = columns_of(analyses)
    tally = Tally(columns)
    rows = [tally.add(nodule.row) for nodule in analysed.nodules]
    tables = {one.table.name: one.table_columns for one in analyses.values() if one.table}
    report = report_on(scan, analysed, analyses, run) if with_report else None
    return ScanResults(
        table=Rows.of(columns, rows),
        tables={name: Rows.of(tables[name], own) for name, own in analysed.tables.items()},
        summary=tally.summary().after([*column_notes(analyses), *model_warnings(analyses)]),
        preview=overview(columns, rows, for_notebook=True),
        run=run,
        report=report.html() if report else "",
        findings_text=report.findings_text if report else findings_text(summarise(scan, analysed, analyses)),
        printable=report,
        analysed=analysed,
    )


@public
def demo(output: PathLike | None = None, *, progress: Progress = silent) -> ScanResults:
    """Analyse a synthetic chest, and save the results with its CT and segmentation; by default in ``nodulesuite-demo``.

    >>> nodulesuite.demo("demo")
    The scan is a synthetic phantom; its numbers say nothing about patients.
    Nodules: 3 ok, 0 failed, 0 skipped. Results are in demo
    """
    folder = unused_name(Path("nodulesuite-demo")) if output is None else as_path(output, "The output")
    with tempfile.TemporaryDirectory() as scratch:
        files = write_phantom(Path(scratch))
        results = analyze(*files, scan="phantom", progress=progress)
        results.other_files = {file.name: file.read_bytes() for file in files}
    results.save(folder)
    results.summary = results.summary.after(
        ["The scan is a synthetic phantom; its numbers say nothing about patients."]
    )
    return results
