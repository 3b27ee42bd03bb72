import gzip
import struct

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import save, with_voxels

from nodulesuite.errors import InputError
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.itk import from_sitk, to_sitk
from nodulesuite.imaging.formats.reading import files_of, read_case, read_image, width_mm
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.volume import RAS_TO_LPS, Volume, affine, moved

VOXEL_MM3 = 0.8 * 0.8 * 1.25
TURN = affine(Rotation.from_euler("xz", [12, 7], degrees=True).as_matrix(), np.zeros(3))


def write(path, volume, *, sform=None, qform=None, codes=(2, 1), kind=nib.Nifti1Image, order="<", **fields):
    """With nibabel. The forms are in LPS, and one that is not given is left out of the header."""
    image = kind(volume.array_zyx.T, None, kind.header_class(endianness=order))
    image.set_data_dtype(volume.array_zyx.dtype)
    image.header["pixdim"][1:4] = fields.pop("pixdim", volume.spacing_mm)
    if sform is not None:
        image.header.set_sform(RAS_TO_LPS @ sform, codes[0])
    if qform is not None:
        image.header.set_qform(RAS_TO_LPS @ qform, codes[1])
    for name, value in fields.items():
        image.header[name] = value
    image.to_filename(path)
    return path


def first_nodule(image, mask):
    case = read_case(image, mask)
    return cut_nodule(case.scan, case.outlines[0], Margin())


def assert_measures_the_first_nodule(image, mask, chest):
    nodule, marked = first_nodule(image, mask), chest[1].array_zyx == 1
    assert np.array_equal(np.sort(nodule.values_hu), np.sort(chest[0].array_zyx[marked]))
    assert nodule.volume_mm3 == pytest.approx(marked.sum() * VOXEL_MM3, rel=1e-5)


@pytest.mark.parametrize("turn", [np.eye(4), TURN])
def test_an_ordinary_file_is_read_as_itk_reads_it(tmp_path, chest, turn):
    path = save(tmp_path, Volume(chest[0].array_zyx, turn @ chest[0].ijk_to_lps), chest[1])[0]
    ours, theirs = read_image(path).layers[0], from_sitk(sitk.ReadImage(path), "").layers[0]
    assert np.array_equal(ours.array_zyx, theirs.array_zyx)
    assert np.array_equal(ours.spacing_mm, theirs.spacing_mm)
    assert np.allclose(ours.ijk_to_lps, theirs.ijk_to_lps, rtol=0, atol=1e-6)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "ct.nii.gz"),
        (nib.Nifti2Image, "ct.nii"),
        (nib.Nifti2Image, "ct.nii.gz"),
        (nib.Nifti1Pair, "ct.hdr"),
        (nib.Nifti2Pair, "ct.img"),
    ],
)
def test_each_version_layout_and_byte_order_agrees_with_a_mask_from_itk(tmp_path, chest, kind, name, order):
    padded = with_voxels(chest[0], chest[0].array_zyx[None, None])
    image = write(tmp_path / name, padded, qform=chest[0].ijk_to_lps, kind=kind, order=order)
    assert_measures_the_first_nodule(image, save(tmp_path, *chest, ".nrrd")[1], chest)
    assert width_mm(image) == pytest.approx(62 * 0.8)
    voxels = max(files_of(image), key=lambda path: path.stat().st_size)
    voxels.write_bytes(voxels.read_bytes()[:-3])
    with pytest.raises(InputError, match="truncated"):
        read_image(image)


@pytest.mark.parametrize("content", [b"", b"\x5c\x01\0\0", gzip.compress(b"text" * 200, mtime=0), b"\x1f\x8bnot gzip"])
def test_what_is_no_nifti_file_is_refused(tmp_path, content):
    (tmp_path / "ct.nii.gz").write_bytes(content)
    with pytest.raises(InputError, match="corrupt"):
        read_image(tmp_path / "ct.nii.gz")


def test_a_file_beside_the_given_one_is_not_read(tmp_path, chest):
    save(tmp_path, *(with_voxels(one, np.zeros_like(one.array_zyx)) for one in chest), ".nii")
    assert_measures_the_first_nodule(*save(tmp_path, *chest, ".nii.gz"), chest)


@pytest.mark.parametrize(("code", "per_mm"), [(1, 1e-3), (3, 1e3), (2 | 8, 1)])
def test_other_units_become_millimetres(tmp_path, chest, code, per_mm):
    scaled = np.diag([per_mm] * 3 + [1]) @ chest[0].ijk_to_lps
    image = write(tmp_path / "units.nii", Volume(chest[0].array_zyx, scaled), sform=scaled, xyzt_units=code)
    assert_measures_the_first_nodule(image, save(tmp_path, *chest)[1], chest)


@pytest.mark.parametrize(("slope", "intercept", "hu"), [(2, -1024, -824), (0, 7, 100), (np.nan, np.nan, 100)])
def test_scaling_follows_the_standard(tmp_path, chest, slope, intercept, hu):
    path = save(tmp_path, with_voxels(chest[0], np.full((2, 3, 4), 100, np.int16)), chest[1], ".nii")[0]
    data = bytearray(path.read_bytes())
    struct.pack_into("<ff", data, 112, slope, intercept)
    path.write_bytes(data)
    assert np.all(read_image(path).layers[0].array_zyx == hu)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_voxel_that_is_no_number_fails_a_nodule_near_it_and_is_padding_further_out(tmp_path, chest, value):
    hu = chest[0].array_zyx.astype(np.float32)
    hu[14, 18, 45] = value
    case = read_case(*save(tmp_path, with_voxels(chest[0], hu), chest[1]))
    assert cut_nodule(case.scan, case.outlines[0], Margin(mm=30)).hu.array_zyx[14, 18, 45] == -32768
    with pytest.raises(InputError, match="NaN or infinite"):
        cut_nodule(case.scan, case.outlines[2], Margin())


