import base64
import io
import os
import struct
import sys
import zlib
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
from dicom_files import dataset, edited, store, write_seg, write_series
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.dicom.headers import read_header
from nodulesuite.imaging.formats.dicom.pixels import stored_values
from nodulesuite.imaging.formats.dicom.series import read_series
from nodulesuite.imaging.formats.reading import read_case

RAMP = np.arange(64, dtype="<u2").reshape(8, 8) * 40
# The ramp as OpenJPH and libjpeg-turbo encode it, since none of our packages can.
HTJ2K = base64.b64decode(
    "/0//UQApQAAAAAAIAAAACAAAAAAAAAAAAAAACAAAAAgAAAAAAAAAAAABDwEB/1AACAACAAAACv9SAAwAAgABAAUEBEAB/1wAEyCIkJCQkJCQkJCQ"
    "kJCQiIiI/2QAFwABT3BlbkpQSCBWZXIgMC4yNi4zLv+QAAoAAAAAAFkAAf+TwAAmk/kFB3QAAADAABLAABMAbAGHdABm+wMHdADAABNAABOAMtkB"
    "AnQAnvXsAKNUAMAAKiAAFWCO4ziqcIJ1AH768ePnwEIB7LYA/9k="
)
JPEG_12_BIT = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB"
    "AQEBAQH/wQALDAAIAAgBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAADf/EABwQAAAGAwAAAAAAAAAAAAAAAAAKDSo3SFVmc//aAAgBAQAAPwAdfKTJ"
    "JxGbZ3EVJ46iP//Z"
)


def two_frames(path, syntax, stream, **tags):
    made = dataset(SOPClassUID=uid.CTImageStorage, SeriesInstanceUID="1.2")
    made.set_pixel_data(np.stack([RAMP, RAMP]), "MONOCHROME2", 12)
    made.update(tags)
    made.add(pydicom.DataElement("PixelData", "OB", encapsulate([stream] * 2), is_undefined_length=True))
    made.file_meta.TransferSyntaxUID = uid.RLELossless
    made.save_as(path, enforce_file_format=True)
    # pydicom does not write a syntax that it does not know.
    stated = syntax.encode() + b"\0" * (len(syntax) % 2)
    path.write_bytes(path.read_bytes().replace(b"\x14\0" + b"1.2.840.10008.1.2.5\0", bytes([len(stated), 0]) + stated))
    return read_header(path)


@pytest.mark.parametrize(
    ("syntax", "stream", "loss"),
    [
        (uid.HTJ2KLossless, HTJ2K, 0),
        (uid.JPEGExtended12Bit, JPEG_12_BIT, 2),
        ("1.2.840.10008.1.2.1.98", RAMP.tobytes(), 0),
        ("1.2.840.10008.1.2.8.1", zlib.compress(RAMP.tobytes(), wbits=-15), 0),
    ],
    ids=["HTJ2K", "12-bit JPEG", "encapsulated", "deflated frames"],
)
def test_frames_that_pydicom_has_no_decoder_for_are_decoded_quietly(tmp_path, capfd, syntax, stream, loss):
    values = stored_values(two_frames(tmp_path / "ct", syntax, stream))
    assert values.shape == (2, 8, 8)
    assert np.abs(values.astype(int) - RAMP).max() <= loss
    assert capfd.readouterr().err == ""


def test_twelve_signed_bits_keep_their_sign(tmp_path):
    values = stored_values(two_frames(tmp_path / "ct", uid.JPEGExtended12Bit, JPEG_12_BIT, PixelRepresentation=1))
    assert np.abs(values - np.where(RAMP < 2048, RAMP, RAMP.astype(int) - 4096)).max() <= 2


@pytest.mark.parametrize("noise", [0, 60], ids=["blank", "noisy"])
def test_jpeg_2000_is_read_unless_a_block_is_zeroed(tmp_path, noise):
    pixels = np.random.default_rng(0).normal(1000, noise, (512, 512)).astype(np.uint16)
    Image.fromarray(pixels).save(packed := io.BytesIO(), "JPEG2000", no_jp2=True)
    stream, tags = packed.getvalue(), {"Rows": 512, "Columns": 512, "BitsStored": 16, "HighBit": 15}
    sound = two_frames(tmp_path / "sound", uid.JPEG2000Lossless, stream + bytes(4096), **tags)
    assert np.array_equal(stored_values(sound)[1], pixels)
    if noise:
        zeroed = two_frames(tmp_path / "ct", uid.JPEG2000Lossless, stream[:8192] + bytes(4096) + stream[12288:], **tags)
        with pytest.raises(InputError, match="truncated or corrupt"):
            stored_values(zeroed)


