"""The way from the rows of a cohort file to each analysed set, counted so that it adds up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.data.source import EXCLUDED_LABEL, NO_LABEL


@dataclass(frozen=True)
class Tally:
    """`classes` counts the nodules that have each label."""

    nodules: int
    patients: int
    classes: dict[str, int]

    @classmethod
    def of(cls, nodules: Sequence[CohortNodule], classes: Sequence[str] = ()) -> "Tally":
        labels = Counter(nodule.label for nodule in nodules)
        return cls(len(nodules), len({nodule.patient for nodule in nodules}), {name: labels[name] for name in classes})


@dataclass(frozen=True)
class Exclusion:
    """`patients_lost` counts those whose last nodule went for this reason, so that each patient is lost only once."""

    nodules: int
    patients_lost: int


@dataclass(frozen=True)
class Flow:
    """What is `given`, less what is `left_out`, is `analysed`, and that is divided into the `sets`."""

    rows: int
    given: Tally
    left_out: dict[str, Exclusion]
    analysed: Tally
    sets: dict[str, Tally]

    @classmethod
    def of(cls, nodules: Sequence[CohortNodule], classes: Sequence[str], set_order: Sequence[str] = ()) -> "Flow":
        """The sets in `set_order` come first."""
        reasons = {nodule.left_out for nodule in nodules} - {""}
        remaining, left_out = list(nodules), {}
        for reason in sorted(reasons, key=lambda reason: (reason != NO_LABEL, reason != EXCLUDED_LABEL, reason)):
            before = Tally.of(remaining)
            remaining = [nodule for nodule in remaining if nodule.left_out != reason]
            after = Tally.of(remaining)
            left_out[reason] = Exclusion(before.nodules - after.nodules, before.patients - after.patients)
        used = {nodule.set for nodule in remaining}
        names = [*(name for name in set_order if name in used), *sorted(used - set(set_order))]
        sets = {name: Tally.of([nodule for nodule in remaining if nodule.set == name], classes) for name in names}
        rows = len({nodule.row for nodule in nodules})
        return cls(rows, Tally.of(nodules), left_out, Tally.of(remaining, classes), sets)

    @property
    def excluded(self) -> Exclusion:
        return Exclusion(self.given.nodules - self.analysed.nodules, self.given.patients - self.analysed.patients)

    @property
    def shares_patients(self) -> bool:
        """Whether a patient is in several sets, which only an evaluation allows."""
        return sum(tally.patients for tally in self.sets.values()) > self.analysed.patients


def set_title(name: str) -> str:
    return f"{name[:1].upper()}{name[1:]} set"
