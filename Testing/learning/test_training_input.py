"""What a cohort or a table becomes before any learner sees it."""

import numpy as np
import pytest
from scipy import ndimage, special
from support import make_cohort, make_dataset, make_scan, read_csv, run, save, with_voxels, write_csv

import nodulesuite
from nodulesuite.cohorts.labels import Labelling
from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.errors import InputError
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.plain_table import load_table
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.fitting.baselines import baseline_probability
from nodulesuite.learning.fitting.validation import SplitPlan
from nodulesuite.learning.report import cohort_section
from nodulesuite.methods.habitat.recipe import HabitatRecipe
from nodulesuite.methods.risk.recipe import RiskRecipe
from nodulesuite.methods.rules.recipe import RulesRecipe
from nodulesuite.progress import silent
from nodulesuite.running.pool import Workers


def load(recipe, path, **options):
    source = CohortSource(sheet=path, labelling=Labelling(column="label"), **options)
    return recipe.load(Loader(source, path.with_suffix(""), Workers(1), silent))


def table(folder, rows, **labelling):
    path = write_csv(folder / "t.csv", [row | {"f": n + 0.5} for n, row in enumerate(rows)])
    source = CohortSource(sheet=path, labelling=Labelling(column="label", **labelling))
    return load_table(source, read_labelled_sheet(path, "label"), ["f"], {})


def in_both_orders(path, rows):
    mixed = [rows[n] for n in np.random.default_rng(1).permutation(len(rows))]
    return write_csv(path.with_name("one.csv"), rows[::-1]), write_csv(path.with_name("other.csv"), mixed)


@pytest.mark.parametrize(
    "recipe",
    [lambda: RiskRecipe(patch=(16, 16, 16)), HabitatRecipe, lambda: RulesRecipe(start_from="published")],
    ids=["risk", "habitat", "rules"],
)
@pytest.mark.parametrize("dropped", ["", "patient"])
def test_any_order_of_a_cohort_gives_learners_the_same_data(tmp_path, recipe, dropped):
    cohort = make_cohort(tmp_path, 4)
    rows = [{key: value for key, value in row.items() if key != dropped} for row in read_csv(cohort)]
    one, other = (load(recipe(), path, scans_are_patients=True) for path in in_both_orders(cohort, rows))
    assert one.data.fingerprint == other.data.fingerprint
    assert [record.row["nodule"] for record in one.records] == [record.names["nodule"] for record in other.records]
    assert [int(record.row["label"]) for record in one.records] == one.data.labels.tolist()


def test_an_outline_that_does_not_fit_stays_in_the_cohort_and_is_counted(tmp_path):
    cohort = make_cohort(tmp_path, 3)
    scan, labels = make_scan([((19, 30, 33), 4, 20)], seed=9)
    image, mask = save(tmp_path, scan, with_voxels(labels, ndimage.grey_dilation(labels.array_zyx, (5, 9, 9))))
    wide = {"patient": "wide", "nodule": "1", "segment": 1, "image": image, "mask": mask, "label": 1}
    labelled = load(HabitatRecipe(), write_csv(cohort, [*read_csv(cohort), wide]))
    assert np.isnan(labelled.data.columns["subsolid"]).tolist() == (labelled.data.patients == "wide").tolist()
    assert "1 of the 5 nodules did not fit" in labelled.remarks[0]
    assert ["Outline did not fit the image", "0", "1"] in cohort_section(labelled, {"": np.arange(5)}).tables[0].rows


def test_any_order_of_a_table_without_ids_gives_the_same_model(tmp_path):
    data = make_dataset(40, 5)
    rows = [
        {"label": label, "spiculation": n % 3 == 0} | dict(zip(data.feature_names, features, strict=True))
        for n, (label, features) in enumerate(zip(data.labels, data.features, strict=True))
    ]
    for path in in_both_orders(tmp_path / "t.csv", rows):
        assert run("train", "rules", path, "--label", "label", "--folds", 2, "-o", tmp_path / path.stem / "m") == 0
    assert (tmp_path / "one/m/model.json").read_text() == (tmp_path / "other/m/model.json").read_text()


