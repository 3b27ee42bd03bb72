"""Dividing a cohort's nodules into the subgroups that ``--by`` asks for."""

import difflib
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nodulesuite.cohorts.headings import meaning_of
from nodulesuite.cohorts.sheet import Problems, Row, Sheet, column_key
from nodulesuite.core.columns import MEASURED, Cell
from nodulesuite.core.options import several
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.acquisition import NUMBERS, WORDS
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, YES_NO, parse_number, plain_words
from nodulesuite.imaging.formats.reading import IMAGE_SUFFIXES
from nodulesuite.imaging.point import AXES
from nodulesuite.learning.data.settings_columns import finding_in, setting_of, stated_settings

NOT_GIVEN = "not given"
LIMIT_MARK = ":"
# More values than these are a measurement or an id, and no set of groups.
MAX_NUMBERED_GROUPS, MAX_GROUPS = 12, 40
MEASUREMENTS = (*(column.name for column in MEASURED), "nodules_in_scan")
OF_ANY_IMAGE = (*MEASUREMENTS, "interval_mm", "pixel_mm")
OF_DICOM = ("scanner", "contrast", *WORDS, *NUMBERS)
IDENTIFYING = ("patient", "scan", "nodule", "image", "mask", "segment", "earlier_nodule", "date", "surgery_date", *AXES)
_ID_HEADING = re.compile(
    r"(patient|pat|pt|subject|case|full|first|last|sur|family|given)?(name|initials)|(case|record)(id|no|number)?"
    r"|u?id|pid|mrn|accession(no|number)?|dob|birthdate|dateofbirth"
)
_STAFF_HEADING = re.compile(
    r"\b(doctor|physician|clinician|consultant|surgeon|(radio|patho|onco|pulmono)logist|reader|operator|referrer)s?"
    r"( name)?$"
)
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}(T|\b).*")


@dataclass(frozen=True)
class Grouping:
    """One column of ``--by``. `name` is ours for it if it has one, else its key in the sheet.

    A number is cut at `limits`, and a limit belongs to the group above it.
    """

    heading: str
    name: str
    limits: tuple[float, ...] = ()
    in_sheet: bool = True

    @property
    def is_ours(self) -> bool:
        return self.name in FIELDS or not self.in_sheet

    def value(self, row: Row | None, known: Mapping[str, Cell]) -> Cell:
        """`known` holds the nodule's findings, measurements and acquisition settings."""
        if self.name in FIELDS:
            if self.name in known:
                return known[self.name]
            return finding_in(row, self.name) if row else None
        if self.in_sheet and row and (setting := setting_of(self.name)):
            return stated_settings([row], {self.name: setting}).get(setting, known.get(setting))
        if self.in_sheet:
            return row[self.name] if row else None
        return known.get(self.name)

    def groups(self, values: Sequence[Cell], counted: Sequence[bool]) -> list[str]:
        """Each value's group, or blank. Without `limits`, a measurement is cut at the median of those `counted`."""
        texts = _known_texts(values)
        numbers = [parse_number(text) for text in texts]
        if not _all_numbers(texts):
            names = _commonest_spellings(texts, self.heading)
            return [names[text] for text in texts]
        among = sorted(n for n, wanted in zip(numbers, counted, strict=True) if wanted and n is not None)
        limits = self.limits
        if not limits and self.is_ours and _is_quantity(self.name) and len(set(among)) > MAX_NUMBERED_GROUPS:
            limits = (_median_limit(among),)
        return ["" if number is None else _band(number, limits) for number in numbers]


def groupings(
    asked: Iterable[str], sheet: Sheet, taken: Mapping[str, str], patient: Callable[[Row], str]
) -> list[Grouping]:
    """What ``--by`` asks for, checked against the sheet. `taken` says, by heading, what the labels' columns are."""
    found: dict[str, Grouping] = {}
    for text in (one for given in asked for one in ([given] if given in sheet else several(given))):
        grouping = _resolved(text, sheet)
        for title, role in taken.items():
            if sheet.key_of(title) == sheet.key_of(grouping.name):
                raise InputError(f"--by is '{text}', which is {role} itself. Choose another column, such as 'sex'.")
        if grouping.in_sheet:
            _check_cells(grouping, sheet, patient)
        elif grouping.limits and not _is_quantity(grouping.name):
            raise _not_numbers(grouping)
        if not any((one.name, one.limits) == (grouping.name, grouping.limits) for one in found.values()):
            found[text if grouping.heading in found else grouping.heading] = grouping
    return [replace(grouping, heading=heading) for heading, grouping in found.items()]


