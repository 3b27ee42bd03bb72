"""The columns of a clinical, radiomics or combined model, and how they are shown."""

from dataclasses import replace

from nodulesuite.core.columns import Column, scope_column
from nodulesuite.core.display import ShownRow, between, probability, withheld
from nodulesuite.core.folder import ModelSummary


def probability_range(row: ShownRow) -> str:
    if row.get("features_probability_low") is None:
        return withheld(row, "features_scope")
    return between(probability(row["features_probability_low"]), probability(row["features_probability_high"]))


LOW = Column(
    "features_probability_low",
    "The lowest probability over all that training saw of each unknown predictor.",
    show=probability_range,
    in_overview=True,
)
COLUMNS = (
    Column(
        "features_probability",
        "Your model's probability of its positive class. It is blank while a clinical predictor is unknown.",
        histogram="Probability by your model",
    ),
    LOW,
    Column("features_probability_high", "The highest. All three are equal when every predictor is known."),
    Column(
        "features_class",
        "The class at the model's Youden threshold. It is blank if the range spans that threshold.",
        title="Class by your model",
    ),
    Column("features_unknown", "The predictors that are unknown, separated by semicolons.", title="Still unknown"),
    scope_column("features"),
)


def columns_for(model: ModelSummary) -> list[Column]:
    """The model says what its probability is of."""
    return [replace(one, title=model["probability_title"]) if one is LOW else one for one in COLUMNS]
