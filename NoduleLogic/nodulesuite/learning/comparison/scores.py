"""Every entrant's scores for the nodules of one cohort, from its images or from a plain table."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pkgutil import resolve_name

import numpy as np

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Row, Sheet
from nodulesuite.core.analysis import check_ready
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import parse_number
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison.entrants import Entrant
from nodulesuite.learning.comparison.joint_analysis import ANSWERS, Answer, JointAnalysis, Member
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.independence import Independence
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.plain_table import MOSTLY_BLANK, VOLUME_COLUMNS
from nodulesuite.learning.data.source import NO_LABEL, CohortSource
from nodulesuite.learning.metrics.summary import Predictions

NO_VOLUME, NEEDS_IMAGES = "No volume is given", "It needs the images"
THRESHOLD = "youden"
log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Scores:
    """One entrant's `answers`, by position in the cohort's `data`."""

    entrant: Entrant
    data: Dataset
    answers: Sequence[Answer]
    independence: Independence | None = None
    """None for a baseline."""
    caveats: Sequence[str] = ()
    outside: Counter[str] = field(default_factory=Counter)
    """How many labelled nodules lie outside its scope, by reason."""

    @cached_property
    def scored(self) -> Array:
        return np.array(["probabilities" in answer for answer in self.answers])

    @cached_property
    def probability(self) -> Array:
        """Nodules x the cohort's classes, with NaN where it gave none."""
        unknown = [np.nan] * len(self.entrant.classes.targets)
        own = np.array([answer.get("probabilities", unknown) for answer in self.answers], float)
        return self.entrant.classes.probability(own)

    @cached_property
    def thresholds(self) -> dict[int, float]:
        """By the position of the cohort's class. Without any, the likeliest class is called."""
        return self.entrant.classes.cutoffs(self.entrant.thresholds)

    def among(self, index: Array) -> Array:
        """The positions in `index` that it scored."""
        return np.asarray(index[self.scored[index]])

    def has_seen(self, index: Array) -> bool:
        return self.independence is not None and self.independence.holds(index) is False

    def predictions(self, index: Array) -> Predictions:
        data = self.data
        thresholds = [self.thresholds.get(c, np.nan) for c in range(len(data.classes))]
        cutoffs = {THRESHOLD: np.tile(thresholds, (len(index), 1))} if self.thresholds else {}
        return Predictions(data.classes, data.labels[index], data.patients[index], self.probability[index], cutoffs)


@dataclass(frozen=True)
class ScoredCohort:
    """`labelled` holds every nodule that could be read, whichever models scored it."""

    labelled: LabelledCohort
    scores: list[Scores]

    @property
    def known(self) -> Array:
        """The positions of the nodules that have a label."""
        return self.labelled.data.labelled(np.arange(len(self.labelled.data)))


def score_images(entrants: Sequence[Entrant], loader: Loader, *, ignore_scope: bool) -> ScoredCohort:
    members = {}
    for one in entrants:
        if one.saved:
            members[one.name] = Member(one.saved.method.analysis(folder=one.saved.folder, ignore_scope=ignore_scope))
        elif one.baseline:
            members[one.name] = Member(one.baseline.analysis(ignore_scope=ignore_scope), one.comparator)
    joint = JointAnalysis(members=members)
    check_ready(joint.analyses)
    binary = len(loader.source.labelling.classes) == 2
    cohort, classes = loader.source.read(binary=binary, with_splits=False, fields=joint.findings)
    labelled = loader.load(cohort, classes, joint, with_neighbours=True)
    data, scores = labelled.data, []
    for one in entrants:
        if one.only_ranks:
            scores.append(Scores(one, data, [_volume(volume) for volume in data.columns["volume_mm3"]]))
            continue
        answers: list[Answer] = [record.details[ANSWERS][one.name] for record in labelled.records]
        with_label = [answer for answer, label in zip(answers, data.labels, strict=True) if label != UNLABELLED]
        outside = Counter(reason for answer in with_label for reason in answer.get("outside", ()))
        independence = Independence.of(one.saved.folder.model, labelled) if one.saved else None
        analysis, details = members[one.name].analysis, [a["details"] for a in with_label if "details" in a]
        with _about(one):
            caveats = [*analysis.caveats(), *(analysis.cohort_remarks(details) if details else ())]
        scores.append(Scores(one, data, answers, independence, caveats, outside))
    labelled.failures += _failures(labelled, scores)
    return ScoredCohort(labelled, scores)


@contextmanager
def _about(entrant: Entrant) -> Iterator[None]:
    """Among several models, a refusal must say whose it is."""
    try:
        yield
    except InputError as error:
        raise InputError(f"For the model '{entrant.name}': {error}") from error


