from dataclasses import replace

import numpy as np
import pytest
from support import read_csv, run, save

import nodulesuite
from nodulesuite.cohorts.collecting import add_to_cohort
from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.imaging.formats.reading import Case, read_case
from nodulesuite.imaging.formats.segnrrd import Segmentation
from nodulesuite.imaging.outline import Outline, masks_by_label, split_into_pieces, tight_mask
from nodulesuite.imaging.outline_source import DIGEST_TAG, IMAGE_TAG, model_tags, source_of
from nodulesuite.imaging.volume import Volume, marked_ijk, moved


def without_a_voxel(mask):
    voxels = mask.array_zyx.copy()
    voxels[tuple(np.argwhere(voxels)[0])] = False
    return replace(mask, array_zyx=voxels)


@pytest.fixture
def outlines(chest):
    one, two, three = masks_by_label(chest[1]).values()
    return [
        Outline("Segment_1", "made", one, model_tags(one, chest[0])),
        Outline("Segment_2", "changed", without_a_voxel(two), model_tags(two, chest[0])),
        Outline("Segment_3", "drawn", three),
    ]


def test_the_digest_is_the_one_in_users_files():
    mask = Volume(np.array([[[1, 0, 1], [1, 1, 0]]], bool), np.eye(4))
    tags = model_tags(mask, Volume(np.arange(6).reshape(1, 2, 3), np.eye(4)))
    assert (tags[DIGEST_TAG], tags[IMAGE_TAG]) == ("8affef24db213f86", "1cc71d9aa9778bc4")


def test_an_outline_that_is_moved_on_its_scan_is_edited_but_not_one_that_moves_with_it(chest, outlines):
    scan, made = chest[0], outlines[0]
    mask, with_it = (replace(one, ijk_to_lps=moved(one.ijk_to_lps, np.array([2, 0, 0]))) for one in (made.mask, scan))
    image, shifted = to_sitk(scan), Segmentation.on(with_it, [replace(made, mask=mask)])
    assert read_case(to_sitk(with_it), shifted.to_sitk()).outlines[0].source == "model"
    shifted = Segmentation.on(scan, [replace(made, mask=mask)])
    assert read_case(image, shifted.to_sitk()).outlines[0].source == "edited"
    as_floats = replace(scan, array_zyx=scan.array_zyx.astype(np.float32)).crop(np.s_[3:38, 2:62, 1:66])
    assert made.read_on(as_floats).source == "model"


def test_another_extent_or_order_of_axes_is_no_edit(chest):
    whole = replace(chest[1], array_zyx=chest[1].array_zyx == 2)
    tags = model_tags(tight_mask(chest[1], 2), chest[0])
    turned = Volume(whole.array_zyx.T[::-1], whole.ijk_to_lps[:, [2, 1, 0, 3]] * [1, 1, -1, 1])
    assert [source_of(mask, tags) for mask in (whole, turned)] == ["model", "model"]
    assert source_of(replace(whole, array_zyx=np.zeros((0, 0, 0), bool)), tags) == "edited"


def test_splitting_is_no_edit(chest):
    both = replace(chest[1], array_zyx=chest[1].array_zyx > 1)
    pieces = split_into_pieces(Outline("1", "1", both, model_tags(both, chest[0])), chest[0])
    assert [one.read_on(chest[0]).source for one in pieces] == ["model"] * 2


def test_each_row_says_whose_outline_it_is_and_where(tmp_path, chest, outlines):
    image, _ = save(tmp_path, *chest)
    Segmentation.on(chest[0], outlines).write(tmp_path / "nodules.seg.nrrd")
    results = nodulesuite.analyze(image, tmp_path / "nodules.seg.nrrd", only="habitat")
    assert [row["outline_source"] for row in results.rows] == ["model", "edited", "reader"]
    # The third is centred on voxel (45.8, 17.7, 24).
    assert [results.rows[2][axis] for axis in "xyz"] == pytest.approx([5.14, 26.41, -110], abs=0.2)
    assert "automatic, then edited" in results.report


def test_outlines_that_overlap_keep_all_their_voxels(tmp_path, chest, outlines):
    image, _ = save(tmp_path, *chest)
    both = [*outlines, Outline("again", "Größe:=2\nmm", without_a_voxel(outlines[0].mask))]
    Segmentation.on(chest[0], both).write(tmp_path / "nodules.seg.nrrd")
    read = read_case(image, tmp_path / "nodules.seg.nrrd").outlines
    assert (read[3].id, read[3].name) == ("again", "Größe:=2 mm")
    for before, after in zip(both, read, strict=True):
        places = [one.mask.to_lps(marked_ijk(one.mask.array_zyx)) for one in (before, after)]
        np.testing.assert_allclose(*places, atol=1e-4)


def test_a_case_that_is_added_to_a_cohort_keeps_its_sources(tmp_path, chest, outlines):
    add_to_cohort(tmp_path / "cohort.csv", Case(chest[0], outlines), "P1")
    assert run("batch", tmp_path / "cohort.csv", "-o", tmp_path / "out", "--only", "habitat", "--jobs", 1) == 0
    rows = read_csv(tmp_path / "out" / "nodules.csv")
    assert [row["outline_source"] for row in rows] == ["model", "edited", "reader"]
