"""How a model's radiomics features are computed, as its folder records it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from nodulesuite.core.feature_set import NAMED_SETS, FeatureSet, parameter_file_set
from nodulesuite.errors import InputError
from nodulesuite.files import JsonObject
from nodulesuite.imaging.limits import WHOLE_SCAN_FROM_MM
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.radiomics.extraction import needs_surroundings
from nodulesuite.radiomics.names import POINTWISE
from nodulesuite.radiomics.parameters import ParameterFile

# Whether the image reaches as far round a nodule as the filters read, in the words of ``model.json``.
WHOLE, CROPPED = "whole", "cropped"
OTHER_SURROUNDINGS = {
    CROPPED: "too little image round it for the filters",
    WHOLE: "its filtered features were learned on tight crops, and this image is not one",
}


@dataclass(frozen=True)
class Definition:
    """The `settings` of the set called `name` or, if that is empty, the content of a parameter file."""

    name: str
    settings: JsonObject

    @classmethod
    def of(cls, feature_set: FeatureSet) -> "Definition":
        name = next((name for name, one in NAMED_SETS.items() if one is feature_set), "")
        return cls(name, json.loads(json.dumps(feature_set.settings())))

    @property
    def title(self) -> str:
        return f"the feature set '{self.name}'" if self.name else "a PyRadiomics parameter file"

    @property
    def margin(self) -> Margin:
        """It is known without PyRadiomics, which Slicer's own process may lack."""
        return self.feature_set.margin if self.name else ParameterFile.margin

    @cached_property
    def feature_set(self) -> FeatureSet:
        if not self.name:
            return parameter_file_set(ParameterFile.stored(self.settings, "The model's parameter file"))
        if self.name not in NAMED_SETS or Definition.of(NAMED_SETS[self.name]) != self:
            raise InputError(
                f"The model needs {self.title} with settings that this release does not have. Update NoduleSuite, or "
                "train the model again."
            )
        return NAMED_SETS[self.name]

    def depends_on_surroundings(self, names: Sequence[str]) -> bool:
        """Whether any of these features changes when the image is cropped close to the nodule."""
        if not self.name and self.settings["setting"].get("normalize"):
            return True
        return self.feature_set.filter_margin != Margin() and any(map(needs_surroundings, names))

    def surroundings(self, nodule: Nodule) -> str:
        is_whole = nodule.has_margin(self.feature_set.filter_margin.in_voxels(nodule.hu.spacing_mm))
        if self._scales_by_scan and nodule.scan:
            is_whole &= sorted(nodule.scan.size_ijk * nodule.scan.spacing_mm)[-2] >= WHOLE_SCAN_FROM_MM
        return WHOLE if is_whole else CROPPED

    @property
    def _scales_by_scan(self) -> bool:
        """Whether a parameter file scales the voxels by a statistic of all the image."""
        if self.name:
            return False
        filters = {name.casefold() for name in self.settings["imageType"]}
        return bool(self.settings["setting"].get("normalize")) or not filters.isdisjoint(POINTWISE)
