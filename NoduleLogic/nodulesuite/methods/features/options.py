"""The options of ``train features`` and ``study features``."""

from dataclasses import dataclass
from pathlib import Path

from nodulesuite.core.options import option
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS, LOGISTIC

DEFAULT_SET = "original"
# The words of --set for all the feature columns of a plain table, and for no radiomics at all.
WHOLE_TABLE, NO_SET = "table", "none"


@dataclass(kw_only=True)
class FeaturesOptions:
    set: Path | None = option(
        None,
        f"a feature set or a PyRadiomics parameter file; '{WHOLE_TABLE}' or '{NO_SET}' for all or none of a plain "
        f"table's features (default: {DEFAULT_SET}, unless --clinical is given)",
        metavar="NAME",
    )
    clinical: tuple[str, ...] = option(
        (), "clinical predictors: columns of the cohort, or measurements such as volume_mm3", metavar="A,B"
    )
    reference: tuple[str, ...] = option(
        (), "the categories that others are compared with, as in smoking=never,sex=female", metavar="A=X,B=Y"
    )
    classifier: str = option(LOGISTIC, f"default: {LOGISTIC}", choices=tuple(CLASSIFIERS))
    classifiers: tuple[str, ...] = option(
        tuple(CLASSIFIERS),
        "those to compare (default: all)",
        metavar="A,B",
        choices=tuple(CLASSIFIERS),
        command="study",
    )
