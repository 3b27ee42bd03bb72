"""How well readers agree, from their outlines of the same nodules."""

import numbers
from collections.abc import Iterable

from nodulesuite.api.calls import public
from nodulesuite.api.destination import Destination
from nodulesuite.api.inputs import PathLike, TableLike, as_path, as_sheet
from nodulesuite.api.results import ModelResults, Rows
from nodulesuite.api.settings import each_once, model_path, open_known_model
from nodulesuite.core.analysis import Analysis
from nodulesuite.core.columns import Column
from nodulesuite.core.feature_set import find_feature_set
from nodulesuite.core.options import one_or_more
from nodulesuite.errors import InputError
from nodulesuite.methods.registry import METHODS
from nodulesuite.optional import require
from nodulesuite.progress import Progress, silent
from nodulesuite.reports.results import plain_preview
from nodulesuite.running.pool import Workers


@public
def agreement(
    cohort: TableLike,
    output: PathLike | None = None,
    *,
    reader: str,
    set: PathLike,
    models: PathLike | Iterable[PathLike] = (),
    min_icc: float = 0.75,
    anonymous_readers: bool = False,
    by: str | Iterable[str] = (),
    ignore_scope: bool = False,
    split_pieces: bool = False,
    outliner: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str = "",
    progress: Progress = silent,
) -> ModelResults:
    """Measure how well readers agree, from a cohort with a row for each outline and its reader in the column `reader`.

    The results' `rows` give the ICC of each size, each score and each feature of `set`. They stand for the list of
    stable features in `train`. The score is the shipped one, or those of `models`. `anonymous_readers` says that a
    name is not one person's throughout. The other arguments are those of ``nodulesuite agreement``.

    >>> results = nodulesuite.agreement("readers.csv", reader="reader", set="original")
    >>> results.metrics["icc_form"], results.metrics["nodules"]
    ('ICC(2,1)', 6)
    >>> list(results.tables)
    ['icc', 'stable_features', 'dice', 'bland_altman', 'outlines']
    """
    require("evaluation", "'agreement'")
    from nodulesuite.learning.agreement.readers import ReaderSource
    from nodulesuite.learning.agreement.run import AgreementJob, run_agreement
    from nodulesuite.learning.agreement.tables import ICC_TABLE

    if isinstance(min_icc, bool) or not isinstance(min_icc, numbers.Real) or not 0 <= float(min_icc) <= 1:
        raise InputError(f"--min-icc is {min_icc!r}. Give a number from 0 to 1, such as 0.75.")
    if not reader.strip():
        raise InputError("--reader is empty. Give the heading of the column that names each row's reader.")
    source = ReaderSource(
        sheet=as_sheet(cohort, "cohort"),
        reader=reader,
        by=tuple(map(str, one_or_more(by or ()))),
        split_pieces=split_pieces,
        outliner=None if outliner is None else as_path(outliner, "--outliner"),
    )
    job = AgreementJob(
        source=source,
        features=find_feature_set(as_path(set, "--set", "a set's name or a path")),
        models=_scoring(models, ignore_scope=ignore_scope),
        min_icc=float(min_icc),
        anonymous_readers=anonymous_readers,
        ignore_scope=ignore_scope,
    )
    destination = Destination(output, "agreement")
    found = run_agreement(job, destination.path, Workers(jobs, scheduler), progress)
    tables = {name: Rows.of([Column(one) for one in table.columns], table.rows) for name, table in found.tables.items()}
    return ModelResults(
        table=tables[ICC_TABLE],
        tables=tables,
        summary=found.summary.after(found.about_key if destination.output else []),
        preview=plain_preview(tables[ICC_TABLE].columns, tables[ICC_TABLE].rows),
        metrics=found.metrics,
        destination=destination,
    )


def _scoring(models: PathLike | Iterable[PathLike], *, ignore_scope: bool) -> list[Analysis]:
    """Without `models`, the registry's first shipped model gives the score."""
    shipped = next(method.shipped_model for method in METHODS.values() if method.shipped_model)
    paths = [model_path(model, "--model") for model in one_or_more(models)] or [shipped]
    folders = each_once([open_known_model(path) for path in paths])
    return [METHODS[folder.model.kind].analysis(folder=folder, ignore_scope=ignore_scope) for folder in folders]
