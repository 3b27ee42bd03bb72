"""What the slice views show, and keeping one CT's outlines and maps off another's image."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from nodulesuite.imaging.volume import RAS_TO_LPS, Array
from nodulesuite.scene import marks, ownership
from nodulesuite.scene.geometry import as_array

# On a display node that we hid, and so may show again. What the reader hid stays hidden.
HIDDEN = "NoduleSuite.Hidden"
# On a display node that we confined to some views.
CONFINED = "NoduleSuite.Confined"
# On a display node whose fill we have turned off once. If the reader turns it on again, it stays.
SEE_THROUGH = "NoduleSuite.SeeThrough"
OUTLINE_PIXELS = 2
COMPOSITE, SLICE = "vtkMRMLSliceCompositeNode", "vtkMRMLSliceNode"


def open_views(scene: Any) -> list[Any]:
    """The slice nodes of the present layout; without a window, all."""
    views = marks.nodes_of(scene, SLICE)
    return [view for view in views if view.IsMappedInLayout()] or views


def views_of(volume_node: Any) -> list[Any]:
    """The open views that show this CT."""
    scene = volume_node.GetScene()
    names = {layers.GetLayoutName() for layers in open_layers(scene) if _background_scan(layers) is volume_node}
    return [view for view in open_views(scene) if view.GetLayoutName() in names]


def scans_on_show(scene: Any) -> list[Any]:
    return [scan for layers in open_layers(scene) if (scan := _background_scan(layers))]


def scans_in_front(scene: Any) -> list[Any]:
    """The CTs that can be seen in a foreground layer."""
    visible = (layers for layers in open_layers(scene) if layers.GetForegroundOpacity() > 0)
    nodes = (scene.GetNodeByID(layers.GetForegroundVolumeID() or "") for layers in visible)
    return [node for node in nodes if ownership.is_scan(node)]


def open_layers(scene: Any) -> list[Any]:
    names = {view.GetLayoutName() for view in open_views(scene)}
    return [layers for layers in marks.nodes_of(scene, COMPOSITE) if layers.GetLayoutName() in names]


def show_scan(volume_node: Any) -> None:
    """Show the CT in every view, and take away whatever was laid over the last one."""
    for layers in marks.nodes_of(volume_node.GetScene(), COMPOSITE):
        if _background_scan(layers) is not volume_node:
            layers.SetBackgroundVolumeID(volume_node.GetID())
            layers.SetForegroundVolumeID(None)
            layers.SetLabelVolumeID(None)


def withdraw(node: Any, scan: Any) -> None:
    """Take a map of this CT out of the views. If it were deleted on show, they would move to some other volume."""
    for layers in marks.nodes_of(node.GetScene(), COMPOSITE):
        if layers.GetBackgroundVolumeID() == node.GetID():
            layers.SetBackgroundVolumeID(scan.GetID())
        if layers.GetForegroundVolumeID() == node.GetID():
            layers.SetForegroundVolumeID(None)
        if layers.GetLabelVolumeID() == node.GetID():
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
    """Hide each segmentation that may belong to a CT other than these. One that belongs to no CT is left alone."""
    for node, display in _segmentations(scene):
        owned = display.GetVisibility() and (ownership.is_claimed(node) or ownership.scans_of(node))
        if owned and not any(ownership.belongs_to(node, scan) for scan in scans):
            display.SetAttribute(HIDDEN, "1")
            display.SetVisibility(False)


def reveal_segmentations(volume_node: Any) -> None:
    """Show again those of this CT's segmentations that we hid."""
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


def make_see_through(segmentation_node: Any) -> None:
    """Draw its segments as outlines alone, since a fill hides the nodule's density and margin."""
    display = segmentation_node.GetDisplayNode() if segmentation_node else None
    if display and not display.GetAttribute(SEE_THROUGH):
        display.SetAttribute(SEE_THROUGH, "1")
        display.SetVisibility2DFill(False)
        display.SetVisibility2DOutline(True)
        display.SetSliceIntersectionThickness(OUTLINE_PIXELS)


def is_in_view(view: Any, corners_lps: Array) -> bool:
    """Whether the view cuts through the box with these corners, and has its centre on the screen."""
    return shares_of_views([view], [corners_lps]) == [1]


def shares_of_views(views: Collection[Any], boxes_lps: Sequence[Array]) -> list[float]:
    """For each box, given by its eight corners, the share of the views in which it `is_in_view`."""
    corners_lps, counts = np.reshape(boxes_lps, (-1, 8, 3)), np.zeros(len(boxes_lps))
    for view in views:
        lps_to_slice = np.linalg.inv(as_array(view.GetSliceToRAS())) @ RAS_TO_LPS
        offsets_mm = corners_lps @ lps_to_slice[:3, :3].T + lps_to_slice[:3, 3] - view.GetXYZOrigin()
        on_screen = (np.abs(offsets_mm.mean(axis=1)[:, :2]) <= np.array(view.GetFieldOfView()[:2]) / 2).all(axis=1)
        counts += on_screen & (offsets_mm[..., 2].min(axis=1) <= 0) & (offsets_mm[..., 2].max(axis=1) >= 0)
    return list(map(float, counts / max(len(views), 1)))


def _segmentations(scene: Any) -> list[tuple[Any, Any]]:
    nodes = marks.nodes_of(scene, marks.SEGMENTATION)
    return [(node, node.GetDisplayNode()) for node in nodes if node.GetDisplayNode()]


def _background_scan(layers: Any) -> Any:
    return ownership.scan_behind(layers.GetScene().GetNodeByID(layers.GetBackgroundVolumeID() or ""))
