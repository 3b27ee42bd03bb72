import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import make_cohort, make_scan, read_csv, read_json, run, save, shuffled, write_csv

from nodulesuite.cohorts.cohort import read_cohort
from nodulesuite.methods.risk.recipe import RiskRecipe

SMALL = ("--label", "label", "--patch", 16, 16, 16, "--epochs", 40, "--seeds", 1, "--folds", 2, "--jobs", 1)
QUICK = (*SMALL, "--as-drawn")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("risk")
    cohort = make_cohort(folder, 60, split=lambda patient, kind: "test" if patient >= 44 else "train")
    assert run("train", "risk", cohort, "-o", folder / "model", *QUICK) == 0
    return cohort, folder / "model"


def test_training_learns_and_its_figures_follow_from_its_predictions(trained):
    cohort, model = trained
    metrics, rows = read_json(model / "metrics.json"), read_csv(model.with_name("model-predictions.csv"))
    assert (metrics["set"], list(metrics["compared"])[:2]) == ("test", ["Volume alone", "Nodule count alone"])
    for name, figures in metrics["sets"].items():
        own = [row for row in rows if row["set"] == name]
        assert figures["auc"] == pytest.approx(
            roc_auc_score([r["label"] for r in own], [float(r["probability"]) for r in own])
        )
        assert figures["auc"] > 0.85
    assert len(list(model.glob("figures/*.svg"))) == 11
    assert [path.name for path in cohort.parent.glob("model*") if path.is_dir()] == ["model"]
    assert not any(b"P0-0" in file.read_bytes() for file in model.rglob("*.*"))


def test_the_saved_model_scores_test_nodules_as_training_reported(trained, tmp_path):
    cohort, model = trained
    assert run("batch", cohort, "-o", tmp_path / "out", "--only", "risk", "--model", model, "--jobs", 1) == 0
    rows = read_csv(tmp_path / "out" / "nodules.csv")
    assert {row["risk_predicts"] for row in rows} == {"label = 1"}
    assert "Score for label = 1" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    scores = {row["nodule"]: float(row["risk_score"]) for row in rows}
    reported = {
        r["nodule"]: float(r["probability"])
        for r in read_csv(model.with_name("model-predictions.csv"))
        if r["set"] == "test"
    }
    assert {name: scores[name] for name in reported} == pytest.approx(reported, abs=1e-3)


def test_evaluate_recognises_training_scans_under_other_names(trained, tmp_path, capsys):
    cohort, model = trained
    renamed = write_csv(
        cohort.with_name("renamed.csv"), [row | {"patient": "x" + row["patient"]} for row in read_csv(cohort)]
    )
    assert run("evaluate", model, renamed, "--label", "label", "-o", tmp_path / "seen", "--jobs", 1) == 0
    metrics = read_json(tmp_path / "seen" / "metrics.json")
    assert (metrics["independent"], metrics["nodules_seen_in_training"]) == (False, 59)
    assert metrics["sets"]["patients not seen in training"]["auc"] == pytest.approx(
        read_json(model / "metrics.json")["auc"]
    )
    assert "NOT INDEPENDENT" in capsys.readouterr().out

    fresh = make_cohort(tmp_path, 14, seed=1, classes=("benign", "malignant"))
    assert run("evaluate", model, fresh, "--label", "label", "-o", tmp_path / "new", "--jobs", 1) == 0
    metrics = read_json(tmp_path / "new" / "metrics.json")
    assert metrics["independent"] is True
    assert metrics["auc"] > 0.85


def test_a_study_of_shuffled_labels_finds_nothing(trained, tmp_path, capsys):
    rows = [{key: value for key, value in row.items() if key != "split"} for row in read_csv(trained[0])]
    cohort = shuffled(write_csv(trained[0].with_name("unsplit.csv"), rows))
    assert run("study", "risk", cohort, "-o", tmp_path / "study", *SMALL, "--epochs", 8, "--variants", "mlp,F4") == 0
    table = read_csv(tmp_path / "study" / "comparison.csv")
    assert [row["model"][:2] for row in table] == ["G6", "Ra", "F4"]
    assert [float(row["auc"]) for row in table] == pytest.approx([0.5] * 3, abs=0.17)
    bars = capsys.readouterr().err
    assert all(f"Model {number} of 3: 100%" in bars for number in (1, 2, 3))


@pytest.mark.parametrize("variant", ["gcn", "swin"])
def test_other_variants_are_saved_and_checked_against_their_training(trained, tmp_path, variant):
    assert run("train", "risk", trained[0], "-o", tmp_path / "m", *QUICK, "--epochs", 1, "--variant", variant) == 0
    assert read_json(tmp_path / "m" / "model.json")["parameters"]["variant"] == variant


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: [{k: v for k, v in row.items() if k != "patient"} for row in rows], "no 'patient' column"),
        (lambda rows: [rows[0] | {"split": "test"}, *rows[1:]], "also in the test set (row 2)"),
        (lambda rows: rows[:12], "at least 10 patients in the training set"),
        (lambda rows: [rows[0] | {"segment": ""}, *rows[2:]], "one label to a mask with 2 nodules"),
    ],
)
def test_a_cohort_that_would_mislead_is_refused(trained, tmp_path, capsys, change, message):
    cohort = write_csv(trained[0].with_name(f"{tmp_path.name}.csv"), change(read_csv(trained[0])))
    assert run("train", "risk", cohort, "-o", tmp_path / "m", *QUICK) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "m").exists()


@pytest.mark.usefixtures("scans_read_however_few")
def test_one_scan_under_two_patients_and_an_existing_model_are_refused(trained, tmp_path, capsys):
    cohort, model = trained
    rows = read_csv(cohort)
    (cohort.parent / "copy.nii.gz").write_bytes((cohort.parent / rows[2]["image"]).read_bytes())
    twice = write_csv(
        cohort.with_name("twice.csv"), [*rows[:4], rows[2] | {"patient": "other", "image": "copy.nii.gz"}]
    )
    assert run("train", "risk", twice, "-o", tmp_path / "m", *QUICK) == 2
    assert "have the same image" in capsys.readouterr().err
    assert run("train", "risk", cohort, "-o", model, *QUICK) == 2


def test_whole_scans_get_the_papers_patch_and_crops_the_masks_field(trained, tmp_path):
    image, mask = save(tmp_path, *make_scan(spacing=np.array([5, 5, 5])))
    for cohort, expected in (
        (write_csv(tmp_path / "c.csv", [{"image": image, "mask": mask}]), ("patch", (64, 128, 128))),
        (trained[0], ("mask", (24, 24, 24))),
    ):
        settings = RiskRecipe().preparation(read_cohort(cohort)).settings()
        assert (settings["field"], settings["patch_zyx"]) == expected
