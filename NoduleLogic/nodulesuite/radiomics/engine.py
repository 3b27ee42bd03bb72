"""The choice of what turns an image and a mask into features: PyRadiomics wherever it imports, else flash-radiomics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.optional import has_radiomics, require_features

PREBUILT = "flash-radiomics"
# Features' own names by their class, and their values likewise. One that is undefined is not a finite number.
Wanted = Mapping[str, Sequence[str]]
Values = dict[str, Mapping[str, object]]


@dataclass(frozen=True)
class Region:
    """One image, and the mask, cropped to the mask's voxels."""

    image_zyx: Array
    mask_zyx: Array
    spacing_mm: Array
    bin_width: float

    @cached_property
    def levels_zyx(self) -> Array:
        """PyRadiomics' grey levels: bins with edges at multiples of the width, from 1 up; 0 outside the mask."""
        values, width = self.image_zyx[self.mask_zyx], self.bin_width
        lowest = values.min()
        edges = np.arange(lowest - lowest % width, values.max() + 2 * width, width)
        levels_zyx = np.zeros(self.mask_zyx.shape, np.int32)
        levels_zyx[self.mask_zyx] = np.digitize(values, edges)
        return levels_zyx


@dataclass(frozen=True)
class Engine:
    name: str
    version: str
    measure: Callable[[Region, Wanted], Values]


def engine() -> Engine:
    if has_radiomics():
        from nodulesuite.radiomics import with_pyradiomics

        return with_pyradiomics.ENGINE
    return _prebuilt()


@cache
def _prebuilt() -> Engine:
    require_features()
    from nodulesuite.radiomics import with_flash

    return with_flash.ENGINE
