"""What the mining or refitting of rules did, for the manuscript."""

from dataclasses import replace

from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.validation import Validation
from nodulesuite.learning.manuscript import feature_facts
from nodulesuite.learning.manuscript.record import ModelFacts, ModelSize
from nodulesuite.methods.rules.learner import MAX_MISSING, FittedRules
from nodulesuite.methods.rules.selection import KEPT_FEATURES, MRMR_FEATURES

UNKNOWN_VALUE = "A nodule with an unknown value was judged at the middle of its score's range."


def rules_facts(data: Dataset, validation: Validation) -> ModelFacts:
    assert isinstance(validation.fitted, FittedRules)
    fitted, learner = validation.fitted, validation.fitted.learner
    offered = fitted.ruleset.features if learner.start else data.feature_names
    features = [name for name in offered if name not in learner.finding_terms]
    facts = ModelFacts()
    if learner.preprocessing:
        facts = feature_facts.extraction_facts(features, learner.preprocessing["bin_width"])
        facts = replace(
            facts, preprocessing="None: features were computed on each scan's own grid, without resampling."
        )
    origin = "radiomics features" if learner.preprocessing else "columns of the table"
    findings = list(dict.fromkeys(name.partition("=")[0] for name in offered if name in learner.finding_terms))
    facts = replace(
        facts,
        predictors=f"{len(features)} {origin}" + (f", and the findings {', '.join(findings)}." if findings else "."),
        clinical=findings,
        imbalance="The classes were not resampled, and no class was given a weight.",
        confounders=feature_facts.NO_CORRECTION,
        explanation="The rules with their coefficients, and SHAP values; see 'Rules'.",
    )
    terms = len(fitted.ruleset.rules) + len(fitted.ruleset.linear)
    if learner.start:
        return _refitted(facts, validation.title, terms)
    relaxed = f" In the final fit: {'; '.join(fitted.relaxed)}." if fitted.relaxed else ""
    return replace(
        facts,
        sizes=[ModelSize(title=validation.title, family="trees", candidates=len(offered), final=terms)],
        missing=f"While mining, a missing value took the median, and a predictor missing in over {MAX_MISSING:.0%} of "
        f"nodules was dropped. {UNKNOWN_VALUE}",
        scaling="Selection worked on ranks. Rules test values in their own units; linear terms were winsorised "
        "and centred.",
        selection="Within the training data of each fit, near-constant and correlated features were dropped; mRMR kept "
        f"at most {MRMR_FEATURES}, and LASSO on subsamples at most {KEPT_FEATURES} predictors.",
        algorithm="Rules were mined from gradient boosting, random forest and AdaBoost, merged, and pruned "
        "by LASSO and "
        f"SHAP to at most {learner.max_rules} terms of a logistic regression.{relaxed}",
    )


def _refitted(facts: ModelFacts, title: str, rules: int) -> ModelFacts:
    return replace(
        facts,
        sizes=[ModelSize(title=title, family="regression", candidates=rules, final=rules)],
        predictors=f"The {rules} published rules, which read {facts.predictors}",
        missing=f"In fitting, a rule that could not be decided counted as half. {UNKNOWN_VALUE}",
        scaling="None: the rules test values in their own units.",
        selection="None: the published rules and their thresholds were kept.",
        algorithm="A logistic regression refitted the rules' coefficients, shrunk towards a multiple of the "
        "published ones.",
    )
