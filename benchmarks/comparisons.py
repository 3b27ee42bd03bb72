"""How often `compare` finds a difference that is not there, and how often its corrected intervals all hold.

    python benchmarks/comparisons.py [COHORTS]

Each simulated model's score is normal within each class, so its true AUC is known. The models share part of their
error, and so do the nodules of one patient.
"""

import itertools
import sys
from dataclasses import dataclass

import numpy as np
from scipy import stats

from nodulesuite.learning.metrics.differences import ALPHA, auc_difference
from nodulesuite.learning.metrics.ranking import delong_p


@dataclass(frozen=True)
class Setting:
    title: str
    patients: int
    prevalence: float
    aucs: tuple[float, ...]
    most_nodules: int = 1


SETTINGS = (
    Setting("2 equal models", 300, 0.4, (0.8,) * 2),
    Setting("4 equal models", 300, 0.4, (0.8,) * 4),
    Setting("8 equal models", 300, 0.4, (0.8,) * 8),
    Setting("4 equal models, 1 to 5 nodules a patient", 100, 0.4, (0.8,) * 4, most_nodules=5),
    Setting("4 equal models, 5% positive", 300, 0.05, (0.8,) * 4),
    Setting("4 equal models, 30 patients", 30, 0.5, (0.8,) * 4),
    Setting("4 equal models of AUC 0.97", 100, 0.5, (0.97,) * 4),
    Setting("AUCs of 0.7, 0.8, 0.9 and 0.95", 300, 0.4, (0.7, 0.8, 0.9, 0.95)),
    Setting("The same, 30 patients", 30, 0.5, (0.7, 0.8, 0.9, 0.95)),
    Setting("AUCs of 0.95, 0.98 and 0.995", 100, 0.5, (0.95, 0.98, 0.995)),
)


def errors_in_one_cohort(setting: Setting, random: np.random.Generator) -> tuple[bool, bool]:
    """Whether any corrected interval misses its true difference; and whether DeLong's test, uncorrected, finds any."""
    models = len(setting.aucs)
    patients = np.repeat(np.arange(setting.patients), random.integers(1, setting.most_nodules + 1, setting.patients))
    ill = np.arange(setting.patients) < setting.patients * setting.prevalence
    labels = ill[patients].astype(int)
    if setting.most_nodules > 1:
        labels[random.random(len(labels)) < 0.2] = 0

    def noise(count: int) -> np.ndarray:
        return (random.normal(size=(count, 1)) + random.normal(size=(count, models))) / 2

    shifts = np.sqrt(2) * stats.norm.ppf(setting.aucs)
    scores = labels[:, None] * shifts + noise(setting.patients)[patients] + noise(len(labels))
    by_class = [np.column_stack([-score, score]) for score in scores.T]
    pairs = list(itertools.combinations(range(models), 2))
    missed = found = False
    for a, b in pairs:
        low, high = auc_difference(labels, patients, by_class[a], by_class[b]).interval(len(pairs))
        missed |= not low <= setting.aucs[a] - setting.aucs[b] <= high
        found |= (delong_p(labels == 1, scores[:, a], scores[:, b]) or 1) < ALPHA
    return missed, found


def main(cohorts: int) -> None:
    print(f"Of {cohorts} cohorts each: any corrected interval misses; any plain DeLong test is falsely under 0.05")
    for setting in SETTINGS:
        random = np.random.default_rng(0)
        missed, found = np.mean([errors_in_one_cohort(setting, random) for _ in range(cohorts)], axis=0)
        plain = f"{found:.1%}" if len(set(setting.aucs)) == 1 else ""
        print(f"{setting.title:<45} {missed:>6.1%} {plain:>6}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
