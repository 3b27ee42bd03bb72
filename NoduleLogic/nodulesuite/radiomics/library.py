"""Loading PyRadiomics, and converting to and from what it works with."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import SimpleITK as sitk

from nodulesuite.imaging.volume import Array
from nodulesuite.logs import silenced
from nodulesuite.optional import require_radiomics


@cache
def radiomics() -> Any:
    require_radiomics()
    import radiomics as library
    import radiomics.imageoperations

    return library


@contextmanager
def quiet_radiomics() -> Iterator[None]:
    """PyRadiomics warns about every GLCM, and about faults that we check and report in the nodule's own row."""
    # Importing it sets its logger's level, so that comes first.
    radiomics()
    with silenced("radiomics", "pykwalify"), warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        # pykwalify loads the checks of a parameter file in this old way.
        warnings.filterwarnings("ignore", r"the load_module\(\) method", DeprecationWarning)
        yield


def radiomics_version() -> str:
    return str(radiomics().__version__)


def as_image(array_zyx: Array, spacing_mm: Array) -> sitk.Image:
    """With no origin or direction: features ignore them, and PyRadiomics refuses their rounding errors."""
    image = sitk.GetImageFromArray(np.ascontiguousarray(array_zyx, np.uint8 if array_zyx.dtype == bool else None))
    image.SetSpacing(spacing_mm.tolist())
    return image


def as_number(value: Any) -> float | None:
    """A feature as a finite real number, else None. Eigenvalues may come back complex with no imaginary part."""
    number = complex(np.asarray(value).item())
    return number.real if math.isfinite(number.real) and abs(number.imag) <= 1e-9 * max(1, abs(number.real)) else None
