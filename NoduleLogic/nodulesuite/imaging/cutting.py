"""Cutting a `Nodule` out of a scan: the one way in for files and for the scene."""

import math
from dataclasses import replace

import numpy as np

from nodulesuite.errors import InputError, NotANoduleError
from nodulesuite.imaging import admission
from nodulesuite.imaging.findings import Findings, findings_in_tags
from nodulesuite.imaging.hounsfield import check_hounsfield
from nodulesuite.imaging.limits import check_mask_grid, check_scan_grid
from nodulesuite.imaging.nodule import NEIGHBOURHOOD, Margin, Nodule
from nodulesuite.imaging.outline import Outline
from nodulesuite.imaging.scan_edge import cut_by_edge
from nodulesuite.imaging.stacks import stack_round
from nodulesuite.imaging.volume import Array, Volume, affine, all_ijk, bounding_box, grown, marked_ijk, moved

# Of the rectangular grid onto which a tilted or warped scan is resampled round one nodule.
MAX_STRAIGHTENED_VOXELS = 100_000_000


def cut_nodule(scan: Volume, outline: Outline, margin: Margin, findings: Findings | None = None) -> Nodule:
    """Put the outline on the scan's grid and cut it out with `margin`, or as much of that as the scan has.

    `findings` add to and overrule those in the outline's tags. Raises `NotANoduleError` for anatomy and
    `InputError` for what cannot be measured.
    """
    if outline.fault:
        raise NotANoduleError(outline.fault) if outline.is_marker else InputError(outline.fault)
    check_scan_grid(scan)
    check_mask_grid(outline.mask, "The segment")
    admission.check_kind(outline)
    drawn = outline.mask.turned_to_lps()
    drawn_ijk = marked_ijk(drawn.array_zyx)
    voxel_mm3 = _voxel_mm3(drawn, drawn_ijk)
    drawn_lps = drawn.to_lps(drawn_ijk) if len(drawn_ijk) else drawn_ijk
    if len(drawn_ijk):
        _check_inside(scan, drawn_lps, outline.name)
    admission.check_shape(drawn.array_zyx, drawn.spacing_mm, voxel_mm3)

    margin = margin | NEIGHBOURHOOD
    # One voxel of a coarse outline can cover several of the scan's.
    search = Margin(mm=float(drawn.spacing_mm.max()))
    stored = scan.in_memory() if margin.whole_scan else None
    scan = stack_round(scan, drawn_lps, margin).turned_to_lps()
    image = scan if scan.is_rectangular else _straightened(scan, drawn_lps, margin, search)
    near = image.crop(_box_round(image, drawn_lps, search.in_voxels(image.spacing_mm) + 1))
    mask = replace(near, array_zyx=drawn.sampled_on(near))
    admission.check_shape(mask.array_zyx, image.spacing_mm, float(image.spacing_mm.prod()), grid=" on the scan's grid")

    mask_lps = mask.to_lps(marked_ijk(mask.array_zyx))
    image = image.crop(_box_round(image, mask_lps, margin.in_voxels(image.spacing_mm)))
    mask_zyx = np.zeros(image.array_zyx.shape, bool)
    mask_zyx[tuple(np.rint(image.to_ijk(mask_lps)).astype(int)[:, ::-1].T)] = True
    judged = grown(bounding_box(mask_zyx), NEIGHBOURHOOD.in_voxels(image.spacing_mm), mask_zyx.shape)
    check_hounsfield(image.array_zyx[judged], mask_zyx[judged], scan.array_zyx)

    hu_zyx = image.array_zyx
    if hu_zyx.dtype != np.int16:
        hu_zyx = np.rint(np.nan_to_num(hu_zyx, nan=-32768, posinf=-32768).astype(float).clip(-32768, 32767))
    # A copy, so that the nodule does not keep the whole scan in memory.
    hu = replace(image, array_zyx=np.array(hu_zyx, np.int16, order="C"))
    admission.check_density(hu.array_zyx[mask_zyx])
    known = findings_in_tags(outline.tags) | (findings or {})
    nodule = Nodule(outline.name, hu, mask_zyx, len(drawn_ijk) * voxel_mm3, known, stored, outline.source)
    return replace(nodule, cut_off=cut_by_edge(nodule, scan))


