"""Pictures of a nodule for reports: lung window, radiological orientation, true proportions."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from nodulesuite.core.analysis import Map
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.volume import Array, Volume
from nodulesuite.reports.page import data_uri

WINDOW_HU, LEVEL_HU = 1500, -600
# The volume's axes that run across and down each picture; k runs up the patient, so it is turned over.
PLANES = {"axial": ((0, 1), (1, 1)), "coronal": ((0, 1), (2, -1)), "sagittal": ((1, 1), (2, -1))}
OUTLINE_RGB = (255, 90, 255)
SURROUNDINGS_MM = 8.0


def three_planes(nodule: Nodule, maps: Iterable[Map]) -> dict[str, str]:
    """By caption: each plane with the outline, and then each plane with each label map."""
    sections = {plane: _section(nodule, plane, 200) for plane in PLANES}
    pictures = {plane: _encoded(_outlined(grey, inside)) for plane, (_, grey, inside) in sections.items()}
    for found in (found for found in maps if found.styles):
        for plane, (ijk, grey, inside) in sections.items():
            labels = found.volume.nearest(nodule.hu.to_lps(ijk)).reshape(inside.shape)
            tinted = grey.copy()
            for value, style in found.styles.items():
                tinted[labels == value] = 0.4 * grey[labels == value] + 0.6 * (np.array(style.colour) * 255)
            pictures[f"{plane} {found.title}"] = _encoded(tinted)
    return pictures


def thumbnail(nodule: Nodule, maps: Iterable[Map]) -> dict[str, str]:
    _, grey, inside = _section(nodule, "axial", 96)
    return {"axial": _encoded(_outlined(grey, inside))}


def close_up(scan: Volume, mask: Volume, centre_lps: Array, colour: Sequence[float], pixels: int) -> Array:
    """An axial picture as RGB, of any outline on any grid, even one that cannot be measured."""
    side_mm = np.ptp(mask.to_lps(mask.corners_ijk()), axis=0).max() + 2 * SURROUNDINGS_MM
    posterior, left = ((np.indices((pixels, pixels)).reshape(2, -1) + 0.5) / pixels - 0.5) * side_mm
    points_lps = centre_lps + np.column_stack([left, posterior, np.zeros(left.shape)])
    grey = _grey(scan, scan.to_ijk(points_lps), pixels)
    return _outlined(grey, mask.nearest(points_lps).reshape(pixels, pixels) != 0, np.array(colour) * 255)


def _section(nodule: Nodule, plane: str, pixels: int) -> tuple[Array, Array, Array]:
    """Through the nodule's largest section: each pixel's index, its grey value and whether it is in the mask."""
    (across, _), (down, _) = PLANES[plane]
    spacing, box = nodule.hu.spacing_mm, nodule.box_zyx[::-1]
    side_mm = (
        max((part.stop - part.start) * step for part, step in zip(box, spacing, strict=True)) + 2 * SURROUNDINGS_MM
    )
    offsets_mm = ((np.arange(pixels) + 0.5) / pixels - 0.5) * side_mm
    ijk = np.empty((3, pixels, pixels))
    ijk[3 - across - down] = nodule.mask_zyx.T.sum(axis=(across, down)).argmax()
    for (axis, sign), offsets in zip(PLANES[plane], (offsets_mm[None], offsets_mm[:, None]), strict=True):
        ijk[axis] = (box[axis].start + box[axis].stop - 1) / 2 + sign * offsets / spacing[axis]
    points = ijk.reshape(3, -1).T
    inside = ndimage.map_coordinates(nodule.mask_zyx, ijk[::-1], order=0, mode="grid-constant")
    return points, _grey(nodule.hu, points, pixels), inside


def _grey(image: Volume, points_ijk: Array, pixels: int) -> Array:
    hu = ndimage.map_coordinates(image.array_zyx, points_ijk.T[::-1], float, order=1, mode="nearest")
    grey = np.clip((hu - LEVEL_HU) / WINDOW_HU + 0.5, 0, 1) * 255 * image.contains(points_ijk)
    return np.repeat(np.nan_to_num(grey).reshape(pixels, pixels, 1), 3, axis=2)


def _outlined(grey: Array, inside: Array, rgb: Sequence[float] | Array = OUTLINE_RGB) -> Array:
    return np.where((ndimage.binary_dilation(inside) & ~inside)[..., None], rgb, grey)


def _encoded(rgb: Array) -> str:
    buffer = io.BytesIO()
    Image.fromarray(rgb.astype(np.uint8)).save(buffer, "JPEG", quality=80, subsampling=0, optimize=True)
    return data_uri(buffer.getvalue(), "image/jpeg")
