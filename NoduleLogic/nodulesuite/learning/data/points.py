"""What became of the points of a labelled cohort, and their outlines, which are kept for review."""

import shutil
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Problems, Row
from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.columns import FIRST_COLUMNS, OF_OUTLINE, OUTLINE_MAP, Cells
from nodulesuite.core.results import NoduleResult
from nodulesuite.core.segments import OK
from nodulesuite.learning.data.source import CohortSource

TABLE_FILE = "outlines.csv"
COLUMNS = ("row", *(column.name for column in FIRST_COLUMNS), "label", *(column.name for column in OF_OUTLINE))


@dataclass
class PointTally:
    """The points that the outliner called `outliner` was given. The outlines that `rows` name are under `root`."""

    outliner: str
    root: Path
    classes: list[str]
    rows: list[Cells] = field(default_factory=list)
    tried: Counter[int] = field(default_factory=Counter)
    missed: Counter[int] = field(default_factory=Counter)

    def add(self, row: Row, label: int, result: NoduleResult) -> None:
        self.rows.append(
            result.row | {"row": row.number, "label": None if label == UNLABELLED else self.classes[label]}
        )
        if not result.repeats:
            self.tried[label] += 1
            self.missed[label] += result.row["status"] != OK

    @property
    def by_class(self) -> dict[str, dict[str, int]]:
        return {name: {"given": self.tried[c], "not_found": self.missed[c]} for c, name in enumerate(self.classes)}

    @property
    def sentence(self) -> str:
        """If the outliner misses one class more often, what is left is an easier cohort than the whole."""
        counts = [f"{self.missed[c]} of {self.tried[c]} labelled '{name}'" for c, name in enumerate(self.classes)]
        return (
            f"The outliner '{self.outliner}' drew the nodules that were given by points. Points at which no usable "
            f"nodule was found are left out of every figure: {', '.join(counts)}."
        )

    def save(self, folder: Path) -> None:
        """Copy the outlines to `folder`, with a table that leads from each row of the cohort to its file."""
        for name in (str(row[OUTLINE_MAP.name]) for row in self.rows if row.get(OUTLINE_MAP.name)):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.root / name, folder / name)
        write_table(folder / TABLE_FILE, COLUMNS, sorted(self.rows, key=lambda row: int(row["row"] or 0)))


def labelling_rows(
    results: Sequence[NoduleResult], rows: Sequence[Row], source: CohortSource, classes: list[str], problems: Problems
) -> list[Row | None]:
    """For each result of a scan, the row that labels it.

    Of several rows that mark one nodule, that is the first with a label. `problems` is told if their labels disagree.
    """

    def targets(row: Row) -> tuple[int | None, float | None]:
        label = source.labelling.label(row, classes)
        return None if label == UNLABELLED else label, source.soft_target(row)

    chosen = [None if result.request is None else rows[result.request] for result in results]
    positions = {(result.request, result.row["segment_id"]): position for position, result in enumerate(results)}
    for result, repeat in zip(results, list(chosen), strict=True):
        if not (result.repeats and repeat):
            continue
        position = positions[tuple(result.repeats)]  # type: ignore[index]
        first = chosen[position] or repeat
        if any(None not in pair and pair[0] != pair[1] for pair in zip(targets(first), targets(repeat), strict=True)):
            problems.add(
                repeat, f"It marks the same nodule as row {first.number}, with another label. Correct or remove one."
            )
        elif targets(first)[0] is None and targets(repeat) != (None, None):
            chosen[position] = repeat
    return chosen
