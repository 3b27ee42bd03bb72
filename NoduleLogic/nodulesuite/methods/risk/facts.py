"""What the training of RGGA-Net or a variant did, for the manuscript."""

from dataclasses import replace

from nodulesuite.learning.fitting.loop import own_torch_state
from nodulesuite.learning.manuscript import feature_facts
from nodulesuite.learning.manuscript.record import ModelFacts, ModelSize
from nodulesuite.methods.risk.inputs import RGGA_56, Z_LIMIT
from nodulesuite.methods.risk.learner import RiskLearner
from nodulesuite.methods.risk.network import FOCAL_ALPHA, FOCAL_GAMMA, RiskNetwork
from nodulesuite.methods.risk.variants import VARIANTS


def risk_facts(learner: RiskLearner) -> ModelFacts:
    """Some variants see only the image, and one only the features."""
    variant, chosen = VARIANTS[learner.variant], learner.preprocessing
    features = () if variant.fusion == "image" else learner.stable or RGGA_56
    inputs = [f"an image patch of {' x '.join(map(str, chosen.patch_zyx))} voxels"] if variant.backbone else []
    if features:
        inputs.append(f"{len(features)} radiomics features")
    graph = " A graph joined it to the other nodules of its scan." if variant.graph else ""
    trimmed = "Outlines were drawn in to the lesion's edge. " if chosen.trim else ""
    varied = " It also saw each nodule with its outline and image varied." if chosen.trim else ""
    with own_torch_state():
        weights = sum(part.numel() for part in RiskNetwork(variant).parameters())
    count = None if variant.backbone else len(features)
    facts = ModelFacts(extraction="The network learned its own features from the image.")
    if features:
        facts = feature_facts.extraction_facts(features, chosen.bin_width)
        facts = replace(facts, scaling=f"Features were z-scored on the training nodules, and limited to ±{Z_LIMIT:g}.")
    return replace(
        facts,
        sizes=[ModelSize(title=learner.title, family="network", candidates=count, final=count, weights=weights)],
        predictors=f"Of each nodule, {' and '.join(inputs)}.{graph}",
        preprocessing=f"{trimmed}CT was clipped to {chosen.clip_hu[0]} to {chosen.clip_hu[1]} HU and resampled to "
        f"{chosen.spacing_mm:g} mm by B-spline.",
        missing="Nothing was imputed: a nodule with an undefined feature counted as failed.",
        selection="None by the labels: the network saw all its inputs.",
        algorithm=f"The network '{learner.title}' was trained by AdamW for {learner.epochs} epochs, with no early "
        f"stopping or search for settings.{varied}"
        + (f" The probabilities of {learner.seeds} seeds were averaged." if learner.seeds > 1 else ""),
        imbalance=f"The focal loss (gamma {FOCAL_GAMMA:g}) weighted the positive class by {FOCAL_ALPHA:g} "
        "and the other "
        f"by {1 - FOCAL_ALPHA:g}. Nothing was resampled.",
        confounders=feature_facts.NO_CORRECTION,
        unlabelled="Nodules without a label still served as neighbours in their scan's graph." if variant.graph else "",
    )
