"""`compare` from end to end: on plain tables with models of one linear term, and once on images."""

import json
from dataclasses import replace

import numpy as np
import pytest
from openpyxl import load_workbook
from sklearn.metrics import roc_auc_score
from support import ROOT, make_cohort, read_csv, read_json, run, write_csv

import nodulesuite
from nodulesuite.cohorts import runner
from nodulesuite.core.folder import open_model, save_model
from nodulesuite.core.scope import Scope
from nodulesuite.errors import InputError
from nodulesuite.files import digest
from nodulesuite.learning.comparison import curves, job
from nodulesuite.methods.brock.model import brock_range
from nodulesuite.methods.slicegraph.analysis import SliceGraphAnalysis
from nodulesuite.running.pool import Workers

STORED = ROOT / "Testing" / "core" / "version1"
SHARED = ("nodules", "auc", "auc_ci", "pr_auc", "pr_auc_ci", "brier", "brier_ci", "calibration_slope", "ece")


def linear_model(folder, name, feature, coefficient=1.0, **changes):
    base = open_model(STORED / "rules").model
    term = {"feature": feature, "coefficient": coefficient, "centre": 0.0, "low": -9.0, "high": 9.0}
    terms = {feature: {"title": feature, "unit": "", "yes_no": False}}
    parameters = base.parameters | {"terms": terms, "rules": [], "linear": [term], "intercept": 0.0}
    plain = {"scope": Scope(), "training": {}, "metrics": {}, "classes": ["benign", "malignant"]}
    path = folder / f"{name}-{feature}"
    save_model(path, replace(base, name=name, parameters=parameters, **plain | changes), {})
    return path


def table_rows():
    """The rows from the 60th on are a test set. Only the first 20 are subsolid, and only 4 have thin slices."""
    random = np.random.default_rng(0)
    return [
        {"label": ("benign", "malignant")[n % 2], "split": "train" if n < 60 else "test", "sex": "FFMM"[n % 4]}
        | {"nodule_type": "GGN" if n < 20 else "solid", "slice_mm": 1 if n < 4 else 3}
        | {name: random.normal(gain * (n % 2 - 0.5)) for name, gain in {"a": 3, "b": 0.3, "c": 1.5}.items()}
        | {"volume_mm3": random.lognormal(5 + n % 2)}
        for n in range(100)
    ]


@pytest.fixture
def table(tmp_path, monkeypatch):
    """With no split, and no time spent on the report."""
    monkeypatch.setattr(job, "write_report", lambda *_: None)
    for plot in ("roc", "calibration", "decisions"):
        monkeypatch.setattr(curves, plot, lambda *_: "")
    return write_csv(tmp_path / "t.csv", [{k: v for k, v in row.items() if k != "split"} for row in table_rows()])


def assert_as_evaluated(figures, evaluated):
    for key in SHARED:
        assert figures[key] == pytest.approx(evaluated[key]), key
    for key in ("sensitivity", "sensitivity_ci", "specificity", "specificity_ci"):
        assert figures[key] == pytest.approx(evaluated["operating_points"]["youden"][key]), key


def test_a_model_has_the_figures_of_its_evaluation_and_volume_is_not_fitted(table, tmp_path):
    models = [linear_model(tmp_path, name, name) for name in "ab"]
    results = nodulesuite.compare(models, table, label="label", by="sex")
    found, rows = results.metrics["models"], table_rows()
    assert_as_evaluated(found["b"], nodulesuite.evaluate(models[1], table, label="label").metrics)
    truth = np.arange(100) % 2
    assert found["Volume alone"]["auc"] == pytest.approx(roc_auc_score(truth, [row["volume_mm3"] for row in rows]))
    assert "brier" not in found["Volume alone"]
    women = [n for n in range(100) if rows[n]["sex"] == "F"]
    of_women = results.metrics["by"]["sex"]["female"]["models"]["b"]
    assert of_women["auc"] == pytest.approx(roc_auc_score(truth[women], [rows[n]["b"] for n in women]))
    first = results.tables["differences"].rows[0]
    assert (first["comparisons"], first["verdict"]) == (3, "a is ahead, if independent")
    assert "Whether it has seen these patients cannot be checked" in repr(results)
    assert first["auc_difference"] == pytest.approx(found["a"]["auc"] - found["b"]["auc"])


def test_a_reversed_model_makes_the_same_calls_and_a_wrong_one_is_not_turned(table, tmp_path):
    thresholds = dict.fromkeys(("youden", "sensitivity_90"), 0.3)
    turned = linear_model(tmp_path, "turned", "a", -1.0, classes=["malignant", "benign"], thresholds=thresholds)
    same = linear_model(tmp_path, "same", "a", thresholds=dict.fromkeys(thresholds, 0.7))
    wrong = linear_model(tmp_path, "wrong", "a", -1.0, label="harmless", classes=["0", "1"])
    results = nodulesuite.compare([turned, same, wrong], table, label="label", no_baselines=True)
    found = results.metrics["models"]
    assert [found["turned"][key] for key in ("auc", "brier", "sensitivity", "specificity")] == pytest.approx(
        [found["same"][key] for key in ("auc", "brier", "sensitivity", "specificity")]
    )
    assert found["wrong"]["auc"] == pytest.approx(1 - found["same"]["auc"])
    assert "wrong: It ranks these nodules the wrong way round" in repr(results)


