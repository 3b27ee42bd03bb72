"""The list of methods. They run in this order, so each can read the columns of those before it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import Field

from nodulesuite.core.columns import FIRST_COLUMNS, MEASURED, OF_OUTLINE
from nodulesuite.core.feature_set import NAMED_SETS
from nodulesuite.core.method import Method
from nodulesuite.core.options import Option, options_of
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.methods.brock.method import BROCK
from nodulesuite.methods.features.method import FEATURES
from nodulesuite.methods.growth.method import GROWTH, TIMELINE
from nodulesuite.methods.guidelines.method import GUIDELINES
from nodulesuite.methods.habitat.method import HABITAT
from nodulesuite.methods.risk.method import RISK
from nodulesuite.methods.rules.method import RULES
from nodulesuite.methods.slicegraph.method import SLICEGRAPH

METHODS: dict[str, Method] = {}


def modules() -> tuple[str, ...]:
    """The words that ``--only`` takes."""
    return tuple(dict.fromkeys(method.module for method in METHODS.values()))


def analysis_options() -> list[Option]:
    return [one for method in METHODS.values() for one in options_of(method.analysis)]


def trainable() -> dict[str, TrainableMethod]:
    return {name: method for name, method in METHODS.items() if isinstance(method, TrainableMethod)}


@contextmanager
def registered(method: Method) -> Iterator[None]:
    """Add a method for the length of a block, to try it out."""
    _add(method)
    try:
        yield
    finally:
        del METHODS[method.name]
        for name in method.feature_sets:
            del NAMED_SETS[name]


def _add(method: Method) -> None:
    """A misspelt name in `reads` would pass for a blank cell, and a repeated one would hide another's."""
    columns = {one.name for one in (*FIRST_COLUMNS, *MEASURED, *OF_OUTLINE)}
    for earlier in METHODS.values():
        columns |= {one.name for one in earlier.columns}
    taken = {*METHODS, *columns, *(one.name for one in analysis_options())}
    own = {method.name, *(one.name for one in method.columns), *(one.name for one in options_of(method.analysis))}
    if repeated := own & taken:
        raise ValueError(f"{method.name} declares {sorted(repeated)}, as another method does")
    for earlier in METHODS.values():
        columns |= {one.name for one in earlier.analysis.table.columns} if earlier.analysis.table else set()
    if unknown := set(method.analysis.reads) - columns:
        raise ValueError(f"{method.name} reads {sorted(unknown)}, which no method before it declares")
    if any(isinstance(value, Field) for value in vars(method.analysis).values()):
        raise ValueError(f"{method.name}'s analysis has options, so it needs @dataclass(kw_only=True)")
    METHODS[method.name] = method
    NAMED_SETS.update(method.feature_sets)


for _method in (RISK, BROCK, GROWTH, GUIDELINES, HABITAT, TIMELINE, RULES, SLICEGRAPH, FEATURES):
    _add(_method)
