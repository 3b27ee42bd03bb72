"""Writing result tables, with users' text kept as text."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from nodulesuite.core.columns import Cell
from nodulesuite.files import replacing
from nodulesuite.optional import require_package

# A spreadsheet runs a CSV cell that starts with one of these; an apostrophe in front stops it.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?")
# Lone surrogates stand for the bytes of a file's name that are not UTF-8.
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def guarded(text: str) -> str:
    return "'" + text if _FORMULA.match(text) and not _NEGATIVE_NUMBER.fullmatch(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def fit_for_xml(text: str) -> str:
    """Spelling out a forbidden character keeps apart two names that differ only in it."""
    return NOT_IN_XML.sub(lambda found: ascii(found[0])[1:-1], text)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Cell]]) -> None:
    """XLSX if the name ends so, else CSV in UTF-8. Numbers keep all their digits; a missing value is blank."""
    lines = ([row.get(column) for column in columns] for row in rows)
    with replacing(path) as scratch:
        (_write_xlsx if path.suffix.lower() == ".xlsx" else _write_csv)(scratch, columns, lines)


def read_rows(path: Path) -> Iterator[dict[str, str]]:
    """The rows of a CSV file that `write_table` wrote."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        yield from ({column: unguarded(text) for column, text in row.items()} for row in csv.DictReader(stream))


def _write_csv(path: Path, columns: Sequence[str], lines: Iterable[Sequence[Cell]]) -> None:
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(guarded, columns))
        writer.writerows([guarded(cell) if isinstance(cell, str) else cell for cell in line] for line in lines)


def _write_xlsx(path: Path, columns: Sequence[str], lines: Iterable[Sequence[Cell]]) -> None:
    require_package("openpyxl", "Writing XLSX")
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet("nodules")
    sheet.freeze_panes = "A2"

    def typed(value: Cell) -> object:
        if not isinstance(value, str):
            return value
        cell = WriteOnlyCell(sheet, fit_for_xml(value))
        cell.data_type = "s"
        return cell

    sheet.append([typed(column) for column in columns])
    for line in lines:
        sheet.append([typed(value) for value in line])
    book.save(path)
