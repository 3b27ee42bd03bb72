"""Correcting the selected nodule's outline: Tighter, Looser, Diameter, Touch up and Remove."""

from functools import partial
from typing import Any

from slicer.i18n import tr as _

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.panels.job_box import JobBox
from nodulesuite.panels.mouse_mode import mouse_mode
from nodulesuite.panels.outline_queue import Request, outline_queue
from nodulesuite.panels.outline_steps import change_looseness, outline_across, remove
from nodulesuite.panels.pointer import Pointer
from nodulesuite.panels.selection import selection
from nodulesuite.panels.touch_up import TouchUp
from nodulesuite.panels.widgets import load_ui, show_text
from nodulesuite.scene.clicks import NodeClick

DRAGGING = _("In a slice view, drag across the nodule where it is widest, from edge to edge.")


def _selected_outline() -> object:
    """A value that changes with the selection, and with the size of its outline."""
    segment = selection().segment
    outline = segment.outline if segment and segment.may_be_nodule else None
    return outline and (selection().settings.inputs, outline.id, int(outline.mask.array_zyx.sum()))


class CorrectionBox:
    def __init__(self, job: JobBox) -> None:
        self.widget, self.ui = load_ui("correction")
        self.job = job
        self.touch_up = TouchUp(self.ui, job)
        self._pointer = Pointer(lambda scan, points_lps: job.guarded(lambda: self._pointed(scan, points_lps))())
        self._remark_on: object = None
        show_text(self.ui.remark, "")
        for button, action in (
            (self.ui.tighter, partial(self.change_looseness, -1)),
            (self.ui.looser, partial(self.change_looseness, 1)),
            (self.ui.diameter, self._toggle_diameter),
            (self.ui.touchUp, self.touch_up.toggle),
            (self.ui.remove, self.remove),
        ):
            button.connect("clicked()", job.guarded(action))

    def refresh(self) -> None:
        segment = selection().segment
        is_nodule = segment is not None and segment.may_be_nodule
        # An empty segment can be painted or removed. Anatomy is not ours to change.
        is_anatomy = segment is not None and segment.place is not None and not is_nodule
        # No outline is changed unseen, and the second half of a double click removes no second nodule.
        is_in_sight = selection().is_in_sight
        self.ui.tighter.enabled = self.ui.looser.enabled = is_nodule and is_in_sight
        self.ui.diameter.enabled = is_nodule
        self.ui.remove.enabled = segment is not None and is_in_sight and not (is_anatomy or selection().is_stand_in)
        if self._remark_on != _selected_outline():
            self._remark("")
        self.touch_up.refresh()

    def leave(self) -> None:
        mouse_mode().end()

    def change_looseness(self, steps: int) -> None:
        outline_queue().prepare()
        volume = selection().settings.current.volume
        request = Request(volume, change_looseness(volume, selection().segment_id, steps), self.job, say=self._remark)
        outline_queue().add(request)

    def remove(self) -> None:
        volume = selection().settings.current.volume
        outline_queue().add(Request(volume, remove(volume, selection().segment_id), self.job))

    def _remark(self, text: str) -> None:
        """Under the buttons, since a message above would move them between two presses."""
        self._remark_on = _selected_outline()
        show_text(self.ui.remark, text)

    def _toggle_diameter(self) -> None:
        self.ui.diameter.checked = False
        if self._pointer.is_on:
            mouse_mode().end()
            return
        outline_queue().prepare()
        mouse_mode().begin(self._end_diameter)
        self._pointer.start()
        self.ui.diameter.checked = True
        self.job.say(DRAGGING)

    def _end_diameter(self) -> None:
        self._pointer.stop()
        self.ui.diameter.checked = False
        self.job.take_back(DRAGGING)

    def _pointed(self, scan: Any, points_lps: Array) -> None:
        if scan is None or len(points_lps) == 1:
            raise InputError(DRAGGING)
        click = NodeClick.at(scan, points_lps)
        mouse_mode().end()
        outline_queue().add(Request(scan, outline_across(scan, click), self.job))
