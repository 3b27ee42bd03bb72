"""The long and short axes of a mask, as a reader would draw them on one slice."""

from dataclasses import dataclass

import numpy as np

from nodulesuite.imaging.volume import Array, Volume, bounding_box

AXIAL = "axial"
# For each plane of a volume that is turned to LPS: which of i, j and k run across it, down it, and through it.
PLANES = {AXIAL: (0, 1, 2), "coronal": (0, 2, 1), "sagittal": (1, 2, 0)}
# A nodule may fill only part of its first and last slices, so another plane must add two slices, and 1.5 mm.
LEAST_EXCESS_SLICES, LEAST_EXCESS_MM = 2, 1.5
# On thicker slices the longest diameter also runs from corner to corner of their steps, which adds about one more.
THIN_UP_TO_MM = 1.5
# Of a slice's widths in these directions, the greatest is at least `_LEAST_SHARE` of its longest diameter. That
# spares all but a few slices the pairing of their points.
_ANGLES = np.linspace(0, np.pi, 24, endpoint=False)
_DIRECTIONS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_LEAST_SHARE = np.cos(_ANGLES[1] / 2) - 1e-6


@dataclass(frozen=True, eq=False)
class Axes:
    """The longest diameter on any slice of a plane, and that slice's width at right angles to it.

    `long_lps` and `short_lps` hold the two ends of each, for drawing.
    """

    plane: str
    long_mm: float
    short_mm: float
    long_lps: Array
    short_lps: Array

    @property
    def mean_mm(self) -> float:
        return (self.long_mm + self.short_mm) / 2


@dataclass(frozen=True, eq=False)
class _OnSlice:
    """The same on one slice. The ends are in mm from its first pixel."""

    lengths_mm: tuple[float, float]
    long_ends: Array
    short_ends: Array


def axes_in(mask: Volume, plane: str = AXIAL) -> Axes:
    """The contour runs through the midpoints of the outer voxel edges, as marching squares draws it."""
    axes = _axes_from(0, mask, plane)
    assert axes is not None
    return axes


def _axes_from(least_mm: float, mask: Volume, plane: str) -> Axes | None:
    """None if the long axis is shorter than `least_mm`."""
    mask = mask.crop(bounding_box(mask.array_zyx))
    across, down, through = PLANES[plane]
    pixel_mm = mask.spacing_mm[[across, down]]
    slices = mask.array_zyx.T.transpose(through, down, across)
    # No diameter is longer than the diagonal of the box round the mask.
    if np.hypot(*(slices.shape[:0:-1] * pixel_mm)) < least_mm:
        return None
    points, is_real = _outer_points(slices)
    contours = {number: points[number, real] * pixel_mm for number, real in enumerate(is_real) if real.any()}
    widths_mm = {number: np.ptp(_DIRECTIONS @ contour.T, axis=1).max() for number, contour in contours.items()}
    found = {}
    for number in sorted(widths_mm, key=lambda number: -widths_mm[number]):
        if widths_mm[number] < _LEAST_SHARE * least_mm:
            break
        if (one := _on_slice(contours[number])).lengths_mm[0] >= least_mm:
            found[number], least_mm = one, one.lengths_mm[0]
    if not found:
        return None
    lengths_mm = max(one.lengths_mm for one in found.values())
    # A ball is equally wide on several slices, of which a reader would take the middle one.
    equal = sorted(number for number, one in found.items() if one.lengths_mm == lengths_mm)
    number = equal[len(equal) // 2]

    def to_lps(ends_mm: Array) -> Array:
        ijk = np.full((2, 3), float(number))
        ijk[:, [across, down]] = ends_mm / pixel_mm
        return mask.to_lps(ijk)

    return Axes(plane, *lengths_mm, to_lps(found[number].long_ends), to_lps(found[number].short_ends))


def largest_axes(mask: Volume, axial: Axes, slice_mm: float) -> Axes:
    """The `axial` axes, unless the mask is clearly larger in the coronal or the sagittal plane."""
    slices = LEAST_EXCESS_SLICES if slice_mm <= THIN_UP_TO_MM else LEAST_EXCESS_SLICES + 1
    excess_mm = max(LEAST_EXCESS_MM, slices * slice_mm)
    larger = [
        axes
        for plane in PLANES
        if plane != AXIAL and (axes := _axes_from(axial.long_mm + excess_mm, mask, plane))
        if axes.mean_mm > axial.mean_mm + excess_mm / 2
    ]
    return max(larger, key=lambda axes: axes.mean_mm, default=axial)


def _on_slice(points: Array) -> _OnSlice:
    """`points` hold the convex hull of the slice's contour, in mm."""
    # The ends of the longest diameter lie far out, so those near the centre need not be paired.
    radii = np.hypot(*(points - points.mean(axis=0)).T)
    least = np.hypot(*(points - points[radii.argmax()]).T).max()
    ends = points[radii + radii.max() >= least - 1e-6]
    squares = np.subtract.outer(ends[:, 0], ends[:, 0]) ** 2 + np.subtract.outer(ends[:, 1], ends[:, 1]) ** 2
    pairs = ends[np.column_stack(np.divmod(np.flatnonzero(squares >= squares.max() * (1 - 1e-6)), len(ends)))]
    steps = pairs[:, 0] - pairs[:, 1]
    lengths = np.hypot(steps[:, 0], steps[:, 1]).round(9)
    longest = lengths == lengths.max()
    along = steps[longest] / lengths.max()
    sideways = along[:, ::-1] * (1, -1)
    # Of equally long diameters the widest counts, so that the order of voxels does not matter.
    widths = np.ptp(points @ sideways.T, axis=0)
    best = widths.argmax()
    offsets = points @ sideways[best]
    # The two widest points seldom face each other, so the short axis is drawn halfway between them.
    sides = np.array([offsets.min(), offsets.max()])
    position = np.mean([(points[widest] @ along[best]).mean() for widest in np.isclose(offsets, sides[:, None])])
    short_ends = position * along[best] + np.outer(sides, sideways[best])
    return _OnSlice((float(lengths.max()), float(widths[best])), pairs[longest][best], short_ends)


def _outer_points(slices: Array) -> tuple[Array, Array]:
    """On each slice, the contour's first and last point in each row and column: these hold its convex hull.

    It gives slices x points x (x, y), and which of those are real, since an empty row has none.
    """

    def row_ends(planes: Array) -> tuple[Array, Array]:
        _, height, width = planes.shape
        points = np.empty((len(planes), 2, height, 2))
        points[:, 0, :, 0] = planes.argmax(axis=2) - 0.5
        points[:, 1, :, 0] = width - 0.5 - planes[..., ::-1].argmax(axis=2)
        points[..., 1] = np.arange(height)
        return points.reshape(len(planes), -1, 2), np.tile(planes.any(axis=2), 2)

    (in_rows, real_rows), (in_columns, real_columns) = row_ends(slices), row_ends(slices.transpose(0, 2, 1))
    return np.hstack([in_rows, in_columns[..., ::-1]]), np.hstack([real_rows, real_columns])
