"""One analysis of nodes: cut the nodules here, analyse them in a worker, and put the results in the scene."""

import logging
from collections.abc import Collection, Iterable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from nodulesuite.api.needs import Needs, needs_of_analyses
from nodulesuite.api.results import Results, ScanResults
from nodulesuite.api.settings import Settings, open_known_model
from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.analysis import margin_of
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.options import Option
from nodulesuite.errors import InputError, MissingPackageError
from nodulesuite.files import digest
from nodulesuite.imaging.nodule import Margin
from nodulesuite.methods.growth.columns import FOLLOW_UP
from nodulesuite.methods.guidelines.method import GUIDELINES
from nodulesuite.methods.registry import METHODS, analysis_options
from nodulesuite.panels import worker_calls, workers
from nodulesuite.panels.cutting import (
    CutScan,
    Cutters,
    cut_nodes,
    cut_without_rows,
    require_two_scans,
    with_chosen_earlier,
    with_earlier,
)
from nodulesuite.panels.proposals import Proposals
from nodulesuite.running.process import Job, Python
from nodulesuite.running.provenance import RunRecord
from nodulesuite.scene import maps, marks, results
from nodulesuite.scene.pairing import Pairing, with_corrections
from nodulesuite.scene.reading import forget_layers, input_fingerprint, read_nodes
from nodulesuite.scene.stored import StoredAnalysis, StoredComparison, analysis_of, comparison_of

T = TypeVar("T")
# The options that saved scenes and `process` know by another name than the API does.
SCENE_NAMES = {"habitat_radius": "radius_mm"}
NOT_YET_COMPARED = "The scans have not been compared yet. Press Compare under Follow-up."


class NodeAnalysis:
    """`segment_ids` picks the rows (None: all). The inputs are read at once; later edits make the results stale.

    With the `cutters` of an earlier analysis, only what has changed since is cut again.

    Categories go by the earlier CT, if one is chosen. While the two cannot be compared, the results have none. That
    is also so until a comparison has aligned them, unless the caller `waits` for that.
    """

    def __init__(
        self,
        volume_node: Any,
        segmentation_node: Any,
        settings: Settings,
        segment_ids: Collection[str] | None = None,
        cutters: Cutters | None = None,
        *,
        waits: bool = True,
    ) -> None:
        self.nodes, self.settings = (volume_node, segmentation_node), settings
        if cutters is None:
            forget_layers()
        self.cutters = cutters or Cutters()
        require_own_models(settings)
        analyses = settings.analyses()
        margin = margin_of(analyses)
        cut = cut_nodes(*self.nodes, segment_ids, margin, self.cutters.now)
        self.fingerprint, self.follow_up_key, self.withheld = cut.fingerprint, "", ""
        if GUIDELINES.module in settings.only:
            cut = self._with_follow_up(cut, margin, waits=waits)
        is_slow = settings.explain or (cut.pair and not cut.pair.is_aligned)
        self.worker = workers.SLOW_WORK if is_slow else workers.SCORING
        self.call = partial(worker_calls.analyse, cut.scan, cut.pair, settings)
        self.needs = needs_of_analyses(analyses)

    def publish(self, found: ScanResults) -> Any:
        """Put the results and their maps in the scene, and return the table node."""
        _require_present(self.nodes)
        stored = StoredAnalysis(
            columns=[column.name for column in found.table.columns if not column.is_map],
            nodules=found.analysed.nodules,
            run=found.run,
            settings=stored_settings(self.settings),
            advice=found.analysed.advice,
        )
        if self.withheld:
            stored = _without_categories(stored, self.withheld)
        module = "+".join(self.settings.only)
        table = results.publish_table(module, *self.nodes, stored, self.fingerprint, follow_up_key=self.follow_up_key)
        found_maps = [
            maps.NoduleMap(str(row["segment_id"]), str(row["nodule"]), column.name, found.analysed.maps[str(path)])
            for row in found.rows
            for column in found.table.columns
            if column.is_map and (path := row[column.name])
        ]
        maps.publish_maps(table, found_maps)
        return table

    def run(self, python: Python) -> Any:
        with closing(self.worker.submit(python, self.call)) as job:
            return self.publish(results_from(job))

    def _with_follow_up(self, cut: CutScan, margin: Margin, *, waits: bool) -> CutScan:
        try:
            compared = with_chosen_earlier(cut, self.nodes, margin, self.cutters.earlier)
        except InputError as error:
            compared, self.withheld = cut, str(error)
        self.follow_up_key = results.follow_up_key_of(*self.nodes)
        if compared.pair and not (waits or compared.pair.is_aligned):
            self.withheld = NOT_YET_COMPARED
            return cut
        return compared


