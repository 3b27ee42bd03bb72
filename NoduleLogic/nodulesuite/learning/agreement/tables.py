"""An agreement's tables of numbers, each of which is saved as a CSV file."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nodulesuite.core.columns import Cell, Cells
from nodulesuite.learning.agreement.limits import Limits
from nodulesuite.learning.agreement.matching import ReadNodule
from nodulesuite.learning.agreement.readings import Reading
from nodulesuite.learning.agreement.study import ReaderStudy, pair_title
from nodulesuite.learning.data.groups import in_order
from nodulesuite.learning.data.stable_file import STABLE_TABLE

ICC_TABLE = "icc"
STABLE_COLUMNS = ("feature", "icc", "icc_low", "icc_high", "settings")
# By heading, then by group.
Subgroups = Mapping[str, Mapping[str, ReaderStudy]]


@dataclass(frozen=True)
class NumberTable:
    """It names its columns, since it may have no rows."""

    columns: Sequence[str]
    rows: list[Cells]

    @classmethod
    def of(cls, rows: list[Cells]) -> "NumberTable":
        return cls(list(rows[0]), rows)


def tables_of(
    study: ReaderStudy,
    nodules: Sequence[ReadNodule],
    readings: Sequence[Reading],
    subgroups: Subgroups,
    definition: Callable[[str], str],
) -> dict[str, NumberTable]:
    """By the name of its file. `definition` is that of the feature set."""
    iccs = [row | {"settings": definition(str(row["feature"])) if row["stable"] else None} for row in icc_rows(study)]
    stable = [{name: row[name] for name in STABLE_COLUMNS} for row in iccs if row["stable"] == "yes"]
    tables = {
        ICC_TABLE: NumberTable.of(iccs),
        STABLE_TABLE: NumberTable(STABLE_COLUMNS, stable),
        "dice": NumberTable.of(_dice_rows(nodules)),
        "bland_altman": NumberTable.of(limit_rows(study)),
        "outlines": NumberTable.of(_outline_rows(study, nodules, readings)),
    }
    if subgroups:
        tables["subgroups"] = NumberTable.of(_subgroup_rows(subgroups))
    return tables


def icc_rows(study: ReaderStudy) -> list[Cells]:
    """The sizes and scores, which are neither stable nor unstable, and then the features."""
    found, stable = study.iccs, ["yes" if is_stable else "no" for is_stable in study.stable]
    names = [*(measure.name for measure in study.measures), *study.features]
    return [
        {
            "feature": name,
            "form": study.form,
            "nodules": int(found.nodules[n]),
            "icc": _cell(found.icc[n]),
            **_ends("icc", found.interval[n].tolist()),
            **_ends("icc_jackknife", found.robust[n].tolist()),
            "stable": verdict,
        }
        for n, (name, verdict) in enumerate(zip(names, [*(None for _ in study.measures), *stable], strict=True))
    ]


def limit_rows(study: ReaderStudy) -> list[Cells]:
    return [
        {
            "measure": measure.name,
            "readers": pair_title(pair, "minus"),
            "unit": "%" if measure.relative else measure.unit,
        }
        | _limit_cells(study.limits_of(measure, pair))
        for measure in study.measures
        for pair in study.comparisons
    ]


def _limit_cells(found: Limits) -> Cells:
    return {
        "nodules": found["nodules"],
        "bias": found["bias"],
        **_ends("bias", found["bias_ci"]),
        "lower_limit": found["lower"],
        **_ends("lower_limit", found["lower_ci"]),
        "upper_limit": found["upper"],
        **_ends("upper_limit", found["upper_ci"]),
        "share_within": found["within"],
    }


def _dice_rows(nodules: Sequence[ReadNodule]) -> list[Cells]:
    return [
        _ids(nodule) | dict(zip(("reader", "other_reader"), in_order(pair), strict=True)) | {"dice": dice}
        for nodule in nodules
        for pair, dice in nodule.dice.items()
    ]


def _outline_rows(study: ReaderStudy, nodules: Sequence[ReadNodule], readings: Sequence[Reading]) -> list[Cells]:
    """Every outline, used or not, in the order of the cohort's rows."""
    names = [*(measure.name for measure in study.measures), *study.features]
    ids = {reading: _ids(nodule) for nodule in nodules for reading in nodule.readings}
    return [
        {
            "row": reading.row.number,
            **ids.get(reading, {"patient": reading.patient, "scan": reading.scan, "nodule": reading.name}),
            "reader": reading.reader,
            "left_out": reading.left_out,
            **{name: cell for name, cell in reading.cells.items() if name != "nodule"},
            **dict(zip(names, map(_cell, reading.values.tolist()), strict=True)),
        }
        for reading in readings
    ]


def _subgroup_rows(subgroups: Subgroups) -> list[Cells]:
    rows: list[Cells] = []
    for heading, groups in subgroups.items():
        for group, part in groups.items():
            dice, pair = part.dice_figures(), part.comparisons[0]
            shared: Cells = {"by": heading, "group": group, "group_nodules": dice["nodules"], "dice": dice["mean"]}
            shared |= _ends("dice", dice["mean_ci"]) | {"stable_features": part.stable_count}
            for measure, icc in zip(part.measures, icc_rows(part), strict=False):
                own = {name: cell for name, cell in icc.items() if name.startswith("icc")}
                about: Cells = {"measure": measure.name, "readers": pair_title(pair, "minus")}
                rows.append(shared | about | _limit_cells(part.limits_of(measure, pair)) | own)
    return rows


def _ids(nodule: ReadNodule) -> Cells:
    return {"patient": nodule.patient, "scan": nodule.scan, "nodule": nodule.name}


def _ends(name: str, interval: Sequence[float] | None) -> Cells:
    low, high = map(_cell, interval) if interval else (None, None)
    return {f"{name}_low": low, f"{name}_high": high}


def _cell(value: float) -> Cell:
    return float(value) if math.isfinite(value) else None
