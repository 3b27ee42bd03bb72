import numpy as np
import onnx
import pytest
from support import analyze, cut, make_scan, outcomes_of, read_csv, run, with_voxels

from nodulesuite.core import runtime
from nodulesuite.core.folder import open_model
from nodulesuite.imaging import variations
from nodulesuite.imaging.cutting import cut_nodule
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.nodule import Margin
from nodulesuite.imaging.tissue import plausible_outlines
from nodulesuite.methods.risk.analysis import SHIPPED_MODEL, RiskAnalysis
from nodulesuite.methods.risk.inputs import PAPER_PATCH_ZYX, Preprocessing
from nodulesuite.methods.risk.levels import SHARE_CUTS, span_of


def scored(nodules, **options):
    return outcomes_of(RiskAnalysis(folder=open_model(SHIPPED_MODEL), **options), nodules)


def test_the_weights_are_small_portable_and_name_nobody():
    files = list(SHIPPED_MODEL.iterdir())
    assert sum(file.stat().st_size for file in files) <= 12_000_000
    for file in files:
        assert b"LIDC-IDRI-0" not in file.read_bytes()
        assert b"site-packages" not in file.read_bytes()
    for file in SHIPPED_MODEL.glob("*.onnx"):
        model = onnx.load(file)
        assert (model.ir_version, [entry.version for entry in model.opset_import]) == (10, [18])


def test_a_score_is_the_same_from_tight_crops_as_from_the_whole_scan(data, tmp_path):
    case = data / "lidc-0012"
    assert run("analyze", case / "ct.nii.gz", case / "nodules.nii.gz", "-o", tmp_path / "scan", "--only", "risk") == 0
    assert run("batch", case / "crops" / "cohort.csv", "-o", tmp_path / "crops", "--only", "risk") == 0
    whole, crops = (read_csv(tmp_path / name / "nodules.csv") for name in ("scan", "crops"))
    assert len(whole) == 8
    for column in ("risk_score", "risk_score_alone", "risk_score_low", "risk_score_high"):
        assert [float(row[column]) for row in crops] == pytest.approx([float(row[column]) for row in whole], abs=1e-5)


def test_neighbours_count_but_their_order_does_not(chest):
    nodules = [cut(*chest, label) for label in (1, 2, 3)]
    forward, backward, (single,) = scored(nodules), scored(nodules[::-1]), scored(nodules[:1])
    assert [one.values["risk_score"] for one in forward] == pytest.approx(
        [one.values["risk_score"] for one in backward][::-1], abs=1e-5
    )
    assert forward[0].values["risk_score_alone"] == single.values["risk_score"] != forward[0].values["risk_score"]
    assert sorted(part[0] for part in forward[0].values["risk_neighbours"].split("; ")) == ["2", "3"]


def test_a_networks_file_is_loaded_once_and_only_so_many_are_kept(chest, monkeypatch):
    start, started, nodule = runtime._start, [], cut(*chest, 2)
    monkeypatch.setattr(runtime, "_sessions", {})
    monkeypatch.setattr(runtime, "_start", lambda folder, name: started.append(name) or start(folder, name))
    assert scored([nodule]) == scored([nodule])
    assert started == ["image.onnx", "graph.onnx"]
    monkeypatch.setattr(runtime, "MOST_SESSIONS", 1)
    RiskAnalysis(folder=open_model(SHIPPED_MODEL)).try_model()
    assert len(runtime._sessions) == 1


def test_choosing_a_segment_or_adding_a_faulty_one_changes_no_score(tmp_path, chest):
    scan, labels = chest
    _, plain = analyze(tmp_path, scan, labels, "--only", "risk")
    _, (chosen,) = analyze(tmp_path, scan, labels, "--only", "risk", "--segment", "Segment_2")
    speckled = labels.array_zyx.copy()
    speckled[3, 3, 3] = 9
    status, rows = analyze(tmp_path, scan, with_voxels(labels, speckled), "--only", "risk")
    assert (chosen["nodule"], chosen["risk_score"]) == ("2", plain[1]["risk_score"])
    assert (status, rows[3]["status"]) == (1, "failed")
    assert [row["risk_score"] for row in rows[:3]] == [row["risk_score"] for row in plain]


def test_on_slices_far_thicker_than_it_has_seen_the_score_is_withheld():
    nodule = cut(*make_scan(spacing=(0.8, 0.8, 5)), 2)
    (withheld,), (asked,) = scored([nodule]), scored([nodule], ignore_scope=True)
    assert "risk_score" not in withheld.values
    assert "5 mm slices, over 3 mm" in withheld.notes[0]
    assert 0 < asked.values["risk_score"] < 1


