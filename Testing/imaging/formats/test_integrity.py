"""Our own reading of headers and voxels, against nibabel's, ITK's and zlib's."""

import gzip
import subprocess
import sys
import zlib

import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation
from support import save

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats import integrity, itk
from nodulesuite.imaging.formats.nifti_header import centred_form_of, decode_header, qform_of, sform_of
from nodulesuite.imaging.volume import affine


@pytest.mark.parametrize("kind", [nib.Nifti1Header, nib.Nifti2Header, nib.Spm2AnalyzeHeader])
def test_a_header_says_what_nibabel_reads_in_it(kind):
    rng = np.random.default_rng(0)
    turns = [*Rotation.create_group("O").as_matrix(), *Rotation.from_quat(rng.normal(size=(24, 4))).as_matrix()]
    for turn in turns:
        header = kind(endianness=rng.choice(["<", ">"]))
        header.set_data_shape(rng.integers(1, 600, 3))
        is_nifti = "sform_code" in header
        header.set_data_dtype(rng.choice(["u1", "i2", "i4", "f4", "f8", *(["i1", "u2", "u4", "i8", "u8"] * is_nifti)]))
        header["vox_offset"], header["scl_slope"], header["scl_inter"], header["descrip"] = 560, 1.5, -3, b"Time=1"
        matrix = affine(turn * rng.uniform(0.3, 3, 3) * (1, 1, rng.choice([-1, 1])), rng.normal(0, 99, 3))
        if is_nifti:
            header.set_qform(matrix, 1)
            header.set_sform(matrix, 2)
            header.set_xyzt_units("micron")
        ours = decode_header(header.binaryblock)
        assert all(np.array_equal(ours[name], header[name]) for name in ours if name in header)
        assert ours["voxel_type"] == header.get_data_dtype()
        assert np.array_equal(centred_form_of(ours), header.get_base_affine())
        if is_nifti:
            assert np.array_equal(sform_of(ours), header.get_sform())
            assert qform_of(ours) == pytest.approx(header.get_qform(), abs=1e-14)


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
@pytest.mark.parametrize("compressed", [False, True])
def test_plain_voxels_are_what_itk_reads_without_its_reading_them(tmp_path, monkeypatch, name, compressed):
    rng = np.random.default_rng(1)
    for dtype, layers in [("u1", ()), ("u1", (3,)), ("i2", ()), ("u4", ()), ("f4", (2,)), ("f8", ())]:
        image = sitk.GetImageFromArray(rng.uniform(0, 99, (4, 5, 6, *layers)).astype(dtype), isVector=bool(layers))
        image.SetDirection(Rotation.from_quat(rng.normal(size=4)).as_matrix().ravel())
        image.SetSpacing(rng.uniform(0.3, 3, 3))
        image.SetOrigin(rng.normal(0, 99, 3))
        image.SetMetaData("Segment0_Name", "a b")
        sitk.WriteImage(image, tmp_path / name, compressed)
        expected = itk.from_sitk(sitk.ReadImage(tmp_path / name), name)
        with monkeypatch.context() as patch:
            patch.delattr(itk, "read_sitk")
            found = itk.read_with_itk(tmp_path / name)
        assert found.fields == {key: text for key, text in expected.fields.items() if "ITK_original" not in key}
        for ours, theirs in zip(found.layers, expected.layers, strict=True):
            np.testing.assert_array_equal(ours.array_zyx, theirs.array_zyx, strict=True)
            assert np.array_equal(ours.ijk_to_lps, theirs.ijk_to_lps)


@pytest.mark.parametrize(
    ("name", "lines", "order", "before"),
    [
        ("a.nrrd", "endian: big\nspacings: 1 2 3", ">", b""),
        ("a.nrrd", "endian: little\nspacings: 1 -2 3", "<", b""),
        ("a.nrrd", "endian: little\nspacings: 1 2 3\nbyte skip: 4", "<", b"skip"),
        ("a.mha", "ElementSpacing = 1 -2 3\nBinaryDataByteOrderMSB = False", "<", b""),
        ("a.mha", "ElementSpacing = 1 2 3\nBinaryDataByteOrderMSB = True", ">", b""),
        ("a.mha", "ElementSpacing = 1 2 3\nElementByteOrderMSB = True", ">", b""),
    ],
)
def test_rare_layouts_are_read_as_itk_reads_them(tmp_path, name, lines, order, before):
    nrrd = f"NRRD0004\ntype: short\ndimension: 3\nsizes: 3 4 5\nencoding: raw\n{lines}\n\n"
    mha = f"NDims = 3\nDimSize = 3 4 5\nBinaryData = True\n{lines}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    header = nrrd if name == "a.nrrd" else mha
    (tmp_path / name).write_bytes(header.encode() + before + np.arange(60, dtype=f"{order}i2").tobytes())
    (found,), (expected,) = (
        itk.read_with_itk(tmp_path / name).layers,
        itk.from_sitk(sitk.ReadImage(tmp_path / name), name).layers,
    )
    assert found.array_zyx.ravel().tolist() == list(range(60))
    assert np.array_equal(found.ijk_to_lps, expected.ijk_to_lps)


