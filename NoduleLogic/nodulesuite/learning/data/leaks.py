"""Columns that only repeat the label, so that a model which used them would seem perfect."""

import numpy as np
from scipy import special

from nodulesuite.cohorts.carried import MARK
from nodulesuite.cohorts.headings import meaning_of, subject_of
from nodulesuite.cohorts.sheet import Sheet, column_key
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, plain_words
from nodulesuite.imaging.volume import Array

# If a column is blank in a greater share of one class, its blanks tell the class.
MOST_MISSING_IN_A_CLASS = 0.8
# A copy of the label may have this many slips, as a share of the smaller class.
MOST_SLIPS = 0.03
# Among very few nodules, one of many features may sort the classes by luck. It must be less likely than this.
MOST_LUCK = 0.001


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


def tells_label(column: Array, labels: Array, *, in_categories: bool = False) -> bool:
    """Whether the categories, or one cut of the numbers, sort the nodules into their two classes."""
    _, groups = np.unique(column, return_inverse=True)
    counts = np.zeros((groups.max() + 1, 2))
    np.add.at(counts, (groups, labels), 1)
    if in_categories:
        slips = counts.min(axis=1).sum()
    else:
        below = counts.cumsum(axis=0)
        slips = (below + (below[-1] - below)[:, ::-1]).min()
    return bool(slips <= MOST_SLIPS * counts.sum(axis=0).min())


def telling_columns(table: Array, labels: Array) -> list[int]:
    """Those of a table of numbers whose values or blanks give the label away, beyond what luck would do."""
    telling = []
    for position, column in enumerate(table.T):
        known = ~np.isnan(column)
        sizes, given = np.bincount(labels, minlength=2), np.bincount(labels[known], minlength=2)
        if _is_beyond_luck(given, len(table.T)) and tells_label(column[known], labels[known]):
            telling.append(position)
        elif _is_beyond_luck(sizes, len(table.T)):
            blank = 1 - given / sizes
            if blank.max() > MOST_MISSING_IN_A_CLASS and blank.min() < 1 - MOST_MISSING_IN_A_CLASS:
                telling.append(position)
    return telling


def _is_beyond_luck(class_sizes: Array, columns: int) -> bool:
    """Of all the orders that two classes can come in, two have them sorted."""
    return bool(2 * columns / special.comb(class_sizes.sum(), class_sizes[0]) < MOST_LUCK)
