"""Both engines against PyRadiomics' own feature classes and filters."""

import json
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage
from support import read_csv, run, save

from nodulesuite.errors import MissingPackageError
from nodulesuite.imaging.formats.reading import read_image
from nodulesuite.imaging.volume import Volume, bounding_box
from nodulesuite.learning.manuscript.feature_facts import extraction_facts
from nodulesuite.methods.risk.inputs import RGGA_56
from nodulesuite.radiomics import extraction, lbp
from nodulesuite.radiomics.cache import caching
from nodulesuite.radiomics.engine import PREBUILT, engine
from nodulesuite.radiomics.extraction import extract
from nodulesuite.radiomics.filters import filtered_images
from nodulesuite.radiomics.library import as_image, as_number, quiet_radiomics, radiomics
from nodulesuite.radiomics.names import FILTERED, FILTERS, INTENSITY_CLASSES, ORIGINAL_107
from nodulesuite.radiomics.parameters import ParameterFile
from nodulesuite.running.provenance import library_versions

SPACING_MM = np.array([0.7, 0.9, 2.3])
# The prebuilt engine rounds the spacing to 32 bits.
TOLERANCES = {"PyRadiomics": 1e-14, PREBUILT: 1e-6}
BALL = np.pad(((np.indices((5, 9, 8)).T - [2, 4, 3.5]) ** 2 @ [3, 1, 1]).T < 17, 2)


def pyradiomics_images(array_zyx, spacing_mm):
    """Its own LBP-3D cannot run here. `test_lbp.py` revives it, and holds ours to it."""
    operations, image = radiomics().imageoperations, as_image(array_zyx, spacing_mm)
    kinds = ("Wavelet", "Square", "SquareRoot", "Logarithm", "Exponential", "Gradient")
    made = [one for kind in kinds for one in getattr(operations, f"get{kind}Image")(image, None)]
    return {name: sitk.GetArrayFromImage(filtered) for filtered, name, _ in made}


def pyradiomics_features(array_zyx, mask_zyx, spacing_mm, *, filters, bin_width):
    images, box, found = {"original": array_zyx}, bounding_box(mask_zyx), {}
    if filters:
        images |= pyradiomics_images(array_zyx, spacing_mm) | lbp.lbp_3d(array_zyx, mask_zyx)
    with quiet_radiomics():
        for name, filtered in images.items():
            pair = as_image(filtered[box], spacing_mm), as_image(mask_zyx[box], spacing_mm)
            for kind in (*INTENSITY_CLASSES, "shape") if name == "original" else INTENSITY_CLASSES:
                values = radiomics().getFeatureClasses()[kind](*pair, binWidth=bin_width).execute()
                found |= {f"{name}_{kind}_{feature}": as_number(value) for feature, value in values.items()}
    return found


def with_nan(features):
    return {name: np.nan if value is None else value for name, value in features.items()}


def check_both(monkeypatch, array_zyx, mask_zyx, spacing_mm=SPACING_MM, *, filters=False, bin_width=25.0):
    image = Volume(array_zyx, np.diag([*spacing_mm, 1]))
    expected = pyradiomics_features(array_zyx, mask_zyx, image.spacing_mm, filters=filters, bin_width=bin_width)
    assert set(expected) == set(ORIGINAL_107 + FILTERED if filters else ORIGINAL_107)
    with monkeypatch.context() as patch:
        for name, tolerance in TOLERANCES.items():
            assert engine().name == name
            found = extract(image, mask_zyx, list(expected), bin_width=bin_width)
            assert with_nan(found) == pytest.approx(
                with_nan(expected), rel=tolerance, abs=tolerance / 1000, nan_ok=True
            ), name
            patch.setitem(sys.modules, "radiomics", None)


def noise(shape, deviation=100, dtype=np.int16):
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 3 * deviation, shape), 0.6)
    return (values - 300).astype(dtype)


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(6, 8, 10), (7, 9, 5), (1, 2, 7)])
def test_the_filters_give_the_same_bits_as_pyradiomics(dtype, shape):
    array = noise(shape, 400, dtype)
    array.flat[0] = 0
    expected = pyradiomics_images(array, SPACING_MM)
    assert set(expected) == set(FILTERS) - set(lbp.NAMES)
    for wanted in (list(expected), ["wavelet-LLH", "wavelet-HLL"]):
        found = dict(filtered_images(array, np.ones(shape, bool), SPACING_MM, wanted))
        assert set(found) == set(wanted)
        for name, values in found.items():
            np.testing.assert_array_equal(values, expected[name], name, strict=True)


def test_every_feature_of_every_set_is_pyradiomics(monkeypatch):
    assert set(RGGA_56) < set(ORIGINAL_107)
    check_both(monkeypatch, noise(BALL.shape), BALL, filters=True)


def test_every_feature_is_pyradiomics_on_real_nodules(monkeypatch, data):
    for row in read_csv(data / "lidc" / "cohort.csv")[2::375]:
        image, mask = (read_image(data / "lidc" / row[column]).layers[0] for column in ("image", "mask"))
        check_both(monkeypatch, image.array_zyx.astype(np.int16), mask.array_zyx > 0, image.spacing_mm, filters=True)


def with_metal(array):
    array[4, 6, 5:7] = 30000
    return array


