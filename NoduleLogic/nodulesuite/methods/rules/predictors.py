"""Findings as numbers that rules can test, and how a model describes the findings it needs."""

from collections.abc import Iterable, Mapping

from nodulesuite.imaging.findings import YES_NO, Field, Findings
from nodulesuite.learning.data.own_findings import VAGUE, choices_in, field_of
from nodulesuite.methods.rules.wording import Term

# Findings that are predictors whenever a cohort has them: the paper's, and the usual clinical ones.
USUAL = (
    *("spiculation", "pleural_indentation", "nodule_type", "lobe", "age", "sex", "family_history", "emphysema"),
    *("lobulation", "clear_margin", "pleural_tag", "air_bronchogram", "vessel_change", "bubble_lucency"),
)
# What an estimated type could be: it may be wrong by one class. Tables of release 0.1.0 also estimate "subsolid".
ESTIMATED_TYPES = VAGUE | {
    "solid": ("solid", "part-solid"),
    "part-solid": ("solid", "part-solid", "ground-glass"),
    "ground-glass": ("part-solid", "ground-glass"),
}


def field_from_values(name: str, texts: Iterable[str]) -> Field:
    """The kind of finding that a column holds: yes or no, a number, or one of its words."""
    return field_of(name, list(YES_NO) if name in USUAL else choices_in(texts))


def terms_of(field: Field) -> dict[str, Term]:
    """A choice becomes one yes-or-no predictor for each value, called ``name=value``."""
    title = field.name.replace("_", " ")
    if field.limits or list(field.choices) == list(YES_NO):
        return {field.name: Term(title, yes_no=not field.limits)}
    return {
        f"{field.name}={value}": Term(f"{title} {value}", yes_no=True) for value in field.choices if value not in VAGUE
    }


def encode(
    fields: Mapping[str, Field], findings: Findings, *, type_is_estimated: bool = False
) -> dict[str, float | None]:
    """Each predictor's value; None where the finding is unknown."""
    values: dict[str, float | None] = {}
    for name, field in fields.items():
        value = field.parse(str(findings.get(name, "")))
        vague = ESTIMATED_TYPES if type_is_estimated and name == "nodule_type" else VAGUE
        for predictor in terms_of(field):
            wanted = predictor.partition("=")[2] or "yes"
            if value is None or wanted in vague.get(str(value), ()):
                values[predictor] = None
            else:
                values[predictor] = float(value) if field.limits else float(value == wanted)
    return values
