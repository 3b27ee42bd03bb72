"""First-order and NGTDM features by PyRadiomics' definitions, for the engine that has other ones."""

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.volume import Array
from nodulesuite.radiomics.cooccurrence import EPSILON

# PyRadiomics' coarseness of an image with no differences at all.
FLAT_COARSENESS = 1e6


def first_order(values: Array, levels: Array, voxel_mm3: float) -> dict[str, float]:
    """Of the mask's voxels and their grey levels. Skewness and kurtosis are 0 where all values are equal."""
    values = values.astype(float)
    p10, p25, p75, p90 = np.percentile(values, [10, 25, 75, 90])
    middle = values[(values >= p10) & (values <= p90)]
    deviations = values - values.mean()
    squares = deviations**2
    variance, energy = squares.mean(), (values**2).sum()
    shares = np.bincount(levels) / len(levels)
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": energy,
        "Entropy": -(shares * np.log2(shares + EPSILON)).sum(),
        "InterquartileRange": p75 - p25,
        "Kurtosis": (squares**2).mean() / variance**2 if variance else 0.0,
        "Maximum": values.max(),
        "MeanAbsoluteDeviation": np.abs(deviations).mean(),
        "Mean": values.mean(),
        "Median": np.median(values),
        "Minimum": values.min(),
        "Range": np.ptp(values),
        "RobustMeanAbsoluteDeviation": np.abs(middle - middle.mean()).mean() if middle.size else np.nan,
        "RootMeanSquared": np.sqrt(energy / len(values)),
        "Skewness": (squares * deviations).mean() / variance**1.5 if variance else 0.0,
        "TotalEnergy": energy * voxel_mm3,
        "Uniformity": (shares**2).sum(),
        "Variance": variance,
    }


def tone_differences(levels_zyx: Array) -> dict[str, float]:
    """Amadasun and King's features of how far each voxel's level is from the mean of its 26 neighbours in the mask.

    A voxel with no neighbour counts, with a difference of 0.
    """
    mask_zyx = levels_zyx > 0
    around = np.ones((3, 3, 3))
    around[1, 1, 1] = 0
    total, neighbours = (
        ndimage.correlate(image, around, float, "constant")[mask_zyx] for image in (levels_zyx, mask_zyx)
    )
    levels = levels_zyx[mask_zyx]
    distances = np.where(neighbours > 0, np.abs(levels - total / neighbours.clip(1)), 0)
    greys, rows, counts = np.unique(levels, return_inverse=True, return_counts=True)
    shares, sums = counts / len(levels), np.bincount(rows, distances)

    weighted, apart = shares * sums, np.abs(np.subtract.outer(greys, greys)).astype(float)
    either = np.add.outer(shares, shares)
    spread = np.abs(np.subtract.outer(greys * shares, greys * shares)).sum()
    pairs = len(greys) * (len(greys) - 1)
    return {
        "Busyness": weighted.sum() / spread if spread else 0.0,
        "Coarseness": 1 / weighted.sum() if weighted.any() else FLAT_COARSENESS,
        "Complexity": (apart * np.add.outer(weighted, weighted) / either).sum() / len(levels),
        "Contrast": (np.outer(shares, shares) * apart**2).sum() * sums.sum() / len(levels) / pairs if pairs else 0.0,
        "Strength": (either * apart**2).sum() / sums.sum() if sums.any() else 0.0,
    }
