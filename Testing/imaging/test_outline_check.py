import numpy as np
import pytest
from scipy import ndimage
from support import analyze, cut, make_scan, with_voxels

from nodulesuite.imaging import variations
from nodulesuite.imaging.measurements import measure, outline_advice
from nodulesuite.imaging.tissue import plausible_outlines, trimmed

SPACING = (0.8, 0.8, 1.25)
Z, Y, X = (
    (index - centre) * step
    for index, centre, step in zip(np.indices((38, 62, 66)), (19, 31, 33), SPACING[::-1], strict=True)
)
RADIUS = np.sqrt(X**2 + Y**2 + Z**2)
NODULE, WALL, VESSEL = RADIUS <= 6, X > 4, np.hypot(X - 0.4 * Z, Y) <= 2.5
BENT = np.hypot(X - np.abs(Y), 1.4 * Z) <= 3


def scene(outline, *parts, seed=0):
    """Lung that holds each (region, HU) of `parts`, and one outline on it."""
    scan, labels = make_scan([], seed=seed)
    added = np.zeros(RADIUS.shape)
    for region, hu in parts:
        added[region] = hu + 850
    hu = np.rint(scan.array_zyx + ndimage.gaussian_filter(added, 0.7)).astype(np.int16)
    return with_voxels(scan, hu), with_voxels(labels, outline.astype(np.uint8))


SOUND = {
    "solid": (NODULE, (NODULE, 30)),
    "calcified": (NODULE, (NODULE, 30), (RADIUS <= 3, 900)),
    "faint ground glass": (NODULE, (NODULE, -720)),
    "part-solid": (RADIUS <= 9, (RADIUS <= 9, -620), (RADIUS <= 3.5, 20)),
    "cavitary": (RADIUS <= 10, (RADIUS <= 10, 20), (RADIUS <= 7.5, -950)),
    "on the pleura": (NODULE & ~WALL, (NODULE, 30), (WALL, 40)),
    "ground glass on the pleura": (NODULE & ~WALL, (NODULE, -620), (WALL, 40)),
    "on a vessel": (NODULE, (NODULE, 30), (np.hypot(X, Y) <= 1.2, 30)),
    "a pixel generous": (RADIUS <= 6.8, (NODULE, 30)),
}
FAULTY = {
    "a large brush": ("too wide", RADIUS <= 9, (NODULE, 30)),
    "one slice": ("incomplete", NODULE & (Z == 0), (NODULE, 30)),
    "a dab inside": ("incomplete", RADIUS <= 2, (NODULE, 30)),
    "the lower slices": ("incomplete", NODULE & (Z <= 0), (NODULE, 30), (WALL, 40)),
    "half": ("incomplete", NODULE & (X < 0), (NODULE, 30)),
    "fat": ("no lung lesion", np.hypot(X - 14, np.hypot(Y, Z)) <= 5, (WALL, -100)),
    "aorta": ("no lung lesion", NODULE, (np.hypot(X, Y) <= 16, 200)),
    "a piece of vessel": ("no lung lesion", VESSEL & (RADIUS <= 5), (VESSEL, 40)),
    "a long piece of a bent vessel": ("no lung lesion", BENT & (RADIUS <= 11), (BENT, 150)),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", SOUND)
def test_a_well_outlined_lesion_passes(name, seed):
    nodule = cut(*scene(*SOUND[name], seed=seed))
    assert (measure(nodule).outline_check, outline_advice(nodule)) == ("ok", "")


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_outline_is_measured_but_gets_no_score_type_or_probability(name, tmp_path):
    finding, outline, *parts = FAULTY[name]
    (tmp_path / "findings.csv").write_text("segment,age\n1,60\n")
    status, (row,) = analyze(tmp_path, *scene(outline, *parts), "--findings", tmp_path / "findings.csv")
    assert (status, row["outline_check"]) == (0, finding)
    assert float(row["volume_mm3"]) == pytest.approx(outline.sum() * np.prod(SPACING), rel=1e-4)
    withheld = [column for column in row if "score" in column or "probability" in column]
    assert {row[column] for column in [*withheld, "risk_level", "nodule_type", "rules_fired"]} == {""}
    assert all(row[f"{model}_scope"].startswith("outside") for model in ("risk", "rules", "brock"))
    assert row["message"].startswith(outline_advice(cut(*scene(outline, *parts)))[:30])


def test_a_generous_outline_changes_neither_the_type_nor_much_of_the_lesion():
    nodule = cut(*scene(RADIUS <= 3, (RADIUS <= 3, -100)))
    wider = variations.widened(nodule, 1, across_slices=False)
    assert (measure(wider).nodule_type, wider.volume_mm3 / nodule.volume_mm3 > 1.5) == ("solid", True)
    assert trimmed(wider).volume_mm3 == pytest.approx(trimmed(nodule).volume_mm3, rel=0.25)


def test_the_plausible_outlines_of_a_generous_one_reach_down_to_the_lesion():
    nodule = cut(*scene(RADIUS <= 14, (RADIUS <= 12, 30)))
    wider, narrower = (other.volume_mm3 for other in plausible_outlines(nodule))
    assert narrower < 1.1 * (4 / 3 * np.pi * 12**3) < nodule.volume_mm3 < wider


@pytest.mark.parametrize(("stated", "expected"), [(None, "voxel spacing"), (1, "voxel spacing"), (2, "stated")])
def test_a_thickness_is_called_stated_only_if_it_is_the_one_used(chest, stated, expected):
    assert measure(cut(*chest, 2, {"slice_mm": stated} if stated else {})).slice_mm_source == expected


def test_trimming_keeps_a_cavity_and_a_faint_lesion():
    for name in ("cavitary", "faint ground glass"):
        nodule = cut(*scene(*SOUND[name]))
        assert trimmed(nodule).volume_mm3 > 0.8 * nodule.volume_mm3
