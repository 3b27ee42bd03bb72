"""The manuscript of real runs, on cohorts in which every kind of thing goes wrong."""

from collections import Counter
from unittest.mock import Mock

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from support import make_cohort, read_csv, read_json, write_csv

import nodulesuite
from nodulesuite import InputError
from nodulesuite.cohorts.labels import Labelling
from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.core.analysis import Analysis, Outcome
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.plain_table import load_table
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.manuscript.flow import Flow
from nodulesuite.progress import silent
from nodulesuite.running.pool import Workers

QUICK = {"label": "label", "jobs": 1}


def left_out(results):
    return {reason: tuple(part.values()) for reason, part in results.metrics["flow"]["left_out"].items()}


def sheet_of(folder, caption):
    book = openpyxl.load_workbook(folder / "tables.xlsx")
    return list(next(sheet for sheet in book if caption in sheet["A1"].value).iter_rows(min_row=3, values_only=True))


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Of 60 patients with two rows each, one has no features, one no label, and one is half excluded."""
    random, rows = np.random.default_rng(0), []
    for n in range(120):
        features = {name: round(random.normal(n % 2 * 1.5), 3) for name in ("first", "second")}
        centre = ["=Leeds", "York", ""][n // 2 % 3]
        split = ["train", "validation", "test"][n // 40]
        rows.append({"patient": f"Secret{n // 2}", "label": n % 2, "centre": centre, "split": split, **features})
    for row in rows[:2]:
        row |= {"first": "", "second": ""}
    for row, label in zip(rows[2:5], ["", "", "unsure"], strict=True):
        row["label"] = label
    return write_csv(tmp_path_factory.mktemp("table") / "table.csv", rows)


@pytest.fixture(scope="module")
def model(table):
    return nodulesuite.train("features", table, table.with_name("model"), exclude="unsure", by="centre", **QUICK)


def test_a_plain_table_is_followed_from_its_rows_to_its_sets(model):
    assert left_out(model) == {
        "No label": (2, 1),
        "Label named by --exclude": (1, 0),
        "Most features are blank": (2, 1),
    }
    sets = {name: (one["nodules"], one["patients"]) for name, one in model.metrics["flow"]["sets"].items()}
    assert sets == {"training": (35, 18), "validation": (40, 20), "test": (40, 20)}


def test_groups_reach_every_output_and_no_id_does(model, table):
    folder, groups = table.with_name("model"), model.metrics["by"]["centre"]
    assert {name: one["nodules"] for name, one in groups.items()} == {"=Leeds": 12, "York": 14, "not given": 14}
    assert f"AUC {groups['York']['auc']:.3f}" in str(model).split("By centre")[1]
    assert model.tables["subgroups"].rows[-2]["auc"] == groups["York"]["auc"]
    assert sheet_of(folder, "Test, by group")[1][:3] == ("=Leeds", 6, 12)
    assert not [path for path in folder.rglob("*.*") if b"secret" in path.read_bytes().lower()]


def test_a_cohort_that_is_too_small_is_called_so_everywhere(model, table):
    folder = table.with_name("model")
    (found,) = model.metrics["sample_size"]["models"]
    assert (found["events_per_candidate"], found["verdict"]) == (17 / 2, "too small")
    assert read_json(folder / "model.json")["card"]["Sample size"] == found["statement"]
    assert found["statement"] in str(model)
    assert "The cohort is too small" in (folder / "report.html").read_text(encoding="utf-8")
    clear = {row[0]: row[2] for row in sheet_of(folder, "CLEAR")}
    assert [clear[str(item)] for item in (16, 19, *range(21, 27))] == [None] * 8


def test_the_rows_found_are_those_of_the_file(table, monkeypatch, caplog):
    monkeypatch.setattr("nodulesuite.learning.experiment.make_plan", Mock(side_effect=KeyboardInterrupt))
    with caplog.at_level("INFO", "nodulesuite"), pytest.raises(KeyboardInterrupt):
        nodulesuite.train("features", table, table.with_name("stopped"), exclude="unsure", **QUICK)
    assert "Found 120 rows. Most features are blank in 2, which leaves 118." in caplog.text


def test_a_run_without_a_baseline_speaks_of_none_and_gives_each_sets_auc(model, table):
    page = (table.with_name("model") / "report.html").read_text(encoding="utf-8")
    assert "baseline" not in page.casefold()
    assert "Obuchowski" not in page
    assert page.count('href="#section-') == page.count('<h2 id="section-') > 5
    assert f"validation (40 nodules)  AUC {model.metrics['sets']['validation']['auc']:.3f}" in str(model)


def test_an_evaluation_on_the_training_sheet_leads_with_its_test_set(model, table):
    results = nodulesuite.evaluate(table.with_name("model"), table, exclude="unsure", **QUICK)
    assert f"Test set (40 nodules)\n  model  AUC {model.metrics['auc']:.3f}" in str(results)
    assert (results.metrics["headline_set"], results.metrics["nodules"]) == ("test set", 115)


def test_a_study_ranks_a_tables_volume_as_it_is_and_names_its_models(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(60) % 2
    volumes, ages = random.lognormal(5 + labels), random.integers(40, 80, 60) + 5 * labels
    rows = [{"label": label, "age": age, "volume_mm3": v} for label, age, v in zip(labels, ages, volumes, strict=True)]
    options = {"clinical": ["age"], "classifiers": ["logistic", "tree"], "folds": 3}
    results = nodulesuite.study("features", write_csv(tmp_path / "t.csv", rows), tmp_path / "out", **options, **QUICK)
    area = roc_auc_score(labels, volumes)
    assert results.metrics["compared"]["Volume alone"]["auc"] == pytest.approx(area)
    columns = {name: [row[f"Volume alone: {name}"] for row in results.rows] for name in ("ranking", "probability")}
    assert roc_auc_score(labels, columns["ranking"]) == pytest.approx(area)
    assert roc_auc_score(labels, columns["probability"]) < area
    low, high = results.metrics["calibration_slope_ci"]
    assert low < results.metrics["calibration_slope"] < high
    clear = {row[0]: row[2] for row in sheet_of(tmp_path / "out", "CLEAR")}
    assert "Clinical, decision tree" in clear["34"]
    assert clear["47"].startswith("Of 'Clinical, logistic regression'.")


def test_groups_do_not_change_what_is_fitted(table):
    def fingerprint(*by):
        source = CohortSource(sheet=table, labelling=Labelling(column="label", exclude=("unsure",)), by=by)
        return load_table(source, read_labelled_sheet(table, "label"), ["first"], {}).data.fingerprint

    assert fingerprint() == fingerprint("centre", "second:0")


class InThisProcess(Workers):
    """Starting a worker for each example would take longer than all its scans."""

    def run(self, function, items):
        return enumerate(map(function, items))


class Nothing(Analysis):
    """Leaves the measurements that every run takes."""

    columns = ()

    def analyse(self, nodule, known):
        return Outcome()


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """Five rows of five patients. One has a neighbour with no row, one gives two nodules, and one misses its own."""
    path = make_cohort(tmp_path_factory.mktemp("images"), 5, sex=lambda patient, _: "MmF"[patient % 3])
    rows = [row for row in read_csv(path) if row["segment"] == "1"]
    rows[3]["segment"], rows[4]["segment"] = "", "9"
    return path, rows


def loaded(images, labels, *, skipping=False, by=("sex,type",)):
    """`labels` are those of the first three rows and the failed one. Each unlabelled row has a soft label."""
    path, rows = images
    labels = [*labels[:3], "", labels[3]]
    write_csv(path, [row | {"label": label, "soft": 0.5} for row, label in zip(rows, labels, strict=True)])
    labelling = Labelling(column="label", exclude=("unsure",), classes=("0", "1"))
    source = CohortSource(sheet=path, labelling=labelling, soft_label="soft", by=by)
    cohort, classes = source.read(binary=True)
    loader = Loader(source, path.with_name("work"), InThisProcess(1), silent)
    return loader.load(
        source.labelled_scans(cohort, classes) if skipping else cohort, classes, Nothing(), with_neighbours=True
    )


@settings(max_examples=12)
@given(st.lists(st.sampled_from(["0", "1", "", "unsure"]), min_size=3, max_size=3), st.booleans())
def test_every_row_of_a_cohort_of_images_has_one_fate(images, labels, skipping):
    labelled = loaded(images, ["1", *labels], skipping=skipping)
    nodules = labelled.fates({"training": np.arange(len(labelled.data))})
    flow = Flow.of(nodules, ["0", "1"])
    # A row of a scan that is skipped is never read, so it counts as one nodule and cannot fail.
    fails = not skipping or labels[2] in ("0", "1")
    read = labels[:2] if fails else labels
    expected = {
        "No label": read.count("") + (1 if skipping else 2),
        "Label named by --exclude": read.count("unsure"),
        "Could not be read or analysed": int(fails),
    }
    assert {why: part.nodules for why, part in flow.left_out.items()} == +Counter(expected)
    assert (flow.rows, flow.given.patients, flow.excluded.nodules) == (5, 5, labelled.excluded.total())
    assert flow.analysed.classes == {"0": labels[:2].count("0"), "1": 1 + labels[:2].count("1")}
    assert sum(nodule.teaches for nodule in nodules) == (0 if skipping else flow.excluded.nodules - 1)
    assert labelled.neighbours == 1 + fails


def test_groups_of_images_come_from_the_sheet_and_from_our_estimates_and_redo_no_scan(images):
    plain = loaded(images, "0101", by=())
    stored = [path for path in images[0].with_name("work").rglob("*.json") if '"failed"' not in path.read_text()]
    times = [path.stat().st_mtime_ns for path in stored]
    labelled = loaded(images, "0101")
    assert (len(stored), [path.stat().st_mtime_ns for path in stored]) == (4, times)
    assert labelled.data.fingerprint == plain.data.fingerprint
    assert set(labelled.groups["sex"]) == {"male", "female"}
    assert labelled.groups["nodule_type"].tolist() == [one.findings["nodule_type"] for one in labelled.records]
    assert labelled.records[0].acquisition == {"interval_mm": 1.25, "pixel_mm": 0.8}
    with pytest.raises(InputError, match="no such column"):
        loaded(images, "0101", by=("scanner",))
