import numpy as np
import pytest
import SimpleITK as sitk
from support import cut, make_scan, read_csv, run, save, write_csv

from nodulesuite.errors import InputError
from nodulesuite.imaging.nodule import Margin
from nodulesuite.methods.rules.features import rule_features
from nodulesuite.radiomics import lbp
from nodulesuite.radiomics.library import radiomics
from nodulesuite.radiomics.parameters import ParameterFile

FEW = "featureClass: {shape: [MeshVolume, Maximum2DDiameterSlice], firstorder: [Mean, Variance], glcm: [Idm]}\n"
FILES = {
    "ct": "imageType: {Original: {}, LoG: {sigma: [1.0, 3.0]}, Wavelet: {}}\nsetting: {interpolator: sitkBSpline, "
    "resampledPixelSpacing: [1, 1, 1], padDistance: 10, binWidth: 25, voxelArrayShift: 1000, label: 7}",
    "in-plane": "setting: {resampledPixelSpacing: [0.6, 0.6, 0], interpolator: sitkLinear, force2D: true}",
    "normalize": "setting: {normalize: true, normalizeScale: 100, removeOutliers: 3, binWidth: 5}",
    "resegmented": "setting: {resegmentRange: [1], resegmentMode: sigma, resegmentShape: true, minimumROISize: 65}",
    "preCrop": "imageType: {LoG: {sigma: [2.0]}, Square: {}}\nsetting: {preCrop: true, padDistance: 2, binCount: 16}",
    "whole": "imageType: {LoG: {sigma: [2.0]}, Logarithm: {}, Exponential: {}}",
    "local": "imageType: {Wavelet: {level: 2, wavelet: db3}, Gradient: {}}\nsetting: {resegmentRange: [-500, 30]}",
}


def stored(image, how):
    if how == "turned floats":
        image = sitk.DICOMOrient(image, "ARS")
        turn = np.reshape(sitk.VersorTransform((0, 0, 1), 0.2).GetMatrix(), (3, 3))
        image.SetDirection((turn @ np.reshape(image.GetDirection(), (3, 3))).ravel())
        return sitk.Cast(image, sitk.sitkFloat32) * 1.001 if image.GetPixelID() == sitk.sitkInt16 else image
    return image


def ours_and_pyradiomics(folder, text, image, mask, labels):
    radiomics()
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    (folder / "p.yaml").write_text(text)
    cohort = write_csv(folder / "c.csv", [{"image": image, "mask": mask}])
    assert run("features", cohort, "--set", folder / "p.yaml", "-o", folder / "f.csv", "--jobs", 1) == 0
    for label, row in zip(labels, read_csv(folder / "f.csv"), strict=True):
        result = RadiomicsFeatureExtractor(str(folder / "p.yaml")).execute(str(image), str(mask), label)
        expected = {name: float(np.real(value)) for name, value in result.items() if not name.startswith("diagn")}
        yield {name: float(row[name]) for name in expected}, expected


@pytest.mark.parametrize("how", ["as made", "turned floats"])
@pytest.mark.parametrize("kind", FILES)
def test_a_parameter_file_gives_pyradiomics_own_values_on_that_scan(tmp_path, kind, how):
    """One nodule is far from the edges; the other is so near one that the wavelet wraps round."""
    files = save(tmp_path, *make_scan([((12, 45, 44), 5, 20), ((4, 8, 70), 4.5, -300)], shape=(23, 91, 90)))
    for file in files:
        sitk.WriteImage(stored(sitk.ReadImage(file), how), file)
    for ours, expected in ours_and_pyradiomics(tmp_path, FEW + FILES[kind], *files, [1, 2]):
        assert ours == pytest.approx(expected, rel=1e-6)


def test_shape_in_two_dimensions_is_given_for_an_outline_on_one_slice(tmp_path):
    scan, labels = make_scan([((12, 30, 30), 3, 20)], spacing=(0.8, 0.8, 5))
    text = "featureClass: {shape2D: [Perimeter], firstorder: [Mean]}\nsetting: {force2D: true}"
    ((ours, expected),) = ours_and_pyradiomics(tmp_path, text, *save(tmp_path, scan, labels), [1])
    assert "original_shape2D_Perimeter" in ours
    assert ours == pytest.approx(expected, rel=1e-6)


def test_resampling_is_sound_on_two_slices(tmp_path, chest):
    (tmp_path / "p.yaml").write_text(
        "setting: {resampledPixelSpacing: [1, 1, 0.5]}\nfeatureClass: {firstorder: [Mean]}"
    )
    file = ParameterFile.read(tmp_path / "p.yaml")
    nodule = cut(*(volume.crop((slice(14, 16), slice(0, 62), slice(0, 66))) for volume in chest), margin=file.margin)
    assert list(file.extract(nodule).values()) == pytest.approx([nodule.values_hu.mean()], abs=15)


@pytest.mark.parametrize(("setting", "maps"), [("", lbp.NAMES), ("lbp3DLevels: 3", (*lbp.NAMES, "lbp-3D-m3"))])
def test_lbp_is_our_own_filter_under_the_files_settings(tmp_path, chest, setting, maps):
    text = f"imageType: {{LBP3D: {{{setting}}}}}\nfeatureClass: {{firstorder: [Mean]}}"
    (tmp_path / "p.yaml").write_text(text)
    file = ParameterFile.read(tmp_path / "p.yaml")
    nodule = cut(*chest, margin=file.margin | Margin(voxels=99))
    found = file.extract(nodule)
    expected = rule_features(nodule, [f"{name}_firstorder_Mean" for name in lbp.NAMES], margin_voxels=(99, 99, 99))
    assert set(found) == {f"{name}_firstorder_Mean" for name in maps}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {resampledPixelSpacing: [1, 1]}", "three numbers"),
        ("setting: {binwidth: 5}", "not a valid"),
        ("setting: {binWidth: }", "Check its values"),
    ],
)
def test_a_parameter_file_that_pyradiomics_cannot_run_is_refused(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        ParameterFile.read(tmp_path / "p.yaml")
