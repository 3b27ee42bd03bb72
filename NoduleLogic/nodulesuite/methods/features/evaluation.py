"""What a saved model adds to the report of `evaluate`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nodulesuite.core.folder import ModelFolder
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.evaluated_set import CohortDescription
from nodulesuite.methods.features.characteristics import characteristics_section, tests_sentence
from nodulesuite.methods.features.cohort_check import STAND_IN, filled_in
from nodulesuite.methods.features.model import FeatureModel


def describe_cohort(folder: ModelFolder, labelled: LabelledCohort, sets: Mapping[str, Array]) -> CohortDescription:
    """The model's clinical predictors by class in each set, and what was filled in."""
    model, known = FeatureModel.open(folder), labelled.data.labelled(np.arange(len(labelled.data)))
    filled = filled_in(model, [labelled.records[position].details["numbers"] for position in known])
    missing = f"{filled}. {STAND_IN}" if filled else "No predictor was missing."
    predictors = [coding.predictor for coding in model.clinical]
    if not predictors:
        return CohortDescription(missing=missing)
    names = [one.name for one in predictors]
    numbers = [[record.details.get("numbers", {}).get(name) for name in names] for record in labelled.records]
    data = replace(labelled.data, feature_names=names, features=np.array(numbers, float))
    section, rows = characteristics_section(data, sets, predictors)
    return CohortDescription(section, tests_sentence(rows), missing)