@pytest.mark.parametrize(
    ("array", "mask", "bin_width"),
    [
        pytest.param(np.full(BALL.shape, -40, np.int16), BALL, 25, id="flat"),
        pytest.param(noise(BALL.shape, 1) + 10, BALL, 25, id="one level"),
        pytest.param(noise(BALL.shape, 3), BALL, 25, id="two levels"),
        pytest.param(with_metal(noise(BALL.shape)), BALL, 25, id="metal"),
        pytest.param(noise(BALL.shape, 1, float) + 1e4, BALL, 0.3, id="finer than 32 bits"),
        pytest.param(noise(BALL.shape)[4:5], BALL[4:5], 25, id="one slice"),
        pytest.param(noise((1, 6, 1)), np.ones((1, 6, 1), bool), 25, id="a line"),
        pytest.param(noise(BALL.shape), BALL | (np.indices(BALL.shape).sum(axis=0) == 0), 25, id="a stray voxel"),
        pytest.param(noise((5, 5, 5)), (np.indices((5, 5, 5)) % 2 == 0).all(axis=0), 25, id="no neighbours"),
    ],
)
def test_degenerate_nodules_have_pyradiomics_values_and_lack_the_same(monkeypatch, array, mask, bin_width):
    check_both(monkeypatch, array, mask, bin_width=bin_width)


def test_a_few_voxels_of_two_levels_have_pyradiomics_values(monkeypatch):
    """Neighbours are then often exactly independent, and rounding decides whether MCC and IMC2 count a direction."""
    random = np.random.default_rng(0)
    for _ in range(40):
        shape = random.integers(2, 5, 3)
        mask = random.random(shape) < 0.8
        mask[0, 0, :2] = True
        check_both(monkeypatch, random.choice(np.array([0, 30], np.int16), shape), mask)


def test_the_zones_of_a_large_mass_are_pyradiomics(monkeypatch):
    monkeypatch.setattr("nodulesuite.radiomics.with_pyradiomics.MOST_VOXELS_FOR_ZONES", 0)
    for deviation in (0, 10, 300):
        check_both(monkeypatch, noise(BALL.shape, deviation), BALL)


def test_one_huge_zone_among_many_grey_levels_takes_little_memory():
    array = np.zeros((50, 50, 50), np.int16)
    array[0, :4].flat = 25 * np.arange(1, 201)
    engine()
    tracemalloc.start()
    found = extract(Volume(array, np.eye(4)), array > -1, ["original_glszm_LargeAreaEmphasis"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found["original_glszm_LargeAreaEmphasis"] == pytest.approx((200 + (array.size - 200) ** 2) / 201)
    assert peak < 100 * array.size


def test_the_cache_keeps_the_engines_apart(monkeypatch):
    calls, compute = [], extraction._compute
    monkeypatch.setattr(extraction, "_compute", lambda *given: calls.append(engine().name) or compute(*given))
    arguments = Volume(noise(BALL.shape), np.eye(4)), BALL, ["original_shape_MeshVolume"]
    with caching():
        for _ in range(2):
            extract(*arguments)
            extract(*arguments)
            monkeypatch.setitem(sys.modules, "radiomics", None)
    assert calls == ["PyRadiomics", PREBUILT]


def test_records_name_only_the_engine_in_use(monkeypatch):
    def engines():
        return [name for name in library_versions() if "radiomics" in name]

    assert engines() == ["pyradiomics-bhklab"]
    assert extraction_facts(RGGA_56, 25).extraction.startswith("PyRadiomics (pyradiomics-bhklab")
    monkeypatch.setitem(sys.modules, "radiomics", None)
    assert engines() == [PREBUILT]
    assert extraction_facts(RGGA_56, 25).extraction.startswith("flash-radiomics 1.0.0 computed")


def test_a_parameter_file_asks_for_pyradiomics(monkeypatch, tmp_path):
    (tmp_path / "parameters.yaml").write_text("setting: {binWidth: 10}")
    monkeypatch.setitem(sys.modules, "radiomics", None)
    with pytest.raises(MissingPackageError, match="A parameter file needs PyRadiomics"):
        ParameterFile.read(tmp_path / "parameters.yaml")


def test_scores_and_rules_are_the_same_where_pyradiomics_cannot_be_imported(tmp_path, chest):
    files = save(tmp_path, *chest)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "radiomics.py").write_text("raise ImportError('built for another numpy')")
    assert run("analyze", *files, "-o", tmp_path / "usual") == 0
    subprocess.run(
        [sys.executable, "-m", "nodulesuite", "analyze", *files, "-o", tmp_path / "prebuilt"],
        env=os.environ | {"PYTHONPATH": str(tmp_path / "broken")},
        check=True,
    )

    def cells(folder):
        def number_or_text(cell):
            try:
                return float(cell)
            except ValueError:
                return cell

        rows = enumerate(read_csv(tmp_path / folder / "nodules.csv"))
        return {(row, name): number_or_text(cell) for row, named in rows for name, cell in named.items()}

    usual = cells("usual")
    assert all(isinstance(usual[0, name], float) for name in ("risk_score", "rule_score_low"))
    assert cells("prebuilt") == pytest.approx(usual, abs=0.001)
    assert json.loads((tmp_path / "prebuilt" / "run.json").read_text())["versions"][PREBUILT] == "1.0.0"
