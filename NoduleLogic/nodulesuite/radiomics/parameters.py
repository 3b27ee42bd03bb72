"""Features by the user's own PyRadiomics parameter file, which means what it means in PyRadiomics.

PyRadiomics is given the scan as it was stored: its extent, axis order and voxel type all change resampled, filtered
or normalised values.
"""

import importlib
import importlib.util
import json
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from nodulesuite.errors import InputError
from nodulesuite.files import JsonObject, digest
from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.stacks import WHOLE_SERIES, stack_round
from nodulesuite.imaging.volume import Volume, affine, bounding_box, marked_ijk
from nodulesuite.optional import require_radiomics
from nodulesuite.radiomics.cache import Features, remembered
from nodulesuite.radiomics.lbp import lbp_3d
from nodulesuite.radiomics.library import as_number, quiet_radiomics, radiomics, radiomics_version

# The mask is always one label on the image's own grid.
FIXED = {"label": 1, "label_channel": 0, "additionalInfo": False}
# These filters read only nearby voxels. Over `LOCAL_REACH` voxels even the spline behind LBP-3D dies away.
LOCAL_FILTERS = {"Original", "Wavelet", "Gradient", "LBP3D"}
LOCAL_REACH = 32
# These decide whether an outline gives features, but not what they are called.
OF_OUTLINE = {"resegmentRange": None, "minimumROISize": None, "minimumROIDimensions": 1, "resampledPixelSpacing": None}
log = logging.getLogger(__name__)


