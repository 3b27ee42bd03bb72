"""How our nodes are recognised. Light to import, as it runs whenever Slicer starts."""

from typing import Any

MODULE = "NoduleSuite.Module"
VOLUME_ROLE, SEGMENTATION_ROLE = "NoduleSuiteVolume", "NoduleSuiteSegmentation"


def nodes_of(scene: Any, class_name: str) -> list[Any]:
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]


def result_tables(scene: Any) -> list[Any]:
    return [node for node in nodes_of(scene, "vtkMRMLTableNode") if node.GetAttribute(MODULE)]


def inputs_of(table: Any) -> tuple[Any, Any]:
    """The volume and the segmentation; None for one that has been deleted."""
    return table.GetNodeReference(VOLUME_ROLE), table.GetNodeReference(SEGMENTATION_ROLE)


def find_table(scene: Any, module: str, volume_node: Any, segmentation_node: Any) -> Any:
    wanted = (module, volume_node, segmentation_node)
    matches = (table for table in result_tables(scene) if (table.GetAttribute(MODULE), *inputs_of(table)) == wanted)
    return next(matches, None) if volume_node and segmentation_node else None
