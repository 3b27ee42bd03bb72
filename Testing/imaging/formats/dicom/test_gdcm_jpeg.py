"""GDCM reports no error for a damaged JPEG stream, so we must notice it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.encaps import generate_frames

from nodulesuite.imaging.formats.dicom.gdcm_jpeg import END_OF_JPEG, decoded_by_gdcm

NOISE = np.random.default_rng(0).normal(1000, 60, (128, 128)).astype(np.uint16)


@pytest.fixture
def lossless(tmp_path):
    """The stream of `NOISE` without its end marker, and the file's tags."""
    writer = sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.SetCompressor("JPEG")
    writer.Execute(sitk.GetImageFromArray(NOISE), str(tmp_path / "a.dcm"), True, -1)
    tags = pydicom.dcmread(tmp_path / "a.dcm")
    stream = next(generate_frames(tags.PixelData, number_of_frames=1))
    return stream[: stream.rindex(END_OF_JPEG)], tags


@pytest.mark.parametrize(("before", "after"), [(0, 0), (0, 512), (1, 1), (8, 0)])
def test_padding_round_the_end_marker_is_no_damage(lossless, capfd, before, after):
    stream, tags = lossless
    assert np.array_equal(decoded_by_gdcm(stream + bytes(before) + END_OF_JPEG + bytes(after), tags), NOISE)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("filling", [b"", bytes(1024)], ids=["lost", "zeroed"])
@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
@pytest.mark.parametrize("bits", [12, 16])
def test_a_lost_or_zeroed_block_is_noticed(lossless, capfd, filling, share, bits):
    stream, tags = lossless
    tags.BitsStored, start = bits, int(share * len(stream))
    with pytest.raises(ValueError, match="Corrupt JPEG"):
        decoded_by_gdcm(stream[:start] + filling + stream[start + 1024 :] + END_OF_JPEG, tags)
    assert capfd.readouterr().err == ""


def test_threads_do_not_take_each_others_damage(lossless):
    stream, tags = lossless
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(decoded_by_gdcm, part + END_OF_JPEG, tags) for part in [stream, stream[:2000]] * 20]
    assert [job.exception() is None for job in jobs] == [True, False] * 20
