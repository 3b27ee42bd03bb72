"""The distance from a nodule's outline to the lung's outer surface: chest wall, mediastinum or diaphragm.

The wall is first found on every few voxels, as tissue that is too broad to be a vessel. The gap is then measured at the
image's own resolution, along the shortest lines from the outline to that wall.
"""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.lungs import TISSUE_ABOVE_HU, steps_of
from nodulesuite.imaging.nodule import PADDING_BELOW_HU, Nodule
from nodulesuite.imaging.volume import Array, Volume, marked_ijk

STEP_MM = 2.0
# A flat square of this width fits into the wall, even into a thin mediastinum, but into no vessel beyond the hilum.
SQUARE_MM = 15.0
# A wall spreads at least this far in two directions, which another nodule does not.
MIN_WALL_MM = 40.0
# Most nodules lie within the first distance of the pleura, and no part of a lung lies beyond the second.
SEARCHES_MM = (20.0, 70.0)
# The image that is read beyond such a distance, so that a wall shows its breadth.
BEYOND_MM = 15.0
SAMPLE_MM = 0.1
# Some scanners pad with their lowest value. Noise reaches that too, but not over a square of this many steps.
LOWEST_HU, FLAT_STEPS = -1024, 4
# Of a large outline's surface, so many points are used to choose the lines, and to start them.
ROUGH_POINTS, FINE_POINTS = 150, 3000


def pleural_distance_mm(nodule: Nodule, scan: Volume) -> float | None:
    """0 on contact. None if the scan, which is turned to LPS, ends so near that a closer wall could lie beyond it."""
    if np.sort(scan.size_ijk * scan.spacing_mm)[1] < MIN_WALL_MM:
        return None
    surface = _spread(_surface_lps(nodule), FINE_POINTS)
    for search_mm in SEARCHES_MM:
        near = _near(scan, surface, search_mm + BEYOND_MM)
        seen_mm = _seen_mm(scan, near, surface)
        gap_mm = _gap_mm(scan, _wall_surface_lps(near, nodule), surface, float(np.linalg.norm(near.spacing_mm)))
        if gap_mm < nodule.hu.spacing_mm.min():
            return 0.0
        if gap_mm <= min(search_mm, seen_mm):
            return round(gap_mm, 1)
        if seen_mm <= search_mm:
            break
    return None


def _surface_lps(nodule: Nodule) -> Array:
    """The centres of the outline's outer voxel faces."""
    mask = nodule.mask.crop(nodule.box_zyx)
    padded = np.pad(mask.array_zyx, 1)
    faces = [marked_ijk(np.diff(padded, axis=2 - axis)) - 1 + step / 2 for axis, step in enumerate(np.eye(3))]
    return mask.to_lps(np.concatenate(faces))