def _voxel_mm3(mask: Volume, ijk: Array) -> float:
    if mask.is_rectangular or not len(ijk):
        return float(mask.spacing_mm.prod())
    return float(np.abs(np.linalg.det(mask.jacobians(ijk[:: len(ijk) // 5000 + 1]))).mean())


def _check_inside(scan: Volume, lps: Array, name: str) -> None:
    outside = int(np.count_nonzero(~scan.contains(scan.to_ijk(lps))))
    if outside:
        raise InputError(
            f"{100 * outside / len(lps):.3g}% of segment '{name}' ({outside} of {len(lps)} voxels) lies outside the "
            "scan. Check that the segmentation belongs to this scan and that the scan is complete."
        )


def _box_round(image: Volume, lps: Array, margin_ijk: Array) -> tuple[slice, ...]:
    ijk = np.rint(image.to_ijk(lps)).astype(int)
    box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in ijk.T[::-1])
    return grown(box, margin_ijk, image.array_zyx.shape)


def _straightened(scan: Volume, lps: Array, margin: Margin, search: Margin) -> Volume:
    """The part of a tilted or warped scan round some points, on a rectangular grid.

    The grid passes through the scan's voxel nearest the points' centre and keeps that voxel's slice plane and
    size, so nothing is interpolated that need not be. Where it leaves the scan it holds padding.
    """
    anchor_ijk = np.rint(scan.to_ijk(lps).mean(axis=0, keepdims=True))
    directions, triangle = np.linalg.qr(scan.jacobians(anchor_ijk)[0])
    ijk_to_lps = affine(directions * np.diag(triangle), scan.to_lps(anchor_ijk)[0])
    grid = Volume(np.empty((1, 1, 1)), ijk_to_lps).turned_to_lps()
    check_scan_grid(grid, "Under its transform, the scan")
    ijk = np.rint(grid.to_ijk(lps)).astype(int)
    reach = margin.in_voxels(grid.spacing_mm) + search.in_voxels(grid.spacing_mm) + 1
    start, stop = ijk.min(axis=0) - reach, ijk.max(axis=0) + reach + 1
    if scan.warp is None:
        corners = grid.to_ijk(scan.to_lps(scan.corners_ijk())).astype(int)
        start, stop = np.maximum(start, corners.min(axis=0) - 1), np.minimum(stop, corners.max(axis=0) + 2)
    shape_zyx = tuple(int(size) for size in (stop - start)[::-1])
    if math.prod(shape_zyx) > MAX_STRAIGHTENED_VOXELS:
        raise InputError(
            f"The scan is tilted or warped, and at its voxel spacing, down to {grid.spacing_mm.min():.3g} mm, the "
            f"region round the nodule has over {MAX_STRAIGHTENED_VOXELS // 10**6} million voxels. Check the spacing; "
            "if it is right, resample the scan to an upright grid."
        )
    grid = Volume(np.empty(shape_zyx), moved(grid.ijk_to_lps, start))

    real = np.empty(shape_zyx, bool)
    plane_ijk = all_ijk((1, *shape_zyx[1:]))
    for k, plane in enumerate(grid.array_zyx):
        source_ijk = scan.to_ijk(grid.to_lps(plane_ijk + np.array([0, 0, k])))
        real[k] = scan.contains(source_ijk).reshape(plane.shape)
        values = scan.interpolated(source_ijk)
        plane[:] = np.where(real[k], values.reshape(plane.shape), -2048.0)
    return grid.crop(bounding_box(real))
