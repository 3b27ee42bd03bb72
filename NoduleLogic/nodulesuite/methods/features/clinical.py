"""From the words of ``--clinical`` to predictors: which column or measurement each means, and what it holds."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence

from nodulesuite.cohorts.headings import meaning_of, subject_of
from nodulesuite.cohorts.sheet import Problems, Sheet, column_key
from nodulesuite.cohorts.workbook import ERROR_VALUES
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, YES_NO, parse_number, plain_words
from nodulesuite.learning.data.leaks import repeats_label
from nodulesuite.learning.data.own_findings import choices_in
from nodulesuite.learning.data.plain_table import check_decimal_marks
from nodulesuite.learning.data.table_patients import DATE, is_id_heading
from nodulesuite.methods.features.predictors import MEASUREMENTS, Predictor

MOST_CATEGORIES = 12
# Whole numbers with no more values than this may be codes.
FEW_VALUES = 6
# It takes this many values to tell serial numbers from a measurement.
MANY_VALUES = 20
MISSING_CODES = (-9999, -999, -99, -9, -1, 99, 999, 9999)
# Columns that say which nodule a row is, and nothing about it.
NOT_PREDICTORS = ("patient", "scan", "nodule", "segment", "earlier_nodule", "image", "mask", "split", "x", "y", "z")
REMOVE = "Remove it from --clinical."
_NOTE = re.compile(r"(.+?)\s*(?:[(\[\uff08](.*)[)\]\uff09]|,(.+))[\s?:*]*", re.DOTALL)
_DATE_WORD = re.compile(r"\b(date|dob|datum|fecha)\b|datum\b|日期")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
log = logging.getLogger(__name__)


def clinical_predictors(sheet: Sheet, words: Sequence[str], label: str) -> list[Predictor]:
    """A column of the sheet comes before our measurement of the same name. Only images have measurements."""
    predictors: dict[str, Predictor] = {}
    for word in _rejoined(words, sheet):
        if key := _column_called(word, sheet):
            predictor = _of_column(sheet, key, label)
        elif (name := column_key(word)) in MEASUREMENTS and "image" in sheet and name not in sheet.set_aside:
            predictor = Predictor(
                name=name, title=MEASUREMENTS[name], source="measurement", unit=_parts(MEASUREMENTS[name])[1]
            )
        else:
            raise _not_found(word, sheet)
        predictors.setdefault(predictor.name, predictor)
    return list(predictors.values())


def named_references(sheet: Sheet, words: Sequence[str], predictors: Sequence[Predictor]) -> dict[str, str]:
    """From the words of ``--reference``: by predictor, the category that its others are compared with."""
    references, in_categories = {}, {one.name: one for one in predictors if one.categories}
    for word in words:
        heading, _, given = (part.strip() for part in word.rpartition("="))
        key = _column_called(heading, sheet) if heading else ""
        predictor = in_categories.get(sheet.name_of(key or heading))
        if not predictor:
            titles = listed([one.title for one in in_categories.values()]) or "none"
            raise InputError(
                f"--reference has '{word}'. Give a predictor and its category, as in smoking=never. The predictors of "
                f"--clinical that have categories are: {titles}."
            )
        try:
            references[predictor.name] = predictor.text(predictor.number(given))
        except InputError:
            references[predictor.name] = ""
        if references[predictor.name] not in predictor.categories:
            raise InputError(f"--reference has '{word}', but the categories are {listed(predictor.categories, 12)}.")
    return references


def _rejoined(words: Sequence[str], sheet: Sheet) -> list[str]:
    """The option's text was split at its commas, and a heading may have some."""
    headings = {re.sub(r"\s+", "", title).casefold(): title for title in sheet.titles.values() if "," in title}
    joined, rest = [], list(words)
    while rest:
        phrases = {end: re.sub(r"\s+", "", ",".join(rest[:end])).casefold() for end in range(len(rest), 0, -1)}
        end = next((end for end, phrase in phrases.items() if phrase in headings), 1)
        joined.append(headings.get(phrases[end], rest[0]))
        del rest[:end]
    return joined


