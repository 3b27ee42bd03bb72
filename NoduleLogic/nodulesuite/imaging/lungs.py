"""A rough mask of the lungs, to show and to tell where the nodules lie. No size is measured from it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array, Volume

STEP_MM = 3.5
TISSUE_ABOVE_HU = -400
# Less air than this is no lung. Nor is a piece, such as bowel gas, that is smaller than this share of the largest.
MIN_LUNG_MM3, MIN_SHARE_OF_LARGEST = 100_000, 0.15
MIN_ENCLOSED_SHARE = 0.1
# Each voxel's neighbours within its own axial slice.
IN_SLICE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


def rough_lungs(scan: Volume) -> Volume:
    """The air inside the body, on a grid of about 3.5 mm. It is empty for a crop that encloses no lung."""
    return lungs_on(thinned(scan.turned_to_lps(), STEP_MM))


def thinned(image: Volume, step_mm: "float | Array") -> Volume:
    """Every so many of the image's voxels, from its first, so that they lie about `step_mm` apart."""
    steps = steps_of(image, step_mm)
    hu_zyx = image.array_zyx[:: steps[2], :: steps[1], :: steps[0]]
    return Volume(hu_zyx, image.ijk_to_lps @ np.diag([*steps, 1]), image.warp)


def steps_of(image: Volume, step_mm: "float | Array") -> Array:
    """Along i, j and k, the number of voxels that comes closest to `step_mm`."""
    return np.asarray(np.maximum(1, np.rint(step_mm / image.spacing_mm)), int)


def lungs_on(grid: Volume) -> Volume:
    """`rough_lungs` for a scan that is already turned to LPS and thinned."""
    # Opening removes the vessels, and the thin shell of the couch, which encloses litres of air too.
    air = ~ndimage.binary_opening(grid.array_zyx > TISSUE_ABOVE_HU, IN_SLICE)
    regions, _count = ndimage.label(air, IN_SLICE)
    inner = clear_of_edges(regions, 1)
    # A narrow field of view cuts a lung open at its side, so air there counts if its piece is enclosed elsewhere.
    enclosed = inner & clear_of_edges(regions, 2)
    return replace(grid, array_zyx=_large_pieces(inner, enclosed, MIN_LUNG_MM3 / grid.spacing_mm.prod()))


def clear_of_edges(regions: Array, *axes: int) -> Array:
    """The voxels of those labelled regions that reach neither end of any of the axes."""
    is_clear = np.arange(regions.max() + 1) > 0
    for axis in axes:
        is_clear[regions.take([0, -1], axis)] = False
    return is_clear.take(regions)


def _large_pieces(air: Array, enclosed: Array, min_voxels: float) -> Array:
    pieces, count = ndimage.label(air)
    sizes, enclosed_sizes = (np.bincount(pieces[part], minlength=count + 1) for part in (air, enclosed))
    sizes[enclosed_sizes < MIN_ENCLOSED_SHARE * sizes] = 0
    return np.asarray((sizes >= max(min_voxels, MIN_SHARE_OF_LARGEST * sizes.max()))[pieces])
