"""Turning a column of a sheet into classes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nodulesuite.cohorts.sheet import Problems, Row, Sheet
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import UNKNOWN_WORDS, YES_NO, parse_number, plain_words

UNLABELLED = -1
# Classes that have a natural order; the last present is the positive one of two.
KNOWN_ORDERS = (("0", "1"), ("benign", "indeterminate", "malignant"), ("aah", "ais", "mia", "iac"))
# A value in this many rows is no typing slip.
ROWS_OF_A_CLASS = 5


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """`merge` holds groups of values that count as one class; values in `exclude` count as unlabelled."""

    column: str
    positive: str = ""
    merge: tuple[tuple[str, ...], ...] = ()
    exclude: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()

    def find_classes(self, sheet: Sheet, problems: Problems, *, binary: bool) -> list[str]:
        """The class names, the positive one last. Rows whose value is none of them go to `problems`."""
        sheet.require(self.column)
        values = [row[self.column] for row in sheet.rows if not self._is_blank(row[self.column])]
        if not values:
            raise InputError(f"Column '{self.column}' holds no label. Fill it in, or choose another with --label.")
        classes = list(self.classes) or self._discovered(values, binary=binary)
        self._refuse_further_classes(values, classes)
        if self.positive:
            position = self._position(self.positive, classes)
            if position is None:
                raise InputError(f"--positive is '{self.positive}', but the classes are {listed(classes)}.")
            classes.append(classes.pop(position))
        for row in sheet.rows:
            if not self._is_blank(row[self.column]) and self._position(row[self.column], classes) is None:
                problems.add(
                    row,
                    f"{self.column} is '{row[self.column]}', but the classes are {listed(classes)}. Correct it, "
                    "join it to a class with --merge, or leave it out with --exclude.",
                )
        if len(classes) < 2:
            raise InputError(f"Column '{self.column}' holds only the class '{classes[0]}'. Two are needed.")
        if len(classes) == 2 and not (self.positive or self.classes or known_ranks(classes)):
            problems.check()
            raise InputError(f"Say which of {listed(classes)} is the positive class, with --positive.")
        return classes

    def _refuse_further_classes(self, values: list[str], classes: list[str]) -> None:
        """A class that the model has no room for is not a slip in each of its rows."""
        found = self._discovered(values, binary=False)
        counts = Counter(self._position(value, found) for value in values)
        real = [name for n, name in enumerate(found) if counts[n] >= ROWS_OF_A_CLASS or known_ranks([*classes, name])]
        further = [name for name in real if self._position(name, classes) is None]
        if len(real) <= len(classes) or not further:
            return
        rows = listed([f"{name} ({counts[found.index(name)]} rows)" for name in real], 8)
        takes = f"the model has {len(classes)}: {listed(classes)}" if self.classes else "this kind of model takes 2"
        example = f", as in --merge {','.join(real[:-1])}" if known_ranks(real) and not self.classes else ""
        raise InputError(
            f"Column '{self.column}' has {len(real)} classes, {rows}, and {takes}. Join classes with --merge{example}, "
            "or leave one out with --exclude."
        )

    def matching(self, classes: Sequence[str]) -> "Labelling":
        """For a model's own classes. With `positive`, the cohort may have its own words for two of them."""
        if self.positive and len(classes) == 2:
            if self._position(self.positive, classes) == 0:
                raise InputError(f"--positive is '{self.positive}', but the model's positive class is '{classes[1]}'.")
            return self
        # Yes and no, or benign and malignant, can only mean one thing.
        synonyms = [order for order in (("0", "1"), ("benign", "malignant")) if order != tuple(map(_key, classes))]
        merge = tuple(zip(classes, *synonyms, strict=True)) if len(synonyms) == 1 else ()
        return replace(self, classes=tuple(classes), positive="", merge=self.merge or merge)

    def label(self, row: Row, classes: Sequence[str]) -> int:
        text = row[self.column]
        position = None if self._is_blank(text) else self._position(text, classes)
        return UNLABELLED if position is None else position

    def is_excluded(self, row: Row) -> bool:
        """Whether the row has a label, which `exclude` names."""
        return plain_words(row[self.column]) not in UNKNOWN_WORDS and self._is_blank(row[self.column])

    def _is_blank(self, text: str) -> bool:
        return plain_words(text) in UNKNOWN_WORDS or _key(text) in map(_key, self.exclude)

    def _group(self, text: str) -> tuple[str, ...]:
        """The merged values that `text` is one of, or is wholly within."""
        for group in self.merge:
            if _key(text) in map(_key, group) or class_members(text) <= class_members(_merged_name(group)):
                return group
        return (text,)

    def _position(self, text: str, classes: Sequence[str]) -> int | None:
        """A class such as AAH/AIS takes each of its parts."""
        spellings = [class_members(member) for member in self._group(text)]
        return next((n for n, name in enumerate(classes) if any(s <= class_members(name) for s in spellings)), None)

    def _discovered(self, values: list[str], *, binary: bool) -> list[str]:
        """Only `merge` joins classes: a value such as MIA/IAC is no class if MIA or IAC is one by itself."""
        counts: Counter[str] = Counter()
        found = Counter(values)
        merged = {value for value in found if self._group(value) in self.merge}
        for value in sorted(found, key=lambda text: (text not in merged, len(class_members(text)), -found[text], text)):
            position = self._position(value, list(counts))
            spelled = _merged_name(self._group(value))
            if position is not None:
                counts[list(counts)[position]] += found[value]
            elif not any(class_members(spelled) & class_members(name) for name in counts):
                counts[_key(spelled) if _key(spelled) in ("0", "1") else spelled] = found[value]
        # A value in a single row is a slip, not a class.
        common = [name for name, count in counts.most_common(2 if binary else None) if count > 1 or len(counts) <= 2]
        ranks = known_ranks(common)
        return sorted(common or counts, key=lambda name: (ranks.get(name, 0), _key(name)))


def _key(text: str) -> str:
    number = parse_number(text)
    if number is not None:
        return f"{number:g}"
    word = plain_words(text)
    return "1" if word in ("yes", *YES_NO["yes"]) else "0" if word in ("no", *YES_NO["no"]) else word


def class_members(name: str) -> set[str]:
    """The values that a class such as AAH/AIS joins, each in one spelling."""
    return {_key(part) for part in name.split("/")}


def _merged_name(group: Sequence[str]) -> str:
    """Merging MIA/IAC with IAC says what that value means; it does not make MIA a part of the class."""
    single = {_key(value) for value in group if len(class_members(value)) == 1}
    return "/".join(value for value in group if len(class_members(value)) == 1 or not class_members(value) & single)


def known_ranks(classes: Sequence[str]) -> dict[str, int]:
    """Each class's place in their natural order. Empty if they have none."""
    for order in KNOWN_ORDERS:
        if all(class_members(name) <= set(order) for name in classes):
            return {name: max(map(order.index, class_members(name))) for name in classes}
    return {}
