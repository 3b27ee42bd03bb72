"""Training models, repeating the papers' studies, and judging models on labelled cohorts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nodulesuite.api.calls import public
from nodulesuite.api.destination import Destination
from nodulesuite.api.inputs import PathLike, TableLike, as_path, as_sheet, as_whole_number
from nodulesuite.api.results import ModelResults, Rows, StoredResults
from nodulesuite.api.settings import model_path, open_known_model
from nodulesuite.cohorts.labels import Labelling
from nodulesuite.core.columns import Cells, Column
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.options import checked_options, one_or_more, several
from nodulesuite.errors import InputError
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.data.stable_file import read_stable
from nodulesuite.learning.method import TrainableMethod
from nodulesuite.methods.registry import trainable
from nodulesuite.optional import require
from nodulesuite.progress import Progress, silent
from nodulesuite.reports.results import plain_preview
from nodulesuite.running.pool import Workers

# The rest of `learning` needs packages that may be missing, so it is imported after they have been checked.
if TYPE_CHECKING:
    from nodulesuite.learning.evaluated_set import Assessment
    from nodulesuite.learning.experiment import Experiment

Label = str | int
Groups = str | Iterable[str | Iterable[Label]]


@public
def train(
    kind: str,
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    label: str,
    positive: Label = "",
    merge: Groups = (),
    exclude: Label | Iterable[Label] = (),
    scans_are_patients: bool = False,
    by: str | Iterable[str] = (),
    folds: int = 5,
    seed: int = 0,
    stable: PathLike | None = None,
    name: str = "",
    meaning: str = "",
    caveat: str = "",
    about: str = "",
    split_pieces: bool = False,
    outliner: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str = "",
    progress: Progress = silent,
    **options: object,
) -> ModelResults:
    """Cross-validate a model of one `kind` on the cohort's column `label`, then fit it to all of the training set.

    The results stand for the model's folder wherever one is asked for. With an `output` folder, the same call resumes
    an interrupted run; without one, the model is temporary until you save it. `merge` holds groups of labels that count
    as one class. `stable` is the result of `agreement`, or a list of features, to which the candidates are narrowed.
    The other arguments, and `options`, are those of ``nodulesuite train KIND``.

    >>> model = nodulesuite.train("habitat", "cohort.csv", label="label", classifier="logistic", folds=2)
    >>> model.metrics["auc"] > 0.9
    True
    >>> results = nodulesuite.analyze("files/case00.nii.gz", "files/case00_mask.nii.gz", models=[model])
    >>> results.rows[0]["habitat_class"]
    'benign'
    >>> model.save("my-model")
    """
    labelling = labelling_of(label, positive, merge, exclude)
    source = cohort_source(cohort, labelling, scans_are_patients, split_pieces, outliner, by)
    source = _with_stable(source, kind, stable)
    experiment = _experiment("train", kind, options, source, folds, seed, Workers(jobs, scheduler))
    from nodulesuite.learning.train import CardText, train_model

    destination = Destination(output, f"{kind}-model")
    text = CardText(name=name, meaning=meaning, about=about, caveat=caveat)
    return model_results(train_model(experiment, destination.path, progress, text), destination)


@public
def study(
    kind: str,
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    label: str,
    positive: Label = "",
    merge: Groups = (),
    exclude: Label | Iterable[Label] = (),
    scans_are_patients: bool = False,
    by: str | Iterable[str] = (),
    folds: int = 5,
    seed: int = 0,
    stable: PathLike | None = None,
    split_pieces: bool = False,
    outliner: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str = "",
    progress: Progress = silent,
    **options: object,
) -> ModelResults:
    """Repeat a paper's comparisons on your cohort, with all its models on the same folds. Arguments are as in `train`.

    >>> results = nodulesuite.study("habitat", "cohort.csv", label="label", classifiers=["logistic"], folds=2)
    >>> results.tables["comparison"].rows[0]["model"]
    'Combined, logistic regression'
    """
    labelling = labelling_of(label, positive, merge, exclude)
    source = cohort_source(cohort, labelling, scans_are_patients, split_pieces, outliner, by)
    source = _with_stable(source, kind, stable)
    experiment = _experiment("study", kind, options, source, folds, seed, Workers(jobs, scheduler))
    from nodulesuite.learning.study import run_study

    destination = Destination(output, "study")
    return model_results(run_study(experiment, destination.path, progress), destination)


@public
def evaluate(
    model: PathLike,
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    label: str,
    positive: Label = "",
    merge: Groups = (),
    exclude: Label | Iterable[Label] = (),
    scans_are_patients: bool = False,
    by: str | Iterable[str] = (),
    ignore_scope: bool = False,
    split_pieces: bool = False,
    outliner: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str = "",
    progress: Progress = silent,
) -> ModelResults:
    """Judge a model on a labelled cohort, with nothing fitted again. `model` is a folder, or the kind of a shipped one.

    >>> results = nodulesuite.evaluate("risk", "cohort.csv", label="label", positive="malignant")
    >>> results.metrics["nodules"], results.metrics["independent"]
    (32, True)
    >>> list(results.rows[0])[:8]
    ['patient', 'scan', 'nodule', 'set', 'fold', 'label', 'called', 'probability']
    """
    require("evaluation", "'evaluate'")
    from nodulesuite.learning.evaluate import evaluate_model

    labelling = labelling_of(label, positive, merge, exclude)
    source = cohort_source(cohort, labelling, scans_are_patients, split_pieces, outliner, by)
    folder, destination = _model_or_shipped(model), Destination(output, "evaluation")
    method, workers = trainable_method(folder.model.kind), Workers(jobs, scheduler)
    assessment = evaluate_model(method, folder, source, destination.path, workers, progress, ignore_scope=ignore_scope)
    return model_results(assessment, destination)


@public
def harmonise(
    model: PathLike,
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    label: str = "",
    positive: Label = "",
    merge: Groups = (),
    exclude: Label | Iterable[Label] = (),
    split_pieces: bool = False,
    outliner: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str = "",
    progress: Progress = silent,
) -> StoredResults:
    """Make a copy of a model that also knows the scanners of a labelled cohort. `label` defaults to the model's own.

    >>> model = nodulesuite.train("habitat", "two-scanners.csv", label="label", classifier="logistic", folds=2)
    >>> nodulesuite.harmonise(model, "third-scanner.csv")
    Added c, compared with the training data class by class.
    """
    folder = open_known_model(as_path(model, "The model"))
    if not (harmoniser := trainable_method(folder.model.kind).harmoniser):
        able = " or ".join(name for name, method in trainable().items() if method.harmoniser)
        raise InputError(
            f"{folder.path} is not a {able} model, so it has no correction for scanners to extend. Train a model on "
            "all the scanners."
        )
    source = cohort_source(
        cohort, labelling_of(label or folder.model.label, positive, merge, exclude), True, split_pieces, outliner
    )
    destination = Destination(output, "harmonised-model")
    summary = resolve_name(harmoniser)(folder, source, destination.path, Workers(jobs, scheduler), progress)
    return StoredResults(table=Rows(), summary=summary, destination=destination)


def trainable_method(kind: str) -> TrainableMethod:
    if str(kind) not in trainable():
        raise InputError(f"There is no kind of model called {kind!r}. Choose among {', '.join(trainable())}.")
    return trainable()[kind]


def _model_or_shipped(model: PathLike) -> ModelFolder:
    return open_known_model(model_path(model, "The model"))


def labelling_of(label: str, positive: Label, merge: Groups, exclude: Label | Iterable[Label]) -> Labelling:
    groups = tuple(tuple(map(str, several(group))) for group in one_or_more(merge))
    if any(len(group) < 2 for group in groups):
        raise InputError("--merge takes groups of two or more labels, as in 'AAH,AIS'; in Python, [('AAH', 'AIS')].")
    return Labelling(
        column=str(label), positive=str(positive), merge=groups, exclude=tuple(map(str, one_or_more(exclude)))
    )


def cohort_source(
    cohort: TableLike,
    labelling: Labelling,
    scans_are_patients: bool,
    split_pieces: bool,
    outliner: PathLike | None,
    by: str | Iterable[str] = (),
) -> CohortSource:
    return CohortSource(
        sheet=as_sheet(cohort, "cohort"),
        labelling=labelling,
        scans_are_patients=scans_are_patients,
        split_pieces=split_pieces,
        outliner=None if outliner is None else as_path(outliner, "--outliner"),
        by=tuple(map(str, one_or_more(by or ()))),
    )


def _with_stable(source: CohortSource, kind: str, stable: PathLike | None) -> CohortSource:
    if stable is None:
        return source
    if not trainable_method(kind).trains_on_radiomics:
        raise InputError(f"A {kind} model uses no radiomics features, so --stable has nothing to narrow. Leave it out.")
    return replace(source, stable=read_stable(as_path(stable, "--stable")))


def _experiment(
    command: str,
    kind: str,
    options: Mapping[str, object],
    source: CohortSource,
    folds: int,
    seed: int,
    workers: Workers,
) -> "Experiment":
    method = trainable_method(kind)
    folds, seed = as_whole_number("--folds", folds, least=2), as_whole_number("--seed", seed, least=0)
    checked = checked_options(options, method.options_for(command))
    for extra in ("evaluation", method.extra):
        require(extra, f"'{command}'")
    from nodulesuite.learning.experiment import Experiment

    recipe = method.new_recipe(command, **checked)
    source = recipe.adapted(source)
    return Experiment(method=method, recipe=recipe, source=source, folds=folds, seed=seed, workers=workers)


def model_results(assessment: "Assessment", destination: Destination) -> ModelResults:
    def table(rows: list[Cells]) -> Rows:
        return Rows.of([Column(name) for name in rows[0]], rows)

    predictions = table(assessment.predictions)
    return ModelResults(
        table=predictions,
        tables={name: table(rows) for name, rows in assessment.tables.items()},
        summary=assessment.summary.after(assessment.about_key if destination.output else []),
        preview=plain_preview(predictions.columns, predictions.rows),
        metrics=dict(assessment.metrics),
        destination=destination,
    )
