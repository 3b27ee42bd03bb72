"""NRRD and MetaImage files and images in memory, through SimpleITK, which also writes every format."""

import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from nodulesuite.errors import InputError
from nodulesuite.files import replacing
from nodulesuite.imaging.formats import nifti
from nodulesuite.imaging.formats.image_file import ImageFile, OtherReadings, check_size, complex_numbers
from nodulesuite.imaging.formats.integrity import REMEDY, TRUSTED_BYTES, check_present
from nodulesuite.imaging.formats.plain_paths import plain_destination
from nodulesuite.imaging.formats.text_header import TextHeader
from nodulesuite.imaging.volume import Array, Volume, affine


def read_with_itk(path: Path) -> ImageFile:
    header = TextHeader.read(path)
    image = _read_plain(header) or from_sitk(read_sitk(path), path.name)
    header.check_voxel_size()
    header.check_byte_order()
    grid = header.in_mm(image.layers[0].ijk_to_lps)
    if (las_grid := header.las_grid()) is not None:
        image, grid = replace(image, other_readings=OtherReadings((grid,))), header.in_mm(las_grid)
    layers = [replace(layer, ijk_to_lps=grid) for layer in image.layers]
    return replace(image, layers=layers, states_orientation=header.states_orientation)


def _read_plain(header: TextHeader) -> ImageFile | None:
    """ITK reads only the header, since it would inflate the voxels again after our check, and then copy them.

    None for the rare layouts that only ITK can read.
    """
    name, payload, order = header.path.name, header.payload, header.plain_byte_order
    with _reader_of(header) as reader:
        size, layers = reader.GetSize(), reader.GetNumberOfComponents()
        check_size(name, size)
        if payload is None or order is None or len(size) != 3:
            return None
        sample = sitk.Image([1, 1, 1], reader.GetPixelID(), layers)
        dtype = sitk.GetArrayViewFromImage(sample).dtype
        if dtype.kind == "c":
            raise complex_numbers(name)
        array, used = payload.voxels(dtype.newbyteorder(order), (*size[::-1], layers))
        # These refuse a geometry as reading the image would, which also moves a spacing's sign into the direction.
        signs = np.where(np.less(reader.GetSpacing(), 0), -1, 1)
        sample.SetSpacing((signs * reader.GetSpacing()).tolist())
        sample.SetDirection((signs * np.reshape(reader.GetDirection(), (3, 3))).ravel().tolist())
        sample.SetOrigin(reader.GetOrigin())
        fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    return ImageFile(name, _layers(array, sample), fields, used_slices=used)


def read_sitk(path: Path) -> sitk.Image:
    """An undamaged NRRD or MetaImage file as SimpleITK reads it, in the units of its header."""
    header = TextHeader.read(path)
    with _reader_of(header) as reader, ThreadPoolExecutor(1) as pool:
        check_size(path.name, reader.GetSize())
        sample = sitk.Image([1, 1, 1], reader.GetPixelID(), reader.GetNumberOfComponents())
        needed = math.prod(reader.GetSize()) * sitk.GetArrayViewFromImage(sample).nbytes
        check = pool.submit(header.check_complete, needed)
        if needed > TRUSTED_BYTES:
            check.result()
        try:
            return reader.Execute()
        finally:
            check.result()


@contextmanager
def _reader_of(header: TextHeader) -> Iterator[sitk.ImageFileReader]:
    """A reader that has read the header. ITK's errors within the block become ours."""
    check_present(header.data_file, header.path, "voxels")
    reader = sitk.ImageFileReader()
    try:
        with header.path_for_itk() as name:
            reader.SetFileName(name)
            reader.ReadImageInformation()
            yield reader
    except RuntimeError as error:
        if "Zero-valued spacing" in str(error):
            raise InputError(
                f"The header of {header.path.name} gives a voxel spacing of 0. Save it again with the scan's geometry."
            ) from None
        raise InputError(
            f"{header.path.name} cannot be read: it is truncated, corrupt, or not an NRRD or MetaImage file "
            f"with a sound geometry ({_reason(error)}). {REMEDY}"
        ) from error


def from_sitk(image: sitk.Image, name: str) -> ImageFile:
    """`name` stands for the image in messages."""
    size, fields = image.GetSize(), {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    check_size(name, size)
    if "label" in image.GetPixelIDTypeAsString():
        # Reading the voxels of a run-length label map aborts the process.
        image = sitk.LabelMapToLabel(image)
    if image.GetDimension() == 4:
        image = image[:, :, :, 0]
    array = sitk.GetArrayFromImage(image).reshape(*size[2::-1], -1)
    if array.dtype.kind == "c":
        raise complex_numbers(name)
    return ImageFile(name, _layers(array, image), fields)


def _layers(array_zyxl: Array, grid: sitk.Image) -> list[Volume]:
    axes = np.reshape(grid.GetDirection(), (3, 3)) * grid.GetSpacing()
    ijk_to_lps = affine(axes, np.array(grid.GetOrigin()))
    return [Volume(array_zyxl[..., layer], ijk_to_lps) for layer in range(array_zyxl.shape[-1])]


def extents_mm(path: Path) -> list[float]:
    """From the header alone."""
    header = TextHeader.read(path)
    with _reader_of(header) as reader:
        check_size(path.name, reader.GetSize())
        extents = np.multiply(reader.GetSize(), reader.GetSpacing())[:3]
    return [float(mm) for mm in np.diag(header.in_mm(np.diag([*extents, 1.0])))[:3]]


def _reason(error: RuntimeError) -> str:
    return str(error).strip().splitlines()[-1].split("ERROR: ")[-1][-120:]


def to_sitk(volume: Volume, fields: Mapping[str, str] | None = None) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(volume.array_zyx))
    axes = volume.ijk_to_lps[:3, :3]
    lengths = np.linalg.norm(axes, axis=0)
    image.SetSpacing(lengths.tolist())
    image.SetDirection((axes / lengths).ravel().tolist())
    image.SetOrigin(volume.ijk_to_lps[:3, 3].tolist())
    for key, value in (fields or {}).items():
        image.SetMetaData(key, value)
    return image


def write_image(path: Path, volume: Volume, fields: Mapping[str, str] | None = None) -> None:
    image = to_sitk(volume, fields)
    with replacing(path) as scratch, plain_destination(scratch) as plain:
        try:
            sitk.WriteImage(image, str(plain), useCompression=True, compressionLevel=1)
            # ITK reports no error when the disk fills up while it flushes.
            written = nifti.payload_of(plain) if nifti.is_nifti(plain) else TextHeader.read(plain)
            written.check_complete(volume.array_zyx.nbytes)
        except (RuntimeError, InputError) as error:
            raise OSError(f"{path} could not be written; the disk may be full") from error
