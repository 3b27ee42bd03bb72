import json
from dataclasses import replace

import numpy as np
import pytest
from support import make_cohort, make_dataset

import nodulesuite
from nodulesuite.api.reader_agreement import find_feature_set
from nodulesuite.cohorts.tables import write_table
from nodulesuite.errors import InputError
from nodulesuite.files import write_json
from nodulesuite.learning.data.stable import StableFeatures
from nodulesuite.learning.data.stable_file import read_stable
from nodulesuite.methods.habitat.preparation import RETEST
from nodulesuite.methods.habitat.selection import select
from nodulesuite.methods.risk.inputs import Scaling

MEAN, VOLUME, WAVELET = "original_firstorder_Mean", "original_shape_MeshVolume", "wavelet-LLH_firstorder_Mean"


def narrowed(stable, name):
    features = find_feature_set(name)
    return StableFeatures(stable=stable).narrow(features.names, features.definition)


@pytest.mark.parametrize(
    "text",
    [
        f"{MEAN}\n{VOLUME}\n",
        f"{MEAN}, {VOLUME}",
        f"\ufeffMy list\r\n\r\nFeature;ICC\r\n{MEAN};0,9\r\n {VOLUME} ;0,8\r\n;\r\n",
        f"feature,stable\n{MEAN},yes\n{WAVELET},no\n{VOLUME},TRUE\nscore,\n",
    ],
)
def test_a_list_may_be_typed_or_saved_in_many_ways(tmp_path, text):
    (tmp_path / "list.txt").write_text(text, encoding="utf-8")
    assert list(read_stable(tmp_path / "list.txt").stable) == [MEAN, VOLUME]


def test_an_edit_of_an_agreements_list_is_recorded(tmp_path):
    record = {"criterion": "had a high ICC", "tested": [MEAN, VOLUME], "stable": [MEAN]}
    write_json(tmp_path / "metrics.json", {"stable_features": record})
    write_table(
        tmp_path / "stable_features.xlsx", ["feature", "settings"], [{"feature": VOLUME, "settings": "original"}]
    )
    assert "1 added to and 1 removed from those that had a high ICC" in read_stable(tmp_path).origin
    write_table(tmp_path / "stable_features.csv", ["feature"], [])
    with pytest.raises(InputError, match="holds both"):
        read_stable(tmp_path)
    with pytest.raises(InputError, match="lists no stable feature"):
        read_stable(tmp_path / "stable_features.csv")


def test_a_list_feeds_every_set_that_computes_its_features_alike():
    assert narrowed({MEAN: "original", VOLUME: "original"}, "rules-tight").names == (VOLUME, MEAN)
    assert narrowed({MEAN: "original", WAVELET: "rules"}, "original").names == (MEAN,)


@pytest.mark.parametrize(("stable", "name"), [({MEAN: "original"}, "rgga"), ({WAVELET: "rules"}, "rules-tight")])
def test_the_same_name_under_other_settings_is_refused(stable, name):
    with pytest.raises(InputError, match="other numbers under the same name"):
        narrowed(stable, name)


def test_parameter_files_match_by_their_settings_and_not_by_their_choice_of_features(tmp_path):
    def file(width, classes):
        path = tmp_path / f"{width}-{len(classes)}.json"
        write_json(path, {"setting": {"binWidth": width}, "featureClass": {name: [] for name in classes}})
        return path

    stable = {MEAN: find_feature_set(file(10, ["firstorder", "shape"])).definition(MEAN)}
    assert narrowed(stable, file(10, ["firstorder"])).names == (MEAN,)
    with pytest.raises(InputError, match="other numbers under the same name"):
        narrowed(stable, file(20, ["firstorder"]))


def test_a_typed_list_is_not_taken_in_silence_and_a_slip_is_refused(caplog):
    assert "by name alone" in narrowed({MEAN.upper(): ""}, "rgga").sentence
    assert "by name alone" in caplog.text
    with pytest.raises(InputError, match=f"meant to be {VOLUME}"):
        narrowed({MEAN: "", "original_shape_MeshVolme": ""}, "original")


def test_a_network_cannot_see_the_features_that_are_not_stable():
    features = np.random.default_rng(0).normal(size=(9, 3))
    scaling = Scaling(**Scaling.fit(features, unused=[1]).to_json())
    assert np.array_equal(scaling(features), Scaling.fit(features)(features) * [1, 0, 1])
    assert "unused" not in Scaling.fit(features).to_json()


def test_a_habitat_model_cannot_choose_a_better_feature_that_is_not_stable():
    names = [f"habitat1_{name}" for name in (MEAN, VOLUME)]
    data = make_dataset(60, 2, names=names)
    data = replace(data, feature_names=[*names, *(RETEST + name for name in names)], features=np.tile(data.features, 2))
    assert select(data, np.arange(60), ("habitat1",), (names[1],)).facts["features"] == [names[1]]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    return make_cohort(tmp_path_factory.mktemp("stable"), 2)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("slicegraph", {}, "uses no radiomics"),
        ("habitat", {}, "None of the stable features"),
        ("rules", {}, "tested with the settings 'rgga'"),
        ("rules", {"start_from": "published"}, "have their own features"),
    ],
)
def test_a_list_that_cannot_narrow_a_model_is_refused_before_any_work(cohort, kind, options, message):
    write_table(path := cohort.with_name("list.csv"), ["feature", "settings"], [{"feature": MEAN, "settings": "rgga"}])
    with pytest.raises(InputError, match=message):
        nodulesuite.train(kind, cohort, label="label", stable=path, **options)


def test_a_model_learns_only_from_the_list_and_records_it(tmp_path):
    data = make_dataset(40, 2, names=[MEAN, VOLUME])
    rows = [
        {"label": int(label), MEAN: a, VOLUME: b}
        for label, (a, b) in zip(data.labels, data.features.tolist(), strict=True)
    ]
    write_table(tmp_path / "table.csv", list(rows[0]), rows)
    (tmp_path / "list.txt").write_text(VOLUME)
    out = tmp_path / "model"
    nodulesuite.train("features", tmp_path / "table.csv", out, label="label", folds=2, stable=tmp_path / "list.txt")
    model, report = (out / "model.json").read_text(encoding="utf-8"), (out / "report.html").read_text(encoding="utf-8")
    stored = json.loads(model)
    assert (MEAN in json.dumps(stored["parameters"]), stored["training"]["settings"]["stable_features"]) == (
        False,
        [VOLUME],
    )
    assert "only the 1 that were listed as stable" in stored["card"]["Stable features"]
    assert report.count("only the 1 that were listed as stable") >= 2


def test_test_patients_who_were_in_the_agreement_are_counted(tmp_path):
    (tmp_path / "stable_features.csv").write_text("feature\noriginal_firstorder_Mean\n", encoding="utf-8")
    write_json(tmp_path / "metrics.json", {"stable_features": {"criterion": "", "tested": [], "stable": []}})
    rows = [{"patient": "A1", "left_out": ""}, {"patient": "A2", "left_out": "Empty"}]
    write_table(tmp_path / "outlines.csv", list(rows[0]), rows)
    stable = read_stable(tmp_path)
    assert "included 1 patient of the test set." in stable.overlap({"test": ["a1", "a1", "A2"], "external": ["B"]})
    assert not stable.overlap({"test": ["A2", ""]})
