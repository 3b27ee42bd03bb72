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
from nodulesuite.panels.outline_steps import REDONE, UNDONE, add_at_point, next_step, outline_across, revert
from nodulesuite.panels.pointer import Pointer
from nodulesuite.panels.selection import selection
from nodulesuite.panels.side_by_side import side_by_side
from nodulesuite.panels.widgets import WARNING_COLOUR, load_ui
from nodulesuite.scene.clicks import NodeClick
from nodulesuite.scene.reading import read_scan

ADDING = _("Click on a nodule in any slice view, or drag across it. Press Esc when you have finished.")
AT_REST, ARMED, WORKING = _("Add nodule (N)"), _("Adding (Esc ends)"), _("Outlining...")
# The panel's main action. It names all its colours, so that it looks the same in each theme.
STYLE = f"""
QPushButton {{ background: #0b66b2; color: white; font-weight: bold; border: none; border-radius: 3px; padding: 6px; }}
QPushButton:hover, QPushButton:focus {{ background: #084f8a; }}
QPushButton:checked {{ background: {WARNING_COLOUR}; color: black; }}
"""


class AddBar:
    """`is_open` says whether its module is the one on show, which alone answers the keys."""

    def __init__(self, job: JobBox, is_open: Callable[[], bool]) -> None:
        self.widget, self.ui = load_ui("add_bar")
        self.job, self.is_open = job, is_open
        self._pointer = Pointer(lambda scan, points_lps: job.guarded(lambda: self._pointed(scan, points_lps))())
        self._is_entered = False
        self.ui.add.styleSheet = STYLE
        # Its text changes, and must not move the buttons beside it.
        self.ui.add.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Fixed)
        self.widget.layout().setStretch(0, 1)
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
        volume, earlier_since = selection().settings.current.volume, side_by_side().began
        for button, backwards, opening in ((self.ui.undo, True, REDONE), (self.ui.redo, False, UNDONE)):
            found = next_step(volume, earlier_since, backwards=backwards)
            button.enabled = found is not None
            # What an undo or a redo said goes as soon as the reader takes another step.
            if not (found and found[1].was_reverted):
                self.job.take_back(opening)
        self._show_state()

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
        self._show_state()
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
        self._show_state()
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
            outline_queue().add(Request(volume, revert(volume, side_by_side().began, backwards=backwards), self.job))

    def _show_state(self) -> None:
        armed_or_not = ARMED if self._pointer.is_on else AT_REST
        self.ui.add.checked = self._pointer.is_on
        self.ui.add.text = WORKING if outline_queue().keeps_reader_waiting else armed_or_not

    def _bind(self, keys: Sequence[str], action: Callable[[], None]) -> list[Any]:
        shortcuts = [qt.QShortcut(qt.QKeySequence(key), slicer.util.mainWindow() or self.widget) for key in keys]
        for shortcut in shortcuts:
            shortcut.enabled = False
            shortcut.connect("activated()", self.job.guarded(action))
        return shortcuts
