import math
import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import slicer
import vtk
from support import analyze, cut, numbers, read_csv, save

from nodulesuite.api.settings import Settings
from nodulesuite.errors import InputError, NotANoduleError
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.methods.habitat.mapping import STYLES, map_habitats
from nodulesuite.methods.registry import METHODS
from nodulesuite.panels.logic import NodeAnalysis, NodeComparison, export_results
from nodulesuite.running.process import Python, Worker
from nodulesuite.scene import maps, marks, results
from nodulesuite.scene.geometry import matrix_of, placed, to_vtk_matrix
from nodulesuite.scene.pairing import Pairing
from nodulesuite.scene.reading import get_finding, read_nodes, set_finding
from nodulesuite.scene.settings import SceneSettings
from nodulesuite.scene.stored import analysis_of, comparison_of
from nodulesuite.scene.writing import add_case

HABITAT = Settings.of("habitat", options={"moran_map": True})


@pytest.fixture
def nodes(scene, chest):
    outlines = [Outline(f"Segment_{n}", f"Segment_{n}", mask) for n, mask in masks_by_label(chest[1]).items()]
    volume, segmentation = add_case(scene, Case(chest[0], outlines), "CT")
    segmentation.GetSegmentation().CollapseBinaryLabelmaps(False)
    return volume, segmentation


def nodules_of(volume, segmentation):
    case = read_nodes(volume, segmentation)
    return [cut_nodule(case.scan, outline, Margin(voxels=10)) for outline in case.outlines]


def rows_of(node):
    table = node.GetTable()
    columns = [table.GetColumn(n) for n in range(table.GetNumberOfColumns())]
    return [{column.GetName(): column.GetValue(row) for column in columns} for row in range(table.GetNumberOfRows())]


def segment(nodes, number):
    return nodes[1].GetSegmentation().GetSegment(f"Segment_{number}")


def shift(scene, ras, *, on_a_grid):
    node = scene.AddNewNodeByClass("vtkMRMLTransformNode")
    if not on_a_grid:
        matrix = np.eye(4)
        matrix[:3, 3] = ras
        node.SetMatrixTransformToParent(to_vtk_matrix(matrix))
        return node
    field = vtk.vtkImageData()
    field.SetDimensions(4, 4, 4)
    field.SetOrigin(-600, -600, -600)
    field.SetSpacing(400, 400, 400)
    field.AllocateScalars(vtk.VTK_DOUBLE, 3)
    for axis in range(3):
        field.GetPointData().GetScalars().FillComponent(axis, -ras[axis])
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(field)
    node.SetAndObserveTransformFromParent(transform)
    return node


def test_the_table_node_and_its_export_equal_the_command_lines(nodes, python, chest, tmp_path):
    table = NodeAnalysis(*nodes, Settings.of()).run(python)
    export_results(table, tmp_path / "export.csv")
    expected = [numbers(row) for row in analyze(tmp_path, *chest)[1]]
    assert [numbers(row) for row in rows_of(table)] == expected
    assert [numbers(row) for row in read_csv(tmp_path / "export.csv")] == expected
    assert math.isnan(rows_of(table)[1]["iac_probability_low"])


@pytest.mark.parametrize("on_a_grid", [False, True])
def test_transforms_are_honoured_and_the_nodes_left_alone(scene, nodes, chest, on_a_grid):
    transform = shift(scene, (8.0, -4.0, 2.5), on_a_grid=on_a_grid)
    assert transform.IsTransformToWorldLinear() != on_a_grid
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    before = [node.GetMTime() for node in (*nodes, nodes[0].GetImageData())]
    found, plain = nodules_of(*nodes)[0], cut(*chest)
    assert np.array_equal(found.hu.array_zyx, plain.hu.array_zyx)
    assert found.centre_lps == pytest.approx(plain.centre_lps + np.array([-8, 4, 2.5]), abs=1e-3)
    assert found.volume_mm3 == pytest.approx(plain.volume_mm3, rel=1e-4)
    assert [node.GetMTime() for node in (*nodes, nodes[0].GetImageData())] == before

    # With only the segmentation moved, by 10, 5 and 2 voxels, it lies on other tissue.
    nodes[0].SetAndObserveTransformNodeID(None)
    case = read_nodes(*nodes)
    expected = np.roll(chest[1].array_zyx == 1, (2, 5, -10), (0, 1, 2))
    assert np.array_equal(case.outlines[0].mask.sampled_on(case.scan), expected)


