"""PyRadiomics' features in plain words.

Each phrase names what a larger value means by the feature's formula, which is not always what its name suggests:
Elongation is 1 for a sphere, IMC1 falls as neighbours depend on each other, and a "non-uniformity" is a sum of squared
counts, which is largest when all are alike. A run is a line of voxels of one grey level, and a patch a connected zone.
"""

import re

_WORDS = {
    "shape": {
        "Elongation": "width for its length",
        "Flatness": "thickness for its length",
        "LeastAxisLength": "thickness, along its shortest axis",
        "MajorAxisLength": "length, along its longest axis",
        "Maximum2DDiameterColumn": "largest coronal diameter",
        "Maximum2DDiameterRow": "largest sagittal diameter",
        "Maximum2DDiameterSlice": "largest axial diameter",
        "Maximum3DDiameter": "largest diameter in any direction",
        "MeshVolume": "volume inside its surface",
        "MinorAxisLength": "width, along its middle axis",
        "Sphericity": "roundness",
        "SurfaceArea": "surface area",
        "SurfaceVolumeRatio": "surface area for its volume",
        "VoxelVolume": "volume of its voxels",
    },
    "firstorder": {
        "10Percentile": "10th percentile of density",
        "90Percentile": "90th percentile of density",
        "Energy": "squared density, summed over its voxels",
        "Entropy": "variety of density",
        "InterquartileRange": "range of density in the middle half of its voxels",
        "Kurtosis": "weight of outliers in density",
        "Maximum": "highest density",
        "MeanAbsoluteDeviation": "mean distance from its mean density",
        "Mean": "mean density",
        "Median": "median density",
        "Minimum": "lowest density",
        "Range": "range from lowest to highest density",
        "RobustMeanAbsoluteDeviation": "spread of density, without the extremes",
        "RootMeanSquared": "typical distance of density from zero",
        "Skewness": "tail towards high density",
        "TotalEnergy": "squared density, summed over its volume",
        "Uniformity": "sameness of density",
        "Variance": "spread of density",
    },
    "glcm": {
        "Autocorrelation": "how bright neighbouring voxels are together",
        "ClusterProminence": "very bright or very dark clusters",
        "ClusterShade": "bright clusters, more than dark ones",
        "ClusterTendency": "clustering into bright and dark",
        "Contrast": "contrast between neighbouring voxels",
        "Correlation": "correlation of neighbouring voxels",
        "DifferenceAverage": "mean step between neighbouring voxels",
        "DifferenceEntropy": "variety of steps between neighbouring voxels",
        "DifferenceVariance": "spread of steps between neighbouring voxels",
        "Id": "smoothness",
        "Idm": "smoothness, with large steps weighing more",
        "Idmn": "smoothness for its range, with large steps weighing more",
        "Idn": "smoothness for its range",
        "Imc1": "how little a voxel tells of its neighbour",
        "Imc2": "how much a voxel tells of its neighbour",
        "InverseVariance": "small steps between neighbouring voxels",
        "JointAverage": "mean grey level of neighbouring voxels",
        "JointEnergy": "sameness of local patterns",
        "JointEntropy": "variety of local patterns",
        "MCC": "strongest link between neighbouring voxels",
        "MaximumProbability": "share of the commonest local pattern",
        "SumAverage": "mean summed grey level of neighbouring voxels",
        "SumEntropy": "variety of local density",
        "SumSquares": "spread of density among paired voxels",
    },
    "gldm": {
        "DependenceEntropy": "variety in grey level and in number of like neighbours",
        "DependenceNonUniformity": "voxels that share one number of like neighbours",
        "DependenceNonUniformityNormalized": "sameness in number of like neighbours",
        "DependenceVariance": "spread in number of like neighbours",
        "GrayLevelNonUniformity": "voxels that share one grey level",
        "GrayLevelVariance": "spread of grey levels",
        "HighGrayLevelEmphasis": "bright voxels",
        "LargeDependenceEmphasis": "voxels with many like neighbours",
        "LargeDependenceHighGrayLevelEmphasis": "bright voxels with many like neighbours",
        "LargeDependenceLowGrayLevelEmphasis": "dark voxels with many like neighbours",
        "LowGrayLevelEmphasis": "dark voxels",
        "SmallDependenceEmphasis": "voxels with few like neighbours",
        "SmallDependenceHighGrayLevelEmphasis": "bright voxels with few like neighbours",
        "SmallDependenceLowGrayLevelEmphasis": "dark voxels with few like neighbours",
    },
    "glrlm": {
        "GrayLevelNonUniformity": "even streaks that share one grey level",
        "GrayLevelNonUniformityNormalized": "sameness of density among even streaks",
        "GrayLevelVariance": "spread of density among even streaks",
        "HighGrayLevelRunEmphasis": "bright even streaks",
        "LongRunEmphasis": "long even streaks",
        "LongRunHighGrayLevelEmphasis": "long bright even streaks",
        "LongRunLowGrayLevelEmphasis": "long dark even streaks",
        "LowGrayLevelRunEmphasis": "dark even streaks",
        "RunEntropy": "variety of even streaks",
        "RunLengthNonUniformity": "even streaks that share one length",
        "RunLengthNonUniformityNormalized": "sameness of length among even streaks",
        "RunPercentage": "even streaks per voxel, or fineness",
        "RunVariance": "spread of length among even streaks",
        "ShortRunEmphasis": "short even streaks",
        "ShortRunHighGrayLevelEmphasis": "short bright even streaks",
        "ShortRunLowGrayLevelEmphasis": "short dark even streaks",
    },
    "glszm": {
        "GrayLevelNonUniformity": "even patches that share one grey level",
        "GrayLevelNonUniformityNormalized": "sameness of density among even patches",
        "GrayLevelVariance": "spread of density among even patches",
        "HighGrayLevelZoneEmphasis": "bright even patches",
        "LargeAreaEmphasis": "large even patches",
        "LargeAreaHighGrayLevelEmphasis": "large bright even patches",
        "LargeAreaLowGrayLevelEmphasis": "large dark even patches",
        "LowGrayLevelZoneEmphasis": "dark even patches",
        "SizeZoneNonUniformity": "even patches that share one size",
        "SizeZoneNonUniformityNormalized": "sameness of size among even patches",
        "SmallAreaEmphasis": "small even patches",
        "SmallAreaHighGrayLevelEmphasis": "small bright even patches",
        "SmallAreaLowGrayLevelEmphasis": "small dark even patches",
        "ZoneEntropy": "variety of even patches",
        "ZonePercentage": "even patches per voxel, or fineness",
        "ZoneVariance": "spread of size among even patches",
    },
    "ngtdm": {
        "Busyness": "rapid change from voxel to voxel",
        "Coarseness": "coarseness of texture",
        "Complexity": "complexity of texture",
        "Contrast": "contrast of voxels with their surroundings",
        "Strength": "boldness of coarse patterns",
    },
}
_IMAGES = {
    "wavelet-LLL": "the smoothed image",
    "square": "the squared image",
    "squareroot": "the image's square root",
    "logarithm": "the image's logarithm",
    "exponential": "the image's exponential",
    "gradient": "the image of edges",
    "lbp-3D-k": "the image of local outliers",
}
# What each of a wavelet's three letters filters, on an axial scan.
_WAVELET_AXES = ("left to right", "front to back", "between slices")
_NAME = re.compile(rf"(?:(?P<region>.+)_)?(?P<image>[^_]+)_(?P<kind>{'|'.join(_WORDS)})_(?P<feature>[^_]+)")


