"""Markups files as Slicer's own classes write them, and a batch's points in the scene."""

import pytest
import slicer
from points import LUNG, SOLID, SUBSOLID, xyz
from support import read_csv, run, save, write_csv

from nodulesuite.imaging.formats.markups import read_markups
from nodulesuite.imaging.point import Point
from nodulesuite.panels.batch_case import open_batch_case
from nodulesuite.scene.reading import read_nodes

STORAGE = {"F.mrk.json": "vtkMRMLMarkupsJsonStorageNode", "F.fcsv": "vtkMRMLMarkupsFiducialStorageNode"}


def saved(node, path, system):
    storage = node.GetScene().AddNode(getattr(slicer, STORAGE[path.name])())
    storage.SetFileName(str(path))
    storage.SetCoordinateSystem(getattr(storage, f"CoordinateSystem{system}"))
    assert storage.WriteData(node)
    return path


@pytest.mark.parametrize("system", ["LPS", "RAS"])
@pytest.mark.parametrize("name", STORAGE)
def test_a_point_list_gives_its_placed_points_by_label(scene, tmp_path, name, system, caplog):
    node = scene.AddNode(slicer.vtkMRMLMarkupsFiducialNode())
    for label in ('Größe, "A"', "unset", "skipped", "B"):
        node.AddControlPoint([78.25, -1e-7, -14], label)
    node.UnsetNthControlPointPosition(1)
    node.SetNthControlPointPositionMissing(2)
    points = read_markups(saved(node, tmp_path / name, system))
    assert points == [Point((-78.25, 1e-7, -14), name=label) for label in ('Größe, "A"', "B")]
    assert "left out: unset, skipped" in caplog.text


def test_a_line_is_a_diameter(scene, tmp_path):
    node = scene.AddNode(slicer.vtkMRMLMarkupsLineNode())
    node.AddControlPoint([1, 2, 3])
    node.AddControlPoint([9, 2, 3])
    assert read_markups(saved(node, tmp_path / "F.mrk.json", "RAS")) == [Point((-1, -2, 3), (-9, -2, 3))]


def test_any_row_of_a_batch_of_points_opens_with_the_saved_outlines(scene, chest, tmp_path):
    image, _ = save(tmp_path, *chest)
    cohort = write_csv(tmp_path / "c.csv", [{"image": image.name} | xyz(at) for at in (SOLID, LUNG, SOLID, SUBSOLID)])
    assert run("batch", cohort, "-o", tmp_path / "out", "--only", "risk", "--jobs", 1) == 1
    opened = [open_batch_case(scene, tmp_path / "out", row) for row in read_csv(tmp_path / "out" / "nodules.csv")]
    assert len({(one.volume, one.segmentation, one.caveat) for one in opened}) == 1
    outlines = read_nodes(opened[0].volume, opened[0].segmentation).outlines
    assert [(one.name, one.source) for one in outlines] == [("Nodule 1", "model"), ("Nodule 4", "model")]
