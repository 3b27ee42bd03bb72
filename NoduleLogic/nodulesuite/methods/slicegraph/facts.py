"""What the training of AE-GCN did, for the manuscript."""

from nodulesuite.learning.fitting.validation import Validation
from nodulesuite.learning.manuscript import feature_facts
from nodulesuite.learning.manuscript.record import ModelFacts, ModelSize
from nodulesuite.methods.slicegraph.learner import GRAPH_SCHEDULE, FittedSlices, SliceLearner


def slicegraph_facts(learner: SliceLearner, validation: Validation) -> ModelFacts:
    """A study keeps no fitted network, so its weights are not counted."""
    chosen, weights = learner.preprocessing, None
    if isinstance(fitted := validation.fitted, FittedSlices):
        parts = (*fitted.extractor.parameters(), *fitted.gcn.parameters())
        weights = sum(part.numel() for part in parts if part.requires_grad)
    return ModelFacts(
        sizes=[ModelSize(title=learner.title, family="network", candidates=None, final=None, weights=weights)],
        predictors=f"Image patches of {chosen.size} pixels from the nodule's slices.",
        preprocessing=f"CT was clipped to {chosen.low_hu} to {chosen.high_hu} HU, and was not resampled.",
        discretisation="None: the network reads the clipped values.",
        filters="Only the original image.",
        extraction=f"Deep features from a pretrained VGG16, whose own weights were "
        f"{'fine-tuned' if learner.fine_tune else 'frozen'}.",
        feature_classes="Deep features only.",
        missing="Nothing was imputed.",
        scaling="Pixels were scaled from 0 to 1, less the training set's mean.",
        selection="None: the graph network saw all the deep features.",
        algorithm=f"'{learner.title}' was trained by AdamW, on slices for {learner.epochs} epochs and then "
        "as a graph of "
        f"slices for {GRAPH_SCHEDULE.epochs}, with no early stopping or search for settings.",
        imbalance=feature_facts.NO_WEIGHTING,
        confounders=feature_facts.NO_CORRECTION,
    )
