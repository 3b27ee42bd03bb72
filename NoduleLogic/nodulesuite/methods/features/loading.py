"""A labelled cohort or a plain table as the numbers of a model's predictors, for training and for judging."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Sheet, column_key
from nodulesuite.core.analysis import OUT_OF_SCOPE, Analysis, Outcome
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.scope import Scope
from nodulesuite.imaging.findings import FIELDS, parse_number
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.independence import add_value_hashes
from nodulesuite.learning.data.labelled import LabelledCohort, NoduleRecord
from nodulesuite.learning.data.plain_table import load_table
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.methods.features.cohort_check import judged_cohort_remarks
from nodulesuite.methods.features.definition import WHOLE, Definition
from nodulesuite.methods.features.model import FeatureModel, ModelInputs
from nodulesuite.methods.features.predictors import LOG_VOLUME, Predictor, Values

# Among a data set's features: 1 for a nodule whose image reaches as far as the filters read.
HAS_SURROUNDINGS = "has surroundings"


@dataclass(kw_only=True)
class Preparation(Analysis):
    """The radiomics features in `names`, and the `measurements`, which every row of results already has."""

    definition: Definition | None
    names: Sequence[str]
    measurements: Sequence[str]

    def __post_init__(self) -> None:
        self.needs_radiomics = bool(self.definition)

    @property
    def columns(self) -> list[Column]:
        return [Column(name) for name in (*self.names, *self.measurements, HAS_SURROUNDINGS)]

    @property
    def margin(self) -> Margin:
        return self.definition.margin if self.definition else Margin()

    @property
    def seconds_per_nodule(self) -> float:
        return self.definition.feature_set.seconds_per_nodule if self.definition else 0.0

    def settings(self) -> dict[str, object]:
        return {"set": self.definition.settings if self.definition else None, "features": list(self.names)}

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        derived = {LOG_VOLUME: math.log2(nodule.volume_mm3)} if LOG_VOLUME in self.measurements else {}
        if not self.definition:
            return Outcome({**derived, HAS_SURROUNDINGS: 1})
        features = self.definition.feature_set.compute(nodule)
        is_whole = self.definition.surroundings(nodule) == WHOLE
        return Outcome({**{name: features[name] for name in self.names}, **derived, HAS_SURROUNDINGS: int(is_whole)})


def with_predictors(labelled: LabelledCohort, predictors: Sequence[Predictor]) -> LabelledCohort:
    """With a further feature for each of the `predictors` that is not among them yet, from the nodules' findings."""
    data = labelled.data
    added = [one for one in predictors if one.name not in data.feature_names]
    rows = [[one.number(_given(one, record, labelled.has_images)) for one in added] for record in labelled.records]
    features = np.hstack([data.features, np.array(rows, float).reshape(len(data), -1)])
    names = [*data.feature_names, *(one.name for one in added)]
    return replace(labelled, data=replace(data, feature_names=names, features=features))


def _given(predictor: Predictor, record: NoduleRecord, has_images: bool) -> object:
    """A record of an image holds our estimate of a type that the reader left blank, which is not their finding."""
    is_ours = has_images and predictor.name == "nodule_type" and record.type_is_estimated
    return None if is_ours and predictor.source == "finding" else record.findings.get(predictor.name)


def values_of(data: Dataset, index: Array) -> Values:
    return dict(zip(data.feature_names, data.features[index].T, strict=True))


def each_nodule(model: ModelInputs, values: Values) -> list[dict[str, float]]:
    names = [coding.predictor.name for coding in model.codings]
    return [dict(zip(names, row, strict=True)) for row in np.column_stack([values[name] for name in names]).tolist()]


def score_table(folder: ModelFolder, source: CohortSource, sheet: Sheet, *, ignore_scope: bool) -> LabelledCohort:
    """The table as a data set whose features are the model's probabilities. Measurements must be among its columns."""
    model, scope, hashed = (
        FeatureModel.open(folder),
        folder.model.scope,
        folder.model.training.get("hashed_columns", []),
    )
    hashed = hashed if all(name in sheet for name in hashed) else []
    clinical = [coding.predictor for coding in model.clinical]
    if any(one.name == LOG_VOLUME and one.source == "measurement" for one in clinical):
        sheet = _with_log_volume(sheet)
    for predictor in clinical:
        if predictor.name not in sheet:
            # A user knows a column of their own by its heading, and not by its key.
            sheet.require(predictor.title if column_key(predictor.title) == predictor.name else predictor.name)
    fields = {name: FIELDS[name] for name in ("slice_mm", "scanner")} | {one.name: one.as_finding for one in clinical}
    names = [coding.predictor.name for coding in model.features]
    table = load_table(source, sheet, names, fields, with_splits=False, hashed=hashed)
    add_value_hashes(table, hashed)
    table = with_predictors(table, clinical)
    data, values = table.data, values_of(table.data, np.arange(len(table.data)))
    nodules, labels = each_nodule(model, values), data.labels.copy()
    judged = [nodules[position] for position in np.flatnonzero(labels != UNLABELLED)]
    # The whole table's medians are checked first, so that another unit is named as such.
    judged_cohort_remarks(model, judged, ignore_scope=ignore_scope)
    for position in np.flatnonzero(labels != UNLABELLED):
        record = table.records[position]
        record.details = {"numbers": nodules[position]}
        reasons = [*scope.finding_reasons(record.findings), *model.faults(nodules[position])]
        table.outside.update(reasons)
        if reasons and not ignore_scope:
            labels[position], record.left_out = UNLABELLED, OUT_OF_SCOPE
            table.excluded[OUT_OF_SCOPE] += 1
    judged = [nodules[position] for position in np.flatnonzero(labels != UNLABELLED)]
    table.remarks += judged_cohort_remarks(model, judged, ignore_scope=ignore_scope)
    if scope != Scope():
        table.remarks.append("Of the model's scope, only what the table's findings show could be checked.")
    if model.features:
        table.remarks.append("The table's features were taken to be computed and scaled as those of training were.")
    positive = model.probability(values)
    predicted = np.column_stack([1 - positive, positive])
    return replace(table, data=replace(data, labels=labels, features=predicted, feature_names=data.classes))


def _with_log_volume(sheet: Sheet) -> Sheet:
    """Our own tables have the volume, but not its logarithm."""
    if LOG_VOLUME in sheet:
        return sheet
    sheet.require("volume_mm3")
    volumes = [parse_number(row["volume_mm3"]) or 0 for row in sheet.rows]
    cells = [repr(math.log2(volume)) if volume > 0 else "" for volume in volumes]
    return sheet.with_column(LOG_VOLUME, sheet.key_of("volume_mm3"), cells)
