"""What the slice views show, and keeping one CT's outlines and maps off another's image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from NoduleLogic.scene import marks, ownership
from NoduleLogic.scene.geometry import RAS_TO_LPS, as_array

# On a display node that we hid, and so may show again. What the reader hid stays hidden.
HIDDEN = "NoduleSuite.Hidden"
COMPOSITE, SLICE = "vtkMRMLSliceCompositeNode", "vtkMRMLSliceNode"


def open_views(scene: Any) -> list[Any]:
    """The slice nodes of the present layout; without a window, all."""
    views = marks.nodes_of(scene, SLICE)
    return [view for view in views if view.IsMappedInLayout()] or views


def scans_on_show(scene: Any) -> list[Any]:
    names = {view.GetLayoutName() for view in open_views(scene)}
    layers = (one for one in marks.nodes_of(scene, COMPOSITE) if one.GetLayoutName() in names)
    return [scan for one in layers if (scan := _background_scan(one))]


def show_scan(volume_node: Any) -> None:
    """In every view. What was laid over the last CT goes with it."""
    for layers in marks.nodes_of(volume_node.GetScene(), COMPOSITE):
        if _background_scan(layers) is not volume_node:
            layers.SetBackgroundVolumeID(volume_node.GetID())
            layers.SetForegroundVolumeID(None)
            layers.SetLabelVolumeID(None)


def remove_stray_maps(scene: Any) -> None:
    """Take each of our maps out of the views that show another CT than its own."""
    for layers in marks.nodes_of(scene, COMPOSITE):
        for node_id, set_id in (
            (layers.GetForegroundVolumeID(), layers.SetForegroundVolumeID),
            (layers.GetLabelVolumeID(), layers.SetLabelVolumeID),
        ):
            node, scan = scene.GetNodeByID(node_id or ""), _background_scan(layers)
            if node and scan and node.GetAttribute(marks.OUTPUT_KEY) and ownership.scan_behind(node) is not scan:
                set_id(None)


def hide_other_segmentations(volume_node: Any) -> None:
    """Hide those that are or may be another CT's. Those of no CT are left alone."""
    for node, display in _segmentations(volume_node.GetScene()):
        owned = display.GetVisibility() and (ownership.is_claimed(node) or ownership.scans_of(node))
        if owned and not ownership.belongs_to(node, volume_node):
            display.SetAttribute(HIDDEN, "1")
            display.SetVisibility(False)


def reveal_segmentations(volume_node: Any) -> None:
    """Show again those of this CT that we hid."""
    for node, display in _segmentations(volume_node.GetScene()):
        if display.GetAttribute(HIDDEN) and ownership.belongs_to(node, volume_node):
            display.RemoveAttribute(HIDDEN)
            display.SetVisibility(True)


def is_in_view(scene: Any, centre_lps: Sequence[float], diameter_mm: float) -> bool:
    """Whether every open view cuts through this ball, and has its centre on the screen."""
    centre_ras, views = RAS_TO_LPS @ np.array([*centre_lps, 1.0]), open_views(scene)
    for view in views:
        to_slice = np.linalg.inv(as_array(view.GetSliceToRAS()))
        offset_mm = np.abs((to_slice @ centre_ras)[:3] - view.GetXYZOrigin())
        if offset_mm[2] > diameter_mm / 2 or (offset_mm[:2] > np.array(view.GetFieldOfView()[:2]) / 2).any():
            return False
    return bool(views)


def _segmentations(scene: Any) -> list[tuple[Any, Any]]:
    nodes = marks.nodes_of(scene, "vtkMRMLSegmentationNode")
    return [(node, node.GetDisplayNode()) for node in nodes if node.GetDisplayNode()]


def _background_scan(layers: Any) -> Any:
    return ownership.scan_behind(layers.GetScene().GetNodeByID(layers.GetBackgroundVolumeID() or ""))
