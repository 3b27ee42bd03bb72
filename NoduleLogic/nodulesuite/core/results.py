"""What the analyses found in one scan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulesuite.core.advice import Advice, advice_from_json, advice_to_json
from nodulesuite.core.analysis import Map
from nodulesuite.core.columns import Cells
from nodulesuite.core.naming import Naming
from nodulesuite.files import JsonObject, replacing
from nodulesuite.imaging.acquisition import Acquisition
from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.formats.segnrrd import header_fields

TABLE_FILE = "nodules.csv"
# The stored form keeps these fields among the methods' details.
_FACTS = ("centre_lps", "findings", "fingerprints", "nodules_in_scan", "point_fate", "repeats", "acquisition", "advice")


@dataclass
class NoduleResult:
    """A row of the table, and what panels, reports and training need beside it."""

    row: Cells
    request: int | None = None
    details: dict[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each method's `Outcome.details`, by its name."""
    pictures: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)
    centre_lps: list[float] = field(default_factory=list)
    findings: Findings = field(default_factory=dict)
    fingerprints: list[str] = field(default_factory=list)
    nodules_in_scan: int = 0
    point_fate: str = ""
    repeats: Sequence[int | str] | None = None
    acquisition: Acquisition = field(default_factory=dict)
    """These three are as in its `Segment`."""
    advice: list[Advice] = field(default_factory=list)
    """One for each guideline that ran."""

    def of_model(self, naming: Naming) -> "NoduleResult":
        """As the method of one of several models knows it: its cells and details have no prefix, and only its files."""
        own = {self.row.get(column) for column in naming.columns.values()}
        details = {naming.kind: self.details[naming.key]} if naming.key in self.details else {}
        files = [path for path in self.files if path in own]
        return replace(self, row=naming.own_row(self.row), details=details, files=files)

    def to_json(self) -> JsonObject:
        """The form in which batches and scenes store it."""
        stored = vars(self) | {"advice": advice_to_json(self.advice)}
        facts = {name: stored.pop(name) for name in _FACTS}
        return stored | {"details": self.details | facts}

    @classmethod
    def from_json(cls, stored: JsonObject) -> "NoduleResult":
        details = dict(stored.get("details", {}))
        facts = {name: details.pop(name) for name in _FACTS if name in details}
        facts["advice"] = advice_from_json(facts.get("advice", ()))
        fields: JsonObject = {**stored, "details": details, **facts}
        return cls(**fields)


@dataclass
class AnalysedScan:
    """`maps` is keyed by the paths that the rows name, `tables` by the name of an analysis's own table.

    `fault` says why one of those tables could not be made. `advice` is each guideline's for the whole scan.
    """

    nodules: list[NoduleResult]
    maps: dict[str, Map] = field(default_factory=dict)
    tables: dict[str, list[Cells]] = field(default_factory=dict)
    fault: str = ""
    advice: list[Advice] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    """In a batch, the content of the scan's other files, such as its report, by their paths in the output."""
    memory: JsonObject = field(default_factory=dict)
    """As in `ScanOutcome`, of all the analyses."""

    def write_maps(self, folder: Path) -> None:
        for name, found in self.maps.items():
            if name.endswith(".npy"):
                with replacing(folder / name) as scratch, scratch.open("wb") as stream:
                    np.save(stream, found.volume.array_zyx)
            else:
                write_image(folder / name, found.volume, map_fields(found))


def map_fields(found: Map) -> dict[str, str]:
    """The header with which Slicer opens a label map as a segmentation."""
    return header_fields(found.volume, found.styles) if found.styles else {}
