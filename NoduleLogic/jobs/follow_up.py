"""Comparing a scan with an earlier one of the same patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from NoduleLogic.clinical import growth
from NoduleLogic.clinical.growth import Link, Seen
from NoduleLogic.clinical.registration import locate
from NoduleLogic.errors import InputError
from NoduleLogic.imaging.volume import Array, Volume
from NoduleLogic.jobs.entries import FAILED, Entry

COLUMNS = [
    *("nodule", "earlier_nodule", "pairing", "paired_by", "gap_mm", "volume_mm3", "earlier_volume_mm3"),
    *("volume_change", "interval_days", "doubling_time_days", "note", "segment_id", "earlier_segment_id"),
]
FOLLOW_UP_FILE = "follow_up.csv"
# Two crops, each of a blob in lung, align well whichever nodules they show.
MIN_WIDTH_MM = 120


@dataclass(frozen=True)
class Visit:
    """A scan's nodules, and its image as `registration.coarse` gives it; None if it has no single image."""

    image: Volume | None
    entries: Sequence[Entry]


def follow_up(now: Visit, before: Visit, interval_days: float | None, given: Mapping[str, str]) -> list[dict[str, Any]]:
    """A row for each pair, new nodule and vanished one. `given` holds the user's own pairs, by segment id."""
    if interval_days is not None and interval_days <= 0:
        raise InputError(
            f"The earlier scan is {interval_days:g} days before this one. Give a positive number, or swap the scans."
        )
    current, earlier = _seen(now), _seen(before)
    aligned = False
    if now.image and before.image and min(map(_width_mm, (now.image, before.image))) >= MIN_WIDTH_MM:
        alignment = locate([one.position_lps for one in current], now.image, before.image)
        aligned = alignment.agreement >= growth.MIN_AGREEMENT
        reach = replace(now.image, ijk_to_lps=alignment.whole @ now.image.ijk_to_lps)
        current = [
            replace(one, position_lps=at, covered=_holds(before.image, at))
            for one, at in zip(current, alignment.located, strict=True)
        ]
        earlier = [replace(one, covered=_holds(reach, one.position_lps)) for one in earlier]
    keys = [{one.key for one in side} for side in (current, earlier)]
    if faulty := [key for key, other in given.items() if key not in keys[0] or (other and other not in keys[1])]:
        raise InputError(
            f"The pair given for '{faulty[0]}' names a segment that is no valid nodule. Change or remove it."
        )
    doubt = "" if aligned else "The scans could not be aligned; pair the nodules yourself."
    if any(entry.status == FAILED for visit in (now, before) for entry in visit.entries):
        doubt = f"{doubt} A segment of one scan could not be measured, and may be its partner.".strip()
    return [
        _row(link, interval_days, doubt, aligned=aligned)
        for link in growth.pair_nodules(current, earlier, given, aligned=aligned)
    ]


def _seen(visit: Visit) -> list[Seen]:
    return [Seen(e.segment_id, e.name, e.nodule.volume_mm3, e.nodule.centre_lps) for e in visit.entries if e.nodule]


def _width_mm(image: Volume) -> float:
    return float((image.size_ijk * image.spacing_mm)[:2].min())


def _holds(image: Volume, point_lps: Array) -> bool:
    return bool(image.contains(image.to_ijk(point_lps[None]))[0])


def _row(link: Link, interval_days: float | None, doubt: str, *, aligned: bool) -> dict[str, Any]:
    row: dict[str, Any] = {"pairing": link.status, "paired_by": link.paired_by, "interval_days": interval_days}
    for prefix, one in (("", link.now), ("earlier_", link.before)):
        if one:
            row |= {f"{prefix}nodule": one.name, f"{prefix}segment_id": one.key, f"{prefix}volume_mm3": one.volume_mm3}
    if link.change is None:
        beyond = "The other scan does not reach this place." if aligned and link.status == growth.UNPAIRED else ""
        return row | {"note": beyond or doubt}
    small = abs(link.change) < growth.REPEATABILITY
    return row | {
        "gap_mm": link.gap_mm if aligned else None,
        "volume_change": link.change,
        "doubling_time_days": link.doubling_days(interval_days),
        "note": f"A change under {growth.REPEATABILITY:.0%} may be measurement error." if small else "",
    }
