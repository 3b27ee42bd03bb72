"""Applying a rule model to nodules."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from scipy.special import expit

from nodulesuite.core.analysis import OUT_OF_SCOPE, Outcome
from nodulesuite.core.columns import Cell, Column
from nodulesuite.core.feature_set import feature_columns
from nodulesuite.core.folder import ModelFolder, ModelSummary
from nodulesuite.core.results import NoduleResult
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import Field
from nodulesuite.imaging.measurements import measure
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.tissue import plausible_outlines
from nodulesuite.learning.data.own_findings import field_of
from nodulesuite.methods.rules.columns import columns_for
from nodulesuite.methods.rules.features import SHORT_MARGIN, has_enough_image, rule_features
from nodulesuite.methods.rules.predictors import ESTIMATED_TYPES, encode, terms_of
from nodulesuite.methods.rules.report import fired_rules
from nodulesuite.methods.rules.ruleset import RuleSet
from nodulesuite.methods.rules.wording import RulesDetails, Term, explain
from nodulesuite.radiomics.cache import Features
from nodulesuite.radiomics.extraction import all_defined, is_feature
from nodulesuite.reports.document import Block
from nodulesuite.reports.sections import ReportedAnalysis

SHIPPED_MODEL = Path(__file__).parent / "published"
# How much further a plausible outline reaches.
WIDER_VOXELS = 1


class RuleModel:
    """A rule model's parts. `features` are computed from the image; `fields` are the findings that it asks for."""

    def __init__(self, folder: ModelFolder) -> None:
        self.folder = folder
        with folder.reading(Path(__file__).parent):
            parameters = folder.model.parameters
            self.ruleset = RuleSet.from_json(parameters)
            self.terms = {name: Term(**parameters["terms"][name]) for name in self.ruleset.features}
            self.fields = {name: field_of(name, one["choices"]) for name, one in parameters["findings"].items()}
            given = {name for one in self.fields.values() for name in terms_of(one)}
            self.features = [name for name in parameters["terms"] if name in self.terms and name not in given]
            self.column = str(parameters["probability_column"])
            self.title = str(parameters["probability_title"])


@dataclass(kw_only=True)
class RulesAnalysis(ReportedAnalysis):
    folder: ModelFolder
    needs_radiomics = True

    def __post_init__(self) -> None:
        self.rules = RuleModel(self.folder)
        model = self.folder.model
        if not model.preprocessing:
            raise InputError(
                f"'{model.name}' learned from a plain table, whose extraction settings are unknown, so it cannot be "
                "applied to images. Evaluate it on a table, or train it on a cohort of images."
            )
        with self.folder.reading():
            if strange := [name for name in self.rules.features if not is_feature(name)]:
                raise ValueError(f"'{strange[0]}' is neither a feature nor a finding")
            self.bin_width = float(model.preprocessing["bin_width"])
            i, j, k = map(int, model.preprocessing["margin_voxels"])
            self.margin_voxels = i, j, k

    @property
    def margin(self) -> Margin:
        return Margin(voxels=max(self.margin_voxels) + WIDER_VOXELS)

    @property
    def columns(self) -> list[Column]:
        return [*columns_for(self.model_summary()), *feature_columns(self.rules.features)]

    @property
    def findings(self) -> Mapping[str, Field]:
        return self.rules.fields

    def model_summary(self) -> ModelSummary:
        return {**self.folder.summary(), "probability_column": self.rules.column, "probability_title": self.rules.title}

    def gives_range(self, row: Mapping[str, Cell]) -> bool:
        return row.get("rule_score_low") != row.get("rule_score_high")

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        """With an unknown finding, from the middle of the score's range."""
        if row.get(f"{self.rules.column}_low") is None:
            return OUT_OF_SCOPE
        positive = float(expit(sum(float(row[f"rule_score_{end}"] or 0) for end in ("low", "high")) / 2))
        return [1 - positive, positive]

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        """The score and the rules that fired tell the probability, so they are withheld with it."""
        features, measured = all_defined(self._features(nodule)), measure(nodule)
        verdict = self.folder.model.scope.judge(measured, nodule.findings)
        if not has_enough_image(nodule, self.rules.features, margin_voxels=self.margin_voxels):
            verdict = verdict.but([SHORT_MARGIN])
        estimated = measured.nodule_type_source == "estimated"
        # An estimate of part-solid rules out neither of the others, so it assumes nothing.
        assumes_type = estimated and measured.nodule_type != "part-solid"
        if assumes_type and "nodule_type" in self.rules.fields and not self.folder.model.scope.subsolid_only:
            verdict = verdict.assuming(f"{' or '.join(ESTIMATED_TYPES[str(measured.nodule_type)])} type")
        outcome = Outcome(
            values={"rules_scope": str(verdict), **features},
            notes=verdict.notes(self.rules.title, ignore_scope=self.ignore_scope),
        )
        if verdict.withholds(ignore_scope=self.ignore_scope):
            return outcome

        ruleset, column = self.rules.ruleset, self.rules.column
        typed = nodule.findings | {"nodule_type": measured.nodule_type or ""}
        findings = encode(self.rules.fields, typed, type_is_estimated=estimated)
        values = {**features, **findings}
        low, high = ruleset.score_range(values)
        others = [ruleset.score_range(self._features(other) | findings) for other in plausible_outlines(nodule)]
        fired = [rule.fires(values) for rule in ruleset.rules]
        outcome.values |= {
            "rule_score_low": low,
            "rule_score_high": high,
            f"{column}_low": float(expit(low)),
            f"{column}_high": float(expit(high)),
            f"{column}_outline_low": float(expit(min(low, *(ends[0] for ends in others)))),
            f"{column}_outline_high": float(expit(max(high, *(ends[1] for ends in others)))),
            "rules_fired": " ".join(f"R{n}" for n, state in enumerate(fired, 1) if state),
            "rules_undecided": " ".join(f"R{n}" for n, state in enumerate(fired, 1) if state is None),
        }
        outcome.details = RulesDetails(intercept=ruleset.intercept, rules=explain(ruleset, self.rules.terms, values))
        return outcome

    def below_pictures(self, result: NoduleResult) -> list[Block]:
        details = result.details.get("rules")
        return [fired_rules(cast(RulesDetails, details))] if details else []

    def _features(self, nodule: Nodule) -> Features:
        return rule_features(nodule, self.rules.features, bin_width=self.bin_width, margin_voxels=self.margin_voxels)
