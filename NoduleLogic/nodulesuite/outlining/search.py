"""From a click to the network's settled opinion of the nodule there.

The view is moved onto what the network marks, and fitted to its size, until it stays put. The last look therefore
depends on the nodule and hardly on the click, which is what makes two clicks give one volume.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage, special

from nodulesuite.imaging.volume import Array, Volume, marked_ijk
from nodulesuite.outlining.click import Click
from nodulesuite.outlining.view import FIRST_SPACING_MM, View, spacing_for

# From a stack of inputs to the log-odds of each voxel, and the log-odds that the pointer is in a nodule at all.
Network = Callable[[Array], tuple[Array, Array]]

MAX_MOVES = 5
# The view stays once it would move by less than this many voxels, and change its size by less than this share.
SETTLED_VOXELS, SETTLED_SHARE = 0.5, 0.05
# The last look is the mean of the view and these mirror images of it, by their axes.
MIRRORS = ((-1, -2), (-1, -3), (-2, -3))


@dataclass(frozen=True)
class Opinion:
    """The log-odds of each voxel of a view, and of there being a nodule at its pointer."""

    view: View
    log_odds_zyx: Array
    nodule_log_odds: float


def settled_opinion(scan: Volume, click: Click, network: Network) -> Opinion:
    point, diameter_mm = click.centre_lps, click.diameter_mm
    view = View(point, spacing_for(diameter_mm) if diameter_mm else FIRST_SPACING_MM, point, diameter_mm)
    for move in range(MAX_MOVES + 1):
        inputs = view.channels(view.of(scan))
        log_odds, nodule_log_odds = network(inputs[None])
        fitted = _fitted_view(view, log_odds[0])
        if move == MAX_MOVES or (move > 0 and _is_settled(view, fitted)):
            break
        view = fitted
    mirrored, more = network(np.stack([np.flip(inputs, axes) for axes in MIRRORS]))
    turned_back = [np.flip(one, axes) for one, axes in zip(mirrored, MIRRORS, strict=True)]
    return Opinion(view, np.mean([log_odds[0], *turned_back], axis=0), float(np.mean([*nodule_log_odds, *more])))


def piece_nearest(mask_zyx: Array, distances_mm: Array) -> Array:
    """The connected part of a mask that holds its nearest voxel."""
    pieces, _ = ndimage.label(mask_zyx)
    return np.asarray(pieces == pieces[mask_zyx][distances_mm[mask_zyx].argmin()])


def _fitted_view(view: View, log_odds_zyx: Array) -> View:
    """The view for what was marked at the pointer, or for the likeliest spot if nothing was."""
    marked = log_odds_zyx >= min(0.0, float(log_odds_zyx.max()) - 1)
    piece = piece_nearest(marked, view.distances_mm(view.pointer_lps))
    points = view.holding(piece).to_lps(marked_ijk(piece))
    spacing_mm = spacing_for(float(np.ptp(points, axis=0).max()) + view.spacing_mm)
    centre = np.average(points, axis=0, weights=special.expit(log_odds_zyx[piece]) + 1e-6)
    if view.diameter_mm:
        return replace(view, centre_lps=centre, spacing_mm=max(spacing_mm, spacing_for(view.diameter_mm)))
    # The centre of a cavity or a crescent lies outside it.
    nearest = points[np.linalg.norm(points - centre, axis=1).argmin()]
    return View(centre, spacing_mm, centre if np.abs(nearest - centre).max() <= view.spacing_mm / 2 else nearest)


def _is_settled(view: View, fitted: View) -> bool:
    moved_voxels = np.linalg.norm(fitted.centre_lps - view.centre_lps) / view.spacing_mm
    return bool(moved_voxels < SETTLED_VOXELS and abs(fitted.spacing_mm / view.spacing_mm - 1) < SETTLED_SHARE)
