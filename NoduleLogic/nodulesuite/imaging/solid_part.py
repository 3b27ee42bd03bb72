"""The solid component inside an outline, without the vessels that cross it and without its blurred rim."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.admission import MIN_VOXELS
from nodulesuite.imaging.axes import Axes, axes_in, largest_axes
from nodulesuite.imaging.distances import deeper_than, greatest_depth_mm, within
from nodulesuite.imaging.nodule import NEIGHBOURHOOD, Nodule
from nodulesuite.imaging.pieces import NEIGHBOURS_26
from nodulesuite.imaging.surroundings import DIRECTIONS, NEARLY_OPPOSITE
from nodulesuite.imaging.tissue import SOFT_TISSUE_HU, smoothed_hu
from nodulesuite.imaging.volume import Array, Volume, affine, bounding_box, grown, marked_ijk

SOLID_FROM_HU, USUAL_GLASS_HU = -300, -600.0
# The image is interpolated to about this step, or to this many steps across a large nodule.
FINE_MM, MOST_STEPS = 0.4, 60
# Ground glass is read this far from anything solid, clear of its blur.
CLEAR_MM = 1.2
# A branch is cut off if its radius is under this share of the thickest part's, within these limits.
BRANCH_SHARE, BRANCH_RADIUS_MM = 0.7, (0.7, 1.8)
# A piece up to this wide is a vessel if, moved this far along itself, it keeps this share of its contrast.
VESSEL_UP_TO_MM, VESSEL_SHIFT_MM, VESSEL_FROM_SHARE = 4.0, (3.5, 5.0), 0.6
# One that is this many times as long as it is wide need keep only this share.
LONG_FROM_RATIO, LONG_VESSEL_FROM_SHARE = 2.0, 0.35
# A smaller piece, about 2 mm across, is noise or a bead on a thin vessel.
LEAST_MM3 = 6.0


@dataclass(frozen=True, eq=False)
class SolidPart:
    """`axes` are those of the largest piece. `mask_zyx` is on the nodule's grid, and `volume_mm3` from a finer one."""

    axes: Axes
    volume_mm3: float
    mask_zyx: Array
    threshold_hu: float
    peak_hu: float


