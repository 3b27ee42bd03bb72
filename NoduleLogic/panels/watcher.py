"""Noticing edits in the scene: marks results as stale, and lets the open panel redraw."""

from collections.abc import Callable
from functools import cache
from typing import Any

import qt
import slicer
import vtk

from NoduleLogic.scene import marks
from NoduleLogic.scene.settings import SceneSettings

# A brush stroke sends many events; one check follows them all.
QUIET_MILLISECONDS = 250


class Watcher:
    def __init__(self, scene: Any) -> None:
        self.scene = scene
        self.listeners: list[Callable[[], None]] = []
        self._observations: list[tuple[Any, int]] = []
        self._edited = True
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.setInterval(QUIET_MILLISECONDS)
        self._timer.connect("timeout()", self._settled)
        scene.AddObserver(scene.NodeAddedEvent, lambda *_: self._timer.start())
        for event in (scene.NodeRemovedEvent, scene.EndImportEvent, scene.EndCloseEvent):
            scene.AddObserver(event, self._on_edit)
        # A scene saved within the quiet time must not hold stale results unmarked.
        scene.AddObserver(scene.StartSaveEvent, lambda *_: self._settled())

    def check(self) -> None:
        """Compare all results with their inputs now."""
        self._edited = True
        self._settled()

    def _on_edit(self, *_: Any) -> None:
        self._edited = True
        self._timer.start()

    def _settled(self) -> None:
        if self.scene.IsBatchProcessing():
            self._timer.start()
            return
        tables = marks.result_tables(self.scene)
        if tables and self._edited:
            from NoduleLogic.scene.results import is_stale, refresh_staleness

            # With no panel open, editing is not slowed by looking for an undo that made results valid again.
            refresh_staleness(*(table for table in tables if self.listeners or not is_stale(table)))
        self._edited = False
        self._timer.stop()
        chosen = SceneSettings(self.scene).inputs if self.listeners else ()
        self._observe(
            {
                node
                for node in (*chosen, *(n for table in tables for case in marks.cases_of(table) for n in case))
                if node
            }
        )
        for listener in self.listeners:
            listener()

    def _observe(self, nodes: set[Any]) -> None:
        for node, tag in self._observations:
            node.RemoveObserver(tag)
        segmentation = slicer.vtkSegmentation
        events = (
            vtk.vtkCommand.ModifiedEvent,
            slicer.vtkMRMLTransformableNode.TransformModifiedEvent,
            slicer.vtkMRMLVolumeNode.ImageDataModifiedEvent,
            segmentation.SourceRepresentationModified,
            segmentation.SegmentAdded,
            segmentation.SegmentRemoved,
            segmentation.SegmentModified,
        )
        self._observations = [(node, node.AddObserver(event, self._on_edit)) for node in nodes for event in events]


@cache
def watcher() -> Watcher:
    return Watcher(slicer.mrmlScene)
