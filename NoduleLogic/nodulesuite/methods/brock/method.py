"""The Brock model's analysis and columns, and its entry in the registry."""

from collections.abc import Mapping

from nodulesuite.core.analysis import OUT_OF_SCOPE, Outcome
from nodulesuite.core.columns import Cell, Column, scope_column
from nodulesuite.core.comparator import UNKNOWN_FINDINGS, Comparator
from nodulesuite.core.display import ShownRow, between, withheld
from nodulesuite.core.method import Method
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.methods.brock.model import FINDINGS, OLDEST, SCOPE, YOUNGEST, brock_range
from nodulesuite.reports.document import Block, Paragraph
from nodulesuite.reports.sections import ReportedAnalysis

ABOUT = (
    "Brock probability: of cancer in a nodule found at the first screening CT of a current or former smoker aged 50 to "
    "75 (McWilliams et al. 2013). It needs the age; other unknown findings give a range."
)


def probability_range(row: ShownRow) -> str:
    if row.get("brock_probability_low") is None:
        return withheld(row, "brock_scope")
    return between(_percent(row["brock_probability_low"]), _percent(row["brock_probability_high"]))


def _percent(value: float) -> str:
    return "<0.1%" if value < 0.0005 else f"{value:.1%}" if value < 0.0995 else f"{value:.0%}"


COLUMNS = (
    Column(
        "brock_probability_low",
        "The lowest probability of cancer that the unknown findings allow. It is blank without the patient's age.",
        title="Brock probability",
        show=probability_range,
    ),
    Column("brock_probability_high", "The highest such probability. The two are equal when every finding is known."),
    Column("brock_unknown", "The findings that are missing."),
    scope_column("brock"),
)
RANGE_COLUMNS = ("brock_probability_low", "brock_probability_high")


def lacking_findings(row: Mapping[str, Cell]) -> list[str]:
    """If all are given and a range is left, the type is "subsolid", which may be part-solid or ground-glass."""
    low, high = map(row.get, RANGE_COLUMNS)
    unknown = str(row.get("brock_unknown") or "").split()
    return unknown if unknown or low == high else ["nodule_type"]


COMPARATOR = Comparator(
    name="Brock",
    predicts="cancer at a first screening CT",
    about=(
        "Brock is the full model with spiculation (McWilliams et al. 2013), as published. It scored only nodules whose "
        "findings were all given. Its threshold is 10%, from which the BTS guideline advises PET/CT."
    ),
    threshold=0.1,
    range_columns=RANGE_COLUMNS,
    lacks=lacking_findings,
)


class BrockAnalysis(ReportedAnalysis):
    def about(self) -> list[Block]:
        return [Paragraph(ABOUT)]

    @property
    def columns(self) -> list[Column]:
        return list(COLUMNS)

    def settings(self) -> dict[str, object]:
        return {"model": "full, with spiculation"} | super().settings()

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        """Only a nodule whose findings leave no range has a probability that can be judged."""
        low, high = map(row.get, RANGE_COLUMNS)
        if low is None:
            return OUT_OF_SCOPE if row.get("brock_scope") else UNKNOWN_FINDINGS
        return [1 - float(low), float(low)] if low == high else UNKNOWN_FINDINGS

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        outcome = Outcome({"brock_unknown": " ".join(name for name in FINDINGS if name not in nodule.findings)})
        if "age" not in nodule.findings:
            return outcome
        measured = measure(nodule)
        verdict = SCOPE.judge(measured, nodule.findings)
        if not YOUNGEST <= (age := int(float(nodule.findings["age"]))) <= OLDEST:
            verdict = verdict.but([f"aged {age}, not {YOUNGEST} to {OLDEST}"])
        outcome.values["brock_scope"] = str(verdict)
        outcome.notes = verdict.notes("Brock probability", ignore_scope=self.ignore_scope)
        if not verdict.withholds(ignore_scope=self.ignore_scope):
            low, high = brock_range(measured.long_axis_mm, nodule.findings)
            outcome.values |= {"brock_probability_low": low, "brock_probability_high": high}
        return outcome


BROCK = Method(
    name="brock", title="The Brock model", module="risk", analysis=BrockAnalysis, columns=COLUMNS, comparator=COMPARATOR
)
