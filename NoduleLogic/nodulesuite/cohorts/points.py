"""The columns x, y and z of a cohort file, which give a row's nodule where it has no mask."""

from collections.abc import Iterable

from nodulesuite.cohorts.sheet import Problems, Row, Sheet
from nodulesuite.imaging.findings import UNKNOWN_WORDS, plain_words
from nodulesuite.imaging.point import AXES, Point, parse_coordinates, parse_mm


def with_points(sheet: Sheet, kept: Iterable[str] = ()) -> Sheet:
    """The sheet with x, y and z understood, if any row needs them. Otherwise they are columns like any other."""
    return sheet.understood(AXES, kept=kept) if _lacks_a_mask(sheet) else sheet


def has_points(sheet: Sheet) -> bool:
    return all(axis in sheet for axis in AXES) and _lacks_a_mask(sheet)


def without_blank_words(sheet: Sheet) -> Sheet:
    """The sheet with an empty cell for the mask of each row that has a point."""
    if "mask" not in sheet or not has_points(sheet):
        return sheet
    masks = ["" if _is_blank(row["mask"]) else row["mask"] for row in sheet.rows]
    return sheet.with_column("mask", sheet.key_of("mask"), masks)


def point_of(sheet: Sheet, row: Row, problems: Problems) -> Point | None:
    """The point of a row with no mask. None if it has no sound one, and `problems` is then told why."""
    if lps := parse_coordinates([row[axis] for axis in AXES]):
        return Point(lps)
    if all(_is_blank(row[axis]) for axis in AXES):
        problems.add(row, "It has neither a mask nor a point. Give one of them, or remove the row.")
        return None
    for axis in AXES:
        if parse_mm(row[axis]) is None:
            typed = f"'{row[axis]}'" if row[axis] else "blank"
            problems.add(row, f"{sheet.heading_of(axis)} is {typed}. Give a plain number in LPS mm, such as -1115.2.")
    return None


def _lacks_a_mask(sheet: Sheet) -> bool:
    return any(_is_blank(row["mask"]) for row in sheet.rows)


def _is_blank(text: str) -> bool:
    """R and pandas write a word where a cell is empty."""
    return plain_words(text) in UNKNOWN_WORDS
