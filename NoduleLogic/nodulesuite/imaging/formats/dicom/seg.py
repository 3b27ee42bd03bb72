"""Reading a DICOM SEG, binary, fractional or label map, as outlines."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.formats.dicom.frames import Frame, frames_of
from nodulesuite.imaging.formats.dicom.headers import Header
from nodulesuite.imaging.formats.dicom.hidden_padding import check_not_padded
from nodulesuite.imaging.formats.dicom.pixels import stored_values
from nodulesuite.imaging.formats.dicom.placing import (
    OFF_SLICE,
    check_no_slices_skipped,
    grid_for,
    no_voxels,
    outline_or_fault,
)
from nodulesuite.imaging.formats.dicom.references import ImageName, images_named, names_of
from nodulesuite.imaging.formats.dicom.seg_items import is_ours, name_in, record_in, source_tags_in
from nodulesuite.imaging.limits import check_voxel_count
from nodulesuite.imaging.outline import MAX_NODULES, Outline, tight_mask
from nodulesuite.imaging.volume import Array, Volume, affine, moved

ON_CT_GRID = "Export it again on the CT's grid."


def segments_of(drawing: Header, scan: Volume, slices: Sequence[Frame]) -> list[Outline]:
    """Frames are placed by their own positions: the spacing in the header is often missing or wrong."""
    tags, values = drawing.tags, stored_values(drawing)
    frames = frames_of(drawing)
    if len(frames) != len(values):
        raise ValueError(f"it describes {len(frames)} of its {len(values)} frames")
    frames = _with_geometry(frames, slices)
    if not slices:
        _check_not_displaced(frames[0], scan)
    check_not_padded(frames, values, scan)
    items = {int(one.SegmentNumber): one for one in tags.get("SegmentSequence") or ()}
    names = {number: name_in(item, of_ours=is_ours(tags)) for number, item in items.items()}
    is_label_map = tags.get("SegmentationType") == "LABELMAP"
    frames_by_number = _frames_by_label(frames, values) if is_label_map else _frames_by_segment(frames, list(names))
    numbers = list(dict.fromkeys([*names, *frames_by_number]))
    if is_label_map:
        numbers = [number for number in numbers if number != (tags.get("PixelPaddingValue") or 0)]
    full_value = _full_value(drawing, values)

    def read_mask(number: int, name: str) -> Volume:
        own = [frame for frame in frames_by_number.get(number, []) if values[frame.index].any() or is_label_map]
        planes = [values[frame.index] for frame in own]
        marked = [plane == number for plane in planes] if is_label_map else _thresholded(planes, full_value, name)
        drawn = {frame: plane for frame, plane in zip(own, marked, strict=True) if plane.any()}
        if not drawn:
            return no_voxels(scan)
        # Other segments' frames help to show the interval, unless the scan itself has several.
        grid = None if scan.stacks else _grid_through(frames, scan, slices)
        grid = grid or _grid_through(list(drawn), scan, slices)
        if grid is None:
            raise InputError(f"The frames of '{name}' do not form an even stack of slices. {ON_CT_GRID}")
        mask = _assembled(drawn, grid, name)
        check_no_slices_skipped(mask, name, gaps_are_stated=True)
        return mask

    def outline_of(number: int) -> Outline:
        name = names.get(number) or str(number)
        outline = outline_or_fault(number, name, scan, partial(read_mask, number, name))
        if outline.fault or number not in items:
            return outline
        return replace(outline, tags=source_tags_in(items[number]), seg_record=record_in(items[number])).read_on(scan)

    return [outline_of(number) for number in numbers]


def _frames_by_label(frames: Sequence[Frame], values: Array) -> dict[int, list[Frame]]:
    found = defaultdict(list)
    for frame in frames:
        for label in np.unique(values[frame.index]):
            found[int(label)].append(frame)
    if len(found) > MAX_NODULES + 1:
        raise InputError(f"The label map holds {len(found)} values; the limit is {MAX_NODULES} a scan. Remove some.")
    return found


def _frames_by_segment(frames: Sequence[Frame], described: Sequence[int]) -> dict[int, list[Frame]]:
    found = defaultdict(list)
    for frame in frames:
        number = frame.get("ReferencedSegmentNumber")
        if number is None and len(described) != 1:
            raise InputError(
                f"The frames of {frame.header.path.name} do not say which segment they show. Export it again."
            )
        found[described[0] if number is None else int(number)].append(frame)
    return found


def _full_value(drawing: Header, values: Array) -> int:
    """The value that means a whole voxel. Some tools store a mask of ones under a stated maximum of 255."""
    highest = max(int(values.max()), 1)
    if drawing.tags.get("SegmentationType") != "FRACTIONAL" or highest == 1:
        return 1
    stated = int(drawing.tags.get("MaximumFractionalValue") or 0)
    if highest > stated:
        raise InputError(
            f"{drawing.path.name} is a fractional SEG with values up to {highest}, but states a maximum of {stated}, "
            "so it is unclear where its outlines end. Export it as a binary SEG."
        )
    return stated


def _thresholded(planes: Sequence[Array], full_value: int, name: str) -> list[Array]:
    highest = max((int(plane.max()) for plane in planes), default=0)
    if 0 < highest < full_value / 2:
        raise InputError(
            f"'{name}' holds fractions or probabilities of at most {highest} in {full_value}, and an outline takes "
            "the voxels from one half. Threshold it, and export it as a binary SEG."
        )
    return [plane >= full_value / 2 for plane in planes]


def _with_geometry(frames: Sequence[Frame], slices: Sequence[Frame]) -> list[Frame]:
    """A frame with no position of its own lies pixel for pixel on the slice that it names (DICOM PS3.3, A.51.5.1)."""
    by_name: dict[ImageName, list[Frame]] = defaultdict(list)
    for one in slices:
        for name in names_of(one):
            by_name[name].append(one)
    placed = []
    for frame in frames:
        if not frame.missing_geometry:
            placed.append(frame)
            continue
        items = frame.get("SourceImageSequence") or ()
        sources = [one for name in images_named(items) for one in by_name[name] if not one.missing_geometry]
        is_preserved = all(item.get("SpatialLocationsPreserved") in (None, "", "YES") for item in items)
        is_one_slice = len({tuple(one.position) for one in sources}) == 1
        if is_one_slice and is_preserved and sources[0].shape_yx == frame.shape_yx:
            placed.append(replace(frame, sources=(*frame.sources, *sources[0].sources)))
            continue
        raise InputError(
            f"A frame of {frame.header.path.name} has no position of its own: it lacks "
            f"{listed(frame.missing_geometry)}. Nor does it name one slice of this scan that it covers pixel for "
            "pixel. Give the whole DICOM series that it was drawn on."
        )
    return placed


def _check_not_displaced(frame: Frame, scan: Volume) -> None:
    """An image that is not DICOM has no identity, but a frame of just its size and spacing must cover it."""
    rows, columns = frame.shape_yx
    corners = frame.position + np.array([(0, 0), (columns - 1, rows - 1)]) @ frame.pixel_steps
    ijk = scan.to_ijk(corners)
    spans = np.ptp(ijk, axis=0)
    in_plane = np.argsort(spans)[1:]
    has_its_size = np.allclose(spans[in_plane], scan.size_ijk[in_plane] - 1, atol=0.1, rtol=0)
    has_its_spacing = np.allclose(np.sort(spans[in_plane]), sorted((rows - 1, columns - 1)), atol=0.1, rtol=0)
    offset = ijk.min(axis=0)[in_plane]
    if has_its_size and has_its_spacing and np.abs(offset).max() > 1:
        raise InputError(
            f"{frame.header.path.name} has the image's size and pixel spacing, but lies "
            f"{np.linalg.norm(offset * scan.spacing_mm[in_plane]):.3g} mm beside it, so it was drawn on another scan "
            "or the image has lost its position. Give the DICOM series that it was drawn on."
        )


def _grid_through(frames: Sequence[Frame], scan: Volume, slices: Sequence[Frame]) -> Volume | None:
    """The even grid on whose slices all the frames lie, if there is one."""
    first = frames[0]
    if not all(frame.has_layout_of(first) for frame in frames):
        return None
    positions = np.array([frame.position for frame in frames])
    stated_mm = abs(float(first.get("SpacingBetweenSlices") or first.get("SliceThickness") or 0))
    step = _frame_step(positions, first.normal, stated_mm, grid_for(scan, positions, first.normal))
    if stated_mm and is_ours(first.header.tags) and not first.get("DerivationCodeSequence"):
        # Our own export on a mask's grid, so naming no slice: a few of its slices may lie near the scan's by chance.
        step = first.normal * stated_mm
    elif _are_lone_thick_frames(first, positions, stated_mm, float(step @ first.normal), slices):
        step = step * stated_mm / (step @ first.normal)
    grid = Volume(np.empty((0, 0, 0)), affine(np.column_stack([*first.pixel_steps, step]), first.position))
    places = grid.to_ijk(positions)
    return grid if np.abs(places - np.rint(places) * (0, 0, 1)).max() <= OFF_SLICE else None


def _are_lone_thick_frames(
    first: Frame, positions: Array, stated_mm: float, step_mm: float, slices: Sequence[Frame]
) -> bool:
    """Where no two frames are neighbours, only the header shows that they are thicker than the scan's slices."""
    if stated_mm <= 1.5 * step_mm:
        return False
    heights = (positions - first.position) @ first.normal / stated_mm
    if np.abs(heights - np.rint(heights)).max() > OFF_SLICE / 5:
        return False
    # Slices that overlap are thicker than their interval, and a SEG copies that thickness from them.
    if any(abs(float(one.get("SliceThickness") or 0) - stated_mm) < 0.05 for one in slices):
        return False
    if not slices and not first.get("SpacingBetweenSlices"):
        raise InputError(
            f"The SEG states a slice thickness of {stated_mm:g} mm but no interval, and the image's slices lie "
            f"{step_mm:.3g} mm apart. With no two frames next to each other, it is unclear how thick the outline is. "
            "Give the DICOM series that it was drawn on."
        )
    return True


