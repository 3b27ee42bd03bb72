"""The fields that we use of a NIfTI-1, NIfTI-2 or Analyze header.

nibabel decodes these too, and the tests hold us to it, but importing it takes as long as reading a whole scan.
"""

from typing import Any, Literal

import numpy as np

from nodulesuite.imaging.volume import Array, affine

NIFTI_1_BYTES, NIFTI_2_BYTES = 348, 540
# A header's fields by name. One of Analyze has no `sform_code`.
Header = dict[str, Any]

# Each field's place in bytes, and its type.
_ANALYZE = {
    "sizeof_hdr": (0, "i4"),
    "dim": (40, "8i2"),
    "vox_units": (56, "S4"),
    "datatype": (70, "i2"),
    "pixdim": (76, "8f4"),
    "vox_offset": (108, "f4"),
    "scl_slope": (112, "f4"),
    "scl_inter": (116, "f4"),
    "descrip": (148, "S80"),
}
_NIFTI_1 = {
    **{name: field for name, field in _ANALYZE.items() if name != "vox_units"},
    "xyzt_units": (123, "u1"),
    "qform_code": (252, "i2"),
    "sform_code": (254, "i2"),
    "quatern": (256, "3f4"),
    "qoffset": (268, "3f4"),
    "srow": (280, "12f4"),
}
_NIFTI_2 = {
    "sizeof_hdr": (0, "i4"),
    "datatype": (12, "i2"),
    "dim": (16, "8i8"),
    "pixdim": (104, "8f8"),
    "vox_offset": (168, "i8"),
    "scl_slope": (176, "f8"),
    "scl_inter": (184, "f8"),
    "descrip": (240, "S80"),
    "qform_code": (344, "i4"),
    "sform_code": (348, "i4"),
    "quatern": (352, "3f8"),
    "qoffset": (376, "3f8"),
    "srow": (400, "12f8"),
    "xyzt_units": (500, "i4"),
}
_ANALYZE_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 32: "c8", 64: "f8", 128: "u1,u1,u1"}
_NIFTI_TYPES = {
    **_ANALYZE_TYPES,
    256: "i1",
    512: "u2",
    768: "u4",
    1024: "i8",
    1280: "u8",
    1792: "c16",
    2304: "u1,u1,u1,u1",
}


def decode_header(start: bytes) -> Header | None:
    """None unless the bytes start with a whole header. Its `voxel_type` is void if we know none by its code."""
    order: Literal["<", ">"]
    for order in ("<", ">"):
        length = int(np.frombuffer(start[:4].ljust(4), f"{order}i4")[0])
        if length not in (NIFTI_1_BYTES, NIFTI_2_BYTES) or len(start) < length:
            continue
        layout = _NIFTI_2 if length == NIFTI_2_BYTES else _NIFTI_1 if start[344:347] in (b"n+1", b"ni1") else _ANALYZE
        header: Header = {
            name: np.frombuffer(start, np.dtype(kind).newbyteorder(order), 1, place)[0]
            for name, (place, kind) in layout.items()
        }
        types = _ANALYZE_TYPES if layout is _ANALYZE else _NIFTI_TYPES
        return header | {"voxel_type": np.dtype(types.get(int(header["datatype"]), "V")).newbyteorder(order)}
    return None


def sform_of(header: Header) -> Array:
    return np.vstack([header["srow"].reshape(3, 4).astype(float), (0, 0, 0, 1)])


def qform_of(header: Header) -> Array:
    """Negative voxel sizes and a quaternion that is too long are put right, as in the standard's own library."""
    stored = header["quatern"]
    unit = stored.astype(float) / max(1.0, float(np.linalg.norm(stored.astype(float))))
    b, c, d = unit.astype(stored.dtype).astype(np.longdouble)
    # Within the rounding of the other three parts, the first is 0: half a turn.
    rest = 1 - (b * b + c * c + d * d)
    a = np.sqrt(rest) if rest >= 3 * np.finfo(stored.dtype).eps else 0
    cross = np.array([[0, -d, c], [d, 0, -b], [-c, b, 0]])
    rotation = np.eye(3) + 2 * (a * cross + cross @ cross) / (a * a + b * b + c * c + d * d)
    steps = np.abs(header["pixdim"][1:4]) * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
    # Adding 0 turns -0 into 0, which is written differently.
    return affine(rotation * steps + 0, header["qoffset"])


def centred_form_of(header: Header) -> Array:
    """Where nibabel puts a file that has neither form: round the origin, with i to the left."""
    steps = header["pixdim"][1:4].astype(float) * (-1, 1, 1)
    return affine(np.diag(steps), -(header["dim"][1:4] - 1) / 2 * steps)