def test_a_segment_that_is_only_a_surface_is_read_without_changing_it(scene, nodes, chest):
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(*cut(*chest, 2).centre_lps * (-1, -1, 1))
    sphere.SetRadius(5)
    sphere.SetThetaResolution(48)
    sphere.SetPhiResolution(48)
    sphere.Update()
    surfaces = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    surfaces.GetSegmentation().SetSourceRepresentationName("Closed surface")
    surfaces.AddSegmentFromClosedSurfaceRepresentation(sphere.GetOutput(), "ball")
    slicer.vtkSlicerSegmentationsModuleLogic().SetMRMLScene(scene)
    (nodule,) = nodules_of(nodes[0], surfaces)
    assert nodule.volume_mm3 == pytest.approx(4 / 3 * np.pi * 125, rel=0.04)
    assert nodule.values_hu.mean() > -60
    assert not surfaces.GetSegmentation().ContainsRepresentation("Binary labelmap")


def test_overlapping_same_named_and_empty_segments_each_get_their_row(scene, python, chest):
    mask = masks_by_label(chest[1])[2]
    smaller = mask.crop((slice(0, 6), slice(0, 99), slice(0, 99)))
    nothing = replace(mask, array_zyx=np.zeros((0, 0, 0), bool))
    outlines = [Outline("a", "twin", mask), Outline("b", "twin", smaller), Outline("c", "empty", nothing)]
    rows = rows_of(NodeAnalysis(*add_case(scene, Case(chest[0], outlines), "CT"), Settings(only=("risk",))).run(python))
    assert [(row["nodule"], row["status"], row["risk_neighbours"]) for row in rows] == [
        ("twin", "ok", ""),
        ("twin", "ok", ""),
        ("empty", "failed", ""),
    ]
    assert rows[0]["volume_mm3"] > rows[1]["volume_mm3"]


def test_a_second_run_updates_its_own_nodes_in_one_folder(scene, nodes, python):
    table = NodeAnalysis(*nodes, HABITAT).run(python)
    first, tree = maps.outputs_of(table), scene.GetSubjectHierarchyNode()
    assert len(first) == 7
    (folder,) = {tree.GetItemParent(tree.GetItemByDataNode(node)) for node in (table, *first.values())}
    assert tree.GetItemName(folder) == "CT nodules habitats"
    colours = first["overlay"].GetDisplayNode().GetColorNode()
    assert [colours.GetColorName(n) for n in (1, 4)] == ["Habitat 1 High-High", "Habitat 4 Low-High"]

    again = NodeAnalysis(*nodes, replace(HABITAT, options={}), ["Segment_2"]).run(python)
    assert again is table
    assert maps.outputs_of(table) == {key: first[key] for key in ("overlay", "habitats Segment_2")}
    assert scene.GetNumberOfNodesByClass("vtkMRMLScalarVolumeNode") == 3


def test_results_go_stale_with_a_finding_a_contour_or_a_transform(scene, nodes, python, tmp_path):
    table = NodeAnalysis(*nodes, HABITAT).run(python)

    def stale():
        results.refresh_staleness(table)
        assert table.GetName().endswith("(out of date)") == results.is_stale(table)
        return results.is_stale(table)

    segment(nodes, 1).SetColor(0, 0, 1)
    assert not stale()
    set_finding(segment(nodes, 1), "spiculation", "yes")
    assert stale()
    with pytest.raises(InputError, match="out of date"):
        export_results(table, tmp_path / "old.csv")
    set_finding(segment(nodes, 1), "spiculation", "")
    assert not stale()
    nodes[1].SetAndObserveTransformNodeID(shift(scene, (0.5, 0, 0), on_a_grid=False).GetID())
    assert stale()
    nodes[1].SetAndObserveTransformNodeID(None)
    assert not stale()
    image = segment(nodes, 1).GetRepresentation("Binary labelmap")
    voxels = placed(image, np.eye(4), nodes[1]).array_zyx
    voxels[tuple(np.argwhere(voxels)[0])] = 0
    assert stale()


