"""Whether a cohort's column ``Label`` holds each row's value in its mask, as PyRadiomics' does, or its class."""

import logging
from collections import defaultdict
from itertools import chain, zip_longest

from nodulesuite.cohorts.paths import located
from nodulesuite.cohorts.sheet import Row, Sheet
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import UNKNOWN_WORDS, parse_number, plain_words
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.outline import find_outlines

# Reading a mask takes reading its scan, so only a few are looked at: for each value, and in all.
MASKS_OF_A_VALUE, MASKS_IN_ALL = 3, 12


def with_mask_values(sheet: Sheet) -> Sheet:
    """The sheet with ``label`` as its ``segment``, if that is what it holds.

    A mask's values are whole numbers from 1, but so are many classes. They are taken for a mask's if one mask has
    rows with several of them. Under PyRadiomics' headings, which have capitals, they also are, unless a mask
    lacks its own.
    """
    if "label" not in sheet.titles or "segment" in sheet or sheet.key_of("mask") == "label":
        return sheet
    values = [_value(row["label"]) if row["mask"] else "" for row in sheet.rows]
    numbers = [number for value in values if (number := parse_number(value)) is not None]
    if len(numbers) <= sum(map(bool, values)) / 2 or not all(one >= 1 and one.is_integer() for one in numbers):
        return sheet
    if _has_one_value_a_mask(sheet, values):
        if any(sheet.titles[sheet.key_of(name)].islower() for name in ("mask", "label")):
            logging.getLogger(__name__).warning(
                "The column '%s' of %s is taken for a class. If it is each row's value in the mask, rename it to "
                "'segment'.",
                sheet.titles["label"],
                sheet.path.name,
            )
            return sheet
        if row := _row_not_in_mask(sheet, [value if value.isdecimal() else "" for value in values]):
            return sheet.with_column("segment", "label", values).without("segment", _lacking(row))
    if any(parse_number(row["label_channel"]) for row in sheet.rows):
        raise InputError(
            f"{sheet.path.name} picks segments by Label and Label_channel, and layers cannot be chosen by number. "
            "Add a column 'segment' with each segment's name."
        )
    return sheet.with_column("segment", "label", values)


def without_foreign_segments(sheet: Sheet) -> Sheet:
    """Without a guessed ``segment``, such as ``ROI name``, that only describes each mask and picks nothing in it."""
    if "segment" not in sheet.sources:
        return sheet
    values = [row["segment"] if row["mask"] else "" for row in sheet.rows]
    row = _row_not_in_mask(sheet, values) if _has_one_value_a_mask(sheet, values) else None
    return sheet.without("segment", _lacking(row)) if row else sheet


def _lacking(row: Row) -> str:
    return f"the mask of row {row.number} has no such segment"


def _value(text: str) -> str:
    if (number := parse_number(text)) is not None and number.is_integer():
        return str(int(number))
    return "" if plain_words(text) in UNKNOWN_WORDS else text


def _has_one_value_a_mask(sheet: Sheet, values: list[str]) -> bool:
    given = {(row["image"], row["mask"], value) for row, value in zip(sheet.rows, values, strict=True) if value}
    return len(given) == len({(image, mask) for image, mask, _ in given})


def _row_not_in_mask(sheet: Sheet, values: list[str]) -> Row | None:
    """A row whose mask lacks its value, among the first few with each value."""
    rows_of: dict[str, list[tuple[Row, str]]] = defaultdict(list)
    for row, value in zip(sheet.rows, values, strict=True):
        if value and row["image"] and len(rows_of[value]) < MASKS_OF_A_VALUE:
            rows_of[value].append((row, value))
    in_turn = [one for one in chain(*zip_longest(*rows_of.values())) if one]
    return next((row for row, value in in_turn[:MASKS_IN_ALL] if _mask_lacks(sheet, row, value)), None)


def _mask_lacks(sheet: Sheet, row: Row, value: str) -> bool:
    try:
        outlines = read_case(*(located(row[column], sheet.path.parent) for column in ("image", "mask"))).outlines
    except (InputError, OSError):
        # Its row will fail with the reason, and says nothing of the value.
        return False
    try:
        find_outlines(outlines, value)
    except InputError:
        return bool(outlines)
    return False
