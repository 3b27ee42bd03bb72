"""Maps as nodes: an exact one for each nodule and, of label maps, one merged overlay to look at."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer

from nodulesuite.core.analysis import Map
from nodulesuite.imaging.formats.reading import Case
from nodulesuite.imaging.formats.segnrrd import SegmentStyle
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.imaging.volume import Volume, affine
from nodulesuite.scene import marks, ownership, showing
from nodulesuite.scene.geometry import fill_node, volume_of
from nodulesuite.scene.marks import OUTPUT_KEY, OUTPUT_ROLE
from nodulesuite.scene.reading import input_fingerprint
from nodulesuite.scene.writing import fill_segmentation

OVERLAY, COLOUR_TABLE = "overlay", "colours"
# On a segmentation that was made from a label map: the fingerprint that the map had then.
MADE_FROM = "NoduleSuite.MadeFrom"
# On the display node of such a segmentation, while another module than its own keeps it out of the slice views.
PUT_ASIDE = "NoduleSuite.PutAside"
LABEL_MAP, SCALAR_MAP = "vtkMRMLLabelMapVolumeNode", "vtkMRMLScalarVolumeNode"
VIRIDIS = "vtkMRMLColorTableNodeFileViridis.txt"
# The overlay's voxels are halved while it stays below this size, so that it follows each nodule's own grid closely.
OVERLAY_VOXELS = 40_000_000
# Slicer's widgets take in each new node by itself. From this many on, it is quicker to rebuild them once.
MANY_NODES = 12


@dataclass(frozen=True)
class NoduleMap:
    """The map that one column of one nodule's row names."""

    segment_id: str
    nodule: str
    column: str
    map: Map


def outputs_of(table: Any) -> dict[str, marks.Node]:
    """The table's maps by key. A nodule's key is its label map's title or its other map's column, then its id."""
    return {node.GetAttribute(OUTPUT_KEY): node for node in marks.references(table, OUTPUT_ROLE)}


def publish_maps(table: Any, maps: Sequence[NoduleMap]) -> None:
    """Put the maps in one folder with their table. They replace those of an earlier run."""
    are_many = abs(len(maps) - len(outputs_of(table))) >= MANY_NODES
    with _as_one_change(table.GetScene()) if are_many else nullcontext():
        _replace_maps(table, maps)


@contextmanager
def _as_one_change(scene: Any) -> Iterator[None]:
    scene.StartState(scene.BatchProcessState)
    try:
        yield
    finally:
        scene.EndState(scene.BatchProcessState)


def _replace_maps(table: Any, maps: Sequence[NoduleMap]) -> None:
    scene, unused = table.GetScene(), outputs_of(table)
    labelled = [one for one in maps if one.map.styles]

    def publish(key: str, name: str, found: Map) -> None:
        node = unused.pop(key, None)
        if node is None:
            node = scene.AddNewNodeByClass(LABEL_MAP if found.styles else SCALAR_MAP)
            node.SetAttribute(OUTPUT_KEY, key)
            table.AddNodeReferenceID(OUTPUT_ROLE, node.GetID())
            _file_beside(table, node, labelled[0].map.title if labelled else "maps")
        node.SetName(name)
        node.SetAndObserveTransformNodeID(None)
        fill_node(node, found.volume)
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetAndObserveColorNodeID(_colour_table(scene, found).GetID() if found.styles else VIRIDIS)

    if labelled:
        first = labelled[0]
        whole = merged([one.map.volume for one in labelled if one.column == first.column])
        name = f"{first.column.removesuffix('_map').capitalize()} overlay"
        publish(OVERLAY, name, Map(whole, first.map.title, first.map.styles))
    for one in maps:
        kind = one.map.title if one.map.styles else one.column
        publish(f"{kind} {one.segment_id}", f"{one.nodule} {one.map.title}", one.map)
    for node in unused.values():
        showing.withdraw(node, marks.inputs_of(table)[0])
        scene.RemoveNode(node)


