"""A cohort file with a row for each reader's outline."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from nodulesuite.cohorts.cohort import Cohort, read_cohort
from nodulesuite.cohorts.forecast import counted
from nodulesuite.cohorts.sheet import Problems, Row, Sheet, SheetSource
from nodulesuite.core.analysis import Analyses, fields_of
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import UNKNOWN_WORDS, plain_words
from nodulesuite.learning.data.groups import Grouping, groupings, in_order
from nodulesuite.learning.data.settings_columns import setting_columns
from nodulesuite.learning.data.source import CohortSource

NAME_NODULES = "Give each nodule a name in a column 'nodule', the same for all its readers."


@dataclass(frozen=True)
class ReaderCohort:
    """`cohort` has a scan for each reader of a scan. `readers` gives, by row number, one spelling of each name."""

    cohort: Cohort
    readers: dict[int, str]
    groupings: list[Grouping]

    @property
    def names(self) -> list[str]:
        return in_order(self.readers.values())

    @property
    def to_analyse(self) -> Cohort:
        """Results are stored by the id of their scan, so each reader's gets an id of its own."""
        rows = zip(self.cohort.sheet.rows, self.cohort.places, strict=True)
        whose = {scan: self.readers[row.number] for row, (scan, _) in rows}
        scans = [replace(spec, scan=f"{spec.scan} ({whose[n]})") for n, spec in enumerate(self.cohort.scans)]
        return replace(self.cohort, scans=scans)

    @property
    def contents(self) -> str:
        """For the user to check before the work starts."""
        specs, rows = self.cohort.scans, Counter(self.readers.values())
        text = (
            f"Found {counted(len(self.readers), 'row')} in {counted(len({(s.patient, s.scan) for s in specs}), 'scan')}"
        )
        if all(spec.patient for spec in specs):
            text += f" of {counted(len({spec.patient for spec in specs}), 'patient')}"
        return f"{text}, by {len(rows)} readers: {listed([f'{name} ({rows[name]:,})' for name in self.names], 10)}."


@dataclass(frozen=True, kw_only=True)
class ReaderSource:
    """The file, and how to read it. `reader` is the heading of the column that names the readers."""

    sheet: SheetSource
    reader: str
    by: tuple[str, ...] = ()
    split_pieces: bool = False
    outliner: Path | None = None

    def read(self, analyses: Analyses) -> ReaderCohort:
        cohort = read_cohort(
            self.sheet,
            split_pieces=self.split_pieces,
            outliner=self.outliner,
            fields=fields_of(analyses),
            roles={self.reader: "the reader"},
            also_used=self._reported_columns,
            also_check=self._check_readers,
            reader=self.reader,
        )
        _check_named(cohort)
        spellings: dict[str, str] = {}
        for name in sorted(row[self.reader] for row in cohort.sheet.rows):
            spellings.setdefault(plain_words(name), name)
        if len(spellings) < 2:
            raise InputError(
                f"The column '{self.reader}' names only one reader, '{next(iter(spellings.values()))}'. Add a row for "
                "each further reader's outline."
            )
        readers = {row.number: spellings[plain_words(row[self.reader])] for row in cohort.sheet.rows}
        return ReaderCohort(cohort, readers, self._groupings(cohort.sheet))

    def _groupings(self, sheet: Sheet) -> list[Grouping]:
        return groupings(self.by, sheet, {self.reader: "the reader"}, CohortSource.patient)

    def _reported_columns(self, sheet: Sheet) -> dict[str, str]:
        sheet.require(self.reader)
        settings = {sheet.titles[key]: "acquisition settings" for key in setting_columns(sheet)}
        return settings | {one.heading: "subgroups" for one in self._groupings(sheet) if not one.is_ours}

    def _check_readers(self, sheet: Sheet, problems: Problems) -> None:
        for row in sheet.rows:
            if plain_words(row[self.reader]) in UNKNOWN_WORDS:
                problems.add(row, f"{self.reader} is blank or unknown. Name the reader, or remove the row.")


def _check_named(cohort: Cohort) -> None:
    """The order of a reader's rows says nothing of which nodule each is."""
    by_scan: dict[int, list[Row]] = defaultdict(list)
    for row, (scan, _) in zip(cohort.sheet.rows, cohort.places, strict=True):
        by_scan[scan].append(row)
    problems, reason = Problems(cohort.sheet.path), cohort.sheet.set_aside.get("nodule", "")
    for rows in (rows for rows in by_scan.values() if len(rows) > 1):
        for row in (row for row in rows if not row["nodule"] and not row["segment"]):
            message = f"Its reader has {len(rows)} rows for this scan, and it names no nodule. {NAME_NODULES} {reason}"
            problems.add(row, message.strip())
    problems.check()