def _parts(title: str) -> tuple[str, str]:
    """A heading without its note, and the note, as in ``CEA (ng/mL)``."""
    noted = _NOTE.fullmatch(title)
    return (noted[1], (noted[2] or noted[3] or "").strip()) if noted else (title, "")


def _column_called(word: str, sheet: Sheet) -> str:
    """The key of the column with this heading, with or without its note; empty if there is none."""
    if word in sheet:
        return sheet.key_of(word)
    keys = [key for key, title in sheet.titles.items() if column_key(_parts(title)[0]) == column_key(word)]
    if len(keys) > 1:
        titles = " or ".join(f"'{sheet.titles[key]}'" for key in keys)
        raise InputError(f"'{word}' in --clinical could be {titles}. Give the whole heading.")
    return keys[0] if keys else ""


def _not_found(word: str, sheet: Sheet) -> InputError:
    others = sheet.set_aside.get(column_key(word)) or f"It has {listed(list(sheet.titles.values()), 30)}."
    if "image" in sheet:
        others += f" Our measurements are {', '.join(MEASUREMENTS)}."
    return InputError(f"{sheet.path.name} has no column '{word}', which --clinical names. {others}")


def _of_column(sheet: Sheet, key: str, label: str) -> Predictor:
    name, title = sheet.name_of(key), sheet.titles[key]
    stem, note = _parts(title)
    texts = [row[key] for row in sheet.rows if plain_words(row[key]) not in UNKNOWN_WORDS]
    texts = [text for text in texts if text not in ERROR_VALUES]
    if key == sheet.key_of(label) or repeats_label(sheet, name, label):
        raise InputError(f"'{title}' says the same as the label '{label}', so it cannot predict it. {REMOVE}")
    if name == "scanner":
        raise InputError(
            f"'{title}' tells where a nodule was scanned, not what it is. Give it to --by, not --clinical."
        )
    if name in MEASUREMENTS:
        log.warning("%s is taken from your column '%s', not measured, so the model will ask for it.", name, title)
    if name in FIELDS:
        # Its numbers have been converted to our unit, whatever the heading's is.
        own_title = stem if FIELDS[name].choices else "Age (years)" if name == "age" else FIELDS[name].title
        return Predictor(name=name, title=own_title, source="finding", unit=_parts(own_title)[1])
    _check_not_id_or_date(sheet, key, texts)
    if codes := _codes_in(note):
        return Predictor(name=name, title=stem, source="finding", choices=codes)
    if choices := _choices(sheet, key, texts):
        return Predictor(name=name, title=title, source="finding", choices=choices)
    _check_numbers(sheet, key, texts)
    return Predictor(name=name, title=title, source="finding", unit=note if "=" not in note else "")


def _check_not_id_or_date(sheet: Sheet, key: str, texts: list[str]) -> None:
    title = sheet.titles[key]
    is_mostly_dates = sum(bool(DATE.fullmatch(text)) for text in texts) > len(texts) / 2
    if is_mostly_dates or subject_of(title).endswith("date") or _DATE_WORD.search(plain_words(_parts(title)[0])):
        raise InputError(f"'{title}' holds dates. {REMOVE} A column with an age or an interval can take its place.")
    if subject_of(title) in NOT_PREDICTORS or is_id_heading(title) or _are_serial_numbers(sheet, key):
        raise InputError(f"'{title}' tells which nodule or patient a row is, not what it is like. {REMOVE}")


def _are_serial_numbers(sheet: Sheet, key: str) -> bool:
    """Whether each patient or row has a whole number of its own, and these are consecutive or look like codes."""
    owners = defaultdict(set)
    for row in sheet.rows:
        if row[key]:
            owners[row[key]].add(row["patient"] or row.number)
    if len(owners) < MANY_VALUES or not all(text.isdecimal() and len(own) == 1 for text, own in owners.items()):
        return False
    numbers = list(map(int, owners))
    is_counted = len(numbers) >= 0.9 * (max(numbers) - min(numbers) + 1)
    is_long = min(numbers) >= 1_000_000 and any(number % 10 for number in numbers)
    return is_counted or is_long or any(re.fullmatch(r"0\d+", text) for text in owners)