@pytest.mark.parametrize("step_mm", [1.25, 1.25 / np.cos(np.radians(20))])
def test_a_tilt_that_only_the_sform_holds_counts_also_for_a_mask_drawn_on_the_qform(tmp_path, chest, step_mm):
    sform = chest[0].ijk_to_lps.copy()
    sform[1, 2] = 1.25 * np.tan(np.radians(20))
    qform = affine(np.diag([0.8, 0.8, step_mm]), sform[:3, 3])
    image = write(tmp_path / "tilted.nii", chest[0], sform=sform, qform=qform)
    case = read_case(image, to_sitk(Volume(chest[1].array_zyx, qform)))
    assert np.allclose(case.scan.ijk_to_lps, sform)
    assert np.allclose(case.outlines[0].mask.ijk_to_lps[:3, :3], sform[:3, :3])
    nodule = cut_nodule(case.scan, case.outlines[0], Margin())
    assert nodule.volume_mm3 == pytest.approx((chest[1].array_zyx == 1).sum() * VOXEL_MM3, rel=1e-5)


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_a_rounded_sform_is_not_interpolated_and_fits_an_exact_mask(tmp_path, chest, decimals):
    exact = TURN @ chest[0].ijk_to_lps
    image = write(tmp_path / "rounded.nii", chest[0], sform=exact.round(decimals))
    assert_measures_the_first_nodule(image, to_sitk(Volume(chest[1].array_zyx, exact)), chest)


def test_a_stale_pixdim_gives_way_to_the_sform_also_in_a_mask_that_inherited_it(tmp_path, chest):
    image = write(tmp_path / "stale.nii", chest[0], sform=chest[0].ijk_to_lps, pixdim=(1, 1, 1.25))
    assert_measures_the_first_nodule(image, save(tmp_path, *chest)[1], chest)
    drawn_in_itk = sitk.GetImageFromArray(chest[1].array_zyx)
    drawn_in_itk.CopyInformation(sitk.ReadImage(image))
    assert_measures_the_first_nodule(image, drawn_in_itk, chest)


@pytest.mark.parametrize("cropped", [False, True])
@pytest.mark.parametrize("drawn_on", ["sform", "qform"])
def test_where_the_forms_disagree_the_masks_grid_shows_which_it_was_drawn_on(tmp_path, chest, drawn_on, cropped):
    forms = {"qform": chest[0].ijk_to_lps, "sform": moved(chest[0].ijk_to_lps, np.array([3.4, 0, 0]))}
    mask = Volume(chest[1].array_zyx, forms[drawn_on])
    mask = mask.crop((slice(5, 22), slice(4, 30), slice(6, 34))) if cropped else mask
    assert_measures_the_first_nodule(write(tmp_path / "two.nii", chest[0], **forms), to_sitk(mask), chest)


def test_forms_that_leave_the_place_or_the_size_open_are_refused(tmp_path, chest):
    grid = chest[0].ijk_to_lps
    image = write(tmp_path / "two.nii", chest[0], qform=grid, sform=moved(grid, np.array([3, 0, 0])))
    with pytest.raises(InputError, match=r"sform and the qform .* different places"):
        read_case(image, to_sitk(chest[1].crop((slice(5, 22), slice(4, 30), slice(6, 34)))))
    with pytest.raises(InputError, match="two voxel sizes"):
        read_image(write(tmp_path / "sizes.nii", chest[0], qform=grid, sform=grid @ np.diag([1.2, 1.2, 1, 1])))
    with pytest.raises(InputError, match="no voxel spacing"):
        read_image(write(tmp_path / "none.nii", chest[0], pixdim=(0, 0, 0)))


def test_an_analyze_scan_fits_masks_that_itk_and_nibabel_made_from_it(tmp_path, chest, capfd):
    image = tmp_path / "ct.hdr"
    nib.AnalyzeImage(chest[0].array_zyx.T, np.diag([0.8, 0.8, 1.25, 1])).to_filename(image)
    nib.Nifti1Image(chest[1].array_zyx.T, nib.load(image).affine).to_filename(tmp_path / "mask.nii")
    for mask in (tmp_path / "mask.nii", to_sitk(Volume(chest[1].array_zyx, np.diag([0.8, 0.8, 1.25, 1])))):
        assert_measures_the_first_nodule(image, mask, chest)
    assert capfd.readouterr() == ("", "")
    image.with_suffix(".img").unlink()
    with pytest.raises(InputError, match=r"ct\.img, which is missing"):
        read_image(image)


@pytest.mark.parametrize("step", [1e-304, 1e200])
def test_a_step_that_only_nifti_2_can_hold_is_refused_in_words(tmp_path, chest, step):
    path = write(tmp_path / "ct.nii", chest[0], sform=chest[0].ijk_to_lps, kind=nib.Nifti2Image, srow_x=[step, 0, 0, 0])
    with pytest.raises(InputError, match="Save it again with the scan's geometry"):
        read_image(path)
