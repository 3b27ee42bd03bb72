"""How our nodes are recognised. This is imported whenever Slicer starts, so it imports nothing itself."""

from typing import Any

# Slicer's nodes and segments have no type information.
Node = Any
MODULE, FOLLOW_UP = "NoduleSuite.Module", "follow-up"
VOLUME_ROLE, SEGMENTATION_ROLE = "NoduleSuiteVolume", "NoduleSuiteSegmentation"
EARLIER_ROLES = ("NoduleSuiteEarlierVolume", "NoduleSuiteEarlierSegmentation")
OUTPUT_ROLE, OUTPUT_KEY = "NoduleSuiteOutput", "NoduleSuite.Output"
# Between the segmentations of a scan that comes as several images, such as one crop for each nodule.
SAME_SCAN_ROLE = "NoduleSuiteSameScan"
# On the segmentation that shows proposed outlines, which are never measured.
PROPOSALS = "NoduleSuite.Proposals"
SETTINGS_TAG = "NoduleSuite"
SEGMENTATION = "vtkMRMLSegmentationNode"


def nodes_of(scene: Any, class_name: str) -> list[Any]:
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]


def add_node(scene: Any, class_name: str, name: str) -> Any:
    return scene.AddNewNodeByClass(class_name, scene.GenerateUniqueName(name))


def segments_of(segmentation_node: Any) -> dict[str, Node]:
    """Its segments by id. With None for the node, there are none."""
    if segmentation_node is None:
        return {}
    segmentation = segmentation_node.GetSegmentation()
    return {key: segmentation.GetSegment(key) for key in segmentation.GetSegmentIDs()}


def references(node: Any, role: str) -> list[Any]:
    found = (node.GetNthNodeReference(role, n) for n in range(node.GetNumberOfNodeReferences(role)))
    return [other for other in found if other]


def refer(node: Any, role: str, other: Any) -> None:
    if other not in references(node, role):
        node.AddNodeReferenceID(role, other.GetID())


def settings_node(scene: Any) -> Any:
    return scene.GetSingletonNode(SETTINGS_TAG, "vtkMRMLScriptedModuleNode")


def result_tables(scene: Any) -> list[Any]:
    return [node for node in nodes_of(scene, "vtkMRMLTableNode") if node.GetAttribute(MODULE)]


def inputs_of(table: Any) -> tuple[Any, Any]:
    """The volume and the segmentation; None for one that has been deleted."""
    return table.GetNodeReference(VOLUME_ROLE), table.GetNodeReference(SEGMENTATION_ROLE)


def earlier_of(node: Any) -> tuple[Any, ...]:
    """The earlier volume and segmentation of a follow-up."""
    return tuple(map(node.GetNodeReference, EARLIER_ROLES))


def rest_of_scan(segmentation_node: Any) -> list[tuple[Any, Any]]:
    """The volume and the segmentation of each other image of the same scan. Their nodules are neighbours."""
    others = references(segmentation_node, SAME_SCAN_ROLE) if segmentation_node else []
    return [(volume, other) for other in others if (volume := other.GetNodeReference(VOLUME_ROLE))]


def cases_of(table: Any) -> list[tuple[Any, ...]]:
    """Each volume and segmentation that the results depend on."""
    if table.GetAttribute(MODULE) == FOLLOW_UP:
        return [inputs_of(table), earlier_of(table)]
    return [inputs_of(table), *rest_of_scan(inputs_of(table)[1])]


def find_table(scene: Any, module: str, volume_node: Any, segmentation_node: Any) -> Any:
    wanted = (module, volume_node, segmentation_node)
    matches = (table for table in result_tables(scene) if (table.GetAttribute(MODULE), *inputs_of(table)) == wanted)
    return next(matches, None) if volume_node and segmentation_node else None
