"""Which packages a call of the API will need, so that Slicer can offer to install them before it starts."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from nodulesuite.api.inputs import as_sheet
from nodulesuite.api.settings import Settings
from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.core.analysis import Analyses, needs_radiomics
from nodulesuite.core.feature_set import NAMED_SETS
from nodulesuite.methods.registry import analysis_options, trainable


@dataclass(frozen=True)
class Needs:
    """`extras` names groups of `optional.PACKAGES`. `radiomics` asks for a feature engine, of which there are two.

    `parameter_file` says that only one of them, PyRadiomics, will do.
    """

    extras: list[str]
    radiomics: bool
    parameter_file: bool = False


def needs_of_analyses(analyses: Analyses) -> Needs:
    explains = any(analysis.explain for analysis in analyses.values())
    return Needs(["core", "evaluation"] if explains else ["core"], needs_radiomics(analyses))


def needs_of(call: "partial[Any]") -> Needs:
    """`call` is a public function with all its arguments given by keyword."""
    verb, given = call.func.__name__, call.keywords
    extras = ["core", "dask"] if given.get("scheduler") else ["core"]
    parameter_file = _is_parameter_file(str(given.get("set") or ""))
    if verb in ("analyze", "batch"):
        options = {one.name: given.get(one.name) for one in analysis_options()}
        settings = Settings.of(
            given.get("only"), given.get("models", ()), explain=given.get("explain", False), options=options
        )
        own = needs_of_analyses(settings.analyses())
        return Needs([*extras, *own.extras], own.radiomics)
    if verb in ("train", "study", "evaluate", "compare"):
        method = trainable().get(given.get("kind", ""))
        has_images = "image" in read_labelled_sheet(as_sheet(given["cohort"], "cohort"), given["label"])
        if method is None:
            return Needs([*extras, "evaluation"], has_images)
        return Needs([*extras, "evaluation", method.extra], has_images and method.trains_on_radiomics, parameter_file)
    if verb == "agreement":
        return Needs([*extras, "evaluation"], True, parameter_file)
    return Needs(extras, verb in ("demo", "features", "harmonise"), parameter_file)


def _is_parameter_file(feature_set: str) -> bool:
    return feature_set not in NAMED_SETS and Path(feature_set).is_file()
