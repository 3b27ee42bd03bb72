"""The form of a guideline's table: rows of conditions, of which the first that fits gives the verdict."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nodulesuite.methods.guidelines.terms import in_words

# A measurement that is None is unknown.
Value = str | float | None
# Every verdict that calls for work-up, or offers it, ranks at least this high.
WORK_UP_RANK = 7
# Every verdict that takes a nodule for benign, or lets it wait for a year, ranks lower than this.
EARLY_CT_RANK = 4


@dataclass(frozen=True)
class Verdict:
    """A category with its next step. `rank` orders verdicts, from 0 for the mildest to 10.

    One that is not `on_scale`, such as "not applicable", is never the end of a range. Where the table gives no
    verdict, `between` holds the mildest and the gravest that the reader might choose.
    """

    label: str
    rank: float
    next_step: str
    on_scale: bool = True
    between: tuple["Verdict", ...] = ()

    @property
    def mildest(self) -> "Verdict":
        return self.between[0] if self.between else self

    @property
    def gravest(self) -> "Verdict":
        return self.between[-1] if self.between else self

    @property
    def categories(self) -> tuple[str, ...]:
        """Its label, or the two between which it lies. Verdicts that differ only in their next step have the same."""
        return tuple(one.label for one in self.between or [self])


def undecided(mildest: Verdict, gravest: Verdict, decision: str, label: str = "undecided") -> Verdict:
    """For a case that the guideline leaves open, or whose rule we could not confirm.

    It ranks high, so that it is looked at, but below any work-up unless it is sure to need one.
    """
    rank = max(mildest.rank + 0.25, min(gravest.rank, WORK_UP_RANK) - 0.5)
    return Verdict(label, rank, decision, between=(mildest, gravest))


@dataclass(frozen=True)
class Span:
    """A condition on a number. Both ends are included, so the functions below move an open end by a hair."""

    words: str
    low: float = -math.inf
    high: float = math.inf
    or_unknown: bool = False

    def holds(self, value: Value) -> bool:
        return self.or_unknown if value is None else self.low <= float(value) <= self.high


def under(limit: float, *, or_unknown: bool = False) -> Span:
    return Span(f"under {limit:g}", high=math.nextafter(limit, -math.inf), or_unknown=or_unknown)


def up_to(limit: float) -> Span:
    return Span(f"up to {limit:g}", high=limit)


def at_least(limit: float) -> Span:
    return Span(f"at least {limit:g}", low=limit)


def over(limit: float) -> Span:
    return Span(f"over {limit:g}", low=math.nextafter(limit, math.inf))


def from_to_under(low: float, limit: float) -> Span:
    return Span(f"{low:g} to under {limit:g}", low, under(limit).high)


def from_to(low: float, high: float) -> Span:
    return Span(f"{low:g} to {high:g}", low, high)


@dataclass(frozen=True)
class OneOf:
    """A condition on a word. `name` stands for all the `values` in the manual."""

    values: tuple[str, ...]
    name: str = ""

    def holds(self, value: Value) -> bool:
        return value in self.values

    @property
    def words(self) -> str:
        each = [in_words(value) for value in self.values]
        return self.name or (", or " if any(" or " in one for one in each) else " or ").join(each)


@dataclass(frozen=True)
class Rule:
    """One row. Its `conditions` are keyed by the facts of a `Case`, and are tested in their order."""

    verdict: Verdict
    conditions: Mapping[str, Span | OneOf]


def row(verdict: Verdict, **conditions: Span | OneOf | str | tuple[str, ...]) -> Rule:
    return Rule(verdict, {fact: _condition(one) for fact, one in conditions.items()})


def _condition(given: Span | OneOf | str | tuple[str, ...]) -> Span | OneOf:
    if isinstance(given, str):
        return OneOf((given,))
    return OneOf(given) if isinstance(given, tuple) else given


def first_fitting(table: Sequence[Rule], fact: Callable[[str], Value]) -> Rule:
    """Each fact is asked for once, and only when a row comes to it."""
    known: dict[str, Value] = {}
    for rule in table:
        for name, condition in rule.conditions.items():
            if name not in known:
                known[name] = fact(name)
            if not condition.holds(known[name]):
                break
        else:
            return rule
    raise LookupError("No row of the guideline's table fits this nodule.")


@dataclass(frozen=True)
class Quantity:
    """How a fact that is a number is named and written."""

    name: str
    unit: str
    digits: int = 0

    def measured(self, value: Value) -> str:
        return f"{self.name} unknown" if value is None else f"{self.name} {self.amount(float(value))}"

    def amount(self, value: float) -> str:
        unit = self.unit.removesuffix("s") if value == 1 else self.unit
        return f"{value:.{self.digits}f}{unit}"

    def limited(self, span: Span) -> str:
        return f"{self.name} {span.words}{self.unit}" + (", or unknown" if span.or_unknown else "")
