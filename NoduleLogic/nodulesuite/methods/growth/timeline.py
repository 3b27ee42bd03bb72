"""Following each named nodule of a cohort from scan to scan, so that its habitats can be shown over time."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from nodulesuite.cohorts.runner import CohortAnalysis, CohortOutcome, CohortRun
from nodulesuite.cohorts.visits import Visit, last_before, visits_by_patient
from nodulesuite.core.columns import Cells
from nodulesuite.core.segments import FAILED
from nodulesuite.files import digest, read_stored_json, write_json
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.outline_check import OK
from nodulesuite.methods.growth.columns import FOLLOW_UP
from nodulesuite.methods.growth.follow_up import follow_up
from nodulesuite.methods.growth.names import name_key
from nodulesuite.methods.growth.pairing import PAIRED, UNCONFIRMED
from nodulesuite.radiomics.names import FEATURE_NAME
from nodulesuite.running.provenance import code_fingerprint
from nodulesuite.running.scans import ScanSpec, load_scan
from nodulesuite.running.store import Store, input_key

# Two scans that are compared: the patient, the earlier scan's id and the later one's.
Step = tuple[str, str, str]


@dataclass(frozen=True)
class TimePoint:
    """A named nodule's row of results on one scan."""

    visit: Visit
    row: Cells

    def __str__(self) -> str:
        return f"Nodule '{self.row['nodule']}' of {self.row['patient']} on {self.row['date']}"


class TimelineAnalysis(CohortAnalysis):
    """Gives the rows of nodules that are followed by name, and a note for each such row that is left out."""

    reads = ("habitat1_fraction",)
    habitat_columns: Sequence[str] = reads
    """A row has habitats if any of these is filled in."""

    def settings(self) -> dict[str, object]:
        return {}

    def read_from_several(self, read: str, columns: Sequence[str]) -> None:
        """Nodules are followed in the same way for every model, and its rows hold the columns of all."""
        self.habitat_columns = columns

    def over_cohort(self, run: CohortRun) -> CohortOutcome:
        outcome = CohortOutcome()
        series: list[list[TimePoint]] = []
        wanted: dict[Step, ScanSpec] = {}
        for visits in visits_by_patient(run.cohort):
            for points in self._named_series(visits, run.store):
                series.append(_usable(points, outcome.notes))
                for before, now in itertools.pairwise(series[-1]):
                    consecutive = last_before(now.visit, visits) is before.visit
                    wanted[_step(before, now)] = now.visit.compared_with(before.visit, consecutive=consecutive)
        compared = dict(zip(wanted, _compare_all(list(wanted.values()), run), strict=True))
        for points in series:
            outcome.rows.extend(_followed(points, compared, outcome.notes))
        return outcome

    def _named_series(self, visits: Sequence[Visit], store: Store) -> list[list[TimePoint]]:
        """For each name that the cohort gives one patient's nodule on several scans, its rows with habitats."""
        by_name = defaultdict(list)
        for visit in visits if len(visits) > 1 else ():
            for result in store.results(visit.spec):
                typed = "" if result.request is None else visit.spec.requests[result.request].nodule
                has_habitats = any(result.row.get(column) is not None for column in self.habitat_columns)
                if name_key(typed) and result.row["nodule"] == typed and has_habitats:
                    row = {column: cell for column, cell in result.row.items() if not FEATURE_NAME.fullmatch(column)}
                    by_name[name_key(typed)].append(TimePoint(visit, row | {"date": visit.date.isoformat()}))
        return [points for _, points in sorted(by_name.items()) if len(points) > 1]


def _usable(points: Sequence[TimePoint], notes: list[str]) -> list[TimePoint]:
    """Those with a sound outline and a date of their own. `notes` is told of the others."""
    by_date: dict[datetime.date, TimePoint] = {}
    for point in points:
        if point.row["outline_check"] != OK:
            notes.append(f"{point} is left out: the check of its outline says '{point.row['outline_check']}'.")
        elif point.row.get("cut_off"):
            notes.append(f"{point} is left out: the scan ends within it.")
        elif by_date.setdefault(point.visit.date, point) is not point:
            notes.append(f"{point} is left out for {point.visit.spec.scan}: another scan has that date.")
    return list(by_date.values())


def _step(before: TimePoint, now: TimePoint) -> Step:
    return now.visit.spec.patient, before.visit.spec.scan, now.visit.spec.scan


def _followed(points: Sequence[TimePoint], compared: Mapping[Step, list[Cells]], notes: list[str]) -> list[Cells]:
    """The rows of one name that comparisons link to another. `notes` is told of each step that they do not bear out."""
    chains = [[point] for point in points[:1]]
    for before, now in itertools.pairwise(points):
        names = now.row["nodule"], before.row["nodule"]
        links = (
            row
            for row in compared[_step(before, now)]
            if row["pairing"] == FAILED or (row.get("nodule"), row.get("earlier_nodule")) == names
        )
        link = next(links, {})
        if link.get("pairing") == PAIRED:
            chains[-1].append(now)
            continue
        chains.append([now])
        reason = link["note"] if link.get("pairing") in (UNCONFIRMED, FAILED) else "The two are not paired."
        notes.append(f"{now} is not followed from {before.row['date']}. {reason}")
    chains = [chain for chain in chains if len(chain) > 1]
    if len(chains) == 1:
        return [point.row for point in chains[0]]
    # They are different nodules, for all that we know, so they must not read as one.
    return [
        point.row | {"nodule": f"{point.row['nodule']} (from {chain[0].row['date']})"}
        for chain in chains
        for point in chain
    ]


def _compare_all(specs: Sequence[ScanSpec], run: CohortRun) -> list[list[Cells]]:
    """The follow-up rows of each. Those that the batch did not make anyway are stored as they finish, like scans."""
    folder = run.store.state / "follow-up"
    paths = [folder / f"{digest(code_fingerprint(), input_key(spec))}.json" for spec in specs]
    for path in set(folder.glob("*.json")) - set(paths):
        path.unlink()
    rows = [
        (spec.consecutive and run.store.table(spec, FOLLOW_UP.name)) or read_stored_json(path)
        for spec, path in zip(specs, paths, strict=True)
    ]
    due = [position for position, found in enumerate(rows) if not found]
    for done, (item, found) in enumerate(run.workers.run(_compare, [specs[n] for n in due]), 1):
        rows[due[item]] = found = found or [{"pairing": FAILED, "note": "The process comparing these scans died."}]
        if all(row["pairing"] != FAILED for row in found):
            write_json(paths[due[item]], found)
        run.progress("Follow-up", done, len(due))
    return rows


def _compare(spec: ScanSpec) -> list[Cells]:
    return follow_up(load_scan(spec, Margin(), located=False))
