"""The features of the grey level size zone matrix (GLSZM) of a large mass, as PyRadiomics defines them.

A zone is a connected set of voxels of one grey level. PyRadiomics' matrix has a column for every size up to the
largest, which for a mass is a million columns and over a gigabyte. This one has only the sizes that occur.
"""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array
from nodulesuite.radiomics.cooccurrence import EPSILON


def zone_features(levels_zyx: Array) -> dict[str, float]:
    """Of an image of grey levels, which is 0 outside the mask."""
    counts, greys, sizes = _matrix(levels_zyx)
    by_grey, by_size, zones = counts.sum(axis=1), counts.sum(axis=0), counts.sum()
    bright, large, shares = greys[:, None] ** 2, sizes**2, counts / zones

    def variance(values: Array, share: Array) -> float:
        return float((share * (values - (share * values).sum()) ** 2).sum())

    return {
        "GrayLevelNonUniformity": (by_grey**2).sum() / zones,
        "GrayLevelNonUniformityNormalized": (by_grey**2).sum() / zones**2,
        "GrayLevelVariance": variance(greys, by_grey / zones),
        "HighGrayLevelZoneEmphasis": (by_grey * greys**2).sum() / zones,
        "LargeAreaEmphasis": (by_size * large).sum() / zones,
        "LargeAreaHighGrayLevelEmphasis": (counts * bright * large).sum() / zones,
        "LargeAreaLowGrayLevelEmphasis": (counts * large / bright).sum() / zones,
        "LowGrayLevelZoneEmphasis": (by_grey / greys**2).sum() / zones,
        "SizeZoneNonUniformity": (by_size**2).sum() / zones,
        "SizeZoneNonUniformityNormalized": (by_size**2).sum() / zones**2,
        "SmallAreaEmphasis": (by_size / large).sum() / zones,
        "SmallAreaHighGrayLevelEmphasis": (counts * bright / large).sum() / zones,
        "SmallAreaLowGrayLevelEmphasis": (counts / (bright * large)).sum() / zones,
        "ZoneEntropy": -(shares * np.log2(shares + EPSILON)).sum(),
        "ZonePercentage": zones / (by_size * sizes).sum(),
        "ZoneVariance": variance(sizes, by_size / zones),
    }


def _matrix(levels_zyx: Array) -> tuple[Array, Array, Array]:
    """The number of zones of each grey level (rows) and size (columns), and those levels and sizes."""
    sizes_by_grey = {}
    for grey, box in enumerate(ndimage.find_objects(levels_zyx), 1):
        if box:
            members = levels_zyx[box] == grey
            sizes_by_grey[grey] = np.bincount(ndimage.label(members, np.ones((3, 3, 3)))[0][members])[1:]
    sizes = np.unique(np.concatenate(list(sizes_by_grey.values())))
    counts = [np.bincount(np.searchsorted(sizes, own), minlength=len(sizes)) for own in sizes_by_grey.values()]
    return np.array(counts, float), np.array(list(sizes_by_grey), float), sizes.astype(float)
