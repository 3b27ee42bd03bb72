"""The shape features that come from the principal axes of the voxels, as PyRadiomics defines them.

An engine gives these only along with the surface mesh and its diameters, whose time grows with the square of the
surface. The published rules need one axis and no mesh.
"""

import numpy as np

from nodulesuite.imaging.volume import Array

NAMES = ("LeastAxisLength", "MinorAxisLength", "MajorAxisLength", "Elongation", "Flatness")


def axis_features(mask_zyx: Array, spacing_mm: Array) -> dict[str, float]:
    """`mask_zyx` is cropped to its voxels. The axes are those of an ellipsoid, 4 standard deviations long."""
    # A flat outline's least axis is the root of a rounding error. Counting from 1, as PyRadiomics does, gives the same.
    points_mm: Array = (np.array(np.nonzero(mask_zyx)).T + 1) * spacing_mm[::-1]
    points_mm -= points_mm.mean(axis=0)
    points_mm /= np.sqrt(len(points_mm))
    variances = np.linalg.eigvals(np.dot(points_mm.T.copy(), points_mm)).real
    least, minor, major = np.sort(variances).clip(0)
    lengths_mm = 4 * np.sqrt([least, minor, major])
    return dict(zip(NAMES, [*lengths_mm, np.sqrt(minor / major), np.sqrt(least / major)], strict=True))
