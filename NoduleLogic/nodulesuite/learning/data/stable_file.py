"""Reading a list of stable features: as `agreement` wrote it, edited in a spreadsheet, or typed by hand."""

import csv
import re
from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from nodulesuite.cohorts.sheet import Problems, Sheet, column_key, read_lines, read_sheet
from nodulesuite.cohorts.tables import unguarded
from nodulesuite.errors import InputError
from nodulesuite.files import read_stored_json
from nodulesuite.imaging.findings import parse_number
from nodulesuite.learning.data.stable import StableFeatures

STABLE_TABLE = "stable_features"
HEADINGS = ("feature", "features", "feature_name", "stable_feature", "stable_features", "name")
YES, NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0", "")


class StableRecord(TypedDict):
    """What an agreement's ``metrics.json`` holds under ``stable_features``. `criterion` completes "features that"."""

    criterion: str
    min_icc: float
    tested: list[str]
    stable: list[str]


def read_stable(path: Path) -> StableFeatures:
    """`path` is an agreement's folder, or a CSV, XLSX or text file."""
    file = _list_in(path) if path.is_dir() else path
    if not file.is_file():
        raise InputError(f"--stable is '{path}', which does not exist. Give an agreement's folder, or its list.")
    lines = read_lines(file)
    # With decimal commas, the separator that gives the most cells may be the wrong one.
    cells = [part.strip('"') for line in lines for cell in line for part in re.split(r"[,;\t|]", cell)]
    if any(column_key(cell) in HEADINGS for cell in cells):
        found = _from_table(file) if len(lines) > 1 else StableFeatures(stable={})
    else:
        names = [name for cell in cells for name in cell.split() if parse_number(name) is None]
        found = StableFeatures(stable=dict.fromkeys(names, ""))
    if not found.stable:
        raise InputError(
            f"{file.name} lists no stable feature. Add some, or run 'agreement' again with a lower --min-icc."
        )
    return _with_record(found, file)


def _list_in(folder: Path) -> Path:
    saved = [path for ending in ("csv", "xlsx") if (path := folder / f"{STABLE_TABLE}.{ending}").is_file()]
    if not saved:
        raise InputError(f"{folder} holds no {STABLE_TABLE}.csv. Give an agreement's folder, or a list of features.")
    if len(saved) > 1:
        raise InputError(f"{folder} holds both {saved[0].name} and {saved[1].name}. Give --stable the one you mean.")
    return saved[0]


def _from_table(file: Path) -> StableFeatures:
    """A table with a column ``stable``, such as ``icc.csv``, also holds the features that are not."""
    sheet = read_sheet(file, lambda keys: not keys.isdisjoint(HEADINGS), "the column 'feature'")
    heading = next(name for name in HEADINGS if name in sheet)
    rows, problems = [row for row in sheet.rows if row[heading]], Problems(file)
    tested = frozenset(row[heading] for row in rows) if "stable" in sheet else frozenset()
    if "stable" in sheet:
        for row in rows:
            if row["stable"].casefold() not in (*YES, *NO):
                problems.add(row, f"stable is '{row['stable']}'. Write yes or no.")
        rows = [row for row in rows if row["stable"].casefold() in YES]
    problems.check()
    stable = {row[heading]: row["settings"] for row in rows}
    return StableFeatures(stable=stable, tested=tested, origin=_origin(replace(sheet, rows=rows)))


def _origin(sheet: Sheet) -> str:
    """The lowest ICC shows up a table of all features that was given in place of the stable ones."""
    values = [parse_number(row["icc"]) for row in sheet.rows]
    known = [value for value in values if value is not None]
    lowest = f" (lowest listed ICC {min(known):.2f})" if known and len(known) == len(values) else ""
    return f"were listed as stable{lowest}"


def _with_record(found: StableFeatures, file: Path) -> StableFeatures:
    """The agreement that wrote the list says how it was made, unless the list has been changed since."""
    record: StableRecord | None = (read_stored_json(file.with_name("metrics.json")) or {}).get(STABLE_TABLE)
    if not record or file.stem not in (STABLE_TABLE, "icc"):
        return found
    added, removed = found.stable.keys() - set(record["stable"]), set(record["stable"]) - found.stable.keys()
    origin = record["criterion"]
    if added or removed:
        origin = f"were on an edited list ({len(added)} added to and {len(removed)} removed from those that {origin})"
    return replace(found, tested=frozenset(record["tested"]), origin=origin, patients=_patients_beside(file))


def _patients_beside(file: Path) -> frozenset[str]:
    """Those in the agreement's table of outlines, which has too many features to be worth reading as a sheet."""
    outlines = file.with_name("outlines.csv")
    if not outlines.is_file():
        return frozenset()
    with outlines.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        rows = csv.DictReader(stream)
        return frozenset(unguarded(row["patient"]) for row in rows if row.get("patient") and not row.get("left_out"))
