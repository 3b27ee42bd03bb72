"""The 3D local binary pattern filter (Banerjee et al. 2012), with PyRadiomics' conventions.

PyRadiomics' own filter cannot run on scipy 1.17. Published thresholds depend on its conventions, so they are kept
even where they look unintended: sphere coordinates are added to array indices in (z, y, x) order, samples are rounded
to the image's integer type, and the two spherical angles change places.
"""

import itertools
from functools import cache

import numpy as np
from scipy import ndimage

from NoduleLogic.imaging.volume import Array

NAMES = ("lbp-3D-m1", "lbp-3D-m2", "lbp-3D-k")


@cache
def _sphere() -> Array:
    """The 42 vertices of a unit icosahedron whose edges are halved once."""
    golden = (1 + 5**0.5) / 2
    corners = np.array(
        [np.roll([one, phi, 0.0], shift) for shift in range(3) for one in (-1, 1) for phi in (-golden, golden)]
    )
    midpoints = [(a + b) / 2 for a, b in itertools.combinations(corners, 2) if np.isclose(np.linalg.norm(a - b), 2)]
    vertices = np.vstack([corners, midpoints])
    return np.asarray(vertices / np.linalg.norm(vertices, axis=1, keepdims=True))


@cache
def _harmonics() -> list[Array]:
    """For degrees 0 and 1, the spherical harmonics of each order (columns) at each vertex (rows)."""
    vertices = _sphere()
    azimuth, polar = np.arccos(vertices[:, 2]), np.arctan2(vertices[:, 1], vertices[:, 0])
    side = np.sqrt(3 / (8 * np.pi)) * np.abs(np.sin(polar))
    first = [side * np.exp(-1j * azimuth), np.sqrt(3 / (4 * np.pi)) * np.cos(polar), -side * np.exp(1j * azimuth)]
    return [np.full((len(vertices), 1), np.sqrt(1 / (4 * np.pi)), complex), np.column_stack(first)]


def lbp_3d(image_zyx: Array, mask_zyx: Array) -> dict[str, Array]:
    """The two frequency maps and the kurtosis map, by PyRadiomics' names; zero outside the mask."""
    centres = np.argwhere(mask_zyx)
    points = centres[:, None, :] + _sphere()[None]
    samples = ndimage.map_coordinates(image_zyx, np.moveaxis(points, -1, 0), order=3)
    brighter = (samples >= image_zyx[mask_zyx][:, None]).astype(float)
    maps = [np.sqrt((((brighter @ basis) @ basis.T) ** 2).sum(axis=1)).real for basis in _harmonics()]

    squares = (samples - samples.mean(axis=1, keepdims=True)) ** 2
    variance = squares.mean(axis=1)
    # Where all samples are equal the kurtosis is undefined; it is taken as -3, the value of a zero fourth moment.
    maps.append((squares**2).mean(axis=1) / np.where(variance > 0, variance, 1) ** 2 - 3)

    filtered = {name: np.zeros(image_zyx.shape) for name in NAMES}
    for name, values in zip(NAMES, maps, strict=True):
        filtered[name][mask_zyx] = values
    return filtered
