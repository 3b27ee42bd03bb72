"""Reading CSV and XLSX files as people save them, into cells of text."""

import csv
import datetime
import gzip
import io
import logging
import os
import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from nodulesuite.cohorts.guessing import guess_columns, why_set_aside
from nodulesuite.cohorts.headings import meaning_of
from nodulesuite.cohorts.tables import unguarded
from nodulesuite.cohorts.workbook import EPOCH_1900, MAX_BYTES, read_worksheets, too_large
from nodulesuite.errors import InputError, listed
from nodulesuite.files import digest
from nodulesuite.imaging.findings import FIELDS
from nodulesuite.imaging.point import AXES
from nodulesuite.radiomics.names import FEATURE_NAME

HEADER_SEARCH_ROWS = 50
END = "end"
WORKBOOKS = (".xlsx", ".xlsm")
# How many rows are listed with one kind of problem, and how many in all.
LISTED_OF_A_KIND, LISTED_IN_ALL = 10, 40
# Cells by the number of their row.
Lines = dict[int, list[str]]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    """`number` is as a spreadsheet shows it. `cells` is keyed by `column_key`."""

    number: int
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column_key(column), "")


@dataclass(frozen=True)
class Sheet:
    """`titles` holds each column's heading as typed, by its key.

    A column that was understood as one of ours is in each row twice: as typed, and converted under our name. For
    each such name, `sources` holds the column's own key. `text_columns` are known to hold text, even where it looks
    like a number, and `epoch` is the day that serial dates count from. `set_aside` says, by our name, why a column
    that might have been ours is not used.
    """

    path: Path
    titles: dict[str, str]
    rows: list[Row]
    sources: Mapping[str, str] = field(default_factory=dict)
    text_columns: frozenset[str] = frozenset()
    epoch: datetime.date = EPOCH_1900
    set_aside: Mapping[str, str] = field(default_factory=dict)

    def __contains__(self, column: str) -> bool:
        return self.key_of(column) in self.titles

    def key_of(self, column: str) -> str:
        """The key in `titles` of a column that is asked for by its heading or by our name."""
        return self.sources.get(column_key(column), column_key(column))

    def name_of(self, column: str) -> str:
        """Our name for a column if it was understood, else its key."""
        return next((name for name, key in self.sources.items() if key == column_key(column)), column_key(column))

    def heading_of(self, name: str) -> str:
        """What to call one of our columns in a message: the user's heading, if that is another."""
        return self.titles[self.sources[name]] if name in self.sources else name

    def understood(self, names: Iterable[str], *, kept: Iterable[str] = (), doubted: Iterable[str] = ()) -> "Sheet":
        """The sheet with each of `names` that it has under another heading. Our own heading always comes first.

        The columns in `kept` are for something else, such as the label. Those in `doubted` were asked for by their
        heading, and are only taken for ours if their cells fit.
        """
        free = self.titles.keys() - set(map(column_key, kept))
        found, set_aside = guess_columns(
            {title: partial(self._cells, key) for key, title in self.titles.items() if key in free},
            [name for name in names if name not in self],
            [self.titles[key] for key in map(column_key, doubted) if key in self.titles],
            self.epoch,
        )
        sheet = replace(self, set_aside={**self.set_aside, **set_aside})
        for name, column in found.items():
            sheet = sheet.with_column(name, column_key(column.title), list(column.cells.values()))
        return sheet

    def with_column(self, name: str, source: str, cells: Sequence[str]) -> "Sheet":
        rows = [Row(row.number, row.cells | {name: cell}) for row, cell in zip(self.rows, cells, strict=True)]
        return replace(self, rows=rows, sources={**self.sources, name: source})

    def without(self, name: str, cause: str, remedy: str = "") -> "Sheet":
        """The sheet with the column that was understood as `name` set aside. `cause` is a clause that says why."""
        return replace(
            self,
            rows=[Row(row.number, {key: cell for key, cell in row.cells.items() if key != name}) for row in self.rows],
            sources={own: key for own, key in self.sources.items() if own != name},
            set_aside={**self.set_aside, name: why_set_aside(self.heading_of(name), name, cause, remedy)},
        )

    def _cells(self, key: str) -> dict[int, str]:
        return {row.number: row.cells.get(key, "") for row in self.rows}

    def require(self, column: str) -> None:
        if column not in self:
            others = self.set_aside.get(column_key(column)) or f"It has {listed(list(self.titles.values()), 30)}."
            raise InputError(f"{self.path.name} has no column '{column}'. {others}")


