"""A labelled cohort, with its nodules in one order whatever the order of its rows.

Batches, bootstrap samples and ties all go by position, so another order would give another model.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Row
from nodulesuite.errors import InputError
from nodulesuite.files import digest
from nodulesuite.imaging.findings import Findings
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.points import PointTally
from nodulesuite.learning.data.stable import Narrowing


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
    points: PointTally | None = None
    """None unless the cohort gives nodules by points."""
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

    @property
    def stable_settings(self) -> dict[str, object]:
        """What a model's settings record of the list that narrowed its features."""
        return {"stable_features": list(self.narrowing.names)} if self.narrowing else {}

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