def _spread(points: Array, count: int) -> Array:
    return points[:: len(points) // count + 1]


def _near(scan: Volume, surface: Array, reach_mm: float) -> Volume:
    """Every few voxels round the outline. They are counted from the outline, so that the scan's extent moves none."""
    ijk, steps = scan.to_ijk(_spread(surface, ROUGH_POINTS)), steps_of(scan, STEP_MM)
    room = np.ceil(reach_mm / scan.spacing_mm / steps).astype(int) * steps
    start, stop = np.ceil(ijk.min(axis=0) + 0.25).astype(int) - room, np.ceil(ijk.max(axis=0)).astype(int) + room
    start = np.where(start < 0, start % steps, start).clip(max=scan.size_ijk - 1)
    return scan.crop(tuple(map(slice, start[::-1], stop[::-1], steps[::-1])))


def _seen_mm(scan: Volume, near: Volume, surface: Array) -> float:
    """How far real image reaches from the outline, in the direction where that is least."""
    ijk = scan.to_ijk(_spread(surface, ROUGH_POINTS) if scan.warp else surface)
    across_mm = 1 / np.linalg.norm(np.linalg.inv(scan.ijk_to_lps[:3, :3]), axis=1)
    to_edge_mm = (np.minimum(ijk + 0.5, scan.size_ijk - 0.5 - ijk) * across_mm).min()
    is_flat = _opened(near.array_zyx <= LOWEST_HU, {1: FLAT_STEPS, 2: FLAT_STEPS})
    padding = near.to_lps(marked_ijk(_rim(is_flat | ~(near.array_zyx > PADDING_BELOW_HU))))
    to_padding_mm = _distances(padding, _spread(surface, ROUGH_POINTS)).min(initial=np.inf)
    return float(min(to_edge_mm, to_padding_mm))


def _wall_surface_lps(near: Volume, nodule: Nodule) -> Array:
    tissue = near.array_zyx > TISSUE_ABOVE_HU
    own = nodule.mask.crop(nodule.box_zyx)
    own_ijk = near.to_ijk(own.to_lps(own.corners_ijk()))
    start, stop = np.floor(own_ijk.min(axis=0)).clip(0).astype(int), np.ceil(own_ijk.max(axis=0)).astype(int) + 1
    box = tuple(map(slice, start[::-1], stop[::-1]))
    tissue[box] &= ~own.sampled_on(near.crop(box))

    widths_zyx = np.rint(SQUARE_MM / near.spacing_mm[::-1]).astype(int) + 1
    broad = np.zeros_like(tissue)
    for axes in ((0, 1), (0, 2), (1, 2)):
        broad |= _opened(tissue, {axis: int(widths_zyx[axis]) for axis in axes})
    pieces, _count = ndimage.label(broad)
    extents_mm = [
        [part.stop - part.start for part in spans] * near.spacing_mm[::-1] for spans in ndimage.find_objects(pieces)
    ]
    is_wall = np.array([False, *(np.sort(extents)[1] >= MIN_WALL_MM for extents in extents_mm)])
    rim = _rim(broad)
    return near.to_lps(marked_ijk(rim)[is_wall[pieces[rim]]])


def _opened(mask: Array, widths: dict[int, int]) -> Array:
    """The voxels that some box within the mask covers. `widths` gives the box's width in voxels, by axis.

    scipy's opening gives the same, and takes many times as long.
    """
    if any(width > mask.shape[axis] for axis, width in widths.items()):
        return np.zeros_like(mask)
    for axis, width in widths.items():
        mask = _over_runs(np.logical_and, mask, width, axis)
    room = [(widths.get(axis, 1) - 1,) * 2 for axis in range(mask.ndim)]
    mask = np.pad(mask, room)
    for axis, width in widths.items():
        mask = _over_runs(np.logical_or, mask, width, axis)
    return mask


def _over_runs(combine: np.ufunc, mask: Array, width: int, axis: int) -> Array:
    """Combines each run of `width` voxels along the axis into one voxel. Two shorter runs give a longer one."""
    mask, length = mask.swapaxes(0, axis), 1
    while length < width:
        shift = min(length, width - length)
        mask, length = combine(mask[:-shift], mask[shift:]), length + shift
    return mask.swapaxes(0, axis)


def _rim(mask: Array) -> Array:
    """Its voxels that have a neighbour outside it. The array's own faces are no rim."""
    inner = mask.copy()
    for axis in range(3):
        own, neighbours = inner.swapaxes(0, axis), mask.swapaxes(0, axis)
        own[1:] &= neighbours[:-1]
        own[:-1] &= neighbours[1:]
    return np.asarray(mask & ~inner)


def _gap_mm(scan: Volume, wall: Array, surface: Array, step_mm: float) -> float:
    """Infinite without a wall. The true surface lies within `step_mm` of the wall's points."""
    if not len(wall):
        return np.inf
    wall = _spread(_nearest_part(wall, _spread(surface, ROUGH_POINTS), step_mm), FINE_POINTS)
    distances_mm = _distances(wall, surface)
    lengths_mm = distances_mm.min(axis=1).clip(SAMPLE_MM)
    towards = (surface[distances_mm.argmin(axis=1)] - wall) / lengths_mm[:, None]

    back_mm = np.minimum(np.arange(0, step_mm, SAMPLE_MM), lengths_mm[:, None])
    samples_ijk = scan.to_ijk((wall[:, None] + back_mm[..., None] * towards[:, None]).reshape(-1, 3))
    is_lung = scan.interpolated(samples_ijk).reshape(back_mm.shape) <= TISSUE_ABOVE_HU
    gaps_mm = lengths_mm - (is_lung.argmax(axis=1) - 0.5) * SAMPLE_MM
    # A line without lung either crosses the contact, or runs along a vessel and says nothing.
    without_lung_mm = np.where(lengths_mm <= step_mm, 0.0, lengths_mm)
    return float(np.where(is_lung.any(axis=1), gaps_mm, without_lung_mm).min())


def _nearest_part(wall: Array, surface: Array, within_mm: float) -> Array:
    """The points of the wall that are at most `within_mm` further from the surface than the nearest is."""
    # Most of the wall is too far from a ball round the surface to be worth comparing with each of its points.
    centre = surface.mean(axis=0)
    radius_mm, from_centre_mm = np.linalg.norm(surface - centre, axis=1).max(), np.linalg.norm(wall - centre, axis=1)
    wall = wall[from_centre_mm <= from_centre_mm.min() + 2 * radius_mm + within_mm]
    distances_mm = _distances(wall, surface).min(axis=1)
    return np.asarray(wall[distances_mm <= distances_mm.min() + within_mm])


def _distances(points: Array, others: Array) -> Array:
    """A row for each of `points`."""
    points, others = ((each - others[0]).astype(np.float32) for each in (points, others))
    squares = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1)
    squares -= 2 * points @ others.T
    return np.asarray(np.sqrt(squares.clip(0, out=squares), out=squares))
