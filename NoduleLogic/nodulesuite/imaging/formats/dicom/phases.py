"""Choosing one slice for each position, where a series holds copies or several phases."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import combinations

import numpy as np
from pydicom.valuerep import DT, TM

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.dicom.frames import Frame
from nodulesuite.imaging.formats.dicom.references import ImageName, names_of
from nodulesuite.imaging.stacks import SPACING_TOLERANCE
from nodulesuite.imaging.volume import Array

SAME_POSITION_MM = 0.01
# A scanner that pauses for longer has started another pass.
PAUSE_S = 5.0
# Neighbouring slices of one pass are taken within this time, and their soft tissue differs by less than this.
SAME_PASS_S, SAME_PASS_HU = 1.0, 10.0
SOFT_TISSUE_FROM_HU = -200
ACQUISITION_NUMBERS = "acquisition numbers"
# What can tell phases apart, with the words for it.
PHASE_KEYWORDS = {
    "FrameOfReferenceUID": "frames of reference",
    "TemporalPositionIdentifier": "temporal positions",
    "TemporalPositionIndex": "temporal positions",
    "NominalPercentageOfCardiacPhase": "cardiac phases",
    "NominalPercentageOfRespiratoryPhase": "breathing phases",
    "AcquisitionNumber": ACQUISITION_NUMBERS,
    "FrameAcquisitionNumber": ACQUISITION_NUMBERS,
    "StackID": "stacks",
    "ConvolutionKernel": "kernels",
    "KVP": "tube voltages",
    "ContrastBolusAgent": "contrast agents",
    "ImageType": "image types",
    "FrameType": "image types",
}
ONE_PHASE = "Export one phase, or give a SEG or RTSTRUCT that names the slices of one."


def one_phase(slices: Sequence[Frame], named: frozenset[ImageName], read_hu: Callable[[Frame], Array]) -> list[Frame]:
    """The slices in order along their normal, one for each position. `named` are those that were drawn on."""
    normal = slices[0].normal
    heights = {frame: float(frame.position @ normal) for frame in slices}
    kept = sorted(slices, key=heights.__getitem__)
    drawn_on = {frame for frame in slices if named and names_of(frame) & named}

    def are_copies(frames: Sequence[Frame]) -> bool:
        return all(
            np.allclose(frame.position, frames[0].position, atol=SAME_POSITION_MM, rtol=0)
            and np.array_equal(read_hu(frame), read_hu(frames[0]))
            for frame in frames[1:]
        )

    places = _by_position(kept, heights)
    if len(places) < len(kept) and all(map(are_copies, places)):
        # A second export may have numbered its acquisitions anew, so the copies that are kept must be of one export.
        kept = [min(place, key=lambda frame: [frame.text(keyword) for keyword in PHASE_KEYWORDS]) for place in places]
        drawn_on = {frame for frame, place in zip(kept, places, strict=True) if drawn_on.intersection(place)}
    for what, labels in _labellings(kept):
        rivals = _rivals(kept, labels, heights)
        if rivals and not (what == ACQUISITION_NUMBERS and _is_one_pass(kept, labels, heights, drawn_on, read_hu)):
            kept = _without_other_phases(kept, labels, rivals, drawn_on, what)

    chosen = []
    for place in _by_position(kept, heights):
        candidates = [frame for frame in place if frame in drawn_on] or place
        if not are_copies(candidates):
            raise InputError(
                f"The series has {len(candidates)} different slices at the same position, z = "
                f"{place[0].position[2]:g} mm, as if it held several phases or acquisitions. {ONE_PHASE}"
            )
        chosen.append(candidates[0])
    return chosen


def _by_position(ordered: Sequence[Frame], heights: dict[Frame, float]) -> list[list[Frame]]:
    places: list[list[Frame]] = []
    for frame in ordered:
        if places and heights[frame] - heights[places[-1][0]] < SAME_POSITION_MM:
            places[-1].append(frame)
        else:
            places.append([frame])
    return places


def _labellings(slices: Sequence[Frame]) -> Iterator[tuple[str, dict[Frame, Hashable]]]:
    """Each way of sorting the slices into groups that might be phases, with the words for it."""
    seconds = {frame: time for frame in slices if (time := _seconds(frame)) is not None}
    if len(seconds) == len(slices):
        times = np.sort(list(seconds.values()))
        pauses = times[:-1][np.diff(times) > PAUSE_S]
        yield "acquisition times", {frame: int(np.searchsorted(pauses, time)) for frame, time in seconds.items()}
    for keyword, what in PHASE_KEYWORDS.items():
        yield what, {frame: frame.text(keyword) for frame in slices}


def _seconds(frame: Frame) -> float | None:
    """When in the day the slice was taken."""
    with suppress(ValueError):
        of_frame, of_file = (DT(frame.text(name)) for name in ("FrameAcquisitionDateTime", "AcquisitionDateTime"))
        if time := of_frame or TM(frame.text("AcquisitionTime")) or of_file:
            return 3600 * time.hour + 60 * time.minute + time.second + time.microsecond / 1e6
    return None


def _rivals(ordered: list[Frame], labels: dict[Frame, Hashable], heights: dict[Frame, float]) -> list[set[Hashable]]:
    """Groups that follow each other along the body are one stack. Those that cover the same part of it are phases."""
    groups = defaultdict(list)
    for frame in ordered:
        groups[labels[frame]].append(heights[frame])
    several = [label for label, own in groups.items() if len(own) > 1]
    return [{one, other} for one, other in combinations(several, 2) if _interleave(groups[one], groups[other])]


def _is_one_pass(
    ordered: list[Frame],
    labels: dict[Frame, Hashable],
    heights: dict[Frame, float],
    drawn_on: set[Frame],
    read_hu: Callable[[Frame], Array],
) -> bool:
    """Whether the outline, the positions, the times and the densities all show that the groups are one stack."""
    drawn_labels = [labels[frame] for frame in ordered if frame in drawn_on]
    if len(drawn_labels) > 1 and len(set(drawn_labels)) == 1:
        return False
    intervals = np.diff([heights[frame] for frame in ordered])
    if np.ptp(intervals) > 2 * SPACING_TOLERANCE * intervals.min():
        return False
    seconds = [time for frame in ordered if (time := _seconds(frame)) is not None]
    if len(seconds) < len(ordered) or np.abs(np.diff(seconds)).max() > SAME_PASS_S:
        return False
    planes = [read_hu(frame)[::2, ::2].astype(np.float32) for frame in ordered]
    excesses_hu = defaultdict(list)
    for frame, below, own, above in zip(ordered[1:], planes, planes[1:], planes[2:], strict=False):
        is_tissue = np.minimum.reduce([below, own, above]) > SOFT_TISSUE_FROM_HU
        excesses_hu[labels[frame]].append((own - (below + above) / 2)[is_tissue])
    medians_hu = [np.median(each) for each in map(np.concatenate, excesses_hu.values()) if each.size]
    return max(medians_hu, default=0) - min(medians_hu, default=0) <= 2 * SAME_PASS_HU


def _without_other_phases(
    ordered: list[Frame], labels: dict[Frame, Hashable], rivals: list[set[Hashable]], drawn_on: set[Frame], what: str
) -> list[Frame]:
    wanted = {labels[frame] for frame in ordered if frame in drawn_on}
    if not wanted or any(pair <= wanted for pair in rivals):
        raise InputError(
            f"The series holds several phases or acquisitions: slices with different {what} cover the same part of "
            f"the body. {ONE_PHASE}"
        )
    unwanted = set().union(*rivals) - wanted
    return [frame for frame in ordered if labels[frame] not in unwanted]


def _interleave(these: Sequence[float], those: Sequence[float]) -> bool:
    """Whether two sorted lists of heights take turns where they overlap, rather than follow each other in blocks."""
    low, high = max(these[0], those[0]) - SAME_POSITION_MM, min(these[-1], those[-1]) + SAME_POSITION_MM
    if low > high:
        return False
    fewer, more = sorted(([height for height in own if low <= height <= high] for own in (these, those)), key=len)
    turns = len(np.unique(np.searchsorted(more, np.add(fewer, SAME_POSITION_MM))))
    return turns > max(1, len(fewer) / 2)
