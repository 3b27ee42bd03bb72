"""Keeping the finding that is being entered at its place on the screen."""

from typing import Any

import qt
import slicer

from nodulesuite.panels.widgets import scroll_area_of

# The Qt property that marks the editor of a finding.
KEEPS_PLACE = "keepsPlace"


class PlaceKeeper(qt.QObject):
    """Scrolls the panel by as much as the text above the editor in use grows or shrinks.

    Each entry renews the results above it, and the reader's next click would otherwise miss its field.
    """

    def __init__(self, panel: Any) -> None:
        super().__init__(panel)
        self._panel = panel
        self._area: Any = None
        # The editor, and all that holds it within the scrolling area.
        self._held: list[Any] = []
        # The editor's distance from the top of what can be seen, and how far the panel is scrolled.
        self._top = self._scrolled = 0
        self._is_scrolling = False
        slicer.app.connect("focusChanged(QWidget*,QWidget*)", self._on_focus)

    def eventFilter(self, widget: Any, event: Any) -> bool:
        if event.type() == qt.QEvent.Move and self._held and widget is not self._area.widget():
            self._restore()
        return False

    def _on_focus(self, _old: Any, new: Any) -> None:
        """An open drop-down list has the focus for its editor."""
        if new is None or qt.QApplication.activePopupWidget() or (self._held and new is self._held[0]):
            return
        for widget in filter(None, self._held):
            widget.removeEventFilter(self)
        self._held = []
        if new.property(KEEPS_PLACE) and self._panel.isAncestorOf(new) and (area := scroll_area_of(new)):
            self._hold(new, area)

    def _hold(self, editor: Any, area: Any) -> None:
        bar = area.verticalScrollBar()
        if area is not self._area:
            self._area = area
            bar.connect("rangeChanged(int,int)", lambda *_: self._restore())
            bar.connect("valueChanged(int)", self._on_scroll)
        widget = editor
        while widget is not area.viewport():
            widget.installEventFilter(self)
            self._held.append(widget)
            widget = widget.parentWidget()
        self._top, self._scrolled = self._depth() - bar.value, bar.value

    def _on_scroll(self, value: int) -> None:
        """The reader's own scrolling gives the editor a new place."""
        if not self._is_scrolling:
            self._top -= value - self._scrolled
        self._scrolled = value

    def _restore(self) -> None:
        # An editor that has been deleted is false.
        if self._held and self._held[0] and self._held[0].visible and 0 <= self._top < self._area.height:
            self._is_scrolling = True
            self._area.verticalScrollBar().value = self._depth() - self._top
            self._is_scrolling = False

    def _depth(self) -> int:
        """The editor's distance from the top of the whole panel."""
        return int(self._held[0].mapTo(self._area.widget(), qt.QPoint(0, 0)).y())
