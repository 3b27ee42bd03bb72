"""Training a habitat classifier, and its paper's comparisons."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nodulesuite.core.scope import Scope
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import scanner_key
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import TRAIN, Dataset
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.stable import Narrowing, StableFeatures
from nodulesuite.learning.fitting.learner import Learner
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.learning.recipe import Recipe
from nodulesuite.methods.habitat import clusters, perturbation, study
from nodulesuite.methods.habitat.combat import MIN_SCANNER_PATIENTS, comparable
from nodulesuite.methods.habitat.facts import habitat_facts
from nodulesuite.methods.habitat.learner import HabitatLearner
from nodulesuite.methods.habitat.mapping import HABITATS, WHOLE, region_set
from nodulesuite.methods.habitat.options import MODELS, HabitatOptions
from nodulesuite.methods.habitat.preparation import HabitatPreparation, Silhouettes, cluster_regions
from nodulesuite.methods.habitat.selection import MIN_ICC, Selection, scanners_of
from nodulesuite.reports.page import Section

NOT_NARROWED = "not narrowed"


@dataclass(kw_only=True)
class HabitatRecipe(HabitatOptions, Recipe):
    explains = True

    _silhouettes: dict[int, float] = field(default_factory=dict, init=False)
    _selections: dict[Hashable, Selection] = field(default_factory=dict, init=False)
    _harmonised: bool = field(default=False, init=False)
    _stable: tuple[str, ...] = field(default=(), init=False)

    @property
    def k(self) -> int:
        """The number of k-means clusters that fits the training nodules best; 0 outside a study."""
        return max(self._silhouettes, key=lambda k: self._silhouettes[k], default=0)

    def load(self, loader: Loader) -> LabelledCohort:
        cohort, classes = loader.source.read(binary=False, filled=("scanner",))
        regions = (*HABITATS, WHOLE) if self.studying else MODELS[self.regions][1]
        narrowing = self._narrow(loader.source.stable, regions) if loader.source.stable else None
        if self.studying:
            scores = replace(loader, work=loader.work / "clusters").load(cohort, classes, Silhouettes())
            loader = replace(loader, later_seconds=None)
            means = np.nanmean(scores.data.features[scores.splits == TRAIN], axis=0)
            self._silhouettes = dict(zip(clusters.CANDIDATES, np.nan_to_num(means, nan=-1).tolist(), strict=True))
        preparation = HabitatPreparation(regions=regions, radius_mm=self.habitat_radius, k=self.k)
        labelled = loader.load(cohort, classes, preparation)
        labelled.narrowing = narrowing
        if "scanner" not in cohort.sheet:
            return labelled
        scanners = np.array([scanner_key(record.scanner) for record in labelled.records])
        data = labelled.data
        train = data.labelled(np.flatnonzero(labelled.splits == TRAIN))
        self._harmonised = len(set(scanners[train])) > 1
        if self._harmonised:
            _check_scanners(scanners[train], data.labels[train], data.patients[train])
        return replace(labelled, data=replace(data, columns=data.columns | {"scanner": scanners}))

    def learner(self) -> Learner:
        return self._learner(*MODELS[self.regions], self.classifier)

    def study(self) -> list[Learner]:
        found = cluster_regions(self.k)
        models = [MODELS[name] for name in dict.fromkeys([self.regions, *MODELS])]
        models += [*((f"K-means cluster {region[-1]}", (region,)) for region in found), ("K-means combined", found)]
        first = self.classifier if self.classifier in self.classifiers else self.classifiers[0]
        return [self._learner(*model, name) for name in dict.fromkeys([first, *self.classifiers]) for model in models]

    def fit_seconds(self, nodules: int) -> float:
        return len(self.classifiers) * (0.3 + nodules / 200) if self.studying else 0.3

    def methods_text(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> str:
        sentences = [
            "CT was resampled linearly to 1 mm, and each nodule divided into four habitats by Local Moran's I over "
            f"neighbours within {self.habitat_radius:g} mm.",
            "Each region gave 107 features by PyRadiomics' definitions (bin width 25), and again after "
            f"{perturbation.NOISE_HU:g} HU of noise, a shift of {perturbation.SHIFT_VOXELS:g} voxel and a turn of "
            f"{perturbation.ROTATION_DEGREES:g} degrees; those with ICC(1,1) of {MIN_ICC} or more were kept.",
        ]
        if self._harmonised:
            sentences.append(
                "ComBat estimated each scanner's effect within the classes of the labelled training data, and was "
                "applied without the outcome; a scanner found only in a test set was not corrected."
            )
        sentences.append(
            "Missing values took the training median. After z-scoring, features were selected by F-test (p at most "
            "0.05), Spearman correlation (at most 0.9) and LASSO by the one-standard-error rule in five folds, all "
            "within the training data. Classifiers had their default settings."
        )
        return " ".join(sentences)

    def facts(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> ModelFacts:
        return habitat_facts(validations[0])

    def sections(
        self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]
    ) -> tuple[list[Section], Mapping[str, object]]:
        stability, by_region = study.stability(data, plan.train, self._silhouettes)
        sections = [study.by_classifier(data, plan, validations)] if self.studying else []
        sections += [stability, study.selections(validations), study.importance(data, plan, validations[0])]
        metrics: dict[str, object] = {"stability": by_region}
        if self.k:
            metrics |= {"k": self.k, "silhouettes": self._silhouettes}
        return sections, metrics

    def outside_reasons(self, data: Dataset, train: Array, index: Array) -> list[list[str]]:
        scanners = scanners_of(data)
        is_new = np.isin(scanners[index], scanners[train], invert=True) & bool(self._harmonised)
        return [["a new scanner"] if new else [] for new in is_new]

    def withheld_notes(self, data: Dataset, train: Array, index: Array) -> list[str]:
        if not (new := sum(map(bool, self.outside_reasons(data, train, index)))):
            return []
        return [
            f"The model has no correction for the scanner of {new} of them. Such nodules were scored uncorrected; "
            "in use they are withheld until 'nodulesuite harmonise' adds their scanner."
        ]

    def scope(self, data: Dataset, train: Array) -> Scope:
        """On thicker slices habitats are other things, so there is no allowance."""
        sized = super().scope(data, train)
        thickest = float(data.columns["slice_mm"][train].max())
        return Scope(sized.long_axis_from_mm, sized.long_axis_below_mm, slice_up_to_mm=thickest)

    def _narrow(self, stable: StableFeatures, regions: tuple[str, ...]) -> Narrowing:
        features = region_set(regions, self.habitat_radius)
        narrowing = stable.narrow(features.names, features.definition)
        self._stable = narrowing.names
        if not self._stable_in(MODELS[self.regions][1]):
            raise InputError(
                f"No stable feature is of the regions '{self.regions}'. Choose other --regions, or run 'agreement' "
                "with --set habitat-whole, which tests every region."
            )
        if self.studying:
            note = f"A model with none of them kept all its features, and is marked '{NOT_NARROWED}'."
            return replace(narrowing, sentence=f"{narrowing.sentence} {note}")
        return narrowing

    def _stable_in(self, regions: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(name for name in self._stable if name.split("_")[0] in regions)

    def _learner(self, name: str, regions: tuple[str, ...], classifier: str) -> Learner:
        stable = self._stable_in(regions)
        return HabitatLearner(
            name=f"{name} ({NOT_NARROWED})" if self._stable and not stable else name,
            stable=stable,
            regions=regions,
            classifier=classifier,
            radius_mm=self.habitat_radius,
            selections=self._selections,
        )


def _check_scanners(scanners: Array, labels: Array, patients: Array) -> None:
    """Of the labelled training nodules, which alone give a scanner's correction."""
    counts = Counter(name for name, _ in set(zip(scanners, patients, strict=True)))
    if few := [f"'{name}' has {count}" for name, count in sorted(counts.items()) if count < MIN_SCANNER_PATIENTS]:
        raise InputError(
            f"ComBat needs at least {MIN_SCANNER_PATIENTS} patients of each scanner in the training set, and "
            f"{listed(few)}. Give similar scanners one name, remove those rows, or remove the 'scanner' column to do "
            "without ComBat."
        )
    if not comparable(scanners, labels):
        raise InputError(
            "The scanners have no class in common, so a model could not tell the disease from the scanner. Add "
            "nodules of each class from one of them."
        )
