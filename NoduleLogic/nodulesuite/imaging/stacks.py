"""Scans whose slices are not evenly spaced, because some are missing or the interval changes.

Such a scan keeps its runs of evenly spaced slices in `Volume.stacks`, and a nodule is cut from one of those alone. Its
own voxels are interpolated onto one even grid, which serves registration and display but no measurement.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy import ndimage

from nodulesuite.errors import InputError
from nodulesuite.imaging.limits import check_scan_grid, check_voxel_count
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.volume import Array, Volume, affine, bounding_box, moved

# How far a slice may lie from its place in an even stack, as a share of the spacing.
SPACING_TOLERANCE = 0.1
WHOLE_SERIES = "Export the whole series again, with one slice interval."


def stacked(planes_zyx: Array, positions: Array, pixel_steps: Array) -> Volume:
    """The scan made of these planes, which are in order. `pixel_steps` has a row each for the steps along i and j."""

    def stack(first: int, last: int) -> Volume:
        # With a tilted gantry the step is not at right angles to the slices; the matrix keeps that shear.
        step = (positions[last] - positions[first]) / (last - first)
        # Indexing would read every slice of a scan that has not been read yet.
        own = planes_zyx if last - first + 1 == len(planes_zyx) else planes_zyx[first : last + 1]
        return Volume(own, affine(np.column_stack([*pixel_steps, step]), positions[first]))

    ends = _ends_of_even_runs(positions)
    if len(ends) == 2:
        return stack(*ends)
    planes_zyx = np.asarray(planes_zyx)
    # A run of two slices is the gap between two others.
    stacks = tuple(stack(first, last) for first, last in pairwise(ends) if last - first > 1)
    if not stacks:
        raise InputError(
            f"No three slices of the series are evenly spaced: it has gaps throughout, or two phases. {WHOLE_SERIES}"
        )
    longest = max(stacks, key=lambda one: len(one.array_zyx))
    return replace(_interpolated(planes_zyx, longest.to_ijk(positions), longest), stacks=stacks, slices_lps=positions)


def is_even(positions: Array) -> bool:
    """Whether slices at these positions, which are in order, form one evenly spaced stack."""
    return bool(_strays(positions).max() <= SPACING_TOLERANCE)


def _ends_of_even_runs(positions: Array) -> list[int]:
    """Runs are split at the slice that strays most until each is even. Neighbouring runs share their end."""
    ends, pending = [0], [len(positions) - 1]
    while pending:
        strays = _strays(positions[ends[-1] : pending[-1] + 1])
        if strays.max() > SPACING_TOLERANCE:
            pending.append(ends[-1] + int(strays.argmax()))
            continue
        if len(ends) > 1 and _strays(positions[ends[-2] : pending[-1] + 1]).max() <= SPACING_TOLERANCE:
            ends.pop()
        ends.append(pending.pop())
    return ends


def _strays(positions: Array) -> Array:
    """How far each slice lies from its place in an even stack, as a share of the smallest interval."""
    even = np.linspace(positions[0], positions[-1], len(positions))
    smallest = np.linalg.norm(np.diff(positions, axis=0), axis=1).min()
    # Some headers round positions to 0.1 mm, so intervals under 1 mm are allowed more.
    return np.asarray(np.linalg.norm(positions - even, axis=1) / max(smallest, min(2.5 * smallest, 1.0)))


def _interpolated(planes_zyx: Array, places_ijk: Array, grid: Volume) -> Volume:
    """`grid` continued to both ends of the scan. `places_ijk` holds the place on it of each plane's first pixel."""
    heights = places_ijk[:, 2]
    ks = range(round(heights[0]), round(heights[-1]) + 1)
    shape_zyx = (len(ks), *planes_zyx.shape[1:])
    check_voxel_count("The series, with its gaps,", shape_zyx[::-1])
    check_scan_grid(Volume(np.broadcast_to(0, shape_zyx), grid.ijk_to_lps), "The series, with its gaps,")

    def plane(number: int) -> Array:
        shift_yx = np.rint(places_ijk[number, 1::-1])
        pixels: Array = planes_zyx[number]
        return ndimage.shift(pixels, shift_yx, order=0, mode="nearest") if shift_yx.any() else pixels

    voxels = np.empty(shape_zyx, planes_zyx.dtype)
    for k, place in enumerate(np.interp(ks, heights, np.arange(len(heights))).round(2)):
        below, share = int(place), place % 1
        voxels[k] = (1 - share) * plane(below) + share * plane(below + 1) if share else plane(below)
    return Volume(voxels, moved(grid.ijk_to_lps, np.array([0, 0, ks[0]])))


