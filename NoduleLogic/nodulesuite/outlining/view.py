"""What the network is shown, in training and in use: a cube of 32 voxels whose size follows the nodule's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nodulesuite.imaging.volume import Array, Volume, affine, all_ijk

SIDE = 32
CHANNELS = 5
AIR_HU, DENSEST_HU = -1000.0, 400.0
# The two first looks, before anything is known of the nodule's size.
FIRST_SPACING_MM, WIDE_SPACING_MM = 1.0, 2.2
MIN_SPACING_MM, MAX_SPACING_MM = 0.6, 2.8

_OFFSETS = all_ijk((SIDE,) * 3) - (SIDE - 1) / 2
_AXIS = (np.arange(SIDE) - (SIDE - 1) / 2).astype(np.float32)


def spacing_for(extent_mm: float) -> float:
    """The voxel size at which a nodule of this extent fits, with some of its surroundings."""
    return float(np.clip((1.25 * extent_mm + 9) / SIDE, MIN_SPACING_MM, MAX_SPACING_MM))


@dataclass(frozen=True, eq=False)
class View:
    """A cube along the patient's axes, so that the order in which a scan is stored has no say.

    `pointer_lps` marks the nodule that is meant. `diameter_mm` is the length that a reader drew through that point.
    """

    centre_lps: Array
    spacing_mm: float
    pointer_lps: Array
    diameter_mm: float | None = None

    @cached_property
    def points_lps(self) -> Array:
        return np.asarray(self.centre_lps + _OFFSETS * self.spacing_mm)

    def holding(self, values_zyx: Array) -> Volume:
        return Volume(values_zyx, affine(np.eye(3) * self.spacing_mm, self.centre_lps + _OFFSETS[0] * self.spacing_mm))

    def of(self, scan: Volume) -> Array:
        """The scan's HU in this cube. Beyond the scan, and where it holds no number, there is air."""
        hu = scan.interpolated(scan.to_ijk(self.points_lps), np.float32, mode="grid-constant", cval=AIR_HU)
        return np.where(np.isfinite(hu), hu, np.float32(AIR_HU)).reshape((SIDE,) * 3)

    def distances_mm(self, lps: Array) -> Array:
        """From each voxel to a point."""
        x, y, z = ((_AXIS * self.spacing_mm - np.float32(offset)) ** 2 for offset in lps - self.centre_lps)
        return np.asarray(np.sqrt(z[:, None, None] + y[:, None] + x))

    def channels(self, hu_zyx: Array) -> Array:
        """The network's input: a lung and a soft-tissue window, the pointer, the drawn diameter and the scale."""
        distance_mm = self.distances_mm(self.pointer_lps)
        channels = np.zeros((CHANNELS, SIDE, SIDE, SIDE), np.float32)
        channels[0] = (hu_zyx.clip(AIR_HU, DENSEST_HU) + 600) / 400
        channels[1] = (hu_zyx.clip(-200, 300) + 200) / 250
        channels[2] = 2 / (1 + (distance_mm / (2.5 * self.spacing_mm)) ** 2)
        if self.diameter_mm:
            channels[3] = ((self.diameter_mm / 2 - distance_mm) / (2 * self.spacing_mm)).clip(-1, 2)
        channels[4] = np.log(self.spacing_mm)
        return channels
