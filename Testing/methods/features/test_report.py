"""The equation, the nomogram and the tables say what the model does."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from feature_tables import SMOKING, fit, load, table_rows
from scipy import special, stats
from statsmodels.discrete.discrete_model import Logit

from nodulesuite.methods.features.characteristics import characteristics
from nodulesuite.methods.features.equation import equation_terms, equation_texts
from nodulesuite.methods.features.loading import values_of
from nodulesuite.methods.features.nomogram import draw_nomogram, nomogram_scales
from nodulesuite.methods.features.odds import odds_notes, odds_ratios

ROWS = table_rows()
COMPLETE = [row for row in ROWS if row["CEA (ng/mL)"] not in ("", "NA")]


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    recipe, data = load(tmp_path_factory.mktemp("table"), ROWS)
    return data, [fit(learner, data) for learner in recipe.study()]


def as_typed(row):
    """A row's terms as a reader of the sheet would work them out."""
    smoking, cea = ("never", "former", "current")[row[SMOKING]], row["CEA (ng/mL)"].replace(",", ".")
    given = {"Sex": {"M": "male", "F": "female"}[row["Sex"]], "Smoking": smoking, "分叶": row["分叶"]}
    return row | given | {"CEA (ng/mL)": float(cea) if cea not in ("", "NA") else np.nan}


def probability_of(fitted, data, row):
    position = np.flatnonzero(data.patients == f"id {row['Patient ID'].lower()}")
    return fitted.predict(data, position)[0, 0, 1]


def typed_into_a_spreadsheet(texts, cells):
    def value(found):
        heading, _, category = found[1].partition(": ")
        return f"({int(cells[heading] == category) if category else cells[heading]})"

    for text in reversed(texts):
        result, formula = text.split(" = ")
        cells[result] = eval(re.sub(r"\[(.+?)\]", value, formula))
    return 1 / (1 + np.exp(-cells["Log-odds"]))


def test_the_printed_equations_give_the_models_probability(trio):
    data, models = trio
    for fitted in models:
        terms = equation_terms("", fitted.model)
        stand_ins = {term["term"]: term["if_missing"] for term in terms}
        for row in ROWS[:20]:
            cells = {key: stand_ins.get(key) if cell != cell else cell for key, cell in as_typed(row).items()}
            found = typed_into_a_spreadsheet(equation_texts(terms), cells)
            assert found == pytest.approx(probability_of(fitted, data, row), abs=1e-4)


def test_points_read_off_the_drawn_nomogram_give_the_models_probability(trio):
    data, (fitted, *_) = trio
    scales = nomogram_scales(fitted.model, fitted.fit.terms, "Probability")
    marks = [{} for _ in scales]
    for group in ElementTree.fromstring(draw_nomogram(scales)).iter():
        if group.get("id", "").startswith("mark-"):
            marks[int(group.get("id").split("-")[1])][group[0].text] = float(group[0].get("x"))

    def ruler(scale, along=float):
        """From a value to its place on the page, and back."""
        line = np.polyfit([along(float(label)) for label in scale], list(scale.values()), 1)
        return np.poly1d(line), lambda x: (x - line[1]) / line[0]

    points, *axes, totals, chances = marks
    for row in COMPLETE[:10]:
        values = values_of(data, np.flatnonzero(data.patients == f"id {row['Patient ID'].lower()}"))
        cells = as_typed(row) | {"Radiomics score": fitted.model.terms(values)[0, -1]}
        places = [
            ruler(axis)[0](cells[scale.title]) if scale.is_numeric else axis[cells[scale.title]]
            for scale, axis in zip(scales[1:-2], axes, strict=True)
        ]
        total = sum(map(ruler(points)[1], places))
        read = special.expit(ruler(chances, special.logit)[1](ruler(totals)[0](total)))
        assert read == pytest.approx(probability_of(fitted, data, row), abs=1e-3)


