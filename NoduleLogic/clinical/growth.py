"""Pairing the nodules of two scans, and how much each has grown."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from NoduleLogic.errors import InputError
from NoduleLogic.imaging.volume import Array

PAIRED, NEW, VANISHED, UNPAIRED = "paired", "new", "vanished", "unpaired"
# Two nodules can be one if their centres are this close after registration, beyond the larger one's radius.
MAX_GAP_MM = 6.0
# Below this correlation the scans are not aligned, so a missing partner means nothing.
MIN_AGREEMENT = 0.8
# Two measurements of one unchanged nodule commonly differ by up to this share.
REPEATABILITY = 0.25


@dataclass(frozen=True)
class Seen:
    """A nodule on one scan. `position_lps` is on the earlier scan; `covered` says if the other scan reaches it."""

    key: str
    name: str
    volume_mm3: float
    position_lps: Array
    covered: bool = True

    @property
    def radius_mm(self) -> float:
        return math.cbrt(3 * self.volume_mm3 / (4 * math.pi))


@dataclass(frozen=True)
class Link:
    status: str
    now: Seen | None
    before: Seen | None
    paired_by: str = ""

    @property
    def gap_mm(self) -> float | None:
        return (
            float(np.linalg.norm(self.now.position_lps - self.before.position_lps))
            if self.now and self.before
            else None
        )

    @property
    def change(self) -> float | None:
        return self.now.volume_mm3 / self.before.volume_mm3 - 1 if self.now and self.before else None

    def doubling_days(self, interval_days: float | None) -> float | None:
        """``days * ln 2 / ln(V2 / V1)``; negative for a nodule that shrinks, and None for one that is the same."""
        if interval_days is None or self.change is None or abs(self.change) < 1e-6:
            return None
        return interval_days * math.log(2) / math.log1p(self.change)


def pair_nodules(
    now: Sequence[Seen], before: Sequence[Seen], given: Mapping[str, str], *, aligned: bool = True
) -> list[Link]:
    """A link for each current nodule, then for each earlier one left over.

    `given` overrules position: for a current nodule's key, the earlier one's, or an empty one for none.
    """
    earlier = {one.key: one for one in before}
    claimed = [key for key in given.values() if key]
    if len(claimed) > len(set(claimed)):
        raise InputError("Two nodules are paired with the same earlier one. Change one of the pairs.")
    links = {
        one.key: Link(PAIRED if given[one.key] else NEW, one, earlier.get(given[one.key]), "reader")
        for one in now
        if one.key in given
    }
    free = {one.key: one for one in before if one.key not in claimed}
    # The nearest pair first, so that a new nodule beside an old one cannot take its partner.
    options = [Link(PAIRED, one, other, "registration") for one in now for other in free.values()] if aligned else []
    for link in sorted(options, key=lambda link: link.gap_mm or 0):
        assert link.now is not None
        assert link.before is not None
        near = (link.gap_mm or 0) <= MAX_GAP_MM + max(link.now.radius_mm, link.before.radius_mm)
        if near and link.now.key not in links and link.before.key in free:
            del free[link.before.key]
            links[link.now.key] = link
    current = [links.get(one.key) or Link(NEW if aligned and one.covered else UNPAIRED, one, None) for one in now]
    return current + [Link(VANISHED if aligned and one.covered else UNPAIRED, None, one) for one in free.values()]