def convert_to_segments(table: Any, title: str, styles: Mapping[int, SegmentStyle]) -> list[Any]:
    """A new segmentation node for each label map of this title. In a shared one, they would move when it is saved.

    A map that already has one, and has not changed since, is passed over. No segmentation is changed or deleted, since
    the reader may have edited it.
    """
    scene, scan, created = table.GetScene(), marks.inputs_of(table)[0], []
    existing = marks.nodes_of(scene, marks.SEGMENTATION)
    converted = {node.GetAttribute(MADE_FROM) for node in existing if ownership.belongs_to(node, scan)}
    for key, source in outputs_of(table).items():
        if key.startswith(f"{title} "):
            labels = volume_of(source)
            masks = masks_by_label(labels)
            outlines = [Outline(f"Segment_{n}", styles[n].name, masks[n], dict(styles[n].tags)) for n in masks]
            fingerprint = input_fingerprint(Case(labels, outlines))
            if fingerprint in converted:
                continue
            node = marks.add_node(scene, marks.SEGMENTATION, f"{source.GetName()} segments")
            node.SetAttribute(MADE_FROM, fingerprint)
            fill_segmentation(node, outlines, labels, [styles[n].colour for n in masks])
            node.GetSegmentation().SetConversionParameter("Smoothing factor", "0")
            ownership.claim(node, scan)
            _file_beside(table, node, title)
            created.append(node)
    return created


def withdraw_maps(table: Any) -> None:
    """Take the table's maps out of the views."""
    if scan := marks.inputs_of(table)[0]:
        for node in outputs_of(table).values():
            showing.withdraw(node, scan)


def put_converted_aside(scene: Any, *, aside: bool) -> None:
    """Hide the segmentations that were made from label maps, or show again those that this has hidden."""
    for node in marks.nodes_of(scene, marks.SEGMENTATION):
        display = node.GetDisplayNode()
        if display and aside and node.GetAttribute(MADE_FROM) and display.GetVisibility2D():
            display.SetAttribute(PUT_ASIDE, "1")
            display.SetVisibility2D(False)
        elif display and not aside and display.GetAttribute(PUT_ASIDE):
            display.RemoveAttribute(PUT_ASIDE)
            display.SetVisibility2D(True)


def merged(maps: list[Volume]) -> Volume:
    """All maps on one grid, by nearest neighbour."""
    corners = np.vstack([one.to_lps(one.corners_ijk()) for one in maps])
    extent = np.ptp(corners, axis=0)
    step = next((step for step in (0.25, 0.5) if np.prod(extent / step) <= OVERLAY_VOXELS), 1.0)
    shape = np.ceil(extent / step - 1e-6).astype(int)
    whole = Volume(np.zeros(shape[::-1], np.uint8), affine(np.eye(3) * step, corners.min(axis=0) + step / 2))
    for one in maps:
        ijk = whole.to_ijk(one.to_lps(one.corners_ijk()))
        part = whole.crop(tuple(slice(max(0, int(axis.min())), int(axis.max()) + 1) for axis in ijk.T[::-1]))
        labels = one.sampled_on(part)
        part.array_zyx[labels > 0] = labels[labels > 0]
    return whole


def _colour_table(scene: Any, found: Map) -> Any:
    """All label maps of one title share a colour table, which is made on first use."""
    name = f"NoduleSuite {found.title}"
    for node in marks.nodes_of(scene, "vtkMRMLColorTableNode"):
        if node.GetAttribute(OUTPUT_KEY) == COLOUR_TABLE and node.GetName() == name:
            return node
    node = slicer.vtkMRMLColorTableNode()
    node.SetName(name)
    node.SetAttribute(OUTPUT_KEY, COLOUR_TABLE)
    node.SetTypeToUser()
    node.SetHideFromEditors(False)
    node.SetNumberOfColors(max(found.styles) + 1)
    node.SetColor(0, "Background", 0, 0, 0, 0)
    for number, style in found.styles.items():
        node.SetColor(number, style.name, *style.colour, 1)
    return scene.AddNode(node)


def _file_beside(table: Any, node: Any, contents: str) -> None:
    """Put the node in the table's folder, which is made on first use and named after its `contents`."""
    tree = slicer.vtkMRMLSubjectHierarchyNode.GetSubjectHierarchyNode(table.GetScene())

    def item(data_node: Any) -> int:
        return int(tree.GetItemByDataNode(data_node) or tree.CreateItem(tree.GetSceneItemID(), data_node))

    folder = tree.GetItemParent(item(table))
    if folder == tree.GetSceneItemID():
        folder = tree.CreateFolderItem(folder, f"{marks.inputs_of(table)[1].GetName()} {contents}")
        tree.SetItemParent(item(table), folder)
    tree.SetItemParent(item(node), folder)
