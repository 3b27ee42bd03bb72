"""Resampling a nodule to cubic voxels."""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import TIE_BREAK, Array, Volume, affine, bounding_box


def resample(image: Volume, mask_zyx: Array, *, spacing_mm: float, order: int) -> tuple[Volume, Array]:
    """The image by a spline of `order`, and the mask by nearest neighbour, over the image's whole extent.

    The new grid passes through the first corner voxel of the mask's bounding box, so it does not depend on how
    much image surrounds the mask. Edge voxels are repeated outwards, which keeps splines sound on one or two slices.
    """
    step_zyx = spacing_mm / image.spacing_mm[::-1]
    axes = []
    for part, size, step in zip(bounding_box(mask_zyx), mask_zyx.shape, step_zyx, strict=True):
        first = np.ceil((-0.5 - TIE_BREAK - part.start) / step)
        stop = np.ceil((size - 0.5 - TIE_BREAK - part.start) / step)
        axes.append(part.start + np.arange(first, stop) * step)
    start_zyx = np.array([axis[0] for axis in axes])
    values = image.array_zyx.astype(float)
    # A spline in three dimensions is one along each axis in turn. Each turn moves the new axis to the end.
    for axis, step in zip(axes, step_zyx, strict=True):
        values = np.tensordot(values, _weights(len(values), axis, step, order), (0, 0))
    nearest = [
        np.floor(axis + 0.5 + TIE_BREAK).astype(int).clip(0, n - 1)
        for axis, n in zip(axes, mask_zyx.shape, strict=True)
    ]
    ijk_to_lps = image.ijk_to_lps @ affine(np.diag(step_zyx[::-1]), start_zyx[::-1])
    # Rounding error must not move a value such as -600 across a bin edge, or make a uniform nodule vary.
    return Volume(values.round(6), ijk_to_lps), mask_zyx[np.ix_(*nearest)]


def _weights(size: int, positions: Array, step: float, order: int) -> Array:
    """Voxels x positions: what each voxel of a row adds to the spline at evenly spaced positions."""
    shape = (size, len(positions))
    return np.asarray(
        ndimage.affine_transform(np.eye(size), (1, step), (0, positions[0]), shape, order=order, mode="nearest")
    )
