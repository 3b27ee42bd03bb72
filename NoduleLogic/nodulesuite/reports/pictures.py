"""Pictures of a nodule: lung window, radiological orientation, true proportions.

Letters and scale bars are drawn into the pictures, so that they stay with one that is copied out of a report.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from nodulesuite.core.analysis import Map
from nodulesuite.imaging.axes import Axes
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.volume import Array, Volume
from nodulesuite.reports.page import data_uri

WINDOW_HU, LEVEL_HU = 1500, -600
# The volume's axes that run across and down each picture; k runs up the patient, so it is turned over.
PLANES = {"axial": ((0, 1), (1, 1)), "coronal": ((0, 1), (2, -1)), "sagittal": ((1, 1), (2, -1))}
# What lies at the left and the right edge of each.
EDGES = {"axial": "RL", "coronal": "RL", "sagittal": "AP"}
# Each shows on lung, which is dark, and on a solid nodule, which is white.
OUTLINE_RGB, SOLID_RGB, AXES_RGB, MARKER_RGB = (255, 90, 255), (0, 130, 255), (0, 175, 50), (255, 120, 0)
# Where there is no image. Black would pass for air.
NO_IMAGE_RGB = (72, 48, 28)
LETTER_RGB = (255, 255, 255)
SURROUNDINGS_MM = 8.0
CLOSE_UP_PIXELS, SLICE_PIXELS, MAP_PIXELS = 256, 400, 160
SCALE_BARS_MM = (5, 10, 20, 50, 100)
EVERY = slice(None)


@dataclass(frozen=True)
class View:
    """A square on one plane of a nodule's grid, `side_mm` wide, round the point `centre_ijk`."""

    nodule: Nodule
    plane: str
    centre_ijk: Array
    side_mm: float
    pixels: int = CLOSE_UP_PIXELS

    @classmethod
    def of(cls, nodule: Nodule, plane: str, side_mm: float, axes: Axes | None = None) -> "View":
        """On the slice that holds `axes` or, without any, on the nodule's largest section."""
        (across, _), (down, _) = PLANES[plane]
        normal = 3 - across - down
        centre_ijk = np.array([(part.start + part.stop - 1) / 2 for part in nodule.box_zyx[::-1]])
        if axes:
            centre_ijk[normal] = np.rint(nodule.hu.to_ijk(axes.long_lps)[:, normal].mean())
        else:
            centre_ijk[normal] = nodule.mask_zyx.T.sum(axis=(across, down)).argmax()
        return cls(nodule, plane, centre_ijk, side_mm)

    @cached_property
    def size(self) -> tuple[int, int]:
        """Pixels across and down. The square is trimmed to the image that was cut out with the nodule.

        The nodule's own surroundings always stay, so a picture lacks image only where the scan does.
        """
        hu, sizes = self.nodule.hu, []
        for axis, _ in PLANES[self.plane]:
            centre, box = self.centre_ijk[axis], self.nodule.box_zyx[2 - axis]
            cut_mm = 2 * min(centre + 0.5, hu.size_ijk[axis] - 0.5 - centre) * hu.spacing_mm[axis]
            least_mm = (box.stop - box.start) * hu.spacing_mm[axis] + 2 * SURROUNDINGS_MM
            sizes.append(min(int(max(cut_mm, least_mm) / self.mm_per_pixel + 1e-6), self.pixels))
        return sizes[0], sizes[1]

    @property
    def mm_per_pixel(self) -> float:
        return self.side_mm / self.pixels

    @cached_property
    def places(self) -> list[Array]:
        """Where the picture's columns, and then its rows, lie on their axes of the grid."""
        steps = self.mm_per_pixel / self.nodule.hu.spacing_mm
        return [
            self.centre_ijk[axis] + sign * (np.arange(count) + 0.5 - count / 2) * steps[axis]
            for (axis, sign), count in zip(PLANES[self.plane], self.size, strict=True)
        ]

    def ijk(self, rows: slice = EVERY, columns: slice = EVERY) -> Array:
        """The place on the grid of each of these pixels, row by row."""
        (across, _), (down, _) = PLANES[self.plane]
        across_places, down_places = self.places[0][columns], self.places[1][rows]
        ijk = np.empty((3, len(down_places), len(across_places)))
        ijk[:] = self.centre_ijk[:, None, None]
        ijk[across], ijk[down] = across_places, down_places[:, None]
        return ijk.reshape(3, -1).T

    def covering(self, lps: Array) -> tuple[slice, slice]:
        """The rows and columns of a box round these points, as they are seen across the plane."""
        pixels = self.to_pixels(lps)
        (left, top), (right, bottom) = np.maximum([pixels.min(axis=0) - 1, pixels.max(axis=0) + 2], 0).astype(int)
        return slice(top, bottom), slice(left, right)

    def to_pixels(self, lps: Array) -> Array:
        """Across and down from the picture's top left corner."""
        offsets_mm = (self.nodule.hu.to_ijk(lps) - self.centre_ijk) * self.nodule.hu.spacing_mm
        in_plane = np.column_stack([sign * offsets_mm[:, axis] for axis, sign in PLANES[self.plane]])
        return np.asarray(in_plane / self.mm_per_pixel + np.array(self.size) / 2)

    def sampled(self, array_zyx: Array, *, smooth: bool = False) -> Array:
        """An array on the nodule's grid as this view shows it; 0 beyond the grid unless `smooth`."""
        (across, _), (down, _) = PLANES[self.plane]
        normal = 3 - across - down
        section = np.moveaxis(array_zyx, 2 - normal, 0)[int(self.centre_ijk[normal])]
        for position, places in enumerate(self.places[::-1]):
            section = _along(section, places, position, smooth=smooth)
        return np.asarray(section)


