"""The two lungs of a scan, the midline between them, and on which side of it the spine, heart and aorta lie.

Left and back are those of the scan's header. `imaging.sides` decides whether the anatomy bears them out.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.lungs import IN_SLICE, lungs_on, thinned
from nodulesuite.imaging.scan_edge import is_crop
from nodulesuite.imaging.volume import Array, Volume, marked_ijk

STEP_MM = np.array([3.5, 3.5, 8.0])
# The lungs are peeled, a step at a time, until they part where they touch.
MAX_PEELS = 5
MIN_SHARE_OF_LARGER = 0.2
MIN_LUNGS_APART_MM = 70.0
MAX_TURN_DEGREES = 40
# A slice shows the chest's shape if it has this share of each lung's largest section. Others cut the apex or a dome.
MIN_SHARE_OF_SECTION = 0.4
BONE_FROM_HU = 150
# The arches of the vertebrae lie this near to the midline, and to the line that touches the back of both lungs.
SPINE_HALF_WIDTH_MM, SPINE_DEPTHS_MM = 25.0, (-25.0, 25.0)
# The descending aorta lies this far in front of that line, and the heart further.
AORTA_DEPTHS_MM = (30.0, 70.0)


@dataclass(frozen=True)
class Chest:
    """What a scan shows of a chest. `height_mm` is that of its slices that show both lungs well."""

    lungs: Volume
    height_mm: float
    axes: Array
    """Two rows in LPS: towards the chest's left and towards its back. They turn with a patient who lies askew."""
    right_lps: Array
    left_lps: Array
    """Points all over each lung, short of its surface."""
    midline_mm: Array
    """For each slice of `lungs`, the middle of the rib cage along the first axis."""
    bone_behind_mm2: float
    bone_in_front_mm2: float
    """The area of bone in a slice, where the spine belongs and at the same place in front."""
    heart_shift_mm: float
    aorta_shift_mm: float
    """How far to the left the middle of the mediastinum lies, in its front part and just before the spine."""

    def left_of_midline_mm(self, lps: Array) -> float:
        k = self.lungs.to_ijk(lps[None])[0, 2]
        return float(lps @ self.axes[0] - np.interp(k, np.arange(len(self.midline_mm)), self.midline_mm))


@dataclass(frozen=True)
class _Points:
    """Voxels along the chest's own axes, in mm, with the slice of each."""

    leftward: Array
    backward: Array
    k: Array

    @classmethod
    def of(cls, grid: Volume, ijk: Array, axes: Array) -> "_Points":
        leftward, backward = axes @ grid.to_lps(ijk.astype(float)).T
        return cls(leftward, backward, ijk[:, 2])


def find_chest(scan: Volume) -> Chest | None:
    """None unless the scan shows two lungs side by side."""
    scan = scan.turned_to_lps()
    if is_crop(scan):
        return None
    grid = thinned(scan, STEP_MM)
    lungs = lungs_on(grid)
    pair = _two_lungs(lungs)
    if pair is None:
        return None
    # Stored by column, a lung's distances from a nodule take a fifth of the time.
    right_lps, left_lps = (np.asfortranarray(grid.to_lps(ijk.astype(float))) for ijk in pair)
    count = len(grid.array_zyx)
    areas = np.array([np.bincount(ijk[:, 2], minlength=count) for ijk in pair])
    slices = np.flatnonzero((areas >= MIN_SHARE_OF_SECTION * areas.max(axis=1, keepdims=True)).all(axis=0))
    apart = left_lps.mean(axis=0) - right_lps.mean(axis=0)
    if not slices.size or apart[0] < MIN_LUNGS_APART_MM or abs(apart[1]) > apart[0]:
        return None
    telling = [ijk[np.isin(ijk[:, 2], slices)] for ijk in pair]
    axes = _chest_axes(grid, *telling)
    right, left = (_Points.of(grid, ijk, axes) for ijk in telling)

    def along_the_body(values: Array) -> Array:
        return np.asarray(np.interp(np.arange(count), slices, values))

    outer_edges = ndimage.minimum(right.leftward, right.k, slices), ndimage.maximum(left.leftward, left.k, slices)
    midline = along_the_body(np.mean(outer_edges, axis=0))
    back = along_the_body(np.max([ndimage.maximum(one.backward, one.k, slices) for one in (right, left)], axis=0))
    front = along_the_body(np.min([ndimage.minimum(one.backward, one.k, slices) for one in (right, left)], axis=0))

    bone_ijk = marked_ijk(grid.array_zyx >= BONE_FROM_HU)
    bone = _Points.of(grid, bone_ijk[np.isin(bone_ijk[:, 2], slices)], axes)
    is_central = np.abs(bone.leftward - midline[bone.k]) <= SPINE_HALF_WIDTH_MM
    bone_behind, bone_in_front = (
        np.count_nonzero(is_central & _is_within(depth_mm, SPINE_DEPTHS_MM)) * grid.spacing_mm[:2].prod() / len(slices)
        for depth_mm in (back[bone.k] - bone.backward, bone.backward - front[bone.k])
    )
    height_mm, shifts_mm = len(slices) * float(grid.spacing_mm[2]), _mediastinal_shifts(right, left, back)
    return Chest(lungs, height_mm, axes, right_lps, left_lps, midline, bone_behind, bone_in_front, *shifts_mm)


