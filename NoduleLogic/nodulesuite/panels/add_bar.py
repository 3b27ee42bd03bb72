"""The Add nodule button, with Undo and Redo."""

from collections.abc import Callable, Sequence
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.panels import views
from nodulesuite.panels.job_box import JobBox
from nodulesuite.panels.mouse_mode import mouse_mode
from nodulesuite.panels.outline_queue import Request, outline_queue, warm_up
from nodulesuite.panels.outline_steps import add_at_point, outline_across, revert
from nodulesuite.panels.pointer import Pointer
from nodulesuite.panels.selection import selection
from nodulesuite.panels.widgets import load_ui
from nodulesuite.scene import showing
from nodulesuite.scene.choices import ScanChoices
from nodulesuite.scene.clicks import NodeClick
from nodulesuite.scene.history import history_of
from nodulesuite.scene.reading import read_scan

ADDING = _("Click on a nodule in any slice view, or drag across it. Press Esc when you have finished.")


class AddBar:
    """`is_open` says whether its module is the one on show, which alone answers the keys."""

    def __init__(self, job: JobBox, is_open: Callable[[], bool]) -> None:
        self.widget, self.ui = load_ui("add_bar")
        self.job, self.is_open = job, is_open
        self._pointer = Pointer(lambda scan, points_lps: job.guarded(lambda: self._pointed(scan, points_lps))())
        self._is_entered = False
        self.ui.add.connect("clicked()", job.guarded(self._toggle))
        self.ui.undo.connect("clicked()", job.guarded(self.undo))
        self.ui.redo.connect("clicked()", job.guarded(self.redo))
        self.ui.undo.icon = qt.QIcon(":/Icons/Medium/SlicerUndo.png")
        self.ui.redo.icon = qt.QIcon(":/Icons/Medium/SlicerRedo.png")
        # Undo and Redo have Segment Editor's keys.
        self._shortcuts = [
            *self._bind(["N"], self.arm),
            *self._bind(["Z", "Ctrl+Z"], self.undo),
            *self._bind(["Y", "Ctrl+Y", "Ctrl+Shift+Z"], self.redo),
        ]

    def refresh(self) -> None:
        if self.is_open() and not self._is_entered:
            self._is_entered = True
            warm_up()
        for shortcut in self._shortcuts:
            shortcut.enabled = self._is_entered
        histories = [history_of(node) for node in self._segmentations()]
        self.ui.undo.enabled = any(history.done for history in histories)
        self.ui.redo.enabled = any(history.undone for history in histories)

    def leave(self) -> None:
        self._is_entered = False
        mouse_mode().end()
        for shortcut in self._shortcuts:
            shortcut.enabled = False

    def arm(self) -> None:
        """From now until Esc, a click or a drag in a slice view outlines a nodule."""
        if self._pointer.is_on:
            return
        self.ui.add.checked = False
        volume = selection().settings.current.volume
        read_scan(volume)
        outline_queue().prepare()
        mouse_mode().begin(self._disarm)
        views.show_nodules_clearly(volume)
        self._pointer.start()
        self.ui.add.checked = True
        self.job.say(ADDING)

    def undo(self) -> None:
        self._revert(backwards=True)

    def redo(self) -> None:
        self._revert(backwards=False)

    def _toggle(self) -> None:
        if self._pointer.is_on:
            mouse_mode().end()
        else:
            self.arm()

    def _disarm(self) -> None:
        self._pointer.stop()
        self.ui.add.checked = False
        self.job.take_back(ADDING)

    def _pointed(self, scan: Any, points_lps: Array) -> None:
        if scan is None:
            raise InputError(_("That view shows no CT. Choose the CT at the top of the panel."))
        steps = add_at_point if len(points_lps) == 1 else outline_across
        click = NodeClick.at(scan, points_lps)
        self.job.say("")
        outline_queue().add(Request(scan, steps(scan, click), self.job))

    def _revert(self, *, backwards: bool) -> None:
        """This takes its turn after any click that is still being outlined, and so undoes that one."""
        if volume := selection().settings.current.volume:
            outline_queue().add(Request(volume, revert(self._segmentations, backwards=backwards), self.job))

    def _segmentations(self) -> list[Any]:
        """Those of the CTs on show: a change that cannot be seen is not undone."""
        scans = {selection().settings.current.volume, *showing.scans_on_show(slicer.mrmlScene)}
        return [node for scan in scans if (node := ScanChoices(scan).segmentation)]

    def _bind(self, keys: Sequence[str], action: Callable[[], None]) -> list[Any]:
        shortcuts = [qt.QShortcut(qt.QKeySequence(key), slicer.util.mainWindow() or self.widget) for key in keys]
        for shortcut in shortcuts:
            shortcut.enabled = False
            shortcut.connect("activated()", self.job.guarded(action))
        return shortcuts