def in_order(groups: Iterable[str]) -> list[str]:
    """Bands and numbers from low to high, then words as in a dictionary, and the blank last."""

    def key(name: str) -> tuple[bool, bool, list[tuple[float, str]], str]:
        parts = re.split(r"((?<![\w.])-?\d+(?:\.\d+)?|\d+)", name.casefold())
        natural = [(float(part), "") if n % 2 else (0.0, part) for n, part in enumerate(parts)]
        return not name, not name.startswith("below "), natural, name

    return sorted(set(groups), key=key)


def _resolved(text: str, sheet: Sheet) -> Grouping:
    title, limits = _without_limits(text, sheet)
    if title in sheet:
        return Grouping(sheet.titles[sheet.key_of(title)], sheet.name_of(sheet.key_of(title)), limits)
    meaning, available = meaning_of(title), known_without_column(sheet)
    name = column_key(title)
    if name not in available:
        name = meaning.name if meaning else setting_of(title) or name
    if name in sheet:
        return _resolved(LIMIT_MARK.join([name, *map(str, limits)]), sheet)
    if own := [key for key, heading in sorted(sheet.titles.items()) if setting_of(heading) == name]:
        return Grouping(sheet.titles[own[0]], own[0], limits)
    if name in available:
        return Grouping(name, name, limits, in_sheet=False)
    near = difflib.get_close_matches(title, [*sheet.titles.values(), *available], 1)
    remedy = sheet.set_aside.get(name) or (
        f"Did you mean '{near[0]}'?" if near else f"Add it, or choose among {listed(list(sheet.titles.values()), 30)}."
    )
    raise InputError(f"--by is '{title}', but {sheet.path.name} has no such column. {remedy}")


def _without_limits(text: str, sheet: Sheet) -> tuple[str, tuple[float, ...]]:
    """A heading may itself hold the mark that sets off the limits."""
    parts = [part.strip() for part in text.split(LIMIT_MARK)]
    count = next((n for n in range(len(parts), 0, -1) if LIMIT_MARK.join(text.split(LIMIT_MARK)[:n]) in sheet), 1)
    title, limits = LIMIT_MARK.join(text.split(LIMIT_MARK)[:count]).strip(), list(map(parse_number, parts[count:]))
    if None in limits:
        raise InputError(f"--by is '{text}'. Give a column, with any limits as numbers, as in '{title}:50:70'.")
    return title, tuple(sorted({limit for limit in limits if limit is not None}))


def known_without_column(sheet: Sheet) -> list[str]:
    """What the images are measured for, what DICOM headers say, and the findings that segments carry as tags."""
    if "image" not in sheet:
        return []
    names = list(OF_ANY_IMAGE)
    if any(not row["image"].lower().endswith(IMAGE_SUFFIXES) for row in sheet.rows):
        names += OF_DICOM
    if any(row["mask"].lower().endswith(".seg.nrrd") for row in sheet.rows):
        names += FIELDS
    return names


def _is_code(text: str) -> bool:
    return (len(text) <= 1 and text.isascii()) or any(map(str.isdigit, text))


