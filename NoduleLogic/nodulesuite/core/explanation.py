"""What raised and lowered one nodule's result, as it is stored and as it is put into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NotRequired, TypedDict

from nodulesuite.radiomics.wording import feature_in_words

SHOWN_FEATURES = 10


class Explanation(TypedDict):
    """One nodule's SHAP `values`, which lead from `base` to its output, and a bar plot of them as a base64 PNG.

    `of` names that output. Results of earlier releases lack it.
    """

    of: NotRequired[str]
    base: float
    values: dict[str, float]
    png: str


@dataclass(frozen=True)
class Effect:
    """`feature` is the name that the model knows; it is empty for the sum of the features that are not shown."""

    feature: str
    words: str
    value: float


def largest_effects(values: Mapping[str, float]) -> list[Effect]:
    """The largest first, and then all the rest as one, so that the effects still add up to the whole."""
    names = sorted(values, key=lambda name: -abs(values[name]))
    effects = [Effect(name, feature_in_words(name), values[name]) for name in names[:SHOWN_FEATURES]]
    if rest := names[SHOWN_FEATURES:]:
        words = f"{len(rest)} other features" if len(rest) > 1 else feature_in_words(rest[0])
        effects.append(Effect("", words, sum(values[name] for name in rest)))
    return effects
