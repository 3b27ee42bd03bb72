import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

from nodulesuite.imaging.formats.itk import to_sitk
from nodulesuite.imaging.resampling import resample
from nodulesuite.imaging.volume import Volume, affine, all_ijk


@pytest.mark.parametrize(("order", "interpolator"), [(1, sitk.sitkLinear), (3, sitk.sitkBSpline)])
def test_image_and_mask_equal_itks_on_the_same_grid(order, interpolator):
    random, matrix = np.random.default_rng(0), affine(np.diag([0.67, 0.83, 1.9]), np.array([3.0, -8, 40]))
    image = Volume(ndimage.gaussian_filter(random.normal(0, 500, (22, 26, 28)), 0.7), matrix)
    # Far from the edges, beyond which the two libraries continue an image differently.
    mask = np.pad(random.random((4, 8, 10)) < 0.7, 9)
    found, found_mask = resample(image, mask, spacing_mm=1, order=order)

    def by_itk(array, how):
        return sitk.GetArrayFromImage(sitk.Resample(to_sitk(Volume(array, matrix)), to_sitk(found), interpolator=how))

    assert found.spacing_mm == pytest.approx([1, 1, 1])
    assert np.array_equal(found_mask, by_itk(mask.astype(np.uint8), sitk.sitkNearestNeighbor))
    assert found.array_zyx[found_mask] == pytest.approx(by_itk(image.array_zyx, interpolator)[found_mask], abs=0.01)


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("shape", [(9, 14, 11), (1, 12, 7), (2, 3, 20)])
def test_up_to_the_edges_it_equals_scipys_spline_in_three_dimensions(shape, order):
    image = Volume(np.random.default_rng(1).integers(-1000, 400, shape), affine(np.diag([0.6, 0.83, 2.5]), np.zeros(3)))
    found, _ = resample(image, np.ones(shape, bool), spacing_mm=1, order=order)
    ijk = image.to_ijk(found.to_lps(all_ijk(found.array_zyx.shape)))
    expected = ndimage.map_coordinates(image.array_zyx.astype(float), ijk.T[::-1], order=order, mode="nearest")
    assert found.array_zyx.ravel() == pytest.approx(expected, abs=1e-6)
