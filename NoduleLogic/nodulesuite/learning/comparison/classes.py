"""Which of the cohort's classes each class of a model stands for.

This is decided by names alone, before any nodule is scored. A model is never turned round because its AUC is low.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nodulesuite.cohorts.labels import Labelling, class_members, known_ranks
from nodulesuite.cohorts.sheet import Problems, Sheet
from nodulesuite.core.folder import Model, threshold_name
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import plain_words
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.summary import positive_classes

SYNONYMS = {"malignancy": "malignant", "cancer": "malignant"}
OPPOSITES = {"malignant": "benign", "benign": "malignant"}


@dataclass(frozen=True)
class Question:
    """What a model was trained to answer, or a cohort does answer: a `column` and its `classes`, the positive last."""

    column: str
    classes: Sequence[str]

    def __str__(self) -> str:
        shown = self.classes[1:] if len(self.classes) == 2 else self.classes
        return f"{self.column} = {' or '.join(shown)}"

    @property
    def is_yes_or_no(self) -> bool:
        return sorted(map(sorted, map(class_members, self.classes))) == [["0"], ["1"]]

    @property
    def meanings(self) -> list[set[str]]:
        """The words that each class stands for. Yes and no mean nothing without their column's name."""
        members = [{SYNONYMS.get(word, word) for word in class_members(name)} for name in self.classes]
        if not self.is_yes_or_no:
            return members
        word = plain_words(self.column).removeprefix("is ")
        word = SYNONYMS.get(word, word)
        return [{word} if own == {"1"} else {OPPOSITES.get(word, f"not {word}")} for own in members]

    @property
    def is_reversed(self) -> bool:
        """Whether the positive class of two is known to be the milder one."""
        for names in (["/".join(words) for words in self.meanings], self.classes):
            if ranks := known_ranks(names):
                return ranks[names[0]] > ranks[names[-1]]
        return False

    @property
    def is_plain(self) -> bool:
        """Whether its classes are no and yes, or benign and malignant, which can stand for each other."""
        return self.is_yes_or_no or self.meanings == [{"benign"}, {"malignant"}]


@dataclass(frozen=True)
class ClassMap:
    """For each of a model's classes, the position of the cohort's class that it counts as."""

    targets: tuple[int, ...]
    is_assumed: bool = False
    """Whether the names differ, so that the model's positive class is only taken to be the cohort's."""

    @property
    def is_unchanged(self) -> bool:
        return self.targets == tuple(range(len(self.targets)))

    def probability(self, own: Array) -> Array:
        """From nodules x the model's classes to nodules x the cohort's."""
        return np.asarray(own @ np.eye(max(self.targets) + 1)[list(self.targets)])

    def cutoffs(self, stored: dict[int, float]) -> dict[int, float]:
        """From the thresholds of the model's classes to those that make the same calls of the cohort's, if any do."""
        cutoffs = {}
        for c in positive_classes(max(self.targets) + 1):
            inside = [own for own, target in enumerate(self.targets) if target == c]
            outside = [own for own, target in enumerate(self.targets) if target != c]
            if len(inside) == 1 and inside[0] in stored:
                cutoffs[c] = stored[inside[0]]
            elif len(outside) == 1 and outside[0] in stored:
                # A nodule that is exactly at the threshold belongs to the model's own class.
                cutoffs[c] = float(np.nextafter(1 - stored[outside[0]], 2))
            else:
                return {}
        return cutoffs


def youden_thresholds(model: Model) -> dict[int, float]:
    """By the position of the model's class. A published model may have none."""
    classes = positive_classes(len(model.classes)) if model.thresholds else []
    return {c: model.thresholds[threshold_name("youden", model.classes, c)] for c in classes}


def baseline_map(cohort: Question) -> ClassMap:
    """For what rises with the chance of malignancy, as a nodule's size does."""
    return ClassMap((1, 0) if cohort.is_reversed else (0, 1))


def class_map(model: Model, cohort: Question, *, positive_is_given: bool) -> ClassMap:
    """Refuse a model whose classes could be read in two ways."""
    own = Question(model.label, model.classes)
    matches = [[c for c, theirs in enumerate(cohort.meanings) if words & theirs] for words in own.meanings]
    if all(len(found) == 1 for found in matches):
        targets = tuple(found[0] for found in matches)
        if set(targets) == set(range(len(cohort.classes))):
            return ClassMap(targets)
    both = (
        f"'{model.name}' has the classes {listed(list(own.classes))} of '{own.column}', and the cohort has "
        f"{listed(list(cohort.classes))} of '{cohort.column}'."
    )
    if len(own.classes) > 2 or len(cohort.classes) > 2:
        raise InputError(
            f"{both} Each of the model's must be part of one of the cohort's. Join classes with --merge, or leave "
            "the model out."
        )
    if own.is_reversed or cohort.is_reversed or matches[0] == [1] or matches[1] == [0]:
        raise InputError(
            f"{both} Its positive class, '{own.classes[1]}', may be the opposite of the cohort's, "
            f"'{cohort.classes[1]}'. Give the cohort a column with the model's own heading and classes, or leave the "
            "model out."
        )
    if not (positive_is_given or (own.is_plain and cohort.is_plain)):
        raise InputError(f"{both} Say with --positive which of the cohort's classes stands for '{own.classes[1]}'.")
    return ClassMap((0, 1), is_assumed=True)


def require_same_direction(model: Model, column: str) -> None:
    """For `evaluate`, which takes yes for yes: a 1 in ``benign`` is the opposite of a 1 in ``malignant``."""
    own = Question(model.label, model.classes)
    yes_is_milder = [Question(heading, ("0", "1")).is_reversed for heading in (model.label, column)]
    if own.is_plain and yes_is_milder[0] != yes_is_milder[1]:
        raise InputError(
            f"'{model.name}' learned from '{model.label}', where a yes may mean the opposite of one in '{column}'. "
            f"Give the cohort a column '{model.label}' that means what the model's did, or use 'compare', which "
            "matches the classes by name."
        )


def shared_classes(labelling: Labelling, sheet: Sheet, models: Sequence[Model]) -> tuple[Labelling, list[ClassMap]]:
    """One labelling for all the models, with its classes fixed, and each model's map to them.

    The classes are the cohort's own if all the models fit those. Else a model's are tried, since a class such as
    MIA/AIS joins two of the cohort's values.
    """
    binary = any(len(model.classes) == 2 for model in models)
    of_labels: list[InputError] = []
    of_models: list[InputError] = []
    for tried in (labelling, *(replace(labelling, classes=tuple(model.classes)) for model in models)):
        problems, errors = Problems(sheet.path), of_labels
        try:
            cohort = Question(labelling.column, tried.find_classes(sheet, problems, binary=binary))
            problems.check()
            errors = of_models
            maps = [class_map(model, cohort, positive_is_given=bool(labelling.positive)) for model in models]
        except InputError as error:
            errors.append(error)
        else:
            return replace(labelling, classes=tuple(cohort.classes), positive=""), maps
    raise (of_models or of_labels)[0]
