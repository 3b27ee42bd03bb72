import datetime

import pytest
from support import make_cohort, make_dataset, make_scan, read_csv, read_json, run, save, shuffled, write_csv

from nodulesuite.learning.fitting.classifiers import classifier_to_onnx, fit_classifier

CLASSES = ("AAH/AIS", "MIA", "IAC")
QUICK = ("--label", "label", "--folds", 2, "--jobs", 1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("habitat")
    cohort = make_cohort(
        folder,
        72,
        classes=CLASSES,
        scanner=lambda patient, kind: "AB"[patient % 2],
        split=lambda patient, kind: "test" if patient >= 42 else "train",
        date=lambda patient, kind: "2021-01-01",
        surgery_date=lambda patient, kind: datetime.date(2021, 1, 1) + datetime.timedelta(10 if patient < 57 else 180),
    )
    assert run("train", "habitat", cohort, "-o", folder / "model", *QUICK) == 0
    return cohort, folder / "model"


def applied(model, folder, scanner, *options, spacing=(0.8, 0.8, 1.25)):
    (folder / "f.csv").parent.mkdir()
    (folder / "f.csv").write_text(f"scanner,contrast\n{scanner},no\n")
    files = save(folder, *make_scan([((14, 18, 20), 5.9, -180)], spacing=spacing))
    assert (
        run(
            "analyze",
            *files,
            "-o",
            folder / "out",
            "--only",
            "habitat",
            "--model",
            model,
            "--findings",
            folder / "f.csv",
            *options,
        )
        == 0
    )
    return read_csv(folder / "out" / "nodules.csv")[0]


def test_an_svm_is_exported_without_a_warning(recwarn):
    data = make_dataset(60)
    model = fit_classifier("svm", data.features.astype("float32"), data.labels, data.patients)
    assert classifier_to_onnx("svm", model, 6)
    assert [str(one.message) for one in recwarn if one.category is FutureWarning] == []


def test_three_classes_are_learned_and_judged_by_time_before_surgery(trained):
    metrics, fields = read_json(trained[1] / "metrics.json"), read_json(trained[1] / "model.json")
    assert (list(metrics["per_class"]), metrics["auc"] > 0.9) == (list(CLASSES), True)
    assert [metrics["subgroups"][name]["patients"] for name in ("Just before surgery", "6 months before surgery")] == [
        15,
        15,
    ]
    assert metrics["stability"]["habitat1"]["dice"] > metrics["stability"]["habitat3"]["dice"]
    assert {name.split("_")[0] for name in fields["parameters"]["transform"]["inputs"]} <= {"habitat1", "habitat2"}
    assert "support vectors" in fields["card"]["Privacy"]


def test_evaluating_the_saved_model_repeats_its_test_figures(trained, tmp_path):
    cohort, model = trained
    assert run("evaluate", model, cohort, "--label", "label", "-o", tmp_path / "out", "--jobs", 1) == 0
    assert read_json(tmp_path / "out" / "metrics.json")["sets"]["test set"]["brier"] == pytest.approx(
        read_json(model / "metrics.json")["brier"], abs=1e-5
    )


def test_an_unseen_scanner_is_out_of_scope_until_it_is_harmonised(trained, tmp_path, capsys):
    model = trained[1]
    known = applied(model, tmp_path / "known", "a", "--explain")
    assert known["habitat_class"] == "IAC"
    assert sum(float(known[f"habitat_probability_{name}"]) for name in CLASSES) == pytest.approx(1, abs=1e-5)
    assert "data:image/png" in (tmp_path / "known" / "out" / "report.html").read_text(encoding="utf-8")
    assert "no correction for the scanner 'C'" in applied(model, tmp_path / "new", "C")["habitat_scope"]
    assert applied(model, tmp_path / "blank", "")["habitat_probability_IAC"] == ""
    assert "over 1.25 mm" in applied(model, tmp_path / "thick", "A", spacing=(0.8, 0.8, 1.5))["habitat_scope"]

    new = make_cohort(tmp_path, 30, seed=3, classes=CLASSES, scanner=lambda patient, kind: "C")
    rows = read_csv(new)
    cancers = [row for row in rows if row["label"] == "IAC"]
    for refused, reason in (
        (rows[:5], "at least 10 patients"),
        (cancers, "0 with 'MIA'"),
        ([{key: row[key] for key in row if key != "label"} for row in cancers], "has no column 'label'"),
    ):
        assert run("harmonise", model, write_csv(tmp_path / "c.csv", refused), "-o", tmp_path / "m", "--jobs", 1) == 2
        assert reason in capsys.readouterr().err
    mostly_cancers = write_csv(tmp_path / "c.csv", [*rows[:15], *(row for row in cancers if row not in rows[:15])])
    assert run("harmonise", model, mostly_cancers, "-o", tmp_path / "wider", "--jobs", 1) == 0
    assert applied(tmp_path / "wider", tmp_path / "after", "C")["habitat_class"] == "IAC"
    assert (
        applied(tmp_path / "wider", tmp_path / "same", "a")["habitat_probability_IAC"]
        == known["habitat_probability_IAC"]
    )


def test_a_model_of_one_scanner_says_so_on_its_card_and_on_another_scanners_rows(trained, tmp_path, capsys):
    rows = [row | {"scanner": "A" if row["split"] == "train" else "B"} for row in read_csv(trained[0])]
    model = tmp_path / "model"
    assert run("train", "habitat", write_csv(trained[0].with_name("one.csv"), rows), "-o", model, *QUICK) == 0
    assert "Trained on one scanner, 'A'" in capsys.readouterr().out
    assert "one scanner" in read_json(model / "model.json")["card"]["Scanners"]
    assert "one scanner" in applied(model, tmp_path / "other", "B")["message"]
    assert "one scanner" not in applied(model, tmp_path / "same", "a")["message"]
    other = write_csv(trained[0].with_name("other.csv"), [row for row in rows if row["scanner"] == "B"])
    assert run("evaluate", model, other, "--label", "label", "-o", tmp_path / "judged", "--jobs", 1) == 0
    for text in (capsys.readouterr().out, (tmp_path / "judged" / "report.html").read_text(encoding="utf-8")):
        assert "not known to be from it: 40 from" in text


def test_an_evaluation_on_an_unknown_scanner_gives_the_reason_and_the_remedy(trained, tmp_path, capsys):
    cohort = write_csv(trained[0].with_name("c.csv"), [row | {"scanner": "C"} for row in read_csv(trained[0])[:8]])
    assert run("evaluate", trained[1], cohort, "--label", "label", "-o", tmp_path / "out", "--jobs", 1) == 2
    assert "scanner 'C' (see 'nodulesuite harmonise'): 8. Correct what is wrong" in capsys.readouterr().err


def test_scanners_that_share_no_class_are_refused(trained, tmp_path, capsys):
    rows = [row | {"scanner": row["label"]} for row in read_csv(trained[0]) if row["segment"] == "1"]
    cohort = write_csv(trained[0].with_name("apart.csv"), rows)
    assert run("train", "habitat", cohort, "-o", tmp_path / "model", *QUICK) == 2
    assert "no class in common" in capsys.readouterr().err


def test_no_file_of_a_model_or_an_evaluation_holds_the_name_of_a_folder(trained, tmp_path):
    home = tmp_path / "Doe_Jane_1234567"
    home.symlink_to(trained[0].parent / "files")
    rows = [
        {key: row[key].replace("files", str(home)) for key in ("image", "mask", "segment", "label")}
        for row in read_csv(trained[0])[:48]
    ]
    cohort, out = write_csv(tmp_path / "Doe_Jane_1234567.csv", rows), tmp_path / "out"
    assert run("train", "habitat", cohort, "-o", out / "model", "--scans-are-patients", *QUICK) == 0
    words = ("--label", "label", "--scans-are-patients", "--jobs", 1)
    assert run("evaluate", out / "model", cohort, "-o", out / "evaluation", *words) == 0
    naming = {file for file in out.rglob("*.*") if b"Doe_Jane" in file.read_bytes()}
    assert naming == {out / "model.key.csv", out / "evaluation.key.csv"}


def test_a_study_of_shuffled_labels_finds_nothing_and_survives_empty_selections(trained, tmp_path):
    rows = [{key: row[key] for key in ("patient", "image", "mask", "segment", "label")} for row in read_csv(trained[0])]
    noise = shuffled(write_csv(trained[0].with_name("plain.csv"), rows))
    assert run("study", "habitat", noise, "-o", tmp_path / "study", "--classifiers", "logistic", *QUICK) == 0
    metrics = read_json(tmp_path / "study" / "metrics.json")
    scores = [figures["auc"] for figures in metrics["models"]["cross-validation"].values()]
    assert len(scores) == 6 + metrics["k"] + 1
    assert scores == pytest.approx([0.5] * len(scores), abs=0.14)
    assert "was kept" in (tmp_path / "study" / "report.html").read_text(encoding="utf-8")
