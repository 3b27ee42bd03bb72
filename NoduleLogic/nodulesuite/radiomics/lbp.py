"""The 3D local binary pattern filter (Banerjee et al. 2012), with PyRadiomics' conventions.

PyRadiomics' own filter cannot run on scipy 1.17. Published thresholds depend on its conventions, so they are kept
even where they look unintended: sphere coordinates are added to array indices in (z, y, x) order, samples are rounded
to the image's integer type, and the two spherical angles change places.
"""

import math
from collections.abc import Collection
from functools import cache

import numpy as np
from scipy import special

from nodulesuite.imaging.volume import Array
from nodulesuite.radiomics.sampling import samples_round

KURTOSIS = "lbp-3D-k"
NAMES = ("lbp-3D-m1", "lbp-3D-m2", KURTOSIS)


@cache
def _sphere(subdivisions: int = 1) -> Array:
    """The vertices of a unit icosahedron whose edges are halved this often: 42 after once."""
    if not subdivisions:
        golden = (1 + 5**0.5) / 2
        corners = [np.roll([one, phi, 0.0], n) for n in range(3) for one in (-1, 1) for phi in (-golden, golden)]
        vertices = np.array(corners)
    else:
        coarse = _sphere(subdivisions - 1)
        distances = np.linalg.norm(coarse[:, None] - coarse, axis=2)
        # No edge is more than 1.2 times as long as the shortest, and no other pair is nearer than 1.6 times that.
        edges = np.argwhere(np.triu(distances < 1.3 * distances[distances > 0].min(), 1))
        vertices = np.vstack([coarse, coarse[edges].mean(axis=1)])
    return np.asarray(vertices / np.linalg.norm(vertices, axis=1, keepdims=True))


@cache
def _harmonics(levels: int = 2, subdivisions: int = 1) -> list[Array]:
    """For each degree below `levels`, the spherical harmonics of each order (columns) at each vertex (rows)."""
    vertices = _sphere(subdivisions)
    azimuth, polar = np.arccos(vertices[:, 2]), np.arctan2(vertices[:, 1], vertices[:, 0])

    def harmonic(degree: int, order: int) -> Array:
        scale = (2 * degree + 1) / (4 * np.pi) * math.factorial(degree - order) / math.factorial(degree + order)
        return np.asarray(np.sqrt(scale) * special.lpmv(order, degree, np.cos(polar)) * np.exp(1j * order * azimuth))

    return [np.column_stack([harmonic(n, order) for order in range(-n, n + 1)]) for n in range(levels)]


def lbp_3d(
    image_zyx: Array,
    mask_zyx: Array,
    *,
    levels: int = 2,
    radius: float = 1.0,
    subdivisions: int = 1,
    only: Collection[str] | None = None,
) -> dict[str, Array]:
    """A frequency map for each level and the kurtosis map, by PyRadiomics' names; zero outside the mask."""
    bases = {f"lbp-3D-m{level + 1}": basis for level, basis in enumerate(_harmonics(levels, subdivisions))}
    maps = {name: np.zeros(image_zyx.shape) for name in (*bases, KURTOSIS) if only is None or name in only}
    for centres, samples in samples_round(image_zyx, np.argwhere(mask_zyx), radius * _sphere(subdivisions)):
        voxels = tuple(centres.T)
        brighter = (samples >= image_zyx[voxels][:, None]).astype(float)
        for name, values in maps.items():
            values[voxels] = _kurtosis(samples) if name == KURTOSIS else _frequency(brighter, bases[name])
    return maps


def _frequency(brighter: Array, basis: Array) -> Array:
    return np.asarray(np.sqrt((((brighter @ basis) @ basis.T) ** 2).sum(axis=1)).real)


def _kurtosis(samples: Array) -> Array:
    """Where all samples are equal it is undefined, and is taken as -3, the value of a zero fourth moment."""
    squares = (samples - samples.mean(axis=1, keepdims=True)) ** 2
    variance = squares.mean(axis=1)
    return np.asarray((squares**2).mean(axis=1) / np.where(variance > 0, variance, 1) ** 2 - 3)
