"""A voxel array and where it lies in the patient."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nodulesuite.imaging.lazy_voxels import LazyVoxels

Array = NDArray[Any]
Box = tuple[slice, ...]

# A point halfway between two voxels goes to the upper one, also when file formats round its position differently.
TIE_BREAK = 1e-3
ALL = slice(None)
# Large arrays are worked through in parts, so that their temporary copies stay small.
SLAB_VOXELS, POINTS_AT_ONCE = 1 << 20, 1 << 15
# This matrix is its own inverse.
RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])


@dataclass(frozen=True)
class Warp:
    """A non-linear transform and its inverse, each mapping an N x 3 array of LPS points."""

    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


@dataclass(frozen=True)
class Volume:
    """Voxel (i, j, k) is ``array_zyx[k, j, i]`` and lies at ``ijk_to_lps @ (i, j, k, 1)``, then under `warp`.

    Only a scan with unevenly spaced slices has `stacks`, which `imaging.stacks` explains, and `slices_lps`, the
    first pixel of each slice that it really has.

    The array of a whole DICOM scan is a `LazyVoxels`. To read only the slices that are needed, index it or use the
    methods here, and do not hand all of it to NumPy or SciPy.
    """

    array_zyx: Array
    ijk_to_lps: Array
    warp: Warp | None = None
    stacks: tuple["Volume", ...] = ()
    slices_lps: Array | None = None

    @property
    def size_ijk(self) -> Array:
        return np.array(self.array_zyx.shape[::-1])

    @property
    def spacing_mm(self) -> Array:
        """Along i, j and k. Rounded to the single precision of NIfTI, so that every format gives the same numbers."""
        return self._single_spacing_mm.astype(float)

    @cached_property
    def _single_spacing_mm(self) -> Array:
        return np.asarray(np.linalg.norm(self.ijk_to_lps[:3, :3], axis=0), np.float32)

    def __getstate__(self) -> dict[str, Any]:
        """Without what is cached, since a nodule is recognised by its pickle."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def is_rectangular(self) -> bool:
        axes = self.ijk_to_lps[:3, :3] / self.spacing_mm
        return self.warp is None and bool(np.allclose(axes.T @ axes, np.eye(3), atol=2e-3))

    def to_lps(self, ijk: Array) -> Array:
        points: Array = ijk @ self.ijk_to_lps[:3, :3].T + self.ijk_to_lps[:3, 3]
        return self.warp.forward(points) if self.warp else points

    def to_ijk(self, lps: Array) -> Array:
        points = self.warp.inverse(lps) if self.warp else lps
        return np.asarray((points - self.ijk_to_lps[:3, 3]) @ np.linalg.inv(self.ijk_to_lps[:3, :3]).T)

    def jacobians(self, ijk: Array) -> Array:
        """At each point, the 3 x 3 matrix whose columns are one voxel's step along i, j and k."""
        return np.stack([self.to_lps(ijk + step) - self.to_lps(ijk - step) for step in np.eye(3) / 2], axis=-1)

    def contains(self, ijk: Array) -> Array:
        return np.asarray(np.all((ijk >= -0.5 - 2 * TIE_BREAK) & (ijk <= self.size_ijk - 0.5 + 2 * TIE_BREAK), axis=1))

    def corners_ijk(self) -> Array:
        """The eight outer corners."""
        return np.array(list(itertools.product(*[(-0.5, size - 0.5) for size in self.size_ijk])))

    def nearest(self, lps: Array) -> Array:
        """The value of the voxel that holds each point; zero outside."""
        ijk = np.floor(self.to_ijk(lps) + 0.5 + TIE_BREAK).astype(int)
        inside = self.contains(ijk)
        found = self.array_zyx[tuple(ijk[inside, ::-1].T)]
        values = np.zeros(len(ijk), found.dtype)
        values[inside] = found
        return values

    def interpolated(
        self, ijk: Array, output: Any = float, *, order: int = 1, mode: str = "nearest", cval: float = 0.0
    ) -> Array:
        """SciPy's `map_coordinates` of order 0 or 1, from just the box that holds the points."""
        from scipy import ndimage

        zyx, last = np.ascontiguousarray(ijk.T[::-1]), self.size_ijk[::-1] - 1
        start = np.floor(np.fmin.reduce(zyx, axis=1, initial=np.inf)).clip(0, last).astype(int)
        stop = np.floor(np.fmax.reduce(zyx, axis=1, initial=-np.inf)).clip(start, last).astype(int) + 2
        near = self.array_zyx[tuple(map(slice, start, stop))]
        values: Array = ndimage.map_coordinates(near, zyx - start[:, None], output, order=order, mode=mode, cval=cval)
        return values

    def sampled_on(self, grid: "Volume") -> Array:
        """This volume's nearest values at the voxels of `grid`."""
        ijk = all_ijk(grid.array_zyx.shape)
        parts = np.array_split(ijk, len(ijk) // POINTS_AT_ONCE + 1)
        return np.concatenate([self.nearest(grid.to_lps(part)) for part in parts]).reshape(grid.array_zyx.shape)

    def stack_holding(self, lps: Array) -> "Volume | None":
        """The stack between whose first and last slices all the points lie, if there is one."""
        for stack in self.stacks:
            ks = stack.to_ijk(lps)[:, 2]
            if ks.min() >= -0.5 and ks.max() <= len(stack.array_zyx) - 0.5:
                return stack
        return None

    def crop(self, box_zyx: Box) -> "Volume":
        """The box's slices need a start, and may have a step."""
        start_ijk = np.array([part.start for part in box_zyx[::-1]])
        steps = [part.step or 1 for part in box_zyx[::-1]]
        matrix = moved(self.ijk_to_lps, start_ijk) * [*steps, 1]
        return replace(self, array_zyx=self.array_zyx[box_zyx], ijk_to_lps=matrix)

    def in_memory(self) -> "Volume":
        """With every voxel read."""
        return replace(self, array_zyx=np.asarray(self.array_zyx))

    def turned_to_lps(self) -> "Volume":
        """The same voxels, with axes swapped and flipped so that i, j and k run closest to left, back and up."""
        axes = self.ijk_to_lps[:3, :3] / self.spacing_mm
        order = max(itertools.permutations(range(3)), key=lambda p: np.abs(np.diag(axes[:, p])).sum())
        array_ijk = self.array_zyx.transpose([2 - axis for axis in order])
        matrix = self.ijk_to_lps[:, [*order, 3]].copy()
        for axis in range(3):
            if matrix[axis, axis] < 0:
                matrix[:, 3] += matrix[:, axis] * (array_ijk.shape[axis] - 1)
                matrix[:, axis] *= -1
                array_ijk = _flipped(array_ijk, axis)
        return replace(self, array_zyx=array_ijk.transpose((2, 1, 0)), ijk_to_lps=matrix)


def _flipped(voxels: Any, axis: int) -> Any:
    return voxels.flipped(axis) if isinstance(voxels, LazyVoxels) else np.flip(voxels, axis)


def affine(axes: Array, origin: Array) -> Array:
    """The 4 x 4 matrix with the columns of `axes` as voxel steps."""
    matrix = np.eye(4)
    matrix[:3, :3] = axes
    matrix[:3, 3] = origin
    return matrix


def moved(ijk_to_lps: Array, start_ijk: Array) -> Array:
    """The matrix of the grid that starts at `start_ijk` of the given one."""
    return np.asarray(ijk_to_lps @ affine(np.eye(3), start_ijk))


def all_ijk(shape_zyx: tuple[int, ...]) -> Array:
    """Every voxel's (i, j, k), in the order of the flattened array."""
    return np.indices(shape_zyx).reshape(3, -1)[::-1].T


def marked_ijk(mask_zyx: Array) -> Array:
    # This is several times faster than np.argwhere.
    return np.array(np.unravel_index(np.flatnonzero(mask_zyx), mask_zyx.shape)).T[:, ::-1]


def marked_by_slab(array_zyx: Array) -> Iterator[tuple[Array, ...]]:
    """What `np.nonzero` gives, in parts, without a temporary array of the whole one's size."""
    step = max(1, SLAB_VOXELS // max(1, math.prod(array_zyx.shape[1:])))
    for first in range(0, len(array_zyx), step):
        slab = array_zyx[first : first + step]
        ks, rows, columns = np.unravel_index(np.flatnonzero(slab != 0), slab.shape)
        yield ks + first, rows, columns


def bounding_box(mask_zyx: Array, within: slice = ALL) -> Box:
    """The smallest box holding every non-zero voxel of the slices `within`; an empty box if there is none."""
    slices = np.flatnonzero(mask_zyx[within].any(axis=(1, 2))) + (within.start or 0)
    if not slices.size:
        return (slice(0, 0),) * 3
    plane = np.asarray(mask_zyx[slices[0] : slices[-1] + 1].any(axis=0))
    rows, columns = np.flatnonzero(plane.any(axis=1)), np.flatnonzero(plane.any(axis=0))
    return tuple(slice(int(used[0]), int(used[-1]) + 1) for used in (slices, rows, columns))


def grown(box_zyx: Box, margin_ijk: Array, shape_zyx: tuple[int, ...]) -> Box:
    """The box with a margin on every side, as far as the array reaches."""
    return tuple(
        slice(max(0, part.start - int(margin)), min(size, part.stop + int(margin)))
        for part, margin, size in zip(box_zyx, margin_ijk[::-1], shape_zyx, strict=True)
    )
