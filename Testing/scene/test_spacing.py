"""Nodes with an absurd size are refused before anything of that size is allocated."""

import numpy as np
import pytest
import vtk
from support import save

from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.panels.logic import NodeAnalysis, NodeComparison
from nodulesuite.scene.drawing import Drawing
from nodulesuite.scene.geometry import to_vtk_matrix
from nodulesuite.scene.pairing import Pairing
from nodulesuite.scene.reading import read_nodes
from nodulesuite.scene.settings import SceneSettings
from nodulesuite.scene.writing import add_case

HABITAT = Settings.of("habitat")


@pytest.fixture
def case(chest, tmp_path):
    return read_case(*save(tmp_path, *chest))


def scale(node, factors):
    transform = node.GetScene().AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetMatrixTransformToParent(to_vtk_matrix(np.diag([*factors, 1.0])))
    node.SetAndObserveTransformNodeID(transform.GetID())


@pytest.mark.parametrize("spacing", [(0.007, 0.007, 1.25), (0.8, 0.8, 0.02), (700, 700, 700)])
def test_a_ct_is_refused_as_the_present_or_the_earlier_one(scene, case, spacing):
    sound, absurd = add_case(scene, case, "sound"), add_case(scene, case, "absurd")
    absurd[0].SetSpacing(*spacing)
    with pytest.raises(InputError, match="absurd has a voxel spacing"):
        NodeAnalysis(*absurd, HABITAT)
    with pytest.raises(InputError, match="absurd has a voxel spacing"):
        NodeComparison(Pairing(sound, absurd), 100, {})


@pytest.mark.parametrize("factors", [(1, 1, 0), (1000, 1000, 1000), (1, 1, np.nan)])
def test_a_panel_can_still_show_a_ct_under_an_absurd_transform(scene, case, factors):
    nodes = add_case(scene, case, "CT")
    nodes[1].RemoveNodeReferenceIDs(nodes[1].GetReferenceImageGeometryReferenceRole())
    scale(nodes[0], factors)
    SceneSettings(scene).choose(nodes[0])
    assert Drawing.of(*nodes).nodules == []
    with pytest.raises(InputError, match="CT has a voxel spacing"):
        read_nodes(*nodes)


@pytest.mark.parametrize("factors", [(1, 1, 0), (1000, 1000, 1000), (0.001, 0.001, 0.001)])
def test_each_segment_of_an_absurd_segmentation_is_refused(scene, case, factors):
    nodes = add_case(scene, case, "CT")
    scale(nodes[1], factors)
    segments = NodeAnalysis(*nodes, HABITAT).call.args[0].segments
    assert ["voxel spacing" in segment.message for segment in segments] == [True] * 3


def test_a_surface_in_the_wrong_units_is_refused(scene, case):
    sphere = vtk.vtkSphereSource()
    sphere.SetRadius(5000)
    sphere.Update()
    surfaces = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    surfaces.GetSegmentation().SetSourceRepresentationName("Closed surface")
    surfaces.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    with pytest.raises(InputError, match="'ball' is 10000 mm across"):
        read_nodes(add_case(scene, case, "CT")[0], surfaces)
