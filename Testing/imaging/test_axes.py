import numpy as np
import pytest
from ct_phantoms import Lesion, Scanner, ball, scanned
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import pdist, squareform
from shapes import nodule_of

from nodulesuite.imaging.axes import PLANES, axes_in
from nodulesuite.imaging.measurements import measure


@pytest.mark.parametrize("slice_mm", [0.625, 1.25, 2.5])
@pytest.mark.parametrize("diameters_mm", [(6, 6, 6), (9, 7, 7), (20, 14, 15)])
def test_a_phantom_has_its_own_mean_diameter_and_volume(diameters_mm, slice_mm):
    lesion = Lesion(diameters_mm)
    found = measure(scanned(lesion, Scanner(slice_mm=slice_mm)))
    assert found.mean_diameter_mm == pytest.approx(np.mean(diameters_mm[:2]), abs=0.6)
    assert found.mean_diameter_mm == (found.long_axis_mm + found.short_axis_mm) / 2
    assert found.volume_mm3 == pytest.approx(lesion.volume_mm3, rel=0.1)


@pytest.mark.parametrize(("diameters_mm", "plane"), [((8, 5, 14), "coronal"), ((5, 8, 14), "sagittal")])
def test_an_upright_nodule_is_measured_where_it_is_largest(diameters_mm, plane):
    found = measure(scanned(Lesion(diameters_mm)))
    assert (found.diameter_plane, found.mean_diameter_mm) == (plane, pytest.approx(11, abs=0.8))
    assert found.long_axis_mm == pytest.approx(8, abs=0.7)


@pytest.mark.parametrize("seed", range(6))
def test_thick_slices_do_not_make_a_ball_upright(seed):
    assert measure(scanned(ball(8), Scanner(slice_mm=5), seed)).diameter_plane == "axial"


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10_000), st.sampled_from(list(PLANES)))
def test_the_drawn_axes_have_the_measured_lengths_and_cross_at_right_angles_in_their_plane(seed, plane):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((9, 14, 17)), 2)
    mask = nodule_of(noise, noise > np.percentile(noise, 80), (0.6, 0.8, 2.0)).mask
    axes = axes_in(mask, plane)
    along, across = (np.diff(ends, axis=0)[0] for ends in (axes.long_lps, axes.short_lps))
    assert np.linalg.norm([along, across], axis=1) == pytest.approx([axes.long_mm, axes.short_mm])
    assert along @ across == pytest.approx(0, abs=1e-4)
    assert np.ptp(np.vstack([axes.long_lps, axes.short_lps])[:, PLANES[plane][2]]) == pytest.approx(0)
    # Each end of the long axis lies on the edge of a marked voxel.
    ends_ijk = mask.to_ijk(axes.long_lps)
    assert np.abs(np.argwhere(mask.array_zyx.T)[:, None] - ends_ijk).sum(axis=2).min(axis=0) == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(12))
def test_the_axes_equal_a_search_of_all_pairs_on_all_slices(seed):
    random = np.random.default_rng(seed)
    # A rough ball, on which many slices and many pairs come close to the longest.
    radii = np.linalg.norm(np.indices((15, 21, 21)).T - (7, 10, 10), axis=-1).T
    inside = radii < 7 + random.random(radii.shape)
    mask = nodule_of(inside, inside, (0.75, 0.75 if seed % 2 else 0.625, 1)).mask
    found = []
    for one in np.pad(inside, ((0, 0), (1, 1), (1, 1))):
        points = np.vstack([np.argwhere(np.diff(one, axis=n)) + np.eye(2)[n] / 2 for n in range(2)])
        points = points * mask.spacing_mm[1::-1]
        lengths = squareform(pdist(points)).round(9)
        for first, second in np.argwhere((lengths == lengths.max()) & (lengths > 0)):
            dy, dx = (points[first] - points[second]) / lengths.max()
            found.append((lengths.max(), np.ptp(points @ (dx, -dy))))
    axes = axes_in(mask)
    assert (axes.long_mm, axes.short_mm) == pytest.approx(max(found))
