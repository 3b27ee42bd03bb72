"""NIfTI-1, NIfTI-2 and Analyze files.

ITK is not used for these: it turns NaN into 0, cannot read a tilted scan or NIfTI-2, and takes the voxels of
``mask.nii.gz`` from a ``mask.nii`` beside it.
"""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.image_file import ImageFile, check_size, complex_numbers
from nodulesuite.imaging.formats.integrity import CHUNK_BYTES, REMEDY, Payload, check_present
from nodulesuite.imaging.formats.nifti_geometry import geometry_of
from nodulesuite.imaging.formats.nifti_header import NIFTI_2_BYTES, Header, decode_header
from nodulesuite.imaging.volume import Array, Volume


def is_nifti(path: Path) -> bool:
    return path.name.lower().endswith((".nii", ".nii.gz", ".hdr", ".img"))


def header_and_voxel_files(path: Path) -> tuple[Path, Path]:
    """One and the same file, except for a pair of ``.hdr`` and ``.img``."""
    if path.suffix.lower() == ".hdr":
        return path, _beside(path, ".img", ".IMG", ".img.gz")
    if path.suffix.lower() == ".img":
        return _beside(path, ".hdr", ".HDR"), path
    return path, path


def read_nifti(path: Path) -> ImageFile:
    header = _read_header(path)
    try:
        size = _size_of(header, path.name)
        ijk_to_lps, other_readings = geometry_of(header, path.name)
        stored, used = _read_voxels(path, header, size)
    except InputError:
        # Damaged compressed data can inflate to a header that seems to have another fault. Then the damage is named.
        payload_of(header_and_voxel_files(path)[0]).start(CHUNK_BYTES)
        raise
    slope, intercept = float(header["scl_slope"]), float(header["scl_inter"])
    if not math.isfinite(intercept):
        intercept = 0.0
    is_oriented = "sform_code" in header and bool(header["sform_code"] > 0 or header["qform_code"] > 0)
    image = ImageFile(path.name, [Volume(stored, ijk_to_lps)], {}, other_readings, states_orientation=is_oriented)
    # A slope of 0 or NaN says that the values are not scaled.
    if slope == 0 or not math.isfinite(slope) or (slope, intercept) == (1, 0):
        return replace(image, used_slices=used)
    volume = Volume(_scaled(stored, slope, intercept), ijk_to_lps)
    step = 0.0 if stored.dtype.kind == "f" else abs(slope)
    return replace(image, layers=[volume], value_step=step)


def extents_mm(path: Path) -> list[float]:
    """From the header alone."""
    header = _read_header(path)
    steps_mm = np.linalg.norm(geometry_of(header, path.name)[0][:3, :3], axis=0)
    return [float(mm) for mm in steps_mm * _size_of(header, path.name)]


def _beside(path: Path, *suffixes: str) -> Path:
    candidates = [path.with_suffix(suffix) for suffix in suffixes]
    return next((one for one in candidates if one.is_file()), candidates[0])


def payload_of(path: Path) -> Payload:
    # The first voxel of an .img file can look like the mark of gzip.
    with path.open("rb") as stream:
        return Payload(path, compressed=path.suffix.lower() != ".img" and stream.read(2) == b"\x1f\x8b")


def _read_header(path: Path) -> Header:
    header_file = header_and_voxel_files(path)[0]
    check_present(header_file, path, "header")
    if header := decode_header(payload_of(header_file).start(NIFTI_2_BYTES)):
        return header
    raise InputError(f"{path.name} cannot be read: it is truncated, corrupt, or not a NIfTI file. {REMEDY}")


def _size_of(header: Header, name: str) -> tuple[int, ...]:
    count, *lengths = header["dim"].tolist()
    if not 1 <= count <= len(lengths) or min(lengths[: min(count, 3)]) < 1:
        raise InputError(f"{name} is corrupt: its header gives no valid number of voxels. {REMEDY}")
    size = tuple(max(length, 1) for length in lengths[:count])
    check_size(name, size)
    return size[:3]


def _voxel_type(header: Header, name: str) -> np.dtype[Any]:
    dtype: np.dtype[Any] = header["voxel_type"]
    if dtype.kind == "c":
        raise complex_numbers(name)
    if dtype.names:
        raise InputError(f"{name} has {len(dtype.names)} values a voxel (RGB or 4D). Use a 3D CT and a 3D label map.")
    if dtype.kind not in "iuf":
        raise InputError(f"{name} has a type of voxel that cannot be read. Save it with integers or floats.")
    return dtype


def _read_voxels(path: Path, header: Header, size: tuple[int, ...]) -> tuple[Array, slice]:
    header_file, voxel_file = header_and_voxel_files(path)
    check_present(voxel_file, path, "voxels")
    payload, dtype = payload_of(voxel_file), _voxel_type(header, path.name)
    # In a single file the header is followed by four bytes that announce extensions.
    earliest = int(header["sizeof_hdr"]) + 4 if voxel_file == header_file else 0
    offset = max(int(np.nan_to_num(header["vox_offset"])), earliest)
    return payload.voxels(dtype, size[::-1], offset)


def _scaled(stored: Array, slope: float, intercept: float) -> Array:
    """Computed in double precision, one slice at a time to save memory."""
    values = np.empty(stored.shape, np.float64 if stored.dtype == np.float64 else np.float32)
    with np.errstate(over="ignore"):
        for k, plane in enumerate(stored):
            values[k] = plane.astype(float) * slope + intercept
    return values
