"""Whether a series' files allow it to be taken as Slicer loads any series: as one even stack of sound slices."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.dicom.frames import Frame
from nodulesuite.imaging.formats.dicom.phases import one_phase
from nodulesuite.imaging.formats.dicom.pixels import shows_damage
from nodulesuite.imaging.stacks import is_even
from nodulesuite.imaging.volume import Array
from nodulesuite.scene.geometry import untransformed
from nodulesuite.scene.header import SliceFault
from nodulesuite.scene.uneven_slices import has_acquisition_transform

VOXEL_TOLERANCE = 0.005


def slice_fault(volume_node: Any, frames: Sequence[Frame]) -> SliceFault | None:
    """`frames` are those that the node was loaded from."""
    if any(map(shows_damage, {frame.header.path: frame.header for frame in frames}.values())):
        return "damaged"
    if len(frames) < 2 or any(frame.missing_geometry for frame in frames):
        return None
    try:
        ordered = one_phase(frames, frozenset(), _loaded_planes(volume_node, frames))
    except InputError:
        return "blended"
    if len(ordered) < len(frames):
        return "blended"
    if not is_even(np.array([frame.position for frame in ordered])) or _has_other_voxels(volume_node, ordered):
        return "misplaced"
    return None


def _loaded_planes(volume_node: Any, frames: Sequence[Frame]) -> Callable[[Frame], Array]:
    """A function that gives a slice in HU from the node, which saves decoding its file again."""
    volume = untransformed(volume_node)
    ordered = sorted(frames, key=lambda frame: float(frame.position @ volume.ijk_to_lps[:3, 2]))

    def read_hu(frame: Frame) -> Array:
        if len(ordered) != len(volume.array_zyx):
            raise InputError("The volume no longer holds the slices as they were loaded.")
        return np.asarray(volume.array_zyx[ordered.index(frame)])

    return read_hu


def _has_other_voxels(volume_node: Any, ordered: Sequence[Frame]) -> bool:
    """Whether it holds these slices with voxels of another size, as it does if a gantry's tilt was ignored."""
    first, last, volume = ordered[0], ordered[-1], untransformed(volume_node)
    if has_acquisition_transform(volume_node) or volume.array_zyx.shape != (len(ordered), *first.shape_yx):
        return False
    step = (last.position - first.position) / (len(ordered) - 1)
    stated_mm3 = abs(np.linalg.det(np.vstack([first.pixel_steps, step])))
    return bool(abs(abs(np.linalg.det(volume.ijk_to_lps)) - stated_mm3) > VOXEL_TOLERANCE * stated_mm3)
