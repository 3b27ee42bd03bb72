"""What a click, a dragged diameter, Tighter, Looser, Remove and Undo do to the scene.

Each is a generator that yields calls for the outliner's worker, is sent their results, and returns an `Outcome`. It
reads the scene when its turn comes and again after each call, and keeps to the CT on which it was asked for.
"""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import ndimage

from nodulesuite.errors import InputError, listed
from nodulesuite.imaging import admission
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline import Outline, tight_mask
from nodulesuite.imaging.outline_source import MODEL
from nodulesuite.imaging.tissue import SOFT_TISSUE_HU, USUAL_LUNG_HU, Levels, levels_of
from nodulesuite.imaging.variations import IN_PLANE_NEIGHBOURS
from nodulesuite.imaging.volume import Array, Volume, moved
from nodulesuite.outlining.repeats import same_nodule
from nodulesuite.panels import worker_calls
from nodulesuite.scene import marks, segments
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.clicks import NodeClick, Region, click_behind, loosened, mark_as_models
from nodulesuite.scene.drawing import Drawing, DrawnSegment
from nodulesuite.scene.history import EnteredFinding, History, Step, history_of, revert_finding
from nodulesuite.scene.reading import Place, read_scan

T = TypeVar("T")
Steps = Generator[Callable[..., Volume | None], Volume | None, T]
NOT_FOUND = "No nodule found here. If there is one, drag across it from edge to edge."
UNDONE, REDONE = "Undone:", "Redone:"


@dataclass(frozen=True)
class Outcome:
    """What to tell the reader, and the segment to select, if any.

    `earlier_id` is a nodule of the earlier CT to show instead, and `place` where that is thought to lie on this one.
    With neither, the views go to where the `removed` segment was.
    """

    message: str = ""
    segment_id: str = ""
    earlier_id: str = ""
    place: Place | None = None
    removed: DrawnSegment | None = None


def outline_for(volume_node: Any, click: NodeClick) -> Steps[Volume | None]:
    """The outliner's mask in the world; None if it finds no nodule."""
    region = Region(volume_node, click)
    mask = yield partial(worker_calls.outline, region.image, region.click)
    return None if mask is None else region.in_world(mask)


def add_at_point(volume_node: Any, click: NodeClick) -> Steps[Outcome]:
    known = nodule_at(volume_node, click.points_lps(volume_node))
    if known is None:
        mask = yield from outline_for(volume_node, click)
        if mask is None:
            return Outcome(NOT_FOUND)
        known = nodule_like(volume_node, mask)
        if known is None:
            return Outcome(segment_id=add_nodule(volume_node, mask, click))
    return Outcome(f"'{known.name}' is already outlined. To outline it anew, drag across it.", known.id)


def outline_across(volume_node: Any, click: NodeClick) -> Steps[Outcome]:
    """A diameter replaces the outline of the nodule that it crosses, or else adds one."""
    mask = yield from outline_for(volume_node, click)
    if mask is None:
        return Outcome("Nothing could be outlined along that line. Drag from one edge of the nodule to the other.")
    # The ends may stray into a neighbour.
    start_lps, end_lps = click.points_lps(volume_node)
    middle_lps = np.linspace(start_lps, end_lps, 21)[7:14]
    known = nodule_like(volume_node, mask) or nodule_at(volume_node, middle_lps)
    if known is None:
        return Outcome(segment_id=add_nodule(volume_node, mask, click))
    _replace(volume_node, known, mask, click)
    if known.source == MODEL:
        return Outcome(segment_id=known.id)
    return Outcome(f"This replaces what was drawn by hand in '{known.name}'. Undo brings that back.", known.id)


