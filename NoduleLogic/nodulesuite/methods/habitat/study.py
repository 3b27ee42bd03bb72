"""The habitat paper's own tables and figures: stability, selection and SHAP."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

import numpy as np

from nodulesuite.core.display import MISSING, number, percent
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.selection import SelectionFacts
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.metrics import plots, shapley
from nodulesuite.learning.metrics.ranking import auc
from nodulesuite.learning.metrics.summary import positive_classes
from nodulesuite.methods.habitat.learner import FittedHabitat, inputs_of
from nodulesuite.methods.habitat.mapping import region_names
from nodulesuite.methods.habitat.predictor import regions_of
from nodulesuite.methods.habitat.preparation import RETEST
from nodulesuite.methods.habitat.selection import MIN_ICC, feature_iccs
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

EXPLAINED_NODULES = 100


class RegionStability(TypedDict, total=False):
    """How a region withstands perturbation: its overlap with itself, and the share of its features that are stable."""

    dice: float
    dice_sd: float
    stable_share: float
    with_features: int


def stability(
    data: Dataset, train: Array, silhouettes: Mapping[int, float]
) -> tuple[Section, dict[str, RegionStability]]:
    """How each region withstands perturbation in the training set, as a section and for ``metrics.json``."""
    by_region, overlaps, agreements, rows = {}, {}, {}, []
    for region in regions_of([name for name in data.feature_names if not name.startswith(RETEST)]):
        found = by_region[region] = RegionStability()
        if f"{region}_dice" in data.feature_names:
            values = data.matrix([f"{region}_dice"])[train, 0]
            if (known := values[np.isfinite(values)]).size:
                overlaps[region] = known
                found["dice"], found["dice_sd"] = float(known.mean()), float(known.std())
        if (names := region_names(region))[0] in data.feature_names:
            values = feature_iccs(data, train, names)
            agreements[region] = values[np.isfinite(values)]
            found["stable_share"] = float(np.mean(values >= MIN_ICC))
            found["with_features"] = int(np.isfinite(data.matrix(names[:1])[train]).sum())
        dice = f"{found['dice']:.3f} \u00b1 {found['dice_sd']:.3f}" if "dice" in found else MISSING
        rows.append([region, dice, number(found.get("with_features")), percent(found.get("stable_share"))])
    header = ["Region", "Dice", "Nodules with features", f"Features with ICC of {MIN_ICC} or more"]
    tables = [Table(f"{len(train)} training nodules", header, rows)]
    if silhouettes:
        rows = [[str(k), number(silhouette, 3)] for k, silhouette in silhouettes.items()]
        tables.append(Table("K-means: the k with the highest mean silhouette is used", ["k", "Silhouette"], rows))
    figures = {
        "Dice": plots.boxes(overlaps, "Dice after perturbation"),
        "ICC": plots.boxes(agreements, "ICC of the 107 features", guide=MIN_ICC),
    }
    return Section("Stability", tables=tables, figures=figures), by_region


def by_classifier(data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> Section:
    """The study's many models at a glance, in the paper's layout."""
    tables = []
    for name, index in plan.sets.items():
        grid: dict[str, dict[str, str]] = {}
        for validation in validations:
            model, classifier = validation.title.split(", ")
            predictions = validation.predictions(data, index)
            grid.setdefault(model, {})[classifier] = number(predictions.mean_area(auc, predictions.probability), 3)
        header = ["Model", *next(iter(grid.values()))]
        tables.append(Table(name, header, [[model, *cells.values()] for model, cells in grid.items()]))
    return Section("AUC by model and classifier", tables=tables)


def selections(validations: Sequence[Validation]) -> Section:
    """What each step of feature selection left, for each model. All classifiers of a model share its features."""
    first = validations[0]
    final, folds = cast(SelectionFacts, first.final_facts), cast(list[SelectionFacts], first.fold_facts)
    rows = {}
    for validation in validations:
        fits = cast(list[SelectionFacts], [validation.final_facts] if validation.final_facts else validation.fold_facts)
        counts = [f"{np.median([fit['steps'][step] for fit in fits]):g}" for step in final["steps"]]
        model = validation.title.split(",")[0]
        rows[model] = [model, *counts, "; ".join(sorted({note for fit in fits for note in fit["relaxed"]}))]
    recurring = [
        [name, f"{sum(name in fit['features'] for fit in folds)} of {len(folds)}"] for name in final["features"]
    ]
    caption = "Features left after each step (median of the folds, where there is no final fit)"
    tables = [
        Table(caption, ["Model", *final["steps"], "Relaxed"], list(rows.values())),
        Table(f"The inputs of {first.title}", ["Feature", "Folds that also chose it"], recurring),
    ]
    return Section("Feature selection", tables=tables)


def importance(data: Dataset, plan: SplitPlan, validation: Validation) -> Section:
    """The SHAP values of the final model, for some of the nodules of the headline set."""
    assert isinstance(validation.fitted, FittedHabitat)
    transform = validation.fitted.selection.transform
    index = plan.sets[plan.headline_set]
    inputs = inputs_of(transform, data, index)[:: len(index) // EXPLAINED_NODULES + 1]
    values, _ = shapley.shapley_values(validation.fitted.probabilities, np.zeros((1, inputs.shape[1])), inputs)
    by_class = {data.classes[c]: values[..., c] for c in positive_classes(len(data.classes))}
    figures = {"Importance": shapley.importance(transform.inputs, by_class)}
    for name, of_class in by_class.items():
        figures[f"Beeswarm, {name}"] = shapley.beeswarm(transform.inputs, of_class, inputs)
    note = (
        f"SHAP values of {validation.title} for {len(inputs)} nodules of the {plan.headline_set} set, against the "
        "training mean."
    )
    return Section("SHAP", [note], figures=figures)
