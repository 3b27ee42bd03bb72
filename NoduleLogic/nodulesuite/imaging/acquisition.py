"""How a scan was taken, as far as its file says. Nothing here names a patient, a day or a place."""

from collections.abc import Sequence
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from nodulesuite.imaging.findings import Findings, parse_number
from nodulesuite.imaging.volume import Volume

if TYPE_CHECKING:
    from nodulesuite.imaging.formats.dicom.frames import Frame
    from nodulesuite.imaging.formats.reading import Case

# Each setting that is known, under one of the names below or `FROM_FINDINGS`, ``interval_mm`` or ``pixel_mm``.
Acquisition = dict[str, str | float]

WORDS = {"maker": "Manufacturer", "model": "ManufacturerModelName", "kernel": "ConvolutionKernel"}
# An enhanced CT file keeps the current under another keyword. Exposure is not read, since it is not in mAs on every
# scanner: a GE scan of LIDC-IDRI at 400 mA says 4684.
NUMBERS = {
    "kvp": ("KVP",),
    "current_ma": ("XRayTubeCurrent", "XRayTubeCurrentInmA"),
    "ctdi_mgy": ("CTDIvol",),
}
FROM_FINDINGS = {"contrast": "contrast", "thickness_mm": "slice_mm"}
# The dose changes smoothly along a scan, so this many of its slices give its median.
SAMPLED_SLICES = 25


def acquisition_settings(case: "Case") -> Acquisition:
    """Any file but DICOM has only its grid to tell, whose step between slices is an interval and not a thickness."""
    if not case.slices:
        return _of_grid(case.scan)
    return _of_slices(case.slices) | settings_among(case.findings)


def settings_among(findings: Findings) -> Acquisition:
    return {name: findings[finding] for name, finding in FROM_FINDINGS.items() if finding in findings}


def _of_grid(scan: Volume) -> Acquisition:
    """Slices lie across the one axis whose step differs from the others', or else across the body's long axis."""
    steps = scan.spacing_mm
    odd = [axis for axis in range(3) if np.isclose(steps, steps[axis], rtol=1e-3).sum() == 1]
    across = odd[0] if len(odd) == 1 else int(np.argmax(np.abs(scan.ijk_to_lps[2, :3]) / steps))
    return {
        "interval_mm": round(float(steps[across]), 3),
        "pixel_mm": round(float(np.delete(steps, across).mean()), 3),
    }


def _of_slices(slices: Sequence["Frame"]) -> Acquisition:
    """`slices` are in order of position."""
    first = slices[0]
    heights = np.array([frame.position for frame in slices]) @ first.normal
    settings: Acquisition = {
        "interval_mm": round(float(np.median(np.abs(np.diff(heights)))), 3),
        "pixel_mm": round(float(np.linalg.norm(first.pixel_steps, axis=1).mean()), 3),
    }
    sampled = slices[:: len(slices) // SAMPLED_SLICES + 1]
    for name, keyword in WORDS.items():
        if words := sorted({_text(frame, keyword) for frame in sampled} - {""}):
            settings[name] = " and ".join(words)
    for name, keywords in NUMBERS.items():
        numbers = [parse_number(_text(frame, keyword)) for frame in sampled for keyword in keywords]
        # Scanners and anonymisers write 0 for a value that they do not have.
        if known := [number for number in numbers if number is not None and number > 0]:
            settings[name] = median(known)
    return settings


def _text(frame: "Frame", keyword: str) -> str:
    """Blank also for a malformed value, since a scan can be analysed without it."""
    from pydicom.multival import MultiValue

    from nodulesuite.imaging.formats.dicom.headers import MALFORMED, quietly

    try:
        with quietly():
            value = frame.get(keyword)
    except MALFORMED:
        return ""
    if value is None:
        return ""
    parts = value if isinstance(value, MultiValue | list) else [value]
    return "/".join(" ".join(str(part).split()) for part in parts)