class NodeComparison:
    """`corrections` add to the reader's own pairs. Pairs of segments that are gone are dropped."""

    needs = Needs(["core"], radiomics=False)
    worker = workers.SLOW_WORK

    def __init__(
        self, pairing: Pairing, interval_days: float | None, corrections: dict[str, str], cutters: Cutters | None = None
    ) -> None:
        require_two_scans(pairing)
        self.pairing, self.interval_days, cutters = pairing, interval_days, cutters or Cutters()
        now = cut_without_rows(pairing.now, cutters.now)
        cut = with_earlier(now, pairing, interval_days, pairing.corrected(corrections), Margin(), cutters.earlier)
        self.fingerprint = cut.fingerprint + cut.earlier_fingerprint
        self._given_before, self.given = pairing.given, dict(cut.scan.confirmed)
        self.call = partial(worker_calls.compare, cut.scan, cut.pair)

    def keep_pairs(self, found: ScanResults) -> StoredComparison:
        """Keep the pairs with the two scans, where Follow-up and Over time both find them."""
        _require_present([*self.pairing.now, *self.pairing.earlier])
        proposals = Proposals(self.pairing.now[0], self.pairing.earlier)
        rows = proposals.with_doubts(found.analysed.tables.get(FOLLOW_UP.name, []))
        # A pair that the reader has confirmed in the meantime stays, and makes these results stale.
        since = {key: other for key, other in self.pairing.given.items() if self._given_before.get(key) != other}
        self.pairing.keep(with_corrections(self.given, since), rows, self.fingerprint)
        columns = [column.name for column in FOLLOW_UP.columns]
        return StoredComparison(columns=columns, rows=rows, interval_days=self.interval_days, given=self.given)

    def publish(self, found: ScanResults) -> None:
        (volume, segmentation), stored = self.pairing.now, self.keep_pairs(found)
        results.publish_table(marks.FOLLOW_UP, volume, segmentation, stored, self.fingerprint, self.pairing.earlier)
        # A corrected pair changes the categories.
        results.refresh_staleness(*marks.result_tables(volume.GetScene()))


def results_from(job: Job[T]) -> T:
    """Wait for the job's results, and pass its output and their warnings on to Slicer's log."""
    log = logging.getLogger(__name__)
    try:
        found = job.result()
    finally:
        if output := (job.remarks() + job.log()).strip():
            log.info(output)
    for warning in found.warnings if isinstance(found, Results) else ():
        log.warning(warning)
    return found


def fingerprint_of(cases: Iterable[Sequence[Any]]) -> str | None:
    """Of volume and segmentation nodes as they are now; None if any cannot be read."""
    try:
        return "".join(input_fingerprint(read_nodes(*nodes)) for nodes in cases)
    except InputError:
        return None


def drop_results(table: Any) -> None:
    maps.publish_maps(table, [])
    table.GetScene().RemoveNode(table)


def with_guideline(settings: Settings, word: str) -> Settings:
    """With an empty word, all guidelines are given. The settings of a module that gives none stay as they are."""
    if not word or GUIDELINES.module not in settings.only:
        return settings
    return replace(settings, options={**settings.options, "guideline": word})


