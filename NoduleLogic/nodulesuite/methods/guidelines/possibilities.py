"""Trying a table on everything that is still possible, to learn which unknowns change its verdict."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from nodulesuite.methods.guidelines.table import Verdict

T = TypeVar("T")


@dataclass(frozen=True)
class Question(Generic[T]):
    """Something unknown. `answers` gives the words for each value that it may have, with the leading one first.

    `topic` identifies it, and completes "Confirm ...". Where answers have `signs` that a reader can look for, those are
    named in its place. `settled_by` names findings.
    """

    topic: str
    text: str
    answers: Mapping[T, str]
    settled_by: tuple[str, ...] = ()
    of_scan: bool = False
    signs: Mapping[T, str] = field(default_factory=dict)


@dataclass
class Assumptions:
    """One way in which things may be: the `chosen` answers by topic, and the leading answer to any other question.

    `asked` collects the questions that have more than one answer, in the order in which the table came to them.
    """

    chosen: Mapping[str, object] = field(default_factory=dict)
    asked: dict[str, Question[Any]] = field(default_factory=dict)

    def answer(self, question: Question[T]) -> T:
        answers = list(question.answers)
        if len(answers) > 1:
            self.asked.setdefault(question.topic, question)
        return next((one for one in answers if one == self.chosen.get(question.topic, answers[0])), answers[0])


@dataclass(frozen=True)
class Possibilities:
    """The `lead` follows from the leading answers. `deciding` holds, by topic, the questions that change a verdict."""

    lead: Verdict
    verdicts: frozenset[Verdict]
    deciding: Mapping[str, Question[Any]]


def explore(judge: Callable[[Assumptions], Verdict], chosen: Mapping[str, object] | None = None) -> Possibilities:
    """Follow each answer to each question that the table asks. One that it never reaches costs nothing."""
    assumptions = Assumptions(chosen or {})
    lead = judge(assumptions)
    return _branched(judge, assumptions, lead)


def _branched(judge: Callable[[Assumptions], Verdict], assumptions: Assumptions, lead: Verdict) -> Possibilities:
    """The `assumptions` have been judged, which gave the `lead`."""
    question = next((one for topic, one in assumptions.asked.items() if topic not in assumptions.chosen), None)
    if question is None:
        return Possibilities(lead, frozenset([lead]), {})
    leading, *others = ({**assumptions.chosen, question.topic: answer} for answer in question.answers)
    # The leading answer was assumed already, so choosing it changes nothing.
    branches = [_branched(judge, Assumptions(leading, assumptions.asked), lead)]
    branches += [explore(judge, chosen) for chosen in others]
    deciding = {}
    if len({(branch.lead.categories, frozenset(one.categories for one in branch.verdicts)) for branch in branches}) > 1:
        deciding[question.topic] = question
    for branch in branches:
        for topic, later in branch.deciding.items():
            deciding.setdefault(topic, later)
    return Possibilities(lead, frozenset().union(*(branch.verdicts for branch in branches)), deciding)
