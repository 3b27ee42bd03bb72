"""Which rows of a plain table are of one patient, under whatever headings the table names them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from nodulesuite.cohorts.sheet import Row, Sheet
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import UNKNOWN_WORDS, parse_number, plain_words

_PERSON = "patients?|patienten|pat|pt|u?subject|u?subj|participant|person|individual"
_OF_PERSON = "study|research|record|medicalrecord|hospital|chart|sample|nhs|tcia|lidc"
_NUMBER = "ids?|uid|identifier|no|nr|num|number|code|key"
_NAME = "(full|last|sur|family)?name"
# Words that do not change what a column names.
_QUALIFIER = re.compile("anonymi[sz]ed|anonymous|anon|pseudonymi[sz]ed|pseudo(?!nym)|deidentified|deid|unique|hashed")
# Matched against a heading's letters alone. Ids come before names, since the first column found names the patient.
OF_PATIENT = re.compile(
    rf"({_OF_PERSON})?({_PERSON}|({_PERSON})?mrn)({_OF_PERSON})?({_NUMBER}|index){{0,2}}|id({_PERSON})|pid|pseudonym"
)
HEADINGS = (
    OF_PATIENT,
    re.compile(rf"({_OF_PERSON})?case({_NUMBER})?|idcase|sid"),
    re.compile(rf"({_OF_PERSON})({_NUMBER})|(id|uid|identifier|accession)({_NUMBER})?|diagnosticsimageoriginalhash"),
    re.compile(rf"({_PERSON}|case)?{_NAME}|nameof({_PERSON}|case)"),
)
# Any one word of a heading that is in none of those forms.
ID_WORD = re.compile(rf"{_PERSON}|{_NUMBER}|{_NAME}|mrn|case|record|initials|\w+id")
# With one of these, as in "Patient Age", only the content counts.
MEASURE_WORD = re.compile(r"\b(age|weight|height|size|years?|date|count|score|number of|no of)\b", re.IGNORECASE)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{2,4}(T|\b).*|(19|20)\d\d[01]\d[0-3]\d"
    rf"|(\d\d?\W+{_MONTH}|{_MONTH}\W+\d\d?)\W+\d{{2,4}}",
    re.IGNORECASE,
)
# A column with fewer values holds something else, such as case or control.
MIN_PATIENTS = 5
# Without such a heading, it takes this many values, and none of them in more than this share of the rows.
MANY_VALUES, MAX_SHARE = 10, 0.25


def patient_columns(sheet: Sheet, label: str) -> list[str]:
    """The keys of the columns that identify a patient. If one is called ``patient``, no other is looked for."""
    if "patient" in sheet:
        return ["patient"]
    found = [
        key
        for heading in HEADINGS
        for key in sorted(sheet.titles)
        if heading.fullmatch(_letters(key))
        and key != sheet.key_of(label)
        and len({_identity(row[key]) for row in sheet.rows}) >= MIN_PATIENTS
    ]
    return list(dict.fromkeys(found))


def is_id_heading(title: str) -> bool:
    """Whether a heading is one that tables give to the id or the name of a patient or a case."""
    return any(heading.fullmatch(_letters(title.casefold())) for heading in HEADINGS)


def check_other_columns(sheet: Sheet, grouping: list[str], used: Iterable[str]) -> None:
    """Refuse a table in which an unused column may name patients, and would join rows that `grouping` leaves apart.

    To group by it unasked could as well join everyone from one town, and to ignore it could flatter the model.
    """
    if any(OF_PATIENT.fullmatch(_letters(key)) for key in grouping):
        return
    rows = with_patients(sheet, grouping).rows
    for key in sorted(set(sheet.titles) - {*grouping, *map(sheet.key_of, used)}):
        cells = [(row[key], row["patient"] or row["scan"] or row.number) for row in rows if _identity(row[key])]
        patients = defaultdict(set)
        for text, patient in cells:
            patients[_identity(text)].add(patient)
        joins_rows = any(len(joined) > 1 for joined in patients.values())
        if joins_rows and len(patients) >= MANY_VALUES and _may_identify(sheet.titles[key], [c[0] for c in cells]):
            raise InputError(
                f"The column '{sheet.titles[key]}' of {sheet.path.name} may name patients: it has {len(patients)} "
                f"values in {len(cells)} rows. If it does, rename it to 'patient', so that each patient's rows stay "
                "together. If not, remove it, add a 'patient' column, or give --scans-are-patients if every row is of "
                "another patient."
            )


def _may_identify(title: str, texts: list[str]) -> bool:
    """Whether a column may name patients, by a word of its heading or because it holds codes or names."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", title)
    numbers = [number for text in texts if (number := parse_number(text)) is not None]
    if len(numbers) > len(texts) / 2 and any(number != int(number) for number in numbers):
        return any(word.casefold() in ("id", "mrn") for word in words)
    if any(ID_WORD.fullmatch(word.casefold()) for word in words) and not MEASURE_WORD.search(" ".join(words)):
        return True
    if max(Counter(map(_identity, texts)).values()) > MAX_SHARE * len(texts) or all(map(DATE.fullmatch, texts)):
        return False
    return len(numbers) <= len(texts) / 2 or _are_serial_numbers(texts, numbers)


def _are_serial_numbers(texts: list[str], numbers: list[float]) -> bool:
    """Whether they are padded with zeros, all long, or counted up from where no age or year starts."""
    low, high = min(numbers), max(numbers)
    counted = len(set(numbers)) >= 0.8 * (high - low + 1) and (low in (0, 1) or (low >= 100 and not 1900 < low < 2100))
    return counted or low >= 10_000 or any(re.fullmatch(r"0\d+", text) for text in texts)


def _letters(key: str) -> str:
    return _QUALIFIER.sub("", re.sub(r"[\W\d_]", "", key))


def with_patients(sheet: Sheet, keys: list[str]) -> Sheet:
    """The sheet with a ``patient`` column. To be safe, rows that agree in any of `keys` are one patient.

    An ``ID`` may number the rows while ``Patient Name`` repeats, or the reverse.
    """
    if not keys or "patient" in sheet:
        return sheet
    groups = DisjointSet(range(len(sheet.rows)))
    first_rows: dict[tuple[str, str], int] = {}
    for position, row in enumerate(sheet.rows):
        for key in keys:
            if identity := _identity(row[key]):
                groups.merge(position, first_rows.setdefault((key, identity), position))
    names: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for position, row in enumerate(sheet.rows):
        names[groups[position]] += [(rank, row[key]) for rank, key in enumerate(keys) if _identity(row[key])]
    rows = [
        Row(row.number, row.cells | {"patient": min(names[groups[position]], default=(0, ""))[1]})
        for position, row in enumerate(sheet.rows)
    ]
    return replace(sheet, titles=sheet.titles | {"patient": sheet.titles[keys[0]]}, rows=rows)


def _identity(text: str) -> str:
    """``DOE^JANE`` and ``Doe, Jane`` are one name, and ``007`` and ``7.0`` one number. Blank if it is unknown."""
    if plain_words(text) in UNKNOWN_WORDS:
        return ""
    words = re.sub(r"[\W_]+", " ", text.removesuffix(".0")).strip().casefold()
    return words.lstrip("0") or words
