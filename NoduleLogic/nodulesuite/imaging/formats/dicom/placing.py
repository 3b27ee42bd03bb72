"""What SEG frames and RTSTRUCT contours share: they are drawn slice by slice, and must be put on a scan's slices."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from nodulesuite.errors import InputError
from nodulesuite.imaging.admission import MAX_EXTENT_MM
from nodulesuite.imaging.empty_slices import MAX_SKIP_MM
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.volume import Array, Volume

# A contour or frame further than this from a slice, in slices, was drawn on another series.
OFF_SLICE = 0.25
# A nodule tapers towards its ends. A section with this share of its largest one's area is no end.
BLUNT_SHARE = 0.5


def no_voxels(scan: Volume) -> Volume:
    return Volume(np.zeros((0, 0, 0), bool), scan.ijk_to_lps)


def outline_or_fault(number: int, name: str, scan: Volume, read_mask: Callable[[], Volume]) -> Outline:
    """One segment's fault leaves the file's other segments usable."""
    try:
        return Outline(str(number), name, read_mask())
    except InputError as error:
        return Outline(str(number), name, no_voxels(scan), fault=str(error))


def grid_for(scan: Volume, lps: Array, normal: Array) -> Volume:
    """The scan's grid round some points, with k as the axis that crosses planes with this normal.

    A converted image may hold its axes in any order.
    """
    matrix = (scan.stack_holding(lps) or scan).ijk_to_lps
    axes = matrix[:3, :3] / np.linalg.norm(matrix[:3, :3], axis=0)
    across = int(np.abs(normal @ axes).argmax())
    order = [axis for axis in range(3) if axis != across]
    return Volume(np.empty((0, 0, 0)), matrix[:, [*order, across, 3]])


def is_anatomy(mask: Volume) -> bool:
    """Whether one slice holds more than any nodule can. Such a segment is skipped, whatever its details."""
    largest_mm2 = mask.array_zyx.sum(axis=(1, 2)).max(initial=0) * mask.spacing_mm[:2].prod()
    return bool(largest_mm2 > MAX_EXTENT_MM**2)


def check_no_slices_skipped(mask: Volume, name: str, *, gaps_are_stated: bool) -> None:
    """Refuse an outline that leaves out slices within a nodule, as one carried over from thicker slices does.

    A SEG states that a slice is empty by leaving it out. A contour that is left out may be meant to be interpolated.
    """
    if not mask.array_zyx.size or is_anatomy(mask):
        return
    columns, _ = ndimage.label(mask.array_zyx.any(axis=0), np.ones((3, 3)))
    for number, box in enumerate(ndimage.find_objects(columns), 1):
        areas = (mask.array_zyx[:, box[0], box[1]] & (columns[box] == number)).sum(axis=(1, 2))
        marked = np.flatnonzero(areas)
        steps = np.diff(marked)
        skips = (steps > 1) & (steps * mask.spacing_mm[2] <= MAX_SKIP_MM)
        is_alone = np.append(True, steps > 1) & np.append(steps > 1, True)
        doubtful = is_alone[:-1] & is_alone[1:]
        if not gaps_are_stated:
            is_blunt = areas[marked] >= BLUNT_SHARE * areas.max()
            doubtful |= is_blunt[:-1] & is_blunt[1:]
            doubtful |= (is_blunt[:-1] | is_blunt[1:]) & (steps == 2)
        if (skips & doubtful).any():
            raise InputError(
                f"'{name}' is drawn on only {len(marked)} of the {np.ptp(marked) + 1} slices that it spans, as if it "
                "came from thicker slices. Give the series that it was drawn on, or fill the slices between."
            )
