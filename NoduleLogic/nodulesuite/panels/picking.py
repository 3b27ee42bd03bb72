"""Selecting a nodule by a click on it in a slice view or a 3D view."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import qt
import slicer
import vtk

from nodulesuite.imaging.volume import RAS_TO_LPS
from nodulesuite.panels.lung_view import nodule_under
from nodulesuite.panels.selection import selection
from nodulesuite.scene import showing
from nodulesuite.scene.geometry import as_array

# A press and a release that are further apart than this are a drag.
MAX_CLICK_PIXELS = 4
# Ahead of any tool, since those end the events that they use. These observers end none.
PRIORITY = 1000.0
Position = tuple[int, int]


class Picker:
    def __init__(self) -> None:
        self._observations: dict[Any, list[int]] = {}
        self._pressed_at: Position | None = None

    def watch_views(self) -> None:
        """Observe each view that is not observed yet. A new layout may bring new ones."""
        if not (layout := slicer.app.layoutManager()):
            return
        for widget in map(layout.sliceWidget, layout.sliceViewNames()):
            self._watch(widget.sliceView().interactor(), partial(_pick_in_slice, widget.mrmlSliceNode()))
        for view in (layout.threeDWidget(n).threeDView() for n in range(layout.threeDViewCount)):
            self._watch(view.interactor(), partial(_pick_in_3d, view.renderWindow().GetRenderers().GetFirstRenderer()))

    def stop(self) -> None:
        for interactor, tags in self._observations.items():
            for tag in tags:
                interactor.RemoveObserver(tag)
        self._observations = {}

    def _watch(self, interactor: Any, pick: Callable[[Position], None]) -> None:
        if interactor not in self._observations:
            self._observations[interactor] = [
                interactor.AddObserver(vtk.vtkCommand.LeftButtonPressEvent, self._on_press, PRIORITY),
                interactor.AddObserver(
                    vtk.vtkCommand.LeftButtonReleaseEvent, partial(self._on_release, pick), PRIORITY
                ),
            ]

    def _on_press(self, interactor: Any, _event: str) -> None:
        mode = slicer.app.applicationLogic().GetInteractionNode()
        is_free = mode.GetCurrentInteractionMode() != mode.Place and not selection().clicks_are_taken
        self._pressed_at = interactor.GetEventPosition() if is_free else None

    def _on_release(self, pick: Callable[[Position], None], interactor: Any, _event: str) -> None:
        pressed_at, self._pressed_at = self._pressed_at, None
        if pressed_at and math.dist(pressed_at, interactor.GetEventPosition()) <= MAX_CLICK_PIXELS:
            # The view finishes with the click before anything moves it.
            qt.QTimer.singleShot(0, partial(pick, pressed_at))


def _pick_in_slice(view: Any, position: Position) -> None:
    volume = selection().settings.current.volume
    if volume and view in showing.views_of(volume):
        point_lps = (RAS_TO_LPS @ as_array(view.GetXYToRAS()) @ np.array([*position, 0, 1]))[:3]
        if segment_id := selection().drawing.nodule_at(point_lps):
            selection().choose(segment_id, zoom=False)


def _pick_in_3d(renderer: Any, position: Position) -> None:
    if segment_id := nodule_under(renderer, position, selection().drawing):
        selection().choose(segment_id)