def change_looseness(volume_node: Any, segment_id: str, steps: int) -> Steps[Outcome]:
    """The outliner makes its own outline again. Any other would lose the reader's work, so its edge is moved."""
    outline, word = _nodule(volume_node, segment_id), "looser" if steps > 0 else "tighter"
    click = click_behind(volume_node, marks.segments_of(ScanChoices(volume_node).segmentation)[segment_id], outline)
    if click is None:
        _replace(volume_node, outline, _by_one_pixel(outline, steps), None)
        return Outcome(f"'{outline.name}' is one pixel {word} on each slice, and keeps its shape.")
    changed = loosened(click, steps)
    mask = None if changed is None else (yield from outline_for(volume_node, changed))
    if mask is None:
        return Outcome(f"'{outline.name}' can be no {word}. Drag a diameter across it, or touch it up.")
    if _nodule(volume_node, segment_id).source != MODEL:
        return Outcome(f"'{outline.name}' was edited in the meantime, so it is left as it is.")
    _replace(volume_node, outline, mask, changed)
    return Outcome()


def remove(volume_node: Any, segment_id: str) -> Steps[Outcome]:
    yield from ()
    segment = marks.segments_of(ScanChoices(volume_node).segmentation).get(segment_id)
    if segment is None:
        return Outcome()
    node = segments.segmentation_as_label_map(volume_node)
    history = history_of(node)
    node.GetSegmentation().RemoveSegment(segment_id)
    history.take_in()
    return Outcome(f"'{segment.GetName()}' is removed. Undo brings it back.")


def revert(volume_node: Any, earlier_since: int | None, *, backwards: bool) -> Steps[Outcome]:
    """Undo or redo the latest step on this CT. The earlier CT's steps count only if they came after `earlier_since`."""
    yield from ()
    if (found := next_step(volume_node, earlier_since, backwards=backwards)) is None:
        return Outcome()
    history, step = found
    word, choices = UNDONE if backwards else REDONE, ScanChoices(volume_node)
    were_there, drawn = set(marks.segments_of(history.node)), Drawing.of(*choices.nodes).segments
    names = history.undo() if backwards else history.redo()
    present = next((key for key in names if key in marks.segments_of(history.node)), "")
    if answer := step.answer:
        place = answer.take_back() if backwards else answer.give()
        segment = marks.segments_of(answer.earlier_segmentation).get(answer.earlier_id)
        if segment is None or answer.earlier_segmentation is not choices.earlier.segmentation:
            return Outcome(f"{word} your answer for a nodule that is no longer compared with this CT.", present)
        return Outcome(f"{word} your answer for '{segment.GetName()}'.", present, answer.earlier_id, place)
    if finding := step.finding:
        change, present = _revert_finding(history.node, finding, backwards=backwards), finding.segment_id
    else:
        changes = []
        for key, name in names.items():
            if step.before[key] is None:
                changes.append(f"'{name}' is removed")
            elif key in were_there:
                changes.append(f"the outline of '{name}' is changed {'back' if backwards else 'again'}")
            else:
                changes.append(f"'{name}' is restored")
        change = listed(changes)
    if history.node is not choices.segmentation:
        return Outcome(f"{word} {change} on the earlier CT, '{choices.earlier.volume.GetName()}'.", earlier_id=present)
    return Outcome(f"{word} {change}.", present, removed=next((drawn[key] for key in names if key in drawn), None))


def _revert_finding(node: Any, finding: EnteredFinding, *, backwards: bool) -> str:
    holder = finding.scan or marks.segments_of(node).get(finding.segment_id)
    if holder is None:
        raise InputError("That step was a finding of a segment that is no longer there, so nothing has changed.")
    text = finding.before if backwards else finding.after
    revert_finding(node, finding, backwards=backwards)
    if finding.sharing:
        return f"the entry {finding.field.title} for all nodules"
    change = f"is set {'back ' if backwards else ''}to {text.removesuffix('.0')}" if text else "is cleared"
    return f"the entry {finding.field.title} of '{holder.GetName()}' {change}"