def test_a_narrow_model_says_what_it_costs_and_one_that_leaves_too_few_is_set_aside(table, tmp_path):
    tiny = linear_model(tmp_path, "tiny", "b", scope=Scope(slice_below_mm=2))
    narrow = linear_model(tmp_path, "narrow", "c", scope=Scope(subsolid_only=True))
    models = [tiny, narrow, linear_model(tmp_path, "wide", "a")]
    results = nodulesuite.compare(models, table, label="label", no_baselines=True)
    assert {name: one["nodules"] for name, one in results.metrics["models"].items()} == {"narrow": 20, "wide": 20}
    assert results.metrics["own"]["wide"]["nodules"] == 100
    assert [list(row.values()) for row in results.tables["not_scored"].rows] == [
        ["tiny", "Outside the model's scope (slices not under 2 mm)", 96, 48, 48],
        ["narrow", "Outside the model's scope (solid)", 80, 40, 40],
    ]
    assert "would be compared on 80 more" in repr(results)
    assert "tiny: It scored 4 of the 100 labelled nodules (outside the model's scope: 96). It is NOT" in repr(results)
    assert [row["compared"] for row in results.rows] == ["yes"] * 20 + ["no"] * 80
    assert nodulesuite.compare(models[:2], table, label="label", ignore_scope=True).metrics["nodules"] == 100
    with pytest.raises(InputError, match=r"'tiny' scored 4 nodules.*--ignore-scope"):
        nodulesuite.compare(tiny, table, label="label")


def test_rows_that_each_model_finds_blank_are_counted_for_that_model(table, tmp_path):
    rows = read_csv(table)
    rows[0]["a"] = rows[1]["b"] = rows[3]["b"] = rows[4]["a"] = rows[4]["b"] = ""
    models = [linear_model(tmp_path, name, name) for name in "ab"]
    found = nodulesuite.compare(models, write_csv(table, rows), label="label", no_baselines=True).metrics
    assert [(one["model"], one["class_counts"]) for one in found["not_scored"]] == [
        ("a", {"benign": 1, "malignant": 0}),
        ("b", {"benign": 0, "malignant": 2}),
    ]
    assert (found["nodules"], found["excluded"]) == (96, {"Most features are blank": 1, "Not scored by every model": 3})


