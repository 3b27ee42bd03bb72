"""A clinician's plain table, and fitting the kind 'features' to one without writing a report."""

import numpy as np
from scipy.special import expit
from support import write_csv

from nodulesuite.cohorts.labels import Labelling
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.methods.features.recipe import FeaturesRecipe
from nodulesuite.progress import silent
from nodulesuite.running.pool import Workers

COUNT = 120
SMOKING = "Smoking (0=never, 1=former, 2=current)"
CLINICAL = ("age", "SEX", *SMOKING.split(","), "cea", "分叶")


def table_rows(**columns):
    """`columns` are functions of a row's number and label, and may replace the usual ones."""
    random, rows = np.random.default_rng(0), []
    for n in range(COUNT):
        age, smoking, cea = int(random.normal(62, 9)), int(random.integers(3)), random.lognormal(1, 0.5)
        label = int(random.random() < expit((age - 62) / 12 + 0.5 * smoking + 0.2 * cea - 1))
        row = {
            "Patient ID": f"P{n}",
            "label": label,
            "Age (years)": age,
            "Sex": "MF"[random.integers(2)],
            SMOKING: smoking,
            "CEA (ng/mL)": ("NA", "")[n % 2] if n % 9 == 0 else f"{cea:.1f}".replace(".", ","),
            "分叶": "深浅"[random.integers(2)],
            # A narrow feature far from zero needs many digits in an equation.
            "original_glcm_Idmn": 0.99 + 0.001 * random.normal(label),
            "original_firstorder_Energy": 1e8 * random.lognormal(label / 2, 0.5),
            "original_shape_Flatness": random.random(),
        }
        rows.append(row | {name: value(n, label) for name, value in columns.items()})
    return rows


def source_of(folder, rows):
    return CohortSource(sheet=write_csv(folder / "table.csv", rows), labelling=Labelling(column="label"))


def load(folder, rows, clinical=CLINICAL, **options):
    """The recipe, and its data set."""
    recipe = FeaturesRecipe(clinical=tuple(word.strip() for word in clinical), **options)
    return recipe, recipe.load(Loader(source_of(folder, rows), folder, Workers(1, ""), silent)).data


def fit(learner, data, train=None):
    return learner.fit(data, np.arange(len(data)) if train is None else train, None, silent)
