"""Training RGGA-Net, and its paper's comparisons."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.data.stable import Narrowing, StableFeatures
from nodulesuite.learning.fitting.learner import Learner
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.learning.recipe import Recipe, has_whole_scans
from nodulesuite.methods.risk import study, views
from nodulesuite.methods.risk.inputs import FEATURE_SET, PAPER_PATCH_ZYX, RGGA_56, TIGHT_PATCH_ZYX, Preprocessing
from nodulesuite.methods.risk.levels import SHARE_CUTS
from nodulesuite.methods.risk.options import RiskOptions
from nodulesuite.methods.risk.other_outlines import add_other_outlines, read_other_outlines
from nodulesuite.methods.risk.preparation import RiskPreparation
from nodulesuite.methods.risk.ratings import Ratings
from nodulesuite.methods.risk.variants import VARIANTS
from nodulesuite.reports.page import Section

if TYPE_CHECKING:
    from nodulesuite.methods.risk.learner import RiskLearner

EPOCHS_AS_DRAWN, EPOCHS_WITH_VIEWS = 20, 60
# Every view of a larger patch would fill the disk.
EVERY_VIEW_UP_TO_VOXELS = 48**3
# By backbone, the time to learn from one nodule once: a fixed part, and a part for each voxel of its patch.
STEP_SECONDS = {"": (5e-4, 0.0), "cnn": (5e-4, 2e-7), "resnet": (1.5e-2, 2e-6), "swin": (5e-4, 2.5e-6)}


@dataclass(kw_only=True)
class RiskRecipe(RiskOptions, Recipe):
    """With no `field_of_view`, it is the paper's patch if every image is a whole scan, else the mask's own.

    A study, like `as_drawn`, follows the paper: it neither trims outlines nor learns from changed ones.
    """

    preprocessing: Preprocessing = field(default_factory=Preprocessing, init=False)
    _stable: tuple[str, ...] = field(default=(), init=False)

    def __post_init__(self) -> None:
        if bool(self.ratings) != (self.positive_from is not None):
            raise InputError("--ratings and --positive-from go together. Give both, or neither.")
        if self.as_drawn and self.other_outlines:
            raise InputError("--as-drawn learns from one outline of each nodule. Omit it, or --other-outlines.")

    def adapted(self, source: CohortSource) -> CohortSource:
        return replace(source, soft_label=self.soft_label, soft_range=self.soft_range, ratings=self.ratings)

    def load(self, loader: Loader) -> LabelledCohort:
        cohort, classes = loader.source.read(binary=True)
        ratings = None if self.positive_from is None else Ratings(self.ratings, self.positive_from)
        if ratings:
            ratings.check(cohort.sheet)
        others = read_other_outlines(self.other_outlines, cohort) if self.other_outlines else {}
        preparation = self.preparation(cohort)
        narrowing = self._narrow(loader.source.stable) if loader.source.stable else None
        labelled = loader.load(cohort, classes, preparation, with_neighbours=True)
        labelled.narrowing = narrowing
        if others:
            add_other_outlines(labelled, others, preparation, loader)
        if ratings:
            shares = np.array([ratings.share(record.row) if record.row else None for record in labelled.records], float)
            labelled.data = replace(labelled.data, shares=shares)
        return labelled

    def preparation(self, cohort: Cohort) -> RiskPreparation:
        view = self.field_of_view or ("patch" if has_whole_scans(cohort) else "mask")
        patch = self.patch or (PAPER_PATCH_ZYX if view == "patch" else TIGHT_PATCH_ZYX)
        self.preprocessing = Preprocessing(field=view, patch_zyx=tuple(patch), trim=self._augments)
        if not self._augments:
            return RiskPreparation(self.preprocessing, (views.AS_DRAWN,))
        small = math.prod(patch) <= EVERY_VIEW_UP_TO_VOXELS
        return RiskPreparation(self.preprocessing, views.EVERY_VIEW if small else views.SOME_VIEWS)

    def learner(self, variant: str = "") -> "RiskLearner":
        from nodulesuite.methods.risk.learner import RiskLearner

        return RiskLearner(
            preprocessing=self.preprocessing,
            variant=variant or self.variant,
            epochs=self._epochs,
            seeds=self.seeds,
            score_title=self.score_title,
            predicts=self.predicts or self._share_meaning,
            stable=self._stable,
        )

    def study(self) -> list[Learner]:
        return [self.learner(name) for name in self._studied]

    @property
    def _studied(self) -> list[str]:
        return list(dict.fromkeys([self.variant, *(self.variants or VARIANTS)]))

    def fit_seconds(self, nodules: int) -> float:
        voxels = math.prod(self.preprocessing.patch_zyx)
        costs = [STEP_SECONDS[VARIANTS[name].backbone] for name in (self._studied if self.studying else [self.variant])]
        return self.seeds * self._epochs * nodules * sum(fixed + voxels * per_voxel for fixed, per_voxel in costs)

    def comparator_inputs(self, data: Dataset) -> dict[str, Array]:
        features = data.matrix(list(self._stable)) if self._stable else data.features
        return {f"Logistic regression, {features.shape[1]} features": features}

    def methods_text(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> str:
        chosen = self.preprocessing
        view = (
            f"only the nodule's own slices and {chosen.rim_mm:g} mm round it in-plane"
            if chosen.field == "mask"
            else "all the image that fits"
        )
        varied = (
            "Outlines were first drawn in to the lesion's edge. In training, each nodule was also shown with its "
            "outline widened, narrowed or rounded, and its image blurred, sharpened or made noisier. "
            if self._augments
            else ""
        )
        scaled = f" to the {self._share_meaning}, over all rated nodules" if self.ratings else ""
        return (
            f"{varied}CT was clipped to {chosen.clip_hu[0]} to {chosen.clip_hu[1]} HU and resampled to "
            f"{chosen.spacing_mm:g} mm by B-spline. Each nodule gave a patch of "
            f"{' x '.join(map(str, chosen.patch_zyx))} voxels, holding {view}, and 56 features by PyRadiomics' "
            f"definitions (bin width {chosen.bin_width:g}), standardised on the training data. Networks were trained "
            f"for {self._epochs} epochs by AdamW with focal loss; the probabilities of {self.seeds} seeds were "
            f"averaged, then Platt-scaled{scaled}."
        )

    def facts(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> ModelFacts:
        from nodulesuite.methods.risk.facts import risk_facts

        return risk_facts(self.learner())

    def sections(
        self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]
    ) -> tuple[list[Section], Mapping[str, object]]:
        validation = validations[0]
        sections: list[Section] = []
        metrics: dict[str, object] = {}
        if shares := _share_figures(data, plan, validation):
            sections.append(study.share_section(shares, plan.headline_set))
            metrics["readers_share"] = asdict(shares)
        cuts = SHARE_CUTS if self.ratings else [cut[1] for cut in validation.tuning.thresholds.values()]
        if changes := study.change_figures(plan, validation, cuts):
            sections.append(study.change_section(changes, plan.headline_set))
            metrics["score_changes"] = {kind: asdict(figures) for kind, figures in changes.items()}
        return sections, metrics

    def card(self, data: Dataset, plan: SplitPlan, validation: Validation) -> dict[str, str]:
        if not self.ratings:
            return {}
        card = {
            "What it is": f"{validation.title}: the {self._share_meaning}, among nodules like those it learned from."
        }
        if shares := _share_figures(data, plan, validation):
            card["How it does"] = shares.sentence()
        return card

    def _narrow(self, stable: StableFeatures) -> Narrowing:
        narrowing = stable.narrow(RGGA_56, lambda _: FEATURE_SET)
        self._stable = narrowing.names
        note = "The network's other inputs were held at their training mean. It still sees the nodule's image."
        return replace(narrowing, sentence=f"{narrowing.sentence} {note}")

    @property
    def _augments(self) -> bool:
        return not (self.as_drawn or self.studying)

    @property
    def _epochs(self) -> int:
        return self.epochs or (EPOCHS_WITH_VIEWS if self._augments else EPOCHS_AS_DRAWN)

    @property
    def _share_meaning(self) -> str:
        return f"share of readers whose '{self.ratings}' is {self.positive_from:g} or more" if self.ratings else ""


def _share_figures(data: Dataset, plan: SplitPlan, validation: Validation) -> study.ShareFigures | None:
    index = plan.sets[plan.headline_set]
    return None if data.shares is None else study.share_figures(validation.probability[index, 1], data.shares[index])
