"""Analysing every scan of a cohort that is not already stored."""

import itertools
import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from nodulesuite.cohorts import forecast
from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.cohorts.sheet import Row
from nodulesuite.core.analysis import Analyses, Analysis, check_ready, margin_of
from nodulesuite.core.columns import OUTLINE_MAP, Cells, Column
from nodulesuite.core.results import AnalysedScan, NoduleResult
from nodulesuite.core.scan import Scan
from nodulesuite.errors import MissingPackageError, listed
from nodulesuite.files import digest
from nodulesuite.progress import Progress
from nodulesuite.radiomics.cache import caching
from nodulesuite.running.analysing import Draw, analyse_scan
from nodulesuite.running.faults import unexpected_fault
from nodulesuite.running.points import check_coordinates
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import RunRecord
from nodulesuite.running.scans import ScanSpec, failed_scan, load_scan
from nodulesuite.running.store import Store, input_key

CRASHED = (
    "The process analysing this scan died twice. If memory ran out, run again with fewer --jobs; "
    "otherwise its files may be damaged."
)
# From this many points on, a cohort in the wrong coordinates is refused without waiting for its other scans.
ENOUGH_POINTS = 30
SECONDS_TO_WRITE = 0.015
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScanTask:
    """What a worker does with each scan."""

    analyses: Analyses
    draw: Draw | None = None
    with_neighbours: bool = False
    located: bool = True
    measured: bool = True
    write: Callable[[ScanSpec, Scan, AnalysedScan], dict[str, bytes]] | None = None
    """Gives the scan's `AnalysedScan.files`."""

    @property
    def seconds_per_nodule(self) -> float:
        analysing = sum(analysis.seconds_per_nodule for analysis in self.analyses.values())
        return analysing + (SECONDS_TO_WRITE if self.write else 0)

    def __call__(self, spec: ScanSpec) -> AnalysedScan:
        try:
            with caching():
                scan = load_scan(spec, margin_of(self.analyses), located=self.located)
                analysed = analyse_scan(
                    scan, self.analyses, draw=self.draw, with_neighbours=self.with_neighbours, measured=self.measured
                )
                analysed.files = self.write(spec, scan, analysed) if self.write else {}
                return analysed
        except (MissingPackageError, OSError):
            raise
        except Exception as error:
            return analyse_scan(failed_scan(spec, unexpected_fault(error)), {})


@dataclass(frozen=True)
class CohortOutcome:
    """What an analysis finds across scans. Its `rows` go to its report section and, if it has one, to its table."""

    rows: list[Cells] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    columns: Sequence[Column] = ()


