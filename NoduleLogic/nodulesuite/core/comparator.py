"""How a published equation declares that `compare` shows it beside the user's models."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from nodulesuite.core.columns import Cell

UNKNOWN_FINDINGS = "Unknown findings"


@dataclass(frozen=True, kw_only=True)
class Comparator:
    """Its method's analysis needs no model folder, and gives `probabilities` of benign and of malignant."""

    name: str
    predicts: str
    about: str
    """For the report's methods: where it and its `threshold` come from."""
    threshold: float
    range_columns: tuple[str, str]
    """The columns of the lowest and the highest probability that a nodule's unknown findings allow."""
    lacks: Callable[[Mapping[str, Cell]], list[str]]
    """From a row of results, the cohort's columns that would settle its probability."""
