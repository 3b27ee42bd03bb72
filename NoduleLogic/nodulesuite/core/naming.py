"""The name under which a model's results stand when a run has several models of its kind.

An analysis never sees that name. Its columns are renamed on their way into a row, and whatever shows its results is
given the row as it would be had the model run alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from nodulesuite.core.columns import Column
from nodulesuite.core.display import ShownRow
from nodulesuite.core.folder import ModelSummary

T = TypeVar("T")


@dataclass(frozen=True)
class Naming:
    """The default is that of a model that is the only one of its kind, and changes nothing."""

    kind: str = ""
    name: str = ""
    """What the reader sees. No other model of this kind in the run has it."""
    prefix: str = ""
    """What the names of its columns begin with, such as ``mine_``."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The name of each of its columns in the table, by the name that the method gives it."""

    def __bool__(self) -> bool:
        return bool(self.prefix)

    @classmethod
    def of(cls, model: ModelSummary) -> "Naming":
        """From a model's entry in ``run.json``."""
        if "prefix" not in model:
            return cls()
        return cls(model["kind"], model["name"], model["prefix"], model["columns"])

    def recorded(self, model: ModelSummary) -> ModelSummary:
        """The model's entry in ``run.json``."""
        return {**model, "name": self.name, "prefix": self.prefix, "columns": dict(self.columns)} if self else model

    @property
    def key(self) -> str:
        """It stands in place of the kind in a run's analyses, in ``run.json`` and in a nodule's details."""
        return self.prefix + self.kind

    @property
    def title(self) -> str:
        return f"{self.kind.capitalize()} model '{self.name}'"

    def heading(self, text: str) -> str:
        """A heading that says whose it is. A blank one stays blank."""
        return f"{self.name}: {text}" if self and text else text

    def note(self, sentence: str) -> str:
        return f"{self.title}: {sentence}" if self and sentence else sentence

    def column(self, own: Column) -> Column:
        """One of the analysis's columns as the table has it."""
        if not self:
            return own
        return replace(
            own,
            name=self.prefix + own.name,
            meaning=self.note(own.meaning),
            title=self.heading(own.title),
            histogram=self.heading(own.histogram),
            show=partial(self._text, own) if own.show else None,
        )

    def renamed(self, by_column: Mapping[str, T]) -> dict[str, T]:
        """A cell that is no column of the table, but serves `evaluate`, gets a name that no column can have."""
        if not self:
            return dict(by_column)
        return {self.columns.get(own, self._unlisted + own): value for own, value in by_column.items()}

    def own_row(self, row: Mapping[str, T]) -> dict[str, T]:
        """The row with this model's cells under the names that its method gives them."""
        if not self:
            return dict(row)
        others = {name.removeprefix(self._unlisted): cell for name, cell in row.items() if name not in self.columns}
        return others | {own: row[column] for own, column in self.columns.items() if column in row}

    @property
    def _unlisted(self) -> str:
        return f"{self.key}:"

    def _text(self, own: Column, row: ShownRow) -> str:
        return own.text(self.own_row(row))