@dataclass(frozen=True)
class CohortRun:
    """A cohort, the store of its results, and where to do the work."""

    cohort: Cohort
    store: Store
    workers: Workers
    progress: Progress
    sequel: forecast.Sequel | None = field(default_factory=forecast.Sequel)
    """None for a further pass over the scans, which an earlier forecast has covered."""

    def analyse(self, task: ScanTask, run: RunRecord, before_work: Callable[[str], None] = lambda _: None) -> str:
        """Bring the store up to date with the cohort and with `run`, the description of the task.

        Returns the version: a hash of all inputs and settings, which `before_work` is told first.
        """
        cohort, store = self.cohort, self.store
        check_ready(task.analyses)
        setup = digest(run)
        keys = [_key(setup, spec) for spec in cohort.scans]
        rounds = _rounds(cohort.scans)
        pending = self._pending(rounds, setup)
        over_time = [(str(cohort.dates.get(row.number)), row["earlier_nodule"]) for row in cohort.sheet.rows]
        version = digest(keys, cohort.places, over_time)
        before_work(version)
        due = [spec for spec in cohort.scans if _id(spec) in pending]
        done, renewed = len(keys) - len(due), sum(map(store.has, due))
        if done or renewed:
            log.info("%d of %d scans are already done; %d changed or failed and are redone.", done, len(keys), renewed)
        if self.sequel:
            scanning = forecast.scan_seconds(due, task.seconds_per_nodule) / min(self.workers.count, len(due) or 1)
            forecast.announce(self.sequel.contents or forecast.contents(cohort), scanning, self.sequel)
        store.keep_only(cohort.scans)
        finished = [spec for spec in cohort.scans if spec.outliner and _id(spec) not in pending]
        fates = Counter(fate for spec in finished for fate in _fates(store.results(spec)))
        self.progress("Scans", 0, len(due))
        results = (
            result
            for specs in rounds
            for result in self._redo([one for one in specs if _id(one) in pending], task, setup)
        )
        for done, nodules in enumerate(results, 1):
            fates.update(_fates(nodules))
            if fates.total() >= ENOUGH_POINTS:
                check_coordinates(fates)
            self.progress("Scans", done, len(due))
        if fates:
            check_coordinates(fates)
            self._warn_about_points()
        return version

    def _pending(self, rounds: Sequence[Sequence[ScanSpec]], setup: str) -> set[tuple[str, str]]:
        """The scans that are not current, and all that follow one of those."""
        pending: set[tuple[str, str]] = set()
        for spec in itertools.chain.from_iterable(rounds):
            follows_pending = spec.earlier is not None and _id(spec.earlier) in pending
            if follows_pending or not self.store.is_current(spec, _key(setup, self.store.with_memory(spec))):
                pending.add(_id(spec))
        return pending

    def _redo(self, specs: Sequence[ScanSpec], task: ScanTask, setup: str) -> Iterator[list[NoduleResult]]:
        """Each scan's results, once they are stored. One whose earlier scan came out as before is left as it is."""
        due: list[tuple[ScanSpec, str]] = []
        for spec in map(self.store.with_memory, specs):
            if self.store.is_current(spec, key := _key(setup, spec)):
                yield self.store.results(spec)
            else:
                due.append((spec, key))
        for position, result in self.workers.run(task, [spec for spec, _ in due]):
            spec, key = due[position]
            self.store.save(spec, key, result or analyse_scan(failed_scan(spec, CRASHED), {}))
            yield result.nodules if result else []

    def _warn_about_points(self) -> None:
        edited = {name for spec in self.cohort.scans if spec.outliner for name in self.store.edited_maps(spec)}
        repeats, corrected = [], []
        for row, result in self.results_by_row():
            if result.repeats:
                repeats.append(str(row.number))
            elif result.row.get(OUTLINE_MAP.name) in edited:
                corrected.append(str(row.number))
        if repeats:
            log.warning("These rows mark a nodule that another row has, which is counted once: %s.", listed(repeats))
        if corrected:
            log.warning(
                "The saved outlines of these rows have been changed, but their numbers are still those of the "
                "outliner's: %s. To use a corrected file, give it as its row's mask.",
                listed(corrected),
            )

    def results_by_row(self) -> Iterator[tuple[Row, NoduleResult]]:
        """In the order of the cohort file, holding only a few scans in memory."""
        results_of = lru_cache(8)(lambda scan: self.store.results(self.cohort.scans[scan]))
        for row, (scan, request) in zip(self.cohort.sheet.rows, self.cohort.places, strict=True):
            yield from ((row, result) for result in results_of(scan) if result.request == request)


def _rounds(scans: Sequence[ScanSpec]) -> list[list[ScanSpec]]:
    """A scan's results rest on its earlier one's, so every patient's first scan comes first, then every second."""
    by_id = {_id(spec): spec for spec in scans}
    by_depth: dict[int, list[ScanSpec]] = defaultdict(list)
    for spec in scans:
        depth, first = 0, spec
        while first.earlier:
            depth, first = depth + 1, by_id[_id(first.earlier)]
        by_depth[depth].append(spec)
    return [by_depth[depth] for depth in sorted(by_depth)]


def _id(spec: ScanSpec) -> tuple[str, str]:
    return spec.patient, spec.scan


def _key(setup: str, spec: ScanSpec) -> str:
    return digest(setup, input_key(spec))


def _fates(results: Sequence[NoduleResult]) -> list[str]:
    return [result.point_fate for result in results if result.point_fate]


class CohortAnalysis(Analysis):
    """An analysis with a further step in a batch, once every scan is done."""

    def over_cohort(self, run: CohortRun) -> CohortOutcome:
        raise NotImplementedError