def _frame_step(positions: Array, normal: Array, stated_mm: float, scan: Volume) -> Array:
    """The step from one slice of a SEG to the next. Empty slices are left out, so gaps may be multiples of it."""
    heights, firsts = np.unique((positions @ normal).round(2), return_index=True)
    gaps = np.diff(heights)
    smallest = float(gaps.min(initial=np.inf))
    of_scan = scan.ijk_to_lps[:3, 2] * np.sign(scan.ijk_to_lps[:3, 2] @ normal)
    ks = scan.to_ijk(positions)[:, 2]
    on_its_slices = np.abs(normal @ scan.ijk_to_lps[:3, :2]).max() < 0.01 and np.abs(ks - np.rint(ks)).max() < OFF_SLICE
    interval_mm = float(of_scan @ normal)
    is_thicker = smallest > 1.5 * interval_mm and abs(smallest - stated_mm) < 0.05
    is_thinner = smallest < 0.5 * interval_mm and abs(smallest - stated_mm) < 0.05
    if on_its_slices and not is_thicker and not is_thinner:
        return np.asarray(of_scan)
    if len(heights) == 1:
        return np.asarray(normal * (stated_mm or scan.spacing_mm[2]))
    # Counting each gap by itself keeps the rounding of positions from adding up over a long stack.
    span = positions[firsts[-1]] - positions[firsts[0]]
    return np.asarray(span / np.rint(gaps / smallest).sum())


def _assembled(drawn: dict[Frame, Array], grid: Volume, name: str) -> Volume:
    ks = np.rint(grid.to_ijk(np.array([frame.position for frame in drawn]))[:, 2]).astype(int)
    shape_zyx = (int(np.ptp(ks)) + 1, *next(iter(drawn)).shape_yx)
    check_voxel_count(f"Segment '{name}'", shape_zyx[::-1])
    mask_zyx = np.zeros(shape_zyx, bool)
    for k, marked in zip(ks - ks.min(), drawn.values(), strict=True):
        mask_zyx[k] |= marked
    return tight_mask(Volume(mask_zyx, moved(grid.ijk_to_lps, np.array([0, 0, ks.min()]))), True)
