"""Counts and short tables of results, and the report on a whole cohort."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from nodulesuite.core.advice import Advice, advice_from_json
from nodulesuite.core.analysis import Analyses
from nodulesuite.core.columns import FIRST_COLUMNS, Cells, Column, shown
from nodulesuite.core.display import outline_fault, outline_source
from nodulesuite.core.results import NoduleResult
from nodulesuite.core.segments import FAILED, OK, SKIPPED
from nodulesuite.core.summary import Summary
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import REPORT_FILE, write_page
from nodulesuite.reports.paging import Pager
from nodulesuite.reports.scan_report import FORMS, folder_in_batch
from nodulesuite.reports.summary import UNCHECKED
from nodulesuite.running.provenance import RunRecord
from nodulesuite.running.scans import ScanSpec
from nodulesuite.running.store import Store

LISTED_FAILURES = 10
PREVIEW_ROWS, PREVIEW_COLUMNS = 20, 9


@dataclass
class Tally:
    """Counts and a few columns of numbers, gathered as rows go by."""

    columns: Sequence[Column]
    statuses: Counter[str] = field(default_factory=Counter)
    outside_scope: Counter[str] = field(default_factory=Counter)
    sources: Counter[str] = field(default_factory=Counter)
    values: dict[str, "array[float]"] = field(default_factory=lambda: defaultdict(lambda: array("d")))
    has_points: bool = False
    problems: list[Cells] = field(default_factory=list)
    faulty_outlines: list[Cells] = field(default_factory=list)
    cut_off: list[Cells] = field(default_factory=list)

    def add(self, row: Cells) -> Cells:
        self.statuses[str(row["status"])] += 1
        if row.get("outline_source"):
            self.sources[outline_source(row)] += 1
        self.has_points |= bool(row.get("given_point"))
        named = {column.name: row[column.name] for column in FIRST_COLUMNS}
        if row["status"] != OK:
            self.problems.append(named)
        elif outline_fault(row):
            self.faulty_outlines.append(named)
        elif row.get("cut_off"):
            self.cut_off.append(named)
        for column in self.columns:
            if column.histogram and isinstance(value := row.get(column.name), int | float):
                self.values[column.name].append(value)
        self.outside_scope.update(
            c.removesuffix("_scope") for c, v in row.items() if c.endswith("_scope") and str(v).startswith("outside")
        )
        return row

    def listed(self) -> dict[str, list[Cells]]:
        """By heading, the rows that need the user's attention."""
        failed, skipped = ([row for row in self.problems if row["status"] == one] for one in (FAILED, SKIPPED))
        return {
            "Failed": failed,
            "Outlines to correct": self.faulty_outlines,
            "Cut off": self.cut_off,
            "Skipped": skipped,
        }

    def summary(self) -> Summary:
        ok, failed, skipped = (self.statuses[status] for status in (OK, FAILED, SKIPPED))
        shown = [row for row in self.problems if row["status"] == FAILED or not ok + failed][:LISTED_FAILURES]
        lines = [_line(str(row["status"]), row) for row in shown]
        for row in self.faulty_outlines[:LISTED_FAILURES]:
            lines.append(_line("check", row))
        if self.faulty_outlines:
            lines.append(f"Outlines that do not fit the image: {len(self.faulty_outlines)}.")
        lines += [_line("cut off", row) for row in self.cut_off[:LISTED_FAILURES]]
        if not ok + failed:
            remedy = "Outline each nodule as a segment of its own."
            if self.has_points:
                remedy = "Put each point in a nodule, or each line across one, in LPS mm."
            lines.append(f"The input holds no nodule. {remedy}")
        lines.append(f"Nodules: {ok} ok, {failed} failed, {skipped} skipped.")
        return Summary(lines, " Results are in {}", failed=failed, empty=not ok + failed)


def _line(kind: str, row: Cells) -> str:
    scan = f"{row['scan']}, " if row["scan"] else ""
    return f"{kind}: {scan}nodule '{row['nodule']}': {row['message']}"


def overview(columns: Sequence[Column], rows: Sequence[Cells], *, for_notebook: bool = False) -> Table:
    """The few columns that open a report, rounded. A notebook gets the first rows, with their scans and messages."""
    chosen = [column for column in columns if column.in_overview]
    lines = []
    for row in rows[:PREVIEW_ROWS] if for_notebook else rows:
        line = {"Nodule": str(row["nodule"]), **shown(chosen, row), "Status": outline_fault(row) or str(row["status"])}
        if for_notebook:
            line = {"Scan": str(row["patient"] or row["scan"]), **line, "Message": str(row["message"] or "")}
        lines.append(line)
    return Table("", list(lines[0]) if lines else [], [list(line.values()) for line in lines], folds=False)


def plain_preview(columns: Sequence[Column], rows: Sequence[Cells]) -> Table:
    """The top left corner of any table."""
    first = columns[:PREVIEW_COLUMNS]
    return Table("", [one.name for one in first], [[one.text(row) for one in first] for row in rows[:PREVIEW_ROWS]])


class ListedScan(TypedDict):
    """A scan as the cohort's report lists it. `links` leads to the forms of its own report, by their names."""

    patient: str
    scan: str
    date: str
    advice: list[Advice]
    is_incomplete: bool
    links: dict[str, str]


def listed_scans(specs: Iterable[ScanSpec], store: Store) -> Iterator[ListedScan]:
    for spec in specs:
        stored = store.stored(spec.patient, spec.scan)
        rows = [record["row"] for record in stored["records"]]
        in_doubt = any(row["status"] == FAILED or outline_fault(row) or row.get("cut_off") for row in rows)
        paths = {form: f"{folder_in_batch(spec)}/{name}" for form, name in FORMS.items()}
        links = {form: path for form, path in paths.items() if path in stored["maps"]}
        yield ListedScan(
            patient=spec.patient,
            scan=spec.scan,
            date=spec.date,
            advice=advice_from_json(stored.get("advice", ())),
            is_incomplete=in_doubt or bool(stored["fault"]),
            links=links,
        )


def write_cohort_report(
    folder: Path,
    run: RunRecord,
    analyses: Analyses,
    tally: Tally,
    scans: int,
    reports: Iterable[ListedScan],
    results: Iterable[NoduleResult],
    outcomes: Mapping[str, object],
    date_notes: list[str],
) -> None:
    histograms = {one.histogram: _histogram(tally.values[one.name]) for one in tally.columns if tally.values[one.name]}
    write_page(
        folder / REPORT_FILE,
        "cohort.html",
        run=run,
        analyses=analyses,
        tally=tally,
        scans=scans,
        reports=reports,
        unchecked=UNCHECKED,
        histograms=histograms,
        thumbnails=(one.row | {"picture": one.pictures["axial"]} for one in results if one.pictures),
        paged=Pager(folder),
        outcomes=outcomes,
        date_notes=date_notes,
    )


class Histogram(NamedTuple):
    counts: list[int]
    ticks: list[str]
    quartiles: list[str]


def _histogram(values: Sequence[float]) -> Histogram:
    counts, edges = np.histogram(values, 24)
    ticks = [f"{edges[n]:.3g}" for n in (0, 12, 24)]
    return Histogram(counts.tolist(), ticks, [f"{value:.3g}" for value in np.percentile(values, [25, 50, 75])])
