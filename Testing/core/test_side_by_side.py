"""Several models of one kind in one run. The oracle is a run with each model alone."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from scipy.special import expit
from support import THREE_NODULES, make_scan, read_csv, read_json, run, save, write_csv

import nodulesuite
from nodulesuite.api.settings import Settings, analyses_of
from nodulesuite.core.analysis import Analysis, Failure, Outcome, ScanOutcome, fields_of
from nodulesuite.core.display import probability
from nodulesuite.core.folder import Model, save_model
from nodulesuite.core.method import Method
from nodulesuite.core.naming import Naming
from nodulesuite.core.scope import Scope
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import YES_NO, parse_findings
from nodulesuite.methods.features.model import Equation, FeatureModel
from nodulesuite.methods.features.predictors import Coding, Predictor
from nodulesuite.methods.registry import registered
from nodulesuite.methods.rules.analysis import RulesAnalysis
from nodulesuite.methods.rules.predictors import encode
from nodulesuite.outlining import outliner
from nodulesuite.radiomics.names import FEATURE_NAME
from nodulesuite.reports.document import Heading, Table, Together
from nodulesuite.running.provenance import named_runs

STORED = Path(__file__).parent / "version1"
SHIPPED = {"risk": "LIDC_suspicion_score_", "rules": "Published_fused_rules_"}


def model(folder, kind, name, change=lambda fields: None):
    """A copy of a stored model, with another name."""
    place = shutil.copytree(STORED / kind, folder / f"model{len(list(folder.glob('model*')))}")
    fields = read_json(place / "model.json") | {"name": name}
    change(fields)
    (place / "model.json").write_text(json.dumps(fields))
    return place


def with_intercept(value):
    return lambda fields: fields["parameters"].update(intercept=value)


def wider_habitats(fields):
    fields["preprocessing"]["radius_mm"] = 2.5
    fields["card"]["Not fit for use"] = "It is a test."


def other_slices(fields):
    fields["parameters"]["calibration"]["intercept"] = 1.0
    fields["scope"]["long_axis_below_mm"] = 10


def analyses_with(*models, only="rules"):
    return Settings.of(only, models).analyses()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return save(tmp_path_factory.mktemp("scan"), *make_scan(THREE_NODULES[:2]))


@pytest.fixture(scope="module")
def runs(tmp_path_factory, files):
    """One set of models alone, another alone, and both together."""
    folder = tmp_path_factory.mktemp("models")
    first = [model(folder, kind, "mine") for kind in ("risk", "rules", "habitat", "slicegraph")]
    second = ["risk", "rules", model(folder, "habitat", "other", wider_habitats)]
    second.append(model(folder, "slicegraph", "other", other_slices))
    return [
        nodulesuite.analyze(*files, models=models, findings={"scanner": "A"}, attention_map=True)
        for models in (first, second, [*second, *first])
    ]


def pairs(runs):
    """Each model's naming in the joint run, with the results that it gave alone."""
    first, second, both = runs
    return [(naming, first if naming.name == "mine" else second) for naming, _ in named_runs(both.run)]


def test_each_value_and_map_is_what_its_model_gives_alone(runs):
    first, second, both = runs
    expected = {f"mine_{kind}" for kind in ("risk", "rules", "habitat", "slicegraph")}
    expected |= {"other_habitat", "other_slicegraph", *(prefix + kind for kind, prefix in SHIPPED.items())}
    assert set(both.run["models"]) == expected
    for naming, alone in pairs(runs):
        for own, column in naming.columns.items():
            assert own not in both.columns
            if both.columns[column].is_map:
                ours, theirs = (
                    [one.get(name) for one in results.maps] for results, name in ((both, column), (alone, own))
                )
                assert [one and (one.GetSize(), list(one)) for one in ours] == [
                    one and (one.GetSize(), list(one)) for one in theirs
                ]
            else:
                assert [row[column] for row in both.rows] == [row[own] for row in alone.rows], column
    renamed = {own for naming, _ in pairs(runs) for own in naming.columns}
    for column in first.columns.keys() - renamed - {"message"}:
        assert [row[column] for row in both.rows] == [row[column] for row in first.rows]
    for column in ("risk_score", "habitat1_fraction", "label_probability"):
        assert None not in (first.rows[0][column], second.rows[0][column])
        assert first.rows[0][column] != second.rows[0][column]


def test_scope_and_unfitness_are_each_models_own(runs):
    small, large = runs[2].rows
    assert large["other_label_probability"] is None
    assert large["mine_label_probability"] is not None
    assert "Slicegraph model 'other': The probability of label withheld" in large["message"]
    assert "Slicegraph model 'mine': The probability of label withheld" not in large["message"]
    assert (small["other_habitat_class"], small["mine_habitat_class"]) == (None, runs[0].rows[0]["habitat_class"])
    assert "The habitat model 'other' is not fit for use" in small["message"]
    assert "Risk model 'mine' has the columns that begin with mine_" in repr(runs[2])


