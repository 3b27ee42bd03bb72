"""What cross-validation asks of each method's training code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from nodulesuite.core.calibration import Calibration
from nodulesuite.core.folder import ModelFolder
from nodulesuite.files import JsonObject
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.progress import Progress

# The heading under which a card says that its model can only be evaluated on tables.
TABLES_ONLY = "Not for images"


@dataclass(frozen=True)
class ModelParts:
    """A method's own part of a model folder. `card` adds to, or overrules, the card that every model gets."""

    preprocessing: JsonObject
    parameters: JsonObject
    files: Mapping[str, bytes] = field(default_factory=dict)
    card: dict[str, str] = field(default_factory=dict)


class Fitted(Protocol):
    """A model that has learned from one training set."""

    def predict(self, data: Dataset, index: Array) -> Array:
        """Probabilities as members x nodules x classes; the members of an ensemble are its seeds."""
        ...

    def facts(self) -> Mapping[str, object]:
        """The method's own record of this fit, such as the features it chose. It is kept as JSON, for the report."""
        ...

    def store(self, data: Dataset, calibration: Calibration) -> ModelParts: ...

    def predict_stored(self, folder: ModelFolder, data: Dataset, index: Array) -> Array:
        """Nodules x classes, from the saved files and through the code that users will run."""
        ...


class Learner(Protocol):
    """A way to fit a model, with all its settings chosen."""

    @property
    def title(self) -> str: ...

    @property
    def needs_calibration(self) -> bool:
        """Whether its output is not a probability until it is scaled, as after focal loss."""
        ...

    def settings(self) -> dict[str, object]:
        """Everything besides the data that the fit depends on."""
        ...

    def fit(self, data: Dataset, train: Array, work: Path, progress: Progress) -> Fitted:
        """Learn from the nodules in `train` alone. `work` is a folder for this fit's checkpoints."""
        ...