def test_wrong_arguments_are_named_and_one_segment_id_may_be_text(nodes, python):
    with pytest.raises(InputError, match="Give a volume node, then a segmentation"):
        NodeAnalysis(*reversed(nodes), HABITAT)
    with pytest.raises(InputError, match="Apply it in the module NoduleRules"):
        NodeAnalysis(*nodes, Settings.of("risk", METHODS["rules"].shipped_model))
    assert [row["segment_id"] for row in rows_of(NodeAnalysis(*nodes, HABITAT, "Segment_1").run(python))] == [
        "Segment_1"
    ]


def test_habitats_are_converted_again_only_when_their_map_has_changed(scene, nodes, python, reopen, tmp_path):
    table = NodeAnalysis(*nodes, HABITAT, "Segment_1").run(python)
    [edited] = maps.convert_to_segments(table, "habitats", STYLES)
    edited.GetSegmentation().RemoveSegment("Segment_2")
    assert maps.convert_to_segments(table, "habitats", STYLES) == []
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    opened = reopen(tmp_path / "scene.mrb")
    assert maps.convert_to_segments(marks.result_tables(opened)[0], "habitats", STYLES) == []

    NodeAnalysis(*nodes, Settings.of("habitat", options={"habitat_radius": 3}), "Segment_1").run(python)
    [renewed] = maps.convert_to_segments(table, "habitats", STYLES)
    assert scene.IsNodePresent(edited)
    scene.RemoveNode(renewed)
    assert len(maps.convert_to_segments(table, "habitats", STYLES)) == 1


def test_a_saved_scene_opens_with_everything_in_place(scene, nodes, python, chest, reopen, tmp_path):
    segment(nodes, 1).SetName('=1+1 5" é <b>; 50%')
    set_finding(segment(nodes, 1), "nodule_type", "part-solid")
    set_finding(nodes[0], "contrast", "no")
    SceneSettings(scene).choose(*nodes)
    SceneSettings(scene).set("habitat", {"model": "a;b%20<c>"})
    table = NodeAnalysis(*nodes, HABITAT).run(python)
    maps.convert_to_segments(table, "habitats", STYLES)
    stored = analysis_of(table)
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    opened = reopen(tmp_path / "scene.mrb")

    inputs = SceneSettings(opened).inputs
    table = marks.find_table(opened, "habitat", *inputs)
    results.refresh_staleness(table)
    assert not results.is_stale(table)
    assert analysis_of(table) == stored
    assert [row["volume_mm3"] for row in rows_of(table)] == pytest.approx(
        [row["volume_mm3"] for row in stored.rows], rel=1e-5
    )
    assert SceneSettings(opened).get("habitat") == {"model": "a;b%20<c>"}
    assert (get_finding(inputs[0], "contrast"), get_finding(segment(inputs, 1), "nodule_type")) == ("no", "part-solid")

    expected = map_habitats(cut(*chest, 2)).labels
    node = maps.outputs_of(table)["habitats Segment_2"]
    assert np.array_equal(
        placed(node.GetImageData(), matrix_of(node.GetIJKToRASMatrix), node).sampled_on(expected), expected.array_zyx
    )
    assert node.GetDisplayNode().GetColorNode().GetColorName(2) == "Habitat 2 Low-Low"
    case = read_nodes(inputs[0], opened.GetFirstNodeByName("Segment_2 habitats segments"))
    assert np.array_equal(sum(int(o.id[-1]) * o.mask.sampled_on(expected) for o in case.outlines), expected.array_zyx)
    with pytest.raises(NotANoduleError):
        cut_nodule(case.scan, replace(case.outlines[0], name="renamed"), Margin())


