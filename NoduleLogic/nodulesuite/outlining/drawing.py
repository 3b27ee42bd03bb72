"""Turning the network's opinion into a mask on the scan's own grid."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, special

from nodulesuite.imaging.volume import Array, Volume, all_ijk, bounding_box, grown, marked_ijk
from nodulesuite.outlining.click import Click
from nodulesuite.outlining.search import Opinion, piece_nearest

# Each step looser takes in this many times the voxels, the likeliest first.
VOLUME_STEP = 1.2
# An outline is fitted to a drawn diameter if their lengths differ by more than this many mm, and by more than this
# share. Less than that is as likely the hand's error as the network's.
HAND_ERROR_MM, HAND_ERROR_SHARE = 1.5, 0.15


def drawn(scan: Volume, click: Click, opinion: Opinion, cut: float) -> Volume | None:
    """The piece at the pointer whose voxels have a probability of `cut` or more, as the click wants it changed."""
    grid = _voxels_near(scan, click, opinion)
    shape, points = grid.array_zyx.shape, grid.to_lps(all_ijk(grid.array_zyx.shape))
    in_view = opinion.view.holding(opinion.log_odds_zyx).to_ijk(points).T[::-1]
    probability = ndimage.map_coordinates(special.expit(opinion.log_odds_zyx), in_view, order=1).reshape(shape)
    if click.to_lps:
        # The reader has said that there is a nodule.
        cut = min(cut, float(probability.max()) / 2)
    if probability.max() < cut:
        return None
    distances_mm = np.linalg.norm(points - opinion.view.pointer_lps, axis=1).reshape(shape)
    mask = replace(grid, array_zyx=piece_nearest(probability >= cut, distances_mm))
    if click.to_lps and not _fits_diameter(mask, click):
        mask = replace(grid, array_zyx=piece_nearest(_through_ends(mask, probability, click), distances_mm))
    if click.looseness:
        resized = _resized(mask, probability, VOLUME_STEP**click.looseness)
        mask = replace(grid, array_zyx=piece_nearest(resized, distances_mm))
    return mask.crop(bounding_box(mask.array_zyx))


def distance_to(mask: Volume, lps: Array) -> float:
    """In mm, from a point to the nearest face of a marked voxel; 0 inside one."""
    offsets = np.abs(marked_ijk(mask.array_zyx) - mask.to_ijk(lps[None]))
    return float(np.linalg.norm((offsets - 0.5).clip(0) * mask.spacing_mm, axis=1).min())


def _voxels_near(scan: Volume, click: Click, opinion: Opinion) -> Volume:
    """The part of the scan that holds all that might be marked."""
    view = opinion.view
    likely = opinion.log_odds_zyx >= min(-2.0, float(opinion.log_odds_zyx.max()) - 2)
    if click.diameter_mm:
        likely |= view.distances_mm(click.centre_lps) <= 0.7 * click.diameter_mm
    ijk = np.rint(scan.to_ijk(view.holding(likely).to_lps(marked_ijk(likely)))).astype(int).clip(0, scan.size_ijk - 1)
    box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in ijk.T[::-1])
    margin_mm = view.spacing_mm * (1 + max(click.looseness, 0))
    return scan.crop(grown(box, np.ceil(margin_mm / scan.spacing_mm), scan.array_zyx.shape))


def _ranks(mask: Volume, probability_zyx: Array) -> Array:
    """Voxels rank by their log-odds, and by their depth in the mask, which rules where the network is sure."""
    padded, sampling = np.pad(mask.array_zyx, 1), mask.spacing_mm[::-1]
    depth_mm = ndimage.distance_transform_edt(padded, sampling) - ndimage.distance_transform_edt(~padded, sampling)
    return np.asarray(special.logit(probability_zyx.clip(1e-3, 1 - 1e-3)) + depth_mm[1:-1, 1:-1, 1:-1])


def _resized(mask: Volume, probability_zyx: Array, factor: float) -> Array:
    # What is marked outranks all else, so that a looser outline holds every tighter one.
    ranks = _ranks(mask, probability_zyx) + 100 * mask.array_zyx
    count = int(np.clip(round(mask.array_zyx.sum() * factor), 1, ranks.size))
    return np.asarray(ranks >= np.partition(ranks, -count, axis=None)[-count])


def _fits_diameter(mask: Volume, click: Click) -> bool:
    """Whether the outline is about as long as the diameter, along that line."""
    assert click.to_lps
    assert click.diameter_mm
    shares = np.linspace(-1, 2, 301)
    marked = shares[mask.nearest(click.lps + shares[:, None] * np.subtract(click.to_lps, click.lps))]
    error = abs(np.ptp(marked) - 1) if marked.size else np.inf
    return bool(error <= HAND_ERROR_SHARE or error * click.diameter_mm <= HAND_ERROR_MM)


def _through_ends(mask: Volume, probability_zyx: Array, click: Click) -> Array:
    """The outline of the network's shape that passes nearest to both ends of the diameter.

    Ranks fall away from the diameter's ball, so that an outline which has run into a neighbour is cut back.
    """
    distances_mm = np.linalg.norm(mask.to_lps(all_ijk(mask.array_zyx.shape)) - click.centre_lps, axis=1)
    ranks = _ranks(mask, probability_zyx) / 4 - distances_mm.reshape(mask.array_zyx.shape)
    ends_zyx = mask.to_ijk(np.array([click.lps, click.to_lps])).T[::-1]
    level = ndimage.map_coordinates(ranks, ends_zyx, order=1, mode="nearest").mean()
    return np.asarray(ranks >= min(level, ranks.max()))
