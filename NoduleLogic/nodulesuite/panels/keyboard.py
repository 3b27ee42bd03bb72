"""Keeping the keyboard's focus and the panel's one-letter keys from doing what the reader did not mean."""

from functools import cache
from typing import Any

import qt
import slicer

# The Qt property that marks a list of a finding.
IS_FINDING = "isFinding"


class ListTyping(qt.QObject):
    """Gives letters to a drop-down list that the reader has reached with Tab, and not to Add nodule, Undo or Redo.

    A list also keeps the focus after a choice with the mouse, or when the reader goes back to the views. There, an N
    is meant for Add nodule, and must not answer "no". Y and Z never get past a finding's list, as they could delete
    an outline; with the mouse back on the views they do nothing.
    """

    def __init__(self) -> None:
        super().__init__()
        # Where the mouse was when Tab reached the list that has the focus; None if Tab did not.
        self._mouse_at: Any = None

    def eventFilter(self, box: Any, event: Any) -> bool:
        kind = event.type()
        if kind == qt.QEvent.FocusIn and event.reason() in (qt.Qt.TabFocusReason, qt.Qt.BacktabFocusReason):
            self._mouse_at = qt.QCursor.pos()
        elif kind == qt.QEvent.MouseButtonPress:
            self._mouse_at = None
        elif kind == qt.QEvent.ShortcutOverride and event.text().isalpha() and self._is_typing():
            event.accept()
            return True
        elif kind in (qt.QEvent.ShortcutOverride, qt.QEvent.KeyPress) and _is_undo_letter_in_finding(box, event):
            event.accept()
            return kind == qt.QEvent.ShortcutOverride or (_is_mouse_on_views() and not self._is_typing())
        return False

    def _is_typing(self) -> bool:
        if self._mouse_at is None:
            return False
        return bool(qt.QCursor.pos() == self._mouse_at or not _is_mouse_on_views())


def _is_mouse_on_views() -> bool:
    layout = slicer.app.layoutManager()
    return bool(layout and layout.viewport().underMouse())


def _is_undo_letter_in_finding(box: Any, event: Any) -> bool:
    is_plain = not event.modifiers() & qt.Qt.ControlModifier
    return bool(is_plain and event.key() in (qt.Qt.Key_Y, qt.Qt.Key_Z) and box.property(IS_FINDING))


@cache
def list_typing() -> ListTyping:
    return ListTyping()


def keep_focus_from_jumping(panel: Any) -> None:
    """Qt passes the focus on from a control that is hidden or disabled, and scrolls after it. Drop it instead."""

    def on_change(old: Any, new: Any) -> None:
        if old and new and panel.isAncestorOf(old) and not (old.visible and old.enabled):
            new.clearFocus()

    slicer.app.connect("focusChanged(QWidget*,QWidget*)", on_change)


def entry_in_use() -> Any:
    """The open drop-down list, or else the list or line of text that has the focus; None if there is neither."""
    focus = qt.QApplication.focusWidget()
    is_entry = focus and (focus.inherits("QComboBox") or focus.inherits("QLineEdit"))
    return qt.QApplication.activePopupWidget() or (focus if is_entry else None)
