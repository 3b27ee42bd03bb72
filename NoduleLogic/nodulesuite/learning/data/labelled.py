"""A labelled cohort, with its nodules in one order whatever the order of its rows.

Batches, bootstrap samples and ties all go by position, so another order would give another model.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Row
from nodulesuite.core.columns import Cells
from nodulesuite.errors import InputError
from nodulesuite.files import digest
from nodulesuite.imaging.acquisition import Acquisition
from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import TRAIN, Dataset
from nodulesuite.learning.data.groups import Grouping
from nodulesuite.learning.data.points import PointTally
from nodulesuite.learning.data.stable import Narrowing


@dataclass(frozen=True, kw_only=True)
class CohortNodule:
    """What became of one nodule of the cohort file: it is in a `set`, or was `left_out` for a reason.

    `row`, `patient` and `scan` serve only to count, and are never shown.
    """

    row: int
    patient: str
    scan: str = ""
    set: str = ""
    left_out: str = ""
    label: str = ""
    acquisition: Acquisition = field(default_factory=dict)
    teaches: bool = False
    """Whether a model learned from its soft label, although it was left out of the figures."""

    def __post_init__(self) -> None:
        if bool(self.set) == bool(self.left_out):
            raise ValueError(f"the nodule of row {self.row} must be either in a set or left out")


@dataclass(kw_only=True)
class NoduleRecord:
    """What reports and checks know of a nodule beyond its entry in the `Dataset`."""

    names: dict[str, str]
    row: Row | None
    """None for a neighbour that no row of the file asks for."""
    split: str
    findings: Findings
    type_is_estimated: bool
    fingerprints: list[str] = field(default_factory=list)
    left_out: str = ""
    """Why it is in no figure. Whoever takes a nodule's label out of the `Dataset` says so here."""
    measured: Cells = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """The `Outcome.details` of the analysis that was run on it."""
    acquisition: Acquisition = field(default_factory=dict)

    @property
    def scanner(self) -> str:
        return str(self.findings.get("scanner", ""))


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One nodule as it was read, before it has a position in a `Dataset`."""

    record: NoduleRecord
    patient: str
    scan: int
    label: int
    features: Array
    soft_label: float | None = None
    columns: dict[str, float] = field(default_factory=dict)
    patch: Path | None = None
    node: int = -1
    """Its number in its scan. `overlaps` holds those of earlier outlines of the same nodule."""
    overlaps: Sequence[int] = ()

    @property
    def target(self) -> float:
        if self.soft_label is not None:
            return self.soft_label
        return np.nan if self.label == UNLABELLED else float(self.label)

    def content_hash(self) -> str:
        """Samples with the same hash are alike to any learner."""
        numbers = [
            np.array(value).tobytes() for value in (self.label, self.target, self.features, *self.columns.values())
        ]
        patch = self.patch.read_bytes() if self.patch else b""
        return digest(self.record.split, sorted(self.record.findings.items()), patch, *numbers)


@dataclass
class LabelledCohort:
    """A data set, with a record for each of its nodules, and what its report must say."""

    data: Dataset
    records: list[NoduleRecord]
    excluded: Counter[str] = field(default_factory=Counter)
    """How many nodules were left out, by reason."""
    outside: Counter[str] = field(default_factory=Counter)
    """How many lie outside the scope of a model that was applied, by reason."""
    failures: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    hashed_columns: list[str] = field(default_factory=list)
    hashed_findings: list[str] = field(default_factory=list)
    """Those by which runs of its patients can be recognised."""
    points: PointTally | None = None
    """None unless the cohort gives nodules by points."""
    dropped: list[CohortNodule] = field(default_factory=list)
    """The nodules of the cohort file that are not in `data`."""
    groups: dict[str, Array] = field(default_factory=dict)
    """By the heading of each column of ``--by``, each nodule's group as text, which is blank if it is unknown."""
    about_groups: list[str] = field(default_factory=list)
    narrowing: Narrowing | None = None
    """What a list of stable features left of the candidates, if one was given."""

    @classmethod
    def of(cls, samples: Sequence[Sample], classes: list[str], feature_names: Sequence[str]) -> "LabelledCohort":
        samples = _in_fixed_order(samples)
        scan_numbers = {scan: number for number, scan in enumerate(dict.fromkeys(sample.scan for sample in samples))}
        positions = {(sample.scan, sample.node): position for position, sample in enumerate(samples)}
        pairs = [
            (position, positions[sample.scan, node])
            for position, sample in enumerate(samples)
            for node in sample.overlaps
            if (sample.scan, node) in positions
        ]
        data = Dataset(
            classes=classes,
            labels=np.array([sample.label for sample in samples]),
            targets=np.array([sample.target for sample in samples]),
            patients=np.array([sample.patient for sample in samples]),
            scans=np.array([scan_numbers[sample.scan] for sample in samples]),
            feature_names=list(feature_names),
            features=np.array([sample.features for sample in samples]),
            patches=[sample.patch for sample in samples if sample.patch],
            overlaps=sorted((min(pair), max(pair)) for pair in pairs),
            columns={name: np.array([sample.columns[name] for sample in samples]) for name in samples[0].columns},
        )
        return cls(data, [sample.record for sample in samples])

    @property
    def splits(self) -> Array:
        return np.array([record.split for record in self.records])

    def without_narrowing(self) -> "LabelledCohort":
        """For a model that uses none of the features, and so must not speak of their list."""
        sentence = self.narrowing.sentence if self.narrowing else None
        return replace(self, narrowing=None, remarks=[remark for remark in self.remarks if remark != sentence])

    @property
    def stable_settings(self) -> dict[str, object]:
        """What a model's settings record of the list that narrowed its features."""
        return {"stable_features": list(self.narrowing.names)} if self.narrowing else {}

    @property
    def has_images(self) -> bool:
        return "volume_mm3" in self.data.columns

    @property
    def names_patients(self) -> bool:
        return any(record.names["patient"] for record in self.records)

    @property
    def neighbours(self) -> int:
        return sum(record.row is None for record in self.records)

    def divide(self, groupings: Sequence[Grouping]) -> None:
        """Fill in `groups`."""
        counted = (self.data.labels != UNLABELLED).tolist()
        known = [{**record.acquisition, **record.findings, **record.measured} for record in self.records]
        labelled = [record for record, has_label in zip(self.records, counted, strict=True) if has_label]
        for grouping in groupings:
            values = [grouping.value(record.row, own) for record, own in zip(self.records, known, strict=True)]
            self.groups[grouping.heading] = np.array(grouping.groups(values, counted))
            if grouping.name == "nodule_type" and (count := sum(record.type_is_estimated for record in labelled)):
                self.about_groups.append(f"The type of {count} of the cohort's labelled nodules is our estimate.")
            if grouping.name == "slice_mm" and self.has_images:
                self.about_groups.append("The slice interval stands for a thickness that is unknown or smaller.")

    def fates(self, sets: Mapping[str, Array], left_out: Mapping[str, Array] | None = None) -> list[CohortNodule]:
        """What became of every nodule of the cohort file, given the positions in each of some separate `sets`.

        `left_out` holds, by reason, the positions of those that the command itself has left out.
        """
        set_of = {int(position): name for name, index in sets.items() for position in index}
        reason_of = {int(position): reason for reason, index in (left_out or {}).items() for position in index}
        data, nodules = self.data, list(self.dropped)
        for position, record in enumerate(self.records):
            if record.row is None:
                continue
            has_label = data.labels[position] != UNLABELLED
            reason = record.left_out or reason_of.get(position, "")
            if not reason and not (has_label and position in set_of):
                reason = "Not scored"
            # A plain table's rows each have a number of their own in `data.scans`, even those of one scan.
            scan = record.names["scan"] or str(data.scans[position])
            nodule = CohortNodule(
                row=record.row.number,
                patient=str(data.patients[position]),
                scan=str(data.scans[position]) if self.has_images else scan,
                set="" if reason else set_of[position],
                left_out=reason,
                label=data.classes[data.labels[position]] if has_label else "",
                acquisition=record.acquisition,
                teaches=bool(not has_label and record.split == TRAIN and not np.isnan(data.targets[position])),
            )
            nodules.append(nodule)
        return nodules

    def save_outlines(self, folder: Path) -> None:
        if self.points:
            self.points.save(folder)

    @property
    def about_points(self) -> list[str]:
        """For the terminal."""
        return [self.points.sentence] if self.points else []

    def fingerprints(self, index: Array) -> set[str]:
        """The hashes by which the nodules in `index` can be recognised in another cohort."""
        return {found for position in index for found in self.records[position].fingerprints}

    def check_distinct_patients(self) -> None:
        """The same image under two ids would put one patient on both sides of a split."""
        owners: dict[str, int] = {}
        for position, record in enumerate(self.records):
            for first in (owners.setdefault(found, position) for found in record.fingerprints):
                if self.data.patients[first] != self.data.patients[position]:
                    name, other = (next(filter(None, self.records[n].names.values())) for n in (first, position))
                    raise InputError(
                        f"'{name}' and '{other}' have the same image or features. Give them one patient id, or "
                        "remove one."
                    )


def _in_fixed_order(samples: Sequence[Sample]) -> list[Sample]:
    """By patient, then by what each scan holds, then by what each nodule holds."""
    hashes = [sample.content_hash() for sample in samples]
    of_scan = defaultdict(list)
    for content, scan in sorted(zip(hashes, (sample.scan for sample in samples), strict=True)):
        of_scan[scan].append(content)

    def key(n: int) -> tuple[str, list[str], int, str]:
        return samples[n].patient, of_scan[samples[n].scan], samples[n].scan, hashes[n]

    return [samples[n] for n in sorted(range(len(samples)), key=key)]
