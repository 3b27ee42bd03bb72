"""Training an outliner of one's own."""

from collections.abc import Iterable

from nodulesuite.api.calls import public
from nodulesuite.api.destination import Destination
from nodulesuite.api.inputs import PathLike, as_path, as_whole_number
from nodulesuite.api.results import ModelResults, Rows
from nodulesuite.core.folder import UNFIT
from nodulesuite.core.options import one_or_more
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError
from nodulesuite.optional import require
from nodulesuite.progress import Progress, silent


@public
def train_outliner(
    sheets: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    steps: int = 20_000,
    seed: int = 0,
    name: str = "",
    about: str = "",
    progress: Progress = silent,
) -> ModelResults:
    """Train the network that outlines a nodule at a point, on crops with readers' outlines. This takes hours.

    Each sheet has the columns ``patient``, ``image`` and ``mask``; one without ``mask`` lists crops with no nodule.
    With an `output` folder, the same call resumes an interrupted run.

    >>> outliner = nodulesuite.train_outliner("crops/crops.csv", steps=2)
    >>> outliner.metrics["nodules"]
    3
    >>> outliner.save("my-outliner")
    """
    paths = [as_path(sheet, "The sheet") for sheet in one_or_more(sheets)]
    if not paths:
        raise InputError("Give at least one sheet of crops and their outlines.")
    steps, seed = as_whole_number("--steps", steps, least=1), as_whole_number("--seed", seed, least=0)
    require("deep", "'train-outliner'")
    from nodulesuite.learning.outliner import training

    destination = Destination(output, "outliner")
    name = name or destination.absolute.name
    recipe = training.OutlinerRecipe(sheets=paths, steps=steps, seed=seed, name=name, about=about)
    model, metrics = training.train_outliner(recipe, destination.path, progress)
    lines = [f"{heading}: {model.card[heading]}" for heading in ("How it does", UNFIT) if heading in model.card]
    summary = Summary(lines, "\nThe outliner is in {}")
    return ModelResults(table=Rows(), summary=summary, metrics=dict(metrics), destination=destination)