def feature_in_words(name: str) -> str:
    """A phrase for ``[<region>_]<image>_<class>_<feature>``. Any other name, such as a user's column, stays as it is.

    >>> feature_in_words("original_glcm_Imc1")
    'how little a voxel tells of its neighbour'
    """
    match = _NAME.fullmatch(name)
    if match is None or match["feature"] not in _WORDS[match["kind"]]:
        return name
    words = _WORDS[match["kind"]][match["feature"]]
    if match["image"] != "original":
        # A filtered image is not in HU.
        words = f"{words.replace('density', 'brightness')}, in {_image_in_words(match['image'])}"
    if match["region"]:
        region = re.sub(r"(?<=[a-z])(?=\d)", " ", match["region"]).replace("_", " ")
        return f"{region}: {words}"
    return words


def _image_in_words(image: str) -> str:
    if image in _IMAGES:
        return _IMAGES[image]
    if wavelet := re.fullmatch(r"wavelet-([LH]{3})", image):
        axes = [axis for axis, band in zip(_WAVELET_AXES, wavelet[1], strict=True) if band == "H"]
        return f"the image of fine changes {' and '.join(axes)}"
    if level := re.fullmatch(r"lbp-3D-m(\d+)", image):
        return f"the image of local patterns, level {level[1]}"
    if sigma := re.fullmatch(r"log-sigma-(\d+)-(\d+)-mm-3D", image):
        return f"the image of blobs at a scale of {float(f'{sigma[1]}.{sigma[2]}'):g} mm"
    return f"the image '{image}'"