def _check_cells(grouping: Grouping, sheet: Sheet, patient: Callable[[Row], str]) -> None:
    """The names of the groups go into a model's folder, which is shared, so they must not tell who anyone is."""
    heading, name = grouping.heading, grouping.name
    if name in FIELDS:
        _check_finding(name, sheet)
    texts = _known_texts([grouping.value(row, {}) for row in sheet.rows])
    if name in IDENTIFYING or _ID_HEADING.fullmatch(re.sub(r"[\W_]+", "", name)) or any(map(_DATE.fullmatch, texts)):
        raise _identifying(heading, "holds ids, names or dates")
    if _STAFF_HEADING.search(plain_words(heading)) and not all(map(_is_code, texts)):
        raise InputError(
            f"--by is '{heading}', which seems to name people, and a group's name goes into files that are for "
            "sharing. Give them codes, such as A or R1."
        )
    if not any(texts) and name not in known_without_column(sheet):
        raise InputError(f"--by is '{heading}', but that column is blank in every row. Fill it in, or leave it out.")
    if grouping.limits and not _all_numbers(texts):
        raise _not_numbers(grouping)
    if grouping.limits or grouping.is_ours:
        return
    patients = defaultdict(set)
    for group, row in zip(grouping.groups(texts, [True] * len(texts)), sheet.rows, strict=True):
        if group:
            patients[group].add(patient(row))
    lone = sum(len(members) == 1 for members in patients.values())
    if _all_numbers(texts) and len(patients) > MAX_NUMBERED_GROUPS:
        middle = _median_limit(sorted(number for text in texts if (number := parse_number(text)) is not None))
        raise InputError(
            f"--by is '{heading}', which holds {len(patients)} different numbers. If it is a measurement, say where to "
            f"cut it, as in --by '{heading}:{middle:g}'. If they are codes, write them as words, such as 'site 7'."
        )
    if len(patients) > MAX_GROUPS or (lone > 2 and lone > len(patients) / 2):
        raise _identifying(heading, f"has {len(patients)} values, of which {lone} belong to a single patient")


def _check_finding(name: str, sheet: Sheet) -> None:
    """A plain table's findings are otherwise checked only if its model reads them."""
    problems = Problems(sheet.path)
    for row in sheet.rows:
        try:
            FIELDS[name].parse(row[name])
        except InputError as error:
            problems.add(row, error)
    problems.check()


def _identifying(heading: str, cause: str) -> InputError:
    return InputError(
        f"--by is '{heading}', which {cause}. Its values would be written into results that are shared. Choose a "
        "column with a few groups, such as the scanner or the centre, or add one."
    )


def _not_numbers(grouping: Grouping) -> InputError:
    return InputError(
        f"--by gives limits for '{grouping.heading}', which does not hold numbers alone. Leave out the limits, or "
        "correct its cells."
    )


def _is_quantity(name: str) -> bool:
    if name in FIELDS:
        return FIELDS[name].limits is not None
    return name.endswith(("_mm", "_mm3", "_hu", "_fraction", "_ratio", "_ma", "_mas", "_mgy", "kvp", "_in_scan"))


def _known_texts(values: Sequence[Cell]) -> list[str]:
    """Blank for what is unknown. A lone hyphen is a blank too, unless it stands against a plus."""
    texts = ["" if value is None else " ".join(str(value).split()) for value in values]
    blanks = {*UNKNOWN_WORDS, NOT_GIVEN}
    return ["" if plain_words(text) in blanks and not (text == "-" and "+" in texts) else text for text in texts]


def _all_numbers(texts: Sequence[str]) -> bool:
    return all(parse_number(text) is not None for text in texts if text)


def _commonest_spellings(texts: Sequence[str], heading: str) -> dict[str, str]:
    """For each text, the commonest of those that mean the same."""
    synonyms = {word: value for value, words in YES_NO.items() for word in (value, *words)}
    if re.search("sex|gender", heading, re.IGNORECASE):
        synonyms = {word: value for value, words in FIELDS["sex"].choices.items() for word in (value, *words)}
    elif not all(text.casefold() in synonyms for text in set(texts) - {""}):
        synonyms = {}

    def key(text: str) -> str:
        # The hyphen of "EGFR-" is its meaning.
        word = plain_words(text) + ("-" if text.endswith("-") else "")
        return synonyms.get(word, word)

    counts, names = Counter(texts), dict[str, str]()
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        names.setdefault(key(text), text)
    return {text: names[key(text)] for text in counts}


def _median_limit(ordered: Sequence[float]) -> float:
    """The median, rounded to be read, and moved up if nothing would lie below it."""
    limit = float(f"{np.median(ordered):.3g}")
    return (
        limit if ordered[0] < limit <= ordered[-1] else next(n for n in ordered[len(ordered) // 2 :] if n > ordered[0])
    )


def _band(number: float, limits: Sequence[float]) -> str:
    if not limits:
        return f"{number:z.10g}"
    if number < limits[0]:
        return f"below {limits[0]:.10g}"
    within = (f"{low:.10g} to below {high:.10g}" for low, high in itertools.pairwise(limits) if low <= number < high)
    return next(within, f"{limits[-1]:.10g} or more")
