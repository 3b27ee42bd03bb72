"""A model is a folder: ``model.json`` and the ONNX files it lists. Nothing in it is executed or unpickled."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict

from nodulesuite.core.scope import Scope
from nodulesuite.core.validation import check_schema, read_finite_json
from nodulesuite.errors import InputError
from nodulesuite.files import JsonObject, digest, replacing, write_json

FORMAT_VERSION = 1
MODEL_FILE = "model.json"
# The heading under which a model's card says why its numbers mean nothing.
UNFIT = "Not fit for use"


class TrainingRecord(TypedDict, total=False):
    """What a model learned from, and how. A published model has none of it."""

    nodules: int
    patients: int
    class_counts: dict[str, int]
    soft_label: str
    settings: dict[str, object]
    versions: dict[str, str]
    hashed_columns: list[str]
    fingerprints: list[str]
    hashed_findings: list[str]
    runs: list[str]
    only_scanner: str


class HeadlineMetrics(TypedDict, total=False):
    """How a model did on the first set that nothing was tuned on."""

    set: str
    nodules: int
    patients: int
    auc: float
    auc_ci: list[float] | None
    pr_auc: float
    brier: float


@dataclass(frozen=True)
class Model:
    """The contents of ``model.json``; docs/models.md describes each field."""

    kind: str
    name: str
    label: str
    classes: list[str]
    card: dict[str, str]
    scope: Scope
    preprocessing: JsonObject
    parameters: JsonObject
    thresholds: dict[str, float] = field(default_factory=dict)
    training: TrainingRecord = field(default_factory=lambda: TrainingRecord())
    metrics: HeadlineMetrics = field(default_factory=lambda: HeadlineMetrics())
    files: dict[str, str] = field(default_factory=dict)


class ModelSummary(TypedDict):
    """What a run records about a model, so that its results can be shown without the model's folder.

    `fingerprint` changes with any of its files. The model's method adds those of the later keys that it needs.
    """

    kind: str
    name: str
    fingerprint: str
    card: dict[str, str]
    thresholds: dict[str, float]
    title: NotRequired[str]
    predicts: NotRequired[str]
    level_cuts: NotRequired[list[float]]
    probabilities: NotRequired[dict[str, str]]
    """The column of each class's probability, by title."""
    probability_column: NotRequired[str]
    probability_title: NotRequired[str]
    prefix: NotRequired[str]
    columns: NotRequired[dict[str, str]]
    """Only a model that ran beside others of its kind has these two, which are as in `Naming`."""


@dataclass(frozen=True)
class ModelFolder:
    """A model that has been opened, with the folder that holds its files."""

    path: Path
    model: Model

    @property
    def is_shipped(self) -> bool:
        """The tests check our own models, so a run need not."""
        return _is_shipped(self.path)

    @property
    def unfitness(self) -> str:
        """Why the model is not fit for use, if so. Release 0.1.0 marked no card, so the stored figures count too."""
        return self.model.card.get(UNFIT) or no_better_than_chance(self.model.metrics)

    @property
    def warning(self) -> str:
        return self.warning_for(self.model.name)

    def warning_for(self, name: str) -> str:
        """For each row of results, and for the terminal. Blank if the model is fit for use."""
        if not self.unfitness:
            return ""
        return (
            f"The {self.model.kind} model '{name}' is not fit for use, so its probabilities are not to be "
            f"relied on, and it gives no level or class. {self.unfitness}"
        )

    @cached_property
    def _fingerprint(self) -> str:
        """It is slow to work out, and each scan's report asks for the summary."""
        return digest(vars(self.model) | {"scope": asdict(self.model.scope)})

    def summary(self) -> ModelSummary:
        model = self.model
        unfit = {UNFIT: self.unfitness} if self.unfitness else {}
        return {
            "kind": model.kind,
            "name": model.name,
            "fingerprint": self._fingerprint,
            "card": unfit | model.card | {"Scope": str(model.scope).capitalize() + "."},
            "thresholds": model.thresholds,
        }

    def read_file(self, name: str) -> bytes:
        file = self.path / name
        data = file.read_bytes() if file.is_file() else b""
        if hashlib.sha256(data).hexdigest() != self.model.files.get(name):
            raise InputError(
                f"{name} of '{self.model.name}' is missing, damaged or from another model. "
                "Copy the whole model folder again."
            )
        return data

    @contextmanager
    def reading(self, schema_in: Path | None = None) -> Iterator[None]:
        """Check the model against the schema in its method's folder, and then let the block read and check it further.

        A fault that either finds becomes a message about the model.
        """
        try:
            if schema_in and not self.is_shipped:
                check_schema(asdict(self.model), schema_in)
            yield
        except (KeyError, TypeError, ValueError) as error:
            raise _damaged(self.path, error) from error


def _is_shipped(folder: Path) -> bool:
    return folder.resolve().is_relative_to(Path(__file__).resolve().parent.parent)


def threshold_name(point: str, classes: list[str], positive: int) -> str:
    """The key in ``model.json`` of an operating point's threshold for one class."""
    return point if len(classes) == 2 else f"{point}:{classes[positive]}"


def _check_thresholds(model: Model) -> None:
    """A model has all of its thresholds or, like the published one, none."""
    classes = range(len(model.classes))
    names = {threshold_name(point, model.classes, c) for point in ("youden", "sensitivity_90") for c in classes}
    if model.thresholds and set(model.thresholds) != names:
        raise ValueError(f"for its classes, its thresholds must be {', '.join(sorted(names))}")


def no_better_than_chance(metrics: HeadlineMetrics) -> str:
    """A sentence if the AUC's interval reaches 0.5, else nothing."""
    interval = metrics.get("auc_ci")
    if not interval or interval[0] > 0.5:
        return ""
    low, high = interval
    return f"It was not shown to do better than chance: AUC {metrics['auc']:.3f} ({low:.3f} to {high:.3f})."


def open_model(path: Path) -> ModelFolder:
    """Open a model's folder, or its ``model.json``. That is checked against the schema, and each file by its hash."""
    # A cluster's workers have another working directory.
    folder = (path.parent if path.name == MODEL_FILE else path).absolute()
    if not (folder / MODEL_FILE).is_file():
        raise InputError(f"{folder} holds no {MODEL_FILE}. Give the folder that 'nodulesuite train' wrote.")
    try:
        fields = read_finite_json(folder / MODEL_FILE)
        version = fields.get("format_version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{folder} has model format {version!r}, and this release reads {FORMAT_VERSION}. Update NoduleSuite."
            )
        if not _is_shipped(folder):
            check_schema(fields, Path(__file__).parent)
        del fields["format_version"]
        opened = ModelFolder(folder, Model(**fields | {"scope": Scope(**fields["scope"])}))
        _check_thresholds(opened.model)
        for name in opened.model.files:
            if Path(name).name != name:
                raise ValueError(f"'{name}' is not a file in the folder")
            opened.read_file(name)
    except (ValueError, RecursionError) as error:
        raise _damaged(folder, error) from error
    return opened


def save_model(path: Path, model: Model, files: Mapping[str, bytes]) -> ModelFolder:
    """``model.json`` is written last, so a folder that has one is complete."""
    for name, data in files.items():
        with replacing(path / name) as scratch:
            scratch.write_bytes(data)
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    write_json(path / MODEL_FILE, {"format_version": FORMAT_VERSION, **asdict(model), "files": hashes}, indent=1)
    return open_model(path)


def _damaged(folder: Path, error: Exception) -> InputError:
    fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:300]
    return InputError(f"{folder / MODEL_FILE} is not a valid model: {fault}. Copy the model folder again.")
