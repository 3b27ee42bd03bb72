"""Rules in plain words, with a nodule's own values beside their thresholds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from nodulesuite.core.display import signed
from nodulesuite.methods.rules.ruleset import Condition, RuleSet, Values
from nodulesuite.radiomics.names import CLASSES
from nodulesuite.radiomics.wording import feature_in_words


class ExplainedCondition(TypedDict):
    title: str
    needs: str
    value: str
    met: bool | None


class ExplainedRule(TypedDict):
    """A rule or a linear term, in words, with what it added to one nodule's score. None stands for unknown."""

    name: str
    fired: bool | None
    coefficient: float
    contribution: float | None
    conditions: list[ExplainedCondition]
    note: str


class RulesDetails(TypedDict):
    intercept: float
    rules: list[ExplainedRule]


def contribution(rule: ExplainedRule) -> str:
    """What a term added to the score, as a table shows it."""
    if rule["contribution"] is None:
        return f"0 or {signed(rule['coefficient'])}" if rule["name"].startswith("Rule") else "unknown"
    return signed(rule["contribution"]) if rule["fired"] else "0"


@dataclass(frozen=True)
class Term:
    """How to speak of one feature."""

    title: str
    unit: str = ""
    yes_no: bool = False

    def amount(self, value: float | None, *, beside: tuple[float, ...] = ()) -> str:
        """With as many digits as it takes to tell the value from the limits `beside` it."""
        if value is None:
            return "unknown"
        if self.yes_no:
            return "yes" if value else "no"
        for digits in range(max(4, len(f"{abs(value):.0f}")), 18):
            shown = float(f"{value:.{digits}g}")
            if all((shown > x, shown < x) == (value > x, value < x) for x in beside):
                break
        return f"{shown:.{digits}g} {self.unit}".strip()

    def needs(self, condition: Condition) -> str:
        if self.yes_no:
            return "present" if condition.holds(1) else "absent"
        limits = [
            f"{word} {limit:.10g}"
            for word, limit in (("above", condition.above), ("at most", condition.at_most))
            if limit is not None
        ]
        return f"{' and '.join(limits)} {self.unit}".strip()


def describe_feature(name: str) -> Term:
    """For a PyRadiomics name, words and a unit; any other name stays as it is."""
    image, kind, feature = (*name.split("_", 2), "", "")[:3]
    if kind not in CLASSES or not feature:
        return Term(name)
    title = f"{feature_in_words(name)} ({kind} {feature})"
    return Term(title, _unit(kind, feature) if image == "original" else "")


def _unit(kind: str, feature: str) -> str:
    if kind == "shape" and re.search("Length|Diameter", feature):
        return "mm"
    if kind == "shape" and feature.endswith("Volume"):
        return "mm³"
    return "HU" if kind == "firstorder" and re.search("Percentile|Range|M(ean|edian|aximum|inimum)", feature) else ""


def explain(ruleset: RuleSet, terms: Mapping[str, Term], values: Values) -> list[ExplainedRule]:
    """Each term of the rule set in words, with a nodule's `values` and what the term added to its score."""
    explained: list[ExplainedRule] = []
    for number, rule in enumerate(ruleset.rules, 1):
        fired = rule.fires(values)
        conditions: list[ExplainedCondition] = [
            {
                "title": terms[condition.feature].title,
                "needs": terms[condition.feature].needs(condition),
                "value": terms[condition.feature].amount(values[condition.feature], beside=tuple(condition.limits)),
                "met": condition.holds(values[condition.feature]),
            }
            for condition in rule.conditions
        ]
        explained.append(
            {
                "name": f"Rule {number}",
                "fired": fired,
                "coefficient": rule.coefficient,
                "contribution": None if fired is None else rule.coefficient if fired else 0.0,
                "conditions": conditions,
                "note": rule.note,
            }
        )
    for linear in ruleset.linear:
        term, value = terms[linear.feature], values[linear.feature]
        text = f"for each unit above {linear.centre:.4g} (within {linear.low:.4g} to {linear.high:.4g})"
        known = None if value is None else True
        explained.append(
            {
                "name": "Linear term",
                "fired": known,
                "coefficient": linear.coefficient,
                "contribution": None if value is None else linear.contribution(value),
                "conditions": [{"title": term.title, "needs": text, "value": term.amount(value), "met": known}],
                "note": "",
            }
        )
    return explained
