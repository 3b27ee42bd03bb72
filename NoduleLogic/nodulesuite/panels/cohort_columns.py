"""What the Train section offers from a cohort file: labels, clinical predictors and subgroups. There is no Qt here."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nodulesuite.cohorts.guessing import FILES
from nodulesuite.cohorts.sheet import Sheet, read_sheet, with_images
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, plain_words
from nodulesuite.learning.data.groups import IDENTIFYING, known_without_column
from nodulesuite.methods.features.predictors import MEASUREMENTS
from nodulesuite.radiomics.names import FEATURE_NAME

MOST_COLUMNS = 200
# The usual subgroups among those that need no column, with their titles.
SUBGROUPS = {name: MEASUREMENTS[name] for name in ("nodule_type", "long_axis_mm", "slice_mm")} | {"scanner": "Scanner"}
FROM_IMAGES = "{}, from the images"


@dataclass(frozen=True)
class CohortColumns:
    """`predictors` and `subgroups` give the title of each choice, by the word that the API takes for it."""

    sheet: Sheet
    has_images: bool
    """Otherwise it is a plain table."""

    @classmethod
    def read(cls, path: Path) -> "CohortColumns":
        sheet = read_sheet(path, _is_header, "column names")
        return cls(sheet.understood([*IDENTIFYING, "split", *FIELDS]), has_images="image" in with_images(sheet))

    @property
    def headings(self) -> list[str]:
        """Those that can be the label or the reader."""
        return self._headings_without(FILES)

    def has_several_classes(self, label: str) -> bool:
        """Whether the label has more than two values."""
        return len({plain_words(row[label]) for row in self.sheet.rows} - UNKNOWN_WORDS) > 2

    def predictors(self, label: str) -> dict[str, str]:
        measured = MEASUREMENTS if self.has_images else {}
        return self._with_columns(measured, [label, "split", "scanner"])

    def subgroups(self, label: str) -> dict[str, str]:
        known = known_without_column(self.sheet) if self.has_images else []
        return self._with_columns({name: title for name, title in SUBGROUPS.items() if name in known}, [label, "split"])

    def _with_columns(self, measured: dict[str, str], taken: Iterable[str]) -> dict[str, str]:
        """The sheet's columns come first, and take the place of a measurement of the same name."""
        columns = {heading: heading for heading in self._headings_without([*IDENTIFYING, *taken])}
        return columns | {name: FROM_IMAGES.format(title) for name, title in measured.items() if name not in self.sheet}

    def _headings_without(self, names: Iterable[str]) -> list[str]:
        taken = set(map(self.sheet.key_of, names))
        others = (title for key, title in self.sheet.titles.items() if key not in taken)
        return [title for title in others if not FEATURE_NAME.fullmatch(title)][:MOST_COLUMNS]


def _is_header(keys: set[str]) -> bool:
    return set(FILES) <= keys or len(keys - {""}) > 3