def _failures(labelled: LabelledCohort, scores: Sequence[Scores]) -> list[str]:
    """A line for each of the cohort's nodules that was read, but on which a model failed."""
    lines = []
    for position, record in enumerate(labelled.records):
        answers = {one.entrant.name: one.answers[position] for one in scores}
        failures = [f"{name}: {answer['failure']}" for name, answer in answers.items() if "failure" in answer]
        if failures and record.row:
            lines.append(f"row {record.row.number}, nodule '{record.names['nodule']}': {' '.join(failures)}")
    return lines


def _volume(volume: float | None) -> Answer:
    """The larger a nodule, the higher it ranks for the second class."""
    return {"reason": NO_VOLUME} if volume is None else {"probabilities": [-float(volume), float(volume)]}


def score_table(entrants: Sequence[Entrant], source: CohortSource, sheet: Sheet, *, ignore_scope: bool) -> ScoredCohort:
    """Each model reads the table as it does for `evaluate`, and their results are joined by the rows' numbers."""
    volume = next((name for name in VOLUME_COLUMNS if name in sheet), VOLUME_COLUMNS[0])
    source = replace(source, also_read=(("split", "the sets"),))
    tables: dict[str, LabelledCohort] = {}
    for one in entrants:
        if one.saved:
            log.info("For '%s':", one.name)
            scorer = resolve_name(one.saved.method.table_scorer)
            with _about(one):
                tables[one.name] = scorer(one.saved.folder, source, sheet, ignore_scope=ignore_scope)
    labelled = _joined(list(tables.values()), source)
    rows, scores = _rows(labelled), []
    for one in entrants:
        if one.saved:
            scores.append(_table_scores(one, tables[one.name], labelled))
        elif one.baseline:
            scores.append(Scores(one, labelled.data, [{"reason": NEEDS_IMAGES}] * len(rows)))
        else:
            scores.append(Scores(one, labelled.data, [_volume(parse_number(row[volume])) for row in rows]))
    return ScoredCohort(labelled, scores)


def _rows(table: LabelledCohort) -> list[Row]:
    return [record.row for record in table.records if record.row]


def _joined(tables: Sequence[LabelledCohort], source: CohortSource) -> LabelledCohort:
    """The rows that any of the `tables` has, with their labels, whether or not a model's scope took them out."""
    places: dict[int, tuple[LabelledCohort, int]] = {}
    for table in sorted(tables, key=lambda table: -len(table.records)):
        for position, row in enumerate(_rows(table)):
            places.setdefault(row.number, (table, position))
    first = next(iter(places.values()))[0]
    records, labels, patients = [], [], []
    for number, (table, position) in places.items():
        record = table.records[position]
        assert record.row is not None
        labels.append(source.labelling.label(record.row, first.data.classes))
        records.append(record if labels[-1] == UNLABELLED else replace(record, left_out=""))
        # Each table numbers the rows that name no patient in a way of its own.
        is_named = table is first or record.names["patient"] or record.names["scan"]
        patients.append(table.data.patients[position] if is_named else f"row {number} of the file")
    data = Dataset(
        classes=first.data.classes,
        labels=np.array(labels),
        targets=np.full(len(records), np.nan),
        patients=np.array(patients),
        scans=np.arange(len(records)),
        feature_names=[],
        features=np.empty((len(records), 0)),
    )
    dropped = [nodule for nodule in first.dropped if nodule.row not in places]
    return LabelledCohort(
        data,
        records,
        excluded=+Counter({MOSTLY_BLANK: len(dropped), NO_LABEL: labels.count(UNLABELLED)}),
        remarks=[remark for remark in first.remarks if all(remark in table.remarks for table in tables)],
        dropped=dropped,
        groups={name: np.array([table.groups[name][n] for table, n in places.values()]) for name in first.groups},
        about_groups=first.about_groups,
    )


def _table_scores(entrant: Entrant, table: LabelledCohort, joined: LabelledCohort) -> Scores:
    """The model keeps its own table's numbering of the patients, so its intervals are those of its `evaluate`."""
    assert entrant.saved is not None
    positions = {row.number: position for position, row in enumerate(_rows(table))}
    own = Independence.of(entrant.saved.folder.model, table)
    seen, checked = np.zeros((2, len(joined.data)), bool)
    patients = joined.data.patients.tolist()
    answers: list[Answer] = [{"reason": MOSTLY_BLANK}] * len(patients)
    for n, row in enumerate(_rows(joined)):
        if (position := positions.get(row.number)) is None:
            continue
        seen[n], checked[n], patients[n] = own.seen[position], own.checked[position], table.data.patients[position]
        if table.data.labels[position] == UNLABELLED:
            answers[n] = {"reason": table.records[position].left_out or "Not scored"}
        else:
            answers[n] = {"probabilities": table.data.features[position].tolist()}
    caveats = [remark for remark in table.remarks if remark not in joined.remarks]
    data = replace(joined.data, patients=np.array(patients))
    return Scores(entrant, data, answers, Independence(seen, checked), caveats, table.outside)
