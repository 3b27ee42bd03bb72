"""The three models from a cohort of images, through to their use."""

from types import SimpleNamespace

import numpy as np
import pytest
from support import cut, make_cohort, make_scan, outcomes_of, read_json

import nodulesuite
from nodulesuite.cohorts.labels import Labelling
from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.core.analysis import fields_of, lacking_findings
from nodulesuite.core.feature_set import NAMED_SETS
from nodulesuite.core.folder import open_model
from nodulesuite.imaging.nodule import Margin
from nodulesuite.learning.agreement.readings import scores_of
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.methods.features.analysis import FeaturesAnalysis
from nodulesuite.methods.features.clinical import clinical_predictors
from nodulesuite.methods.features.definition import CROPPED, WHOLE, Definition
from nodulesuite.methods.features.evaluation import describe_cohort
from nodulesuite.progress import silent
from nodulesuite.running.pool import Workers

PARAMETERS = """# Of Dr Smith
imageType: {Original: {}}
featureClass: {firstorder: [Mean, Skewness, Entropy]}
setting: {binWidth: 40}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trio")
    columns = {
        "CEA (ng/mL)": lambda patient, kind: "" if patient == 4 else 2 + patient % 5 + kind,
        # The reader's own, which has nothing to do with ours.
        "long_axis_mm": lambda patient, kind: 20 + patient % 7,
    }
    cohort, parameters = make_cohort(folder, 20, **columns), folder / "smith.yaml"
    parameters.write_text(PARAMETERS, encoding="utf-8")
    options = {"set": parameters, "clinical": "cea,long_axis_mm,volume_mm3,log2_volume_mm3", "folds": 2, "jobs": 1}
    results = nodulesuite.train("features", cohort, folder / "model", label="label", **options)
    parameters.unlink()
    return folder, results


def analysed(folder, model="model", **findings):
    scan, labels = make_scan([((9, 13, 13), 4.6, -450)], shape=(19, 27, 49))
    analysis = FeaturesAnalysis(folder=open_model(folder / model))
    return outcomes_of(analysis, [cut(scan, labels, findings=findings, margin=analysis.margin)])[0]


def test_all_three_models_are_reported_and_saved(trained):
    folder, results = trained
    titles = [f"{part}, logistic regression" for part in ("Combined", "Clinical", "Radiomics")]
    assert [row["model"] for row in results.tables["comparison"].rows] == titles
    assert all(title in str(results) for title in titles)
    assert {"differences", "characteristics", "odds_ratios", "equation"} < set(results.tables)
    for part, row in zip(("", "clinical", "radiomics"), results.tables["comparison"].rows, strict=True):
        model = open_model(folder / "model" / part).model
        assert (model.name, model.metrics["auc"]) == (f"model {part}".strip(), row["auc"])
        assert read_json(folder / "model" / part / "metrics.json")["auc"] == row["auc"]
    assert "mith" not in (folder / "model" / "model.json").read_text(encoding="utf-8")


def test_evaluation_sees_the_numbers_that_training_saw_and_counts_what_it_fills_in(trained):
    folder, results = trained
    model, source = (
        open_model(folder / "model"),
        CohortSource(sheet=folder / "cohort.csv", labelling=Labelling(column="label")),
    )
    analysis = FeaturesAnalysis(folder=model)
    cohort, classes = source.read(binary=True, fields=fields_of({"features": analysis}))
    labelled = Loader(source, folder / "work", Workers(1, ""), silent).load(
        cohort, classes, analysis, probabilities=True
    )
    details = [record.details for record in labelled.records]
    assert (len(details), np.isfinite(labelled.data.features).all()) == (len(results.rows), True)
    for coding in analysis.model.codings:
        seen = np.array([one["numbers"][coding.predictor.name] for one in details], float)
        assert np.nanpercentile(seen, [0, 50, 100]) == pytest.approx([coding.low, coding.usual, coding.high])
    assert analysis.cohort_remarks(details)[0].startswith("1 of 27 nodules lack a predictor (CEA (ng/mL): 1)")
    described = describe_cohort(model, labelled, {"training": np.arange(len(details))})
    assert described.missing == analysis.cohort_remarks(details)[0]
    cells = [row[2:4] for row in described.section.tables[0].rows]
    assert cells == [[row["negative"], row["positive"]] for row in results.tables["characteristics"].rows]


def test_the_sheets_column_comes_before_our_measurement_in_training_and_in_use(trained):
    folder, _ = trained
    sheet = read_labelled_sheet(folder / "cohort.csv", "label")
    sources = [one.source for one in clinical_predictors(sheet, ["long_axis_mm", "volume_mm3"], "label")]
    assert sources == ["finding", "measurement"]
    outcome = analysed(folder, **{"cea_(ng/ml)": "3,5", "volume_mm3": 1})
    assert outcome.values["features_unknown"] == "long_axis_mm"
    assert outcome.details["numbers"]["volume_mm3"] > 200
    assert 2 ** outcome.details["numbers"]["log2_volume_mm3"] == pytest.approx(outcome.details["numbers"]["volume_mm3"])


def test_an_unknown_finding_gives_a_range_that_holds_the_number_for_a_known_one(trained):
    folder, _ = trained
    unknown, known = (analysed(folder, long_axis_mm=22, **more).values for more in ({}, {"cea_(ng/ml)": 4}))
    assert unknown["features_probability"] is None
    assert unknown["features_probability_low"] < known["features_probability"] < unknown["features_probability_high"]
    assert known["features_probability_low"] == known["features_probability"] == known["features_probability_high"]


def test_a_finding_that_no_nodule_has_is_named_by_its_heading(trained):
    analyses = {"features": FeaturesAnalysis(folder=open_model(trained[0] / "model"))}
    (line,) = lacking_findings(analyses, [{"long_axis_mm": 22}, {}])
    assert line.startswith("'model' can give only a range without 'CEA (ng/mL)', which no nodule has.")
    assert lacking_findings(analyses, [{"long_axis_mm": 22}, {"cea_(ng/ml)": 4}]) == []


def test_agreement_takes_no_score_where_there_is_only_a_range(trained):
    analysis = FeaturesAnalysis(folder=open_model(trained[0] / "model"))
    (score,) = scores_of([analysis])
    unknown, known = (analysed(trained[0], long_axis_mm=22, **more).values for more in ({}, {"cea_(ng/ml)": 4}))
    found = [score.of(SimpleNamespace(row=row, details={analysis.naming.key: {}})) for row in (unknown, known)]
    assert found == [None, known["features_probability"]]


def test_a_value_in_another_unit_withholds_every_number(trained):
    outcome = analysed(trained[0], long_axis_mm=2.2)
    assert outcome.values == {"features_scope": "outside: long_axis_mm is far outside its training range of 20 to 26"}


def test_the_scans_report_shows_the_probability_and_what_it_came_from(trained):
    folder, results = trained
    files = [folder / "files" / f"s0p1-{name}.nii.gz" for name in ("ct", "mask")]
    findings = {"CEA (ng/mL)": "4,5", "long_axis_mm": 21}
    scan = nodulesuite.analyze(*files, only="risk", models=[results], findings=findings)
    assert 0 < scan.rows[0]["features_probability"] < 1
    assert "features_imputed" not in scan.rows[0]
    assert all(text in scan.report for text in ("Probability that label is 1", "Clinical predictors of model", "4.5"))


def test_filtered_features_tell_a_tight_crop_from_a_whole_scan(chest):
    definition = Definition.of(NAMED_SETS["rules"])
    whole = cut(*chest, 1, margin=Margin(voxels=10))
    assert [definition.surroundings(one) for one in (whole, whole.with_margin(np.array([2, 2, 0])))] == [WHOLE, CROPPED]
    assert definition.depends_on_surroundings(["wavelet-LLH_firstorder_Mean"])
    assert not definition.depends_on_surroundings(["original_firstorder_Mean"])
