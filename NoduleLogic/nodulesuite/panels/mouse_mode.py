"""Which of our tools has the mouse in the slice views. Only one has it at a time, and Esc takes it away."""

from collections.abc import Callable
from functools import cache

import qt
import slicer

from nodulesuite.panels.selection import selection


class MouseMode:
    def __init__(self) -> None:
        self._give_back: Callable[[], None] | None = None
        self._window = slicer.util.mainWindow() or qt.QWidget()
        self._escape = qt.QShortcut(qt.QKeySequence("Esc"), self._window)
        self._escape.enabled = False
        self._escape.connect("activated()", self.end)
        self._slicers = slicer.app.applicationLogic().GetInteractionNode()
        self._slicers.AddObserver(self._slicers.InteractionModeChangedEvent, self._on_slicers_mode)
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, lambda *_: self.end())

    def begin(self, give_back: Callable[[], None]) -> None:
        """`give_back` is called when the tool's turn ends."""
        self.end()
        self._slicers.SwitchToViewTransformMode()
        self._give_back = give_back
        self._escape.enabled = selection().clicks_are_taken = True

    def end(self) -> None:
        give_back, self._give_back = self._give_back, None
        self._escape.enabled = selection().clicks_are_taken = False
        if give_back:
            give_back()

    def _on_slicers_mode(self, *_: object) -> None:
        """The reader has turned to placing a markup, or to setting the window."""
        if self._slicers.GetCurrentInteractionMode() != self._slicers.ViewTransform:
            self.end()


@cache
def mouse_mode() -> MouseMode:
    return MouseMode()
