"""Undo and redo for the outlines of a segmentation, and for the findings and answers that are entered meanwhile.

Changes are found by comparing, so a brush stroke in any module is a step like ours, and an undo never skips over it.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.outline_source import SOURCE_TAGS
from nodulesuite.imaging.volume import Volume
from nodulesuite.scene import marks
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.clicks import CLICK_TAG
from nodulesuite.scene.reading import Place, get_tag, masks_of
from nodulesuite.scene.rejected import enter_finding, entry_of
from nodulesuite.scene.segments import bring_back, geometry_of, is_label_map, replace_mask, set_tags
from nodulesuite.scene.shared_findings import set_shared, shared_names

MAX_STEPS = 100
# Each state of a lung would take tens of megabytes.
MAX_BOX_VOXELS = 8_000_000
# Names are not undone, and a finding is a step of its own.
OUTLINE_TAGS = (*SOURCE_TAGS, CLICK_TAG)

_clock = itertools.count(1)
_histories: dict[Any, "History"] = {}


@dataclass(frozen=True)
class State:
    """One segment at one time. `segment` is the live object, which keeps its name and findings after removal."""

    segment: Any
    position: int
    mask: Volume | None
    tags: dict[str, str]

    @property
    def is_large(self) -> bool:
        return self.mask is not None and self.mask.array_zyx.size > MAX_BOX_VOXELS

    def has_outline_of(self, other: "State") -> bool:
        if self.mask is None or other.mask is None:
            return self.mask is other.mask
        return (
            self.tags == other.tags
            and np.allclose(self.mask.ijk_to_lps, other.mask.ijk_to_lps, rtol=0, atol=1e-3)
            and np.array_equal(self.mask.array_zyx, other.mask.array_zyx)
        )


@dataclass(frozen=True)
class Answer:
    """What the reader has said of a carried nodule. It is undone in its turn.

    `give` and `take_back` put it in force and out of it, and return the nodule's place on this CT.
    """

    earlier_segmentation: Any
    earlier_id: str
    give: Callable[[], Place]
    take_back: Callable[[], Place]


@dataclass(frozen=True)
class Sharing:
    """Of a finding that went to all segments: their entries before, by id, and whether it was shared already."""

    before: dict[str, str]
    was_shared: bool


@dataclass(frozen=True)
class EnteredFinding:
    """A finding's text before and after the reader entered it. It is of the CT `scan`, or else of a segment."""

    field: Field
    before: str
    after: str
    scan: Any = None
    segment_id: str = ""
    sharing: Sharing | None = None


@dataclass(frozen=True)
class Step:
    """What the segments that changed were before it, by id; None for one that was added."""

    before: dict[str, State | None]
    time: int
    answer: Answer | None = None
    finding: EnteredFinding | None = None
    was_reverted: bool = False


class History:
    def __init__(self, node: Any) -> None:
        self.node = node
        self._known, self._geometry = self._states(), self._present_geometry()
        self.done: list[Step] = []
        self.undone: list[Step] = []

    def take_in(self) -> None:
        """Make one step of whatever has changed since the last look."""
        before, self._known = self._known, self._states()
        if self._present_geometry() != self._geometry:
            # A transform was hardened, or the voxels were made anew, so the old masks would no longer fit.
            self._geometry, self.done, self.undone = self._present_geometry(), [], []
            return
        changed = {
            key: before.get(key)
            for key in before | self._known
            if not any(state and state.is_large for state in (before.get(key), self._known.get(key)))
            and _differ(before.get(key), self._known.get(key))
        }
        if changed:
            self._add(Step(changed, now()))

    def add_answer(self, answer: Answer) -> None:
        self._add(Step({}, now(), answer))

    def join_answer(self, answer: Answer) -> None:
        """Make the answer part of the last step, which it has brought about."""
        self.done[-1] = replace(self.done[-1], answer=answer)

    def add_finding(self, finding: EnteredFinding) -> None:
        self._add(Step({}, now(), finding=finding))

    def next_step(self, *, backwards: bool, since: int = 0) -> Step | None:
        """What an undo, or else a redo, would act on, unless that is older than `since`."""
        steps = self.done if backwards else self.undone
        return steps[-1] if steps and steps[-1].time > since else None

    def accept_geometry(self) -> None:
        """Keep the steps across a change of the reference geometry that has moved no voxel."""
        self._geometry = self._present_geometry()

    def undo(self) -> dict[str, str]:
        """Take the last step back, and return the names of its segments by id."""
        self.take_in()
        return self._revert(self.done, self.undone)

    def redo(self) -> dict[str, str]:
        self.take_in()
        return self._revert(self.undone, self.done)

    def _add(self, step: Step) -> None:
        self.done, self.undone = [*self.done[1 - MAX_STEPS :], step], []

    def _revert(self, source: list[Step], target: list[Step]) -> dict[str, str]:
        if not source:
            return {}
        step, names = source.pop(), {}
        target.append(
            replace(step, before={key: self._known.get(key) for key in step.before}, time=now(), was_reverted=True)
        )
        for key, state in step.before.items():
            present = self._known.get(key)
            if state is None:
                self.node.GetSegmentation().RemoveSegment(key)
            else:
                if present:
                    replace_mask(self.node, key, state.mask)
                else:
                    bring_back(self.node, key, state.segment, state.mask, state.position)
                set_tags(self.node, key, state.tags)
            if named := present or state:
                names[key] = named.segment.GetName()
        self._known = self._states()
        return names

    def _present_geometry(self) -> str | None:
        return geometry_of(self.node) if is_label_map(self.node) else None

    def _states(self) -> dict[str, State]:
        """Surfaces and contours have no history, since a mask could not bring them back."""
        if not is_label_map(self.node):
            return {}
        segments = marks.segments_of(self.node)
        masks = masks_of(segments)
        return {
            key: State(segment, position, masks[key], {tag: get_tag(segment, tag) for tag in OUTLINE_TAGS})
            for position, (key, segment) in enumerate(segments.items())
        }


