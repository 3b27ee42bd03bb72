"""A labelled cohort file, and the checks of its labels, patients and splits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulesuite.cohorts.cohort import Cohort, read_cohort
from nodulesuite.cohorts.key import write_key
from nodulesuite.cohorts.labels import UNLABELLED, Labelling
from nodulesuite.cohorts.sheet import Problems, Row, Sheet, SheetSource
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, Field, parse_number, plain_words
from nodulesuite.learning.data.dataset import TRAIN, VALIDATION
from nodulesuite.learning.data.groups import Grouping, groupings
from nodulesuite.learning.data.settings_columns import setting_columns
from nodulesuite.learning.data.stable import StableFeatures

SPLIT_SPELLINGS = {"training": TRAIN, "val": VALIDATION, "valid": VALIDATION, "testing": "test"}
NO_LABEL, EXCLUDED_LABEL = "No label", "Label named by --exclude"


@dataclass(frozen=True, kw_only=True)
class CohortSource:
    """A labelled cohort file and how to read it. A soft label is scaled from `soft_range` to 0-1."""

    sheet: SheetSource
    labelling: Labelling
    soft_label: str = ""
    soft_range: tuple[float, float] = (0.0, 1.0)
    ratings: str = ""
    scans_are_patients: bool = False
    split_pieces: bool = False
    outliner: Path | None = None
    by: tuple[str, ...] = ()
    """The columns to give figures by. They have no part in how the file is read, or in any fit."""
    also_read: tuple[tuple[str, str], ...] = ()
    """Further headings that the command reads for its report, each with what it is for."""
    stable: StableFeatures | None = None
    """The list that narrows a training's candidate features."""

    @property
    def roles(self) -> dict[str, str]:
        """By heading, what each column that the user named is for."""
        named = {self.ratings: "the ratings", self.soft_label: "the soft label", self.labelling.column: "the label"}
        return {title: role for title, role in named.items() if title}

    def groupings(self, sheet: Sheet) -> list[Grouping]:
        return groupings(self.by, sheet, self.roles, self.patient)

    def reported_columns(self, sheet: Sheet) -> dict[str, str]:
        """As `roles`, of the columns that only the report reads. A wrong ``--by`` is refused here."""
        settings = {sheet.titles[key]: "acquisition settings" for key in setting_columns(sheet)}
        groups = {one.heading: "subgroups" for one in self.groupings(sheet) if not one.is_ours}
        return settings | dict(self.also_read) | groups

    def why_unlabelled(self, row: Row) -> str:
        """For a row whose label is of no class."""
        return EXCLUDED_LABEL if self.labelling.is_excluded(row) else NO_LABEL

    def read(
        self,
        *,
        binary: bool,
        with_splits: bool = True,
        filled: Sequence[str] = (),
        fields: Mapping[str, Field] = FIELDS,
    ) -> tuple[Cohort, list[str]]:
        """The cohort and its classes, with all faults of its files, labels, patients and splits reported at once.

        The columns in `filled` need not exist, but if they do, they may have no blanks.
        """
        classes: list[str] = []
        cohort = read_cohort(
            self.sheet,
            split_pieces=self.split_pieces,
            outliner=self.outliner,
            fields=fields,
            roles=self.roles,
            also_used=self.reported_columns,
            also_check=lambda sheet, problems: classes.extend(
                self.check(sheet, problems, binary=binary, with_splits=with_splits, filled=filled)
            ),
        )
        return cohort, classes

    def write_key(self, results: Path) -> list[str]:
        """Write the key to any ids that were made up, and give what to tell the user."""
        try:
            cohort = read_cohort(self.sheet, fields={}, roles=self.roles, unused=None)
        except InputError:
            # A plain table of features has no files.
            return []
        return write_key(results, cohort.scans) if cohort.needs_key else []

    def labelled_scans(self, cohort: Cohort, classes: list[str]) -> Cohort:
        return cohort.only(lambda row: self.labelling.label(row, classes) != UNLABELLED)

    def check(
        self, sheet: Sheet, problems: Problems, *, binary: bool, with_splits: bool, filled: Sequence[str] = ()
    ) -> list[str]:
        """Add the faults of the rows to `problems`, and return the classes."""
        if "patient" not in sheet and "image" in sheet and not self.scans_are_patients:
            message = (
                f"{sheet.path.name} has no 'patient' column, so one patient could be both trained and tested on. "
                "Add it, or give --scans-are-patients if every scan is of another patient."
            )
            raise InputError(f"{message} {sheet.set_aside.get('patient', '')}".strip())
        if self.soft_label:
            sheet.require(self.soft_label)
        first_rows: dict[str, Row] = {}
        for row in sheet.rows:
            for column in ("patient", *filled):
                if column in sheet and plain_words(row[column]) in UNKNOWN_WORDS:
                    problems.add(row, f"{sheet.heading_of(column)} is blank or unknown. Fill it in on every row.")
            first = first_rows.setdefault(self.patient(row), row)
            if with_splits and "split" in sheet and not row["split"]:
                problems.add(row, "split is blank. Use train, validation, or the name of a test set.")
            elif with_splits and first["split"] and split_of(first) != split_of(row):
                problems.add(
                    row, f"This patient is also in the {split_of(first)} set (row {first.number}). Keep to one set."
                )
            try:
                self.soft_target(row)
            except InputError as error:
                problems.add(row, error)
        return self.labelling.find_classes(sheet, problems, binary=binary)

    @staticmethod
    def patient(row: Row) -> str:
        """Ids that differ only in case or leading zeros count as one, so that no patient is split between sets."""
        return (row["patient"] or row["scan"] or row["image"] or f"row {row.number}").casefold().lstrip("0")

    def soft_target(self, row: Row) -> float | None:
        text = row[self.soft_label] if self.soft_label else ""
        if plain_words(text) in UNKNOWN_WORDS:
            return None
        number, (low, high) = parse_number(text), self.soft_range
        if number is None or low == high or not min(low, high) <= number <= max(low, high):
            raise InputError(
                f"{self.soft_label} is '{text}', outside --soft-range {low:g} {high:g}. Correct one of them."
            )
        return (number - low) / (high - low)


def split_of(row: Row) -> str:
    """The name of a row's set, in our own spelling. A row that names none is for training."""
    word = plain_words(row["split"]).removesuffix(" set") or TRAIN
    return SPLIT_SPELLINGS.get(word, word)