def _along(section: Array, places: Array, axis: int, *, smooth: bool) -> Array:
    """Interpolating one axis at a time is many times quicker than doing so for each pixel."""
    last, shape = section.shape[axis] - 1, (-1, 1) if axis == 0 else (1, -1)
    if not smooth:
        nearest = np.floor(places + 0.5).astype(int)
        is_inside = ((nearest >= 0) & (nearest <= last)).reshape(shape)
        return np.asarray(np.take(section, nearest, axis, mode="clip") * is_inside)
    below = np.floor(places).astype(int)
    share = (places - below).astype(np.float32).reshape(shape)
    lower, upper = (np.take(section, index, axis, mode="clip") for index in (below, below + 1))
    return np.asarray(lower * (1 - share) + upper * share)


def field_mm(nodule: Nodule) -> float:
    """The side of a square that shows the whole nodule, and what lies round it, on any plane."""
    extents = np.array([part.stop - part.start for part in nodule.box_zyx[::-1]]) * nodule.hu.spacing_mm
    return float(extents.max() + 2 * SURROUNDINGS_MM)


def measured_close_up(
    view: View, *, axes: Axes | None = None, solid_zyx: Array | None = None, with_letters: bool = False
) -> Image.Image:
    """With the outline, a scale bar and, if given, the solid part and two axes that lie in the view."""
    rgb = _outlined(_lung_window(view), view.sampled(view.nodule.mask_zyx), OUTLINE_RGB, width=2)
    if solid_zyx is not None:
        solid = view.sampled(solid_zyx)
        rgb[solid & _widened(~solid, 2)] = SOLID_RGB
    picture = Image.fromarray(rgb)
    for ends_lps in (axes.long_lps, axes.short_lps) if axes else ():
        ImageDraw.Draw(picture).line((view.to_pixels(ends_lps) - 0.5).ravel().tolist(), AXES_RGB, width=2)
    _annotate(picture, picture.width * view.mm_per_pixel, EDGES[view.plane] if with_letters else "")
    return picture


def marked_slice(whole: Volume, axes: Axes, *, with_letters: bool) -> Image.Image:
    """A whole axial slice, turned to LPS, with a ring round the nodule that has these `axes` on it."""
    extent_mm = (whole.size_ijk * whole.spacing_mm)[:2]
    per_mm = SLICE_PIXELS / extent_mm.max()
    size = np.maximum(np.rint(extent_mm * per_mm), 1).astype(int)
    corner = (SLICE_PIXELS - size) // 2
    grey = Image.fromarray(_windowed(whole.array_zyx[0])).resize((size[0], size[1]), Image.Resampling.BILINEAR)
    picture = Image.new("RGB", (SLICE_PIXELS, SLICE_PIXELS))
    picture.paste(grey, (corner[0], corner[1]))
    middle_ij = whole.to_ijk(axes.long_lps).mean(axis=0)[:2]
    centre = corner + (middle_ij + 0.5) / whole.size_ijk[:2] * size - 0.5
    radius = max((axes.long_mm / 2 + SURROUNDINGS_MM) * per_mm, 14)
    ImageDraw.Draw(picture).ellipse([*(centre - radius), *(centre + radius)], outline=MARKER_RGB, width=3)
    _annotate(picture, float(extent_mm.max()), EDGES["axial"] if with_letters else "")
    return picture


