"""What the slice views show, and keeping one CT's outlines and maps off another's image."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from NoduleLogic.scene import marks, ownership
from NoduleLogic.scene.geometry import RAS_TO_LPS, as_array

# On a display node that we hid, and so may show again. What the reader hid stays hidden.
HIDDEN = "NoduleSuite.Hidden"
# On a display node that we confined to some views.
CONFINED = "NoduleSuite.Confined"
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


def hide_other_segmentations(scene: Any, scans: Collection[Any]) -> None:
    """Hide those that are or may be another CT's than these. Those of no CT are left alone."""
    for node, display in _segmentations(scene):
        owned = display.GetVisibility() and (ownership.is_claimed(node) or ownership.scans_of(node))
        if owned and not any(ownership.belongs_to(node, scan) for scan in scans):
            display.SetAttribute(HIDDEN, "1")
            display.SetVisibility(False)


def reveal_segmentations(volume_node: Any) -> None:
    """Show again those of this CT that we hid."""
    for node, display in _segmentations(volume_node.GetScene()):
        if display.GetAttribute(HIDDEN) and ownership.belongs_to(node, volume_node):
            display.RemoveAttribute(HIDDEN)
            display.SetVisibility(True)


def confine_segmentations(scene: Any, *, begin: bool) -> None:
    """While the views show two CTs, draw each one's segmentations only over it. Without `begin`, only keep that up."""
    shown = set(scans_on_show(scene))
    scans = {layers.GetLayoutName(): _background_scan(layers) for layers in marks.nodes_of(scene, COMPOSITE)}
    for node, display in _segmentations(scene):
        if display.GetAttribute(CONFINED) or (begin and len(shown) > 1 and not display.GetNumberOfViewNodeIDs()):
            own = [scan for scan in shown if len(shown) > 1 and ownership.belongs_to(node, scan)]
            views = [view.GetID() for view in marks.nodes_of(scene, SLICE) if scans.get(view.GetLayoutName()) in own]
            if views != [display.GetNthViewNodeID(n) for n in range(display.GetNumberOfViewNodeIDs())]:
                display.SetViewNodeIDs(views)
                display.SetAttribute(CONFINED, "1" if views else None)


def share_of_views(scene: Any, centre_lps: Sequence[float], diameter_mm: float) -> float:
    """The share of the open views that cut through this ball, and have its centre on the screen."""
    centre_ras, views = RAS_TO_LPS @ np.array([*centre_lps, 1.0]), open_views(scene)
    count = 0
    for view in views:
        to_slice = np.linalg.inv(as_array(view.GetSliceToRAS()))
        offset_mm = np.abs((to_slice @ centre_ras)[:3] - view.GetXYZOrigin())
        count += bool((offset_mm <= np.array([*view.GetFieldOfView()[:2], diameter_mm]) / 2).all())
    return count / max(len(views), 1)


def _segmentations(scene: Any) -> list[tuple[Any, Any]]:
    nodes = marks.nodes_of(scene, "vtkMRMLSegmentationNode")
    return [(node, node.GetDisplayNode()) for node in nodes if node.GetDisplayNode()]


def _background_scan(layers: Any) -> Any:
    return ownership.scan_behind(layers.GetScene().GetNodeByID(layers.GetBackgroundVolumeID() or ""))
