"""What every reader of an image file returns."""

import math
from dataclasses import dataclass, field

from nodulesuite.errors import InputError
from nodulesuite.imaging.limits import check_voxel_count
from nodulesuite.imaging.volume import Array, Volume


@dataclass(frozen=True)
class OtherReadings:
    """Where other programs put a file's voxels, when its header can be read in several ways.

    A mask drawn in such a program lies on one of these `grids`. `are_as_likely` is set if the header does not tell
    which is meant. `as_written` is the grid in a header that had to be corrected. `is_tilt_corrected` is set for
    dcm2niix's upright copy of a tilted scan, whose origin cannot be trusted.
    """

    grids: tuple[Array, ...] = ()
    are_as_likely: bool = False
    as_written: Array | None = None
    is_tilt_corrected: bool = False


@dataclass(frozen=True)
class ImageFile:
    """One volume for each value that the file stores per voxel, and the file's own header fields.

    `value_step` is the precision of values that were scaled to fit whole numbers, and 0 for any others.
    """

    name: str
    layers: list[Volume]
    fields: dict[str, str] = field(default_factory=dict)
    other_readings: OtherReadings = OtherReadings()
    value_step: float = 0.0
    states_orientation: bool = True
    """Whether its header says which way the axes point in the patient. If not, its volumes hold a guess."""
    used_slices: slice = field(default_factory=lambda: slice(None))
    """Every other slice holds only zeros, and need not be searched."""


def check_size(name: str, size: tuple[int, ...]) -> None:
    check_voxel_count(name, size)
    if len(size) < 3 or math.prod(size[3:]) > 1:
        kind = f"{len(size)}D" if len(size) < 3 else "4D or RGB"
        raise InputError(f"{name} is a {kind} image. Save the one 3D volume to analyse as its own file.")


def complex_numbers(name: str) -> InputError:
    return InputError(f"{name} holds complex numbers. Use the original CT and a label map.")
