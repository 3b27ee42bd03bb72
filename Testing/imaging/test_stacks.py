from dataclasses import replace

import numpy as np
import pytest
from dicom_files import square, write_seg, write_series, write_structures
from support import cut, save

from nodulesuite.errors import InputError
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.registration import coarse
from nodulesuite.imaging.stacks import check_gaps_not_closed, stacked, without_interpolation
from nodulesuite.imaging.volume import Volume, affine
from nodulesuite.radiomics.parameters import ParameterFile

KEPT = {
    "a missing slice": [k for k in range(90) if k != 40],
    "a long gap": [*range(35), *range(45, 90)],
    "two intervals": [*range(0, 40, 2), *range(40, 90)],
}


@pytest.fixture(scope="module")
def tall():
    """A scan that grows denser with height, with a cube low in it, one in the middle and one high up."""
    labels = np.zeros((90, 24, 24), np.uint8)
    for label, k in enumerate((10, 47, 70), 1):
        labels[k : k + 6, 9:15, 9:15] = label
    noise = np.random.default_rng(0).integers(-9, 9, labels.shape)
    hu = np.where(labels, 0, -900) + np.arange(90)[:, None, None] + noise
    matrix = affine(np.eye(3), np.array([5.0, 6.0, -70.0]))
    return Volume(hu.astype(np.int16), matrix), Volume(labels, matrix)


def with_slices(scan, kept):
    return stacked(scan.array_zyx[kept], scan.to_lps(np.outer(kept, (0, 0, 1))), np.eye(3)[:2])


@pytest.mark.parametrize("kept", KEPT.values(), ids=KEPT)
def test_a_gap_fails_only_the_nodule_whose_margin_reaches_it(tall, kept):
    scan, labels = tall
    uneven = with_slices(scan, kept)
    assert np.array_equal(cut(uneven, labels, 3).hu.array_zyx, cut(scan, labels, 3).hu.array_zyx)
    assert cut(uneven, labels, 1).hu.spacing_mm[2] == kept[1]
    with pytest.raises(InputError, match="has a gap"):
        cut(uneven, labels, 2)
    with pytest.raises(InputError, match="analyses read 35 mm"):
        cut(uneven, labels, 3, margin=Margin(mm=35))


@pytest.mark.parametrize("kept", KEPT.values(), ids=KEPT)
def test_registration_sees_every_part_of_an_uneven_scan_in_its_place(tall, kept):
    whole, uneven = coarse(tall[0]), coarse(with_slices(tall[0], kept))
    assert np.allclose(uneven.ijk_to_lps, whole.ijk_to_lps)
    assert np.corrcoef(uneven.array_zyx.ravel(), whole.array_zyx.ravel())[0, 1] > 0.99


def test_interpolated_slices_are_not_passed_on_as_real(tall):
    voxels = without_interpolation(with_slices(tall[0], KEPT["a long gap"])).array_zyx
    assert np.isnan(voxels[35:45]).all()
    assert np.array_equal(voxels[KEPT["a long gap"]], tall[0].array_zyx[KEPT["a long gap"]])


def test_rounded_positions_are_no_gap(tall):
    positions = np.outer((np.arange(90) * 0.625).round(1), (0, 0, 1))
    assert stacked(tall[0].array_zyx, positions, np.eye(3)[:2]).stacks == ()


def test_segs_and_contours_are_placed_on_each_interval_of_a_series(tmp_path, tall):
    scan, labels = tall
    kept = KEPT["two intervals"]
    slices = write_series(tmp_path / "ct", scan)
    for k in set(range(90)) - set(kept):
        next((tmp_path / "ct").glob(f"*-k{k}")).unlink()
    masks = np.stack([labels.array_zyx[kept] == label for label in (1, 3)], axis=-1)
    seg = write_seg(tmp_path / "seg", [slices[k] for k in kept], masks)
    contours = {str(ks): [square(scan, k, 8.5, 14.5) for k in ks] for ks in (range(10, 16, 2), range(70, 76))}
    for drawing in (seg, write_structures(tmp_path / "rs", slices, contours)):
        case = read_case(tmp_path / "ct", drawing)
        assert [cut_nodule(case.scan, outline, Margin()).volume_mm3 for outline in case.outlines] == [216, 216]

    closed_up = replace(labels, array_zyx=labels.array_zyx[kept])
    with pytest.raises(InputError, match="spaces the same slices evenly"):
        read_case(tmp_path / "ct", save(tmp_path, scan, closed_up)[1])


def test_a_parameter_file_that_reads_the_whole_scan_fails_across_a_gap(tmp_path, tall):
    scan, labels = tall
    uneven = with_slices(scan, KEPT["a missing slice"])
    whole, gapped = (cut(one, labels, 3, margin=ParameterFile.margin) for one in (scan, uneven))
    (tmp_path / "local.yaml").write_text("featureClass: {firstorder: [Mean]}\nimageType: {Original: {}}")
    local = ParameterFile.read(tmp_path / "local.yaml")
    assert local.extract(gapped) == local.extract(whole)
    (tmp_path / "whole.yaml").write_text("featureClass: {firstorder: [Mean]}\nsetting: {normalize: true}")
    with pytest.raises(InputError, match="read the whole scan"):
        ParameterFile.read(tmp_path / "whole.yaml").extract(gapped)


@pytest.mark.parametrize(
    ("missing", "step_mm", "slices"), [((2, 3), 1, np.s_[0:88]), ((40, 41), 89 / 87, np.s_[66:76])]
)
def test_a_mask_from_an_evenly_spaced_copy_is_refused_whole_or_cropped(tall, missing, step_mm, slices):
    scan, labels = tall
    kept = np.delete(np.arange(90), missing)
    copy = Volume(labels.array_zyx[kept], labels.ijk_to_lps @ np.diag([1, 1, step_mm, 1]))
    check_gaps_not_closed(with_slices(scan, kept), labels.crop(np.s_[68:78, 0:24, 0:24]))
    with pytest.raises(InputError, match="slices do not lie on its own"):
        check_gaps_not_closed(with_slices(scan, kept), copy.crop((slices, slice(4, 20), slice(4, 20))))
