"""Whether a cohort has enough events for its model, or for a precise validation.

Riley et al., Stat Med 2019;38:1276, give the least size for a regression on two classes. Van der Ploeg et al., BMC Med
Res Methodol 2014;14:137, found flexible models far hungrier. Collins et al., Stat Med 2016;35:214, give the least for a
validation. One patient's nodules are not independent, so every limit is held against patients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nodulesuite.cohorts.forecast import counted
from nodulesuite.core.display import MISSING
from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.manuscript.record import ModelSize
from nodulesuite.reports.document import Table

RULE_OF_TEN, FLEXIBLE_EVENTS, VALIDATION_EVENTS = 10, 200, 100
# Nagelkerke's R² of a model that is not yet known: a strong one, and a weak one.
STRONG, WEAK = 0.5, 0.15
SHRINKAGE, OPTIMISM, MARGIN = 0.9, 0.05, 0.05
Verdict = Literal["too small", "doubtful", "enough"]
TRAINING_NOTE = (
    "Events are the cases of the class with the fewest patients. Candidates are all predictors on offer before any "
    "step that looked at the labels; choosing among them uses up the data too, so the verdict rests on them. The "
    f"criteria of Riley et al. (2019) ask for a shrinkage of {SHRINKAGE} or more, an optimism in R² of {OPTIMISM} or "
    f"less, and the share of events within {MARGIN}. They are worked out after the fact, for a strong model "
    f"(Nagelkerke's R² {STRONG}) and a weak one ({WEAK}). They and the rule of ten events per predictor are for "
    "regression. For trees and terms mined from them, support vector machines and networks they are only a "
    "floor: in the simulations of "
    f"van der Ploeg et al. (2014), flexible models were still unstable at {FLEXIBLE_EVENTS} events per predictor."
)


@dataclass(frozen=True)
class Events:
    """A set, and its class with the fewest patients."""

    nodules: int
    patients: int
    class_count: int
    rarer_class: str
    event_nodules: int
    event_patients: int

    @classmethod
    def of(cls, nodules: Sequence[CohortNodule], classes: Sequence[str]) -> "Events":
        members = {name: [nodule.patient for nodule in nodules if nodule.label == name] for name in classes}
        rarer = min(reversed(classes), key=lambda name: (len(set(members[name])), len(members[name])))
        patients = len({nodule.patient for nodule in nodules})
        return cls(len(nodules), patients, len(classes), rarer, len(members[rarer]), len(set(members[rarer])))

    @property
    def text(self) -> str:
        nodules = counted(self.event_nodules, "nodule")
        return f"{counted(self.event_patients, 'patient')} ({nodules}) labelled '{self.rarer_class}'"


@dataclass(frozen=True)
class Adequacy:
    """One model against its training set. Riley's numbers of patients are None where the criteria do not apply."""

    model: ModelSize
    events_per_candidate: float | None
    events_per_final: float | None
    """Both count patients. With more than two classes, a predictor counts once for each class but one."""
    patients_needed_if_strong: int | None
    patients_needed_if_weak: int | None
    verdict: Verdict
    statement: str


def riley_criteria(parameters: int, prevalence: float, nagelkerke: float) -> tuple[int, int, int]:
    """The least size by each criterion: for shrinkage, for optimism in R², and for the share of events."""
    greatest = 1 - (prevalence**prevalence * (1 - prevalence) ** (1 - prevalence)) ** 2
    cox_snell = nagelkerke * greatest

    def size(shrinkage: float) -> int:
        return math.ceil(parameters / ((shrinkage - 1) * math.log(1 - cox_snell / shrinkage)))

    for_share = math.ceil((1.96 / MARGIN) ** 2 * prevalence * (1 - prevalence))
    return size(SHRINKAGE), size(cox_snell / (cox_snell + OPTIMISM * greatest)), for_share


def adequacy(model: ModelSize, events: Events) -> Adequacy:
    per_candidate, per_final = (_per(events.event_patients, count, events) for count in (model.candidates, model.final))
    strong = weak = None
    if model.candidates and events.class_count == 2:
        share = events.event_nodules / events.nodules
        strong, weak = (riley_criteria(model.candidates, share, power) for power in (STRONG, WEAK))
    if per_candidate is None:
        verdict, reason = _without_candidates(events)
    else:
        verdict, reason = _with_candidates(model, events, per_candidate, strong, weak)
    opening = {
        "too small": "The cohort is too small for this model.",
        "doubtful": "The cohort may be too small for this model.",
        "enough": "The cohort is large enough for this model.",
    }[verdict]
    statement = f"{opening} {reason}"
    if verdict == "too small":
        statement += " Another sample of patients may well give another model; call it exploratory."
    needed = (max(criteria) if criteria else None for criteria in (strong, weak))
    return Adequacy(model, per_candidate, per_final, next(needed), next(needed), verdict, statement)


