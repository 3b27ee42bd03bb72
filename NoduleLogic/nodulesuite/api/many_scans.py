"""Analysing a cohort, resumed from wherever it stopped."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from nodulesuite.api import dicom_batch
from nodulesuite.api.calls import public
from nodulesuite.api.destination import Destination, require_table_name
from nodulesuite.api.inputs import PathLike, TableLike, as_path, as_sheet
from nodulesuite.api.results import Results, Rows, StoredResults
from nodulesuite.api.scan_files import ScanFiles
from nodulesuite.api.settings import Settings
from nodulesuite.cohorts import visits
from nodulesuite.cohorts.carried import Carried
from nodulesuite.cohorts.cohort import read_cohort
from nodulesuite.cohorts.drafting.draft import write_draft
from nodulesuite.cohorts.exports import Exports
from nodulesuite.cohorts.key import known_ids, write_key
from nodulesuite.cohorts.runner import CohortAnalysis, CohortRun, ScanTask
from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.analysis import check_ready, fields_of, lacking_findings, model_warnings
from nodulesuite.core.columns import DATE, FIRST_COLUMNS, OF_OUTLINE, Cells, Column
from nodulesuite.core.feature_set import FeatureSet, find_feature_set
from nodulesuite.core.results import TABLE_FILE
from nodulesuite.core.side_by_side import column_notes
from nodulesuite.errors import listed
from nodulesuite.files import write_json
from nodulesuite.methods.registry import METHODS
from nodulesuite.progress import Progress, silent
from nodulesuite.reports.page import REPORT_FILE
from nodulesuite.reports.paging import PAGES_FOLDER
from nodulesuite.reports.pictures import thumbnail
from nodulesuite.reports.results import Tally, listed_scans, overview, plain_preview, write_cohort_report
from nodulesuite.running.analysing import columns_of
from nodulesuite.running.claims import STATE_FOLDER, claimed, outlines_beside
from nodulesuite.running.outputs import Earlier, Outputs
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import RUN_FILE, describe_run
from nodulesuite.running.store import Store

ONLY_COPIED = "Not used, only copied to the table"
log = logging.getLogger(__name__)


@public
def batch(
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    only: str | Iterable[str] | None = None,
    models: PathLike | Iterable[PathLike] = (),
    split_pieces: bool = False,
    ignore_scope: bool = False,
    dicom: bool = False,
    jobs: int | None = None,
    scheduler: str = "",
    keep_rows: bool = True,
    progress: Progress = silent,
    **options: object,
) -> StoredResults:
    """Analyse every nodule of a cohort, which is a CSV or XLSX file or a DataFrame with ``image`` and ``mask`` columns.

    In place of a mask, a row may have a point in ``x``, ``y`` and ``z``.

    With an `output` folder, the same call resumes an interrupted run; without one, the files are temporary until you
    save them. With ``keep_rows=False`` the rows only go to those files, so memory does not grow with the cohort. The
    other arguments, and `options`, are those of ``nodulesuite batch``.

    >>> cohort = pandas.DataFrame({"patient": ["P1"], "image": ["ct.nrrd"], "mask": ["nodules.seg.nrrd"]})
    >>> results = nodulesuite.batch(cohort, only="habitat")
    >>> results.to_pandas()[["patient", "nodule", "status"]]
      patient                  nodule status
    0      P1         Synthetic solid     ok
    1      P1    Synthetic part-solid     ok
    2      P1  Synthetic ground-glass     ok
    """
    settings = Settings.of(only, models, ignore_scope, options=options)
    analyses = settings.analyses()
    check_ready(analyses)
    source, workers = as_sheet(cohort, "cohort"), Workers(jobs, scheduler)
    destination = Destination(output, "results")
    out = destination.path
    state, earlier = out / STATE_FOLDER, Earlier(out, out / "earlier")
    ids = known_ids(out) if state.is_dir() else {}
    scans = read_cohort(
        source,
        split_pieces=split_pieces,
        outliner=settings.outliner,
        fields=fields_of(analyses),
        known_ids=ids,
        unused=ONLY_COPIED,
    )
    scans = visits.with_dates(scans)
    if any(analysis.wants_earlier_scan for analysis in analyses.values()):
        scans = visits.with_earlier_scans(scans)
    run = CohortRun(scans, Store(out, state, earlier), workers, progress)
    record = describe_run("batch", analyses, scans.outliner, split_pieces=split_pieces)
    own_tables = [f"{method.analysis.table.name}.csv" for method in METHODS.values() if method.analysis.table]
    names = [TABLE_FILE, REPORT_FILE, PAGES_FOLDER, RUN_FILE, *own_tables, f"{dicom_batch.TABLE}.csv"]
    outputs = Outputs(state, names, earlier)
    exports = Exports(run, record, earlier)
    columns = columns_of(analyses)
    if "date" in scans.sheet:
        columns.insert(3, DATE)
    # Beside several models' scores, a risk_score of the user's would still read as ours.
    carried = Carried.of(scans.sheet, [*columns, *(column for one in analyses.values() for column in one.columns)])
    tally, date_notes = Tally(columns), visits.date_notes(scans)
    with claimed(out, state, "batch", source):
        about_key = write_key(out, scans.scans)
        task = ScanTask(analyses, thumbnail, write=ScanFiles(analyses, record))
        exports.set_aside_stale()
        version = run.analyse(task, record, lambda new: outputs.set_aside(carried.version(new)))
        exports.set_aside_stale()
        date_notes += visits.fault_notes(scans, run.store)
        outcomes = {name: one.over_cohort(run) for name, one in analyses.items() if isinstance(one, CohortAnalysis)}
        tables = {
            own.name: Rows.of(outcome.columns, outcome.rows)
            for name, outcome in outcomes.items()
            if (own := analyses[name].table) and outcome.rows
        }
        if dicom:
            tables[dicom_batch.TABLE] = dicom_batch.export_scans(exports, analyses)
        elif exports.state.is_dir():
            tables[dicom_batch.TABLE] = dicom_batch.export_table(exports, {})
        with outputs.writing(carried.version(version)) as folder:
            for name, rows in tables.items():
                rows.write(folder / f"{name}.csv")
            table = _write_rows(folder / TABLE_FILE, run, tally, carried, keep=keep_rows)
            write_json(folder / RUN_FILE, record, indent=1)
            nodules = (result for _, result in run.results_by_row())
            scan_lines = listed_scans(visits.by_patient_and_date(scans.scans), run.store)
            write_cohort_report(
                folder, record, analyses, tally, len(scans.scans), scan_lines, nodules, outcomes, date_notes
            )
    lines = [*(about_key if destination.output else []), *visits.first_notes(date_notes)]
    if any(one.findings and one.folder and not one.folder.is_shipped for one in analyses.values()):
        lines += lacking_findings(analyses, (result.findings for _, result in run.results_by_row()))
    summary = tally.summary().after([*lines, *column_notes(analyses), *model_warnings(analyses)])
    return StoredResults(
        table=table,
        tables=tables,
        summary=dicom_batch.with_exports(summary, tables[dicom_batch.TABLE]) if dicom else summary,
        preview=overview(columns, table.rows, for_notebook=True),
        destination=destination,
    )


@public
def features(
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    set: PathLike,
    outliner: PathLike | None = None,
    split_pieces: bool = False,
    jobs: int | None = None,
    scheduler: str = "",
    keep_rows: bool = True,
    progress: Progress = silent,
) -> StoredResults:
    """Extract radiomics features from every nodule of a cohort. `output` is a CSV or XLSX file.

    `set` is the name of a set, or the path of a PyRadiomics parameter file. `outliner` is a folder that replaces the
    shipped one. The other arguments are as in `batch`.

    >>> results = nodulesuite.features("cohort.csv", set="original")
    >>> results.to_pandas().filter(like="original_").shape
    (32, 107)
    """
    analyses = {"features": _feature_set(set)}
    source, workers = as_sheet(cohort, "cohort"), Workers(jobs, scheduler)
    destination = Destination(output, "features.csv")
    require_table_name(out := destination.path)
    state, run_name = out.with_name(f".{out.name}{STATE_FOLDER}"), f"{out.name}.{RUN_FILE}"
    ids = known_ids(out) if state.is_dir() else {}
    own = None if outliner is None else as_path(outliner, "--outliner")
    scans = read_cohort(source, split_pieces=split_pieces, outliner=own, known_ids=ids, unused=ONLY_COPIED)
    outlines = outlines_beside(out)
    run = CohortRun(scans, Store(outlines, state, Earlier(outlines, outlines / "earlier")), workers, progress)
    record = describe_run("features", analyses, scans.outliner, split_pieces=split_pieces)
    outputs = Outputs(state, [out.name, run_name], Earlier(out.parent, out.with_name(f"{out.name}.earlier")))
    tally = Tally([*FIRST_COLUMNS, *analyses["features"].columns, *(OF_OUTLINE if scans.outliner else ())])
    carried = Carried.of(scans.sheet, tally.columns)
    with claimed(out, state, "features", source):
        about_key = write_key(out, scans.scans) if scans.needs_key else []
        task = ScanTask(analyses, located=False, measured=False)
        version = run.analyse(task, record, lambda new: outputs.set_aside(carried.version(new)))
        with outputs.writing(carried.version(version)) as folder:
            table = _write_rows(folder / out.name, run, tally, carried, keep=keep_rows)
            write_json(folder / run_name, record, indent=1)
    places = [*about_key, f"The outlines are in {outlines}."] if scans.outliner else about_key
    summary = tally.summary().after(places if destination.output else [])
    return StoredResults(
        table=table, summary=summary, preview=plain_preview(table.columns, table.rows), destination=destination
    )


def _feature_set(name: PathLike) -> FeatureSet:
    return find_feature_set(as_path(name, "--set", "a set's name or a path"))


def _write_rows(path: Path, run: CohortRun, tally: Tally, carried: Carried, *, keep: bool) -> Rows:
    """Write the cohort's rows with the tally's columns and then the user's, and count them as they go by."""
    columns = [*tally.columns, *carried.columns]
    kept: list[Cells] = []
    other_side: list[str] = []

    def rows() -> Iterator[Cells]:
        for asked, result in run.results_by_row():
            row = tally.add(result.row) | {DATE.name: visits.date_of(run.cohort, asked)} | carried.of_row(asked)
            if note := carried.side_note(asked, row.get("side")):
                row["message"] = f"{row['message']} {note}".strip()
                other_side.append(str(asked.number))
            if keep:
                kept.append(row)
            yield row

    write_table(path, [column.name for column in columns], rows())
    if other_side:
        log.warning("These rows give a side that the image contradicts: %s.", listed(list(dict.fromkeys(other_side))))
    return replace(Rows.of(columns, kept), kept=keep)


@public
def draft_cohort(
    folder: PathLike,
    output: PathLike = "cohort.csv",
    *,
    labels: "TableLike | None" = None,
    id_column: str = "",
    keep_names: bool = False,
    progress: Progress = silent,
) -> Results:
    """Pair the scans in a folder with their segmentations, and write a cohort file, as ``nodulesuite cohort`` does.

    >>> len(nodulesuite.draft_cohort("files", "drafted.csv").rows)
    24
    """
    sheet = None if labels is None else as_sheet(labels, "labels")
    out = as_path(output, "The output")
    names, rows, summary = write_draft(
        as_path(folder, "The folder"), out, progress, labels=sheet, id_column=id_column, keep_names=keep_names
    )
    table = Rows.of([Column(name) for name in names], rows)
    return Results(table=table, summary=summary, output=out, preview=plain_preview(table.columns, table.rows))