def test_shap_values_add_up_to_the_score_in_the_table():
    scan, labels = make_scan([((10, 12 + 18 * (n // 4), 10 + 14 * (n % 4)), 3 + n / 5, -100) for n in range(8)])
    nodules = [cut(scan, labels, label) for label in range(1, 9)]
    (outcome,) = outcomes_of(RiskAnalysis(folder=open_model(SHIPPED_MODEL), explain=True), nodules, [nodules[7]])
    explained = outcome.details["explanation"]
    assert len(explained["values"]) == 56
    assert explained["base"] + sum(explained["values"].values()) == pytest.approx(
        outcome.values["risk_score"], abs=1e-4
    )


def test_the_papers_patch_is_centred_on_the_nodule_and_padded_with_air(chest):
    preprocessing = Preprocessing(field="patch", patch_zyx=PAPER_PATCH_ZYX)
    patch, _ = preprocessing.prepare(cut(*chest, 2, margin=preprocessing.margin))
    assert patch.shape == (64, 128, 128)
    assert np.argwhere(patch > -100).mean(axis=0) == pytest.approx(np.array(PAPER_PATCH_ZYX) / 2 - 0.5, abs=0.6)
    assert set(patch[0].ravel()) == {-1000}
    assert np.median(patch[32, 40:50, 40:50]) == pytest.approx(-850, abs=20)


@pytest.mark.parametrize(
    ("low", "high", "level"),
    [(0.1, 0.249, "low"), (0.1, 0.25, "low to intermediate"), (0.2, 0.5, "low to high"), (0.5, 0.9, "high")],
)
def test_a_range_that_crosses_a_cut_has_no_single_level(low, high, level):
    assert span_of(low, high, SHARE_CUTS) == level


def test_the_range_holds_the_scores_of_plausible_outlines_and_decides_the_level(chest):
    for nodule in (cut(*chest, label) for label in (1, 2, 3)):
        values = scored([nodule])[0].values
        others = [scored([other], ignore_scope=True)[0].values for other in plausible_outlines(nodule)]
        scores = [one["risk_score"] for one in (values, *others)]
        assert (values["risk_score_low"], values["risk_score_high"]) == pytest.approx((min(scores), max(scores)))
        assert values["risk_level"] == span_of(min(scores), max(scores), (0.25, 0.5))


def test_a_faulty_outline_moves_no_other_score(chest):
    scan, labels = chest
    wide = variations.widened(cut(scan, labels, 1), 4, across_slices=True)
    withheld, beside = scored([wide, cut(scan, labels, 2)])
    assert withheld.values == {"risk_scope": "outside: the outline is too wide"}
    assert beside.values == scored([cut(scan, labels, 2)])[0].values


def test_a_thickness_from_voxel_spacing_is_unconfirmed(chest):
    guessed, stated = (scored([cut(*chest, 2, findings)])[0] for findings in ({}, {"slice_mm": 1.25}))
    assert guessed.values["risk_scope"] == "inside, unconfirmed: slice thickness"
    assert stated.values["risk_scope"] == "inside"


@pytest.fixture(scope="module")
def unseen(data):
    """Nodules of three patients that the model never learned from, on whole slices."""
    files = [("lidc-0012", "ct.nii.gz", "nodules.nii.gz"), ("lidc-0001", "CT", "SEG"), ("r01-001", "CT", "RTSTRUCT")]
    cases = {name: read_case(data / name / image, data / name / mask) for name, image, mask in files}
    return {
        (name, outline.name if name == "lidc-0012" else number): cut_nodule(case.scan, outline, Margin(mm=12))
        for name, case in cases.items()
        for number, outline in enumerate(case.outlines)
    }


def test_a_generous_outline_or_a_soft_kernel_hardly_moves_a_real_nodules_score(unseen):
    changes = []
    for nodule in unseen.values():
        drawn = scored([nodule])[0].values["risk_score"]
        others = [variations.widened(nodule, mm, across_slices=True) for mm in (1, 2)]
        for other in (*others, variations.blurred(nodule, 1)):
            score = scored([other], ignore_scope=True)[0].values["risk_score"]
            assert not (drawn >= 0.5 and score < 0.25)
            changes.append(abs(score - drawn))
    assert np.quantile(changes, 0.9) < 0.15


def test_a_brush_one_slice_or_a_dab_gives_a_suspicious_nodule_no_low_score(unseen):
    nodule, cancer = unseen["lidc-0012", "4"], unseen["r01-001", 0]

    def brushed(one, diameter):
        return variations.ball(one, diameter / 2 - np.cbrt(3 * one.volume_mm3 / 4 / np.pi))

    areas = nodule.mask_zyx.sum(axis=(1, 2), keepdims=True)
    one_slice = variations.with_outline(nodule, nodule.mask_zyx & (areas == areas.max()))
    spoiled = [brushed(nodule, 16), one_slice, brushed(cancer, 3.7)]
    assert [scored([one])[0].values for one in spoiled] == [
        {"risk_scope": f"outside: the outline is {fault}"} for fault in ("too wide", "incomplete", "incomplete")
    ]
    drawn, generous = (scored([one])[0].values["risk_score"] for one in (nodule, brushed(nodule, 14)))
    assert generous == pytest.approx(drawn, abs=0.15)