def test_slicer_and_the_command_line_read_each_others_segmentations(scene, nodes, chest, tmp_path):
    set_finding(segment(nodes, 3), "spiculation", "yes")
    storage = scene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "saved.seg.nrrd"))
    assert storage.WriteData(nodes[1])
    image = save(tmp_path, *chest)[0]
    case = read_case(image, tmp_path / "saved.seg.nrrd")
    from_file = cut_nodule(case.scan, case.outlines[2], Margin(voxels=10))
    assert np.array_equal(from_file.mask_zyx, cut(*chest, 3).mask_zyx)
    assert (from_file.name, from_file.findings) == ("Segment_3", {"spiculation": "yes"})

    (row,) = analyze(tmp_path, *chest, "--only", "habitat", "--segment", "2")[1]
    storage.SetFileName(str(tmp_path / "case0" / "out" / row["habitat_map"]))
    loaded = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    assert storage.ReadData(loaded)
    counts = np.array([outline.mask.array_zyx.sum() for outline in read_nodes(nodes[0], loaded).outlines])
    assert counts / counts.sum() == pytest.approx([float(row[f"habitat{n}_fraction"]) for n in range(1, 5)])


def test_an_export_and_its_report_do_not_name_the_ct(scene, nodes, python, tmp_path):
    for node in nodes:
        node.SetName("3: Doe_Jane_1234567")
    table = NodeAnalysis(*nodes, Settings(only=("habitat",))).run(python)
    export_results(table, tmp_path / "export.csv")
    assert len(read_csv(tmp_path / "export.csv")) == 3
    assert "Doe" not in (tmp_path / "export.csv").read_text()
    assert "Doe_Jane" not in str(analysis_of(table))


def test_closing_its_input_ends_a_worker(nodes, python):
    worker = Worker(python, NodeAnalysis(*nodes, Settings.of(explain=True)).call)
    while worker.status.read()[0] == "Starting":
        assert worker.is_running
        time.sleep(0.01)
    worker.close()
    assert worker.wait() == 130
    assert not worker.status.path.parent.exists()


def test_a_comparison_runs_no_other_method_and_keeps_the_readers_pairs(scene, nodes, python, chest, tmp_path):
    earlier = add_case(scene, read_case(*save(tmp_path, *chest)), "earlier")
    first, second, third = marks.segments_of(earlier[1])
    pairs = {"Segment_1": first, "Segment_2": second, "Segment_3": ""}
    comparison = NodeComparison(Pairing(nodes, earlier), 90, pairs | {"Gone": third})
    with closing(comparison.worker.submit(python, comparison.call)) as worker:
        found = worker.result()
    assert (found.run["models"], found.rows) == ({}, [])
    comparison.publish(found)
    table = marks.find_table(scene, marks.FOLLOW_UP, *nodes)
    assert comparison_of(table).given == Pairing(nodes, earlier).given == pairs
    export_results(table, tmp_path / "follow_up.csv")
    exported = read_csv(tmp_path / "follow_up.csv")
    assert [(row["segment_id"], row["volume_change"], row["interval_days"]) for row in exported] == [
        ("Segment_1", "0.0", "90"),
        ("Segment_2", "0.0", "90"),
        ("Segment_3", "", "90"),
        ("", "", "90"),
    ]


def test_nodes_under_a_warp_can_be_sent_to_a_worker(scene, nodes, python):
    transform = shift(scene, (8.0, -4.0, 2.5), on_a_grid=True)
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    assert [row["status"] for row in rows_of(NodeAnalysis(*nodes, Settings.of()).run(python))] == ["ok"] * 3


def test_errors_are_in_plain_words(scene, nodes, python):
    with pytest.raises(InputError, match="Choose a CT volume"):
        NodeAnalysis(None, nodes[1], HABITAT)
    with pytest.raises(InputError, match="Segment Editor"):
        NodeAnalysis(nodes[0], scene.AddNewNodeByClass("vtkMRMLSegmentationNode"), HABITAT)
    with pytest.raises(InputError, match="Choose another Python"):
        NodeAnalysis(*nodes, HABITAT).run(Python("no-such-python", {}))
    analysis = NodeAnalysis(*nodes, HABITAT)
    scene.RemoveNode(nodes[1])
    with pytest.raises(InputError, match="removed during the analysis"):
        analysis.run(python)