def test_odds_ratios_are_those_of_statsmodels_on_the_sheet(trio):
    data, (_, clinical, _) = trio
    found = {(row["predictor"], row["contrast"]): row for row in odds_ratios(clinical, data)}
    rows, labels = list(map(as_typed, ROWS)), np.array([row["label"] for row in ROWS])
    cea = np.array([row["CEA (ng/mL)"] for row in rows])
    columns = []
    for heading, contrast in found:
        category = contrast.partition(" against ")[0]
        columns.append([row[heading] == category if " against " in contrast else row[heading] for row in rows])
    design = np.column_stack([np.ones(len(rows)), *columns]).astype(float)
    together = Logit(labels, np.nan_to_num(design, nan=np.nanmedian(cea))).fit(disp=False)
    expected = np.column_stack([np.exp(together.params), np.exp(together.conf_int()), together.pvalues])[1:]
    ours = [[row[key] for key in ("odds_ratio", "low", "high", "p")] for row in found.values()]
    assert ours == pytest.approx(expected, rel=1e-5)
    assert {("Age (years)", "per 1 year"), ("Smoking", "current against never")} < set(found)

    alone = Logit(labels, np.column_stack([np.ones(len(rows)), cea]), missing="drop").fit(disp=False)
    row = found["CEA (ng/mL)", "per 1 ng/mL"]
    assert (row["known"], row["univariable_odds_ratio"]) == (len(COMPLETE), pytest.approx(np.exp(alone.params[1])))


def test_the_scores_interval_allows_for_its_having_been_learned_from_the_same_labels(trio):
    data, (combined, *_) = trio
    row = odds_ratios(combined, data)[-1]
    plain = Logit(combined.fit.truth, np.column_stack([np.ones(len(data)), combined.fit.terms])).fit(disp=False)
    assert np.log(row["high"] / row["odds_ratio"]) == pytest.approx(1.959964 * np.sqrt(2) * plain.bse[-1])


def test_a_features_odds_ratio_is_per_standard_deviation_and_called_optimistic(trio):
    data, (*_, radiomics) = trio
    rows = odds_ratios(radiomics, data)
    deviation = np.std([row[rows[0]["predictor"]] for row in ROWS], ddof=1)
    assert rows[0]["odds_ratio"] == pytest.approx(np.exp(radiomics.model.head.weights[0] * deviation))
    assert "optimistic" in odds_notes(rows, radiomics, data)[-1]


def test_the_first_table_counts_and_tests_what_the_sheet_holds(trio):
    data, (combined, *_) = trio
    everyone, predictors = np.arange(len(data)), combined.learner.clinical
    found = {(row["predictor"], row["line"]): row for row in characteristics(data, everyone, "", predictors)}
    by_class = [[row for row in ROWS if row["label"] == label] for label in (0, 1)]
    ages = [[row["Age (years)"] for row in rows] for rows in by_class]
    age = found["Age (years)", "median (quartiles)"]
    assert (age["positive"].split()[0], age["p"]) == (f"{np.median(ages[1]):g}", stats.mannwhitneyu(*ages).pvalue)
    assert found["CEA (ng/mL)", "missing"]["negative"] == str(sum(row not in COMPLETE for row in by_class[0]))
    counts = [np.bincount([row[SMOKING] for row in rows]) for rows in by_class]
    assert found["Smoking", "never"]["p"] == pytest.approx(stats.chi2_contingency(counts).pvalue)
    assert found["Smoking", "current"]["positive"] == f"{counts[1][2]} ({counts[1][2] / len(by_class[1]):.0%})"

    # Four nodules of each patient say no more about age than one.
    repeated = np.tile(everyone, 4)
    many = replace(
        data, labels=data.labels[repeated], patients=data.patients[repeated], features=data.features[repeated]
    )
    clustered = characteristics(many, np.arange(len(many)), "", predictors[:1])[0]
    assert stats.norm.isf(clustered["p"] / 2) == pytest.approx(stats.norm.isf(age["p"] / 2), rel=0.1)
