"""Training AE-GCN, and its paper's comparisons."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.fitting.learner import Learner
from nodulesuite.learning.fitting.loop import own_torch_state
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.learning.recipe import Recipe, has_whole_scans
from nodulesuite.methods.slicegraph.analysis import SlicePreparation
from nodulesuite.methods.slicegraph.facts import slicegraph_facts
from nodulesuite.methods.slicegraph.inputs import GRAPHS, SLICE_CHOICES, SlicePreprocessing
from nodulesuite.methods.slicegraph.learner import GRAPH_SCHEDULE, SliceLearner
from nodulesuite.methods.slicegraph.options import SlicegraphOptions
from nodulesuite.methods.slicegraph.variants import ATTENTIONS, BACKBONES, VGG
from nodulesuite.methods.slicegraph.weights import Weights

# Of the patch, for all the slices of an average nodule.
SECONDS_PER_PIXEL = 2.5e-5


@dataclass(kw_only=True)
class SlicegraphRecipe(SlicegraphOptions, Recipe):
    _preprocessing: SlicePreprocessing = field(default_factory=SlicePreprocessing, init=False)

    @property
    def _has_baselines(self) -> bool:
        return self.studying and not self.no_baselines

    def load(self, loader: Loader) -> LabelledCohort:
        cohort, classes = loader.source.read(binary=True)
        cohort = loader.source.labelled_scans(cohort, classes)
        view = self.field_of_view or ("patch" if has_whole_scans(cohort) else "mask")
        self._preprocessing = SlicePreprocessing(field=view, size=self.patch)
        # A study must not fail on its last baseline, hours in, for want of a file or a package.
        with own_torch_state():
            for name in BACKBONES if self._has_baselines else [VGG]:
                self.learner().weights.build(name, self.patch, self.attention, fine_tune=False)
        return loader.load(cohort, classes, SlicePreparation(self._preprocessing))

    def learner(self) -> SliceLearner:
        return SliceLearner(
            preprocessing=self._preprocessing,
            weights=Weights(self.backbone, self.download),
            attention=self.attention,
            fine_tune=self.fine_tune,
            graph=self.graph,
            slices=self.slices,
            epochs=self.epochs,
        )

    def study(self) -> list[Learner]:
        first = self.learner()
        learners = [first, *(replace(first, graph=g, slices=s) for g, s in itertools.product(GRAPHS, SLICE_CHOICES))]
        learners += [replace(first, attention=attention) for attention in ATTENTIONS]
        if not self.no_baselines:
            plain = replace(first, attention="none", fine_tune=True, epochs=self.baseline_epochs or self.epochs)
            learners += [replace(plain, backbone=name, graph="") for name in BACKBONES if name != VGG]
            learners.append(replace(plain, backbone="vit"))
        return list({learner.title: learner for learner in learners}.values())

    def fit_seconds(self, nodules: int) -> float:
        """Graphs on the same extractor share its training, and each extractor makes one more pass for its features."""
        passes = (len(ATTENTIONS) if self.studying else 1) * (self.epochs + 1)
        if self._has_baselines:
            passes += len(BACKBONES) * ((self.baseline_epochs or self.epochs) + 1)
        return passes * nodules * self.patch**2 * SECONDS_PER_PIXEL

    def facts(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> ModelFacts:
        return slicegraph_facts(self.learner(), validations[0])

    def methods_text(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> str:
        chosen = self._preprocessing
        view = (
            f"only {chosen.rim_mm:g} mm of image round the nodule"
            if chosen.field == "mask"
            else "all the image that fits"
        )
        text = (
            f"Each slice of a nodule gave a patch of {chosen.size} pixels at the scan's own pixel size, holding "
            f"{view}, clipped to {chosen.low_hu} to {chosen.high_hu} HU, scaled and centred. "
            f"A pretrained VGG16 ({'fine-tuned' if self.fine_tune else 'frozen'}) with attention in its second block "
            f"was trained on slices for {self.epochs} epochs, then a two-layer GCN on its features for "
            f"{GRAPH_SCHEDULE.epochs}. The slices' probabilities were averaged and Platt-scaled."
        )
        if self._has_baselines:
            text += f" The baselines were trained whole, for {self.baseline_epochs or self.epochs} epochs."
        return text
