"""Findings that only repeat the label, so that a model which used them would seem perfect."""

from nodulesuite.cohorts.carried import MARK
from nodulesuite.cohorts.headings import meaning_of, subject_of
from nodulesuite.cohorts.sheet import Sheet, column_key
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, plain_words


def repeats_label(sheet: Sheet, name: str, label: str) -> bool:
    """Whether the finding `name` is what the label's heading means, or is the label's column in other words."""
    return _is_meant(sheet, name, label) or _is_copy(sheet, name, label)


def _is_meant(sheet: Sheet, name: str, label: str) -> bool:
    title = sheet.titles.get(sheet.key_of(label), label).removesuffix(MARK)
    if name in (column_key(title), subject_of(title)):
        return True
    # A Type may be the histology, which the nodule's type may well predict.
    meaning = meaning_of(title)
    if meaning is None or meaning.name != name:
        return False
    return any(_value(name, text) in FIELDS[name].choices for text in {row[label] for row in sheet.rows})


def _is_copy(sheet: Sheet, name: str, label: str) -> bool:
    """Each value of one goes with one value of the other, in more rows than it takes to list them."""
    pairs = [(_value(name, row[name]), plain_words(row[label])) for row in sheet.rows]
    known = [pair for pair in pairs if UNKNOWN_WORDS.isdisjoint(pair)]
    kinds = len(set(known))
    is_one_to_one = kinds == len({own for own, _ in known}) == len({other for _, other in known})
    return is_one_to_one and 1 < kinds <= len(known) / 2


def _value(name: str, text: str) -> str:
    try:
        value = FIELDS[name].parse(text) if name in FIELDS else plain_words(text)
    except InputError:
        return plain_words(text)
    return "" if value is None else str(value)
