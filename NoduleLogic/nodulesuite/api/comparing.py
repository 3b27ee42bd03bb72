"""Comparing several models on one labelled cohort."""

import os
from collections.abc import Iterable

from nodulesuite.api.calls import public
from nodulesuite.api.destination import Destination
from nodulesuite.api.inputs import PathLike, TableLike
from nodulesuite.api.models import Groups, Label, cohort_source, labelling_of, model_results, trainable_method
from nodulesuite.api.results import ModelResults
from nodulesuite.api.settings import each_once, model_path, open_known_model
from nodulesuite.core.folder import MODEL_FILE, ModelFolder
from nodulesuite.core.options import one_or_more
from nodulesuite.errors import InputError
from nodulesuite.methods.registry import METHODS
from nodulesuite.optional import require
from nodulesuite.progress import Progress, silent
from nodulesuite.running.pool import Workers

ORDER = "Give the models first and the cohort last, as in 'compare MODEL MODEL cohort.csv'."
BASELINES = [method for method in METHODS.values() if method.comparator]


@public
def compare(
    models: PathLike | Iterable[PathLike],
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    label: str,
    positive: Label = "",
    merge: Groups = (),
    exclude: Label | Iterable[Label] = (),
    scans_are_patients: bool = False,
    by: str | Iterable[str] = (),
    no_baselines: bool = False,
    ignore_scope: bool = False,
    split_pieces: bool = False,
    outliner: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str = "",
    progress: Progress = silent,
) -> ModelResults:
    """Judge several models on the same labelled nodules, beside Brock and volume, and test each pair's AUCs.

    Each of the `models` is a folder, the results of `train`, or the kind of a shipped model. The other arguments are as
    in `evaluate`. The results' `tables` are ``comparison`` and, if they have rows, ``differences`` and ``not_scored``.

    >>> results = nodulesuite.compare(["risk"], "cohort.csv", label="label")
    >>> [row["model"] for row in results.tables["comparison"].rows]
    ['LIDC suspicion score', 'Volume alone']
    >>> results.tables["differences"].rows[0]["comparisons"]
    1
    """
    require("evaluation", "'compare'")
    from nodulesuite.learning.comparison.entrants import SavedModel
    from nodulesuite.learning.comparison.job import Comparison, compare_models

    if isinstance(cohort, str | os.PathLike) and _is_model(cohort):
        raise InputError(f"{os.fspath(cohort)} is a model, where the cohort should be. {ORDER}")
    folders = each_once([_opened(model) for model in one_or_more(models)])
    if not folders:
        raise InputError(f"No model was given. {ORDER}")
    labelling = labelling_of(label, positive, merge, exclude)
    comparison = Comparison(
        models=[SavedModel(trainable_method(folder.model.kind), folder) for folder in folders],
        baselines=None if no_baselines else BASELINES,
        source=cohort_source(cohort, labelling, scans_are_patients, split_pieces, outliner, by),
        ignore_scope=ignore_scope,
    )
    destination = Destination(output, "comparison")
    return model_results(compare_models(comparison, destination.path, Workers(jobs, scheduler), progress), destination)


def _is_model(given: PathLike) -> bool:
    path = model_path(given, "The cohort")
    return path.name == MODEL_FILE or (path / MODEL_FILE).is_file()


def _opened(model: PathLike) -> ModelFolder:
    path = model_path(model, "Each model")
    if path.is_file() and path.name != MODEL_FILE:
        raise InputError(f"{os.fspath(model)} is a file, where a model's folder should be. {ORDER}")
    if not path.exists() and os.fspath(model).casefold() in ("volume", *(method.name for method in BASELINES)):
        raise InputError(f"'{os.fspath(model)}' is a baseline, which is compared without being named. Leave it out.")
    return open_known_model(path)
