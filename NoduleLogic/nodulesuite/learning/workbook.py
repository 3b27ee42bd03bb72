"""Every table of a report in one workbook, laid out to be pasted into a manuscript."""

import datetime
import io
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nodulesuite.cohorts.tables import fit_for_xml
from nodulesuite.files import replacing
from nodulesuite.optional import require_package
from nodulesuite.reports.document import LineBreak, Span, Table, Text
from nodulesuite.reports.page import Section

TABLES_FILE = "tables.xlsx"
# Only what a number format shows again exactly as it was written: 007 and 1e3 stay text.
PLAIN_NUMBER = re.compile(r"([+-]?)(?:0|[1-9][0-9]{0,8})(?:\.([0-9]{1,6}))?(%?)")
MAX_SHEET_NAME, MAX_WIDTH = 31, 70
SMALL_WORDS = {"the", "a", "and", "of", "by", "in", "on", "at", "or", "each", "model", "models"}
# The earliest day that a ZIP file can hold. With a real one, no two runs would give the same file.
NO_DATE = (1980, 1, 1, 0, 0, 0)


def write_workbook(path: Path, sections: Sequence[Section]) -> None:
    """The first sheet lists the others."""
    require_package("openpyxl", "Writing XLSX")
    from openpyxl import Workbook

    tables = [(section, table) for section in sections for table in section.tables]
    captions = [_caption(section, table) for section, table in tables]
    names = [_sheet_name(count, caption) for count, caption in enumerate(captions, 1)]
    contents = [[name, caption] for name, caption in zip(names, captions, strict=True)]
    book = Workbook()
    book.remove(book.active)
    _fill(book.create_sheet("Contents"), "Contents", Table("", ["Sheet", "Table"], contents))
    for name, caption, (section, table) in zip(names, captions, tables, strict=True):
        sheet = book.create_sheet(name)
        _fill(sheet, caption, table)
        # A table that is pasted into a manuscript needs its footnotes.
        for row, paragraph in enumerate(filter(None, section.paragraphs), sheet.max_row + 2):
            _put_text(sheet.cell(row, 1), paragraph)
    _save(book, path)


def _caption(section: Section, table: Table) -> str:
    """The section's title and the table's own caption, without what the one repeats of the other."""
    own = table.caption.split(": ") if table.caption else []
    start = own[0].casefold() if own else ""
    title = [part for part in section.title.split(": ") if not f"{start} ".startswith(f"{part.casefold()} ")]
    return ": ".join([*title, *own])


def _sheet_name(count: int, caption: str) -> str:
    """Its number keeps it apart from the others. Excel allows few letters, so words are dropped, not cut short."""
    parts: list[list[str]] = []
    for part in caption.split(": "):
        words = re.findall(r"[\w%+.-]+", part)
        words = [word for word in words if word.casefold() not in SMALL_WORDS] or words
        # A count says nothing of what a table is, and neither does a word that is there already.
        if words and not (parts and words[0].isdigit()) and all(words[0] != other[0] for other in parts):
            parts.append(words)

    def name() -> str:
        text = ", ".join(" ".join(part) for part in parts)
        return f"{count} {text[:1].upper()}{text[1:]}".strip()

    while len(name().encode("utf-16-le")) > 2 * MAX_SHEET_NAME:
        if phrases := [part for part in parts if len(part) > 1]:
            max(phrases, key=lambda part: len(" ".join(part))).pop()
        elif len(parts) > 1:
            parts.pop(0)
        else:
            parts[0] = [parts[0][0][:-1]]
    return name()


def _fill(sheet: Any, caption: str, table: Table) -> None:
    """The caption, then the table with the three rules that journals print."""
    from openpyxl.styles import Alignment, Border, Font, Side
    from openpyxl.utils import get_column_letter

    bold, rule, wrapped = Font(bold=True), Side("thin"), Alignment("left", "top", wrap_text=True)
    _put_text(sheet.cell(1, 1), caption).font = bold
    rows = [table.header, *table.rows] if table.header else table.rows
    lines = [[_plain(cell) for cell in row] for row in rows]
    for down, line in enumerate(lines):
        is_header = bool(table.header) and down == 0
        border = Border(top=rule if down == 0 else None, bottom=rule if is_header or down == len(lines) - 1 else None)
        for across, text in enumerate(line):
            cell = sheet.cell(down + 2, across + 1)
            # Headings, the names of rows and a card's entries may be the user's own words, whatever they look like.
            if is_header or across == 0 or not table.header or not _put_number(cell, text):
                _put_text(cell, text)
            cell.alignment, cell.border = wrapped, border
            if is_header or _is_bold(rows[down][across]):
                cell.font = bold
    for across in range(max(map(len, lines), default=0)):
        longest = max(len(line[across]) for line in lines if across < len(line))
        sheet.column_dimensions[get_column_letter(across + 1)].width = min(longest + 3, MAX_WIDTH)
    sheet.sheet_view.showGridLines = False


def _plain(text: Text) -> str:
    if not isinstance(text, tuple):
        return str(text)
    words = [part.text if isinstance(part, Span) else "\n" if isinstance(part, LineBreak) else part for part in text]
    return "".join(word for word in words if isinstance(word, str))


def _is_bold(text: Text) -> bool:
    return isinstance(text, tuple) and all(isinstance(part, Span) and part.style == "bold" for part in text)


def _put_text(cell: Any, text: str) -> Any:
    """Text that starts with an equals sign is not made a formula."""
    if text:
        cell.value = fit_for_xml(text)
        cell.data_type = "s"
    return cell


def _put_number(cell: Any, text: str) -> bool:
    """Whether `text` is a plain number, which the cell then holds and shows with the same digits."""
    if not (found := PLAIN_NUMBER.fullmatch(text)):
        return False
    sign, decimals, percent = found[1], found[2] or "", found[3]
    cell.value = float(f"{text[:-1]}e-2") if percent else float(text) if decimals else int(text)
    digits = f"0.{'0' * len(decimals)}{percent}" if decimals else f"0{percent}"
    cell.number_format = f"+{digits};-{digits}" if sign == "+" else digits
    return True


def _save(book: Any, path: Path) -> None:
    from openpyxl.writer.excel import ExcelWriter

    book.properties.creator = "NoduleSuite"
    book.properties.created = book.properties.modified = datetime.datetime(*NO_DATE)
    dated = io.BytesIO()
    ExcelWriter(book, zipfile.ZipFile(dated, "w")).save()
    with replacing(path) as scratch, zipfile.ZipFile(dated) as source, zipfile.ZipFile(scratch, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name, NO_DATE), source.read(name), zipfile.ZIP_DEFLATED)