def test_namesakes_are_told_apart_and_one_model_counts_once(table, tmp_path):
    first, second = (linear_model(tmp_path, "mine", feature) for feature in "ab")
    results = nodulesuite.compare([first, second, first], table, label="label", no_baselines=True)
    assert list(results.metrics["models"]) == ["mine (model 1)", "mine (model 2)"]
    assert any("same model" in warning for warning in results.warnings)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["risk", "rules"], "rules is a model, where the cohort should be"),
        (["risk", STORED / "rules"], "is a model, where the cohort should be"),
        (["t.csv", "risk", "t.csv"], "t.csv is a file, where a model's folder should be"),
        (["risk", "brock", "t.csv"], "'brock' is a baseline"),
        (["risk", "t.csv"], "'LIDC suspicion score' cannot score a plain table"),
    ],
)
def test_wrong_words_are_refused_before_any_work(words, message, table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("compare", *words, "--label", "label", "-o", "out") == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out*"))


def test_a_model_that_has_seen_the_patients_is_marked_everywhere_and_leads_only_in_the_test_set(tmp_path, capsys):
    rows = table_rows()
    hashes = ["v" + digest([f"{row[name]:.5g}" for name in "abc"])[:15] for row in rows[:60]]
    seen = linear_model(tmp_path, "Seen", "a", training={"hashed_columns": list("abc"), "fingerprints": hashes})
    unfit = linear_model(tmp_path, "=Unfit", "b", metrics={"auc": 0.55, "auc_ci": [0.4, 0.7]})
    out = tmp_path / "out"
    assert run("compare", seen, unfit, write_csv(tmp_path / "t.csv", rows), "--label", "label", "-o", out) == 0
    verdicts = {row["set"]: row["verdict"] for row in read_csv(out / "differences.csv") if "Unfit" in row["second"]}
    assert verdicts == {"all": "no fair test", "test set": "Seen is ahead", "train set": "no fair test"}
    terminal = capsys.readouterr().out
    assert terminal.splitlines()[1] == "Test set (40 nodules)"
    assert "NOT INDEPENDENT" not in terminal
    metrics, of_test_set = (
        read_json(out / "metrics.json"),
        roc_auc_score(np.arange(40) % 2, [r["a"] for r in rows[60:]]),
    )
    assert (metrics["set"], metrics["models"]["Seen"]["auc"]) == ("test set", pytest.approx(of_test_set))
    assert list(metrics["sample_size"]["judged"]) == [read_csv(out / "comparison.csv")[0]["set"]] == ["test set"]
    book = load_workbook(out / "tables.xlsx")
    results = next(row[2] for sheet in book if "CLEAR" in sheet.title for row in sheet.values if row[0] == "47")
    assert results.startswith(f"Test set, Seen: AUC {of_test_set:.3f}")
    sheets = [sheet for sheet in book if sheet["A1"].value.startswith(("All", "Train set"))]
    cells = " ".join(str(cell) for sheet in sheets for row in sheet.values for cell in row)
    figures = [path.read_text(encoding="utf-8") for path in out.glob("figures/*-all-*.svg")]
    assert len(figures) == 3
    for text in (cells, (out / "predictions.csv").read_text(encoding="utf-8"), *figures):
        assert text.count("Seen") == text.count("Seen [NOT INDEPENDENT]") > 0
        assert text.count("=Unfit") == text.count("=Unfit [not fit for use]") > 0


@pytest.fixture(scope="module")
def on_images(tmp_path_factory):
    """A first run is interrupted at its eighth scan. One model fails on one nodule, and one patient lacks a finding."""
    folder = tmp_path_factory.mktemp("images")
    findings = {"age": 60, "sex": "male", "family_history": "no", "spiculation": "no", "nodule_type": "solid"}
    findings |= {"lobe": "RUL", "nodule_count": 2}
    columns = {name: lambda *_, value=value: value for name, value in findings.items()}
    cohort = make_cohort(folder, 13, emphysema=lambda patient, _: "" if patient == 3 else "no", **columns)
    read, load_scan, analyse = [], runner.load_scan, SliceGraphAnalysis.analyse

    def counted(spec, *arguments, **keywords):
        read.append(spec.patient)
        if len(read) == 8:
            raise KeyboardInterrupt
        return load_scan(spec, *arguments, **keywords)

    def failing(self, nodule, known):
        if nodule.name == "N12.1":
            raise InputError("No patch.")
        return analyse(self, nodule, known)

    models = [STORED / kind for kind in ("risk", "slicegraph")]
    options = {"label": "label", "ignore_scope": True, "jobs": 1}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Workers, "run", lambda _, task, scans: enumerate(map(task, scans)))
        patch.setattr(runner, "load_scan", counted)
        patch.setattr(SliceGraphAnalysis, "analyse", failing)
        with pytest.raises(KeyboardInterrupt):
            nodulesuite.compare(models, cohort, folder / "out", **options)
        results = nodulesuite.compare(models, cohort, folder / "out", **options)
        scans_read = list(read)
        return results, scans_read, nodulesuite.evaluate(models[0], cohort, **options), findings


def test_each_scan_is_read_once_for_all_the_models_even_after_an_interruption(on_images):
    _, read, *_ = on_images
    assert (len(read), len(set(read))) == (14, 13)


def test_one_models_failure_costs_no_other_its_score(on_images):
    results, _, evaluated, _ = on_images
    assert (results.failed, results.metrics["nodules"]) == (1, 17)
    assert results.metrics["not_scored"][0]["reason"] == "Failed"
    assert_as_evaluated(results.metrics["own"]["risk"], evaluated.metrics)


def test_brock_is_judged_only_where_its_findings_are_known_and_takes_no_nodule_from_the_others(on_images):
    results, _, _, findings = on_images
    lacking = [row for row in results.rows if row["Brock: probability"] is None]
    assert [(row["patient"], row["Brock: lacks"], row["compared"]) for row in lacking] == [
        ("P0-003", "emphysema", "yes")
    ] * 2
    smallest, largest = (brock_range(mm, findings | {"emphysema": "no"})[0] for mm in (5, 14))
    assert all(smallest < row["Brock: probability"] < largest for row in results.rows if row not in lacking)
    assert "Brock" not in results.metrics["models"]
    assert results.metrics["subsets"]["scored by Brock"]["nodules"] == 15
    pairs = results.tables["differences"].rows
    assert [(row["nodules"], row["comparisons"]) for row in pairs] == [(17, 6)] * 3 + [(15, 6)] * 3
    assert "fill in these columns of the cohort: emphysema (unknown for 2)" in repr(results)


def test_the_files_hold_the_results_and_name_no_folder(on_images):
    results, *_ = on_images
    out = results.output
    assert read_json(out / "metrics.json") == json.loads(json.dumps(results.metrics))
    for name in ("comparison.csv", "differences.csv", "predictions.csv", "metrics.json", "report.html"):
        text = (out / name).read_text(encoding="utf-8")
        assert "Volume alone" in text
        assert out.parent.name not in text
        assert STORED.name not in text


def test_a_baseline_that_scored_nothing_is_not_said_to_be_turned_round(table, tmp_path):
    said = repr(nodulesuite.compare([linear_model(tmp_path, "a", "a")], table, label="label", positive="benign"))
    assert "Brock: It scored none" in said
    assert "turned round" not in said
