"""Opening the scan behind a row of a batch just as the batch read it, and only once."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nodulesuite.cohorts.ids import id_of_voxels
from nodulesuite.cohorts.reopening import ReopenedScan, reopen_scan
from nodulesuite.core.display import ShownRow
from nodulesuite.core.results import NoduleResult
from nodulesuite.errors import InputError, MissingPackageError
from nodulesuite.files import digest
from nodulesuite.imaging.findings import Findings, is_of_scan
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.imaging.stacks import without_interpolation
from nodulesuite.imaging.volume import Volume
from nodulesuite.panels.same_case import has_same_nodules, matching_segments
from nodulesuite.running.scans import Source
from nodulesuite.scene import marks
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.dicom_source import take_header_unless_analysed
from nodulesuite.scene.geometry import volume_of
from nodulesuite.scene.notes import Note
from nodulesuite.scene.ownership import belongs_to, scans_in
from nodulesuite.scene.reading import findings_of, get_finding, input_fingerprint, read_nodes, set_finding
from nodulesuite.scene.writing import add_scan, add_segmentation, scan_findings

RowKey = tuple[str, ...]
# The columns by which a row's case is opened.
ROW_NAMES = ("patient", "scan", "date", "nodule", "segment_id")


@dataclass(frozen=True)
class OpenedCase:
    """`caveat` says why Apply may not give the batch's numbers; it is empty if it will."""

    volume: Any
    segmentation: Any
    caveat: str
    # The segment of each of the batch's rows on this image, by `row_key`.
    segment_ids: dict[RowKey, str]
    files_changed: bool = False


@dataclass(eq=False)
class _Image:
    """One image of the scan with the outlines of all its masks. `findings` are by segment id.

    `header` holds what the image's own files say. The case's findings have the cohort's on top of those.
    """

    case: Case
    header: Findings
    findings: dict[str, Findings] = field(default_factory=dict)
    segment_ids: dict[RowKey, str] = field(default_factory=dict)


def row_key(row: ShownRow) -> RowKey:
    return tuple(row[column] for column in ("patient", "scan", "nodule", "segment_id"))


def open_batch_case(scene: Any, out: Path, row: dict[str, str]) -> OpenedCase:
    """All of the scan's nodules are opened, since each one's score depends on the others."""
    stored = reopen_scan(out, row["patient"], row["scan"])
    request = next((result.request for result in stored.results if row_key(result.row) == row_key(row)), None)
    if request is None:
        raise InputError(f"{out} no longer holds this row's results. Run the batch again.")
    source = stored.sources[request]
    images = _read_images(stored, needed=source)
    nodes = {image: _find_or_add(scene, image, row) for image in dict.fromkeys(images.values())}
    for _volume, segmentation in nodes.values():
        for _other_volume, other in nodes.values():
            if other is not segmentation:
                marks.refer(segmentation, marks.SAME_SCAN_ROLE, other)

    volume, segmentation = nodes[images[source]]
    caveat = ""
    if stored.changed:
        caveat = "This case's files have changed since the batch ran. Run the batch again to renew its rows."
    elif is_edited(volume, segmentation):
        caveat = "This case was already open, and is shown with your edits, which the batch's rows do not have."
    return OpenedCase(volume, segmentation, caveat, images[source].segment_ids, stored.changed)


def _read_images(stored: ReopenedScan, needed: Source) -> dict[Source, _Image]:
    """The image of each pair of files. Like the batch, this passes over another nodule's unreadable files."""
    images: dict[Source, _Image] = {}
    by_content: dict[str, _Image] = {}
    last: dict[Path, Case] = {}
    for number, source in enumerate(dict.fromkeys(stored.sources), 1):
        try:
            case = read_case(*source, split_pieces=stored.split_pieces, same_scan_as=last.get(source[0]))
            # The scene needs every slice, and a damaged one only shows when it is decoded.
            case = replace(case, scan=case.scan.in_memory())
        except (InputError, OSError) as error:
            if source == needed or isinstance(error, MissingPackageError):
                raise
            continue
        last = {source[0]: case}
        case = replace(case, scan=without_interpolation(case.scan))
        # One DICOM folder can hold several series, so the path does not say whether two masks share an image.
        unseen = _Image(replace(case, outlines=[]), case.findings)
        image = images[source] = by_content.setdefault(_content_of(case.scan), unseen)
        results = [one for one in stored.results if one.request is not None and stored.sources[one.request] == source]
        _add_outlines(image, case, {str(one.row["segment_id"]): one for one in results}, number)
    return images