def tinted_planes(nodule: Nodule, found: Map) -> dict[str, Image.Image]:
    """A label map over the nodule's largest section on each plane."""
    pictures, corners_lps = {}, found.volume.to_lps(found.volume.corners_ijk())
    for plane in PLANES:
        view = replace(View.of(nodule, plane, field_mm(nodule)), pixels=MAP_PIXELS)
        rgb, box = _lung_window(view), view.covering(corners_lps)
        under_map = rgb[box]
        labels = found.volume.nearest(nodule.hu.to_lps(view.ijk(*box))).reshape(under_map.shape[:2])
        for value, style in found.styles.items():
            inside = np.nonzero(labels == value)
            under_map[inside] = 0.4 * under_map[inside] + 0.6 * (np.array(style.colour) * 255)
        pictures[plane] = Image.fromarray(rgb)
    return pictures


def thumbnail(nodule: Nodule) -> dict[str, str]:
    view = replace(View.of(nodule, "axial", field_mm(nodule)), pixels=96)
    rgb = _outlined(_lung_window(view), view.sampled(nodule.mask_zyx), OUTLINE_RGB)
    return {"axial": data_uri(as_jpeg(Image.fromarray(rgb)), "image/jpeg")}


def close_up(scan: Volume, mask: Volume, centre_lps: Array, colour: Sequence[float], pixels: int) -> Array:
    """An axial picture as RGB, of any outline on any grid, even one that cannot be measured."""
    side_mm = np.ptp(mask.to_lps(mask.corners_ijk()), axis=0).max() + 2 * SURROUNDINGS_MM
    posterior, left = ((np.indices((pixels, pixels)).reshape(2, -1) + 0.5) / pixels - 0.5) * side_mm
    points_lps = centre_lps + np.column_stack([left, posterior, np.zeros(left.shape)])
    ijk = scan.to_ijk(points_lps)
    hu = ndimage.map_coordinates(scan.array_zyx, ijk.T[::-1], float, order=1, mode="nearest")
    rgb = np.repeat((_windowed(hu) * scan.contains(ijk)).reshape(pixels, pixels, 1), 3, axis=2)
    return _outlined(rgb, mask.nearest(points_lps).reshape(pixels, pixels) != 0, np.array(colour) * 255)


def as_jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=80, subsampling=0, optimize=True)
    return buffer.getvalue()


def _windowed(hu: Array) -> Array:
    grey = np.clip((np.asarray(hu, np.float32) - LEVEL_HU) / WINDOW_HU + 0.5, 0, 1) * 255
    return np.asarray(np.fmax(grey, 0), np.uint8)


def _lung_window(view: View) -> Array:
    hu_zyx = view.nodule.hu.array_zyx
    rgb = np.dstack([_windowed(view.sampled(hu_zyx, smooth=True))] * 3)
    has_image = view.sampled(np.broadcast_to(True, hu_zyx.shape))
    if not has_image.all():
        rgb[~has_image] = NO_IMAGE_RGB
    return rgb


def _outlined(rgb: Array, inside: Array, colour: Sequence[float] | Array, width: int = 1) -> Array:
    """The line lies outside the outline, so that it hides none of the nodule."""
    rgb[_widened(inside, width) & ~inside] = colour
    return rgb


def _widened(inside: Array, pixels: int) -> Array:
    """As scipy's binary_dilation, which takes several times as long on a picture."""
    for _ in range(pixels):
        before, inside = inside, inside.copy()
        inside[1:] |= before[:-1]
        inside[:-1] |= before[1:]
        inside[:, 1:] |= before[:, :-1]
        inside[:, :-1] |= before[:, 1:]
    return inside


def _annotate(picture: Image.Image, side_mm: float, letters: str) -> None:
    """Add a scale bar, and `letters` for the left and the right edge. `side_mm` is the picture's width."""
    pen, side = ImageDraw.Draw(picture), picture.width
    bar_mm = max(length for length in SCALE_BARS_MM if length <= max(side_mm / 2.5, SCALE_BARS_MM[0]))
    left, right, bottom = 8, 8 + round(bar_mm / side_mm * side) - 1, picture.height - 8
    pen.rectangle((left - 1, bottom - 4, right + 1, bottom + 1), "black")
    pen.rectangle((left, bottom - 3, right, bottom), LETTER_RGB)
    label = _label(f"{bar_mm} mm", 20)
    picture.paste(label, (left - 2, bottom - 7 - label.height), label)
    for position, letter in enumerate(letters):
        label = _label(letter, 28)
        picture.paste(label, (side - 3 - label.width if position else 3, 4), label)


@cache
def _label(text: str, size: int) -> Image.Image:
    """White with a black edge, which shows on any tissue."""
    font = ImageFont.load_default(size)
    left, top, right, bottom = font.getbbox(text, stroke_width=2)
    label = Image.new("RGBA", (int(right - left), int(bottom - top)))
    ImageDraw.Draw(label).text((-left, -top), text, LETTER_RGB, font, stroke_width=2, stroke_fill="black")
    return label
