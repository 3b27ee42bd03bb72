"""Size, density and type of a nodule, on the scan's own grid."""

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from nodulesuite.imaging.appearance import appearance_of
from nodulesuite.imaging.axes import Axes, axes_in, largest_axes
from nodulesuite.imaging.halo import halo_of
from nodulesuite.imaging.hints import hints_of
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.nodule_type import GROUND_GLASS, PART_SOLID, SOLID, SUBSOLID, shipped_model, types_for
from nodulesuite.imaging.outline_check import OK, OutlineCheck, check_outline
from nodulesuite.imaging.pieces import Pieces
from nodulesuite.imaging.solid_part import SOLID_FROM_HU, SolidPart, solid_part
from nodulesuite.imaging.tissue import RIM_MM
from nodulesuite.imaging.variations import with_outline
from nodulesuite.imaging.volume import Array, marked_ijk

# A large mass has hundreds of millions of pairs of outer voxels, so they are measured in blocks.
PAIRS_AT_ONCE = 250_000


@dataclass(frozen=True)
class Measurements:
    """`core.columns.MEASURED` says what each field means."""

    volume_mm3: float
    long_axis_mm: float
    short_axis_mm: float
    mean_diameter_mm: float
    diameter_plane: str
    diameter_3d_mm: float
    mean_hu: float
    median_hu: float
    inner_hu: float
    solid_fraction: float
    nodule_type: str | None
    """The reader's, or else an estimate; None if the outline is too faulty for one."""
    nodule_type_source: str | None
    possible_types: str
    calcified_fraction: float
    fat_fraction: float
    cavity_fraction: float
    hints: str
    slice_mm: float
    slice_mm_source: str
    outline_check: str
    solid_diameter_mm: float | None = None
    solid_mean_diameter_mm: float | None = None
    solid_volume_mm3: float | None = None
    consolidation_ratio: float | None = None
    solid_threshold_hu: float | None = None


class Sizes:
    """What is drawn on a nodule's pictures. Each part is worked out when it is first asked for."""

    def __init__(self, nodule: Nodule) -> None:
        # A stray voxel adds nothing to the volume, but would add its whole distance to a diameter.
        self.body = with_outline(nodule, _without_strays(nodule))

    @cached_property
    def axial(self) -> Axes:
        return axes_in(self.body.mask)

    @cached_property
    def largest(self) -> Axes:
        """The axes that guidelines use: the axial ones, unless another plane's are clearly larger."""
        return largest_axes(self.body.mask, self.axial, self.body.slice_mm)

    @cached_property
    def core(self) -> SolidPart | None:
        """The dense part as it is measured, whatever the nodule's type. It is never larger than the nodule."""
        part = solid_part(self.body)
        if part is None:
            return None
        is_within = part.axes.long_mm <= self.largest.long_mm and part.axes.mean_mm <= self.largest.mean_mm
        return replace(
            part, axes=part.axes if is_within else self.largest, volume_mm3=min(part.volume_mm3, self.body.volume_mm3)
        )


# The table, the pictures and each model's scope all ask, so the answers are kept for as long as the nodule is.
_measured: WeakKeyDictionary[Nodule, Measurements] = WeakKeyDictionary()
_checked: WeakKeyDictionary[Nodule, OutlineCheck] = WeakKeyDictionary()
_sizes: WeakKeyDictionary[Nodule, Sizes] = WeakKeyDictionary()


def measure(nodule: Nodule) -> Measurements:
    if nodule not in _measured:
        _measured[nodule] = _measure(nodule, check_of(nodule))
    return _measured[nodule]


def sizes_of(nodule: Nodule) -> Sizes:
    if nodule not in _sizes:
        _sizes[nodule] = Sizes(nodule)
    return _sizes[nodule]


def outline_advice(nodule: Nodule) -> str:
    """What to correct in the outline; empty if it passes its check."""
    return check_of(nodule).advice


def check_of(nodule: Nodule) -> OutlineCheck:
    if nodule not in _checked:
        _checked[nodule] = check_outline(nodule)
    return _checked[nodule]


def _measure(nodule: Nodule, check: OutlineCheck) -> Measurements:
    values, sizes, hints = nodule.values_hu, sizes_of(nodule), hints_of(nodule)
    nodule_type, source, possible = _type_of(nodule, check)
    is_stated = float(nodule.findings.get("slice_mm", 0)) >= nodule.slice_mm - 0.01
    measured = Measurements(
        volume_mm3=nodule.volume_mm3,
        long_axis_mm=sizes.axial.long_mm,
        short_axis_mm=sizes.axial.short_mm,
        mean_diameter_mm=sizes.largest.mean_mm,
        diameter_plane=sizes.largest.plane,
        diameter_3d_mm=diameter_3d_mm(sizes.body),
        mean_hu=float(values.mean()),
        median_hu=_median_hu(nodule),
        inner_hu=_inner_hu(nodule),
        solid_fraction=float(np.mean(values >= SOLID_FROM_HU)),
        nodule_type=nodule_type,
        nodule_type_source=source,
        possible_types=" ".join(possible),
        calcified_fraction=hints.calcified_fraction,
        fat_fraction=hints.fat_fraction,
        cavity_fraction=hints.cavity_fraction,
        hints=" ".join(hints.words),
        slice_mm=nodule.slice_mm,
        slice_mm_source="stated" if is_stated else "voxel spacing",
        outline_check=check.finding,
    )
    return _with_solid_part(measured, sizes) if check.finding == OK else measured