def test_the_report_shows_each_score_under_its_model(runs):
    both = runs[2]
    parts = {
        block.blocks[0].text: block.blocks[1:]
        for block in both.printable.document.blocks
        if isinstance(block, Together) and isinstance(block.blocks[0], Heading)
    }
    for naming, alone in pairs(runs):
        if naming.kind == "risk":
            for row in alone.rows:
                (card,) = (one for one in parts[f"{naming.title}: Nodule {row['nodule']}"] if isinstance(one, Table))
                assert card.rows[0][0] == alone.run["models"]["risk"]["title"]
                assert card.rows[0][1] == f"{probability(row['risk_score'])}, {row['risk_level']}"
        for heading, *cells in zip(alone.preview.header, *alone.preview.rows, strict=True):
            if heading in [alone.columns[own].title for own in naming.columns]:
                position = both.preview.header.index(f"{naming.name}: {heading}")
                assert [row[position] for row in both.preview.rows] == cells
    for text in ("Rules that fired", "Axial habitats</figcaption>"):
        assert both.report.count(text) == runs[0].report.count(text) + runs[1].report.count(text) > 0
    assert both.findings_text == runs[0].findings_text


def test_one_model_of_a_kind_has_no_name_however_often_it_is_given(tmp_path, caplog):
    mine = model(tmp_path, "rules", "mine")
    analyses = analyses_with(mine, mine / "model.json", shutil.copytree(mine, tmp_path / "copy"))
    assert list(analyses) == ["rules"]
    assert analyses["rules"].named_columns[0].name == "rule_score_low"
    assert caplog.text.count("applied once") == 2
    assert analyses_with("rules")["rules"].identity == analyses_with()["rules"].identity


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ('My "best", v2', "My_best_v2_"),
        ("=SUM(A1)", "SUM_A1_"),
        ("-luna25-model", "luna25-model_"),
        ("Gro\u0308\u00dfe 模型", "Größe_模型_"),
        ("../\n", "model_"),
        ("only glcm", "only-glcm_"),
        ("x" * 300, "x" * 40 + "_"),
    ],
)
def test_any_name_gives_plain_columns(tmp_path, name, prefix):
    analysis = analyses_with(model(tmp_path, "rules", name), "rules")[f"{prefix}rules"]
    assert analysis.named_columns[0].name == f"{prefix}rule_score_low"
    assert not FEATURE_NAME.fullmatch(analysis.named_columns[0].name)


@pytest.mark.parametrize("names", [("m", "m"), ("m", "M"), ("a b", "a-b"), ("", "?")])
def test_namesakes_are_told_apart_whatever_their_order(tmp_path, names):
    models = [model(tmp_path, "rules", name, with_intercept(n)) for n, name in enumerate(names)]
    forwards, backwards = (
        [(key, one.naming.name, one.folder.path) for key, one in analyses_with(*order).items()]
        for order in (models, models[::-1])
    )
    assert forwards == backwards
    assert len({key.casefold() for key, _, _ in forwards}) == len({name.casefold() for _, name, _ in forwards}) == 2


def test_names_that_would_give_one_column_are_refused(tmp_path):
    first = model(tmp_path, "slicegraph", "a", lambda fields: fields.update(label="b_label"))
    with pytest.raises(InputError, match="'a_b_label_probability', which is taken"):
        analyses_with(first, model(tmp_path, "slicegraph", "a b"), only="risk")


def test_two_outliners_are_refused(tmp_path):
    shipped = Path(outliner.__file__).with_name("lidc")
    with pytest.raises(InputError, match="both outliner models"):
        analyses_with(shipped, shutil.copytree(shipped, tmp_path / "other"))


def test_each_model_reads_a_finding_in_its_own_way(tmp_path):
    def asking(choices):
        return lambda fields: fields["parameters"].update(findings={"smoking": {"choices": choices}})

    analyses = analyses_with(
        model(tmp_path, "rules", "smoker", asking(["yes", "no"])), model(tmp_path, "rules", "packs", asking([]))
    )
    findings = parse_findings({"smoking": "1"}, fields_of(analyses))
    assert [encode(one.findings, findings) for one in analyses.values()] == [{"smoking": 1.0}] * 2
    assert parse_findings({"smoking": "n/a"}, fields_of(analyses)) == {}
    with pytest.raises(InputError, match="For the model 'smoker', smoking is '20'"):
        parse_findings({"smoking": "20"}, fields_of(analyses))


