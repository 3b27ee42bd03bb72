"""Features by the user's own PyRadiomics parameter file."""

import importlib
import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk

from NoduleLogic.errors import InputError
from NoduleLogic.features.cache import Features, remembered
from NoduleLogic.features.lbp import lbp_3d
from NoduleLogic.features.library import as_image, as_number, radiomics, radiomics_version
from NoduleLogic.imaging.nodule import Margin, Nodule
from NoduleLogic.imaging.volume import Array

MIN_MARGIN_VOXELS = 10
# B-spline interpolation of fewer slices returns garbage, and the LoG filter refuses them.
MIN_DEPTH = 4
LBP_DEFAULTS = {"lbp3DLevels": 2, "lbp3DIcosphereRadius": 1, "lbp3DIcosphereSubdivision": 1}
# The mask is always one label on the image's own grid.
FIXED = {"label": 1, "label_channel": 0, "additionalInfo": False, "preCrop": False}


class ParameterFile:
    """A checked parameter file. It holds only plain data, so it can be sent to other processes."""

    def __init__(self, path: Path) -> None:
        try:
            extractor = _extractor(str(path))
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{path.name} is not a valid PyRadiomics parameter file: {error}") from error
        self.parameters: dict[str, Any] = json.loads(
            json.dumps(
                {
                    "setting": extractor.settings | FIXED,
                    "imageType": extractor.enabledImagetypes,
                    "featureClass": extractor.enabledFeatures,
                }
            )
        )
        settings, filters = self.parameters["setting"], self.parameters["imageType"]
        if settings.get("normalize"):
            raise InputError(
                f"{path.name} sets 'normalize', which would depend on how a scan is cropped. CT needs none: remove it."
            )
        if "LBP3D" in filters and any((settings | filters["LBP3D"]).get(k, v) != v for k, v in LBP_DEFAULTS.items()):
            raise InputError(
                f"{path.name} changes the LBP3D settings, and only their defaults are supported. Remove them."
            )
        sigmas = (settings | filters.get("LoG", {})).get("sigma", []) if "LoG" in filters else []
        spacing = max(settings.get("resampledPixelSpacing") or [0])
        self.margin = Margin(
            mm=max(4 * max(sigmas, default=0), (settings["padDistance"] + 2) * spacing), voxels=MIN_MARGIN_VOXELS
        )
        self.reads_surroundings = bool(spacing) or set(filters) != {"Original"}
        self.names = self._names(path, max([*sigmas, spacing, 1.0]))

    def extract(self, nodule: Nodule) -> Features:
        """None for a feature that is undefined, or whose filter cannot run on so little image."""
        cut = nodule.with_margin(self.margin.in_voxels(nodule.hu.spacing_mm))
        hu, mask, spacing = cut.hu.array_zyx, cut.mask_zyx, cut.hu.spacing_mm
        key = (
            hu.tobytes(),
            mask.tobytes(),
            hu.shape,
            spacing.tolist(),
            self.parameters,
            radiomics_version(),
            np.__version__,
        )
        try:
            found = remembered(lambda: self._compute(hu, mask, spacing), *key)
        except ValueError as error:
            raise InputError(
                f"PyRadiomics refused this outline under the parameter file's settings: {error}"
            ) from error
        return {name: found.get(name) for name in self.names}

    def _names(self, path: Path, step_mm: float) -> list[str]:
        """PyRadiomics only tells what it computes by computing it, so it is given a noisy cube."""
        mask = np.pad(np.ones((8, 8, 8), bool), 6)
        low, high = np.clip([*(self.parameters["setting"].get("resegmentRange") or [-300]), 100][:2], -1000, 1000)
        hu = np.random.default_rng(0).uniform(min(low, high), max(low + 50, high), mask.shape).astype(np.int16)
        try:
            return list(self._compute(hu, mask, np.full(3, step_mm)))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path.name} gives no features even for a test cube ({error}). Check its values."
            ) from error

    def _compute(self, hu_zyx: Array, mask_zyx: Array, spacing_mm: Array) -> Features:
        extractor = _extractor()
        extractor.settings = dict(self.parameters["setting"])
        extractor.enabledImagetypes = dict(self.parameters["imageType"])
        extractor.enabledFeatures = self.parameters["featureClass"]
        pattern = extractor.enabledImagetypes.pop("LBP3D", None)
        if extractor.settings.get("resampledPixelSpacing") or "LoG" in extractor.enabledImagetypes:
            extra = [(MIN_DEPTH // 2,) * 2 if size < MIN_DEPTH else (0, 0) for size in hu_zyx.shape]
            hu_zyx, mask_zyx = np.pad(hu_zyx, extra, "edge"), np.pad(mask_zyx, extra)
        image, mask = as_image(hu_zyx, spacing_mm), as_image(mask_zyx, spacing_mm)
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", RuntimeWarning)
            found = dict(extractor.execute(image, mask))
            if pattern is not None:
                found |= _pattern_features(extractor, image, mask, extractor.settings | pattern)
        return {name: as_number(value) for name, value in found.items()}


def _pattern_features(extractor: Any, image: sitk.Image, mask: sitk.Image, settings: dict[str, Any]) -> dict[str, Any]:
    image, mask = extractor.loadImage(image, mask, None, **settings)
    if settings.get("resegmentRange") is not None:
        mask = radiomics().imageoperations.resegmentMask(image, mask, **settings)
    found: dict[str, Any] = {}
    for name, values in lbp_3d(sitk.GetArrayFromImage(image), sitk.GetArrayFromImage(mask) == 1).items():
        filtered = sitk.GetImageFromArray(values)
        filtered.CopyInformation(image)
        found |= extractor.computeFeatures(filtered, mask, name, **settings)
    return found


def _extractor(*parameter_file: str) -> Any:
    radiomics()
    return importlib.import_module("radiomics.featureextractor").RadiomicsFeatureExtractor(*parameter_file)
