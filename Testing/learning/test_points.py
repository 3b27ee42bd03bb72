"""Training and judging on a cohort of points."""

import pytest
from points import as_points
from support import make_cohort, read_csv, read_json, write_csv

import nodulesuite
from nodulesuite import InputError

QUICK = {"label": "label", "jobs": 1}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Its first nodule has an unlabelled row before its own, and a labelled one after. One point is in empty lung."""
    path = as_points(make_cohort(tmp_path_factory.mktemp("points"), 22))
    first, *others = read_csv(path)
    beside = first | {"x": float(first["x"]) + 1}
    missed = others[1] | {"nodule": "missed", "label": "1", "x": float(first["x"]) + 22}
    rows = [beside | {"nodule": "bare", "label": ""}, first, beside | {"nodule": "again"}, *others, missed]
    return write_csv(path, rows)


def test_training_counts_each_nodule_once_and_says_what_was_not_found(cohort, tmp_path):
    labels = [row["label"] for row in read_csv(cohort)[2:]]
    model = nodulesuite.train("habitat", cohort, tmp_path / "model", classifier="logistic", folds=2, **QUICK)
    assert model.metrics["points"] == {
        "0": {"given": labels.count("0"), "not_found": 0},
        "1": {"given": labels.count("1"), "not_found": 1},
    }
    assert (model.metrics["nodules"], model.failed) == (len(labels) - 1, 1)
    flow = model.metrics["flow"]
    assert (flow["given"]["nodules"], flow["analysed"]["nodules"]) == (len(labels) + 2, len(labels) - 1)
    assert {reason: part["nodules"] for reason, part in flow["left_out"].items()} == {
        "No usable nodule found at the point": 1,
        "Same nodule as another row": 2,
    }
    said = f"1 of {labels.count('1')} labelled '1'"
    assert said in str(model)
    assert said in read_json(tmp_path / "model" / "model.json")["card"]["Outlines"]

    assert not [*(tmp_path / "model").rglob("*.nrrd"), *(tmp_path / "model").rglob("*.csv")]
    listed = read_csv(tmp_path / "model-outlines" / "outlines.csv")
    saved = [row for row in listed if (tmp_path / "model-outlines" / row["outline_map"]).is_file()]
    assert (len(listed), len(saved)) == (len(labels) + 2, len(labels) - 1)

    judged = nodulesuite.evaluate(model, cohort, tmp_path / "judged", ignore_scope=True, **QUICK)
    assert (judged.metrics["points"], judged.metrics["independent"]) == (model.metrics["points"], False)
    assert len(list((tmp_path / "judged" / "outlines").rglob("*.seg.nrrd"))) == len(saved)


@pytest.mark.usefixtures("scans_read_however_few")
def test_one_nodule_with_two_labels_is_refused(cohort):
    _, first, again, *others = read_csv(cohort)
    conflict = write_csv(cohort.with_name("conflict.csv"), [first, again | {"label": "1"}, *others[:3]])
    with pytest.raises(InputError, match="row 3: It marks the same nodule as row 2, with another label"):
        nodulesuite.train("habitat", conflict, classifier="logistic", folds=2, **QUICK)
