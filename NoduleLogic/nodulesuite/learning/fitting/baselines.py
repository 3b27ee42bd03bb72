"""Plain logistic regressions that a model has to beat."""

from collections.abc import Mapping

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nodulesuite.imaging.findings import parse_number
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.plain_table import VOLUME_COLUMNS
from nodulesuite.learning.fitting.validation import SplitPlan

VOLUME, COUNT = "Volume alone", "Nodule count alone"


def logistic_probability(inputs: Array, labels: Array, train: Array, test: Array) -> Array:
    """Fit on the rows in `train` and predict those in `test`. With two classes, `labels` may be soft, from 0 to 1."""
    scaling = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    rows, targets = scaling.fit_transform(inputs[train]), labels[train]
    model = LogisticRegression(max_iter=5000)
    if np.array_equal(targets, np.round(targets)):
        model.fit(rows, targets)
    else:
        # Cross-entropy with a soft label is that of the row taken as both classes, each weighted by its share.
        model.fit(np.vstack([rows, rows]), np.repeat([0, 1], len(rows)), np.r_[1 - targets, targets])
    return np.asarray(model.predict_proba(scaling.transform(inputs[test])))


def shortcut_inputs(labelled: LabelledCohort) -> dict[str, Array]:
    """The inputs that may predict a label without the image's content. A plain table may have the volume."""
    data = labelled.data
    if labelled.has_images:
        return {VOLUME: np.log(data.columns["volume_mm3"])[:, None], COUNT: data.columns["nodules_in_scan"][:, None]}
    volumes = _table_volumes(labelled)
    # Filling in a missing volume would weaken the baseline, and so flatter the model.
    if np.isnan(volumes[data.labels >= 0]).any():
        return {}
    # A table's volumes may have been standardised, and then have no logarithm.
    return {VOLUME: (np.log(volumes) if np.nanmin(volumes) > 0 else volumes)[:, None]}


def _table_volumes(table: LabelledCohort) -> Array:
    """From the first of the `VOLUME_COLUMNS` that holds any, with NaN where it is blank."""
    rows = [record.row for record in table.records if record.row]
    columns = [np.array([parse_number(row[name]) for row in rows], float) for name in VOLUME_COLUMNS]
    return next((column for column in columns if not np.isnan(column).all()), columns[0])


def about_lacking_volumes(labelled: LabelledCohort) -> list[str]:
    """A sentence if a plain table gives some volumes, but too few for the baseline."""
    if labelled.has_images:
        return []
    lacking = np.isnan(_table_volumes(labelled)[labelled.data.labels >= 0])
    if lacking.all() or not lacking.any():
        return []
    return [
        f"There is no baseline of volume, which {lacking.sum()} of the labelled rows lack. Fill it in, or use "
        "'compare', which judges volume on the rows that have it."
    ]


def baseline_probability(inputs: Array, data: Dataset, plan: SplitPlan) -> Array:
    """Nodules x classes, from the same folds, sets and targets as the model's, soft labels included."""
    probability = np.full((len(data), len(data.classes)), np.nan)
    fits = [(np.setdiff1d(plan.train, fold), fold) for fold in plan.folds]
    for train, test in [*fits, *((plan.train, index) for index in plan.held_out.values())]:
        probability[test] = logistic_probability(inputs, data.targets, train[~np.isnan(data.targets[train])], test)
    return probability


def shortcut_rankings(shortcuts: Mapping[str, Array], data: Dataset, plan: SplitPlan) -> dict[str, Array]:
    """By title, nodules x classes: scores that order the nodules as the input itself does.

    Each fold's regression has a line of its own, so their pooled probabilities disturb an order that needs no fit. One
    regression on the whole training set keeps it, and with two classes learns only which way it runs.
    """
    train, everyone = plan.train[~np.isnan(data.targets[plan.train])], np.arange(len(data))
    return {title: logistic_probability(inputs, data.targets, train, everyone) for title, inputs in shortcuts.items()}


def about_shortcuts(titles: Mapping[str, Array]) -> str:
    """For the methods paragraph: what each of these baselines is."""
    meanings = {
        VOLUME: f"'{VOLUME}' ranks the nodules by volume.",
        COUNT: f"'{COUNT}' ranks them by how many nodules are outlined in their scan, not by a reader's count.",
    }
    return " ".join(meaning for title, meaning in meanings.items() if title in titles)
