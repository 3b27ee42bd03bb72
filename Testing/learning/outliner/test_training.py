"""The outliner's cases, examples and command."""

from dataclasses import replace

import numpy as np
import pytest
from crops import make_crop, write_crops
from support import read_csv, read_json, run, write_csv

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.itk import write_image
from nodulesuite.imaging.volume import Volume, bounding_box
from nodulesuite.learning.outliner import judging
from nodulesuite.learning.outliner.cases import TEST, Case, read_cases, split
from nodulesuite.learning.outliner.deepening import deepened
from nodulesuite.learning.outliner.examples import Examples
from nodulesuite.learning.outliner.scanner import Scanner
from nodulesuite.learning.outliner.sources import CLEAR_MM, prepare
from nodulesuite.outlining.outliner import Cuts, open_outliner
from nodulesuite.outlining.view import View
from nodulesuite.progress import silent


def case_of(seed, *, slab=False):
    image, mask = make_crop(seed)
    box = bounding_box(mask.array_zyx)
    image = image.crop((box[0], slice(0, 48), slice(0, 48))) if slab else image
    return Case(f"P{seed}", "1", image, replace(mask, array_zyx=mask.array_zyx > 0).crop(box))


def test_no_patient_is_in_two_sets_and_the_order_of_rows_has_no_say():
    cases = [replace(case_of(n, slab=n >= 20), patient=f"P{n // 2}") for n in range(60)]
    patients = {name: {case.patient for case in part} for name, part in split(cases).items()}
    assert sum(map(len, patients.values())) == 30
    assert patients == {name: {case.patient for case in part} for name, part in split(cases[::-1]).items()}
    assert sum(case.is_enclosed for case in split(cases)[TEST]) == 8


def test_added_slices_continue_the_wall_and_the_vessel_but_not_the_nodule():
    case = case_of(0, slab=True)
    deep = deepened(case, np.random.default_rng(0))
    assert not case.is_enclosed
    assert replace(case, hu=deep).is_enclosed
    assert np.array_equal(deep.sampled_on(case.hu), case.hu.array_zyx)
    above = deep.array_zyx[int(deep.to_ijk(case.points_lps)[:, 2].max()) + 3]
    assert above[20:29, 20:29].max() < -600
    assert above[:, 43:].mean() > -50
    assert above[26:40, 6:20].max() > -50


def test_training_sees_what_use_does():
    image, centre = make_crop(0)[0], np.array([31.3, 27.1, 20.6])
    view = View(centre, 1.3, centre)
    scanner = Scanner(view, None, np.random.default_rng(0))
    assert np.allclose(scanner.planes(image, np.eye(4), beyond=-1000), view.of(image), atol=0.1)


def test_thick_slices_keep_a_nodules_volume():
    case = case_of(1)
    view = View(centre := case.points_lps.mean(axis=0), 0.7, centre)
    scanner = Scanner(view, 5.0, np.random.default_rng(0))
    shares = scanner.in_view(scanner.slices(scanner.planes(case.mask, np.eye(4), beyond=0)))
    assert shares.sum() * 0.7**3 == pytest.approx(len(case.points_lps), rel=0.03)


def test_each_target_lies_on_its_nodule_and_each_decoy_off_it():
    sources, random = prepare([case_of(n, slab=n % 2) for n in range(4)], silent), np.random.default_rng(0)
    examples = Examples(sources)
    drawn = [examples.nodule(random) for _ in range(60)]
    inside_hu = [np.average(one.channels[0], weights=one.target) * 400 - 600 for one in drawn]
    assert min(inside_hu) > -830
    assert np.median(inside_hu) > -300
    for site in (examples.decoy_site(random) for _ in range(60)):
        assert np.linalg.norm(site.source.case.points_lps - site.lps, axis=1).min() > CLEAR_MM


def test_the_figures_and_cuts_of_a_network_that_thresholds():
    def network(views):
        middle = views[:, 0, 13:19, 13:19, 13:19].mean(axis=(1, 2, 3))
        return 4 * (views[:, 0] - 0.45), 8 * (middle - 1)

    random = np.random.default_rng(0)
    pairs = [judging.off_centre_trials(case, case.hu, network, random) for case in map(case_of, range(3))]
    vessel = [judging.Trial.of(pairs[0][0].case, pairs[0][0].image, judging.click_at((18, 38, 21)), network)]
    cuts = judging.tuned_cuts(pairs, vessel)
    assert judging.figures(pairs, cuts)["mean_dice"] > 0.95
    assert vessel[0].outline(cuts) is None
    missed = judging.figures(pairs, Cuts(cuts.voxel, 100))
    assert (missed["mean_dice"], missed["share_not_found"], missed["median_volume_ratio"]) == (0, 1, None)


def test_the_command_writes_an_outliner_which_is_refused_if_it_has_not_learned(tmp_path):
    assert run("train-outliner", write_crops(tmp_path), "--steps", 2, "--about", "Balls.", "-o", tmp_path / "m") == 0
    assert read_json(tmp_path / "m" / "model.json")["card"]["Learned from"] == "4 nodules of 4 patients. Balls."
    with pytest.raises(InputError, match=r"not fit for use. Its mean Dice is"):
        open_outliner(tmp_path / "m")
    assert read_json(tmp_path / "m" / "metrics.json")["nodules"] == 3
    assert sorted(path.name for path in tmp_path.glob("m*")) == ["m"]


def test_too_few_patients_are_refused_before_training(tmp_path, capsys):
    assert run("train-outliner", write_crops(tmp_path, 2), "-o", tmp_path / "m") == 2
    assert "at least 8 patients" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("column", "spoil", "words"),
    [
        (
            "mask",
            lambda mask: replace(mask, array_zyx=mask.array_zyx * np.arange(48, dtype=np.uint8)),
            "several labels",
        ),
        ("mask", lambda mask: Volume(mask.array_zyx, mask.ijk_to_lps + np.eye(4, k=3) * 90), "lies outside"),
        ("image", lambda image: replace(image, array_zyx=image.array_zyx + 1024), "not in HU"),
        ("image", lambda image: Volume(image.array_zyx, image.ijk_to_lps @ np.diag([5, 5, 5, 1])), "upright crop"),
    ],
    ids=["labels", "elsewhere", "offset", "whole"],
)
def test_unfit_crops_are_refused(tmp_path, column, spoil, words):
    sheet = write_crops(tmp_path, 1)
    write_image(tmp_path / read_csv(sheet)[0][column], spoil(make_crop(0)[column == "mask"]), {})
    with pytest.raises(InputError, match=words):
        read_cases([sheet], silent)


def test_rows_with_one_mask_are_one_case_and_a_sheet_without_masks_holds_backgrounds(tmp_path):
    sheet = write_crops(tmp_path, 2)
    write_image(tmp_path / "narrow.nii.gz", make_crop(0)[0].crop(np.s_[0:32, 10:40, 10:40]), {})
    narrow = write_csv(tmp_path / "narrow.csv", [read_csv(sheet)[0] | {"image": "narrow.nii.gz"}])
    empty = write_csv(tmp_path / "empty.csv", [{"patient": "P9", "image": "1.nii.gz"}])
    cases = read_cases([narrow, sheet, empty], silent)
    assert [(case.hu.size_ijk[0], bool(case.finer), bool(case.mask)) for case in cases] == [
        (48, True, True),
        (48, False, True),
        (48, False, False),
    ]
