from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.special import expit
from support import cut, make_cohort, make_dataset, make_scan, read_csv, read_json, run, save, shuffled, write_csv

from nodulesuite.core.folder import open_model
from nodulesuite.core.scope import Scope
from nodulesuite.methods.rules.analysis import SHIPPED_MODEL, RuleModel, RulesAnalysis
from nodulesuite.methods.rules.ruleset import Condition, Rule, RuleSet
from nodulesuite.methods.rules.study import recurs
from nodulesuite.running.claims import workplace

QUICK = ("--label", "label", "--folds", 2, "--jobs", 1)


def table(path, seed):
    """With an id that follows the label, and another label that gives it away."""
    data = make_dataset(160, 12, seed=seed)
    order = np.argsort(data.labels, kind="stable")
    return write_csv(
        path,
        [
            {"record": n, "label": "IAC" if data.labels[m] else "MIA", "invasive": data.labels[m]}
            | dict(zip(data.feature_names, data.features[m], strict=True))
            for n, m in enumerate(order)
        ],
    )


@pytest.fixture(scope="module")
def from_table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    assert run("train", "rules", table(folder / "t.csv", 0), "-o", folder / "model", "--max-rules", 5, *QUICK) == 0
    return folder / "model"


def test_a_plain_table_gives_a_short_model_that_uses_no_id_and_no_other_label(from_table):
    parameters, metrics = read_json(from_table / "model.json")["parameters"], read_json(from_table / "metrics.json")
    assert len(parameters["rules"]) + len(parameters["linear"]) == len(metrics["recurrence"]) <= 5
    assert {"f0", "f1"} <= set(parameters["terms"]) <= {f"f{n}" for n in range(12)}
    assert 0.72 < metrics["auc"] < 0.95
    assert [file.name for file in from_table.glob("*.onnx")] == []


def test_it_is_evaluated_on_tables_and_never_applied_to_images(from_table, tmp_path, chest, capsys):
    for name, cohort, independent in (
        ("new", table(tmp_path / "new.csv", 1), True),
        ("seen", from_table.with_name("t.csv"), False),
    ):
        assert run("evaluate", from_table, cohort, "--label", "label", "-o", tmp_path / name) == 0
        metrics = read_json(tmp_path / name / "metrics.json")
        assert (metrics["independent"], metrics["auc"] > 0.75) == (independent, True)
    assert run("analyze", *save(tmp_path, *chest), "-o", tmp_path / "out", "--model", from_table) == 2
    assert "cannot be applied to images" in capsys.readouterr().err


def test_patients_under_another_heading_stay_together_and_blank_rows_are_left_out(tmp_path):
    rows = [
        row | {"PatientID": f"p{n // 2}", "ScanDate": 20200101 + n % 7}
        for n, row in enumerate(read_csv(table(tmp_path / "t.csv", 0)))
    ]
    rows[0] |= {f"f{n}": "" for n in range(12)}
    rows[5] |= {f"f{n}": "" for n in range(6)}
    assert run("train", "rules", write_csv(tmp_path / "t.csv", rows), "-o", tmp_path / "m", *QUICK) == 0
    predictions = read_csv(tmp_path / "m-predictions.csv")
    assert len({(row["patient"], row["fold"]) for row in predictions}) == 80
    assert read_json(tmp_path / "m" / "metrics.json")["excluded"] == {"Failed": 1}


def test_independence_survives_an_added_column_and_is_unknown_without_hashes(from_table, tmp_path):
    rows, used = read_csv(from_table.with_name("t.csv")), read_json(from_table / "model.json")["parameters"]["terms"]
    unused = next(f"f{n}" for n in range(12) if f"f{n}" not in used)
    for name, changed, independent in (
        ("wider", [row | {"extra": 0.5 + n} for n, row in enumerate(rows)], False),
        ("narrower", [{key: value for key, value in row.items() if key != unused} for row in rows], None),
    ):
        assert (
            run(
                "evaluate",
                from_table,
                write_csv(tmp_path / f"{name}.csv", changed),
                "--label",
                "label",
                "-o",
                tmp_path / name,
            )
            == 0
        )
        assert read_json(tmp_path / name / "metrics.json")["independent"] is independent


def test_the_published_rules_keep_their_scope_on_a_table(tmp_path, capsys):
    names, random = RuleModel(open_model(SHIPPED_MODEL)).features, np.random.default_rng(0)
    rows = [
        {"label": ("MIA", "IAC")[n % 2], "nodule_type": "solid" if n < 6 else "GGN"}
        | {name: random.uniform(1, 20) for name in names}
        for n in range(20)
    ]
    assert (
        run("evaluate", "rules", write_csv(tmp_path / "t.csv", rows), "--label", "label", "-o", tmp_path / "out") == 0
    )
    assert read_json(tmp_path / "out" / "metrics.json")["excluded"] == {"Outside the model's scope": 6}
    assert "scope: solid: 6. Correct what is wrong, or give --ignore-scope" in capsys.readouterr().out


