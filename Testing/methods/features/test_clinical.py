"""Which predictor each word of --clinical means, and the columns from which no honest model can be made."""

import numpy as np
import pytest
from feature_tables import COUNT, load, table_rows
from support import write_csv

import nodulesuite
from nodulesuite.errors import InputError


def test_columns_are_understood_as_clinicians_head_and_fill_them(tmp_path):
    rows = table_rows()
    recipe, data = load(tmp_path, rows)
    predictors = recipe.learner().clinical
    assert {one.title: one.categories for one in predictors} == {
        "Age (years)": [],
        "Sex": ["female", "male"],
        "Smoking": ["never", "former", "current"],
        "CEA (ng/mL)": [],
        "分叶": ["浅", "深"],
    }
    typed = [row["CEA (ng/mL)"] for row in rows]
    expected = [float(text.replace(",", ".")) if text not in ("", "NA") else np.nan for text in typed]
    np.testing.assert_array_equal(np.sort(data.matrix([predictors[3].name])[:, 0]), np.sort(expected))


@pytest.mark.parametrize(
    ("heading", "cells", "categories", "numbers"),
    [
        ("Tag", ["Yes", "n", "TRUE", "0"], ["yes", "no"], [0, 1, 0, 1]),
        ("Tag (0=yes, 1=no)", ["0", "1"], ["yes", "no"], [0, 1]),
        ("Tag (0=yes)", ["0", "1"], ["0", "1"], [0, 1]),
        ("Gender", ["0", "1"], ["0", "1"], [0, 1]),
        ("Sex (1/2)", ["1", "2.0"], ["1", "2"], [0, 1]),
        ("Tag (round=1 oval=2)", ["1", "2"], ["1", "2"], [0, 1]),
        ("Tag (1=round, 2=oval, 9=unknown)", ["2", "1", "9"], ["round", "oval", "unknown"], [1, 0, np.nan]),
        ("Raucher", ["früher", "Nie", "NIE"], ["Nie", "früher"], [1, 0, 0]),
        ("Size, mm", ["7 mm", "12", "9,5"], [], [7, 12, 9.5]),
    ],
)
def test_cells_mean_what_their_writer_meant(tmp_path, heading, cells, categories, numbers):
    rows = table_rows(**{heading: lambda n, label: cells[n % len(cells)]})
    (predictor,) = load(tmp_path, rows, [heading])[0].learner().clinical
    assert predictor.categories == categories
    np.testing.assert_array_equal([predictor.number(cell) for cell in cells], numbers)


@pytest.mark.parametrize(
    ("heading", "cell", "message"),
    [
        ("Outcome", lambda n, label: ("benign", "cancer")[label], "says the same as the label"),
        ("Histology", lambda n, label: ("AB", "CD")[label][n % 2], "alone gives the label"),
        ("Rating", lambda n, label: (label ^ (n == 5)) * 2 + n / COUNT, "alone gives the label"),
        ("Ki-67", lambda n, label: n if label or n < 12 else "", "blanks would give the label away"),
        ("NSE", lambda n, label: n / 7 if n % 10 == 0 else "n/a", "blank in 108 of the 120"),
        ("Site", lambda n, label: "lung", "lung in every training nodule"),
        ("MRN", lambda n, label: 17 * n, "which nodule or patient"),
        ("Laufnummer", lambda n, label: n + 1, "which nodule or patient"),
        ("Seen", lambda n, label: f"2021-03-{n % 28 + 1:02}", "holds dates"),
        ("Date of biopsy", lambda n, label: 44000 + 3 * n, "holds dates"),
        ("Remark", lambda n, label: f"see note {n}", "ids or free text"),
        ("Scanner", lambda n, label: "ab"[n % 2], "--by"),
        ("EGFR", lambda n, label: "+-"[n % 2], "Write yes and no"),
        ("Pack-years", lambda n, label: 999 if n == 7 else n % 40, "row 9: .* code for unknown"),
        ("Platelets", lambda n, label: "1,250" if n == 7 else 200 + n % 40, "row 9: .* may be thousands"),
        ("CYFRA", lambda n, label: "<0.5" if n == 7 else n % 40 / 4, "row 9: .*'<0.5'"),
        ("Size (mm)", lambda n, label: "2 cm" if n == 7 else n % 40, "row 9: .*'2 cm'"),
    ],
)
def test_a_column_that_would_give_a_plausible_wrong_model_is_refused(tmp_path, heading, cell, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, table_rows(**{heading: cell}), [heading])


def test_one_quantity_in_two_units_is_refused(tmp_path):
    rows = table_rows(**{"Size (mm)": lambda n, label: n % 23, "Size (cm)": lambda n, label: n % 23 / 10})
    with pytest.raises(InputError, match="Give the whole heading"):
        load(tmp_path, rows, ["size"])
    with pytest.raises(InputError, match=r"'Size \(cm\)' follows, wholly or in part, from 'Size \(mm\)'"):
        load(tmp_path, rows, ["age", "Size (mm)", "Size (cm)"])


def test_a_plain_table_has_no_measurements(tmp_path):
    with pytest.raises(InputError, match="no column 'volume_mm3'"):
        load(tmp_path, table_rows(), ["volume_mm3"])


def test_the_options_decide_which_models_there_are(tmp_path):
    def parts(rows, *clinical, **options):
        return [learner.part for learner in load(tmp_path, rows, clinical, **options)[0].study()]

    rows = table_rows()
    assert parts(rows, "age") == ["combined", "clinical", "radiomics"]
    assert (parts(rows), parts(rows, "age", set="none")) == (["radiomics"], ["clinical"])
    assert parts(rows, "age", studying=True, classifiers=("svm", "tree")) == ["combined", "clinical", "radiomics"] * 2
    # The unnamed CEA is no radiomics feature.
    assert parts([{key: cell for key, cell in row.items() if "original" not in key} for row in rows], "age") == [
        "clinical"
    ]


def test_a_number_that_sorts_a_small_cohort_gets_a_warning_and_is_used(tmp_path, caplog):
    rows = table_rows(Diameter=lambda n, label: 6 + 10 * label + n / 20)[:40]
    (predictor,) = load(tmp_path, rows, ["Diameter"])[0].learner().clinical
    assert predictor.title == "Diameter"
    assert "'Diameter' alone sorts the training nodules" in caplog.text


def test_the_training_rows_decide_which_way_volume_runs_in_an_evaluation_too(tmp_path):
    def volume(n, label):
        return 100 + n + 500 * (label if n < 80 else 1 - label)

    rows = table_rows(volume_mm3=volume, split=lambda n, label: "train" if n < 80 else "test")
    table = write_csv(tmp_path / "table.csv", rows)
    model = nodulesuite.train("features", table, label="label", clinical="age", set="none", folds=2)
    evaluated = nodulesuite.evaluate(model, table, label="label")
    areas = [
        one.metrics["sets"][name]["compared"]["Volume alone"]["auc"]
        for one, name in [(model, "test"), (evaluated, "test set")]
    ]
    assert areas == [0, 0]
    alone = nodulesuite.evaluate(model, write_csv(tmp_path / "test.csv", rows[80:]), label="label")
    assert "counts the smaller nodules as positive" in str(alone)
