"""Choosing the nodules on which entrants meet, and judging them there."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison.figures import Figures, figures_of
from nodulesuite.learning.comparison.scores import ScoredCohort, Scores
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.groups import NOT_GIVEN, in_order
from nodulesuite.learning.evaluate import ALL, SEEN, held_out_sets, judged_parts
from nodulesuite.learning.metrics.by_group import MIN_CALIBRATION_PATIENTS
from nodulesuite.learning.metrics.differences import ALPHA, Difference, auc_difference
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS

COMMON = "common"
UNFIT = "not fit for use"


def title_of(scores: Scores, index: Array) -> str:
    """An entrant's name with what a reader of its figures for these nodules must not miss."""
    saved, marks = scores.entrant.saved, []
    if scores.has_seen(scores.among(index)):
        marks.append(SEEN)
    if saved and saved.folder.unfitness:
        marks.append(UNFIT)
    return f"{scores.entrant.name} [{', '.join(marks)}]" if marks else scores.entrant.name


def fewest_patients(data: Dataset, index: Array) -> int:
    """Those of the smallest class."""
    return min(len(set(data.patients[index[data.labels[index] == c]])) for c in range(len(data.classes)))


def is_enough(data: Dataset, index: Array) -> bool:
    return fewest_patients(data, index) >= MIN_TEST_PATIENTS


@dataclass(frozen=True)
class Sample:
    """Some nodules, and the figures of the entrants that scored every one of them. Too few nodules have none."""

    index: Array
    figures: dict[Scores, Figures]


@dataclass(frozen=True)
class Pair:
    """Two entrants on the nodules of one `subset`, as one of so many `comparisons`."""

    subset: str
    index: Array
    first: Scores
    second: Scores
    difference: Difference
    comparisons: int

    @property
    def p_value(self) -> float:
        return self.difference.p_value(self.comparisons)

    @property
    def interval(self) -> list[float]:
        return self.difference.interval(self.comparisons)

    @property
    def higher(self) -> Scores:
        return self.first if self.difference.value >= 0 else self.second

    @property
    def is_unfair(self) -> bool:
        """A model's lead on patients that it learned from shows nothing. If it trails even there, that counts."""
        return self.higher.has_seen(self.index)

    @property
    def is_unchecked(self) -> bool:
        """Whether the higher one may have learned from these patients, for all that can be told."""
        independence = self.higher.independence
        return independence is not None and independence.holds(self.index) is None

    @property
    def ahead(self) -> Scores | None:
        """The one that was shown to be better, if either."""
        return self.higher if self.p_value < ALPHA and not self.is_unfair else None


@dataclass(frozen=True)
class ComparedSet:
    """The labelled nodules at `within`, of which those at `index` were scored by all the models that are compared."""

    name: str
    cohort: ScoredCohort
    within: Array
    index: Array

    @property
    def data(self) -> Dataset:
        return self.cohort.labelled.data

    @property
    def heading(self) -> str:
        return self.name[:1].upper() + self.name[1:]

    def class_counts(self, index: Array) -> dict[str, int]:
        return {name: int(np.sum(self.data.labels[index] == c)) for c, name in enumerate(self.data.classes)}

    @cached_property
    def titles(self) -> dict[Scores, str]:
        return {one: title_of(one, self.within) for one in self.cohort.scores}

    @cached_property
    def complete(self) -> list[Scores]:
        return [one for one in self.cohort.scores if one.scored[self.index].all()]

    @cached_property
    def partial(self) -> dict[str, Scores]:
        """Those that scored only some of the common nodules, but enough to judge, by the name of that subset."""
        others = [one for one in self.cohort.scores if one not in self.complete]
        return {f"scored by {self.titles[one]}": one for one in others if is_enough(self.data, one.among(self.index))}

    @cached_property
    def subsets(self) -> dict[str, Sample]:
        """The common nodules come first. An entrant that lacks some of them meets the others on those that it has."""
        subsets = {COMMON: _sample(self.complete, self.index)}
        for name, guest in self.partial.items():
            present = [one for one in self.cohort.scores if one is guest or one in self.complete]
            subsets[name] = _sample(present, guest.among(self.index))
        return subsets

    @cached_property
    def own(self) -> dict[Scores, Figures]:
        """If the models scored different nodules, each one's figures on all of its own, as `evaluate` gives them."""
        indexes = {one: one.among(self.within) for one in self.cohort.scores if one.entrant.saved}
        indexes = {one: index for one, index in indexes.items() if is_enough(self.data, index)}
        if all(np.array_equal(index, self.index) for index in indexes.values()):
            return {}
        return {one: figures_of(one, index) for one, index in indexes.items()}

    @cached_property
    def pairs(self) -> list[Pair]:
        """Each pair is tested once, and all the pairs of a set are one family, whichever subset they are in."""
        wanted = [(COMMON, *pair) for pair in itertools.combinations(self.complete, 2)]
        wanted += [(name, one, guest) for name, guest in self.partial.items() for one in self.complete]
        pairs = []
        for subset, first, second in wanted:
            index = self.subsets[subset].index
            labels, patients = self.data.labels[index], self.data.patients[index]
            difference = auc_difference(labels, patients, first.probability[index], second.probability[index])
            pairs.append(Pair(subset, index, first, second, difference, len(wanted)))
        return pairs

    @cached_property
    def groups(self) -> dict[str, dict[str, Sample]]:
        """By the heading of each column of ``--by``, and then by group."""
        return {heading: self._groups(names) for heading, names in self.cohort.labelled.groups.items()}

    def _groups(self, names: Array) -> dict[str, Sample]:
        groups = {}
        for name in in_order(names[self.index].tolist()):
            index = self.index[names[self.index] == name]
            present = self.complete if is_enough(self.data, index) else []
            with_line = fewest_patients(self.data, index) >= MIN_CALIBRATION_PATIENTS
            groups[name or NOT_GIVEN] = _sample(present, index, with_line=with_line)
        return groups


def _sample(present: Sequence[Scores], index: Array, *, with_line: bool = True) -> Sample:
    return Sample(index, {one: figures_of(one, index, with_line=with_line) for one in present})


def common_nodules(cohort: ScoredCohort) -> Array:
    """The labelled nodules that all the user's models scored. A baseline never takes a nodule from them.

    The models join from the widest to the narrowest, and one that would leave too few to judge is set aside.
    """
    known = cohort.known
    models = [one for one in cohort.scores if one.entrant.saved]
    models.sort(key=lambda one: (-fewest_patients(one.data, one.among(known)), -len(one.among(known))))
    common = models[0].among(known)
    for one in models[1:]:
        if is_enough(cohort.labelled.data, one.among(common)):
            common = one.among(common)
    return common


def compared_sets(cohort: ScoredCohort, common: Array) -> dict[str, ComparedSet]:
    """All the nodules, the user's own sets, and the patients that no model has seen, where each has enough.

    The held-out sets come first, and the first set is the main one.
    """
    labelled, known = cohort.labelled, cohort.known
    seen = np.any([one.independence.seen for one in cohort.scores if one.independence], axis=0)
    sets = {ALL: ComparedSet(ALL, cohort, known, common)}
    for name, within in judged_parts(labelled, known, seen[known]).items():
        index = np.intersect1d(within, common)
        is_new = not any(np.array_equal(within, other.within) for other in sets.values())
        if is_new and is_enough(labelled.data, index):
            sets[name] = ComparedSet(name, cohort, within, index)
    return {name: sets[name] for name in (*held_out_sets(labelled, sets), *sets)}