def test_an_estimated_type_gives_the_range_of_the_types_it_could_be(chest):
    published = open_model(SHIPPED_MODEL)
    weights = {"nodule_type=solid": -2.0, "nodule_type=part-solid": 3.0, "nodule_type=ground-glass": -5.0}
    ruleset = RuleSet(0.0, tuple(Rule((Condition(name, 0.5),), weight) for name, weight in weights.items()))
    terms = {name: {"title": name, "yes_no": True} for name in weights}
    typed = {"findings": {"nodule_type": {"choices": []}}, "terms": terms}
    model = replace(published.model, scope=Scope(), parameters=published.model.parameters | asdict(ruleset) | typed)
    nodules = [cut(*chest, 2), cut(*chest, 2, {"nodule_type": "solid"}), cut(*chest, 1)]
    outcomes = [RulesAnalysis(folder=replace(published, model=model)).analyse(nodule, {}) for nodule in nodules]
    assert [
        [one.values[name] for name in ("rule_score_low", "rule_score_high", "rules_scope")] for one in outcomes
    ] == [
        [-2, 3, "inside, unconfirmed: solid or part-solid type"],
        [-2, -2, "inside"],
        [-5, 3, "inside, unconfirmed: part-solid or ground-glass type"],
    ]


def test_a_refused_second_run_leaves_the_first_ones_work(tmp_path):
    cohort = table(tmp_path / "t.csv", 0)
    with workplace(tmp_path / "m", "train rules", cohort) as (work, staged):
        assert run("train", "rules", cohort, "-o", tmp_path / "m", *QUICK) == 2
        assert (work.is_dir(), staged.is_dir()) == (True, True)


def test_a_thousands_separator_is_never_read_as_a_decimal_comma(tmp_path, capsys):
    rows = read_csv(table(tmp_path / "t.csv", 0))
    assert (
        run(
            "train",
            "rules",
            write_csv(tmp_path / "t.csv", [*rows[1:], rows[0] | {"f3": "15,300"}]),
            "-o",
            tmp_path / "m",
            *QUICK,
        )
        == 2
    )
    assert "row 161: '15,300' has another separator" in capsys.readouterr().err


def test_a_study_of_shuffled_labels_finds_nothing(tmp_path):
    assert run("study", "rules", shuffled(table(tmp_path / "t.csv", 2)), "-o", tmp_path / "study", *QUICK) == 0
    scores = {row["model"]: float(row["auc"]) for row in read_csv(tmp_path / "study" / "comparison.csv")}
    assert [name.split()[0] for name in scores] == ["Fused", "Gradient", "Random", "AdaBoost", "Selected"]
    assert list(scores.values()) == pytest.approx([0.5] * 5, abs=0.13)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """The label follows the image, but for every fourth patient a sign that only the reader knows decides it."""
    folder = tmp_path_factory.mktemp("images")
    rows = read_csv(
        make_cohort(
            folder, 44, halo=lambda patient, kind: "yes" if patient % 4 == 0 else "no", leak=lambda patient, kind: kind
        )
    )
    return write_csv(
        folder / "cohort.csv", [row | {"label": "1" if row["halo"] == "yes" else row["label"]} for row in rows]
    )


def test_mined_rules_are_applied_like_the_published_ones_and_ask_for_their_findings(cohort, tmp_path):
    model = tmp_path / "model"
    assert run("train", "rules", cohort, "-o", model, "--predictors", "Halo", *QUICK) == 0
    fields = read_json(model / "model.json")
    assert (list(fields["parameters"]["findings"]), fields["preprocessing"]["margin_voxels"]) == (["halo"], [2, 2, 0])
    assert "leak" not in fields["parameters"]["terms"]

    (tmp_path / "f.csv").write_text("nodule,halo\n1,yes\n2,no\n")
    files = save(tmp_path, *make_scan([((12, 14 + 16 * n, 20), 3.6, -620) for n in range(3)]))
    assert (
        run(
            "analyze",
            *files,
            "-o",
            tmp_path / "out",
            "--only",
            "rules",
            "--model",
            model,
            "--findings",
            tmp_path / "f.csv",
        )
        == 0
    )
    yes, no, unknown = (
        [float(row[f"rule_score_{end}"]) for end in ("low", "high")]
        for row in read_csv(tmp_path / "out" / "nodules.csv")
    )
    assert yes[0] == yes[1] > no[0] == no[1]
    assert unknown[0] < unknown[1]
    assert float(read_csv(tmp_path / "out" / "nodules.csv")[0]["rule_probability_low"]) == pytest.approx(expit(yes[0]))


