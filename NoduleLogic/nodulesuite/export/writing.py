"""Making one scan's three files, and reading its SEG back before any of them is given out."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulesuite.core.results import AnalysedScan
from nodulesuite.core.scan import Scan
from nodulesuite.errors import InputError, UnreadableScanError
from nodulesuite.export.document import encapsulated_pdf, patient_line
from nodulesuite.export.entry import Entry, entries_of
from nodulesuite.export.names import FILES, SEG_FILE
from nodulesuite.export.planes import is_same_volume, place
from nodulesuite.export.seg import segmentation
from nodulesuite.export.source import SourceSeries
from nodulesuite.export.sr import structured_report
from nodulesuite.export.study import encoded
from nodulesuite.export.tracking import TrackedScan
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.dicom.headers import MALFORMED, quietly
from nodulesuite.imaging.formats.dicom.outlines import find_drawings, read_outlines
from nodulesuite.imaging.nodule import Margin
from nodulesuite.reports.scan_report import ScanReport

OWN_GRID = "The SEG has the mask's own grid, since on the CT's slices the volumes would change."
NO_EVEN_STACK = (
    "The SEG lies on tilted or unevenly spaced slices. Programs that take it for one even, upright stack, as Slicer's "
    "DICOM module does, refuse or misread it."
)
NO_FRAME_OF_REFERENCE = "The CT has no frame of reference, so some viewers will not lay the SEG over it."
STRANGER = (
    "An earlier scan does not align with this patient's, and its header names another patient, so its pictures and "
    "measurements must not enter this study. Choose this patient's own earlier scan, or none. If it is one patient, "
    "correct the headers."
)
ON_CT_GRID = "Resample the segmentation to the CT's grid, and analyse that."


@dataclass(frozen=True)
class Export:
    """The content of each file by its name, and what the user should know of them."""

    files: dict[str, bytes]
    notes: list[str]


def export_scan(
    source: SourceSeries, scan: Scan, analysed: AnalysedScan, tracked: TrackedScan, report: ScanReport
) -> Export:
    if tracked.follows_stranger:
        raise InputError(STRANGER)
    source.check_can_be_referred_to()
    entries = entries_of(scan, analysed, tracked.ids, report.changes)
    for entry in entries:
        source.check_shows(entry.nodule)
    placement = place(source, [entry.nodule for entry in entries], [entry.outline.mask for entry in entries])
    with quietly():
        pdf = report.pdf(identity=patient_line(source))
        try:
            seg = segmentation(source, entries, placement)
            sr = structured_report(source, entries, placement, seg, scan, analysed.advice)
            document = encapsulated_pdf(source, pdf, [seg, sr])
            files = {name: encoded(made, source) for name, made in zip(FILES, (seg, sr, document), strict=True)}
        except MALFORMED as error:
            # The library's own text would quote the header.
            raise InputError(
                f"The files could not be made from this CT's header ({type(error).__name__}). Export the series from "
                "the archive again; if that does not help, please report this."
            ) from error
    _check_reads_back(files[SEG_FILE], source, entries)
    notes = list(tracked.notes)
    if not placement.is_on_slices:
        notes.append(OWN_GRID)
    elif not (placement.has_one_depth and source.scan.is_rectangular):
        notes.append(NO_EVEN_STACK)
    if not source.text("FrameOfReferenceUID"):
        notes.append(NO_FRAME_OF_REFERENCE)
    return Export(files, notes)


def _check_reads_back(seg: bytes, source: SourceSeries, entries: Sequence[Entry]) -> None:
    """The structured report must never state a volume that its SEG does not have."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, SEG_FILE).write_bytes(seg)
        outlines = read_outlines(find_drawings(Path(folder)), source.scan, source.slices)
    for entry, outline in zip(entries, outlines, strict=True):
        name, volume_mm3 = entry.nodule.name, entry.nodule.volume_mm3
        try:
            again_mm3 = cut_nodule(source.scan, outline, Margin()).volume_mm3
        except UnreadableScanError:
            raise
        except InputError as error:
            raise InputError(f"'{name}' could not be read back from a SEG. {error}") from error
        if not is_same_volume(again_mm3, volume_mm3):
            raise InputError(
                f"'{name}' has {volume_mm3:.1f} mm³, but a SEG would give it {again_mm3:.1f}. {ON_CT_GRID}"
            )
