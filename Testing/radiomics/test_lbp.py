import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage, spatial, special, stats

from nodulesuite.imaging.volume import Volume
from nodulesuite.radiomics import sampling
from nodulesuite.radiomics.extraction import extract
from nodulesuite.radiomics.lbp import _sphere, lbp_3d
from nodulesuite.radiomics.library import radiomics

# SciPy warns about the old path by which PyRadiomics imports map_coordinates.
pytestmark = pytest.mark.filterwarnings("ignore:Please import `map_coordinates`:DeprecationWarning")
MIDDLE = np.pad([[[True]]], 5)


@pytest.fixture
def pyradiomics_lbp(monkeypatch):
    """PyRadiomics' own filter, given back the function that SciPy 1.17 removed."""

    def sph_harm(order, degree, azimuth, polar):
        # The removed function used only the cosine of the polar angle, so it ignored its sign.
        return special.sph_harm_y(degree, order, np.abs(polar), azimuth)

    def filtered(image_zyx, mask_zyx, **settings):
        image, mask = sitk.GetImageFromArray(image_zyx), sitk.GetImageFromArray(mask_zyx.astype(np.uint8))
        images = radiomics().imageoperations.getLBP3DImage(image, mask, **settings)
        return {name: sitk.GetArrayFromImage(image) for image, name, _ in images}

    monkeypatch.setattr(special, "sph_harm", sph_harm, raising=False)
    return filtered


def texture(dtype):
    """Smooth noise with so few grey levels that rounded samples often tie, and a ragged mask."""
    random = np.random.default_rng(0)
    values = ndimage.gaussian_filter(random.normal(-600, 60, (12, 14, 16)), (0.6, 1, 1.4))
    # No sample falls on the image's very edge, where a rounding error would decide whether it is inside.
    return values.astype(dtype), np.pad(random.random((6, 8, 10)) < 0.5, 3)


@pytest.mark.parametrize("dtype", [np.int16, np.float64])
@pytest.mark.parametrize(("levels", "radius", "subdivisions"), [(2, 1, 1), (3, 1.5, 0), (4, 2, 2)])
def test_the_maps_equal_those_of_pyradiomics(pyradiomics_lbp, dtype, levels, radius, subdivisions):
    image, mask = texture(dtype)
    expected = pyradiomics_lbp(
        image, mask, lbp3DLevels=levels, lbp3DIcosphereRadius=radius, lbp3DIcosphereSubdivision=subdivisions
    )
    found = lbp_3d(image, mask, levels=levels, radius=radius, subdivisions=subdivisions)
    assert list(found) == list(expected)
    for name, values in found.items():
        assert values[mask] == pytest.approx(expected[name][mask], abs=1e-5), name
        assert not values[~mask].any()


def test_named_features_are_those_of_pyradiomics_maps(pyradiomics_lbp):
    image, mask = texture(np.int16)
    expected = {}
    for name, values in pyradiomics_lbp(image, mask).items():
        expected[f"{name}_firstorder_Mean"] = values[mask].mean()
        expected[f"{name}_firstorder_Skewness"] = stats.skew(values[mask])
    assert len(expected) == 6
    assert extract(Volume(image, np.eye(4)), mask, list(expected)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("image", "brighter"),
    [(-100.0 * MIDDLE, 42), (100.0 * MIDDLE, 0), (np.full(MIDDLE.shape, 7, np.int16), 42)],
    ids=["pit", "peak", "flat"],
)
def test_the_first_map_counts_the_samples_that_are_at_least_as_bright_as_the_centre(image, brighter):
    # The harmonic of degree 0 is 1 / sqrt(4 pi) at all 42 vertices.
    assert lbp_3d(image, MIDDLE)["lbp-3D-m1"][MIDDLE] == pytest.approx([brighter * np.sqrt(42) / (4 * np.pi)])


def test_the_kurtosis_is_that_of_a_uniform_distribution_on_a_slope_and_minus_3_on_a_plain():
    # Heights on a sphere are uniformly distributed, and an icosphere has a sphere's moments up to the fifth.
    middle = np.pad([[[True]]], 15)
    slope = np.tensordot([3.0, -1, 2], np.indices(middle.shape), 1)
    assert lbp_3d(slope, middle)["lbp-3D-k"][middle] == pytest.approx([-6 / 5])
    assert lbp_3d(np.full(MIDDLE.shape, 7, np.int16), MIDDLE)["lbp-3D-k"][MIDDLE] == [-3]


@pytest.mark.parametrize("shape", [(9, 10, 11), (1, 6, 2)])
@pytest.mark.parametrize("radius", [1, 2.5])
@pytest.mark.parametrize("content", ["noise", "steps", "extremes"])
def test_samples_are_exactly_scipys_also_at_edges_halves_and_limits(monkeypatch, shape, radius, content):
    monkeypatch.setattr(sampling, "CHUNK", 100)
    random = np.random.default_rng(0)
    image = {
        "noise": random.normal(0, 300, shape),
        "steps": np.indices(shape)[1] % 2,
        "extremes": random.choice([-32768, 32767], shape),
    }[content].astype(np.int16)
    centres, offsets = np.argwhere(np.ones(shape)), radius * _sphere()
    found = np.vstack([samples for _, samples in sampling.samples_round(image, centres, offsets)])
    expected = ndimage.map_coordinates(image, np.moveaxis(centres[:, None] + offsets, -1, 0), order=3)
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("subdivisions", range(4))
def test_each_subdivision_halves_the_edges_of_the_convex_hull(subdivisions):
    coarse = _sphere(subdivisions)
    faces = np.sort(spatial.ConvexHull(coarse).simplices)
    middles = coarse[np.unique(faces[:, [[0, 1], [0, 2], [1, 2]]].reshape(-1, 2), axis=0)].mean(axis=1)
    assert _sphere(subdivisions + 1)[len(coarse) :] == pytest.approx(middles / np.linalg.norm(middles, axis=1)[:, None])


def test_memory_does_not_hold_all_samples_at_once(monkeypatch):
    monkeypatch.setattr(sampling, "CHUNK", 1000)
    image = np.random.default_rng(0).integers(-50, 50, (40, 40, 40), np.int16)
    tracemalloc.start()
    lbp_3d(image, np.ones(image.shape, bool))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.size * 42 * 8 / 2
