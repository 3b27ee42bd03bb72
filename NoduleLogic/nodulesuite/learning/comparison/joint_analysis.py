"""Several models as one analysis, so that each scan is read once for them all."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from nodulesuite.core.analysis import (
    OUT_OF_SCOPE,
    Analyses,
    Analysis,
    Failure,
    Outcome,
    ScanOutcome,
    Wanted,
    fields_of,
    margin_of,
    needs_radiomics,
)
from nodulesuite.core.columns import MEASURED, PLACE, Cell
from nodulesuite.core.comparator import UNKNOWN_FINDINGS, Comparator
from nodulesuite.core.scan import Scan
from nodulesuite.core.segments import FAILED
from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.learning.data.scope_reasons import reasons_of, with_first_reason

ANSWERS = "answers"


class Answer(TypedDict, total=False):
    """What one model made of one nodule: the `probabilities` of its classes, or else the `reason` for none."""

    probabilities: list[float]
    reason: str
    failure: str
    details: Mapping[str, object]
    """The `Outcome.details` of a nodule that it scored."""
    outside: list[str]
    """Why the nodule is outside the model's scope."""
    lacks: list[str]
    range: list[float]
    """These two are as a `Comparator` declares them."""


@dataclass(frozen=True)
class Member:
    analysis: Analysis
    comparator: Comparator | None = None

    def answer(self, outcome: Outcome | Failure, known: Mapping[str, Cell]) -> Answer:
        if isinstance(outcome, Failure):
            return {"reason": FAILED.capitalize(), "failure": outcome.message}
        row = {**known, **outcome.values}
        answer: Answer = {"outside": reasons_of(row)}
        found = self.analysis.probabilities(row)
        if not isinstance(found, str):
            return answer | {"probabilities": found, "details": outcome.details}
        answer["reason"] = with_first_reason(found, answer["outside"]) if found == OUT_OF_SCOPE else found
        if self.comparator and found == UNKNOWN_FINDINGS:
            answer["lacks"] = self.comparator.lacks(row)
            answer["range"] = [float(end) for end in map(row.get, self.comparator.range_columns) if end is not None]
        return answer


@dataclass(kw_only=True)
class JointAnalysis(Analysis):
    """It has no columns. Each nodule's details hold its members' `ANSWERS`, so one's failure costs no other its own."""

    members: Mapping[str, Member]
    reads = tuple(column.name for column in (*MEASURED, *PLACE))

    def __post_init__(self) -> None:
        self.analyses: Analyses = {name: member.analysis for name, member in self.members.items()}
        self.needs_radiomics = needs_radiomics(self.analyses)

    @property
    def margin(self) -> Margin:
        return margin_of(self.analyses)

    @property
    def findings(self) -> Mapping[str, Field]:
        return fields_of(self.analyses)

    @property
    def seconds_per_nodule(self) -> float:
        return sum(analysis.seconds_per_nodule for analysis in self.analyses.values())

    def settings(self) -> dict[str, object]:
        return {name: analysis.identity for name, analysis in self.analyses.items()}

    def run(self, scan: Scan, wanted: Wanted) -> ScanOutcome:
        answers: dict[Nodule, dict[str, Answer]] = {nodule: {} for nodule in wanted}
        for name, member in self.members.items():
            reads = member.analysis.reads
            own = {nodule: {read: known.get(read) for read in reads} for nodule, known in wanted.items()}
            outcomes = member.analysis.run(scan, own).nodules
            for nodule, known in wanted.items():
                answers[nodule][name] = member.answer(outcomes[nodule], known)
        # With a fault, a resumed run tries the scan again.
        failures = (one["failure"] for found in answers.values() for one in found.values() if "failure" in one)
        joined = {nodule: Outcome(details={ANSWERS: answers[nodule]}) for nodule in wanted}
        return ScanOutcome(joined, fault=next(failures, ""))
