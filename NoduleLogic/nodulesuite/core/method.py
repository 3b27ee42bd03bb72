"""How a method declares itself to the registry."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodulesuite.core.analysis import Analysis
from nodulesuite.core.columns import Column
from nodulesuite.core.comparator import Comparator
from nodulesuite.core.feature_set import FeatureSet


@dataclass(frozen=True, kw_only=True)
class Method:
    """All that the rest of the library knows of one method."""

    name: str
    """Also the ``kind`` of the model folders that it applies, and its key in ``run.json``."""
    title: str
    module: str
    """The word of ``--only`` that runs it."""
    analysis: type[Analysis]
    columns: Sequence[Column] = ()
    """Every column that it can give, for the manual."""
    shipped_model: Path | None = None
    needs_model: bool = False
    """Whether it runs only when the user gives a model of its kind."""
    feature_sets: Mapping[str, FeatureSet] = field(default_factory=dict)
    """By the name that ``features --set`` takes."""
    comparator: Comparator | None = None
    """If given, `compare` shows the method beside the user's models."""