@pytest.mark.filterwarnings("ignore:The decoded RLE segment")
@pytest.mark.parametrize("spare", [0, 2, 100])
def test_rle_that_decodes_to_too_many_pixels_is_damaged_unless_they_are_padding(tmp_path, spare):
    high, low = bytes([257 - 64, 3]), bytes([64 + min(spare, 2) - 1, *range(64 + min(spare, 2))])
    low = (bytes([257 - spare, 0]) if spare > 2 else b"") + low
    header = two_frames(tmp_path / "ct", uid.RLELossless, struct.pack("<3L52x", 2, 64, 66) + high + low)
    if spare > 2:
        with pytest.raises(InputError, match="truncated or corrupt"):
            stored_values(header)
    else:
        assert stored_values(header)[0].ravel().tolist() == list(range(768, 832))


def test_a_cut_stream_is_corrupt_but_an_unknown_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match="truncated or corrupt"):
        stored_values(two_frames(tmp_path / "ct", uid.JPEGExtended12Bit, JPEG_12_BIT[:-8]))
    with pytest.raises(InputError, match=r"cannot be read: MPEG2.*Export it uncompressed"):
        stored_values(two_frames(tmp_path / "ct", uid.MPEG2MPML, b"film"))


@pytest.mark.parametrize(
    "syntax",
    [
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.DeflatedExplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.ImplicitVRLittleEndian,
    ],
)
def test_slices_with_their_own_rescaling_give_the_same_hu_in_any_syntax(tmp_path, chest, syntax):
    scan = chest[0].crop(np.s_[12:16, 0:30, 0:31])
    for k, tags in enumerate(write_series(tmp_path / "plain", scan)):
        tags.RescaleSlope, tags.RescaleIntercept = 0.5, 100 * k
        stored = (2 * (scan.array_zyx[k] - 100 * k)).astype(np.int16)
        tags.set_pixel_data(stored, "MONOCHROME2", 16)
        if syntax.is_compressed:
            tags.compress(syntax)
        elif not syntax.is_little_endian:
            tags.PixelData = stored.astype(">i2").tobytes()
        tags.file_meta.TransferSyntaxUID = syntax
        pydicom.dcmwrite(tmp_path / "plain" / f"1-{k * 7 % 11}-k{k}", tags, enforce_file_format=True)
    assert np.array_equal(read_series(tmp_path / "plain", []).scan.array_zyx, scan.array_zyx)


def test_a_tilted_multi_frame_file_with_rescaling_by_frame_equals_its_slices(tmp_path, chest):
    scan = chest[0].crop(np.s_[12:18, 0:30, 0:31])
    slices = write_series(tmp_path / "ct", scan)
    for k, tags in enumerate(slices):
        tags.ImagePositionPatient[1] += 0.5 * k
        tags.RescaleIntercept = -k
        tags.set_pixel_data((scan.array_zyx[k] + k).astype(np.int16), "MONOCHROME2", 16)
    store(highdicom.legacy.LegacyConvertedEnhancedCTImage(slices[::-1], "1.2", 5, "1.3", 1), tmp_path / "one")
    read = read_series(tmp_path / "one", []).scan
    assert np.array_equal(read.array_zyx, scan.array_zyx)
    assert np.allclose(read.ijk_to_lps[:3, 2], (0, 0.5, 1.25))


@pytest.mark.parametrize("unit", ["frame", "row"])
def test_one_bit_frames_padded_to_bytes_do_not_drift(tmp_path, chest, unit):
    scan, labels = (one.crop(np.s_[0:30, 0:41, 0:43]) for one in chest)
    mask = labels.array_zyx == 1
    seg = write_seg(tmp_path / "seg", write_series(tmp_path / "ct", scan), mask[..., None], omit_empty_frames=False)
    with edited(seg) as tags:
        frames = tags.pixel_array.reshape(30, -1) if unit == "frame" else tags.pixel_array
        tags.PixelData = np.packbits(frames, axis=-1, bitorder="little").tobytes()
    assert np.array_equal(read_case(tmp_path / "ct", seg).outlines[0].mask.sampled_on(scan), mask)
    with edited(seg) as tags:
        tags.PixelData += bytes(8)
    with pytest.raises(InputError, match="unclear where each starts"):
        read_case(tmp_path / "ct", seg)


def test_padding_that_the_length_hides_is_noticed_from_the_scan(tmp_path, chest):
    mask = np.zeros((6, 21, 25), bool)
    mask[1:5, 8:13, 8:13] = True
    scan = replace(chest[0], array_zyx=np.where(mask, 0, -800))
    seg = write_seg(tmp_path / "seg", write_series(tmp_path / "ct", scan), mask[..., None])
    assert np.array_equal(read_case(tmp_path / "ct", seg).outlines[0].mask.sampled_on(scan), mask)
    with edited(seg) as tags:
        padded = np.packbits(tags.pixel_array.reshape(4, -1), axis=1, bitorder="little").tobytes()
        assert len(padded) == len(tags.PixelData)
        tags.PixelData = padded
    with pytest.raises(InputError, match="padded to whole bytes"):
        read_case(tmp_path / "ct", seg)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_jpeg_is_decoded_from_a_path_that_is_not_utf_8(tmp_path):
    header = two_frames(tmp_path / os.fsdecode(b"M\xfcller"), uid.JPEGExtended12Bit, JPEG_12_BIT)
    assert np.abs(stored_values(header).astype(int) - RAMP).max() <= 2
