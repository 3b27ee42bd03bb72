"""A set of radiomics features, as an analysis."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nodulesuite.core.analysis import Analysis, Outcome
from nodulesuite.core.columns import Cell, Column
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.radiomics.cache import Features
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU, NEEDED_VOXELS
from nodulesuite.radiomics.parameters import ParameterFile

SECONDS_PER_FEATURE = 0.00015
EDGE_NOTE = "There is too little image round it, so filtered features carry edge effects."
EDGE_EFFECTS = "too little image round them, so their filtered or resampled features carry edge effects"


@dataclass
class FeatureSet(Analysis):
    """`compute` gives the features in `names` from a nodule that was cut with `image_margin`.

    `filter_margin` is the real image without which filtered features carry edge effects.
    """

    recorded: Mapping[str, object]
    names: Sequence[str]
    image_margin: Margin
    compute: Callable[[Nodule], Features]
    filter_margin: Margin = Margin()
    scaled_by_crop: bool = False
    defined_by: Callable[[str], str] | None = None
    """Gives `definition`, where that is not the set's own name for all its features."""
    preprocessing: str = ""
    """A sentence, for a paper, on what is done to the image first."""
    needs_radiomics = True

    def definition(self, name: str) -> str:
        """A short text that is the same in two sets only if this feature has the same values in both."""
        return self.defined_by(name) if self.defined_by else str(self.recorded["set"])

    @property
    def columns(self) -> list[Column]:
        return feature_columns(self.names)

    @property
    def margin(self) -> Margin:
        return self.image_margin

    @property
    def seconds_per_nodule(self) -> float:
        return len(self.names) * SECONDS_PER_FEATURE

    def settings(self) -> dict[str, object]:
        return dict(self.recorded)

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        features = self.compute(nodule)
        outcome = Outcome(dict(features))
        if missing := [name for name, value in features.items() if value is None]:
            outcome.notes.append(f"{len(missing)} features are undefined and left blank: {listed(missing, 2)}.")
        if self.filter_margin != Margin() and not nodule.has_margin(self.filter_margin.in_voxels(nodule.hu.spacing_mm)):
            outcome.notes.append(EDGE_NOTE)
        if self.scaled_by_crop:
            outcome.notes.append(
                "Square, root, logarithm and exponential features are scaled by the crop, not the whole scan."
            )
        return outcome


# The methods' sets, by the name that ``--set`` takes. The registry enters them, so that no method imports another.
NAMED_SETS: dict[str, FeatureSet] = {}


def feature_columns(names: Sequence[str]) -> list[Column]:
    return [Column(name, "A radiomics feature, as PyRadiomics defines it.") for name in names]


def named_settings(name: str) -> dict[str, object]:
    """What ``run.json`` records of a set that has a name."""
    return {"set": name, "bin_width": BIN_WIDTH_HU}


def find_feature_set(name: str | Path) -> FeatureSet:
    """The set that ``--set`` means: one with that name, or else that of a parameter file."""
    if str(name) in NAMED_SETS:
        return NAMED_SETS[str(name)]
    if not Path(name).is_file():
        raise InputError(
            f"--set is '{name}'. Choose among {', '.join(NAMED_SETS)}, or give a PyRadiomics parameter file."
        )
    return parameter_file_set(ParameterFile.read(Path(name)))


def parameter_file_set(file: ParameterFile) -> FeatureSet:
    filter_margin = Margin(voxels=NEEDED_VOXELS) if file.reads_surroundings else Margin()
    return FeatureSet(file.parameters, file.names, file.margin, file.extract, filter_margin, defined_by=file.definition)
