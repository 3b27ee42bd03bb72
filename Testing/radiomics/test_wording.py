import numpy as np
import pytest
from scipy import ndimage

from nodulesuite.core.explanation import largest_effects
from nodulesuite.imaging.volume import Volume
from nodulesuite.radiomics.extraction import extract
from nodulesuite.radiomics.names import FILTERED, ORIGINAL_107
from nodulesuite.radiomics.wording import feature_in_words

Z, Y, X = np.indices((25, 25, 25)) - 12
BALL = X**2 + Y**2 + Z**2 <= 100
NOISE = np.random.default_rng(0).standard_normal(BALL.shape)


def feature(name, hu, mask=BALL):
    return extract(Volume(np.rint(hu).astype(np.int16), np.eye(4)), mask, [name])[name]


def test_every_feature_that_a_model_can_use_has_words_of_its_own():
    names = [*ORIGINAL_107, *FILTERED, *(f"habitat{n}_{name}" for n in (1, 2) for name in ORIGINAL_107)]
    phrases = [feature_in_words(name) for name in names]
    assert len(set(phrases)) == len(names)
    jargon = ("_", "glcm", "gldm", "glrlm", "glszm", "ngtdm", "firstorder", "wavelet", "lbp", "imc", "image '")
    assert [phrase for phrase in phrases if any(word in phrase.lower() for word in jargon)] == []


def test_a_region_and_a_filter_are_named_and_a_users_column_stays():
    assert feature_in_words("habitat2_original_firstorder_Mean") == "habitat 2: mean density"
    assert feature_in_words("log-sigma-2-5-mm-3D_firstorder_Mean").endswith("blobs at a scale of 2.5 mm")
    assert [feature_in_words(name) for name in ("pack_years", "my_glcm_score")] == ["pack_years", "my_glcm_score"]


@pytest.mark.parametrize(
    ("name", "words", "larger_if_smooth"),
    [
        ("glcm_Imc1", "how little a voxel tells", False),
        ("glcm_Imc2", "how much a voxel tells", True),
        ("glcm_Id", "smoothness", True),
        ("glrlm_RunPercentage", "fineness", False),
        ("glrlm_RunLengthNonUniformityNormalized", "sameness of length", False),
        ("gldm_LargeDependenceEmphasis", "many like neighbours", True),
        ("ngtdm_Coarseness", "coarseness", True),
    ],
)
def test_a_textures_words_say_what_a_larger_value_means(name, words, larger_if_smooth):
    """In the rough texture nearly every run is one voxel long."""
    smooth = ndimage.gaussian_filter(NOISE, 2.5)
    values = [feature(f"original_{name}", 80 * texture / texture[BALL].std()) for texture in (smooth, NOISE)]
    assert words in feature_in_words(f"original_{name}")
    assert (values[0] > values[1]) == larger_if_smooth


def test_a_non_uniformity_is_a_sameness():
    name = "original_glrlm_GrayLevelNonUniformityNormalized"
    assert feature_in_words(name).startswith("sameness of density")
    assert feature(name, 10 * NOISE) > feature(name, 200 * NOISE)


def test_a_shapes_words_hold_for_a_rod_that_lies_left_to_right():
    rod = (X / 11) ** 2 + (Y / 4) ** 2 + (Z / 4) ** 2 <= 1
    names = [name for name in ORIGINAL_107 if "_shape_" in name]
    values = {feature_in_words(name): feature(name, 80 * NOISE, rod) for name in names}
    assert values["width for its length"] == pytest.approx(4 / 11, abs=0.05)
    assert values["largest sagittal diameter"] < 10 < 20 < values["largest coronal diameter"]


@pytest.mark.parametrize(
    ("bands", "along", "words"),
    [("HLL", X, "left to right"), ("LHL", Y, "front to back"), ("LLH", Z, "between slices")],
)
def test_a_wavelets_words_name_the_direction_that_it_sees(bands, along, words):
    stripes = 200 * (along % 2)
    spreads = {other: feature(f"wavelet-{other}_firstorder_Variance", stripes) for other in ("HLL", "LHL", "LLH")}
    assert max(spreads, key=spreads.get) == bands
    assert feature_in_words(f"wavelet-{bands}_firstorder_Variance").endswith(f"fine changes {words}")


def test_the_effects_on_show_add_up_to_the_whole():
    values = {name: (-1) ** n * n / 100 for n, name in enumerate(ORIGINAL_107[:30])}
    effects = largest_effects(values)
    assert (effects[0].feature, effects[-1].words) == (ORIGINAL_107[29], "20 other features")
    assert sum(effect.value for effect in effects) == pytest.approx(sum(values.values()))
