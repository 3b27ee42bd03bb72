"""`nodulesuite batch` and `features`: a cohort, resumed from wherever it stopped."""

import datetime
import logging
from pathlib import Path
from typing import Any

from NoduleLogic.errors import InputError
from NoduleLogic.files import read_stored_json, write_json
from NoduleLogic.jobs import over_time
from NoduleLogic.jobs.analyses import Settings, build_analyses, check_packages, fields_of
from NoduleLogic.jobs.cohorts.cohort import read_cohort
from NoduleLogic.jobs.cohorts.tables import write_table
from NoduleLogic.jobs.feature_sets import feature_set
from NoduleLogic.jobs.follow_up import FOLLOW_UP_FILE
from NoduleLogic.jobs.provenance import RUN_FILE, describe_run
from NoduleLogic.jobs.records import FIRST_COLUMNS, TABLE_FILE, columns_of
from NoduleLogic.jobs.report.page import REPORT_FILE
from NoduleLogic.jobs.report.pictures import thumbnail
from NoduleLogic.jobs.report.results import Tally, write_cohort_report
from NoduleLogic.jobs.running.pool import Workers
from NoduleLogic.jobs.running.runner import ScanTask, records_by_row, run_cohort
from NoduleLogic.jobs.running.store import STATE_FOLDER, Store, claimed
from NoduleLogic.jobs.summary import Summary
from NoduleLogic.progress import Progress, silent

log = logging.getLogger(__name__)


def batch(
    path: Path,
    out: Path,
    settings: Settings,
    *,
    split_pieces: bool = False,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Summary:
    analyses = build_analyses(settings)
    check_packages(analyses)
    cohort = read_cohort(path, split_pieces=split_pieces, fields=fields_of(analyses))
    run = describe_run("batch", analyses, split_pieces=split_pieces)
    earlier = out / "earlier" / _now()
    store = Store(out, out / STATE_FOLDER, earlier)
    outputs = Outputs(
        store.state, [out / name for name in (TABLE_FILE, REPORT_FILE, RUN_FILE, FOLLOW_UP_FILE)], earlier
    )
    with claimed(out, store.state, "batch", path):
        version = run_cohort(cohort, ScanTask(analyses, thumbnail), run, store, workers, progress, outputs.set_aside)
        dated = "date" in cohort.sheet
        changes = over_time.follow_ups(cohort, store, workers, progress) if "risk" in settings.only else []
        if changes:
            write_table(out / FOLLOW_UP_FILE, over_time.COHORT_COLUMNS, changes)
        tally, columns = Tally(), columns_of(analyses)
        rows = (
            {**tally.add(r.row), "date": over_time.date_of(cohort, row)} for row, r in records_by_row(cohort, store)
        )
        write_table(out / TABLE_FILE, [*columns[:3], *["date"] * dated, *columns[3:]], rows)
        write_json(out / RUN_FILE, run, indent=1)
        timeline = over_time.timeline(cohort, records_by_row(cohort, store)) if dated else []
        records = (record for _, record in records_by_row(cohort, store))
        write_cohort_report(out, path.name, run, tally, len(cohort.scans), records, changes=changes, timeline=timeline)
        outputs.finished(version)
    return tally.summary(out)


def features(
    path: Path,
    out: Path,
    set_name: str,
    *,
    split_pieces: bool = False,
    workers: Workers = Workers(),
    progress: Progress = silent,
) -> Summary:
    if out.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{out} is not a table's name. End it in .csv or .xlsx.")
    analyses = {"features": feature_set(set_name)}
    cohort = read_cohort(path, split_pieces=split_pieces)
    run = describe_run("features", analyses, split_pieces=split_pieces)
    state, run_file = out.with_name(f".{out.name}{STATE_FOLDER}"), out.with_name(f"{out.name}.{RUN_FILE}")
    store, outputs = Store(state, state), Outputs(state, [out, run_file], out.with_name(f"{out.name}.earlier") / _now())
    with claimed(out, state, "features", path):
        version = run_cohort(cohort, ScanTask(analyses), run, store, workers, progress, outputs.set_aside)
        tally = Tally()
        rows = (tally.add(record.row) for _, record in records_by_row(cohort, store))
        write_table(out, [*FIRST_COLUMNS, *analyses["features"].columns], rows)
        write_json(run_file, run, indent=1)
        outputs.finished(version)
    return tally.summary(out)


def _now() -> str:
    return datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S-%f")


class Outputs:
    """A run's finished files. They are only overwritten by their equals; otherwise they move under `earlier`."""

    def __init__(self, state: Path, files: list[Path], earlier: Path) -> None:
        self.marker, self.files, self.earlier = state / "finished.json", files, earlier

    def set_aside(self, version: str) -> None:
        """Called before any work, so that an interrupted run never leaves a table that looks current."""
        present = [file for file in self.files if file.exists()]
        if present and read_stored_json(self.marker) != self._state(version):
            self.earlier.mkdir(parents=True)
            for file in present:
                file.rename(self.earlier / file.name)
            log.warning(
                "The inputs, settings or table have changed since the last run; its table is kept in %s", self.earlier
            )

    def finished(self, version: str) -> None:
        write_json(self.marker, self._state(version))

    def _state(self, version: str) -> list[Any]:
        """The table's stamp is part of it, as the user may have added columns of their own."""
        table = self.files[0]
        return [version, table.stat().st_mtime_ns if table.exists() else None]
