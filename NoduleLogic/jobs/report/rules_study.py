"""The rule paper's own tables and figures: the rules, how they recur, their features and SHAP values."""

from typing import Any

import numpy as np

from NoduleLogic.evaluation import plots, shapley
from NoduleLogic.imaging.volume import Array
from NoduleLogic.jobs.display import MISSING, percent, signed
from NoduleLogic.jobs.report.page import Section, Table
from NoduleLogic.rules.learner import FittedRules, values_of
from NoduleLogic.rules.ruleset import RuleSet
from NoduleLogic.training.dataset import Dataset
from NoduleLogic.training.experiment import Plan, Trial

# Two terms are the same in effect if what they add to the score correlates at least this much.
SAME_EFFECT = 0.8


def contributions(ruleset: RuleSet, data: Dataset, index: Array) -> Array:
    """Nodules x terms, rules first. What is unknown adds half of a rule, and nothing of a linear term."""
    return np.array(
        [
            [rule.coefficient * (0.5 if (state := rule.fires(values)) is None else state) for rule in ruleset.rules]
            + [0.0 if (value := values[term.feature]) is None else term.contribution(value) for term in ruleset.linear]
            for values in values_of(data, index, ruleset.features)
        ]
    )


def sections(data: Dataset, plan: Plan, trial: Trial) -> tuple[list[Section], dict[str, Any]]:
    assert isinstance(trial.fitted, FittedRules)
    calibration, terms, known = trial.tuning.calibration, trial.fitted.terms, data.labelled(plan.train)
    ruleset = trial.fitted.ruleset.scaled(calibration.slope, calibration.intercept)
    added = contributions(ruleset, data, known)
    in_folds = [RuleSet.from_json(facts["ruleset"]) for facts in trial.fold_facts]
    recurrence = sum(
        (_has_match(added, contributions(other, data, known)) for other in in_folds), np.zeros(added.shape[1], int)
    )
    shap_values = added - added.mean(axis=0)

    names = [f"Rule {n}" for n in range(1, len(ruleset.rules) + 1)] + [
        f"Linear {n}" for n in range(1, len(ruleset.linear) + 1)
    ]
    described = [
        [
            "; ".join(f"{terms[c.feature].title} {terms[c.feature].needs(c)}" for c in rule.conditions),
            rule.source,
            percent(rule.support),
            signed(rule.coefficient, 3),
        ]
        for rule in ruleset.rules
    ] + [
        [
            f"{terms[t.feature].title}, less {t.centre:.4g} (within {t.low:.4g} to {t.high:.4g})",
            MISSING,
            MISSING,
            f"{t.coefficient:+.3g}",
        ]
        for t in ruleset.linear
    ]
    rows = [
        [name, *cells, f"{np.abs(values).mean():.3f}", f"{count} of {len(in_folds)}"]
        for name, cells, values, count in zip(names, described, shap_values.T, recurrence, strict=True)
    ]
    header = ["Term", "Conditions", "Source", "Support", "Coefficient", "Mean |SHAP|", "Folds with its like"]
    tables = [Table(f"The score starts at {signed(ruleset.intercept, 3)}", header, rows)]
    used = [
        [terms[name].title, f"{sum(name in other.features for other in in_folds)} of {len(in_folds)}"]
        for name in ruleset.features
    ]
    tables.append(Table("Features", ["Feature", "Folds that also use it"], used))
    if steps := trial.facts["steps"]:
        tables.append(Table("Left after each step", list(steps), [[str(count) for count in steps.values()]]))
    notes = [
        "A fold has a term's like if one of its own terms moves the score the same way (correlation "
        f"{SAME_EFFECT} or more)."
    ]
    notes += [f"Departure: {text}." for text in trial.facts["relaxed"]]

    signs = np.sign([*(rule.coefficient for rule in ruleset.rules), *(term.coefficient for term in ruleset.linear)])
    figures = {"SHAP values": shapley.beeswarm(names, shap_values, added * signs)}
    for name in (name for name in ruleset.features if not terms[name].yes_no):
        values = data.matrix([name])[known, 0]
        limits = [limit for rule in ruleset.rules for c in rule.conditions if c.feature == name for limit in c.limits]
        by_class = {
            label: values[(data.labels[known] == c) & np.isfinite(values)] for c, label in enumerate(data.classes)
        }
        figures[f"{name}, with its thresholds"] = plots.distributions(by_class, limits)
    return [Section("Rules", notes, tables, figures)], {
        "recurrence": dict(zip(names, recurrence.tolist(), strict=True))
    }


def _has_match(added: Array, others: Array) -> Array:
    with np.errstate(invalid="ignore", divide="ignore"):
        correlation = np.corrcoef(added.T, others.T)[: added.shape[1], added.shape[1] :]
    return np.asarray((np.nan_to_num(correlation) >= SAME_EFFECT).any(axis=1))
