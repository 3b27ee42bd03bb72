"""How our nodes are recognised. Light to import, as it runs whenever Slicer starts."""

from typing import Any

MODULE, FOLLOW_UP = "NoduleSuite.Module", "follow-up"
VOLUME_ROLE, SEGMENTATION_ROLE = "NoduleSuiteVolume", "NoduleSuiteSegmentation"
EARLIER_ROLES = ("NoduleSuiteEarlierVolume", "NoduleSuiteEarlierSegmentation")
# On a habitat table: the reader has ticked its scan as one of a series.
OVER_TIME = "NoduleSuite.OverTime"


def nodes_of(scene: Any, class_name: str) -> list[Any]:
    return [scene.GetNthNodeByClass(n, class_name) for n in range(scene.GetNumberOfNodesByClass(class_name))]


def result_tables(scene: Any) -> list[Any]:
    return [node for node in nodes_of(scene, "vtkMRMLTableNode") if node.GetAttribute(MODULE)]


def inputs_of(table: Any) -> tuple[Any, Any]:
    """The volume and the segmentation; None for one that has been deleted."""
    return table.GetNodeReference(VOLUME_ROLE), table.GetNodeReference(SEGMENTATION_ROLE)


def earlier_of(node: Any) -> tuple[Any, ...]:
    """The earlier volume and segmentation of a follow-up."""
    return tuple(map(node.GetNodeReference, EARLIER_ROLES))


def cases_of(table: Any) -> list[tuple[Any, ...]]:
    """Each volume and segmentation that the results depend on."""
    return [inputs_of(table), *[earlier_of(table)] * (table.GetAttribute(MODULE) == FOLLOW_UP)]


def find_table(scene: Any, module: str, volume_node: Any, segmentation_node: Any) -> Any:
    wanted = (module, volume_node, segmentation_node)
    matches = (table for table in result_tables(scene) if (table.GetAttribute(MODULE), *inputs_of(table)) == wanted)
    return next(matches, None) if volume_node and segmentation_node else None
