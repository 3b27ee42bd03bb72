"""A stored habitat classifier, run with onnxruntime."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.runtime import run_classifier
from nodulesuite.files import JsonObject
from nodulesuite.imaging.findings import scanner_key
from nodulesuite.imaging.volume import Array
from nodulesuite.methods.habitat.combat import Combat
from nodulesuite.methods.habitat.mapping import HABITATS, WHOLE, region_names

MISSING = "_missing"
OLD_COMBAT = (
    "The habitat model comes from release 0.1.0, whose scanner correction removes part of the disease where scanners "
    "saw different mixes of cases. Train it again."
)


@dataclass(frozen=True)
class Transform:
    """From the `stable` features to the classifier's `inputs`: ComBat, the median for what is missing, then z-scores.

    An input called ``<region>_missing`` says whether that region was too small to have features.
    """

    stable: list[str]
    combat: Combat | None
    inputs: list[str]
    median: list[float]
    mean: list[float]
    deviation: list[float]

    def __call__(self, features: Array, scanners: Array) -> Array:
        """`features` has the columns of `stable`. Those of a scanner that ComBat does not know stay as they are."""
        columns = candidate_columns(harmonised(features, scanners, self.combat), self.stable)
        chosen = np.column_stack([columns[name] for name in self.inputs])
        return np.asarray((np.where(np.isnan(chosen), self.median, chosen) - self.mean) / self.deviation, np.float32)

    def check(self) -> None:
        """Raises ValueError unless its parts fit each other, which NumPy would otherwise hide by broadcasting."""
        features = {name for region in (WHOLE, *HABITATS) for name in region_names(region)}
        offered = {*self.stable, *(region + MISSING for region in regions_of(self.stable))}
        if strange := [*(set(self.stable) - features), *(set(self.inputs) - offered)]:
            raise ValueError(f"'{strange[0]}' is none of its features")
        if {len(self.median), len(self.mean), len(self.deviation)} != {len(self.inputs)}:
            raise ValueError("it needs one median, mean and deviation for each input")
        if combat := self.combat:
            pairs = [(combat.mean, combat.deviation), *combat.scanners.values(), *combat.classes.values()]
            if {len(values) for pair in pairs for values in pair} != {len(self.stable)}:
                raise ValueError("each part of its combat needs one number for each stable feature")

    def to_json(self) -> JsonObject:
        return vars(self) | {"combat": self.combat.to_json() if self.combat else None}

    @classmethod
    def from_json(cls, fields: JsonObject) -> "Transform":
        return cls(**{**fields, "combat": Combat.from_json(fields["combat"]) if fields["combat"] else None})


def harmonised(features: Array, scanners: Array, combat: Combat | None) -> Array:
    """The features after ComBat. Those of a scanner that it does not know stay as they are."""
    result = features.copy()
    if combat:
        for name in set(scanners.tolist()) & set(combat.scanners):
            result[scanners == name] = combat.apply(features[scanners == name], name)
    return result


def regions_of(names: list[str]) -> list[str]:
    """The regions that these features are of, such as ``habitat1``."""
    return list(dict.fromkeys(name.split("_")[0] for name in names))


def candidate_columns(features: Array, names: list[str]) -> dict[str, Array]:
    """The features by name, and for each region a column that is 1 where it was too small to have any."""
    columns = dict(zip(names, features.T, strict=True))
    for region in regions_of(names):
        own = [n for n, name in enumerate(names) if name.startswith(f"{region}_")]
        columns[region + MISSING] = np.isnan(features[:, own]).all(axis=1).astype(float)
    return columns


class HabitatPredictor:
    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        with folder.reading(Path(__file__).parent):
            self.radius_mm = float(folder.model.preprocessing["radius_mm"])
            self.transform = Transform.from_json(folder.model.parameters["transform"])
            self.regions = regions_of(self.transform.stable)
            self.transform.check()

    @property
    def has_old_combat(self) -> bool:
        return self.transform.combat is not None and not self.transform.combat.classes

    def unknown_scanner(self, scanner: str) -> str:
        """Why a harmonised model cannot speak about this scanner; empty if it can."""
        combat = self.transform.combat
        if combat is None or scanner_key(scanner) in combat.scanners:
            return ""
        if not scanner:
            return "no scanner is given, and the model corrects for it"
        return f"the model has no correction for the scanner '{scanner}' (see 'nodulesuite harmonise')"

    def scanner_notes(self, scanner: str) -> list[str]:
        """A model that learned from one scanner has no correction, and has never met another."""
        if self.has_old_combat:
            return [OLD_COMBAT]
        only = self.folder.model.training.get("only_scanner")
        if not only or scanner_key(scanner) == scanner_key(only):
            return []
        return [f"The habitat model was trained on one scanner, '{only}', and this scan is not known to be from it."]

    def probabilities(self, inputs: Array) -> Array:
        """Rows x classes, from transformed features."""
        return run_classifier(self.folder, inputs)


def scanner_card(transform: Transform) -> dict[str, str]:
    """What a model's card says of its correction for scanners, if it has one."""
    if transform.combat is None:
        return {}
    return {"Scanners": f"Harmonised by ComBat for: {', '.join(transform.combat.scanners)}. Others are out of scope."}
