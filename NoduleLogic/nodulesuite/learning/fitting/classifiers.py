"""The six classifiers of the habitat paper, at their libraries' defaults, and their export to ONNX."""

import warnings
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from nodulesuite.core.runtime import IR_VERSION
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.metrics.splits import patient_folds


def fit_classifier(name: str, features: Array, labels: Array, patients: Array) -> Any:
    """Fit the classifier called `name`. Give `features` in single precision, as ONNX will see them."""
    match name:
        case "svm":
            everyone = np.arange(len(labels))
            folds = [(np.setdiff1d(everyone, held), held) for held in patient_folds(labels, patients, 5)]
            # It uses no random numbers here, but without a seed it would draw one from the user's generator.
            model = CalibratedClassifierCV(SVC(random_state=0), cv=folds, ensemble=False)
        case "xgboost":
            from xgboost import XGBClassifier

            model = XGBClassifier(n_jobs=1, random_state=0)
        case "tree":
            model = DecisionTreeClassifier(random_state=0)
        case "forest":
            model = RandomForestClassifier(random_state=0)
        case "mlp":
            model = MLPClassifier(random_state=0)
        case _:
            model = LogisticRegression(max_iter=1000)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(features, labels)


def classifier_to_onnx(name: str, model: Any, width: int) -> bytes:
    """Its input is called ``features``; its second output is the probabilities."""
    if name == "xgboost":
        from onnxmltools import convert_xgboost
        from onnxmltools.convert.common.data_types import FloatTensorType

        # Without a name the graph would get a random one, and no two trainings would give the same file.
        exported = convert_xgboost(model, name, [("features", FloatTensorType([None, width]))], target_opset=15)
    else:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType as Floats

        types, opsets = [("features", Floats([None, width]))], {"": 18, "ai.onnx.ml": 3}
        with warnings.catch_warnings():
            # skl2onnx reads these deprecated attributes of an SVM. Ours are empty, as it is calibrated outside.
            warnings.filterwarnings("ignore", r".*prob[AB]_", FutureWarning)
            exported = convert_sklearn(model, name, types, target_opset=opsets, options={id(model): {"zipmap": False}})
    exported.ir_version = min(exported.ir_version, IR_VERSION)
    return bytes(exported.SerializeToString())
