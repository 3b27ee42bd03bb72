"""The shipped outliner on the synthetic chest, and on the reserved scan."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from nodulesuite.errors import InputError
from nodulesuite.imaging.formats.reading import read_case
from nodulesuite.imaging.phantom import LESIONS, make_phantom
from nodulesuite.imaging.volume import Volume, Warp, affine, marked_ijk
from nodulesuite.methods.risk.analysis import SHIPPED_MODEL
from nodulesuite.outlining.click import MAX_LOOSENESS, Click, region_round
from nodulesuite.outlining.outliner import NETWORK_FILE, SHIPPED, NoNoduleError, open_outliner, outline_at
from nodulesuite.outlining.repeats import same_nodule

SOLID, PART_SOLID, GROUND_GLASS = (np.array(lesion.centre_lps, float) for lesion in LESIONS)


@pytest.fixture(scope="module")
def phantom():
    return make_phantom()


def at(point, **more):
    return Click(tuple(point), **more)


def points_of(mask):
    return mask.to_lps(marked_ijk(mask.array_zyx))


def voxels_of(mask):
    return set(map(tuple, points_of(mask).round(2)))


def dice(mask, labels, number):
    shared = np.sum(labels.nearest(points_of(mask)) == number)
    return 2 * shared / (mask.array_zyx.sum() + np.sum(labels.array_zyx == number))


def ball(diameter_mm, slice_mm):
    """A solid ball in noisy lung, blurred and cut into slices, with its centre at the origin."""
    fine = np.linalg.norm((np.indices((160, 100, 100)).T - (79.5, 49.5, 49.5)) * (0.5, 0.8, 0.8), axis=-1).T
    hu = ndimage.gaussian_filter(np.where(fine < diameter_mm / 2, 30.0, -850), 0.6)
    hu = hu.reshape(-1, int(slice_mm / 0.5), 100, 100).mean(axis=1)
    hu += np.random.default_rng(0).normal(0, 20, hu.shape)
    return Volume(hu, affine(np.diag([0.8, 0.8, slice_mm]), np.array([-39.6, -39.6, slice_mm / 2 - 40])))


@pytest.mark.parametrize("number", [1, 2, 3])
def test_each_type_is_outlined_alike_from_either_side(phantom, number):
    scan, labels = phantom
    lesion = LESIONS[number - 1]
    offset = np.array(lesion.radii_mm) * (0.6, 0.3, 0.3)
    one, other = (outline_at(scan, at(lesion.centre_lps + sign * offset)) for sign in (1, -1))
    assert dice(one, labels, number) > 0.7
    assert one.array_zyx.sum() == pytest.approx(other.array_zyx.sum(), rel=0.05)
    assert same_nodule(one, other)


@pytest.mark.parametrize(("diameter_mm", "slice_mm"), [(4, 1), (10, 2.5), (14, 5), (30, 1), (50, 2.5)])
def test_a_ball_gets_its_size_from_a_click_near_its_rim(diameter_mm, slice_mm):
    mask = outline_at(ball(diameter_mm, slice_mm), at((0.4 * diameter_mm, 0, 0)))
    volume_mm3 = mask.array_zyx.sum() * mask.spacing_mm.prod()
    assert (6 * volume_mm3 / np.pi) ** (1 / 3) == pytest.approx(diameter_mm, abs=max(1.2, slice_mm / 3), rel=0.05)


def test_an_organ_that_bulges_into_the_lung_is_no_free_mass():
    scan = ball(50, 2.5)
    dome = scan.array_zyx.copy()
    dome[:16] = 30
    with pytest.raises(NoNoduleError):
        outline_at(replace(scan, array_zyx=dome), at((0, 0, 10)))


def test_a_click_just_outside_finds_the_nodule(phantom):
    scan, labels = phantom
    assert dice(outline_at(scan, at(SOLID + np.array([6.2, 0, 0]))), labels, 1) > 0.7


@pytest.mark.parametrize("point", [(-130, 0, 0), (0, 0, 0), (0, 66, 0), (-148, -108, 0)], ids=str)
def test_wall_mediastinum_spine_and_air_are_no_nodules(phantom, point):
    with pytest.raises(NoNoduleError, match="No nodule found here"):
        outline_at(phantom[0], at(point))


def test_a_nodule_a_centimetre_away_is_not_the_one_clicked():
    with pytest.raises(NoNoduleError):
        outline_at(ball(6, 1), at((11, 0, 0)))


def test_the_outline_does_not_depend_on_how_the_scan_is_stored_or_cropped(phantom):
    scan, click = phantom[0], at(PART_SOLID + 2)
    expected = voxels_of(outline_at(scan, click))
    matrix = scan.ijk_to_lps[:, [2, 0, 1, 3]].copy()
    matrix[:, 3] += matrix[:, 0] * (len(scan.array_zyx) - 1)
    matrix[:, 0] *= -1
    assert voxels_of(outline_at(Volume(scan.array_zyx[::-1].transpose(1, 2, 0), matrix), click)) == expected
    assert voxels_of(outline_at(region_round(scan, click), click)) == expected


def test_voxels_without_a_number_are_refused_near_the_click_and_harmless_further_off():
    scan = ball(8, 1)
    hu = scan.array_zyx.copy()
    hu[:, :, :12], hu[:, :12] = np.nan, np.inf
    assert voxels_of(outline_at(replace(scan, array_zyx=hu), at((1, 0, 0)))) == voxels_of(
        outline_at(scan, at((1, 0, 0)))
    )
    hu[40, 50, 60] = np.nan
    with pytest.raises(InputError, match="NaN"):
        outline_at(replace(scan, array_zyx=hu), at((1, 0, 0)))


def test_under_a_transform_the_mask_stays_on_the_scans_grid(phantom):
    scan, shift = phantom[0], np.array([30.0, -20, 55])
    warped = replace(scan, warp=Warp(lambda lps: lps + shift, lambda lps: lps - shift))
    plain, mask = outline_at(scan, at(SOLID)), outline_at(warped, at(SOLID + shift))
    assert np.array_equal(mask.array_zyx, plain.array_zyx)
    assert np.allclose(mask.ijk_to_lps, plain.ijk_to_lps)
    assert mask.warp is warped.warp


def test_every_step_looser_holds_the_one_before_and_is_larger(phantom):
    steps = [
        voxels_of(outline_at(phantom[0], at(SOLID, looseness=step)))
        for step in (-MAX_LOOSENESS, -1, 0, 1, MAX_LOOSENESS)
    ]
    assert steps[0] < steps[1] < steps[2] < steps[3] < steps[4]
    assert len(steps[3]) / len(steps[2]) == pytest.approx(1.2, abs=0.03)
    assert len(steps[4]) / len(steps[2]) == pytest.approx(1.2**MAX_LOOSENESS, rel=0.1)


@pytest.mark.parametrize("centre", [GROUND_GLASS, np.array([-130.0, 0, 0])], ids=["faint", "unseen"])
def test_a_drawn_diameter_always_gives_an_outline_of_about_that_length(phantom, centre):
    half = np.array([4.8, 0, 0])
    points = points_of(outline_at(phantom[0], at(centre - half, to_lps=tuple(centre + half))))
    assert np.linalg.norm(points.mean(axis=0) - centre) < 2.5
    assert np.ptp(points, axis=0).max() + 0.8 == pytest.approx(9.6, abs=3)


def test_a_point_outside_is_refused_with_a_hint_only_if_it_fits_as_ras(phantom):
    left_half = phantom[0].crop(np.s_[0:90, 0:280, 200:380])
    with pytest.raises(InputError, match=r"outside the scan.*fit as RAS.*\(72.0, 22.0, 4.0\)"):
        outline_at(left_half, at((-72, -22, 4)))
    with pytest.raises(InputError, match=r"outside the scan.*not in voxels"):
        outline_at(left_half, at((72, 22, 400)))


@pytest.mark.parametrize(
    ("spoil", "click", "words"),
    [
        (lambda scan: replace(scan, array_zyx=scan.array_zyx + 1024), at(SOLID), "not in HU"),
        (lambda scan: Volume(scan.array_zyx[::7], scan.ijk_to_lps @ np.diag([1, 1, 7, 1])), at(SOLID), "7 mm apart"),
        (lambda scan: scan, at((np.nan, 0, 0)), "finite"),
        (lambda scan: scan, at(SOLID, to_lps=tuple(SOLID + 0.2)), "from one edge"),
        (lambda scan: scan, at(SOLID, looseness=MAX_LOOSENESS + 1), "steps"),
    ],
    ids=["offset", "thick", "nan", "short", "loose"],
)
def test_what_cannot_be_outlined_is_refused_for_its_own_reason(phantom, spoil, click, words):
    with pytest.raises(InputError, match=words):
        outline_at(spoil(phantom[0]), click)


def test_the_shipped_outliner_is_small_and_no_other_model_passes_for_one():
    assert (SHIPPED / NETWORK_FILE).stat().st_size < 6e6
    with pytest.raises(InputError, match="not an outliner"):
        open_outliner(SHIPPED_MODEL)


def test_the_nodules_of_a_whole_scan_are_found_apart(data):
    case = read_case(data / "lidc-0012" / "ct.nii.gz", data / "lidc-0012" / "nodules.nii.gz")
    masks = [outline_at(case.scan, at(points_of(drawn.mask).mean(axis=0))) for drawn in case.outlines]
    assert [[same_nodule(mask, drawn.mask) for drawn in case.outlines] for mask in masks] == np.eye(8).tolist()
