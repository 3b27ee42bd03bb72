"""Training RGGA-Net, and its paper's comparisons."""

from dataclasses import dataclass, field

from NoduleLogic.errors import InputError, listed
from NoduleLogic.imaging.volume import Array
from NoduleLogic.jobs.cohorts.cohort import Cohort
from NoduleLogic.jobs.learning.recipes.recipe import Recipe, has_whole_scans
from NoduleLogic.models.analysis import Analysis
from NoduleLogic.risk.inputs import PAPER_PATCH_ZYX, TIGHT_PATCH_ZYX, Preprocessing
from NoduleLogic.risk.preparation import RiskPreparation
from NoduleLogic.risk.variants import RGGA_NET, VARIANTS
from NoduleLogic.training.dataset import Dataset
from NoduleLogic.training.learner import Learner


@dataclass(kw_only=True)
class RiskRecipe(Recipe):
    """With no `field_of_view`, it is the paper's patch if every image is a whole scan, else the mask's own."""

    kind = "risk"
    libraries = ("torch", "torch-geometric", "monai", "scikit-learn")
    with_neighbours = True

    variant: str = RGGA_NET
    variants: tuple[str, ...] = ()
    field_of_view: str = ""
    patch: tuple[int, ...] = ()
    epochs: int = 20
    seeds: int = 3
    score_title: str = "Risk score"
    preprocessing: Preprocessing = field(default_factory=Preprocessing, init=False)

    def __post_init__(self) -> None:
        if unknown := [name for name in (self.variant, *self.variants) if name not in VARIANTS]:
            raise InputError(f"There is no variant '{unknown[0]}'. Choose among {listed(list(VARIANTS), 20)}.")

    def preparation(self, cohort: Cohort) -> Analysis:
        view = self.field_of_view or ("patch" if has_whole_scans(cohort) else "mask")
        patch = self.patch or (PAPER_PATCH_ZYX if view == "patch" else TIGHT_PATCH_ZYX)
        self.preprocessing = Preprocessing(field=view, patch_zyx=tuple(patch))
        return RiskPreparation(self.preprocessing)

    def learner(self, variant: str = "") -> Learner:
        from NoduleLogic.risk.learner import RiskLearner

        return RiskLearner(
            preprocessing=self.preprocessing,
            variant=variant or self.variant,
            epochs=self.epochs,
            seeds=self.seeds,
            score_title=self.score_title,
        )

    def study(self) -> list[Learner]:
        return [self.learner(name) for name in dict.fromkeys([self.variant, *(self.variants or VARIANTS)])]

    def rival_inputs(self, data: Dataset) -> dict[str, Array]:
        return {"Logistic regression, 56 features": data.features}

    def method(self) -> str:
        chosen = self.preprocessing
        view = (
            f"only the nodule's own slices and {chosen.rim_mm:g} mm round it in-plane"
            if chosen.field == "mask"
            else "all the image that fits"
        )
        return (
            f"CT was clipped to {chosen.clip_hu[0]} to {chosen.clip_hu[1]} HU and resampled to "
            f"{chosen.spacing_mm:g} mm "
            f"by B-spline. Each nodule gave a patch of {' x '.join(map(str, chosen.patch_zyx))} voxels, "
            f"holding {view}, "
            f"and 56 PyRadiomics features (bin width {chosen.bin_width:g}), standardised on the training "
            "data. Networks "
            f"were trained for {self.epochs} epochs by AdamW with focal loss; the probabilities of {self.seeds} "
            "seeds were averaged, then Platt-scaled."
        )