def now() -> int:
    """A time that is later than every step so far, in any history."""
    return next(_clock)


def history_of(node: Any) -> History:
    """The segmentation's history, up to now. It begins when it is first asked for, and ends with the node."""
    for gone in [other for other in _histories if other.GetScene() is None]:
        del _histories[gone]
    if node not in _histories:
        _histories[node] = History(node)
    _histories[node].take_in()
    return _histories[node]


def enter_as_step(holder: Any, field: Field, text: str) -> None:
    """Enter a finding of a CT or of a segment, so that the next undo takes back this, and not an outline.

    A finding that the segments share is entered for all of them.
    """
    before = entry_of(holder, field.name)
    enter_finding(holder, field, text)
    finding = EnteredFinding(field, before, entry_of(holder, field.name))
    if finding.after == before:
        return
    if holder.IsA("vtkMRMLNode"):
        if node := ScanChoices(holder).segmentation:
            history_of(node).add_finding(replace(finding, scan=holder))
        return
    for node in [one for one in _histories if one.GetScene()]:
        for key, segment in marks.segments_of(node).items():
            if segment is holder and field.name in shared_names(node):
                _enter_for_all(node, replace(finding, segment_id=key))
            elif segment is holder:
                history_of(node).add_finding(replace(finding, segment_id=key))


def share_as_step(node: Any, segment_id: str, field: Field, text: str) -> None:
    """Give all segments this entry, and each later one too. `segment_id` is the segment at which the reader is."""
    before = entry_of(marks.segments_of(node)[segment_id], field.name)
    _enter_for_all(node, EnteredFinding(field, before, text, segment_id=segment_id))


def revert_finding(node: Any, finding: EnteredFinding, *, backwards: bool) -> None:
    """Put the entries of a step out of force, or in force again."""
    segments, name = marks.segments_of(node), finding.field.name
    if sharing := finding.sharing:
        set_shared(node, name, is_shared=sharing.was_shared or not backwards)
        for key, segment in segments.items():
            enter_finding(segment, finding.field, sharing.before.get(key, "") if backwards else finding.after)
    else:
        # It was entered for one segment, so it must not pass from there to the others.
        if name in shared_names(node):
            set_shared(node, name, is_shared=False)
        holder = finding.scan or segments[finding.segment_id]
        enter_finding(holder, finding.field, finding.before if backwards else finding.after)


def _enter_for_all(node: Any, finding: EnteredFinding) -> None:
    name = finding.field.name
    before = {key: entry_of(segment, name) for key, segment in marks.segments_of(node).items()}
    sharing = Sharing(before | {finding.segment_id: finding.before}, name in shared_names(node))
    finding = replace(finding, sharing=sharing)
    history_of(node).add_finding(finding)
    revert_finding(node, finding, backwards=False)


def _differ(one: State | None, other: State | None) -> bool:
    return not one.has_outline_of(other) if one and other else one is not other
