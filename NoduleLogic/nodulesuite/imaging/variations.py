"""The same nodule as another hand might have outlined it, or another scanner shown it."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.admission import MIN_VOXELS
from nodulesuite.imaging.nodule import PADDING_BELOW_HU, Nodule
from nodulesuite.imaging.volume import Array, grown

AIR_HU = -1000
DETAIL_MM = 0.8
IN_PLANE_NEIGHBOURS = ndimage.generate_binary_structure(2, 1)[None]


def with_outline(nodule: Nodule, mask_zyx: Array) -> Nodule:
    """Another outline on the same image."""
    volume_mm3 = float(np.count_nonzero(mask_zyx) * nodule.hu.spacing_mm.prod())
    return replace(nodule, mask_zyx=mask_zyx, volume_mm3=volume_mm3)


def widened(nodule: Nodule, mm: float, *, across_slices: bool) -> Nodule:
    """The outline with every voxel within `mm` of it, as far as the image reaches."""
    spacing_zyx = nodule.hu.spacing_mm[::-1].copy()
    if not across_slices:
        spacing_zyx[0] = mm + 1
    box = grown(nodule.box_zyx, np.ceil(mm / spacing_zyx[::-1]).astype(int), nodule.mask_zyx.shape)
    mask_zyx = np.zeros_like(nodule.mask_zyx)
    mask_zyx[box] = ndimage.distance_transform_edt(~nodule.mask_zyx[box], spacing_zyx) <= mm + 1e-6
    return with_outline(nodule, mask_zyx)


def narrowed(nodule: Nodule) -> Nodule:
    """A pixel narrower on each slice; unchanged if that is most of the nodule, which nobody would leave out."""
    mask_zyx = ndimage.binary_erosion(nodule.mask_zyx, IN_PLANE_NEIGHBOURS)
    if mask_zyx.sum() < max(MIN_VOXELS, nodule.mask_zyx.sum() / 3):
        return nodule
    return with_outline(nodule, mask_zyx)


def rounded(nodule: Nodule, mm: float) -> Nodule:
    """The outline smoothed in-plane over `mm`, keeping its volume: spikes are lost and notches filled."""
    smooth = ndimage.gaussian_filter(nodule.mask_zyx.astype(np.float32), _sigma_zyx(nodule, mm), mode="constant")
    return with_outline(nodule, smooth >= np.sort(smooth[smooth > 0])[-int(nodule.mask_zyx.sum())])


def ball(nodule: Nodule, extra_mm: float) -> Nodule:
    """One dab of a sphere brush on the nodule's centre, with a radius `extra_mm` more than a ball of its volume has."""
    radius_mm = np.cbrt(3 * nodule.volume_mm3 / (4 * np.pi)) + extra_mm
    centre_zyx = np.argwhere(nodule.mask_zyx).mean(axis=0)
    steps_mm = (np.moveaxis(np.indices(nodule.mask_zyx.shape), 0, -1) - centre_zyx) * nodule.hu.spacing_mm[::-1]
    squared_mm = (steps_mm**2).sum(axis=-1)
    return with_outline(nodule, np.asarray(squared_mm <= max(radius_mm**2, np.min(squared_mm))))


def blurred(nodule: Nodule, mm: float, *, across_slices: bool = False) -> Nodule:
    """The image smoothed by a Gaussian of `mm`, as by a softer kernel."""
    sigma_zyx = mm / nodule.hu.spacing_mm[::-1] if across_slices else _sigma_zyx(nodule, mm)
    return with_image(nodule, ndimage.gaussian_filter(_real_hu(nodule), sigma_zyx, mode="nearest"))


def sharpened(nodule: Nodule, amount: float) -> Nodule:
    """The image with `amount` times its finest detail added, as by a lung kernel."""
    values = _real_hu(nodule)
    detail = values - ndimage.gaussian_filter(values, _sigma_zyx(nodule, DETAIL_MM), mode="nearest")
    return with_image(nodule, values + amount * detail)


def noisier(nodule: Nodule, deviation_hu: float, random: np.random.Generator) -> Nodule:
    """The image with noise added that is correlated between neighbouring pixels, as CT's is."""
    noise = ndimage.gaussian_filter(random.standard_normal(nodule.mask_zyx.shape), (0, 0.6, 0.6))
    return with_image(nodule, _real_hu(nodule) + deviation_hu * noise / noise.std())


def with_image(nodule: Nodule, hu_zyx: Array) -> Nodule:
    """The same outline on another image of the same grid."""
    return replace(nodule, hu=replace(nodule.hu, array_zyx=np.rint(hu_zyx).clip(-32768, 32767).astype(np.int16)))


def _real_hu(nodule: Nodule) -> Array:
    values = nodule.hu.array_zyx
    return np.where(values < PADDING_BELOW_HU, AIR_HU, values).astype(np.float32)


def _sigma_zyx(nodule: Nodule, in_plane_mm: float) -> Array:
    return np.asarray(in_plane_mm / nodule.hu.spacing_mm[::-1] * (0, 1, 1))
