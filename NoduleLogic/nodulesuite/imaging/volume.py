"""A voxel array and where it lies in the patient."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Box = tuple[slice, ...]

# A point halfway between two voxels goes to the upper one, also when file formats round its position differently.
TIE_BREAK = 1e-3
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
        return np.asarray(np.linalg.norm(self.ijk_to_lps[:3, :3], axis=0), np.float32).astype(float)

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
        values = np.zeros(len(ijk), self.array_zyx.dtype)
        values[inside] = self.array_zyx[tuple(ijk[inside, ::-1].T)]
        return values

    def sampled_on(self, grid: "Volume") -> Array:
        """This volume's nearest values at the voxels of `grid`."""
        return self.nearest(grid.to_lps(all_ijk(grid.array_zyx.shape))).reshape(grid.array_zyx.shape)

    def stack_holding(self, lps: Array) -> "Volume | None":
        """The stack between whose first and last slices all the points lie, if there is one."""
        for stack in self.stacks:
            ks = stack.to_ijk(lps)[:, 2]
            if ks.min() >= -0.5 and ks.max() <= len(stack.array_zyx) - 0.5:
                return stack
        return None

    def crop(self, box_zyx: Box) -> "Volume":
        start_ijk = np.array([part.start for part in box_zyx[::-1]])
        return replace(self, array_zyx=self.array_zyx[box_zyx], ijk_to_lps=moved(self.ijk_to_lps, start_ijk))

    def turned_to_lps(self) -> "Volume":
        """The same voxels, with axes swapped and flipped so that i, j and k run closest to left, back and up."""
        axes = self.ijk_to_lps[:3, :3] / self.spacing_mm
        order = max(itertools.permutations(range(3)), key=lambda p: np.abs(np.diag(axes[:, p])).sum())
        array_ijk = self.array_zyx.T.transpose(order)
        matrix = self.ijk_to_lps[:, [*order, 3]].copy()
        for axis in range(3):
            if matrix[axis, axis] < 0:
                matrix[:, 3] += matrix[:, axis] * (array_ijk.shape[axis] - 1)
                matrix[:, axis] *= -1
                array_ijk = np.flip(array_ijk, axis)
        return replace(self, array_zyx=array_ijk.T, ijk_to_lps=matrix)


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
    return np.argwhere(mask_zyx)[:, ::-1]


def bounding_box(mask_zyx: Array) -> Box:
    """The smallest box holding every non-zero voxel; an empty box if there is none."""
    slices = np.flatnonzero(mask_zyx.any(axis=(1, 2)))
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
