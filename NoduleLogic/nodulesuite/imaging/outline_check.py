"""Checking an outline against the image: does it hold one lesion in or against the lung, all of it and little else?

The limits are set so that over 99% of LIDC-IDRI's consensus outlines pass. docs/outlines.md explains them.
"""

from dataclasses import dataclass

from nodulesuite.imaging import scan_edge
from nodulesuite.imaging.empty_slices import skips_along, slice_axis
from nodulesuite.imaging.nodule import Nodule
from nodulesuite.imaging.surroundings import Surroundings, share_of
from nodulesuite.imaging.tissue import plain_lung

OK, TOO_WIDE, INCOMPLETE, NO_LESION = "ok", "too wide", "incomplete", "no lung lesion"

MAX_LUNG_SHARE = 0.25
# A nodule on the pleura has dense tissue in up to about half of all directions.
MAX_DENSE_SHARE = 0.6
# By how far dense tissue goes on beyond the outline before it ends, in mm: the most directions in which it may.
MAX_OVERRUN_SHARES = {1.0: 0.36, 2.0: 0.18}
# Slices are missing if the next one shows this much of the lesion, or if a flat outline is covered by this much.
MAX_LESION_ON_NEXT_SLICE = 0.7
MAX_FLATNESS, MAX_COVERED_SHARE = 2.0, 0.3
MAX_TUBE_LIKENESS = 0.25
# A piece of vessel is long for its calibre, and is left by two branches nearly as thick as itself.
MAX_SLENDERNESS, MAX_SECOND_BRANCH = 2.1, 0.6


@dataclass(frozen=True)
class OutlineCheck:
    """`advice` says what is wrong and what to do about it; it is empty if the `finding` is `OK`."""

    finding: str = OK
    advice: str = ""


def check_outline(nodule: Nodule) -> OutlineCheck:
    if nodule.cut_off == scan_edge.CUT_OFF_UNSEEN:
        return OutlineCheck(INCOMPLETE, scan_edge.ADVICE)
    spacing_mm = nodule.hu.spacing_mm
    if skips := skips_along(slice_axis(spacing_mm), nodule.mask_zyx[nodule.box_zyx], spacing_mm):
        count = sum(skip.slices for skip in skips)
        return OutlineCheck(
            INCOMPLETE,
            f"The outline leaves {'one slice' if count == 1 else f'{count} slices'} empty between its sections, so "
            "its volume may be too small. Outline the nodule on every slice that shows it.",
        )
    surroundings = Surroundings.of(nodule)
    beyond_mm, ends = surroundings.rays()
    dense_share = share_of(beyond_mm >= 1)
    overrun = {mm: share_of(ends & (beyond_mm >= mm)) for mm in MAX_OVERRUN_SHARES}
    if dense_share >= MAX_DENSE_SHARE and overrun[1.0] < dense_share / 2:
        return OutlineCheck(
            NO_LESION,
            f"This is not a lesion in or against the lung: tissue as dense surrounds {dense_share:.0%} of it. "
            "Check that the outline belongs to this scan; if it is part of a larger lesion, outline all of that.",
        )
    if dense_share >= MAX_DENSE_SHARE or any(overrun[mm] >= most for mm, most in MAX_OVERRUN_SHARES.items()):
        return OutlineCheck(
            INCOMPLETE,
            f"The lesion continues beyond {overrun[1.0]:.0%} of the outline. Outline all of it, on every slice "
            "that shows it; if it is a vessel, remove the segment.",
        )
    if _misses_slices(surroundings):
        return OutlineCheck(
            INCOMPLETE,
            "The lesion continues above or below the outline. Outline it on every slice that shows it; if it is a "
            "vessel, remove the segment.",
        )
    if (lung_share := share_of(plain_lung(nodule)[nodule.mask_zyx])) > MAX_LUNG_SHARE:
        return OutlineCheck(
            TOO_WIDE, f"{lung_share:.0%} of the outline is plain lung. Draw it closer to the lesion's edge."
        )
    if _is_like_a_vessel(surroundings):
        return OutlineCheck(
            NO_LESION,
            "What the outline holds runs on in two directions, as a vessel does. If it is a nodule, outline all of "
            "it, on every slice that shows it.",
        )
    return OutlineCheck()


def _misses_slices(surroundings: Surroundings) -> bool:
    ends = surroundings.ends()
    is_covered_disc = ends.flatness > MAX_FLATNESS and ends.covered > MAX_COVERED_SHARE
    return is_covered_disc or ends.most_lesion > MAX_LESION_ON_NEXT_SLICE


def _is_like_a_vessel(surroundings: Surroundings) -> bool:
    if surroundings.tube_likeness() > MAX_TUBE_LIKENESS:
        return True
    slenderness, second_branch = surroundings.branching()
    return slenderness > MAX_SLENDERNESS and second_branch > MAX_SECOND_BRANCH
