"""Dates as people type them. Whether 03/04/2021 is March or April is decided by its whole column, or refused."""

import datetime
import re
from collections.abc import Sequence

from NoduleLogic.imaging.findings import UNKNOWN_WORDS, plain_words
from NoduleLogic.jobs.cohorts.sheet import Problems, Sheet

COLUMNS = ("date", "surgery_date")
PLAIN = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
DAY_FIRST, MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")

Dates = dict[int, dict[str, datetime.date]]


def read_dates(sheet: Sheet, problems: Problems) -> Dates:
    """By row number, then by column."""
    cells = [(row, column) for row in sheet.rows for column in COLUMNS if plain_words(row[column]) not in UNKNOWN_WORDS]
    readings = [(_parse(row[column], DAY_FIRST), _parse(row[column], MONTH_FIRST)) for row, column in cells]
    # Dotted dates always put the day first.
    dotted = any(re.match(r"\d\d?\.", row[column]) for row, column in cells)
    day_first = dotted or any(day and not month for day, month in readings)
    month_first = any(month and not day for day, month in readings)
    # 21-03-28 may also start with its year, unless some other cell cannot.
    short = [row[column] for row, column in cells if re.fullmatch(r"\d\d?[-/]\d\d?[-/]\d\d", row[column])]
    year_first = bool(short) and all(_parse(text, ["%y %m %d"]) for text in short)
    dates: Dates = {}
    for (row, column), (day, month) in zip(cells, readings, strict=True):
        found = (
            day if day == month or (day_first and not month_first) else month if month_first and not day_first else None
        )
        if found and not (year_first and row[column] in short):
            dates.setdefault(row.number, {})[column] = found
        else:
            fault = "where day, month and year cannot be told apart" if day or month else "which is not a date"
            problems.add(row, f"{column} is '{row[column]}', {fault}. Write it like 2021-03-28.")
    return dates


def _parse(text: str, formats: Sequence[str]) -> datetime.date | None:
    day = re.sub(r"[ T]\d\d?:\d\d.*$", "", text.strip())
    words = re.sub(r"[\s,./-]+", " ", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", day))
    for layout in (*PLAIN, *formats):
        try:
            return datetime.datetime.strptime(words, layout).date()
        except ValueError:
            continue
    return None
