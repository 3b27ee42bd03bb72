"""What a CT's DICOM header says of its acquisition. It is kept on the volume node, apart from the reader's entries.

It therefore outlasts the DICOM database, and passes to a clone, or to a cropped or resampled copy that is given the
node's attributes. Such a copy shows the same acquisition.
"""

import json
from typing import Any, Literal, NotRequired, TypedDict
from urllib.parse import quote, unquote

from nodulesuite.files import digest
from nodulesuite.imaging.findings import Findings

HEADER = "NoduleSuiteHeader"
# Slicer's DICOM module gives this attribute to each volume that it loads.
INSTANCE_UIDS = "DICOM.instanceUIDs"

# Slices are blended if some do not belong in one stack with the others, and misplaced if they need a transform.
SliceFault = Literal["damaged", "blended", "misplaced"]
REFUSALS: dict[SliceFault, str] = {
    "damaged": (
        "A compressed slice of this CT is damaged, so Slicer shows wrong pixels there. Export the series again, and "
        "load that copy."
    ),
    "blended": (
        "Slicer has blended copies of slices, or several phases or acquisitions, into this CT. Load one of them with "
        "Advanced in the DICOM module, export the series again with one, or analyse its files under Batch."
    ),
    "misplaced": (
        "This CT's slices are not where its DICOM files put them: the series has gaps or a tilt. Load it through the "
        "DICOM module and keep its acquisition transform, without hardening it, or analyse its files under Batch."
    ),
}


class SourceSlices(TypedDict):
    """Each slice's first pixel, the steps to the next column and row, and `HeaderClaims.image_numbers`."""

    positions_lps: list[list[float]]
    pixel_steps: list[list[float]]
    image_numbers: list[int]


class HeaderRecord(TypedDict):
    """`series` is a hash of the node's instances when the header was read. Earlier releases kept no `slices`."""

    series: str
    findings: Findings
    slice_fault: SliceFault | None
    slices: NotRequired[SourceSlices | None]


def instance_uids(volume_node: Any) -> list[str]:
    return str(volume_node.GetAttribute(INSTANCE_UIDS) or "").split()


def kept_header(volume_node: Any) -> Findings | None:
    record = _record(volume_node)
    return record["findings"] if record else None


def keep_header(
    volume_node: Any, findings: Findings, slice_fault: SliceFault | None = None, slices: SourceSlices | None = None
) -> None:
    series = digest(instance_uids(volume_node))
    record = HeaderRecord(series=series, findings=findings, slice_fault=slice_fault, slices=slices)
    volume_node.SetAttribute(HEADER, quote(json.dumps(record)))


def kept_slice_fault(volume_node: Any) -> SliceFault | None:
    record = _record(volume_node)
    return record["slice_fault"] if record else None


def kept_slices(volume_node: Any) -> SourceSlices | None:
    record = _record(volume_node)
    return record.get("slices") if record else None


def _record(volume_node: Any) -> HeaderRecord | None:
    """None if no header has been kept, or if the node has since been given another series."""
    stored = volume_node.GetAttribute(HEADER)
    if not stored:
        return None
    record: HeaderRecord = json.loads(unquote(stored))
    uids = instance_uids(volume_node)
    return record if not uids or record["series"] == digest(uids) else None
