"""Turning the network's opinion into a mask on the scan's own grid."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from nodulesuite.imaging.volume import Array, Volume, all_ijk, bounding_box, grown, marked_ijk
from nodulesuite.outlining.search import Opinion, piece_nearest

# Each step looser takes in this many times the voxels, the likeliest first.
VOLUME_STEP = 1.2


def drawn(scan: Volume, opinion: Opinion, cut: float, looseness: int) -> Volume | None:
    """The piece at the pointer whose voxels have a probability of `cut` or more, if there is one."""
    grid = _voxels_near(scan, opinion, looseness)
    shape = grid.array_zyx.shape
    if not grid.array_zyx.size:
        return None
    points = grid.to_lps(all_ijk(shape))
    in_view = opinion.view.holding(opinion.log_odds_zyx).to_ijk(points).T[::-1]
    probability = ndimage.map_coordinates(special.expit(opinion.log_odds_zyx), in_view, order=1).reshape(shape)
    if opinion.view.diameter_mm:
        # The reader has said that there is a nodule.
        cut = min(cut, float(probability.max()) / 2)
    if probability.max() < cut:
        return None
    distances_mm = np.linalg.norm(points - opinion.view.pointer_lps, axis=1).reshape(shape)
    mask = piece_nearest(probability >= cut, distances_mm)
    if looseness:
        mask = piece_nearest(_resized(mask, probability, grid.spacing_mm, VOLUME_STEP**looseness), distances_mm)
    return replace(grid, array_zyx=mask).crop(bounding_box(mask))


def _voxels_near(scan: Volume, opinion: Opinion, looseness: int) -> Volume:
    """The part of the scan that holds all that might be marked."""
    likely = opinion.log_odds_zyx >= min(-2.0, float(opinion.log_odds_zyx.max()) - 2)
    ijk = np.rint(scan.to_ijk(opinion.view.holding(likely).to_lps(marked_ijk(likely)))).astype(int)
    ijk = ijk.clip(0, scan.size_ijk - 1)
    box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in ijk.T[::-1])
    margin_mm = opinion.view.spacing_mm * (1 + max(looseness, 0))
    return scan.crop(grown(box, np.ceil(margin_mm / scan.spacing_mm), scan.array_zyx.shape))


def _resized(mask_zyx: Array, probability_zyx: Array, spacing_mm: Array, factor: float) -> Array:
    """Voxels rank by their log-odds, and a little by their depth in the mask, which rules where the network is sure."""
    padded, sampling = np.pad(mask_zyx, 1), spacing_mm[::-1]
    depth_mm = ndimage.distance_transform_edt(padded, sampling) - ndimage.distance_transform_edt(~padded, sampling)
    rank = special.logit(probability_zyx.clip(1e-3, 1 - 1e-3)) + depth_mm[1:-1, 1:-1, 1:-1]
    # What is already marked goes last, and what is not comes first, so that the outlines of all steps are nested.
    rank[mask_zyx] += 100
    count = int(np.clip(round(mask_zyx.sum() * factor), 1, rank.size))
    return np.asarray(rank >= np.partition(rank, -count, axis=None)[-count])


def distance_to(mask: Volume, lps: Array) -> float:
    """In mm, from a point to the nearest face of a marked voxel; 0 inside one."""
    offsets = np.abs(marked_ijk(mask.array_zyx) - mask.to_ijk(lps[None]))
    return float(np.linalg.norm((offsets - 0.5).clip(0) * mask.spacing_mm, axis=1).min())