class ParameterFile:
    """A checked parameter file. It holds only plain data, so it can be sent to other processes."""

    margin = Margin(whole_scan=True)

    @classmethod
    def read(cls, path: Path) -> "ParameterFile":
        return cls(str(path), path.name)

    @classmethod
    def stored(cls, parameters: JsonObject, title: str) -> "ParameterFile":
        """From the `parameters` of another, which are checked as a file's would be. Messages call it `title`."""
        # The schema of PyRadiomics does not allow None, although that is the default of several settings.
        given = {name: value for name, value in parameters["setting"].items() if value is not None}
        return cls(parameters | {"setting": given}, title)

    def __init__(self, source: str | JsonObject, title: str) -> None:
        require_radiomics()
        try:
            extractor = _extractor(source)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{title} is not a valid PyRadiomics parameter file: {error}") from error
        self.parameters: JsonObject = json.loads(
            json.dumps(
                {
                    "setting": extractor.settings | FIXED,
                    "imageType": extractor.enabledImagetypes,
                    "featureClass": extractor.enabledFeatures,
                }
            )
        )
        settings, filters = self.parameters["setting"], self.parameters["imageType"]
        if len(settings["resampledPixelSpacing"] or "xyz") != 3:
            raise InputError(f"resampledPixelSpacing in {title} needs three numbers. Give 0 to keep an axis.")
        if "LBP2D" in filters and not importlib.util.find_spec("skimage"):
            log.warning("PyRadiomics skips LBP2D without scikit-image. Install that to get those features.")
        self.reads_surroundings = bool(settings["resampledPixelSpacing"]) or set(filters) != {"Original"}
        self.names = self._names(title)

    def definition(self, name: str) -> str:
        """Stands for the settings that a feature's values depend on. Which other features are enabled is not one."""
        image = name.casefold().replace("-", "")
        kinds = [kind for kind in self.parameters["imageType"] if image.startswith(kind.casefold())]
        # A feature of SquareRoot also begins with Square, and one of Logarithm with LoG.
        own = self.parameters["imageType"][max(kinds, key=len)] if kinds else self.parameters["imageType"]
        return f"parameter file {digest(self.parameters['setting'], own)[:8]}"

    def extract(self, nodule: Nodule) -> Features:
        """None for a feature that is undefined, or that PyRadiomics skips on this image or outline."""
        scan, mask = self._inputs(nodule)
        voxels, marked = scan.array_zyx, np.flatnonzero(mask.array_zyx)
        grid = [voxels.shape, str(voxels.dtype), scan.ijk_to_lps.tolist()]
        versions = [radiomics_version(), np.__version__, sitk.__version__]
        key = (voxels.tobytes(), marked.tobytes(), grid, self.parameters, versions)
        try:
            found = remembered(lambda: self._compute(scan, mask), *key)
        except ValueError as error:
            raise InputError(
                f"PyRadiomics refused this outline under the parameter file's settings: {error}"
            ) from error
        return {name: found.get(name) for name in self.names}

    def _inputs(self, nodule: Nodule) -> tuple[Volume, Volume]:
        """The stored scan and the mask on its grid, less what cannot change any value."""
        scan = nodule.scan
        assert scan is not None, "the nodule was not cut with this file's margin"
        marked_lps, reach = nodule.hu.to_lps(marked_ijk(nodule.mask_zyx)), self._reach()
        if reach is not None:
            scan = stack_round(scan, marked_lps, Margin(voxels=reach if self.reads_surroundings else 0))
        elif scan.stacks:
            raise InputError(
                "The series has a gap, or changes its slice interval, and the parameter file's settings read the "
                f"whole scan. {WHOLE_SERIES}"
            )
        indices_zyx = np.rint(scan.to_ijk(marked_lps)).astype(int).T[::-1]
        near = tuple(slice(max(int(axis.min()) - 1, 0), int(axis.max()) + 2) for axis in indices_zyx)
        mask = replace(scan, array_zyx=np.zeros(scan.array_zyx.shape, np.uint8))
        mask.array_zyx[near] = nodule.mask.sampled_on(scan.crop(near))
        if reach is None:
            return self._safe_for_splines(scan, mask)
        # The wavelet wraps round the image's edge, so near one it needs the far side too.
        box = tuple(
            slice(part.start - reach, part.stop + reach)
            if reach <= part.start < part.stop < size - reach
            else slice(0, size)
            for part, size in zip(near, scan.array_zyx.shape, strict=True)
        )
        return scan.crop(box), mask.crop(box)

    def _safe_for_splines(self, scan: Volume, mask: Volume) -> tuple[Volume, Volume]:
        """ITK's B-spline reads stray memory along an axis of two voxels, so PyRadiomics has no one value there.

        A third, mirrored voxel gives the spline that ITK means to give.
        """
        settings = self.parameters["setting"]
        if not settings["resampledPixelSpacing"] or settings["interpolator"] not in ("sitkBSpline", sitk.sitkBSpline):
            return scan, mask
        axes = zip(
            settings["resampledPixelSpacing"][::-1], mask.array_zyx.shape, bounding_box(mask.array_zyx), strict=True
        )
        # PyRadiomics does not resample an axis on which the outline is one voxel thick.
        extra = [(0, int(step > 0 and size == part.stop - part.start == 2)) for step, size, part in axes]
        if not np.any(extra):
            return scan, mask
        mirrored = replace(scan, array_zyx=np.pad(scan.array_zyx, extra, "reflect"))
        return mirrored, replace(mask, array_zyx=np.pad(mask.array_zyx, extra))

    def _reach(self) -> int | None:
        """How many voxels round the nodule can matter; None if all can."""
        settings, filters = self.parameters["setting"], self.parameters["imageType"]
        whole = any(settings.get(name) for name in ("normalize", "resampledPixelSpacing", "preCrop"))
        if whole or not set(filters) <= LOCAL_FILTERS:
            return None
        import pywt

        wavelet, pattern = (settings | filters.get(name, {}) for name in ("Wavelet", "LBP3D"))
        passes = wavelet.get("level", 1) + wavelet.get("start_level", 0)
        by_wavelet = passes * pywt.Wavelet(wavelet.get("wavelet", "coif1")).dec_len
        return int(max(by_wavelet, LOCAL_REACH + pattern.get("lbp3DIcosphereRadius", 1)))

    def _names(self, title: str) -> list[str]:
        """PyRadiomics only tells what it computes by computing it, so it is given a noisy cube, or one slice of it."""
        settings = self.parameters["setting"]
        mask = np.pad(np.ones((4, 4, 4), np.uint8), 4)
        if settings["force2D"]:
            np.moveaxis(mask, settings["force2Ddimension"], 0)[5:] = 0
        hu = np.random.default_rng(0).integers(-50, 50, mask.shape, np.int16)
        try:
            sigmas = (settings | self.parameters["imageType"].get("LoG", {})).get("sigma") or []
            grid = affine(np.eye(3) * max([1.0, *sigmas]), np.zeros(3))
            return list(self._compute(Volume(hu, grid), Volume(mask, grid), OF_OUTLINE))
        except (ValueError, TypeError) as error:
            raise InputError(f"{title} gives no features even for a test cube ({error}). Check its values.") from error

    def _compute(self, scan: Volume, outline: Volume, overruled: JsonObject | None = None) -> Features:
        extractor = _extractor()
        extractor.settings = self.parameters["setting"] | (overruled or {})
        extractor.enabledImagetypes = dict(self.parameters["imageType"])
        extractor.enabledFeatures = self.parameters["featureClass"]
        pattern = extractor.enabledImagetypes.pop("LBP3D", None)
        image, mask = to_sitk(scan), to_sitk(outline)
        with quiet_radiomics():
            found = dict(extractor.execute(image, mask))
            if pattern is not None:
                found |= _pattern_features(extractor, image, mask, extractor.settings | pattern)
        return {name: as_number(value) for name, value in found.items()}


def _pattern_features(extractor: Any, image: sitk.Image, mask: sitk.Image, settings: JsonObject) -> dict[str, object]:
    """As PyRadiomics would give them, if its own LBP-3D filter could run."""
    operations = radiomics().imageoperations
    image, mask = extractor.loadImage(image, mask, None, **extractor.settings)
    if extractor.settings.get("resegmentRange") is not None:
        mask = operations.resegmentMask(image, mask, **extractor.settings)
    box = operations.checkMask(image, mask, **extractor.settings)[0]
    maps = lbp_3d(
        sitk.GetArrayFromImage(image),
        sitk.GetArrayFromImage(mask) == 1,
        levels=settings.get("lbp3DLevels", 2),
        radius=settings.get("lbp3DIcosphereRadius", 1),
        subdivisions=settings.get("lbp3DIcosphereSubdivision", 1),
    )
    found: dict[str, object] = {}
    for name, values in maps.items():
        filtered = sitk.GetImageFromArray(values)
        filtered.CopyInformation(image)
        found |= extractor.computeFeatures(*operations.cropToTumorMask(filtered, mask, box), name, **settings)
    return found


def _extractor(*parameter_file: str | JsonObject) -> Any:
    with quiet_radiomics():
        return importlib.import_module("radiomics.featureextractor").RadiomicsFeatureExtractor(*parameter_file)
