"""Which rows of a plain table are of one patient, under whatever headings the table names them."""

import re
from collections import defaultdict
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from NoduleLogic.imaging.findings import UNKNOWN_WORDS, plain_words
from NoduleLogic.jobs.cohorts.sheet import Row, Sheet, column_key

_PERSON = "patients?|pat|pt|subject|subj|participant|person|individual|case"
_OF_PERSON = "study|research|record|medicalrecord|hospital|chart|sample|anon|anonymous|anonymi[sz]ed|nhs|tcia|lidc"
_NUMBER = "ids?|uid|identifier|no|nr|num|number|code|key"
# Matched against a heading's letters alone. Ids come before names, since the first column found names the patient.
HEADINGS = (
    re.compile(rf"({_OF_PERSON})?({_PERSON})(en)?({_NUMBER})?|id({_PERSON})|pid|sid|mrn|pseudonym"),
    re.compile(rf"({_OF_PERSON})({_NUMBER})|id|uid|identifier|accession({_NUMBER})?"),
    re.compile(rf"({_PERSON})?(en)?(full|last|sur|family)?name|nameof({_PERSON})"),
)
# A column with fewer values holds something else, such as case or control.
MIN_PATIENTS = 5


def patient_columns(sheet: Sheet, label: str) -> list[str]:
    """The keys of the columns that identify a patient. A column called ``patient`` is taken at its word."""
    if "patient" in sheet:
        return ["patient"]
    return [
        key
        for heading in HEADINGS
        for key in sheet.titles
        if heading.fullmatch(re.sub(r"[\W_]", "", key))
        and key != column_key(label)
        and len({_identity(row[key]) for row in sheet.rows}) >= MIN_PATIENTS
    ]


def with_patients(sheet: Sheet, keys: list[str]) -> Sheet:
    """With a ``patient`` column. Rows that agree in any of `keys` are one patient, which is the safe side.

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
