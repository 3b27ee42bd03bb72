"""A batch's table, read back for a panel. There is no Qt here."""

from typing import Protocol

from nodulesuite.core.columns import FIRST_COLUMNS, SEGMENT_ID, Cells
from nodulesuite.core.display import ShownRow
from nodulesuite.core.naming import Naming
from nodulesuite.imaging.findings import parse_number
from nodulesuite.methods.guidelines.method import BY_WORD
from nodulesuite.methods.habitat.columns import CLASS
from nodulesuite.methods.registry import METHODS
from nodulesuite.panels.listing import ListCell
from nodulesuite.running.provenance import RunRecord, named_runs

# Those whose text may look like a number: ids and names, categories, and the classes of a user's labels.
TEXT_COLUMNS = frozenset(
    [
        *(column.name for column in (*FIRST_COLUMNS, SEGMENT_ID, CLASS)),
        *(one.column for one in BY_WORD.values()),
        *("features_class", "features_unknown"),
    ]
)


class Summariser(Protocol):
    """A panel, as far as it says what to show of a row."""

    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]: ...

    def model_cells(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]: ...


def models_side_by_side(run: RunRecord, module: str) -> list[tuple[Naming, RunRecord]]:
    """The module's models that ran beside others of their kind."""
    kinds = [name for name, method in METHODS.items() if method.module == module]
    return [(naming, alone) for naming, alone in named_runs(run) if naming.kind in kinds]


def cells_of(row: dict[str, str], run: RunRecord, module: str, panel: Summariser) -> dict[str, ListCell]:
    """A row's cells by heading. Where several models of one kind ran, each heading begins with its model's name."""
    several = models_side_by_side(run, module)
    cells = panel.summarise(with_numbers(row), run) if several or module in run["settings"] else {}
    for naming, alone in several:
        own = panel.model_cells(with_numbers(naming.own_row(row)), alone)
        cells |= {naming.heading(heading): cell for heading, cell in own.items()}
    return cells


def with_numbers(row: dict[str, str]) -> Cells:
    """A row as it was before it was written. A blank cell is None."""
    numbers = {name: parse_number(text) for name, text in row.items() if name not in TEXT_COLUMNS}
    return {name: text or None if numbers.get(name) is None else numbers[name] for name, text in row.items()}
