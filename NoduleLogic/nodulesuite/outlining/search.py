"""From a click to the network's settled opinion of the nodule there.

The view is moved onto what the network marks, and fitted to its size, until it stays put. The last look therefore
depends on the nodule and hardly on the click, which is what makes two clicks give one volume.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage, special

from nodulesuite.imaging.volume import Array, Volume, marked_ijk
from nodulesuite.outlining.click import Click
from nodulesuite.outlining.view import FIRST_SPACING_MM, WIDE_SPACING_MM, View, spacing_for

# From a stack of inputs to the log-odds of each voxel, and the log-odds that the pointer is in a nodule at all.
Network = Callable[[Array], tuple[Array, Array]]

MAX_MOVES = 5
# The view stays once it would move by less than this many voxels, and change its size by less than this share.
SETTLED_VOXELS, SETTLED_SHARE = 0.5, 0.05
# What the wide look marks replaces what the close one does if it is this many times as large, at least this large,
# and either likelier to be a nodule or this likely.
LARGER_BY, MIN_WHOLE_MM3, SURE_LOG_ODDS = 2.0, 1000.0, 3.0
# The last look is the mean of the view and these mirror images of it, by their axes.
MIRRORS = ((-1, -2), (-1, -3), (-2, -3))


@dataclass(frozen=True)
class Opinion:
    """The log-odds of each voxel of a view, and of there being a nodule at its pointer."""

    view: View
    log_odds_zyx: Array
    nodule_log_odds: float

    @cached_property
    def piece(self) -> Volume:
        """What is marked at the pointer, or the likeliest spot if nothing is."""
        marked = self.log_odds_zyx >= min(0.0, float(self.log_odds_zyx.max()) - 1)
        return self.view.holding(piece_nearest(marked, self.view.distances_mm(self.view.pointer_lps)))


def settled_opinion(scan: Volume, click: Click, network: Network) -> Opinion:
    point = click.centre_lps
    if click.diameter_mm:
        first = View(point, spacing_for(click.diameter_mm), point, click.diameter_mm)
        return _with_mirrors(scan, _settled(scan, _look(scan, first, network), network), network)
    close = _settled(scan, _look(scan, View(point, FIRST_SPACING_MM, point), network), network)
    # From close by, a lobe of a mass can pass for a nodule of its own, and the middle of one for no nodule.
    wide = _look(scan, View(point, WIDE_SPACING_MM, point), network)
    if _holds(wide, close, point):
        wide = _settled(scan, wide, network)
        if _holds(wide, close, point) and wide.nodule_log_odds > min(close.nodule_log_odds, SURE_LOG_ODDS):
            return _with_mirrors(scan, wide, network)
    return _with_mirrors(scan, close, network)


def _look(scan: Volume, view: View, network: Network) -> Opinion:
    log_odds, nodule_log_odds = network(view.channels(view.of(scan))[None])
    return Opinion(view, log_odds[0], float(nodule_log_odds[0]))


def _settled(scan: Volume, opinion: Opinion, network: Network) -> Opinion:
    for move in range(MAX_MOVES):
        fitted = _fitted_view(opinion)
        if move > 0 and _is_settled(opinion.view, fitted):
            break
        opinion = _look(scan, fitted, network)
    return opinion


def _with_mirrors(scan: Volume, opinion: Opinion, network: Network) -> Opinion:
    inputs = opinion.view.channels(opinion.view.of(scan))
    mirrored, nodule_log_odds = network(np.stack([np.flip(inputs, axes) for axes in MIRRORS]))
    turned_back = [np.flip(one, axes) for one, axes in zip(mirrored, MIRRORS, strict=True)]
    log_odds = np.mean([opinion.log_odds_zyx, *turned_back], axis=0)
    return Opinion(opinion.view, log_odds, float(np.mean([opinion.nodule_log_odds, *nodule_log_odds])))


def _holds(whole: Opinion, part: Opinion, click_lps: Array) -> bool:
    """Whether one opinion marks something much larger than the other does, and takes in that or the click."""
    sizes_mm3 = [one.piece.array_zyx.sum() * one.view.spacing_mm**3 for one in (whole, part)]
    if sizes_mm3[0] < max(LARGER_BY * sizes_mm3[1], MIN_WHOLE_MM3):
        return False
    with_rim = replace(whole.piece, array_zyx=ndimage.binary_dilation(whole.piece.array_zyx))
    part_lps = part.piece.to_lps(marked_ijk(part.piece.array_zyx))
    return bool(with_rim.nearest(part_lps).mean() > 0.5 or whole.piece.nearest(click_lps[None])[0])


def piece_nearest(mask_zyx: Array, distances_mm: Array) -> Array:
    """The connected part of a mask that holds its nearest voxel."""
    pieces, _ = ndimage.label(mask_zyx)
    return np.asarray(pieces == pieces[mask_zyx][distances_mm[mask_zyx].argmin()])


def _fitted_view(opinion: Opinion) -> View:
    view, piece = opinion.view, opinion.piece
    points = piece.to_lps(marked_ijk(piece.array_zyx))
    spacing_mm = spacing_for(float(np.ptp(points, axis=0).max()) + view.spacing_mm)
    centre = np.average(points, axis=0, weights=special.expit(opinion.log_odds_zyx[piece.array_zyx]) + 1e-6)
    if view.diameter_mm:
        return replace(view, centre_lps=centre, spacing_mm=max(spacing_mm, spacing_for(view.diameter_mm)))
    # The centre of a cavity or a crescent lies outside it.
    nearest = points[np.linalg.norm(points - centre, axis=1).argmin()]
    return View(centre, spacing_mm, centre if np.abs(nearest - centre).max() <= view.spacing_mm / 2 else nearest)


def _is_settled(view: View, fitted: View) -> bool:
    moved_voxels = np.linalg.norm(fitted.centre_lps - view.centre_lps) / view.spacing_mm
    return bool(moved_voxels < SETTLED_VOXELS and abs(fitted.spacing_mm / view.spacing_mm - 1) < SETTLED_SHARE)
