"""Habitat maps and their table columns."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from NoduleLogic.habitat import mapping
from NoduleLogic.imaging.admission import HABITAT_NAMES, HABITAT_TAG, MIN_VOXELS, habitat_title
from NoduleLogic.imaging.nodule import Margin, Nodule
from NoduleLogic.imaging.segnrrd import SegmentStyle, header_fields
from NoduleLogic.models.analysis import Failure, Map, Outcome, attempt

# The paper's thickest slices.
THIN_UP_TO_MM = 1.5
STYLES = {
    number: SegmentStyle(habitat_title(number), mapping.COLOURS[number], {HABITAT_TAG: str(number)})
    for number in HABITAT_NAMES
}


@dataclass(frozen=True, kw_only=True)
class HabitatAnalysis:
    radius_mm: float = mapping.DEFAULT_RADIUS_MM
    with_features: bool = False
    with_moran_map: bool = False

    def __post_init__(self) -> None:
        mapping.check_radius(self.radius_mm)

    @property
    def margin(self) -> Margin:
        return mapping.MARGIN

    @property
    def needs_radiomics(self) -> bool:
        return self.with_features

    @property
    def columns(self) -> list[str]:
        columns = [f"habitat{n}_{what}" for what in ("fraction", "volume_mm3", "mean_hu") for n in HABITAT_NAMES]
        columns += ["habitat_map", *["moran_map"] * self.with_moran_map]
        if self.with_features:
            columns += [name for number in HABITAT_NAMES for name in mapping.region_names(f"habitat{number}")]
        return columns

    def describe(self) -> dict[str, Any]:
        return {"settings": asdict(self) | {"spacing_mm": mapping.SPACING_MM}}

    def run(self, nodules: Sequence[Nodule], wanted: Sequence[int]) -> list[Outcome | Failure]:
        return [attempt(self._analyse, nodules[index]) for index in wanted]

    def _analyse(self, nodule: Nodule) -> Outcome:
        habitats = mapping.map_habitats(nodule, radius_mm=self.radius_mm)
        if habitats.is_uniform:
            return Outcome(notes=["It has no habitats: all its voxels have the same value."])
        outcome = Outcome(notes=_image_notes(nodule))
        total = np.count_nonzero(habitats.labels_zyx)
        for number in HABITAT_NAMES:
            region, mask_zyx = f"habitat{number}", habitats.labels_zyx == number
            values = habitats.hu.array_zyx[mask_zyx]
            outcome.values |= {
                f"{region}_fraction": values.size / total,
                f"{region}_volume_mm3": values.size / total * nodule.volume_mm3,
                f"{region}_mean_hu": float(values.mean()) if values.size else None,
            }
            if self.with_features:
                outcome.values |= mapping.region_features(habitats.hu, mask_zyx, region)
                if values.size < MIN_VOXELS:
                    outcome.notes.append(f"Habitat {number} has {values.size} voxels, too few for features.")
        outcome.maps["habitat_map"] = Map(habitats.labels, ".seg.nrrd", header_fields(habitats.labels, STYLES))
        if self.with_moran_map:
            moran = replace(habitats.hu, array_zyx=habitats.moran_zyx.astype(np.float32))
            outcome.maps["moran_map"] = Map(moran, "-moran.nrrd")
        return outcome


def _image_notes(nodule: Nodule) -> list[str]:
    notes = []
    if round(nodule.slice_mm, 2) > THIN_UP_TO_MM:
        notes.append(f"On {nodule.slice_mm:.3g} mm slices, habitats mostly show partial volume.")
    if not nodule.has_margin(mapping.MARGIN.in_voxels(nodule.hu.spacing_mm)):
        notes.append("It touches the image's edge, where habitats rest on repeated voxels.")
    return notes
