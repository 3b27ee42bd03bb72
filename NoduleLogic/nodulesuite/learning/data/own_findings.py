"""Findings that only a user's own model knows: what kind each is, judged by the cells of its column."""

import math
from collections.abc import Iterable, Sequence

from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, YES_NO, Field, parse_number, plain_words

ANY_NUMBER = (-math.inf, math.inf)
# Values that say less than the others, so that some of the others may still be true.
VAGUE = {
    "subsolid": ("part-solid", "ground-glass"),
    "upper": ("RUL", "LUL"),
    "lower": ("RLL", "LLL"),
}


def choices_in(texts: Iterable[str]) -> list[str]:
    """The values of a column: yes and no, or its own words, or none if it holds numbers."""
    words = {plain_words(text): text for text in sorted(set(texts)) if plain_words(text) not in UNKNOWN_WORDS}
    if set(words) <= {*YES_NO, *YES_NO["yes"], *YES_NO["no"]}:
        return list(YES_NO)
    numeric = sum(parse_number(text) is not None for text in words.values()) > len(words) / 2
    return [] if numeric else list(words.values())


def field_of(name: str, choices: Sequence[str]) -> Field:
    """The finding called `name`. Unless it is one of ours, it has these `choices`, or without any is a number."""
    if name in FIELDS:
        return FIELDS[name]
    title = name.replace("_", " ").capitalize()
    if not choices:
        return Field(name, title, limits=ANY_NUMBER)
    return Field(name, title, YES_NO if list(choices) == list(YES_NO) else dict.fromkeys(choices, ()))