def solid_part(nodule: Nodule) -> SolidPart | None:
    """None if nothing inside the outline is solid but vessels and specks."""
    near = nodule.with_margin(NEIGHBOURHOOD.in_voxels(nodule.hu.spacing_mm))
    around = replace(near.hu, array_zyx=smoothed_hu(near))
    box = grown(near.box_zyx, np.ones(3, int), near.mask_zyx.shape)
    image, outline_zyx = around.crop(box), near.mask_zyx[box]
    if not (image.array_zyx[outline_zyx] >= SOLID_FROM_HU).any():
        return None
    glass_hu, threshold_hu = _levels_hu(image, outline_zyx)
    factors_zyx = _factors_zyx(image)
    inside = _finer(outline_zyx.astype(np.float32), factors_zyx, "grid-constant") >= 0.5
    dense = inside & (_finer(image.array_zyx, factors_zyx, "nearest") >= threshold_hu)
    fine = Volume(dense, image.ijk_to_lps @ _to_coarse(factors_zyx))
    centres = tuple(slice(factor // 2, None, factor) for factor in factors_zyx)
    pieces = [
        piece.array_zyx
        for piece in _thick_pieces(fine)
        if (piece.array_zyx[centres] & outline_zyx).any() and not _is_vessel(piece, around, glass_hu)
    ]
    if not pieces:
        return None
    solid, largest = np.any(pieces, axis=0), max(pieces, key=np.count_nonzero)
    mask_zyx = np.zeros_like(nodule.mask_zyx)
    mask_zyx[grown(nodule.box_zyx, np.ones(3, int), mask_zyx.shape)] = solid[centres] & outline_zyx
    # The axial axes lie on one of the scan's own slices, where the reader can check them.
    on_slices = Volume(largest[centres[0]], image.ijk_to_lps @ _to_coarse(np.array([1, *factors_zyx[1:]])))
    axes = largest_axes(replace(fine, array_zyx=largest), axes_in(on_slices), nodule.slice_mm)
    peak_hu = float(image.array_zyx[largest[centres] & outline_zyx].max())
    return SolidPart(axes, float(np.count_nonzero(solid) * fine.spacing_mm.prod()), mask_zyx, threshold_hu, peak_hu)


def _levels_hu(image: Volume, outline_zyx: Array) -> tuple[float, float]:
    """The HU of the ground glass, and the threshold.

    A blurred edge lies halfway between its two sides, so in dense ground glass the threshold rises to that.
    """
    dense = outline_zyx & (image.array_zyx >= SOLID_FROM_HU)
    is_clear = ~within(dense, CLEAR_MM, image.spacing_mm[::-1])
    # Slices beyond the solid part's are thinned by the lung at the nodule's poles.
    glass = image.array_zyx[outline_zyx & is_clear & dense.any(axis=(1, 2), keepdims=True)]
    if glass.size < MIN_VOXELS:
        return USUAL_GLASS_HU, float(SOLID_FROM_HU)
    glass_hu = float(np.median(glass))
    solid_hu = min(np.percentile(image.array_zyx[dense], 90), SOFT_TISSUE_HU)
    return glass_hu, float(max(SOLID_FROM_HU, np.rint((glass_hu + solid_hu) / 2)))


def _factors_zyx(image: Volume) -> Array:
    """Into how many steps each voxel is divided. An odd number puts one of them on the voxel's centre."""
    step_mm = max(FINE_MM, (image.size_ijk * image.spacing_mm).max() / MOST_STEPS)
    return np.asarray(2 * np.floor(image.spacing_mm[::-1] / step_mm / 2 + 0.2).astype(int) + 1)


def _to_coarse(factors_zyx: Array) -> Array:
    factors_ijk = factors_zyx[::-1]
    return affine(np.diag(1 / factors_ijk), -(factors_ijk // 2) / factors_ijk)


def _finer(values_zyx: Array, factors_zyx: Array, mode: str) -> Array:
    """Interpolated linearly, one axis at a time: a box filter over repeated voxels does just that."""
    for axis, factor in enumerate(factors_zyx):
        if factor > 1:
            values_zyx = ndimage.uniform_filter1d(np.repeat(values_zyx, factor, axis), factor, axis, mode=mode)
    return values_zyx


def _thick_pieces(dense: Volume) -> Iterator[Volume]:
    """Each piece that is left when thin branches are cut off."""
    if not dense.array_zyx.any():
        return
    box, spacing_zyx = bounding_box(dense.array_zyx), dense.spacing_mm[::-1]
    dense_zyx = np.ascontiguousarray(dense.array_zyx[box])
    # Any greater depth would give the largest radius too.
    thickest_mm = greatest_depth_mm(dense_zyx, spacing_zyx, up_to_mm=BRANCH_RADIUS_MM[1] / BRANCH_SHARE + 0.01)
    radius_mm = np.clip(BRANCH_SHARE * thickest_mm, *BRANCH_RADIUS_MM)
    if thickest_mm <= radius_mm:
        return
    # Distances run between the centres of voxels, so the surface lies half a step further out.
    is_reached = within(deeper_than(dense_zyx, radius_mm, spacing_zyx), radius_mm + spacing_zyx.min() / 2, spacing_zyx)
    numbers, count = ndimage.label(dense_zyx & is_reached, NEIGHBOURS_26)
    for number in range(1, count + 1):
        piece_zyx = np.zeros_like(dense.array_zyx)
        piece_zyx[box] = numbers == number
        if np.count_nonzero(piece_zyx) * spacing_zyx.prod() >= LEAST_MM3:
            yield replace(dense, array_zyx=piece_zyx)


def _is_vessel(piece: Volume, around: Volume, glass_hu: float) -> bool:
    """Whether it is narrow, and the image stays nearly as dense where it is moved both ways along some line."""
    points_lps = piece.to_lps(marked_ijk(piece.array_zyx))
    _spreads, own_axes = np.linalg.eigh(np.cov(points_lps.T, bias=True))
    _thickness_mm, width_mm, length_mm = sorted(np.ptp(along_mm) for along_mm in (points_lps @ own_axes).T)
    if width_mm > VESSEL_UP_TO_MM:
        return False
    points_lps = points_lps[:: len(points_lps) // 100 + 1]
    shifts_mm = DIRECTIONS * np.clip(0.6 * np.ptp(points_lps @ DIRECTIONS.T, axis=0), *VESSEL_SHIFT_MM)[:, None]

    def excess_hu(lps: Array) -> Array:
        """Where the image ends, nothing shows that the piece goes on."""
        ijk = around.to_ijk(lps.reshape(-1, 3))
        values = ndimage.map_coordinates(around.array_zyx, ijk.T[::-1], order=1, mode="grid-constant", cval=glass_hu)
        return np.asarray(values.clip(max=SOFT_TISSUE_HU).reshape(lps.shape[:-1]).mean(axis=-1) - glass_hu)

    moved_hu = excess_hu(points_lps + shifts_mm[:, None])
    both_ways_hu = np.minimum.outer(moved_hu, moved_hu)[NEARLY_OPPOSITE].max()
    # A thin vessel may run between two of those directions, so the piece's own is tried too.
    along_mm = own_axes[:, -1] * np.clip(0.6 * length_mm, *VESSEL_SHIFT_MM)
    both_ways_hu = max(both_ways_hu, excess_hu(np.array([points_lps + along_mm, points_lps - along_mm])).min())
    share = LONG_VESSEL_FROM_SHARE if length_mm >= LONG_FROM_RATIO * width_mm else VESSEL_FROM_SHARE
    return bool(both_ways_hu >= share * excess_hu(points_lps))
