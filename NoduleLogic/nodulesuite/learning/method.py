"""How a method that can be trained declares itself."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from nodulesuite.core.method import Method
from nodulesuite.core.options import Option, options_of

if TYPE_CHECKING:
    from nodulesuite.learning.recipe import Recipe


@dataclass(frozen=True, kw_only=True)
class TrainableMethod(Method):
    """Its training code is named as ``module:name``, and imported on use, as its packages may be missing."""

    training_options: type
    """A dataclass whose fields are the options of `train` and `study`. The recipe inherits from it."""
    recipe: str
    extra: str
    """The group of packages in `optional.PACKAGES` that training needs."""
    libraries: tuple[str, ...] = ("scikit-learn",)
    """The distributions whose versions its models and reports record, besides those of every run."""
    trains_on_radiomics: bool = True
    evaluation_note: str = ""
    """What an evaluation's report adds to its methods."""
    table_scorer: str = ""
    """A function with which `evaluate` applies its models to a plain table of features."""
    cohort_describer: str = ""
    """A function that gives a `CohortDescription` of an evaluation's cohort, by the model's own predictors."""
    harmoniser: str = ""
    """A function that teaches its models new scanners."""

    def options_for(self, command: str) -> list[Option]:
        return [option for option in options_of(self.training_options) if option.command in ("", command)]

    def new_recipe(self, command: str, **options: object) -> "Recipe":
        recipe: Recipe = resolve_name(self.recipe)(studying=command == "study", **options)
        return recipe
