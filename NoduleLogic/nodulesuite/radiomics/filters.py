"""The filtered images, by PyRadiomics' names and with its default settings.

A rounding error can move a voxel into another grey level, so each filter takes the same steps as PyRadiomics' own, in
the same order, and gives the same bits.
"""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import SimpleITK as sitk

from nodulesuite.imaging.volume import Array
from nodulesuite.radiomics import lbp
from nodulesuite.radiomics.library import as_image
from nodulesuite.radiomics.names import WAVELETS


def filtered_images(
    array_zyx: Array, mask_zyx: Array, spacing_mm: Array, wanted: Collection[str]
) -> Iterator[tuple[str, Array]]:
    """Those in `wanted`, one at a time, so that a large mass does not have them all in memory."""
    if "original" in wanted:
        yield "original", array_zyx
    if any(name in wanted for name in lbp.NAMES):
        yield from lbp.lbp_3d(array_zyx, mask_zyx, only=wanted).items()
    for name, function in _POINTWISE.items():
        if name in wanted:
            yield name, function(array_zyx.astype(float))
    if "gradient" in wanted:
        yield "gradient", sitk.GetArrayFromImage(sitk.GradientMagnitude(as_image(array_zyx, spacing_mm)))
    if bands := [name for name in WAVELETS if name in wanted]:
        # The transform needs an even number of voxels along each axis.
        even = np.pad(array_zyx, [(0, size % 2) for size in array_zyx.shape], "wrap")
        for name, band in _wavelet_bands(even, "wavelet-", 2, bands):
            yield name, band[tuple(map(slice, array_zyx.shape))]


def _wavelet_bands(array_zyx: Array, name: str, axis: int, wanted: list[str]) -> Iterator[tuple[str, Array]]:
    """Split along x, then y, then z, each adding a letter to `name`. Only the halves that lead to `wanted` go on."""
    import pywt

    if axis < 0:
        yield name, array_zyx
        return
    for letter, half in zip("LH", pywt.swt(array_zyx, "coif1", level=1, axis=axis)[0], strict=True):
        if any(band.startswith(name + letter) for band in wanted):
            yield from _wavelet_bands(half, name + letter, axis - 1, wanted)


def _square(values: Array) -> Array:
    return np.asarray((1 / np.sqrt(np.abs(values).max()) * values) ** 2)


def _square_root(values: Array) -> Array:
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values) * np.abs(values).max()))


def _logarithm(values: Array) -> Array:
    logarithms = np.sign(values) * np.log(np.abs(values) + 1)
    return np.asarray(logarithms * (np.abs(values).max() / np.abs(logarithms).max()))


def _exponential(values: Array) -> Array:
    largest = np.abs(values).max()
    return np.asarray(np.exp(np.log(largest) / largest * values))


# Each is scaled so that the image's largest absolute value stays what it is.
_POINTWISE: dict[str, Callable[[Array], Array]] = {
    "square": _square,
    "squareroot": _square_root,
    "logarithm": _logarithm,
    "exponential": _exponential,
}
