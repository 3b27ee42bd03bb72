"""The mouse and the keys inside Slicer, as events that pass through Qt like a reader's."""

import numpy as np
import qt
import slicer
from driving import LAYOUT_TURNS, pause

from nodulesuite.imaging.volume import RAS_TO_LPS
from nodulesuite.scene.geometry import as_array

LEFT, NO_BUTTON = qt.Qt.LeftButton, qt.Qt.NoButton
DRAG_STEPS = 12


def _send(widget, kind, position, button, held):
    slicer.app.sendEvent(widget, qt.QMouseEvent(kind, position, button, held, qt.Qt.NoModifier))


def _stroke(widget, positions):
    _send(widget, qt.QEvent.MouseMove, positions[0], NO_BUTTON, NO_BUTTON)
    _send(widget, qt.QEvent.MouseButtonPress, positions[0], LEFT, LEFT)
    for position in positions[1:]:
        _send(widget, qt.QEvent.MouseMove, position, NO_BUTTON, LEFT)
    _send(widget, qt.QEvent.MouseButtonRelease, positions[-1], LEFT, NO_BUTTON)


def click_button(button):
    assert button.visible, button.text
    assert button.enabled, button.text
    _stroke(button, [qt.QPointF(button.width / 2, button.height / 2)])


def click_box(box):
    """A tick box answers only on its square and its text."""
    assert box.visible, box.text
    _stroke(box, [qt.QPointF(8, box.height / 2)])


def click_item(items, text):
    """Click where a list's row has its tick box."""
    assert items.visible, text
    (item,) = items.findItems(text, qt.Qt.MatchExactly)
    items.scrollToItem(item)
    _stroke(items.viewport(), [qt.QPointF(10, items.visualItemRect(item).center().y())])


def choose(box, text):
    """Open a drop-down list at its arrow, and click on an entry."""
    assert box.visible, text
    assert box.findText(text) >= 0, text
    _stroke(box, [qt.QPointF(box.width - 8, box.height / 2)])
    view, index = box.view(), box.model().index(box.findText(text), 0)
    # Qt takes a release that follows the opening at once for part of the same click.
    pause(slicer.app.doubleClickInterval / 1000 + 0.1, LAYOUT_TURNS)
    assert view.visible, text
    view.scrollTo(index)
    _stroke(view.viewport(), [qt.QPointF(10, view.visualRect(index).center().y())])
    pause()
    assert box.currentText == text, (box.currentText, view.visible, view.currentIndex().row())


def look_at(point_lps):
    """Scroll and pan every slice view to the point."""
    manager = slicer.app.layoutManager()
    for name in manager.sliceViewNames():
        manager.sliceWidget(name).mrmlSliceNode().JumpSliceByCentering(*RAS_TO_LPS[:3, :3] @ point_lps)


def drag(view_name, start_lps, end_lps):
    """A click, if the two points are the same."""
    widget = slicer.app.layoutManager().sliceWidget(view_name)
    view = widget.sliceView().VTKWidget()
    lps_to_xy = np.linalg.inv(RAS_TO_LPS @ as_array(widget.mrmlSliceNode().GetXYToRAS()))
    points = np.linspace(start_lps, end_lps, 1 if np.array_equal(start_lps, end_lps) else DRAG_STEPS)
    pixels = [np.rint(lps_to_xy @ (*point, 1))[:2] / view.devicePixelRatioF() for point in points]
    _stroke(view, [qt.QPointF(x, view.height - 1 - y) for x, y in pixels])


def press_key(key):
    view = slicer.app.layoutManager().sliceWidget("Red").sliceView().VTKWidget()
    qt.QApplication.setActiveWindow(slicer.util.mainWindow())
    for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        slicer.app.sendEvent(view, qt.QKeyEvent(kind, key, qt.Qt.NoModifier))


def type_letter(widget, letter):
    for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        slicer.app.sendEvent(widget, qt.QKeyEvent(kind, ord(letter.upper()), qt.Qt.NoModifier, letter))