def stack_round(scan: Volume, lps: Array, margin: Margin) -> Volume:
    """The even part of a scan that holds the points and their margin. The margin may only pass the scan's own ends."""
    if not scan.stacks or not len(lps):
        return scan
    stack = scan.stack_holding(lps)
    if stack is None:
        raise InputError(f"The series has a gap, or changes its slice interval, within this segment. {WHOLE_SERIES}")
    # A tilted scan is cut on a rectangular grid, whose slices lie closer than the table's steps.
    rectangular_mm = np.abs(np.diag(np.linalg.qr(stack.ijk_to_lps[:3, :3])[1]))
    reach = int(margin.in_voxels(rectangular_mm)[2])
    ks = np.rint(stack.to_ijk(lps)[:, 2])
    last = len(stack.array_zyx) - 1
    for end, room in ((0, ks.min()), (last, last - ks.max())):
        end_lps = stack.to_lps(np.array([0, 0, end]))
        is_end_of_scan = not 0.5 < scan.to_ijk(end_lps)[2] < len(scan.array_zyx) - 1.5
        if room < reach and not is_end_of_scan:
            step_mm = stack.spacing_mm[2]
            raise InputError(
                f"The series has a gap, or changes its slice interval, {room * step_mm:.3g} mm from this segment, and "
                f"the analyses read {reach * step_mm:.3g} mm round it. Slices are missing or unevenly spaced. "
                f"{WHOLE_SERIES}"
            )
    return stack


def check_gaps_not_closed(scan: Volume, labels: Volume) -> None:
    """Converters set uneven slices side by side as if they were even, and a mask drawn on that lies elsewhere."""
    if scan.slices_lps is None or not labels.array_zyx.any():
        return
    # The mask's axes may be in any order.
    across = int(np.abs(np.linalg.inv(scan.ijk_to_lps)[2, :3] @ labels.ijk_to_lps[:3, :3] / labels.spacing_mm).argmax())
    ks = np.sort(labels.to_ijk(scan.slices_lps)[:, across])
    strays = np.abs(ks - np.arange(len(ks)))
    is_closed_up = labels.size_ijk[across] == len(ks) and min(strays[0], strays[-1]) < 0.5 < strays.max()
    marked = labels.crop(bounding_box(labels.array_zyx))
    if is_closed_up or any(_lies_between_slices(marked, across, stack) for stack in scan.stacks):
        raise InputError(
            "The series has a gap, or changes its slice interval, and the mask's slices do not lie on its own. A mask "
            "drawn on a copy that spaces the same slices evenly lies in the wrong place. "
            f"{WHOLE_SERIES} Then draw the mask on that."
        )


def _lies_between_slices(marked: Volume, across: int, stack: Volume) -> bool:
    """Whether the mask reaches into the stack, and its slices, continued to the stack's ends, miss any of those."""
    count = len(stack.array_zyx)
    reached = stack.to_ijk(marked.to_lps(marked.corners_ijk()))[:, 2]
    if reached.max() < 0 or reached.min() > count - 1:
        return False
    ks = marked.to_ijk(stack.to_lps(np.outer(np.arange(count), (0, 0, 1))))[:, across]
    return bool(np.abs(ks - np.rint(ks)).max() > 2 * SPACING_TOLERANCE)


def without_interpolation(scan: Volume) -> Volume:
    """The scan as one even volume that is safe to measure: NaN stands wherever it has no slice of that interval."""
    if not scan.stacks:
        return scan
    voxels = np.full(scan.array_zyx.shape, np.nan, np.float32)
    for stack in scan.stacks:
        count = len(stack.array_zyx)
        ends = scan.to_ijk(stack.to_lps(np.array([(0, 0, 0), (0, 0, count - 1)])))
        first = round(ends[0, 2])
        if np.abs(ends - [(0, 0, first), (0, 0, first + count - 1)]).max() <= SPACING_TOLERANCE:
            voxels[first : first + count] = stack.array_zyx
    return Volume(voxels, scan.ijk_to_lps)
