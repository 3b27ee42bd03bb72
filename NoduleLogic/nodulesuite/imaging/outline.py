"""One segment as the user drew it, on its own grid."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.outline_source import MODEL, model_tags, source_of, tags_on
from nodulesuite.imaging.pieces import Pieces
from nodulesuite.imaging.volume import ALL, Array, Volume, bounding_box, marked_by_slab, marked_ijk

MAX_NODULES = 500
POINT_REACH_MM = 3.0


@dataclass(frozen=True)
class SegRecord:
    """What a DICOM SEG says of a segment. It comes from a header, so only a DICOM export may pass it on."""

    tracking_id: str = ""
    tracking_uid: str = ""
    algorithm_type: str = ""
    algorithm_name: str = ""


@dataclass(frozen=True)
class Outline:
    """`id` is unique within the segmentation; `name` need not be. `fault` says why it could not be read.

    A marker, such as an isocentre or a ruler, encloses nothing. It is skipped, with `fault` as the reason.
    """

    id: str
    name: str
    mask: Volume
    tags: Mapping[str, str] = field(default_factory=dict)
    fault: str = ""
    is_marker: bool = False
    seg_record: SegRecord = field(default=SegRecord(), repr=False)

    @property
    def source(self) -> str:
        """Whose it is: ``reader``, ``model`` or ``edited``."""
        return source_of(self.mask, self.tags)

    def read_on(self, scan: Volume) -> "Outline":
        """With the source that it has on this scan, where it may not lie as the outliner left it."""
        return replace(self, tags=tags_on(scan, self.mask, self.tags))


def tight_mask(labels: Volume, value: float) -> Volume:
    """The voxels that hold `value`, cut to their bounding box."""
    marked = replace(labels, array_zyx=labels.array_zyx == value)
    mask = marked.crop(bounding_box(marked.array_zyx))
    return replace(mask, array_zyx=mask.array_zyx.copy())


def masks_by_label(labels: Volume, used_slices: slice = ALL) -> dict[int, Volume]:
    """A tight mask for each non-zero value of a label map. Only `used_slices` are searched."""
    used = labels.crop(bounding_box(labels.array_zyx, used_slices))
    array = used.array_zyx
    if not array.size:
        return {}
    values = np.unique(np.concatenate([np.unique(array[zyx]) for zyx in marked_by_slab(array)]))
    if values[0] < 0 or len(values) > MAX_NODULES:
        raise InputError(
            f"The mask holds {len(values)} different values from {values[0]:g} to {values[-1]:g}; a label map has at "
            f"most {MAX_NODULES}, none negative. If image and mask are swapped, give the CT first; "
            "if this is a probability map, threshold it."
        )
    if not np.array_equal(values, np.round(values)) or not np.isfinite(values).all():
        raise InputError(
            "The mask holds fractions or NaN, so it is not a label map. Threshold it, and resample masks by "
            "nearest neighbour only. If image and mask are swapped, give the CT first."
        )
    starts, stops = np.full((3, len(values)), max(array.shape)), np.zeros((3, len(values)), int)
    for zyx in marked_by_slab(array):
        ranks = np.searchsorted(values, array[zyx])
        for axis, positions in enumerate(zyx):
            np.minimum.at(starts[axis], ranks, positions)
            np.maximum.at(stops[axis], ranks, positions + 1)
    boxes = [tuple(map(slice, start, stop)) for start, stop in zip(starts.T.tolist(), stops.T.tolist(), strict=True)]
    return {int(value): tight_mask(used.crop(box), value) for value, box in zip(values, boxes, strict=True)}


def split_into_pieces(outline: Outline, scan: Volume) -> list[Outline]:
    """One outline for each piece, or for pieces that lie together, numbered from the feet up."""
    mask = outline.mask.turned_to_lps()
    if not mask.array_zyx.size:
        return [outline]
    pieces = Pieces.of(mask.array_zyx, mask.spacing_mm)
    count = len(pieces.sizes)
    if count > MAX_NODULES:
        raise InputError(
            f"Segment '{outline.name}' falls into {count} pieces; the limit is {MAX_NODULES} nodules a scan. "
            "Remove its small islands."
        )
    groups = masks_by_label(replace(mask, array_zyx=pieces.groups_zyx()))
    if len(groups) <= 1:
        return [outline]
    parts = []
    for number, piece in groups.items():
        tags = {**outline.tags, **model_tags(piece, scan)} if outline.source == MODEL else outline.tags
        part_id, name = f"{outline.id} part {number}", f"{outline.name} part {number}"
        # The pieces are separate nodules, so none of them is the one that was tracked.
        record = replace(outline.seg_record, tracking_id="", tracking_uid="")
        parts.append(Outline(part_id, name, piece, tags, seg_record=record))
    return parts


def loose_key(text: str) -> str:
    """Slicer calls label 4 ``Segment_4``, and a table library may write it ``4.0``."""
    return text.strip().casefold().removeprefix("segment_").removesuffix(".0")


def find_outlines(outlines: Sequence[Outline], key: str) -> list[Outline]:
    """The outlines that the user means by `key`: a name, else an id, or ``at X Y Z`` for a point in LPS."""
    if point := re.fullmatch(r"at((?: +[-+]?\d+(?:\.\d*)?){3})", key.strip()):
        return _outlines_at(outlines, np.array(point[1].split(), float))
    for matches in (
        [outline for outline in outlines if outline.name == key],
        [outline for outline in outlines if outline.id == key],
        [outline for outline in outlines if loose_key(outline.name) == loose_key(key)],
        [outline for outline in outlines if loose_key(outline.id) == loose_key(key)],
        [outline for outline in outlines if _is_piece_of(outline, key)],
    ):
        if matches:
            return matches
    present = listed([f"'{outline.name}'" for outline in outlines]) or "no segment at all"
    raise InputError(f"The segmentation has no segment '{key}'. It holds {present}.")


def _is_piece_of(outline: Outline, key: str) -> bool:
    return any(
        " part " in text and loose_key(text.rpartition(" part ")[0]) == loose_key(key)
        for text in (outline.name, outline.id)
    )


def find_whole(outlines: Sequence[Outline], key: str) -> list[Outline]:
    """One outline, or all the pieces that one was split into."""
    matches = find_outlines(outlines, key)
    is_split = len({outline.id.rpartition(" part ")[0] or outline.id for outline in matches}) == 1
    return matches if is_split else [find_outline(outlines, key)]


def _outlines_at(outlines: Sequence[Outline], point_lps: Array) -> list[Outline]:
    gaps = [
        np.linalg.norm(one.mask.to_lps(marked_ijk(one.mask.array_zyx)) - point_lps, axis=1).min(initial=np.inf)
        for one in outlines
    ]
    if min(gaps, default=np.inf) > POINT_REACH_MM:
        raise InputError(
            f"No segment lies within {POINT_REACH_MM:g} mm of {point_lps.tolist()}. Give the point in LPS, in mm."
        )
    return [one for one, gap in zip(outlines, gaps, strict=True) if gap < min(gaps) + 1e-3]


def find_outline(outlines: Sequence[Outline], key: str) -> Outline:
    matches = find_outlines(outlines, key)
    if len(matches) > 1:
        raise InputError(
            f"{len(matches)} segments are called '{key}'. Rename them, or give one's id: "
            f"{listed([outline.id for outline in matches])}."
        )
    return matches[0]
