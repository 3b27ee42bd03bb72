"""Which columns under other people's headings are used as ours.

A guess never stops a run. A column that cannot be read wholly is set aside, with a sentence that says why.
"""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from nodulesuite.cohorts.date_text import DATE_COLUMNS, read_date_column
from nodulesuite.cohorts.headings import Meaning, meaning_of, subject_of
from nodulesuite.cohorts.workbook import ERROR_VALUES
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, parse_number, plain_words
from nodulesuite.imaging.point import AXES

# No run can do without these, so their faulty cells are refused by row.
FILES = ("image", "mask")
# Cells by the number of their row.
Cells = Mapping[int, str]


@dataclass
class Guess:
    """A column that may be one of ours: its `cells` in our words, what they stand for, and the `faults` of the rest."""

    title: str
    cells: dict[int, str] = field(default_factory=dict)
    values: dict[int, object] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)


def why_set_aside(title: str, name: str, cause: str, remedy: str = "") -> str:
    remedy = remedy or f"correct that or, if it does hold the {name}, rename it to '{name}'"
    return f"'{title}' is not used as {name}, since {cause}. To have it used, {remedy}."


def guess_columns(
    columns: Mapping[str, Callable[[], Cells]], names: Collection[str], doubted: Collection[str], epoch: datetime.date
) -> tuple[dict[str, Guess], dict[str, str]]:
    """By our name, the columns that are used, and why others are not. `columns` gives the cells under each heading.

    A heading in `doubted` has another use if its cells do not fit, so nothing is said of it.
    """
    sure: dict[str, list[Guess]] = defaultdict(list)
    likely: dict[str, list[Guess]] = defaultdict(list)
    used, set_aside = {}, {}
    for title, cells in columns.items():
        if (meaning := meaning_of(title)) and meaning.name in names:
            guess = _read(title, meaning, cells(), epoch)
            if title in doubted and guess.faults:
                continue
            if meaning.is_sure:
                sure[meaning.name].append(guess)
            elif len(guess.values) > (len(guess.faults) if meaning.name in FILES else 0):
                likely[meaning.name].append(guess)
        elif not meaning and title not in doubted and (name := subject_of(title)) in names:
            remedy = f"rename it to '{name}' if it holds just that"
            if name in AXES:
                remedy = f"convert it to LPS mm, and rename it to '{name}'"
            elif name in FIELDS and FIELDS[name].choices:
                remedy = f"give it words, or {_codes_example(name)}"
            set_aside[name] = why_set_aside(title, name, "the note in its heading is not understood", remedy)
    for name in {**sure, **likely}:
        filled = [guess for guess in sure[name] if guess.values or guess.faults]
        first, *others = rivals = filled or likely[name] or sure[name]
        if any((other.values, other.faults.keys()) != (first.values, first.faults.keys()) for other in others):
            titles = listed([f"'{guess.title}'" for guess in rivals])
            set_aside[name] = (
                f"The columns {titles} could each be {name}, and they differ, so none is used. Rename the right one "
                f"to '{name}'."
            )
        elif first.faults and name not in FILES:
            set_aside[name] = _first_fault(first, name)
        else:
            used[name] = first
            set_aside.pop(name, None)
    return used, set_aside


def _read(title: str, meaning: Meaning, typed: Cells, epoch: datetime.date) -> Guess:
    guess = Guess(title)
    for number, text in typed.items():
        guess.cells[number] = text
        try:
            guess.cells[number] = meaning.note.convert(text)
            if (value := _value(meaning, guess.cells[number])) is not None:
                guess.values[number] = value
        except InputError as error:
            guess.faults[number] = f"'{text}', {error}"
    if meaning.name in DATE_COLUMNS:
        dates, faults = read_date_column(guess.cells, meaning.name, epoch)
        guess.values = dict(dates)
        guess.faults = guess.faults or {number: f"'{typed[number]}', {one.cause}" for number, one in faults.items()}
    return guess


def _value(meaning: Meaning, text: str) -> object:
    """What a cell stands for, or None if it is unknown. The message of an InputError says what else it is."""
    name, is_unknown = meaning.name, plain_words(text) in UNKNOWN_WORDS
    if text in ERROR_VALUES and not is_unknown and name not in FILES:
        raise InputError("an error value")
    if name in FIELDS:
        try:
            return FIELDS[name].parse(text)
        except InputError:
            if limits := FIELDS[name].limits:
                raise InputError(f"not a number from {limits[0]:g} to {limits[1]:g}") from None
            if parse_number(text) is not None:
                raise InputError("a code that differs between sheets") from None
            raise InputError(f"none of {', '.join(FIELDS[name].choices)} or unknown") from None
    if name in FILES:
        if not (meaning.is_sure or is_unknown or _looks_like_path(text)):
            raise InputError("not a path")
    elif name not in (*DATE_COLUMNS, *AXES) and is_unknown and (text or name == "split"):
        # Two rows that both say N/A are not one patient.
        raise InputError("which names nothing")
    return None if is_unknown else text


def _looks_like_path(text: str) -> bool:
    return bool(re.search(r"[/\\].*[^\W\d].*\d|\d.*[/\\].*[^\W\d]|\.(nii|gz|nrrd|nhdr|mh[ad]|dcm)$", text, re.I))


def _first_fault(guess: Guess, name: str) -> str:
    number, fault = min(guess.faults.items())
    remedy = "correct or clear every such cell"
    if name in DATE_COLUMNS:
        remedy = "write every date like 2021-03-28, or clear it"
    elif name == "split":
        remedy = "name a set in every row"
    elif name in FIELDS and FIELDS[name].choices and parse_number(guess.cells[number]) is not None:
        remedy = f"give it {_codes_example(name)}"
    return why_set_aside(guess.title, name, f"row {number} has {fault}", remedy)


def _codes_example(name: str) -> str:
    first, second, *_ = FIELDS[name].choices
    return f"a heading with all its codes, in the form '{name} (1={first}, 2={second})'"
