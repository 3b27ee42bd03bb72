import slicer
import vtk
from support import save

from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.outline import Outline, masks_by_label
from nodulesuite.imaging.outline_source import model_tags
from nodulesuite.scene.reading import LABELMAP, read_nodes
from nodulesuite.scene.writing import add_scan


def test_the_source_survives_opening_editing_and_saving_in_slicer(scene, chest, tmp_path):
    masks = list(masks_by_label(chest[1]).values())
    # The last one overlaps the first, so it is in a layer of its own.
    outlines = [
        Outline(f"Segment_{n}", f"N{n}", mask, model_tags(mask, chest[0]))
        for n, mask in enumerate([*masks, masks[0]], 1)
    ]
    image, _ = save(tmp_path, *chest)
    Segmentation.on(chest[0], outlines).write(tmp_path / "ours.seg.nrrd")
    volume = add_scan(scene, Case(chest[0], []), "CT")
    node = scene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    storage = scene.AddNode(slicer.vtkMRMLSegmentationStorageNode())
    storage.SetFileName(str(tmp_path / "ours.seg.nrrd"))
    assert storage.ReadData(node)
    assert [one.source for one in read_nodes(volume, node).outlines] == ["model"] * 4

    segmentation = node.GetSegmentation()
    segmentation.SeparateSegmentLabelmap("Segment_2")
    labels = segmentation.GetSegment("Segment_2").GetRepresentation(LABELMAP)
    voxels = vtk.util.numpy_support.vtk_to_numpy(labels.GetPointData().GetScalars())
    voxels[voxels.nonzero()[0][0]] = 0
    labels.Modified()
    storage.SetFileName(str(tmp_path / "theirs.seg.nrrd"))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(node)
    saved = read_case(image, tmp_path / "theirs.seg.nrrd").outlines
    assert [one.source for one in saved] == ["model", "edited", "model", "model"]
