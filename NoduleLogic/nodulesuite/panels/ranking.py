"""Which nodule is the most worrying. The list and the report share this, so it imports nothing of Slicer's."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nodulesuite.core.display import ShownRow
from nodulesuite.core.segments import SKIPPED
from nodulesuite.running.provenance import RunRecord


class Standing(NamedTuple):
    """`worry` is the nodule's score, if it has one. What is `set_aside` comes last."""

    worry: float | None
    size_mm: float
    set_aside: bool


def worry_order(nodules: Sequence[Standing]) -> list[int]:
    """Their positions, by score and then by size.

    A nodule without a score stands above every scored one that is no larger, so that a mass which is beyond a model's
    scope, or whose outline is at fault, does not sink to the end of the list.
    """

    def rank(position: int) -> tuple[bool, float, float, bool]:
        nodule = nodules[position]
        smaller = [other.worry for other in nodules if other.worry is not None and other.size_mm <= nodule.size_mm]
        worry = max(smaller, default=-math.inf) if nodule.worry is None else nodule.worry
        return nodule.set_aside, -worry, -nodule.size_mm, nodule.worry is not None

    return sorted(range(len(nodules)), key=rank)


def worry_column(run: RunRecord) -> str:
    rules = run["models"].get("rules")
    return f"{rules['probability_column']}_high" if rules else "risk_score"


def own_scores(rows: Sequence[ShownRow], run: RunRecord) -> dict[str, float | None]:
    """By segment id, the result by which a module orders its nodules; empty if no row has one."""
    column = worry_column(run)
    return {row["segment_id"]: row[column] for row in rows if row.get(column) is not None}


def report_order(suspicion: Mapping[str, float | None], rows: Sequence[ShownRow], run: RunRecord) -> list[int]:
    """The rows' positions as the list has them. `suspicion` holds the scores for a module that has none."""
    scores = own_scores(rows, run) or suspicion
    return worry_order(
        [
            Standing(scores.get(row["segment_id"]), row.get("long_axis_mm") or 0.0, row["status"] == SKIPPED)
            for row in rows
        ]
    )