def _spellings(code: float) -> tuple[str, ...]:
    return f"{code:g}", f"{code:g}.0", f"{code:g},0"


def _codes_in(note: str) -> dict[str, tuple[str, ...]]:
    """The categories of a note such as ``0=never, 1=former, 2=current``; none unless all of it is understood."""
    codes = {}
    for pair in re.split(r"\s*[,;|]\s*|\s*/\s*(?=\d+\s*[=:])|\s+(?=\d+\s*=)", note):
        sides = [side.strip() for side in re.split("[=:]", pair, maxsplit=1)]
        code, word = sorted(sides, key=str.isdecimal, reverse=True) if len(sides) == 2 else ("", "")
        if not code.isdecimal() or not word or word.isdecimal() or word.startswith("-") or word in codes:
            return {}
        codes[word] = _spellings(int(code))
    return codes if len(codes) > 1 else {}


def _choices(sheet: Sheet, key: str, texts: list[str]) -> dict[str, tuple[str, ...]]:
    """Empty for a column of numbers. Two whole numbers are codes, unless they are a plain 0 and 1."""
    title, numbers = sheet.titles[key], {parse_number(text) for text in texts}
    cells = {row[key] for row in sheet.rows if parse_number(row[key]) is None}
    if any("+" in cell for cell in cells) and any(cell.startswith(("-", "\u2013", "\u2212")) for cell in cells):
        raise InputError(f"'{title}' has + and -, and a - also stands for a blank. Write yes and no.")
    codes = sorted(number for number in numbers if number is not None and number >= 0 and number.is_integer())
    if len(codes) == len(numbers) == 2 and (codes != [0, 1] or "=" in title or _cannot_be_yes_or_no(title)):
        return {f"{code:g}": _spellings(code) for code in codes}
    choices = choices_in(texts)
    if len(choices) > MOST_CATEGORIES:
        if all(re.match(r"[<>]?\s*\d", choice) for choice in choices):
            # Numbers with their unit after them. Each row that has another is then refused by itself.
            return {}
        raise InputError(
            f"'{title}' has {len(choices)} different values, such as {listed(choices, 3)}, so it holds ids or free "
            f"text. Join them into at most {MOST_CATEGORIES} categories, or remove it from --clinical."
        )
    return dict(YES_NO) if choices == list(YES_NO) else dict.fromkeys(choices, ())


def _cannot_be_yes_or_no(title: str) -> bool:
    """Whether the heading is that of a finding with other values, as ``Gender`` is."""
    meaning = meaning_of(title)
    return bool(meaning and meaning.name in FIELDS and FIELDS[meaning.name].choices not in ({}, YES_NO))


def _check_numbers(sheet: Sheet, key: str, texts: list[str]) -> None:
    """Refuse the cells that would be read as another number than was meant."""
    title, problems = sheet.titles[key], Problems(sheet.path)
    check_decimal_marks(sheet.rows, [key], problems)
    marked = [text for text in texts if re.search("[.,]", text)]
    hundreds = [text for text in texts if re.fullmatch(r"\d{3}", text)]
    is_ambiguous = bool(hundreds) and all(map(_THOUSANDS.fullmatch, marked))
    numbers = {number for text in texts if (number := parse_number(text)) is not None}
    plain = numbers - set(MISSING_CODES) or numbers or {0.0}
    low, high = min(plain), max(plain)
    for row in sheet.rows:
        if is_ambiguous and row[key] in marked:
            problems.add(row, f"{title} is '{row[key]}', which may be thousands. Write it without a separator.")
        number = parse_number(row[key])
        if number is not None and number in MISSING_CODES and (number < 0 <= low or number > 3 * abs(high)):
            problems.add(row, f"{title} is {row[key]}, which looks like a code for unknown. Leave the cell blank.")
    problems.check()
    if 2 < len(numbers) <= FEW_VALUES and all(number.is_integer() for number in numbers):
        log.warning(
            "'%s' is taken as a number, with equal steps between its values. If they are codes, write words, or give "
            "the codes in the heading, as in 'Smoking (0=never, 1=former, 2=current)'.",
            title,
        )