def _with_solid_part(measured: Measurements, sizes: Sizes) -> Measurements:
    """It follows the type, so that the two never contradict each other."""
    long_mm = mean_mm = volume_mm3 = 0.0
    threshold_hu = None
    if measured.nodule_type == SOLID:
        long_mm, mean_mm, volume_mm3 = sizes.largest.long_mm, sizes.largest.mean_mm, measured.volume_mm3
    elif measured.nodule_type != GROUND_GLASS and (core := sizes.core):
        long_mm, mean_mm, volume_mm3 = core.axes.long_mm, core.axes.mean_mm, core.volume_mm3
        threshold_hu = core.threshold_hu
    elif measured.nodule_type == PART_SOLID:
        # It has a solid part that is too faint or too thin to be found, so its size is unknown, and not 0.
        return measured
    return replace(
        measured,
        solid_diameter_mm=long_mm,
        solid_mean_diameter_mm=mean_mm,
        solid_volume_mm3=volume_mm3,
        consolidation_ratio=long_mm / sizes.largest.long_mm,
        solid_threshold_hu=threshold_hu,
    )


def _without_strays(nodule: Nodule) -> Array:
    mask_zyx = np.zeros_like(nodule.mask_zyx)
    mask_zyx[nodule.box_zyx] = Pieces.of(nodule.mask_zyx[nodule.box_zyx], nodule.hu.spacing_mm).body_zyx()
    return mask_zyx


def _type_of(nodule: Nodule, check: OutlineCheck) -> tuple[str | None, str | None, tuple[str, ...]]:
    """The type, its source, and every type that is still possible."""
    given = str(nodule.findings.get("nodule_type", ""))
    # A reader who sizes a solid part has said that the nodule is subsolid, and which kind.
    if given in ("", SUBSOLID) and "reader_solid_mm" in nodule.findings:
        given = PART_SOLID if float(nodule.findings["reader_solid_mm"]) else GROUND_GLASS
    if given:
        if given != SUBSOLID:
            return given, "reader", (given,)
        return given, "reader", (PART_SOLID, GROUND_GLASS) if sizes_of(nodule).core else (GROUND_GLASS, PART_SOLID)
    if check.finding != OK:
        return None, None, ()
    rating = shipped_model().rating(appearance_of(nodule))
    possible = types_for(rating, lambda: sizes_of(nodule).core, lambda: halo_of(nodule))
    return possible[0], "estimated", possible


def _median_hu(nodule: Nodule) -> float:
    """On the axial slice where the nodule is largest, which suffers least from partial volume."""
    largest = int(nodule.mask_zyx.sum(axis=(1, 2)).argmax())
    return float(np.median(nodule.hu.array_zyx[largest][nodule.mask_zyx[largest]]))


def _inner_hu(nodule: Nodule) -> float:
    """The mean on that slice, where a reader would put a region of interest: clear of the blurred rim."""
    largest = int(nodule.mask_zyx.sum(axis=(1, 2)).argmax())
    depth_mm = ndimage.distance_transform_edt(np.pad(nodule.mask_zyx[largest], 1), nodule.hu.spacing_mm[1::-1])
    is_inner = depth_mm[1:-1, 1:-1] >= min(RIM_MM, 0.7 * depth_mm.max())
    return float(nodule.hu.array_zyx[largest][is_inner].mean())


def diameter_3d_mm(nodule: Nodule) -> float:
    """The longest distance between the centres of any two outer voxel faces."""
    mask_zyx, spacing_mm = nodule.mask_zyx[nodule.box_zyx], nodule.hu.spacing_mm
    ends = [_row_ends(mask_zyx, axis) for axis in (2, 1, 0)]
    # Only a voxel that ends its row along all three axes can carry a corner of the convex hull.
    corners = np.all([first | last for first, last in ends], axis=0)
    # The two faces look opposite ways along one axis, since turning one of any other two would part them further.
    return max(
        _furthest_mm(marked_ijk(corners & first) * spacing_mm - face, marked_ijk(corners & last) * spacing_mm + face)
        for (first, last), face in zip(ends, np.diag(spacing_mm) / 2, strict=True)
    )


def _row_ends(mask_zyx: Array, axis: int) -> tuple[Array, Array]:
    """The first voxel of each row along an axis, and the last."""
    so_far = mask_zyx.cumsum(axis, np.int32)
    return mask_zyx & (so_far == 1), mask_zyx & (so_far == so_far.max(axis, keepdims=True))


def _furthest_mm(points: Array, others: Array) -> float:
    """The longest distance from one of the points to one of the others."""
    # With these columns, one product of matrices gives |p|² - 2 p·q + |q|², which is the squared distance.
    left = np.column_stack([points, (points**2).sum(axis=1), np.ones(len(points))])
    right = np.column_stack([-2 * others, np.ones(len(others)), (others**2).sum(axis=1)])
    rows = PAIRS_AT_ONCE // len(others) + 1
    blocks = (left[start : start + rows] for start in range(0, len(left), rows))
    squares = np.concatenate([(block @ right.T).max(axis=1) for block in blocks])
    # The product's last digits depend on the machine, so it only picks the points, which are then measured directly.
    furthest = points[squares >= squares.max() * (1 - 1e-9)]
    return float(np.sqrt(max(((others - point) ** 2).sum(axis=1).max() for point in furthest)))