@pytest.mark.usefixtures("scans_read_however_few")
def test_the_published_rules_are_not_refitted_on_crops_that_change_their_features(tmp_path, capsys):
    rows = []
    for n in range(2):
        files = save(tmp_path, *make_scan([((3, 13, 13), 4, -600)], seed=n, shape=(7, 27, 27)), stem=str(n))
        rows.append({"patient": n + 1, "image": files[0], "mask": files[1], "label": n})
    words = ("train", "rules", write_csv(tmp_path / "c.csv", rows), "--start-from", "published", *QUICK)
    assert run(*words, "-o", tmp_path / "m") == 2
    said = capsys.readouterr().err
    assert "nodule '1': The published rules need" in said
    assert "Give whole scans or wider crops" in said
    assert run(*words, "-o", tmp_path / "n", "--field-of-view", "mask") == 2
    assert "Leave out --field-of-view" in capsys.readouterr().err


def test_the_report_says_how_far_predictions_move(from_table):
    moved = read_json(from_table / "metrics.json")["prediction_movement"]
    assert 0 < moved["median"] < moved["percentile_90"] < moved["largest"] <= 1
    assert f"by at most {moved['largest']:.2f}" in (from_table / "report.html").read_text(encoding="utf-8")


def test_predictions_are_also_resampled_where_a_validation_set_replaces_the_folds(tmp_path):
    names, random = RuleModel(open_model(SHIPPED_MODEL)).features, np.random.default_rng(0)
    rows = [
        {"label": n % 2, "split": "train" if n < 30 else "validation", "spiculation": random.random() < 0.2 + n % 2 / 2}
        | dict.fromkeys(names, 5)
        for n in range(44)
    ]
    cohort = write_csv(tmp_path / "t.csv", rows)
    assert run("train", "rules", cohort, "--start-from", "published", "-o", tmp_path / "m", *QUICK) == 0
    moved = read_json(tmp_path / "m" / "metrics.json")["prediction_movement"]
    assert (moved["resamples"], moved["largest"] > 0) == (5, True)
    assert open_model(tmp_path / "m").model.scope == open_model(SHIPPED_MODEL).model.scope


def test_near_duplicates_of_a_rule_recur_once_between_them():
    data = make_dataset()
    data.features[:, 1] = data.features[:, 0]
    tests = [Condition("f0", 0.5), Condition("f0", 0.55), Condition("f0", 0.6), Condition("f1", 0.5)]
    mined = RuleSet(0.0, tuple(Rule((test,), 1.0) for test in tests))
    in_fold = RuleSet(0.0, (Rule((tests[1],), 2.0), Rule((tests[0],), -1.0)))
    assert recurs(mined, in_fold, data, np.arange(len(data))).tolist() == [False, True, False, False]


def test_a_model_that_tells_nothing_apart_is_refused_or_marked(tmp_path, capsys):
    names = RuleModel(open_model(SHIPPED_MODEL)).features
    alike = [{"label": n % 2} | dict.fromkeys(names, 5) for n in range(40)]
    words = ("train", "rules", "--start-from", "published", *QUICK)
    assert run(*words, write_csv(tmp_path / "alike.csv", alike), "-o", tmp_path / "m") == 2
    assert "gives every nodule the same probability" in capsys.readouterr().err
    assert not (tmp_path / "m").exists()

    noise = [row | {"spiculation": n < 19} for n, row in enumerate(alike)]
    assert run(*words, write_csv(tmp_path / "noise.csv", noise), "-o", tmp_path / "n") == 0
    assert "predicts nearly one value" in capsys.readouterr().out
    assert "better than chance" in open_model(tmp_path / "n").model.card["Not fit for use"]


def test_the_published_rules_can_be_refitted_and_evaluated(cohort, tmp_path):
    assert run("train", "rules", cohort, "-o", tmp_path / "model", "--start-from", "published", *QUICK) == 0
    rules = read_json(tmp_path / "model" / "model.json")["parameters"]["rules"]
    assert (len(rules), rules[0]["conditions"][0]["at_most"]) == (15, 12.46)
    assert rules[0]["coefficient"] != -0.7705
    refitted, published = (open_model(path).model for path in (tmp_path / "model", SHIPPED_MODEL))
    assert refitted.preprocessing == published.preprocessing
    assert (refitted.scope.subsolid_only, refitted.scope.unenhanced_only, refitted.scope.slice_below_mm) == (
        True,
        True,
        2,
    )
    assert refitted.scope.long_axis_below_mm <= 20
    words = ("--label", "label", "--positive", 1, "--ignore-scope", "--jobs", 1)
    assert run("evaluate", "rules", cohort, "-o", tmp_path / "published", *words) == 0
    assert read_json(tmp_path / "published" / "metrics.json")["independent"] is None
