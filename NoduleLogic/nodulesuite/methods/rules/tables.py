"""Rules on a plain table of features, with the findings as further columns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Sheet
from nodulesuite.core.analysis import OUT_OF_SCOPE
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.scope import Scope
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.learning.data.independence import add_value_hashes
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.plain_table import load_table
from nodulesuite.learning.data.scope_reasons import with_first_reason
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.methods.rules.analysis import RuleModel
from nodulesuite.methods.rules.learner import probabilities
from nodulesuite.methods.rules.predictors import encode, terms_of


def score_table(folder: ModelFolder, source: CohortSource, sheet: Sheet, *, ignore_scope: bool) -> LabelledCohort:
    """The table as a data set whose features are the model's probabilities."""
    model, hashed = RuleModel(folder), folder.model.training.get("hashed_columns", [])
    hashed = hashed if all(name in sheet for name in hashed) else []
    fields = {name: FIELDS[name] for name in ("nodule_type", "contrast", "slice_mm", "scanner")} | model.fields
    table = load_table(source, sheet, list(dict.fromkeys(model.features)), fields, with_splits=False, hashed=hashed)
    add_value_hashes(table, hashed)
    table = with_findings(table, model.fields)
    data, scope = table.data, folder.model.scope
    reasons = [scope.finding_reasons(record.findings) for record in table.records]
    table.outside.update(reason for n in np.flatnonzero(data.labels >= 0) for reason in reasons[n])
    outside = np.array([bool(own) and not ignore_scope for own in reasons])
    table.excluded.update(+Counter({OUT_OF_SCOPE: int(np.sum(outside & (data.labels >= 0)))}))
    for position in np.flatnonzero(outside & (data.labels >= 0)):
        table.records[position].left_out = with_first_reason(OUT_OF_SCOPE, reasons[position])
    if scope != Scope():
        table.remarks.append("Of the model's scope, only what the table's findings show could be checked.")
    predicted = probabilities(model.ruleset, data, np.arange(len(data)))
    labels = np.where(outside, UNLABELLED, data.labels)
    return replace(table, data=replace(data, labels=labels, features=predicted, feature_names=data.classes))


def with_findings(labelled: LabelledCohort, fields: Mapping[str, Field]) -> LabelledCohort:
    """The findings, as numbers, after the features."""
    names = [name for field in fields.values() for name in terms_of(field)]
    rows = [
        list(encode(fields, record.findings, type_is_estimated=record.type_is_estimated).values())
        for record in labelled.records
    ]
    data = labelled.data
    features = np.hstack([data.features, np.array(rows, float).reshape(len(data), -1)])
    return replace(labelled, data=replace(data, feature_names=[*data.feature_names, *names], features=features))
