"""Taking the left mouse button in the slice views, for a click or a dragged line."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
import slicer
import vtk

from nodulesuite.imaging.volume import RAS_TO_LPS, Array
from nodulesuite.outlining.click import MIN_DIAMETER_MM
from nodulesuite.scene import ownership
from nodulesuite.scene.geometry import as_array

# Above Segment Editor's, and above the views' own handling of the mouse.
PRIORITY = 10.0
# A hand that moves less than this while the button is down means a click.
MIN_DRAG_PIXELS = 6
LINE_COLOUR = (1.0, 1.0, 0.0)
PRESS, DOUBLE_CLICK = vtk.vtkCommand.LeftButtonPressEvent, vtk.vtkCommand.LeftButtonDoubleClickEvent
MOVE, RELEASE = vtk.vtkCommand.MouseMoveEvent, vtk.vtkCommand.LeftButtonReleaseEvent


class Pointer:
    """`pointed` is given the view's CT, if it shows one, and one point or the two ends of a line, in LPS.

    In views that show the CT `except_on`, and with Shift, Ctrl or Alt held, the button does what it always does.
    """

    def __init__(self, pointed: Callable[[Any, Array], None]) -> None:
        self.pointed = pointed
        self.is_on = False
        self._except_on: Any = None
        self._observations: dict[tuple[Any, int], int] = {}
        self._views: list[Any] = []
        self._drag: _Drag | None = None
        if manager := slicer.app.layoutManager():
            manager.connect("layoutChanged(int)", self._on_layout)

    def start(self, except_on: Any = None) -> None:
        self.stop()
        self.is_on, self._except_on = True, except_on
        manager = slicer.app.layoutManager()
        for widget in map(manager.sliceWidget, manager.sliceViewNames()):
            interactor = widget.sliceView().interactor()
            for event in (PRESS, DOUBLE_CLICK, MOVE, RELEASE):
                tag = interactor.AddObserver(event, partial(self._on_mouse, widget, event), PRIORITY)
                self._observations[interactor, event] = tag
            if except_on is None:
                self._views.append(widget.sliceView())
        for view in self._views:
            view.setDefaultViewCursor(qt.QCursor(qt.Qt.CrossCursor))
            view.setViewCursor(qt.QCursor(qt.Qt.CrossCursor))

    def stop(self) -> None:
        self._end_drag()
        for (interactor, _event), tag in self._observations.items():
            interactor.RemoveObserver(tag)
        for view in self._views:
            view.setDefaultViewCursor(qt.QCursor(qt.Qt.ArrowCursor))
            view.unsetViewCursor()
        self.is_on, self._except_on, self._observations, self._views = False, None, {}, []

    def _on_layout(self, *_: Any) -> None:
        if self.is_on:
            self.start(self._except_on)

    def _on_mouse(self, widget: Any, event: int, interactor: Any, _name: str) -> None:
        pixel = np.array(interactor.GetEventPosition())
        if event in (PRESS, DOUBLE_CLICK):
            background = widget.mrmlSliceCompositeNode().GetBackgroundVolumeID()
            scan = ownership.scan_behind(slicer.mrmlScene.GetNodeByID(background or ""))
            has_modifier = interactor.GetShiftKey() or interactor.GetControlKey() or interactor.GetAltKey()
            if has_modifier or (scan is not None and scan is self._except_on):
                return
            self._end_drag()
            self._drag = _Drag(widget, scan, pixel)
        drag = self._drag
        if drag is None or drag.widget is not widget:
            return
        interactor.GetCommand(self._observations[interactor, event]).AbortFlagOn()
        if event == MOVE:
            drag.draw_to(pixel)
        elif event == RELEASE:
            self._end_drag()
            self.pointed(drag.scan, drag.points_to(pixel))

    def _end_drag(self) -> None:
        if self._drag:
            self._drag.erase()
        self._drag = None


class _Drag:
    """From the press of the button until its release, with the line that shows it."""

    def __init__(self, widget: Any, scan: Any, pixel: Array) -> None:
        self.widget, self.scan, self._pixel = widget, scan, pixel
        self._start_lps = self._lps(pixel)
        self._line, mapper, self._actor = vtk.vtkLineSource(), vtk.vtkPolyDataMapper2D(), vtk.vtkActor2D()
        self._line.SetPoint1(*pixel, 0)
        mapper.SetInputConnection(self._line.GetOutputPort())
        self._actor.SetMapper(mapper)
        self._actor.GetProperty().SetColor(*LINE_COLOUR)
        self._actor.GetProperty().SetLineWidth(2)
        self._renderer = widget.sliceView().renderWindow().GetRenderers().GetFirstRenderer()

    def points_to(self, pixel: Array) -> Array:
        ends_lps = np.array([self._start_lps, self._lps(pixel)])
        length_mm = np.linalg.norm(ends_lps[1] - ends_lps[0])
        is_line = np.linalg.norm(pixel - self._pixel) >= MIN_DRAG_PIXELS and length_mm > MIN_DIAMETER_MM
        return ends_lps if is_line else ends_lps[:1]

    def draw_to(self, pixel: Array) -> None:
        self._line.SetPoint2(*pixel, 0)
        self._renderer.AddViewProp(self._actor)
        self.widget.sliceView().scheduleRender()

    def erase(self) -> None:
        if self._renderer.HasViewProp(self._actor):
            self._renderer.RemoveViewProp(self._actor)
            self.widget.sliceView().scheduleRender()

    def _lps(self, pixel: Array) -> Array:
        return np.asarray(RAS_TO_LPS @ as_array(self.widget.mrmlSliceNode().GetXYToRAS()) @ (*pixel, 0, 1))[:3]
