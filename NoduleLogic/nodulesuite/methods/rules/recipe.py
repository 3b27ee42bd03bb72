"""Mining or refitting decision rules, and the paper's comparisons."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from nodulesuite.cohorts.cohort import Cohort
from nodulesuite.cohorts.sheet import Sheet, read_labelled_sheet
from nodulesuite.core.feature_set import FeatureSet
from nodulesuite.core.folder import open_model
from nodulesuite.core.scope import Scope
from nodulesuite.errors import InputError, listed
from nodulesuite.files import JsonObject
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.independence import add_value_hashes, hashed_columns
from nodulesuite.learning.data.labelled import LabelledCohort
from nodulesuite.learning.data.leaks import repeats_label
from nodulesuite.learning.data.loader import Loader
from nodulesuite.learning.data.plain_table import about_chosen, feature_columns, load_table, refuse_leaks
from nodulesuite.learning.fitting.learner import Learner
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.learning.recipe import Recipe, about_fits, has_whole_scans
from nodulesuite.methods.rules import study
from nodulesuite.methods.rules.analysis import SHIPPED_MODEL, RuleModel
from nodulesuite.methods.rules.facts import rules_facts
from nodulesuite.methods.rules.features import (
    FULL_MARGIN,
    RULE_SET,
    TIGHT_MARGIN,
    definition_of,
    has_enough_image,
    rule_features,
)
from nodulesuite.methods.rules.fusion import Miner
from nodulesuite.methods.rules.learner import FittedRules, RulesLearner
from nodulesuite.methods.rules.options import RulesOptions
from nodulesuite.methods.rules.predictors import USUAL, field_from_values
from nodulesuite.methods.rules.ruleset import RuleSet
from nodulesuite.methods.rules.tables import with_findings
from nodulesuite.methods.rules.trees import SOURCES
from nodulesuite.radiomics.cache import Features
from nodulesuite.radiomics.extraction import BIN_WIDTH_HU, NEEDED_VOXELS
from nodulesuite.reports.page import Section


@dataclass(kw_only=True)
class RulesRecipe(RulesOptions, Recipe):
    explains = True

    _findings: dict[str, Field] = field(default_factory=dict, init=False)
    _preprocessing: JsonObject = field(default_factory=dict, init=False)
    _miners: dict[Hashable, tuple[Miner, dict[str, int]]] = field(default_factory=dict, init=False)
    _title: str = field(default="", init=False)

    @cached_property
    def published(self) -> RuleModel | None:
        """The published rules, if they are to be refitted."""
        return RuleModel(open_model(SHIPPED_MODEL)) if self.start_from else None

    def load(self, loader: Loader) -> LabelledCohort:
        source, label = loader.source, loader.source.labelling.column
        sheet = read_labelled_sheet(source.sheet, label, self.predictors)
        self._findings = self._chosen_findings(sheet, label)
        if self._findings:
            logging.getLogger(__name__).info("Findings that are predictors: %s.", listed(list(self._findings), 30))
        stable, narrowing = source.stable, None
        if stable and self.published:
            raise InputError("The published rules have their own features. Leave out --stable, or --start-from.")
        if "image" in sheet:
            cohort, classes = source.read(binary=True, fields=FIELDS | self._findings)
            cohort = source.labelled_scans(cohort, classes)
            features = self.preparation(cohort)
            if stable:
                narrowing = stable.narrow(features.names, features.definition)
                features = self.preparation(cohort, narrowing.names)
            labelled = loader.load(cohort, classes, features)
        else:
            names = feature_columns(sheet, label, self._findings) if self.studying or not self.published else []
            names = list(dict.fromkeys([*names, *(self.published.features if self.published else [])]))
            narrowing = stable.narrow(names, None) if stable else None
            labelled = load_table(source, sheet, narrowing.names if narrowing else names, self._findings)
            refuse_leaks(labelled)
        labelled.narrowing = narrowing
        self._title = f"Probability of {label} {labelled.data.classes[1]}"
        add_value_hashes(labelled, hashed_columns(labelled.data.feature_names))
        return with_findings(labelled, self._findings)

    def preparation(self, cohort: Cohort, candidates: Sequence[str] = RULE_SET) -> FeatureSet:
        published = self.published
        if published and self.field_of_view == "mask":
            raise InputError(
                "The published thresholds hold for features that see the image round the nodule. Leave out "
                "--field-of-view mask, or mine new rules without --start-from."
            )
        whole = self.field_of_view == "scan" if self.field_of_view else bool(published) or has_whole_scans(cohort)
        margin = FULL_MARGIN if whole else TIGHT_MARGIN
        self._preprocessing = {"bin_width": BIN_WIDTH_HU, "margin_voxels": list(margin)}
        names = published.features if published and not self.studying else list(candidates)
        compute = partial(_features, names, margin, published.features if published else [])
        recorded, defined_by = self._preprocessing | {"features": names}, partial(definition_of, margin_voxels=margin)
        return FeatureSet(recorded, names, Margin(voxels=max(margin)), compute, defined_by=defined_by)

    def learner(self) -> Learner:
        if self.published:
            return self._learner("Published rules, refitted", start=self.published.ruleset)
        return self._learner("Fused rules")

    def study(self) -> list[Learner]:
        alone = [self._learner(f"{source[0].upper()}{source[1:]} rules", sources=(source,)) for source in SOURCES]
        refitted = [self.learner()] if self.published else []
        logistic = self._learner("Selected features, logistic regression", sources=())
        return [self._learner("Fused rules"), *alone, logistic, *refitted]

    def fit_seconds(self, nodules: int) -> float:
        mined = self.studying or not self.published
        return 1 + nodules / 150 if mined else 0.1

    def methods_text(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> str:
        margin = self._preprocessing.get("margin_voxels")
        origin = (
            f"Features were computed by PyRadiomics' definitions (bin width 25, no resampling), with {margin} voxels "
            "of image round each nodule."
            if margin
            else "Features came from the user's table."
        )
        findings = f" The findings offered as predictors were {', '.join(self._findings)}." if self._findings else ""
        mining = (
            "Near-constant features and those with Spearman correlation above 0.9 were dropped; mRMR kept 100 and "
            "LASSO, repeated on 500 subsamples, 10. Rules from gradient boosting, random forest and AdaBoost went "
            "through RuleFit and the importance and correlation filters, were merged, and were pruned by LASSO and "
            f"SHAP to at most {self.max_rules} terms of a logistic regression."
        )
        refit = (
            "The published rules kept their thresholds; their coefficients were refitted, shrunk towards the "
            "published ones."
        )
        return (
            f"{origin}{findings} {refit if self.published and not self.studying else mining} {about_fits(plan)} "
            "While mining, a missing value took the median, and a predictor missing in "
            "over a fifth of nodules was dropped. A nodule with an unknown finding was judged at the middle "
            "of its score's range."
        )

    def facts(self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]) -> ModelFacts:
        return rules_facts(data, validations[0])

    def sections(
        self, data: Dataset, plan: SplitPlan, validations: Sequence[Validation]
    ) -> tuple[list[Section], Mapping[str, object]]:
        return study.sections(data, plan, validations[0])

    def terminal_lines(self, validation: Validation) -> list[str]:
        """Of a plain table, whose features were guessed from its columns."""
        fitted = validation.fitted
        if self._preprocessing or not isinstance(fitted, FittedRules):
            return []
        return about_chosen([name for name in fitted.ruleset.features if name not in fitted.learner.finding_terms])

    def scope(self, data: Dataset, train: Array) -> Scope:
        """Refitting keeps the published thresholds, so it can narrow their scope but never widen it."""
        seen = super().scope(data, train)
        if not self.published:
            return seen
        stated = self.published.folder.model.scope
        limits = [limit for limit in (seen.long_axis_below_mm, stated.long_axis_below_mm) if limit is not None]
        return replace(
            stated,
            long_axis_from_mm=seen.long_axis_from_mm,
            long_axis_below_mm=min(limits, default=None),
            slice_up_to_mm=seen.slice_up_to_mm,
        )

    def _learner(self, title: str, *, sources: tuple[str, ...] = SOURCES, start: RuleSet | None = None) -> RulesLearner:
        return RulesLearner(
            title=title,
            preprocessing=self._preprocessing,
            findings=self._findings,
            max_rules=self.max_rules,
            probability_title=self._title,
            miners=self._miners,
            sources=sources,
            start=start,
        )

    def _chosen_findings(self, sheet: Sheet, label: str) -> dict[str, Field]:
        for name in self.predictors:
            sheet.require(name)
            if sheet.key_of(name) in (sheet.key_of(label), sheet.key_of("scanner")):
                raise InputError(f"'{name}' cannot be a predictor. Remove it from --predictors.")
        offered = (*USUAL, *sorted(map(sheet.name_of, self.predictors)))
        names = [name for name in offered if name in sheet and sheet.key_of(name) != sheet.key_of(label)]
        if repeating := [name for name in dict.fromkeys(names) if repeats_label(sheet, name, label)]:
            logging.getLogger(__name__).warning(
                "These findings say the same as the label '%s', so they are not predictors: %s.",
                label,
                listed([sheet.heading_of(name) for name in repeating]),
            )
            names = [name for name in names if name not in repeating]
        found = {name: field_from_values(name, (row[name] for row in sheet.rows)) for name in names}
        if self.published and any(repeats_label(sheet, name, label) for name in self.published.fields):
            raise InputError(
                f"The published rules use '{label}', so they cannot be fitted to it. Choose another label."
            )
        return found | self.published.fields if self.published else found


def _features(names: list[str], margin: tuple[int, ...], published: list[str], nodule: Nodule) -> Features:
    """`published` names the features that must mean what they mean in the published rules."""
    if not has_enough_image(nodule, published):
        raise InputError(
            f"The published rules need {NEEDED_VOXELS} voxels of image on every side of the nodule, and this image is "
            "cropped tighter. Give whole scans or wider crops, or mine new rules without --start-from."
        )
    return rule_features(nodule, names, margin_voxels=margin)