def _two_lungs(lungs: Volume) -> tuple[Array, Array] | None:
    """The voxels of the two largest pieces, as (i, j, k): first that at the lower i."""
    peeled = lungs.array_zyx
    for _ in range(MAX_PEELS):
        peeled = ndimage.binary_erosion(peeled, IN_SLICE)
        pieces, count = ndimage.label(peeled)
        sizes = np.bincount(pieces[peeled], minlength=2)
        smaller, larger = np.argsort(sizes)[-2:]
        if count > 1 and sizes[smaller] >= MIN_SHARE_OF_LARGER * sizes[larger]:
            one, other = marked_ijk(pieces == smaller), marked_ijk(pieces == larger)
            return (one, other) if one[:, 0].mean() < other[:, 0].mean() else (other, one)
    return None


def _chest_axes(grid: Volume, right_ijk: Array, left_ijk: Array) -> Array:
    """The first runs along the line that touches the back of both lungs, where the heart does not make them differ."""
    turns = np.radians(np.arange(-MAX_TURN_DEGREES, MAX_TURN_DEGREES + 1, 2))
    backwards = np.column_stack([-np.sin(turns), np.cos(turns)])

    def reach_mm(ijk: Array) -> Array:
        """For each turn and slice, how far back the lung reaches. The voxels come slice by slice."""
        firsts = np.unique(ijk[:, 2], return_index=True)[1]
        return np.maximum.reduceat(backwards @ grid.to_lps(ijk.astype(float))[:, :2].T, firsts, axis=1)

    turn = turns[np.abs(np.median(reach_mm(right_ijk) - reach_mm(left_ijk), axis=1)).argmin()]
    return np.array([[math.cos(turn), math.sin(turn), 0.0], [-math.sin(turn), math.cos(turn), 0.0]])


def _mediastinal_shifts(right: _Points, left: _Points, back: Array) -> tuple[float, float]:
    """At the heart and at the aorta: how far the centre of the gap between the lungs lies left of the ribs' middle."""
    row_mm = 3 * STEP_MM[1]
    rows = [np.floor((back[one.k] - one.backward) / row_mm).astype(int) * len(back) + one.k for one in (right, left)]
    shared = np.intersect1d(*rows)
    if not shared.size:
        return 0.0, 0.0
    (right_outer, right_inner), (left_inner, left_outer) = (
        (ndimage.minimum(one.leftward, row, shared), ndimage.maximum(one.leftward, row, shared))
        for one, row in zip((right, left), rows, strict=True)
    )
    shifts = (right_inner + left_inner - right_outer - left_outer) / 2
    widths = (left_inner - right_inner).clip(STEP_MM[0])
    depths_mm = (shared // len(back) + 0.5) * row_mm
    heart, aorta = (
        float(np.average(shifts[part], weights=widths[part])) if part.any() else 0.0
        for part in (depths_mm > AORTA_DEPTHS_MM[1], _is_within(depths_mm, AORTA_DEPTHS_MM))
    )
    return heart, aorta


def _is_within(values: Array, limits: tuple[float, float]) -> Array:
    return np.asarray((values >= limits[0]) & (values <= limits[1]))
