"""Where the voxels of a NIfTI or Analyze file lie.

A NIfTI header says so up to three times: in the sform, a full matrix; in the qform, which cannot hold a gantry's tilt;
and in pixdim, the voxel size alone. The first of these that it has counts, as in nibabel. ITK often takes another.
"""

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.image_file import OtherReadings
from nodulesuite.imaging.formats.nifti_header import Header, centred_form_of, qform_of, sform_of
from nodulesuite.imaging.formats.tilted_copies import slice_normal, with_table_step
from nodulesuite.imaging.formats.units import mm_per_unit
from nodulesuite.imaging.volume import RAS_TO_LPS, Array, affine

SCANNER_CODE = 1
# How dcm2niix begins the description of a CT. Nothing else shows that a tilted sform is one of its own.
DCM2NIIX_MARK = b"Time="
UNIT_BY_CODE = {1: "m", 2: "mm", 3: "um"}
# Two matrices that differ by no more than this share of a voxel, in a step or in the origin, say the same.
SAME_STEP, SAME_ORIGIN = 0.01, 0.1


def geometry_of(header: Header, name: str) -> tuple[Array, OtherReadings]:
    """The matrix from voxels to LPS in mm."""
    pixdim = header["pixdim"][1:4].astype(float)
    if "sform_code" in header:
        mm = mm_per_unit(UNIT_BY_CODE.get(int(header["xyzt_units"]) & 7, ""), name)
        sform, qform = _sform(header, name), _qform(header)
    else:
        unit = header["vox_units"].split(b"\0")[0].decode("latin-1")
        # Many programs leave arbitrary bytes in this field of an Analyze header.
        mm = mm_per_unit(unit, name) if unit.rstrip(".") in ("cm", "um") else 1.0
        sform = qform = None

    are_as_likely, as_written, is_tilt_corrected = False, None, False
    if sform is not None:
        _check_not_bare(sform, np.abs(pixdim), name)
        meant = _unrounded(sform, np.abs(pixdim))
        others = [sform, _with_steps(sform, np.abs(pixdim)), qform]
        # Every program takes an sform that is marked as the scanner's.
        if qform is not None and header["sform_code"] != SCANNER_CODE and not _agree(sform, qform):
            _check_one_voxel_size(sform, qform, name)
            are_as_likely = True
        if header["descrip"].startswith(DCM2NIIX_MARK):
            mended = with_table_step(sform, qform, float(pixdim[2]))
            if not np.array_equal(mended, sform):
                meant, as_written = mended, sform
            else:
                # Only the files that dcm2niix has resampled have 0, not 1, in the unused dimensions.
                is_tilt_corrected = header["dim"][4] == 0 and 0.5 < abs(slice_normal(sform)[2]) < 1 - 1e-6
    elif qform is not None:
        meant, others = qform, []
    elif "sform_code" in header and np.all(pixdim == 1):
        raise InputError(
            f"{name} seems to have lost its header: it has neither sform nor qform, and the voxel spacing of 1 mm "
            "that a bare array gets. Save it again with the scan's geometry (the affine in nibabel)."
        )
    elif _is_sound(np.diag([*pixdim, 1.0])):
        # ITK starts such a file at zero, and nibabel centres it.
        meant, others = RAS_TO_LPS @ np.diag([*pixdim, 1.0]), [centred_form_of(header)]
    else:
        raise InputError(
            f"The header of {name} gives no voxel spacing: it has no sform, and pixdim is 0 or not a number. "
            "Save it again with the scan's geometry."
        )
    to_lps = np.diag([mm, mm, mm, 1.0]) @ RAS_TO_LPS
    differing = [one for one in others if one is not None and _is_sound(one) and not np.allclose(one, meant, 0, 1e-5)]
    grids = tuple(to_lps @ one for one in differing)
    written_lps = None if as_written is None else to_lps @ as_written
    return to_lps @ meant, OtherReadings(grids, are_as_likely, written_lps, bool(is_tilt_corrected))


def _sform(header: Header, name: str) -> Array | None:
    if header["sform_code"] <= 0:
        return None
    sform = sform_of(header)
    if _is_sound(sform):
        return sform
    if _qform(header) is None:
        raise InputError(
            f"The header of {name} has an sform with a voxel spacing of 0 or not a number, and no qform. "
            "Save it again with the scan's geometry."
        )
    return None


