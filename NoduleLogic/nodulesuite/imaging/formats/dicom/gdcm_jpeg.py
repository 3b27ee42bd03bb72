"""Decoding lossless and 12-bit JPEG with the GDCM in SimpleITK, since pydicom's own plug-in is under the GPL."""

import os
import re
import threading
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom import uid
from pydicom.encaps import encapsulate

from nodulesuite.descriptors import STANDARD_ERROR, redirected
from nodulesuite.imaging.formats.plain_paths import plain_folder
from nodulesuite.imaging.volume import Array

LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
END_OF_JPEG = b"\xff\xd9"
DAMAGE = re.compile(rb"Corrupt JPEG data|Premature end of JPEG")
# Some encoders leave up to a word of padding before the end marker.
PADDING = re.compile(rb"Corrupt JPEG data: [1-8] extraneous bytes before marker 0xd9\s*")
# All threads share the standard error.
_listening = threading.Lock()


def decoded_by_gdcm(stream: bytes, tags: pydicom.Dataset) -> Array:
    """GDCM reads only files. It gets one that holds the frame alone, so that it rescales and interprets nothing."""
    if END_OF_JPEG not in stream.rstrip(b"\0")[-16:]:
        raise EOFError
    bare = pydicom.Dataset()
    bare.SOPClassUID, bare.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.PYDICOM_IMPLEMENTATION_UID
    bare.Rows, bare.Columns, bare.SamplesPerPixel = tags.Rows, tags.Columns, 1
    bare.BitsAllocated, bare.BitsStored, bare.HighBit = tags.BitsAllocated, tags.BitsStored, tags.BitsStored - 1
    if tags.file_meta.TransferSyntaxUID in LOSSY_JPEG:
        # Otherwise GDCM tries its 16-bit decoder first, which prints a complaint.
        bare.BitsAllocated, bare.BitsStored, bare.HighBit = 12, 12, 11
    bare.PhotometricInterpretation, bare.PixelRepresentation = "MONOCHROME2", 0
    bare.add(pydicom.DataElement("PixelData", "OB", encapsulate([stream]), is_undefined_length=True))
    bare.file_meta = pydicom.FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = tags.file_meta.TransferSyntaxUID
    with plain_folder() as folder:
        bare.save_as(folder / "frame.dcm", enforce_file_format=True)
        values = _read_if_sound(folder / "frame.dcm")
    # Shifting up and down again drops the unused bits, and spreads the sign of a signed value.
    unused = 8 * values.itemsize - tags.BitsStored
    kind = "i" if tags.PixelRepresentation else "u"
    return np.asarray((values << unused).view(f"{kind}{values.itemsize}") >> unused)


def _read_if_sound(path: Path) -> Array:
    """GDCM makes up pixels for a damaged stream and reports no error. The only sign is what its libjpeg prints."""
    log = path.with_suffix(".log")
    with _listening, redirected(STANDARD_ERROR, log):
        image = sitk.ReadImage(str(path), imageIO="GDCMImageIO")
    printed = PADDING.sub(b"", log.read_bytes())
    if DAMAGE.search(printed):
        raise ValueError(printed.decode(errors="replace"))
    if printed:
        os.write(STANDARD_ERROR, printed)
    return np.asarray(sitk.GetArrayFromImage(image)[0])