def next_step(volume_node: Any, earlier_since: int | None, *, backwards: bool) -> tuple[History, Step] | None:
    """What `revert` would act on."""
    choices, found = ScanChoices(volume_node), []
    for node, since in ((choices.segmentation, 0), (choices.earlier.segmentation, earlier_since)):
        if node and since is not None:
            history = history_of(node)
            if step := history.next_step(backwards=backwards, since=since):
                found.append((history, step))
    return max(found, key=lambda one: one[1].time, default=None)


def paintable_segmentation(volume_node: Any) -> Any:
    """The CT's segmentation, made ready for Segment Editor's brushes."""
    node = segments.segmentation_as_label_map(volume_node)
    history = history_of(node)
    segments.make_room_for_brush(node, volume_node)
    history.accept_geometry()
    return node


def paintable_from_hu(volume_node: Any, segment_id: str) -> float:
    """The density of a nodule's edge. Ground glass is hardly denser than the lung, so for that it is lower."""
    try:
        nodule = cut_nodule(read_scan(volume_node), _nodule(volume_node, segment_id), Margin())
    except InputError:
        return Levels(USUAL_LUNG_HU, SOFT_TISSUE_HU).plain_below_hu
    levels = levels_of(nodule)
    return levels.edge_hu if measure(nodule).nodule_type == "solid" else levels.plain_below_hu


def add_nodule(volume_node: Any, mask: Volume, click: NodeClick, name: str = "") -> str:
    """Add the outliner's mask to the CT's segmentation, as one step of its history, and return the segment's id."""
    node = segments.segmentation_for_nodules(volume_node)
    history = history_of(node)
    name = segments.unused_name(volume_node, name)
    segment_id = segments.add_segment(node, segments.on_grid_of(node, mask), name)
    mark_as_models(volume_node, node, segment_id, click)
    history.take_in()
    return segment_id


def nodule_at(volume_node: Any, points_lps: Array) -> Outline | None:
    """The outlined nodule that holds most of the points; of two that hold as many, the smaller."""
    holding = [one for one in segments.nodules_on(volume_node) if one.mask.nearest(points_lps).any()]
    return max(holding, key=lambda one: (one.mask.nearest(points_lps).sum(), -one.mask.array_zyx.sum()), default=None)


def nodule_like(volume_node: Any, mask: Volume) -> Outline | None:
    """The outlined nodule that this mask shows too; of several, the one that holds its centre."""
    alike = [one for one in segments.nodules_on(volume_node) if same_nodule(one.mask, mask)]
    centre_lps = mask.to_lps((mask.size_ijk[None] - 1) / 2)
    return max(alike, key=lambda one: bool(one.mask.nearest(centre_lps)[0]), default=None)


def _nodule(volume_node: Any, segment_id: str) -> Outline:
    found = next((one for one in segments.nodules_on(volume_node) if one.id == segment_id), None)
    if found is None:
        raise InputError("The selected segment is empty, or is no nodule. Select a nodule in the list.")
    return found


def _replace(volume_node: Any, outline: Outline, mask: Volume, click: NodeClick | None) -> None:
    """With no click, the mask is not the outliner's."""
    # A segment that holds several nodules would lose all but one.
    admission.check_kind(outline)
    node = segments.segmentation_for_nodules(volume_node)
    history = history_of(node)
    segments.replace_mask(node, outline.id, segments.on_grid_of(node, mask))
    if click:
        mark_as_models(volume_node, node, outline.id, click)
    history.take_in()


def _by_one_pixel(outline: Outline, steps: int) -> Volume:
    mask = outline.mask.turned_to_lps()
    padded_zyx = np.pad(mask.array_zyx, 1)
    move = ndimage.binary_dilation if steps > 0 else ndimage.binary_erosion
    changed_zyx = move(padded_zyx, IN_PLANE_NEIGHBOURS)
    if changed_zyx.sum() < admission.MIN_VOXELS:
        raise InputError(f"'{outline.name}' is too small to be a pixel tighter. Touch it up instead.")
    return tight_mask(replace(mask, array_zyx=changed_zyx, ijk_to_lps=moved(mask.ijk_to_lps, -np.ones(3))), True)