def _check_not_bare(sform: Array, pixdim: Array, name: str) -> None:
    """Scripts often save an array under the unit matrix and then set its voxel size, which leaves the sform alone."""
    is_bare = np.array_equal(np.abs(sform), np.eye(4))
    if is_bare and _is_sound(np.diag([*pixdim, 1.0])) and not np.allclose(pixdim, 1, rtol=0, atol=SAME_STEP):
        by_pixdim = " x ".join(f"{step:.4g}" for step in pixdim)
        raise InputError(
            f"The header of {name} gives two voxel sizes: {by_pixdim} in pixdim, and 1 x 1 x 1 in its sform, which is "
            "the unit matrix. Save it with the true size in its affine; set_zooms in nibabel does not change that."
        )


def _qform(header: Header) -> Array | None:
    if header["qform_code"] <= 0 or not np.isfinite([*header["quatern"], *header["pixdim"][1:4]]).all():
        return None
    qform = qform_of(header)
    return qform if _is_sound(qform) else None


def _is_sound(matrix: Array) -> bool:
    """NIfTI-2 can hold numbers whose squares are 0 or infinite, so the steps are checked too."""
    with np.errstate(all="ignore"):
        steps = _steps(matrix)
        return bool(np.isfinite([*matrix.flat, *steps]).all() and steps.all() and np.linalg.det(matrix) != 0)


def _steps(matrix: Array) -> Array:
    return np.asarray(np.linalg.norm(matrix[:3, :3], axis=0))


def _with_steps(matrix: Array, steps: Array) -> Array:
    return affine(matrix[:3, :3] / _steps(matrix) * np.nan_to_num(steps, posinf=0), matrix[:3, 3])


def _unrounded(sform: Array, pixdim: Array) -> Array:
    """The rectangular grid with steps of `pixdim` from which the sform differs only by rounding; else the sform."""
    axes = sform[:3, :3]
    directions = axes / _steps(sform)
    if not np.allclose(directions.T @ directions, np.eye(3), rtol=0, atol=1e-6):
        left, _, right = np.linalg.svd(directions)
        directions = left @ right
    rounding = 6e-3 if np.allclose(axes, axes.round(2), rtol=0, atol=1e-6) else 1e-3
    exact = _with_steps(affine(directions, sform[:3, 3]), pixdim)
    # The second limit matters for a header in metres.
    return exact if np.abs(exact - sform).max() <= min(rounding, 2 * SAME_STEP * _steps(sform).min()) else sform


def _agree(sform: Array, qform: Array) -> bool:
    """Whether the qform says as much of what the sform says as it can."""
    voxel = _steps(sform).min()
    same_origin = np.abs(sform - qform)[:3, 3].max() <= SAME_ORIGIN * voxel
    directions = sform[:3, :3] / _steps(sform)
    is_sheared = not np.allclose(directions.T @ directions, np.eye(3), atol=2 * SAME_STEP)
    same_axes = np.abs(sform - qform)[:3, :3].max() <= SAME_STEP * voxel
    return bool(same_origin and (same_axes or (is_sheared and _same_voxel_size(sform, qform))))


def _same_voxel_size(sform: Array, qform: Array) -> bool:
    """For a tilted scan, pixdim holds either the table's step or the distance between the slices' planes."""
    upright = np.abs(np.diag(np.linalg.qr(sform[:3, :3])[1]))
    return any(np.allclose(steps, _steps(qform), rtol=SAME_STEP, atol=0) for steps in (_steps(sform), upright))


def _check_one_voxel_size(sform: Array, qform: Array, name: str) -> None:
    """Either the qform is from before a resampling, or the sform fits the patient to a template of another size."""
    if not _same_voxel_size(sform, qform):
        by_sform, by_qform = (" x ".join(f"{step:.4g}" for step in _steps(form)) for form in (sform, qform))
        raise InputError(
            f"The header of {name} gives two voxel sizes: {by_sform} in its sform and {by_qform} in its qform. "
            "Set both to the true one, or convert the scan from DICOM again."
        )