def test_clinical_models_that_code_a_finding_differently_each_give_their_own_equation(tmp_path, files):
    def clinical(name, coding, weight):
        head = Equation(intercept=-1.0, weights=[weight])
        parameters = FeatureModel(clinical=[coding], features=[], score=None, head=head).to_json()
        parameters["classifier"] = "logistic"
        thresholds = {"youden": 0.5, "sensitivity_90": 0.2}
        return save_model(
            tmp_path / name, Model("features", name, "label", ["0", "1"], {}, Scope(), {}, parameters, thresholds), {}
        ).path

    smoking = Predictor(name="smoking", title="Smoking", source="finding")
    ever = Coding(predictor=replace(smoking, choices=YES_NO), usual="no", seen=("no", "yes"))
    models = [clinical("smoker", ever, 2.0), clinical("packs", Coding(predictor=smoking, usual=1, high=3), 0.5)]
    results = nodulesuite.analyze(*files, only="risk", models=models, findings={"smoking": 1}, segments=1)
    (row,), (result,) = results.rows, results.analysed.nodules
    for name, log_odds, called in (("smoker", 1.0, "1"), ("packs", -0.5, "0")):
        assert row[f"{name}_features_probability"] == pytest.approx(expit(log_odds))
        assert row[f"{name}_features_class"] == called
        analysis = analyses_with(*models, only="risk")[f"{name}_features"]
        assert analysis.probabilities(analysis.naming.own_row(result.row))[1] == pytest.approx(expit(log_odds))
        assert f"Clinical predictors of {name}" in results.report
    assert row["risk_score"] is not None


def test_a_method_that_reads_a_renamed_column_is_not_given_a_blank(tmp_path):
    class Reader(Analysis):
        reads = ("rule_score_low",)

    with registered(Method(name="reader", title="", module="rules", analysis=Reader)):
        assert "reader" in analyses_with(STORED / "rules")
        with pytest.raises(InputError, match="'rule_score_low', which several models give"):
            analyses_with(STORED / "rules", "rules")


def test_the_analyses_of_several_modules_keep_every_model():
    analyses = analyses_of([Settings.of("rules", [STORED / "rules", "rules"]), Settings.of("habitat")])
    assert list(analyses) == ["habitat", "timeline", "Published_fused_rules_rules", "rules_rules"]


def test_a_models_own_row_has_its_unlisted_cells_and_no_others():
    solid, other = (Naming("kind", name, f"{name}_", {"score": f"{name}_score"}) for name in ("solid", "other"))
    row = {"volume_mm3": 90, "solid_volume_mm3": 40, "score": "the user's"}
    row |= solid.renamed({"score": 1, "unlisted": 2}) | other.renamed({"score": 3, "unlisted": 4})
    names = ("volume_mm3", "score", "unlisted")
    assert [[one.own_row(row)[name] for name in names] for one in (solid, other)] == [[90, 1, 2], [90, 3, 4]]


def test_a_failure_names_its_model_and_spares_the_other(tmp_path, files, monkeypatch):
    def failing(self, scan, wanted):
        found = (
            Failure("It broke.") if self.folder.is_shipped else Outcome({"rule_score_low": 1.5, "rule_score_high": 2.0})
        )
        return ScanOutcome(dict.fromkeys(wanted, found))

    monkeypatch.setattr(RulesAnalysis, "run", failing)
    row = nodulesuite.analyze(*files, only="rules", models=[model(tmp_path, "rules", "mine"), "rules"]).rows[0]
    assert row["message"] == "Rules model 'Published fused rules': It broke."
    assert (row["mine_rule_score_low"], row["Published_fused_rules_rule_score_low"]) == (1.5, None)


def test_a_batch_follows_each_model_over_time_and_resumes_in_any_order(tmp_path, runs, files, capsys):
    scans = [files, save(tmp_path, *make_scan(THREE_NODULES[:2], seed=1))]
    same = {"patient": "P", "nodule": "A", "segment": 1, "scanner": "A", "earlier_nodule": "A", "habitat_class": "x"}
    rows = [{"image": ct, "mask": mask, "date": f"202{n}-01-01", **same} for n, (ct, mask) in enumerate(scans)]
    rows[0]["earlier_nodule"] = ""
    out, cohort = tmp_path / "out", write_csv(tmp_path / "cohort.csv", rows)
    mine, other = model(tmp_path, "habitat", "my original"), model(tmp_path, "habitat", "other", wider_habitats)

    def batch(*models):
        words = [word for one in models for word in ("--model", one)]
        assert run("batch", cohort, "-o", out, "--only", "habitat", "--jobs", 1, *words) == 0
        return (out / "nodules.csv").read_bytes(), capsys.readouterr().err

    table, _ = batch(mine, other)
    row = read_csv(out / "nodules.csv")[0]
    assert row["habitat_class (sheet)"] == "x"
    sections = (out / "report.html").read_text(encoding="utf-8").split("<h2>")
    for name, prefix, alone in (("my original", "my_original_", runs[0]), ("other", "other_", runs[1])):
        expected = alone.rows[0]
        assert float(row[f"{prefix}habitat_probability_1"]) == expected["habitat_probability_1"]
        assert (out / row[f"{prefix}habitat_map"]).is_file()
        (section,) = (one for one in sections if one.startswith(f"{name}: Habitats over time"))
        assert ", ".join(f"{expected[f'habitat{n}_fraction']:.0%}" for n in (1, 2, 3, 4)) in section
        assert f"<td>{expected['habitat_probability_1']:.2f}</td>" in section
    again, said = batch(other, mine)
    assert again == table
    assert "2 of 2 scans are already done" in said