@pytest.mark.parametrize("stated", ["none", "too small", "true"])
@pytest.mark.parametrize(
    ("lines", "dtype"),
    [
        ("ElementType = MET_SHORT", "<i2"),
        ("BinaryDataByteOrderMSB = True\nElementType = MET_SHORT", ">i2"),
        ("ElementType = MET_LONG", "<i4"),
    ],
)
def test_a_compressed_metaimage_without_its_true_size_is_read_right_or_refused(tmp_path, stated, lines, dtype):
    packed = zlib.compress(np.arange(60, dtype=dtype).tobytes())
    size = {"none": "", "too small": "CompressedDataSize = 20\n", "true": f"CompressedDataSize = {len(packed)}\n"}
    header = f"NDims = 3\nDimSize = 3 4 5\nElementSpacing = 1 2 3\nBinaryData = True\nCompressedData = True\n{lines}\n"
    path = tmp_path / "a.mha"
    path.write_bytes(f"{header}{size[stated]}ElementDataFile = LOCAL\n".encode() + packed + b"\n")
    if "LONG" in lines and stated != "true":
        with pytest.raises(InputError, match="true CompressedDataSize"):
            itk.read_with_itk(path)
    else:
        assert itk.read_with_itk(path).layers[0].array_zyx.ravel().tolist() == list(range(60))


@pytest.mark.parametrize("library", [zlib, integrity.zlib])
def test_either_library_finds_the_used_slices_and_any_damage(tmp_path, monkeypatch, library):
    monkeypatch.setattr(integrity, "zlib", library)
    voxels = np.zeros((60, 512, 256), ">i2")
    voxels[20, 5, 5], voxels[30, 7, 7] = 256, -3
    data = b"header" + voxels.tobytes()
    packed = gzip.compress(data[:999], 1) + gzip.compress(data[999:], 1)
    payload = integrity.Payload(tmp_path / "a.gz", compressed=True)
    payload.path.write_bytes(packed)
    found, used = payload.voxels(voxels.dtype, voxels.shape, 6)
    assert np.array_equal(found, voxels)
    assert 0 < used.start <= 20 < 30 < used.stop < 60
    for damaged in (packed[:-3], packed[:-8] + bytes(4) + packed[-4:]):
        payload.path.write_bytes(damaged)
        with pytest.raises(InputError, match="truncated or corrupt"):
            payload.voxels(voxels.dtype, voxels.shape, 6)


def test_nifti_needs_no_dicom_library(tmp_path, chest):
    code = (
        "import sys, pathlib; from nodulesuite.imaging.formats.reading import read_case;"
        "read_case(*map(pathlib.Path, sys.argv[1:])); assert not {'nibabel', 'pydicom'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, *save(tmp_path, *chest)], check=True)


@pytest.mark.parametrize(
    ("lines", "dtype", "refusal"),
    [
        ("CompressedData = 1", "<i2", None),
        ("CompressedData = 1", "<i4", "holds 240 bytes of voxels where its header describes 120"),
        ("CompressedData = True", "<i4", "holds 240 bytes of voxels where its header describes 120"),
        (
            "CompressedData = True\nBinaryDataByteOrderMSB = False\nElementByteOrderMSB = True",
            ">i2",
            "both byte orders",
        ),
    ],
)
def test_a_header_that_misdescribes_its_voxels_is_refused(tmp_path, lines, dtype, refusal):
    packed = zlib.compress(np.arange(60, dtype=dtype).tobytes())
    header = f"NDims = 3\nDimSize = 3 4 5\nElementSpacing = 1 2 3\nBinaryData = True\n{lines}\n"
    header += f"CompressedDataSize = {len(packed)}\nElementType = MET_SHORT\nElementDataFile = LOCAL\n"
    (path := tmp_path / "a.mha").write_bytes(header.encode() + packed)
    if refusal:
        with pytest.raises(InputError, match=refusal):
            itk.read_with_itk(path)
    else:
        assert itk.read_with_itk(path).layers[0].array_zyx.ravel().tolist() == list(range(60))
