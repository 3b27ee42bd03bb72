"""The features of the grey level size zone matrix (GLSZM), as PyRadiomics defines them.

A zone is a connected set of voxels of one grey level. PyRadiomics' matrix has a column for every size up to the
largest, which for a mass is a million columns and over a gigabyte. This one has only the sizes that occur.
"""

import numpy as np
import SimpleITK as sitk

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
    mask_zyx = levels_zyx > 0
    connector = sitk.ScalarConnectedComponentImageFilter()
    connector.SetDistanceThreshold(0)
    connector.FullyConnectedOn()
    labelled = connector.Execute(sitk.GetImageFromArray(levels_zyx), sitk.GetImageFromArray(mask_zyx.astype(np.uint8)))
    labels = sitk.GetArrayViewFromImage(labelled)[mask_zyx]
    size_of = np.bincount(labels)
    grey_of = np.zeros(len(size_of))
    grey_of[labels] = levels_zyx[mask_zyx]
    greys, rows = np.unique(grey_of[size_of > 0], return_inverse=True)
    sizes, columns = np.unique(size_of[size_of > 0], return_inverse=True)
    counts = np.bincount(columns * len(greys) + rows, minlength=len(greys) * len(sizes))
    return counts.reshape(-1, len(greys)).T.astype(float), greys, sizes.astype(float)
