"""Running a model's ONNX files."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from nodulesuite.core.folder import ModelFolder
from nodulesuite.errors import InputError
from nodulesuite.imaging.volume import Array
from nodulesuite.logs import shared
from nodulesuite.optional import require

# The newest file format that onnxruntime 1.20 reads.
IR_VERSION = 10
CLASSIFIER_FILE = "classifier.onnx"

# The size along each axis; None for any.
Shape = tuple[int | None, ...]

# A process that stays may meet any number of models.
MOST_SESSIONS = 32

# By the hash of their file, with the one that was used last at the end.
_sessions: dict[str, Any] = {}
_lock = threading.Lock()


def run_onnx(folder: ModelFolder, name: str, shapes: Sequence[Shape], **inputs: Array) -> list[Array]:
    """Run one of the folder's files, whose outputs must have these shapes.

    Inputs that the exporter dropped as unused are left out.
    """
    session = _session(folder, name)
    try:
        outputs = list(session.run(None, {used.name: inputs[used.name] for used in session.get_inputs()}))
    except Exception as error:
        # The errors of onnxruntime have no common base.
        raise _unfitting(folder, name, "it does not take this model's inputs") from error
    found = [getattr(output, "shape", None) for output in outputs]
    if len(found) != len(shapes) or not all(map(_has_shape, found, shapes)):
        wanted = str(list(shapes)).replace("None", "any")
        raise _unfitting(folder, name, f"its outputs have the shapes {found}, not {wanted}")
    return outputs


def _session(folder: ModelFolder, name: str) -> Any:
    key = folder.model.files[name]
    with _lock:
        if key not in _sessions:
            with _without_telemetry():
                _sessions[key] = _start(folder, name)
        _sessions[key] = session = _sessions.pop(key)
        for oldest in list(_sessions)[:-MOST_SESSIONS]:
            del _sessions[oldest]
    return session


def _has_shape(found: tuple[int, ...] | None, wanted: Shape) -> bool:
    if found is None or len(found) != len(wanted):
        return False
    return all(size in (None, actual) for actual, size in zip(found, wanted, strict=True))


def checked_probabilities(folder: ModelFolder, name: str, values: Array) -> Array:
    """A row of several classes must add up to 1. Calibration would otherwise clip any number into a probability."""
    adds_up = values.ndim == 1 or np.allclose(values.sum(axis=1), 1, atol=1e-3)
    if not (adds_up and np.all((values >= -1e-6) & (values <= 1 + 1e-6))):
        raise _unfitting(folder, name, "its outputs are not probabilities")
    return values


def run_classifier(folder: ModelFolder, inputs: Array) -> Array:
    """Rows x classes, from a model's classifier on a table of features."""
    shapes = [(len(inputs),), (len(inputs), len(folder.model.classes))]
    _, found = run_onnx(folder, CLASSIFIER_FILE, shapes, features=inputs.astype(np.float32))
    return np.asarray(checked_probabilities(folder, CLASSIFIER_FILE, found), float)


def _unfitting(folder: ModelFolder, name: str, fault: str) -> InputError:
    return InputError(
        f"{name} does not fit the model '{folder.model.name}': {fault}. Copy the whole model folder again, or train "
        "the model again."
    )


@shared
@contextmanager
def _without_telemetry() -> Iterator[None]:
    """Nothing leaves the machine, usage statistics included. onnxruntime reads this variable when it starts."""
    name = "ORT_DISABLE_TELEMETRY"
    users_own = os.environ.get(name)
    os.environ[name] = "1"
    try:
        yield
    finally:
        if users_own is None:
            del os.environ[name]
        else:
            os.environ[name] = users_own


def _start(folder: ModelFolder, name: str) -> Any:
    require("core", "Applying a model")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # One thread gives the same sums on every machine; cohorts get their speed from processes.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    # Loading from bytes leaves a model no folder from which to read other files.
    data = folder.read_file(name)
    try:
        return onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise InputError(
            f"{name} of '{folder.model.name}' cannot be run ({error}). Copy the model again, or update onnxruntime."
        ) from error
