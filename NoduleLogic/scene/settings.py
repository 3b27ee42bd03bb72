"""Panel settings, kept with the scene in one node that the three modules share."""

import base64
import json
from typing import Any

import slicer

from NoduleLogic.scene.marks import SEGMENTATION_ROLE, VOLUME_ROLE

TAG = "NoduleSuite"


class SceneSettings:
    def __init__(self, scene: Any) -> None:
        self.scene = scene

    @property
    def node(self) -> Any:
        node = self.scene.GetSingletonNode(TAG, "vtkMRMLScriptedModuleNode")
        if node is None:
            node = slicer.vtkMRMLScriptedModuleNode()
            node.SetName(TAG)
            node.SetSingletonTag(TAG)
            node = self.scene.AddNode(node)
        return node

    @property
    def inputs(self) -> tuple[Any, Any]:
        return self.node.GetNodeReference(VOLUME_ROLE), self.node.GetNodeReference(SEGMENTATION_ROLE)

    def choose(self, volume_node: Any, segmentation_node: Any) -> None:
        node = self.node
        was_modifying = node.StartModify()
        if segmentation_node is not self.inputs[1]:
            self.set("unticked", [])
        for role, chosen in ((VOLUME_ROLE, volume_node), (SEGMENTATION_ROLE, segmentation_node)):
            node.SetNodeReferenceID(role, chosen.GetID() if chosen else None)
        node.EndModify(was_modifying)

    def get(self, name: str, default: Any = None) -> Any:
        stored = self.node.GetParameter(name)
        return json.loads(base64.b64decode(stored)) if stored else default

    def set(self, name: str, value: Any) -> None:
        """Encoded, since a scene file does not keep every character of a parameter."""
        self.node.SetParameter(name, base64.b64encode(json.dumps(value).encode()).decode())
