"""The labels in a mask file, which may have been scaled on saving, or may turn out to be a soft mask."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.soft_masks import is_soft
from nodulesuite.imaging.outline import masks_by_label
from nodulesuite.imaging.volume import ALL, Array, Volume, bounding_box, grown

# A value this near to a whole number is that label. The step of a scaled file widens it, up to the second limit.
LABEL_TOLERANCE, MAX_LABEL_TOLERANCE = 0.01, 0.25


def masks_in(stored: Volume, value_step: float = 0.0, used_slices: slice = ALL) -> dict[int, Volume]:
    """A tight mask for each label. The last two arguments are those of an `ImageFile`."""
    labels = stored.crop(grown(bounding_box(stored.array_zyx, used_slices), np.ones(3), stored.array_zyx.shape))
    if labels.array_zyx.dtype.kind == "f":
        labels = replace(labels, array_zyx=_whole_numbers(_without_nan(labels.array_zyx), value_step))
    masks = masks_by_label(labels)
    if len(masks) > 1 and is_soft(labels, masks):
        raise InputError(
            f"The mask's {len(masks)} values rise from its edge inwards, so it is a soft mask and not a label map: "
            "probabilities, votes or an interpolated outline. Threshold it, usually at half of its maximum, and "
            "resample masks by nearest neighbour only. If they are the parts of a nodule, merge them into one label."
        )
    return masks


def _without_nan(values: Array) -> Array:
    """Some programs write NaN for the background, or for what lies outside a resampled image."""
    unknown = np.isnan(values)
    if not unknown.any():
        return values
    if (values == 0).any() and (ndimage.binary_dilation(values > 0) & unknown).any():
        raise InputError("The mask holds NaN in or beside an outline. Set those voxels to 0 or to the outline's label.")
    return np.where(unknown, 0, values)


def _whole_numbers(values: Array, step: float) -> Array:
    """The values rounded, if all are labels that scaling has moved a little; else as they are."""
    tolerance = min(LABEL_TOLERANCE + step / 2, MAX_LABEL_TOLERANCE)
    are_labels = all(
        np.isfinite(plane).all() and np.all(np.abs(plane - np.rint(plane)) <= tolerance) for plane in values
    )
    return np.asarray(np.rint(values)) if are_labels else values
