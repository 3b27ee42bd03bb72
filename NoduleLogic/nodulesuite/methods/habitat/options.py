"""The options of ``train habitat`` and ``study habitat``."""

from dataclasses import dataclass

from nodulesuite.core.options import option
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS
from nodulesuite.methods.habitat.mapping import DEFAULT_RADIUS_MM, HABITATS, RADIUS_LIMITS_MM, WHOLE

# The paper's models, by the word that chooses each: its title and its regions.
MODELS = {
    "combined": ("Combined", HABITATS[:2]),
    **{region: (f"Habitat {region[-1]}", (region,)) for region in HABITATS},
    "radiomics": ("Whole-nodule radiomics", (WHOLE,)),
}


@dataclass(kw_only=True)
class HabitatOptions:
    regions: str = option("combined", "default: combined, which is habitats 1 and 2", choices=tuple(MODELS))
    classifier: str = option("svm", "default: svm", choices=tuple(CLASSIFIERS))
    classifiers: tuple[str, ...] = option(
        tuple(CLASSIFIERS),
        "those to compare (default: all)",
        metavar="A,B",
        choices=tuple(CLASSIFIERS),
        command="study",
    )
    habitat_radius: float = option(DEFAULT_RADIUS_MM, "default 1.8", metavar="MM", limits=RADIUS_LIMITS_MM)