@pytest.mark.parametrize(
    "columns",
    [
        *({title: "P{pair}"} for title in ("ID", "Patient Name", "Patient's name", "Name", "Study ID", "Pt. No.")),
        *({title: "{pair}"} for title in ("Patient ID (anon)", "PatientID_anon", "Patient MRN", "MRN No", "ID number")),
        *({title: "{pair}"} for title in ("Patient Study ID", "Unique ID", "Pseudo ID", "USUBJID", "PatientID1")),
        {"ID": "{row}", "PatientName": "Doe^{pair}"},
        {"Subject": "{pair}", "Case": "{row}", "Name": "not given"},
    ],
)
def test_any_column_that_names_patients_groups_a_tables_rows(tmp_path, columns):
    rows = [
        {"label": n % 2} | {title: text.format(row=n, pair=n // 2) for title, text in columns.items()}
        for n in range(20)
    ]
    found = table(tmp_path, rows)
    pairs = {
        (patient, (record.row.number - 2) // 2)
        for patient, record in zip(found.data.patients, found.records, strict=True)
    }
    assert len(pairs) == len(set(found.data.patients)) == 10


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("患者ID", lambda n: 37 * n),
        ("Hospital Patient Ref", lambda n: 37 * n),
        ("姓名", lambda n: f"王{chr(0x4E00 + n)}"),
        ("Akte", lambda n: f"K-{n}"),
        ("Akte", lambda n: n + 1),
        ("Akte", lambda n: 204_113 + 977 * n),
        ("Akte", lambda n: f"{37 * n:05}"),
    ],
)
@pytest.mark.parametrize("numbered", [False, True])
def test_a_column_that_may_name_patients_is_never_ignored(tmp_path, title, text, numbered):
    rows = [{"label": n % 2, title: text(n % 20)} | ({"ID": n} if numbered else {}) for n in range(23)]
    with pytest.raises(InputError, match=f"'{title}' of t.csv may name patients: it has 20 values in 23 rows"):
        table(tmp_path, rows)
    assert len(set(table(tmp_path, [row | {"patient": f"P{row[title]}"} for row in rows]).data.patients)) == 20
    path = write_csv(tmp_path / "t.csv", [row | {"f": n + 0.5} for n, row in enumerate(rows)])
    assert len(set(load(RulesRecipe(), path, scans_are_patients=True).data.patients)) == 23


def test_dates_measurements_categories_and_unrepeated_codes_group_nothing(tmp_path):
    rows = [
        {"label": n % 2, "Scanned": f"2021-03-{n % 15 + 1:02}", "Patient Age": 50 + n % 20, "Weight": 60.5 + n % 12}
        | {"Histology": "ABCD"[n % 4], "Site ID": n % 6, "Akte": f"K-{n}", "Year": 2005 + n % 12}
        | {"diagnostics_Image-original_Size": f"(512, 512, {n % 14})", "Operated": f"{n % 15 + 1}-Apr-2021"}
        for n in range(40)
    ]
    assert len(set(table(tmp_path, rows).data.patients)) == 40


def test_any_order_of_a_tables_columns_gives_learners_the_same_data(tmp_path):
    rows = [{"label": n % 2, "b": n + 0.5, "a": n / 3, "ID": n // 2, "UID": 40 - n // 2} for n in range(20)]
    paths = [write_csv(tmp_path / f"{s}.csv", [dict(list(row.items())[::s]) for row in rows]) for s in (1, -1)]
    one, other = (load(RulesRecipe(), path).data for path in paths)
    assert (one.feature_names, one.fingerprint) == (other.feature_names, other.fingerprint)


def test_an_estimated_solid_is_not_learned_from_as_certain(tmp_path):
    scan, labels = make_scan([((19, 30, 33), 5, 20)])
    image, mask = save(tmp_path, scan, labels)
    rows = [row | {"nodule_type": "solid"} for row in read_csv(make_cohort(tmp_path, 3))]
    untyped = rows[0] | {"patient": "untyped", "image": image, "mask": mask, "nodule_type": ""}
    data = load(RulesRecipe(), write_csv(tmp_path / "c.csv", [*rows, untyped])).data
    types = data.matrix([f"nodule_type={name}" for name in ("solid", "part-solid", "ground-glass")])
    np.testing.assert_array_equal(types, [[1, 0, 0]] * len(rows) + [[np.nan, np.nan, 0]])


@pytest.mark.parametrize(("copies", "merge"), [(1, ()), (9, ()), (1, (("AIS", "MIA"),))])
def test_a_label_that_names_two_classes_merges_nothing(tmp_path, copies, merge):
    rows = [{"label": label} for label in ["MIA/IAC"] * copies + ["MIA", "IAC"] * 3]
    with pytest.raises(InputError, match=r"row 2: label is 'MIA/IAC', but the classes are (AIS/)?MIA\b.* IAC"):
        table(tmp_path, rows, merge=merge)


@pytest.mark.parametrize(
    ("values", "options", "classes", "counts"),
    [
        ("MIA/IAC MIA MIA IAC IAC", {"exclude": ("MIA/IAC",)}, ["MIA", "IAC"], [2, 2]),
        ("MIA/IAC MIA MIA IAC IAC", {"merge": (("MIA/IAC", "IAC"),)}, ["MIA", "IAC"], [2, 3]),
        ("MIA/IAC MIA AIS AIS IAC", {"merge": (("MIA", "IAC"),)}, ["AIS", "MIA/IAC"], [2, 3]),
        ("AIS/MIA AIS/MIA IAC IAC", {}, ["AIS/MIA", "IAC"], [2, 2]),
    ],
)
def test_the_user_says_what_such_a_label_means(tmp_path, values, options, classes, counts):
    data = table(tmp_path, [{"label": label} for label in values.split()], **options).data
    assert (data.classes, np.bincount(data.labels[data.labels >= 0]).tolist()) == (classes, counts)


def test_baselines_learn_from_the_soft_labels_of_nodules_without_a_class():
    data = make_dataset(600, 2)
    data.targets[:] = special.expit(data.features[:, 0] - 2 * data.features[:, 1])
    data.labels[:490] = -1
    test = np.arange(500, 600)
    found = baseline_probability(data.features, data, SplitPlan(np.arange(500), [], {"test": test}))
    assert found[test, 1] == pytest.approx(data.targets[test], abs=0.03)


@pytest.mark.parametrize(("name", "value"), [("folds", 1), ("folds", 2.5), ("folds", "3"), ("seed", -1), ("seed", 0.5)])
def test_folds_and_seed_must_be_whole_numbers(tmp_path, name, value):
    path = write_csv(tmp_path / "t.csv", [{"label": 1, "f": 0.5}])
    with pytest.raises(InputError, match=f"--{name} is {value!r}. Give a whole number"):
        nodulesuite.train("rules", path, label="label", **{name: value})


@pytest.mark.parametrize("options", [{}, {"positive": "IAC"}, {"classes": ("AIS", "MIA")}])
def test_a_third_class_is_not_called_a_slip(tmp_path, options):
    rows = [{"label": label} for label in ["AIS"] * 8 + ["MIA"] * 7 + ["IAC"] * 6]
    with pytest.raises(InputError, match=r"'label' has 3 classes, .* IAC \(6 rows\), .* --merge"):
        table(tmp_path, rows, **options)
    assert table(tmp_path, rows, merge=(("AIS", "MIA"),)).data.classes == ["AIS/MIA", "IAC"]