def _per(count: int, predictors: int | None, events: Events) -> float | None:
    return count / (predictors * (events.class_count - 1)) if predictors else None


def _without_candidates(events: Events) -> tuple[Verdict, str]:
    reason = f"Its training set has {events.text}, and no formula gives the size that it needs."
    if events.event_patients >= FLEXIBLE_EVENTS:
        return "doubtful", f"{reason} Only a test on other patients can tell."
    return "too small", f"{reason} Flexible models can need over {FLEXIBLE_EVENTS} events for a single predictor."


def _with_candidates(
    model: ModelSize, events: Events, ratio: float, strong: Sequence[int] | None, weak: Sequence[int] | None
) -> tuple[Verdict, str]:
    """It is too small if it would overfit even as a strong model, and enough only if it would not as a weak one."""
    each = "each" if events.class_count == 2 else f"for each of their {events.class_count - 1} coefficients"
    candidates = counted(model.candidates or 0, "candidate predictor")
    sentences = [f"It has {events.text} for {candidates}: {ratio_text(ratio)} {each}, where the rule of thumb is ten."]
    verdict: Verdict = "too small" if ratio < RULE_OF_TEN else "enough"
    if strong and weak:
        sentences.append(
            f"Riley's criteria ask for {max(strong)} patients in all if the model is strong, and {max(weak)} if it is "
            f"weak; the training set has {events.patients}."
        )
        if events.patients < max(strong[:2]):
            verdict = "too small"
        elif events.patients < max(weak) or ratio < RULE_OF_TEN:
            verdict = "doubtful"
    elif verdict == "enough":
        verdict = "doubtful"
        sentences.append("That rule is a rough one, and the criteria used for two classes do not apply.")
    if model.family != "regression" and verdict != "too small" and ratio < FLEXIBLE_EVENTS:
        verdict = "doubtful"
        sentences.append("This kind of model can need ten times as many events as a regression.")
    return verdict, " ".join(sentences)


def ratio_text(ratio: float | None) -> str:
    """Rounded down, so that 9.96 is not shown as the 10 that it falls short of."""
    if ratio is None:
        return MISSING
    digits = 1 if ratio >= 1 else 2 if ratio >= 0.1 else 3
    return f"{math.floor(ratio * 10**digits + 1e-9) / 10**digits:.{digits}f}"


def adequacy_table(found: Sequence[Adequacy], events: Events) -> Table:
    def shown(count: int | None) -> str:
        return MISSING if count is None else str(count)

    def in_nodules(count: int | None) -> str:
        return ratio_text(_per(events.event_nodules, count, events))

    rows: dict[str, list[str]] = {
        f"Events: patients with a nodule labelled '{events.rarer_class}'": [str(events.event_patients)] * len(found),
        f"Events: nodules labelled '{events.rarer_class}'": [str(events.event_nodules)] * len(found),
        "Candidate predictors": [shown(one.model.candidates) for one in found],
        "Events per candidate, in patients": [ratio_text(one.events_per_candidate) for one in found],
        "Events per candidate, in nodules": [in_nodules(one.model.candidates) for one in found],
        "Predictors or terms in the final model": [shown(one.model.final) for one in found],
        "Events per final predictor, in patients": [ratio_text(one.events_per_final) for one in found],
        "Events per final predictor, in nodules": [in_nodules(one.model.final) for one in found],
        "Weights that each network learned": [shown(one.model.weights) for one in found],
        "Patients in the training set": [str(events.patients)] * len(found),
        "Patients needed by Riley's criteria, if strong": [shown(one.patients_needed_if_strong) for one in found],
        "Patients needed by Riley's criteria, if weak": [shown(one.patients_needed_if_weak) for one in found],
        "The cohort's size": [one.verdict for one in found],
    }
    filled = [[title, *cells] for title, cells in rows.items() if set(cells) != {MISSING}]
    return Table("Events per predictor", ["", *(one.model.title for one in found)], filled)


def validation_statement(title: str, events: Events) -> str:
    """`title` names a set that a model was judged on, in the middle of a sentence."""
    if events.event_patients >= VALIDATION_EVENTS:
        return f"The {title} has {events.text}, which meets the {VALIDATION_EVENTS} that are advised for a validation."
    return (
        f"The {title} has too few events for a precise validation: {events.text}, where at least "
        f"{VALIDATION_EVENTS} are advised (Collins et al. 2016). Read its intervals, and trust its calibration least."
    )