def scene_name(option: Option) -> str:
    return SCENE_NAMES.get(option.name, option.name)


def stored_settings(settings: Settings) -> dict[str, object]:
    """The settings as a scene keeps them beside their results."""
    options = {scene_name(one): settings.options.get(one.name, one.default) for one in analysis_options()}
    stored = {"only": settings.only, "models": settings.models, "ignore_scope": settings.ignore_scope, **options}
    return {name: _as_json(value) for name, value in stored.items()} | {"explain": settings.explain}


def have_settings_changed(stored: StoredAnalysis, settings: Settings) -> bool:
    """An option that was left out, or is newer than the results, counts as the value that a panel starts with."""
    initial = {scene_name(one): _as_json(one.initial or one.default) for one in analysis_options()}
    used, present = (
        initial | {name: value for name, value in values.items() if value is not None and name != "explain"}
        for values in (stored.settings, stored_settings(settings))
    )
    return used != present


def was_run_with(run: RunRecord, settings: Settings) -> bool:
    """Whether a stored run had the options and models that these settings give, in the modules that they name."""
    try:
        analyses = settings.analyses()
    except MissingPackageError:
        # The model cannot be opened yet, so nothing speaks against it.
        return True
    except (InputError, OSError):
        return False
    for name in (name for name, method in METHODS.items() if method.module in settings.only):
        analysis = analyses.get(name)
        options, model = (analysis.settings(), analysis.model_summary()) if analysis else ({}, None)
        used_model = run["models"].get(name)
        if digest(options) != digest(run["settings"].get(name, {})):
            return False
        if (model and model["fingerprint"]) != (used_model and used_model["fingerprint"]):
            return False
    return True


def require_model_of(modules: Collection[str], folder: ModelFolder) -> None:
    kind = folder.model.kind
    if (module := METHODS[kind].module) not in modules:
        raise InputError(f"{folder.path} is a {kind} model. Apply it in the module Nodule{module.capitalize()}.")


def require_own_models(settings: Settings) -> None:
    """The API would refuse another module's model too, but with a remedy that only the command line has."""
    by_kind: dict[str, ModelFolder] = {}
    for folder in map(open_known_model, settings.models):
        require_model_of(settings.only, folder)
        if (other := by_kind.setdefault(folder.model.kind, folder)).model != folder.model:
            raise InputError(
                f"{other.path} and {folder.path} are both {folder.model.kind} models, and a scene holds the results of "
                "one. Give one, or use nodulesuite.analyze or nodulesuite.batch, which apply several side by side."
            )


def export_results(table: Any, path: Path) -> None:
    """Write the full table as CSV or XLSX, with every digit."""
    forget_layers()
    results.refresh_staleness(table)
    if results.is_stale(table):
        raise InputError("These results are out of date. Apply again, then export.")
    stored = comparison_of(table) if table.GetAttribute(marks.MODULE) == marks.FOLLOW_UP else analysis_of(table)
    write_table(path, stored.columns, stored.rows)


def _without_categories(stored: StoredAnalysis, reason: str) -> StoredAnalysis:
    """They were given as for a first scan, which this one is not."""
    names = {column.name for column in GUIDELINES.columns}
    nodules = [
        replace(nodule, row={name: cell for name, cell in nodule.row.items() if name not in names}, advice=[])
        for nodule in stored.nodules
    ]
    columns = [name for name in stored.columns if name not in names]
    return replace(stored, columns=columns, nodules=nodules, advice=[], withheld=reason)


def _as_json(value: object) -> object:
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    return str(value) if isinstance(value, Path) else value


def _require_present(nodes: Sequence[Any]) -> None:
    if not all(node.GetScene() and node.GetScene().IsNodePresent(node) for node in nodes):
        raise InputError("The volume or the segmentation was removed during the analysis. Load it and apply again.")