def _add_outlines(image: _Image, case: Case, results: dict[str, NoduleResult], mask_number: int) -> None:
    taken = {outline.id for outline in image.case.outlines}
    for outline in case.outlines:
        key, name = f"{outline.id} of mask {mask_number}" if outline.id in taken else outline.id, outline.name
        if result := results.get(outline.id):
            name, findings = str(result.row["nodule"]), result.findings
            image.findings[key], image.segment_ids[row_key(result.row)] = findings, key
            of_scan = {finding: value for finding, value in findings.items() if is_of_scan(finding)}
            image.case = replace(image.case, findings=image.case.findings | of_scan)
        image.case.outlines.append(replace(outline, id=key, name=name))


def _content_of(scan: Volume) -> str:
    return digest(id_of_voxels(scan), input_fingerprint(Case(scan, [])))


def _find_or_add(scene: Any, image: _Image, row: dict[str, str]) -> tuple[Any, Any]:
    """Nodes that are already open are used as they are now, with whatever the reader has typed or drawn."""
    case, date = image.case, row.get("date", "")
    scan_key = digest(row["patient"], row["scan"], date, _content_of(case.scan), case.findings)
    volume = _opened_as(scene, "vtkMRMLScalarVolumeNode", scan_key)
    if volume is None and (volume := _loaded_by_reader(scene, case)):
        take_header_unless_analysed(volume)
        if segmentation := _own_segmentation(volume, image, row):
            return volume, segmentation
        in_use = findings_of(volume)
        for name, value in {**case.findings, "date": date}.items():
            if not get_finding(volume, name) and in_use.get(name) != value:
                set_finding(volume, name, str(value))
    if volume is None:
        volume = add_scan(scene, case, " ".join(filter(None, [row["patient"], row["scan"][-24:]])), image.header)
        set_finding(volume, "date", date)
        Note("batch", volume).set("key", scan_key)
    outlines_key = digest(scan_key, input_fingerprint(case), image.findings)
    segmentation = _opened_as(scene, marks.SEGMENTATION, outlines_key)
    if segmentation is None or not belongs_to(segmentation, volume):
        segmentation = add_segmentation(volume, case, image.findings)
        Note("batch", segmentation).set("key", outlines_key)
        # A CT that was already open may hold other findings than the cohort.
        _note_as_analysed(volume, segmentation, same=findings_of(volume) == scan_findings(case))
    ScanChoices(volume).choose_segmentation(segmentation)
    return volume, segmentation


def _loaded_by_reader(scene: Any, case: Case) -> Any:
    """A CT with this image, in this place, that no batch has opened."""
    content = _content_of(case.scan)
    for volume in reversed(scans_in(scene)):
        image = volume.GetImageData()
        if Note("batch", volume).get("key") or image is None or image.GetNumberOfScalarComponents() != 1:
            continue
        if image.GetNumberOfPoints() == case.scan.array_zyx.size and _content_of(volume_of(volume)) == content:
            return volume
    return None


def _own_segmentation(volume: Any, image: _Image, row: dict[str, str]) -> Any:
    """The reader's segmentation of this CT, if it has the row's nodule. The image's rows then get its segments."""
    choices = ScanChoices(volume)
    choices.find_segmentation()
    segmentation = choices.segmentation
    if segmentation is None or Note("batch", segmentation).get("key"):
        return None
    own = read_nodes(volume, segmentation)
    matches = matching_segments(image.case, own)
    segment_ids = {key: matches[segment] for key, segment in image.segment_ids.items() if segment in matches}
    if not segment_ids or (row_key(row) in image.segment_ids and row_key(row) not in segment_ids):
        return None
    image.segment_ids = segment_ids
    _note_as_analysed(volume, segmentation, same=has_same_nodules(image.case, image.findings, own, matches))
    return segmentation


def _note_as_analysed(volume: Any, segmentation: Any, *, same: bool) -> None:
    fingerprint = input_fingerprint(read_nodes(volume, segmentation)) if same else "different"
    Note("batch", segmentation).set("fingerprint", fingerprint)


def _opened_as(scene: Any, class_name: str, key: str) -> Any:
    newest_first = reversed(marks.nodes_of(scene, class_name))
    return next((node for node in newest_first if Note("batch", node).get("key") == key), None)


def is_edited(volume: Any, segmentation: Any) -> bool:
    """Whether an opened case, or another image of its scan, differs from what the batch analysed."""
    try:
        return any(
            Note("batch", nodes[1]).get("fingerprint") != input_fingerprint(read_nodes(*nodes))
            for nodes in [(volume, segmentation), *marks.rest_of_scan(segmentation)]
        )
    except InputError:
        return True
