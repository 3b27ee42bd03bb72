"""Which scan a SEG or RTSTRUCT says that it was drawn on, and whether that is the one at hand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pydicom

from nodulesuite.imaging.formats.dicom.frames import Frame
from nodulesuite.imaging.formats.dicom.headers import Header, referenced_series, value_of

# An image's UID, and a frame's number within it, counted from 1. None stands for all its frames.
ImageName = tuple[str, int | None]


@dataclass(frozen=True)
class References:
    """Everything by which a header identifies a scan. An empty set says nothing.

    A drawing's `listed_images` are all that it mentions, with or without an outline on them.
    """

    patients: frozenset[str] = frozenset()
    studies: frozenset[str] = frozenset()
    frames_of_reference: frozenset[str] = frozenset()
    series: frozenset[str] = frozenset()
    images: frozenset[ImageName] = frozenset()
    listed_images: frozenset[ImageName] = frozenset()


def references_of(drawing: Header) -> References:
    """The images are those that carry an outline if the file says which, and otherwise all that it lists."""
    tags = drawing.tags
    spaces = _items([tags], "ReferencedFrameOfReferenceSequence")
    studies = _items(spaces, "RTReferencedStudySequence")
    other_studies = _items([tags], "StudiesContainingOtherReferencedInstancesSequence")
    groups = _items([tags], "PerFrameFunctionalGroupsSequence") + _items([tags], "SharedFunctionalGroupsSequence")
    drawn_on = _items(groups, "DerivationImageSequence", "SourceImageSequence")
    drawn_on += _items([tags], "ROIContourSequence", "ContourSequence", "ContourImageSequence")
    listed = _items([tags, *other_studies], "ReferencedSeriesSequence", "ReferencedInstanceSequence")
    listed += _items([tags], "SourceImageSequence")
    listed += _items(studies, "RTReferencedSeriesSequence", "ContourImageSequence")
    structures = _items([tags], "StructureSetROISequence")
    named_studies = _texts(studies, "ReferencedSOPInstanceUID") | _texts(other_studies, "StudyInstanceUID")
    return References(
        patients=_patients([tags]),
        studies=named_studies or _texts([tags], "StudyInstanceUID"),
        frames_of_reference=_texts(structures, "ReferencedFrameOfReferenceUID")
        or _texts([tags, *spaces], "FrameOfReferenceUID"),
        series=frozenset(referenced_series([drawing])),
        images=images_named(drawn_on) or images_named(listed),
        listed_images=images_named([*drawn_on, *listed]),
    )


def references_of_structure(drawing: Header, roi: pydicom.Dataset, contours: Sequence[pydicom.Dataset]) -> References:
    """One structure set can hold structures of several scans, each in its own frame of reference."""
    images = images_named(_items(contours, "ContourImageSequence"))
    if not has_several_scans(drawing):
        return References(images=images)
    own = _texts([roi], "ReferencedFrameOfReferenceUID")
    spaces = _items([drawing.tags], "ReferencedFrameOfReferenceSequence")
    spaces = [space for space in spaces if space.get("FrameOfReferenceUID") in own]
    series = _texts(_items(spaces, "RTReferencedStudySequence", "RTReferencedSeriesSequence"), "SeriesInstanceUID")
    return References(frames_of_reference=own, series=series, images=images)


def has_several_scans(drawing: Header) -> bool:
    return len(_texts(_items([drawing.tags], "StructureSetROISequence"), "ReferencedFrameOfReferenceUID")) > 1


def identity_of(slices: Sequence[Frame]) -> References:
    """A multi-frame file that was converted from single slices is also known by those, but not by their series."""
    files = list({frame.header.path: frame.header.tags for frame in slices}.values())
    return References(
        patients=_patients(files),
        studies=_texts(files, "StudyInstanceUID"),
        frames_of_reference=_texts(files, "FrameOfReferenceUID"),
        series=_texts(files, "SeriesInstanceUID"),
        images=frozenset(name for frame in slices for name in names_of(frame)),
    )


def names_of(frame: Frame) -> frozenset[ImageName]:
    """Every way in which a reference can name this slice."""
    own = str(frame.header.tags.get("SOPInstanceUID"))
    return images_named(_conversion_sources(frame)) | {(own, None), (own, frame.index + 1)}


def images_named(items: Iterable[pydicom.Dataset]) -> frozenset[ImageName]:
    names: set[ImageName] = set()
    for item in items:
        if image := item.get("ReferencedSOPInstanceUID"):
            numbers = item.get("ReferencedFrameNumber")
            each = numbers if isinstance(numbers, Sequence) else [numbers]
            names |= {(str(image), int(number) if number else None) for number in each or [None]}
    return frozenset(names)


def conflict(claimed: References, scan: References) -> str:
    """What shows that an outline was drawn on another scan; empty if nothing does.

    Converters make up frames of reference and studies, so those count only where no series or image is named.
    """
    if _differ(claimed.patients, scan.patients) and not _all_uids_match(claimed, scan):
        return "its patient ID is another patient's"
    names_its_images = bool(claimed.images & scan.images)
    # Only the slices from which a multi-frame file was converted have a name without a frame's number beside it.
    sources = {image for image, _ in scan.images} - {image for image, number in scan.images if number}
    if _differ(claimed.series, scan.series) and not any(image in sources for image, _ in claimed.images):
        return "it names another series"
    if _differ(claimed.images, scan.images) and not has_new_slice_uids(claimed, scan):
        return "the slices that it names are not in this series"
    if names_its_images or claimed.series & scan.series:
        return ""
    if _differ(claimed.frames_of_reference, scan.frames_of_reference):
        return "it has another frame of reference"
    return "it belongs to another study" if _differ(claimed.studies, scan.studies) else ""


def _all_uids_match(claimed: References, scan: References) -> bool:
    """Then another patient ID only shows that one of the two was anonymised again."""
    return bool(claimed.series & scan.series or claimed.images & scan.images) and not (
        _differ(claimed.images, scan.images)
        or _differ(claimed.series, scan.series)
        or _differ(claimed.frames_of_reference, scan.frames_of_reference)
        or _differ(claimed.studies, scan.studies)
    )


def has_new_slice_uids(claimed: References, scan: References) -> bool:
    """An export may give every slice a new UID. If any is known, the outline is on others, such as another phase."""
    is_same_series = bool(claimed.series & scan.series and claimed.frames_of_reference & scan.frames_of_reference)
    known = {image for image, _ in scan.images}
    return is_same_series and not any(image in known for image, _ in claimed.listed_images)


def are_of_one_scan(drawings: Sequence[References]) -> bool:
    """Two outlines on one scan need not share a slice."""
    claims = {replace(one, images=frozenset(), listed_images=frozenset()) for one in drawings}
    return not any(conflict(one, other) for one in claims for other in claims)


def _differ(these: frozenset[object], those: frozenset[object]) -> bool:
    return bool(these and those and these.isdisjoint(those))


def _conversion_sources(frame: Frame) -> list[pydicom.Dataset]:
    groups = value_of(frame.header.tags, "PerFrameFunctionalGroupsSequence")
    return _items([groups[frame.index]], "ConversionSourceAttributesSequence") if groups else []


def _items(parents: Iterable[pydicom.Dataset], *path: str) -> list[pydicom.Dataset]:
    """The items at the end of a path of nested sequences."""
    found = list(parents)
    for keyword in path:
        found = [item for parent in found for item in value_of(parent, keyword) or ()]
    return found


def _texts(items: Iterable[pydicom.Dataset], keyword: str) -> frozenset[str]:
    return frozenset(str(value_of(item, keyword) or "").strip() for item in items) - {""}


def _patients(files: Iterable[pydicom.Dataset]) -> frozenset[str]:
    return frozenset(patient.casefold() for patient in _texts(files, "PatientID"))
