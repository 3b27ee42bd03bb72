"""Reading the header of the DICOM files that a volume node was loaded from, by the DICOM module or by Add Data."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import slicer

from nodulesuite.imaging.findings import Findings
from nodulesuite.scene import marks
from nodulesuite.scene.added_files import added_files, shows_slice_of
from nodulesuite.scene.header import (
    REFUSALS,
    SliceFault,
    SourceSlices,
    instance_uids,
    keep_header,
    kept_header,
    kept_slice_fault,
    kept_slices,
)
from nodulesuite.scene.source_slices import slices_of
from nodulesuite.scene.uneven_slices import has_acquisition_transform

DICOM_SUFFIX = re.compile(r"(\.(dcm|ima|\d+))?", re.IGNORECASE)


@dataclass(frozen=True)
class SourceHeader:
    """`patient` holds age and sex, which enter the scene only if the reader accepts them.

    `acquisition` is None if no header was read. For a volume that came from DICOM, `fault` then says why. The study's
    `date` never enters the scene.
    """

    acquisition: Findings | None = None
    patient: Findings = field(default_factory=dict)
    fault: str = ""
    slice_fault: SliceFault | None = None
    slices: SourceSlices | None = None
    date: datetime.date | None = None


# By the time at which a node's image was last changed, which VTK gives to no two images, and by its instances.
_headers: dict[tuple[int, int], SourceHeader] = {}


def source_header(volume_node: Any) -> SourceHeader:
    """A panel asks at each redraw, so the files are read once. The database is asked until it has them."""
    image = volume_node.GetImageData() if volume_node else None
    if image is None or image.GetNumberOfScalarComponents() != 1:
        return SourceHeader()
    uids = instance_uids(volume_node)
    key = (image.GetMTime(), hash(tuple(uids)))
    if key not in _headers:
        if not uids:
            _headers[key] = _header_of_added_files(volume_node)
        elif files := _files_in_database(uids):
            _headers[key] = _header_of(volume_node, files)
        else:
            return SourceHeader(fault="its files are not in the DICOM database")
    return _headers[key]


def take_header(volume_node: Any) -> None:
    """Keep the header's acquisition with the CT, unless one is kept already. Work on a CT begins with this."""
    acquisition = untaken_header(volume_node)
    if acquisition is not None:
        header = source_header(volume_node)
        keep_header(volume_node, acquisition, header.slice_fault, header.slices)


def source_slices(volume_node: Any) -> SourceSlices | None:
    """Those that are kept with the CT, or else those of its files."""
    return kept_slices(volume_node) or source_header(volume_node).slices


def take_header_unless_analysed(volume_node: Any) -> None:
    """Results that were made without the header stay as they are, until the reader applies again."""
    tables = marks.result_tables(volume_node.GetScene()) if volume_node else []
    if all(scan is not volume_node for table in tables for scan, _segmentation in marks.cases_of(table)):
        take_header(volume_node)


def untaken_header(volume_node: Any) -> Findings | None:
    """The acquisition in a header that can be read now, if none is kept with the CT."""
    if not isinstance(volume_node, slicer.vtkMRMLVolumeNode) or kept_header(volume_node) is not None:
        return None
    return source_header(volume_node).acquisition


def why_header_is_missing(volume_node: Any) -> str:
    """For a CT from DICOM whose header is not kept and cannot be read, a sentence with the remedy; else empty."""
    if not volume_node or kept_header(volume_node) is not None or not (fault := source_header(volume_node).fault):
        return ""
    return (
        f"This CT's DICOM header was not read: {fault}. Import the series again, or enter its contrast, slice "
        "thickness and scanner under Patient and scan."
    )


def refusal_of_slices(volume_node: Any) -> str:
    """For a CT that Slicer has not put together as its files say, the cause and the remedy; else empty."""
    is_kept = kept_header(volume_node) is not None
    fault = kept_slice_fault(volume_node) if is_kept else source_header(volume_node).slice_fault
    if fault is None or (fault == "misplaced" and has_acquisition_transform(volume_node)):
        return ""
    return REFUSALS[fault]


def source_files(volume_node: Any) -> list[Path]:
    """The DICOM files that a CT was loaded from; none if it came from elsewhere, or they cannot be read."""
    if source_header(volume_node).acquisition is None:
        return []
    uids = instance_uids(volume_node)
    return _files_in_database(uids) if uids else added_files(volume_node)


def segmentation_files(segmentation_node: Any) -> list[Path]:
    """The DICOM SEG that a segmentation was loaded from, if the database still has it."""
    return _files_in_database(instance_uids(segmentation_node))


def why_not_exportable(volume_node: Any) -> str:
    """Why results cannot be written into this CT's DICOM study, as far as the scene tells; empty if they can.

    The export itself compares the nodules' voxels with the files, which finds a filter or a hardened transform.
    """
    header, transform = source_header(volume_node), volume_node.GetParentTransformNode()
    if header.fault:
        return f"No DICOM export: {header.fault}. Import and load the series again."
    if header.acquisition is None and kept_slices(volume_node):
        return "No DICOM export: this CT is a copy of a DICOM series. Load the series itself, or export it under Batch."
    if header.acquisition is None:
        return "No DICOM export: the CT was not loaded from DICOM."
    if transform and has_acquisition_transform(volume_node):
        transform = transform.GetParentTransformNode()
    if transform:
        return f"No DICOM export: the CT is under the transform '{transform.GetName()}'. Take it out of that."
    return ""


def _files_in_database(uids: list[str]) -> list[Path]:
    """All of the instances' files, or none."""
    database = getattr(slicer, "dicomDatabase", None)
    if database is None or not database.isOpen:
        return []
    files = []
    for uid in uids:
        files.append(Path(database.fileForInstance(uid)))
        if not files[-1].is_file():
            return []
    return files


def _header_of_added_files(volume_node: Any) -> SourceHeader:
    files = added_files(volume_node)
    if not files:
        return SourceHeader()
    if all(file.is_file() for file in files):
        header = _header_of(volume_node, files)
    else:
        header = SourceHeader(fault="the files that it was loaded from are gone")
    if header.acquisition is None:
        # Slicer reads many other formats, and only the name is left to tell by.
        return header if DICOM_SUFFIX.fullmatch(files[0].suffix) else SourceHeader()
    if not shows_slice_of(volume_node, files[len(files) // 2]):
        return SourceHeader(fault="the files that it was loaded from now hold another image")
    return header


def _header_of(volume_node: Any, files: list[Path]) -> SourceHeader:
    # Importing pydicom takes longer than drawing a panel.
    from nodulesuite.imaging.formats.dicom.acquisition import acquisition_of, age_and_sex_of_files, frames_of_files
    from nodulesuite.imaging.formats.dicom.headers import MALFORMED, quietly
    from nodulesuite.imaging.formats.study_dates import date_of_slices
    from nodulesuite.scene.slice_faults import slice_fault

    with quietly(), suppress(*MALFORMED):
        if frames := frames_of_files(files):
            patient = age_and_sex_of_files(files)
            fault, slices = slice_fault(volume_node, frames), slices_of(frames)
            date = date_of_slices(frames)
            return SourceHeader(acquisition_of(frames), patient, slice_fault=fault, slices=slices, date=date)
    return SourceHeader(fault="its files hold no readable header of a CT")