@dataclass(frozen=True)
class Frame:
    """A table that is already in memory. Its rows are numbered from 0, as pandas numbers them.

    `path` stands for it in messages, and the paths in its cells start at that path's folder.
    """

    path: Path
    header: list[str]
    lines: list[list[str]]
    text_columns: Collection[int] = ()

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def marks(self) -> list[str]:
        """Hashes by which a run is resumed after rows were added or mended: of each image, or else of the headings."""
        keys = [column_key(title) for title in self.header]
        meant = [meaning.name if (meaning := meaning_of(title)) else "" for title in self.header]
        if "image" not in meant:
            return [digest(keys)]
        position = (keys if "image" in keys else meant).index("image")
        return sorted({digest(os.path.abspath(self.path.parent / line[position])) for line in self.lines})


SheetSource = Path | Frame


@dataclass(frozen=True)
class _Reading:
    """A worksheet, or a CSV file split at one separator. `fault` says why the splitting stopped early, if it did."""

    lines: Lines
    fault: str = ""
    text_columns: Collection[int] = ()
    epoch: datetime.date = EPOCH_1900


class Problems:
    """Collects what is wrong in a sheet, so that the user can mend it all at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.found: list[tuple[int, str]] = []

    def add(self, row: Row, message: object) -> None:
        self.found.append((row.number, str(message)))

    def check(self) -> None:
        """Of a long list, the first rows with each kind of problem are named, and the rest are counted."""
        if not self.found:
            return
        found, kinds = sorted(set(self.found)), Counter[str]()
        lines: list[str] = []
        for number, message in found:
            kind = re.sub(r"'.*'|\d+", "", message)
            kinds[kind] += 1
            if kinds[kind] <= LISTED_OF_A_KIND and len(lines) < LISTED_IN_ALL:
                lines.append(f"\n  row {number}: {message}")
        if len(found) > len(lines):
            rows = len({number for number, _ in found})
            lines.append(f"\n  and {len(found) - len(lines)} more. In all, {rows} rows need mending.")
        raise InputError(f"Mend these rows of {self.path.name} and run again:{''.join(lines)}")


@lru_cache(4096)
def column_key(title: str) -> str:
    """``Pleural indentation`` and ``pleural_indentation`` are one column."""
    return re.sub(r"[\s_-]+", "_", title.strip()).casefold()


def read_sheet(source: SheetSource, is_header: Callable[[set[str]], bool], expected: str, caution: str = "") -> Sheet:
    """Read the table under the first row whose headings satisfy `is_header`; `expected` says what that means.

    `is_header` is given the columns' keys and, if no row passes so, also our names for what the headings may mean.
    `caution` follows the advice to rename them.
    """
    path = Path(source)
    if isinstance(source, Frame):
        header = list(map(cleaned, source.header))
        if not is_header(_keys(header) | _meanings(header)):
            raise InputError(f"{path.name} lacks {expected}. It has {listed(source.header, 30)}. {caution}".strip())
        lines = {-1: header} | {number: list(map(cleaned, line)) for number, line in enumerate(source.lines)}
        return _table(path, _Reading(lines, text_columns=source.text_columns), -1)
    _check_format(path)
    workbook = path.suffix.lower() in WORKBOOKS
    readings = list(_worksheets(path) if workbook else _csv_readings(path))
    candidates = _with_headers(readings, lambda line: is_header(_keys(line))) or _with_headers(
        readings, lambda line: is_header(_keys(line) | _meanings(line))
    )
    if not candidates:
        if faults := [reading.fault for reading in readings if reading.fault]:
            raise _unreadable(path, faults[0])
        raise InputError(
            f"{path.name} has no heading row with {expected}. Add or rename the headings. {caution}".strip()
        )
    if workbook and len(candidates) > 1:
        raise InputError(f"{len(candidates)} sheets of {path.name} have {expected}. Keep one, or save it as CSV.")
    # At the wrong separator even a sound file can have a fault, so only that of the widest reading counts.
    reading, start = max(candidates, key=lambda found: len(found[0].lines[found[1]]))
    if reading.fault:
        raise _unreadable(path, reading.fault)
    return _table(path, reading, start)


def read_lines(path: Path) -> list[list[str]]:
    """The cells of a file that may have no headings: those of every worksheet, or split at the likeliest separator."""
    _check_format(path)
    if path.suffix.lower() in WORKBOOKS:
        return [line for reading in _worksheets(path) for line in reading.lines.values()]
    widest = max(_csv_readings(path), key=lambda reading: sum(map(len, reading.lines.values())))
    if widest.fault:
        raise _unreadable(path, widest.fault)
    return list(widest.lines.values())


def _check_format(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file. Give a CSV or XLSX file.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path.name} is not a format that can be read. Save it as XLSX or CSV.")


def read_labelled_sheet(source: SheetSource, label: str, named: Collection[str] = ()) -> Sheet:
    """A cohort, which has an ``image``, or else a plain table. `named` holds other headings that were asked for."""
    sheet = read_sheet(source, lambda keys: column_key(label) in keys or gives_nodules(keys), f"the column '{label}'")
    return with_images(sheet.understood([*FIELDS, "split"], kept=[label], doubted=named), kept=[label])


def with_images(sheet: Sheet, kept: Collection[str] = ()) -> Sheet:
    """The sheet with its ``image`` and ``mask`` understood, unless it is a plain table."""
    # A table of features may well say which files they came from.
    if any(map(FEATURE_NAME.fullmatch, sheet.titles.values())):
        return sheet
    with_files = sheet.understood(["image", "mask"], kept=kept)
    with_axes = with_files.understood(AXES, kept=kept)
    return with_files if "mask" in with_files or all(axis in with_axes for axis in AXES) else sheet


def gives_nodules(keys: set[str]) -> bool:
    """Whether these are the columns of a cohort: an image, and a mask or a point."""
    return "image" in keys and ("mask" in keys or keys.issuperset(AXES))


def _keys(line: list[str]) -> set[str]:
    return set(map(column_key, line))


def _meanings(line: list[str]) -> set[str]:
    return {meaning.name for meaning in map(meaning_of, line) if meaning}


def _with_headers(readings: list[_Reading], is_header: Callable[[list[str]], bool]) -> list[tuple[_Reading, int]]:
    """The readings that have a heading row, each with that row's number."""
    found = []
    for reading in readings:
        first_lines = islice(reading.lines.items(), HEADER_SEARCH_ROWS)
        if start := next((number for number, line in first_lines if is_header(line)), None):
            found.append((reading, start))
    return found


