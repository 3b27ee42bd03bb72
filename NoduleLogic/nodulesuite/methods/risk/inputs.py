"""What RGGA-Net sees of a nodule: a patch at 1 mm and 56 features."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import numpy as np

from nodulesuite.errors import InputError
from nodulesuite.files import JsonObject
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.resampling import resample
from nodulesuite.imaging.tissue import rim_ijk, trimmed
from nodulesuite.imaging.volume import Array
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU, all_defined, extract
from nodulesuite.radiomics.names import names_of

FEATURE_SET = "rgga"
RGGA_56 = names_of(("original",), ("firstorder", "shape", "glcm"))
PAPER_PATCH_ZYX = (64, 128, 128)
TIGHT_PATCH_ZYX = (24, 24, 24)
# Features such as energy have long tails; one outlier must not swamp a distance or saturate the gate.
Z_LIMIT = 5.0


@dataclass(frozen=True, kw_only=True)
class Preprocessing:
    """`field` is the image that may reach the patch; the rest of the patch is air.

    ``patch``: all that fits, as in the paper. ``mask``: the nodule's own slices, and `rim_mm` round its bounding box
    in-plane, which even a tight crop holds, so that a crop and its scan look the same.

    With `trim`, the outline is first drawn in to the lesion's edge, so that a generous one gives the same inputs.
    """

    field: str = "mask"
    patch_zyx: tuple[int, ...] = TIGHT_PATCH_ZYX
    rim_mm: float = 2.5
    spacing_mm: float = 1.0
    clip_hu: tuple[int, ...] = (-1000, 400)
    bin_width: float = BIN_WIDTH_HU
    trim: bool = False

    def __post_init__(self) -> None:
        if self.field not in ("mask", "patch"):
            raise InputError(f"The field of view is '{self.field}'. Use mask or patch.")
        if len(self.patch_zyx) != 3 or not all(16 <= size <= 256 for size in self.patch_zyx):
            raise InputError(f"The patch is {self.patch_zyx}. Give depth, height and width, each from 16 to 256.")

    @classmethod
    def from_json(cls, fields: JsonObject) -> "Preprocessing":
        values: JsonObject = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        return cls(**values)

    @property
    def margin(self) -> Margin:
        return Margin(mm=self.rim_mm if self.field == "mask" else max(self.patch_zyx) * self.spacing_mm / 2)

    def margin_ijk(self, spacing_mm: Array) -> Array:
        if self.field == "mask":
            return rim_ijk(spacing_mm, self.rim_mm)
        return np.asarray(np.ceil(np.array(self.patch_zyx[::-1]) * self.spacing_mm / 2 / spacing_mm - 1e-4), int)

    def prepare(self, nodule: Nodule) -> tuple[Array, dict[str, float]]:
        """The patch in whole HU, centred on the centroid, and the features."""
        if self.trim:
            # A faint or thin lesion may leave too little for the features. It is then taken as drawn.
            with suppress(InputError):
                return self._prepare(trimmed(nodule))
        return self._prepare(nodule)

    def _prepare(self, nodule: Nodule) -> tuple[Array, dict[str, float]]:
        cut = nodule.with_margin(self.margin_ijk(nodule.hu.spacing_mm))
        low, high = self.clip_hu
        clipped = replace(cut.hu, array_zyx=cut.hu.array_zyx.clip(low, high))
        image, mask_zyx = resample(clipped, cut.mask_zyx, spacing_mm=self.spacing_mm, order=3)
        if not mask_zyx.any():
            raise InputError("The outline is too thin to hold a voxel at 1 mm. Outline the whole nodule.")
        image = replace(image, array_zyx=np.rint(image.array_zyx.clip(low, high)).astype(np.int16))
        features = all_defined(extract(image, mask_zyx, RGGA_56, bin_width=self.bin_width))

        start = np.floor(np.argwhere(mask_zyx).mean(axis=0) + 1 + 1e-6).astype(int) - np.array(self.patch_zyx) // 2
        patch = np.full(self.patch_zyx, low, np.int16)
        first, stop = np.maximum(start, 0), np.minimum(start + self.patch_zyx, mask_zyx.shape)
        patch[tuple(map(slice, first - start, stop - start))] = image.array_zyx[tuple(map(slice, first, stop))]
        return patch, features

    def scaled(self, patches_hu: Array) -> Array:
        """A stack of patches as the network's input: one channel, from 0 to 1."""
        low, high = self.clip_hu
        return np.asarray((patches_hu[:, None].astype(np.float32) - low) / (high - low), np.float32)


@dataclass(frozen=True)
class Scaling:
    """The training set's mean and standard deviation of each feature, in the order of `RGGA_56`.

    The features at the positions in `unused` are held at the mean, so that neither the network nor the graph sees them.
    """

    mean: list[float]
    deviation: list[float]
    limit: float = Z_LIMIT
    unused: Sequence[int] = ()

    @classmethod
    def fit(cls, features: Array, unused: Sequence[int] = ()) -> "Scaling":
        deviation = features.std(axis=0)
        return cls(features.mean(axis=0).tolist(), np.where(deviation > 1e-12, deviation, 1).tolist(), unused=unused)

    def to_json(self) -> JsonObject:
        """Without `unused` if that is empty, so that earlier releases can open the model."""
        return {name: value for name, value in asdict(self).items() if value}

    def __call__(self, features: Array) -> Array:
        standardised = np.asarray(((features - self.mean) / self.deviation).clip(-self.limit, self.limit), np.float32)
        standardised[..., list(self.unused)] = 0
        return standardised
