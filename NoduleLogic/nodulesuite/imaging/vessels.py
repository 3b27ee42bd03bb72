"""Whether two aligned scans show the same lungs.

Any two chests correlate well once they are aligned. The branching of the small vessels is each person's own.
"""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.correlation import correlated
from nodulesuite.imaging.lungs import IN_SLICE, clear_of_edges
from nodulesuite.imaging.volume import Array, Volume

# In voxels of a coarse scan: half the side of a patch, and how far from its expected place it is looked for.
PATCH_RADIUS, SEARCH_RADIUS = 4, 7
MAX_PATCHES = 32
# The share of a patch that must be lung on both scans.
MIN_LUNG_SHARE = 0.8
LUNG_BELOW_HU = -500
# If the body encloses less of the image than this, it does not close round the lungs.
MIN_ENCLOSED_SHARE = 0.005
# Stronger contrasts count little more than this one, so that one large vessel or nodule does not decide a patch.
FULL_CONTRAST_HU = 100


def vessel_match(scan: Volume, other: Volume, whole: Array) -> float:
    """By how much patches of lung correlate better with the other scan than chance has it; 0 if they share no lung.

    Both scans are coarse, and `whole` leads from the first to the other. Chance is measured with each patch mirrored
    through its centre, which keeps the size, number and direction of its vessels.
    """
    to_other_zyx = (np.linalg.inv(other.ijk_to_lps) @ whole @ scan.ijk_to_lps)[2::-1, [2, 1, 0, 3]]
    aligned = ndimage.affine_transform(
        other.array_zyx, to_other_zyx, output_shape=scan.array_zyx.shape, order=1, cval=-1000
    )
    (detail, lung), (other_detail, other_lung) = _lung_detail(scan.array_zyx), _lung_detail(aligned)
    side = 2 * PATCH_RADIUS + 1
    is_inside = ndimage.uniform_filter((lung & other_lung).astype(np.float32), side, mode="constant") > MIN_LUNG_SHARE
    centres = np.argwhere(is_inside[::3, ::3, ::3]) * 3
    chosen = np.unique(np.linspace(0, len(centres) - 1, min(MAX_PATCHES, len(centres))).astype(int))
    leads = []
    for centre in centres[chosen]:
        patch, region = _cube(detail, centre, PATCH_RADIUS), _cube(other_detail, centre, PATCH_RADIUS + SEARCH_RADIUS)
        leads.append(_best_correlation(patch, region) - _best_correlation(np.flip(patch), region))
    return float(np.median(leads)) if leads else 0.0


def enclosed_air(body_zyx: Array) -> Array:
    """What the body surrounds on each slice."""
    return clear_of_edges(ndimage.label(~body_zyx, IN_SLICE)[0], 1, 2)


def _lung_detail(hu_zyx: Array) -> tuple[Array, Array]:
    """The lung's fine pattern, and where the lung is. Its wall, which all chests share, is left out."""
    body = ndimage.uniform_filter(hu_zyx, 3) > LUNG_BELOW_HU
    air = enclosed_air(body)
    # In a narrow field of view, the lung runs out of the image.
    lung = ndimage.binary_erosion(air if air.mean() > MIN_ENCLOSED_SHARE else ~body, border_value=1)
    weight = ndimage.gaussian_filter(lung.astype(np.float32), 2)
    detail = hu_zyx - ndimage.gaussian_filter(hu_zyx * lung, 2) / np.maximum(weight, 1e-3)
    return np.tanh(detail / FULL_CONTRAST_HU) * lung, lung


def _cube(array_zyx: Array, centre_zyx: Array, radius: int) -> Array:
    return array_zyx[tuple(slice(max(0, at - radius), at + radius + 1) for at in centre_zyx)]


def _best_correlation(patch: Array, region: Array) -> float:
    patch = patch - patch.mean()
    products = correlated(region, patch)
    sums, squares = (correlated(one, np.ones_like(patch)) for one in (region, region**2))
    spreads = np.maximum(squares - sums**2 / patch.size, 1e-2) * max(float((patch**2).sum()), 1e-2)
    return float((products / np.sqrt(spreads)).max())