def _table(path: Path, reading: _Reading, start: int) -> Sheet:
    header = reading.lines[start]
    keys = [column_key(title) for title in header]
    if twice := sorted(key for key, count in Counter(keys).items() if key and count > 1):
        raise InputError(f"{path.name} has two columns called {listed(twice)}. Rename or remove one.")
    problems = Problems(path)
    rows = []
    for number, line in reading.lines.items():
        if number <= start:
            continue
        row = Row(number, {key: cell for key, cell in zip(keys, line, strict=False) if key})
        if any(line[len(header) :]):
            problems.add(
                row, "It has more cells than there are headings. Put quotes round a cell that holds the separator."
            )
        elif any(row.cells.values()) and line != header:
            rows.append(row)
    problems.check()
    if not rows:
        raise InputError(f"{path.name} has headings but no rows. Add some.")
    titles = {key: title for key, title in zip(keys, header, strict=True) if key}
    text_columns = frozenset(keys[position] for position in reading.text_columns)
    return Sheet(path, titles, rows, text_columns=text_columns, epoch=reading.epoch)


def cleaned(cell: str) -> str:
    """A cell without what cannot be seen in it."""
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip().strip("\ufeff\u200b\0")


def _csv_readings(path: Path) -> Iterator[_Reading]:
    """The file split at each separator that spreadsheets use."""
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as stream:
            data = b"".join(islice(iter(partial(stream.read, 10**6), b""), MAX_BYTES // 10**6 + 1))
        if len(data) > MAX_BYTES:
            raise too_large(path)
        readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100, enable_fallback=False)
        # Any bytes can be read as Windows-1252, so that reading comes last.
        text = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
        if text is None:
            raise InputError(f"{path.name} is not text in a known encoding. Save it as 'CSV UTF-8' or XLSX.")
        if text.encoding == "cp1252" and not data.isascii():
            log.warning(
                "%s is not UTF-8, and was read as Windows-1252. If letters come out wrong, save it as 'CSV UTF-8'.",
                path.name,
            )
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise _unreadable(path, error) from error
    for separator in ",;\t|":
        yield _split(str(text), separator)


def _split(text: str, separator: str) -> _Reading:
    # A quote that is never closed would swallow every later row, and with them this last line.
    reader = csv.reader(io.StringIO(f"{text}\n{END}", newline=""), delimiter=separator, skipinitialspace=True)
    lines: Lines = {}
    try:
        for number, line in enumerate(reader, 1):
            if any(line):
                lines[number] = [unguarded(cleaned(cell)) for cell in line]
    except csv.Error as error:
        return _Reading(lines, str(error))
    del lines[number]
    return _Reading(lines, "" if line == [END] else f"a quote in row {number} is never closed")


def _unreadable(path: Path, cause: object) -> InputError:
    return InputError(f"{path.name} cannot be read as CSV ({cause}). Save it again.")


def _worksheets(path: Path) -> Iterator[_Reading]:
    for sheet in read_worksheets(path):
        lines = {number: list(map(cleaned, line)) for number, line in sheet.lines.items()}
        yield _Reading(lines, text_columns=sheet.text_columns, epoch=sheet.epoch)
