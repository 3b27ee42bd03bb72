"""What a run really did. The manuscript's sections say nothing that is not in this record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from nodulesuite.learning.data.labelled import CohortNodule, LabelledCohort

Command = Literal["train", "study", "evaluate", "compare", "agreement"]
# "regression" has one coefficient for each predictor. Terms that were mined from trees count as "trees".
Family = Literal["regression", "trees", "kernel", "network"]


@dataclass(frozen=True, kw_only=True)
class ModelSize:
    """How much one model asked of its training set. A category counts once for each of its coefficients."""

    title: str
    family: Family
    candidates: int | None
    """The predictors on offer before any step that looked at the labels. None if it learns from images."""
    final: int | None
    """Those in the model as fitted on the whole training set, without the intercept. None if that is not known."""
    weights: int | None = None
    """How many a network learned."""


@dataclass(frozen=True, kw_only=True)
class ModelFacts:
    """What a kind of model did in this run, in whole sentences. What is blank is left for the author.

    The sentences are about the run's own model, which is the first of a study, and hold no ids or file names.
    """

    sizes: Sequence[ModelSize] = ()
    """The run's own model comes first."""
    predictors: str = ""
    """What was offered to the model."""
    clinical: Sequence[str] = ()
    """The predictors on offer that are not computed from the image's voxels, such as age or a reader's finding."""
    preprocessing: str = ""
    """Resampling and clipping of the image. This and the next three are blank for a plain table."""
    discretisation: str = ""
    filters: str = ""
    extraction: str = ""
    """Which software computed which features."""
    feature_classes: str = ""
    defaults: str = ""
    """That the other settings of the extraction were the software's defaults, if they were."""
    stability: str = ""
    """How features were tested for reliability, if they were. It is not for ``--stable``, which is known anyway."""
    missing: str = ""
    scaling: str = ""
    selection: str = ""
    algorithm: str = ""
    """The classifier or network, and how its settings were chosen."""
    imbalance: str = ""
    """Any weighting or resampling of the classes, or that there was none."""
    confounders: str = ""
    """Any correction for scanners or centres."""
    explanation: str = ""
    """What the report shows of how the model decides."""
    unlabelled: str = ""
    """What nodules without a label were still used for. It is shown only if there are any."""
    without_radiomics: Sequence[str] = ()
    """The titles of the run's models that have only clinical predictors."""
    predictor_table: str = ""
    """The title of the report's section that describes the clinical predictors by class, if it has one."""


@dataclass(frozen=True, kw_only=True)
class Development:
    """How a model was fitted. `training` names the set that it learned from, and `folds` is 0 with a validation set."""

    facts: ModelFacts
    training: str
    folds: int
    seed: int
    is_calibrated: bool
    soft_label: str = ""
    stable: str = ""
    """A sentence on the list of stable features that narrowed the candidates, if one did."""
    in_agreement: str = ""
    """A sentence if the agreement behind that list had patients of a held-out set."""
    best: str = ""
    """A study's sentence on which of its models did best."""
    studied: str = ""
    """A study's sentences on which models it fitted, and which one the facts are of."""


@dataclass(frozen=True, kw_only=True)
class StudyRecord:
    """One run of a command. A command with no labels, as ``agreement``, needs only the fields without a default."""

    command: Command
    nodules: Sequence[CohortNodule]
    """Every nodule that a row of the cohort file gives, as from `LabelledCohort.fates`."""
    has_images: bool
    versions: Mapping[str, str]
    label: str = ""
    classes: Sequence[str] = ()
    """The positive one is the last of two."""
    neighbours: int = 0
    """How many nodules that no row asks for were read with their scans."""
    outliner: str = ""
    """The name of the outliner, if any nodule was given by a point."""
    model: str = ""
    """The title of the model that the results are of, unless they are by model."""
    results: Mapping[str, str] = field(default_factory=dict)
    """By set or model, the main result in a few words, as in "AUC 0.81 (0.74 to 0.87)"."""
    comparators: Sequence[str] = ()
    """The titles of the models that were judged beside the first one, on the same nodules."""
    without_radiomics: Sequence[str] = ()
    """Those of the comparators that are known to use none."""
    held_out: Sequence[str] = ()
    """For stored models, the cohort's own sets that test them, with the one that the report leads with first."""
    missing: str = ""
    """For stored models, what was done about missing predictors."""
    predictor_table: str = ""
    """As in `ModelFacts`."""
    by: Sequence[str] = ()
    """The headings of the subgroups."""
    names_patients: bool = True
    """False if each scan or row was taken as another patient."""
    has_characteristics: bool = False
    """Whether the report has `report.cohort_section`."""
    rows: int = 0
    """How many the cohort file has, if several may give one nodule."""
    flow_notes: Sequence[str] = ()
    measures: str = ""
    uncertainty: str = ""
    tests: str = ""
    """These three are sentences on what was measured, on the intervals, and on how models were compared."""
    independence: str = ""
    """For a stored model, the verdict on whether it was trained on these patients."""
    development: Development | None = None
    """None unless the run fitted a model."""
    reliability: str = ""
    """For ``agreement``, sentences on the readers and on how agreement was measured."""

    @classmethod
    def of(
        cls,
        command: Command,
        labelled: LabelledCohort,
        nodules: Sequence[CohortNodule],
        label: str,
        versions: Mapping[str, str],
    ) -> "StudyRecord":
        """What a labelled cohort tells by itself, for a report that has its characteristics."""
        return cls(
            command=command,
            nodules=nodules,
            has_images=labelled.has_images,
            versions=versions,
            label=label,
            classes=labelled.data.classes,
            neighbours=labelled.neighbours,
            outliner=labelled.points.outliner if labelled.points else "",
            by=list(labelled.groups),
            names_patients=labelled.names_patients,
            has_characteristics=True,
        )
