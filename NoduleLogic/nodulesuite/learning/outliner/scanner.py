"""A simulated scan of one view: images are posed in front of it, and sliced."""

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch.nn.functional import grid_sample

from nodulesuite.imaging.volume import Array, Volume, affine
from nodulesuite.outlining.view import SIDE, View

_STEPS = np.arange(SIDE) - (SIDE - 1) / 2


def random_pose(anchor_lps: Array, zoom: float, random: np.random.Generator, *, tumble: bool = False) -> Array:
    """The matrix that takes an image's LPS to the scanner's, with the anchor at the origin.

    Slices stay slices, unless the image tumbles: then what lay beside the nodule comes to lie above it.
    """
    turn = Rotation.random(1, random)[0] if tumble else Rotation.from_euler("z", random.uniform(0, 2 * np.pi))
    axes = np.diag(zoom * random.choice([-1, 1], 3) * np.exp(random.normal(0, 0.06, 3))) @ turn.as_matrix()
    return affine(axes, -axes @ anchor_lps)


class Scanner:
    """With `slice_mm`, the view shows slices of that thickness, interpolated as those of a real scan would be."""

    def __init__(self, view: View, slice_mm: float | None, random: np.random.Generator) -> None:
        self.view = view
        self.heights = view.centre_lps[2] + _STEPS * view.spacing_mm
        self.planes_per_slice = 1
        self.interpolation = np.eye(SIDE, dtype=np.float32)
        if slice_mm:
            centres = np.arange(self.heights[0] - random.uniform(0, slice_mm), self.heights[-1] + slice_mm, slice_mm)
            self.interpolation = (1 - np.abs(self.heights[:, None] - centres) / slice_mm).clip(0).astype(np.float32)
            count = self.planes_per_slice = int(np.ceil(slice_mm / max(0.8, view.spacing_mm)))
            self.heights = (centres[:, None] + ((np.arange(count) + 0.5) / count - 0.5) * slice_mm).ravel()

    def planes(self, image: Volume, pose: Array, *, beyond: float | None) -> Array:
        """The posed image in thin planes. Past its edge lies the value `beyond`, or else its mirror image."""
        size = image.size_ijk
        to_unit_cube = affine(np.diag(2 / size), 1 / size - 1) @ np.linalg.inv(pose @ image.ijk_to_lps)
        x, y = (self.view.centre_lps[axis] + _STEPS * self.view.spacing_mm for axis in (0, 1))
        in_plane = x[:, None] * to_unit_cube[:3, 0] + y[:, None, None] * to_unit_cube[:3, 1] + to_unit_cube[:3, 3]
        across = self.heights[:, None] * to_unit_cube[:3, 2]
        grid = in_plane.astype(np.float32).reshape(1, -1, 3) + across.astype(np.float32)[:, None]
        values = torch.from_numpy(np.ascontiguousarray(image.array_zyx, np.float32) - np.float32(beyond or 0))
        padding = "reflection" if beyond is None else "zeros"
        planes = grid_sample(values[None, None], torch.from_numpy(grid)[None, None], "bilinear", padding, False)
        return np.asarray(planes.numpy().reshape(-1, SIDE, SIDE) + np.float32(beyond or 0))

    def slices(self, planes: Array) -> Array:
        return np.asarray(planes.reshape(-1, self.planes_per_slice, SIDE, SIDE).mean(axis=1))

    def in_view(self, slices: Array) -> Array:
        return np.tensordot(self.interpolation, slices, 1)

    def hu(self, planes: Array, random: np.random.Generator) -> Array:
        """The view, as another dose, kernel and calibration might give it."""
        slices = self.slices(planes) + np.float32(random.normal(0, 15))
        if random.random() < 0.3:
            smooth = ndimage.gaussian_filter(slices, 0.7 / self.view.spacing_mm, axes=(1, 2))
            slices += np.float32(random.uniform(-0.7, 0.9)) * (slices - smooth)
        if random.random() < 0.3:
            slices += np.float32(random.uniform(10, 60)) * random.standard_normal(slices.shape, np.float32)
        return self.in_view(slices)

    def target(self, planes: Array) -> Array:
        """The share of each voxel that is nodule. One thinner than a slice is marked in the slice with most of it."""
        slices = self.slices(planes)
        return self.in_view(slices / max(float(slices.max()), 1e-3))
