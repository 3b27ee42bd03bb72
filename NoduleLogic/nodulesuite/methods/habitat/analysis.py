"""Habitat maps, their table columns and, with a model, each class's probability."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.core.analysis import OUT_OF_SCOPE, Map, Outcome
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.feature_set import feature_columns
from nodulesuite.core.folder import ModelSummary
from nodulesuite.core.options import option
from nodulesuite.core.results import NoduleResult
from nodulesuite.errors import InputError
from nodulesuite.imaging.admission import MIN_VOXELS
from nodulesuite.imaging.findings import scanner_key
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.methods.habitat import columns, mapping
from nodulesuite.methods.habitat.columns import probability_column
from nodulesuite.methods.habitat.mapping import HABITATS, HabitatMap
from nodulesuite.methods.habitat.perturbation import dice_by_label, perturbed
from nodulesuite.methods.habitat.predictor import OLD_COMBAT, HabitatPredictor
from nodulesuite.reports.document import Block, Paragraph, Swatch, Table, Text
from nodulesuite.reports.sections import ReportedAnalysis

# The paper's thickest slices.
THIN_UP_TO_MM = 1.5


@dataclass(kw_only=True)
class HabitatAnalysis(ReportedAnalysis):
    habitat_radius: float | None = option(
        None,
        "the neighbourhood of Moran's I (default 1.8, or the habitat model's own)",
        metavar="MM",
        title="Neighbours within",
        tooltip="The neighbourhood of Local Moran's I. 1.8 mm takes in a voxel's 26 neighbours.",
        unit="mm",
        initial=mapping.DEFAULT_RADIUS_MM,
        limits=mapping.RADIUS_LIMITS_MM,
        recorded_as="radius_mm",
    )
    habitat_features: bool = option(
        False,
        "add 107 features for each habitat",
        title="Add 107 features for each habitat",
        tooltip="They appear in the table node and in the export.",
        recorded_as="with_features",
    )
    moran_map: bool = option(
        False,
        "also save the map of Local Moran's I",
        title="Add the map of Local Moran's I",
        tooltip="One volume for each nodule, in the habitats folder.",
        recorded_as="with_moran_map",
    )
    habitat_stability: bool = option(
        False,
        "add each habitat's Dice after perturbation",
        title="Add each habitat's stability",
        tooltip="The Dice overlap with the habitats of a slightly noisier, shifted and turned image.",
        recorded_as="with_stability",
    )

    template = Path(__file__).with_name("report.html")
    # For that template.
    styles = mapping.STYLES
    lines = staticmethod(columns.habitat_lines)

    def __post_init__(self) -> None:
        self.predictor = HabitatPredictor(self.folder) if self.folder else None
        self.classes = self.folder.model.classes if self.folder else []
        self.needs_radiomics = self.habitat_features or self.predictor is not None
        own = self.predictor.radius_mm if self.predictor else mapping.DEFAULT_RADIUS_MM
        if self.predictor and self.habitat_radius not in (None, own):
            raise InputError(
                f"The habitat model '{self.predictor.folder.model.name}' was trained with a radius of {own:g} mm, not "
                f"{self.habitat_radius:g}. Use that one."
            )
        self.habitat_radius = self.radius_mm = self.habitat_radius or own

    @property
    def margin(self) -> Margin:
        return mapping.MARGIN

    @property
    def columns(self) -> list[Column]:
        found = [*columns.FRACTIONS, *columns.for_each_habitat(columns.VOLUME, columns.MEAN_HU)]
        if self.habitat_stability:
            found += columns.for_each_habitat(columns.DICE)
        if self.predictor:
            found += [columns.CLASS, *columns.probability_columns(self.model_summary()), columns.SCOPE]
        found.append(columns.LABEL_MAP)
        if self.moran_map:
            found.append(columns.MORAN_MAP)
        if self.habitat_features:
            found += feature_columns([name for region in HABITATS for name in mapping.region_names(region)])
        return found

    @property
    def seconds_per_nodule(self) -> float:
        return 0.02 if self.needs_radiomics else 0.001

    def settings(self) -> dict[str, object]:
        return super().settings() | {"explain": self.explain, "spacing_mm": mapping.SPACING_MM}

    def model_summary(self) -> ModelSummary | None:
        probabilities = {f"P({name})": probability_column(name) for name in self.classes}
        return {**self.folder.summary(), "probabilities": probabilities} if self.folder else None

    def try_model(self) -> None:
        if self.predictor:
            self.predictor.probabilities(np.zeros((1, len(self.predictor.transform.inputs))))

    def beside_pictures(self, result: NoduleResult) -> list[Block]:
        if not result.row.get("habitat_map"):
            return []
        rows: list[list[Text]] = [
            [(Swatch(mapping.STYLES[number].colour), f"{number} {name}"), *figures]
            for number, name, *figures in columns.habitat_lines(result.row)
        ]
        return [Table("", ["Habitat", "Share", "mm³", "Mean HU"], rows)]

    def about(self) -> list[Block]:
        return [
            Paragraph(
                f"Habitats: Local Moran's I at 1 mm, over neighbours within {self.radius_mm} mm. High and Low compare "
                "with the nodule's own mean, so they do not mean solid and ground-glass."
            )
        ]

    def caveats(self) -> list[str]:
        return [OLD_COMBAT] if self.predictor and self.predictor.has_old_combat else []

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        found = [row.get(probability_column(name)) for name in self.classes]
        return OUT_OF_SCOPE if None in found else [float(value or 0) for value in found]

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        habitats = mapping.map_habitats(nodule, radius_mm=self.radius_mm)
        if habitats.is_uniform:
            return Outcome(notes=[mapping.UNIFORM])
        outcome = Outcome(notes=_image_notes(nodule))
        total = np.count_nonzero(habitats.labels_zyx)
        for number, region in enumerate(HABITATS, 1):
            values = habitats.hu.array_zyx[habitats.labels_zyx == number]
            outcome.values |= {
                f"{region}_fraction": values.size / total,
                f"{region}_volume_mm3": values.size / total * nodule.volume_mm3,
                f"{region}_mean_hu": float(values.mean()) if values.size else None,
            }
            used = self.habitat_features or (self.predictor and region in self.predictor.regions)
            if used and values.size < MIN_VOXELS:
                outcome.notes.append(f"Habitat {number} has {values.size} voxels, too few for features.")
        if self.habitat_features:
            outcome.values |= habitats.features(HABITATS)
        if self.habitat_stability:
            again = mapping.habitats_on(*perturbed(nodule, habitats.hu), radius_mm=self.radius_mm)
            overlaps = dice_by_label(habitats.labels, again.labels, len(HABITATS))
            outcome.values |= {f"{region}_dice": value for region, value in zip(HABITATS, overlaps, strict=True)}
        if self.predictor:
            self._classify(self.predictor, nodule, habitats, outcome)
        outcome.maps["habitat_map"] = Map(
            habitats.labels, "habitats", mapping.STYLES, folder="habitats", suffix=".seg.nrrd"
        )
        if self.moran_map:
            moran = replace(habitats.hu, array_zyx=habitats.moran_zyx.astype(np.float32))
            outcome.maps["moran_map"] = Map(moran, "Moran's I", folder="habitats", suffix="-moran.nrrd")
        return outcome

    def _classify(self, predictor: HabitatPredictor, nodule: Nodule, habitats: HabitatMap, outcome: Outcome) -> None:
        scanner = str(nodule.findings.get("scanner", ""))
        verdict = predictor.folder.model.scope.judge(measure(nodule), nodule.findings)
        verdict = verdict.but(filter(None, [predictor.unknown_scanner(scanner)]))
        outcome.values["habitat_scope"] = str(verdict)
        outcome.notes += verdict.notes("Habitat classification", ignore_scope=self.ignore_scope)
        if verdict.withholds(ignore_scope=self.ignore_scope):
            return
        outcome.notes += predictor.scanner_notes(scanner)
        found = habitats.features(predictor.regions)
        features = np.array([[found[name] for name in predictor.transform.stable]], float)
        inputs = predictor.transform(features, np.array([scanner_key(scanner)]))
        probabilities = predictor.probabilities(inputs)[0]
        called = int(probabilities.argmax())
        if len(self.classes) == 2:
            # As in the model's report. With a rare class, the likelier one would nearly always be the common one.
            called = int(probabilities[1] >= predictor.folder.model.thresholds["youden"])
        outcome.values["habitat_class"] = self.classes[called]
        outcome.calls.append("habitat_class")
        outcome.values |= dict(zip(map(probability_column, self.classes), probabilities.tolist(), strict=True))
        if self.explain:
            from nodulesuite.learning.metrics.shapley import explanation, shapley_values

            values, base = shapley_values(predictor.probabilities, np.zeros(inputs.shape), inputs)
            title = f"the probability of {self.classes[called]}"
            explained = explanation(predictor.transform.inputs, values[0, :, called], float(base[called]), of=title)
            outcome.details = {"explanation": explained}


def _image_notes(nodule: Nodule) -> list[str]:
    notes = []
    if round(nodule.slice_mm, 2) > THIN_UP_TO_MM:
        notes.append(f"On {nodule.slice_mm:.3g} mm slices, habitats mostly show partial volume.")
    if not nodule.has_margin(mapping.MARGIN.in_voxels(nodule.hu.spacing_mm)):
        notes.append("It touches the image's edge, where habitats rest on repeated voxels.")
    return notes
