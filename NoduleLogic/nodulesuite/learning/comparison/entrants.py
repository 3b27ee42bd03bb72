"""What takes part in a comparison: the user's models, and the baselines beside them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from nodulesuite.core.comparator import Comparator
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.method import Method
from nodulesuite.learning.comparison.classes import ClassMap, Question, baseline_map, youden_thresholds
from nodulesuite.learning.fitting.baselines import VOLUME
from nodulesuite.learning.method import TrainableMethod


@dataclass(frozen=True)
class SavedModel:
    method: TrainableMethod
    folder: ModelFolder


@dataclass(frozen=True, kw_only=True)
class Entrant:
    """A `saved` model, a method that is a `Comparator`, or, with neither, the nodule's volume."""

    name: str
    predicts: str
    classes: ClassMap
    thresholds: dict[int, float] = field(default_factory=dict)
    """By the position of its own class."""
    saved: SavedModel | None = None
    baseline: Method | None = None

    @property
    def comparator(self) -> Comparator | None:
        return self.baseline.comparator if self.baseline else None

    @property
    def only_ranks(self) -> bool:
        """Whether its scores are no probabilities."""
        return not (self.saved or self.baseline)


def entrants(
    models: Sequence[SavedModel], maps: Sequence[ClassMap], cohort: Question, baselines: Sequence[Method] | None
) -> list[Entrant]:
    """The models in the order given, then the `baselines` and volume. With None there are only the models."""
    found = []
    for saved, classes in zip(models, maps, strict=True):
        model = saved.folder.model
        predicts, thresholds = str(Question(model.label, model.classes)), youden_thresholds(model)
        found.append(Entrant(name=model.name, predicts=predicts, classes=classes, thresholds=thresholds, saved=saved))
    if baselines is not None:
        classes = baseline_map(cohort)
        for method in baselines:
            assert method.comparator is not None
            name, predicts, threshold = method.comparator.name, method.comparator.predicts, method.comparator.threshold
            found.append(
                Entrant(name=name, predicts=predicts, classes=classes, thresholds={1: threshold}, baseline=method)
            )
        larger = f"{cohort.column} = {cohort.classes[classes.targets[1]]}, if it is larger"
        found.append(Entrant(name=VOLUME, predicts=larger, classes=classes))
    return _told_apart(found)


def _told_apart(found: list[Entrant]) -> list[Entrant]:
    """A model that shares its name gets its place among the models given, since results name no folder."""
    while True:
        uses = Counter(one.name.casefold() for one in found)
        shared = [n for n, one in enumerate(found) if one.saved and uses[one.name.casefold()] > 1]
        if not shared:
            return found
        for n in shared:
            found[n] = replace(found[n], name=f"{found[n].name} (model {n + 1})")
