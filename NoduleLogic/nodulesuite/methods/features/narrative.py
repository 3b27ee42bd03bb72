"""What happened in one run's fits, in sentences for the methods paragraph and the checklists."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS, LOGISTIC
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.manuscript.feature_facts import classifier_sentence
from nodulesuite.learning.manuscript.record import ModelFacts
from nodulesuite.learning.recipe import about_fits
from nodulesuite.methods.features.characteristics import characteristics, tests_sentence
from nodulesuite.methods.features.learner import COMBINED, FeaturesLearner, FitFacts, FittedFeatures
from nodulesuite.methods.features.model import Equation
from nodulesuite.methods.features.odds import FIRTH, WALD, odds_ratios
from nodulesuite.methods.features.signature import INNER_FOLDS
from nodulesuite.methods.features.wording import facts_of

PRE_VALIDATION = (
    "The combined model took the clinical predictors and a radiomics score, which is the log-odds of a logistic "
    "regression on the selected features. It learned from pre-validated scores: selection and regression were "
    f"repeated in up to {INNER_FOLDS} inner folds of patients, and each nodule was scored by the fit that had not seen "
    "its patient."
)


@dataclass(frozen=True)
class RunNarrative:
    """The `validations` are those of the `learners`, of which the first is the run's own."""

    learners: Sequence[FeaturesLearner]
    data: Dataset
    plan: SplitPlan
    validations: Sequence[Validation]
    is_study: bool

    def facts(self) -> ModelFacts:
        """All but the models' sizes."""
        facts = facts_of(self.learners[0])
        is_explained = self.learners[0].classifier == LOGISTIC and not self.is_study
        return replace(
            facts,
            missing=self._missing(),
            scaling=self._scaling(),
            selection=f"{facts.selection} {self._relaxed()}".strip(),
            algorithm=self._algorithm(),
            explanation="The report gives the equation, the odds ratios and a nomogram." if is_explained else "",
        )

    def methods_text(self) -> str:
        facts = self.facts()
        steps = [facts.predictors, facts.missing, facts.scaling, facts.selection, facts.algorithm]
        return " ".join(filter(None, [*steps, about_fits(self.plan), self._tests(), self._intervals()]))

    @property
    def _sets(self) -> dict[str, Array]:
        sets = {"training": self.plan.train, **self.plan.held_out}
        return {name: self.data.labelled(index) for name, index in sets.items()}

    @property
    def _classifiers(self) -> list[str]:
        return list(dict.fromkeys(learner.classifier for learner in self.learners))

    def _missing(self) -> str:
        learner, sentences = self.learners[0], []
        for name, index in self._sets.items():
            gaps = {one.title: np.isnan(self.data.matrix([one.name])[index, 0]) for one in learner.clinical}
            if learner.candidates:
                gaps["any candidate feature"] = np.isnan(self.data.matrix(list(learner.candidates))[index]).any(axis=1)
            if counts := ", ".join(f"{title}: {marks.sum()}" for title, marks in gaps.items() if marks.any()):
                lacking = np.any(list(gaps.values()), axis=0).sum()
                sentences.append(f"In the {name} set, {lacking} of {len(index)} nodules lacked a value ({counts}).")
        if not sentences:
            return "No value of a predictor was missing."
        return " ".join([*sentences, "A missing value took the training data's median, or its commonest category."])

    def _scaling(self) -> str:
        learner, sentences = self.learners[0], []
        codings = replace(learner, candidates=()).inputs(self.data, self._sets["training"]).clinical
        if references := "; ".join(f"{one.predictor.title}: {one.seen[0]}" for one in codings if one.seen):
            sentences.append(f"Categories were coded as indicators against a reference ({references}).")
        if LOGISTIC in self._classifiers:
            sentences.append("Numbers entered logistic regression linearly, in their own units.")
        if others := [CLASSIFIERS[name] for name in self._classifiers if name != LOGISTIC]:
            sentences.append(f"Inputs were z-scored for: {'; '.join(others)}.")
        return " ".join(sentences)

    def _relaxed(self) -> str:
        """All models of a run that have radiomics features share their selection."""
        if not self.learners[0].candidates:
            return ""
        folds, final = _fits_of(self.validations[0])
        counts = Counter(step for facts in folds for step in facts["selection"]["relaxed"])
        in_final = final["selection"]["relaxed"] if final else []
        steps = dict.fromkeys([*counts, *in_final])
        return " ".join(f"In {_where(counts[step], len(folds), in_final=step in in_final)}, {step}." for step in steps)

    def _algorithm(self) -> str:
        sentences = [self._logistic() if name == LOGISTIC else classifier_sentence(name) for name in self._classifiers]
        if len(sentences) > 1:
            names = "; ".join(CLASSIFIERS[name] for name in self._classifiers)
            sentences = [f"Each model was fitted with each of these classifiers: {names}."]
            if LOGISTIC in self._classifiers:
                sentences.append(self._logistic())
            sentences += [
                classifier_sentence(name).replace(f"classifier was {CLASSIFIERS[name]},", f"{CLASSIFIERS[name]} was")
                for name in self._classifiers
                if name != LOGISTIC
            ]
        return " ".join([*sentences, PRE_VALIDATION] if self.learners[0].part == COMBINED else sentences)

    def _logistic(self) -> str:
        penalised = []
        for learner, validation in zip(self.learners, self.validations, strict=False):
            folds, final = _fits_of(validation)
            count, in_final = sum(one.get("firth", False) for one in folds), bool(final and final.get("firth"))
            if count or in_final:
                penalised.append(f"the {learner.part} model in {_where(count, len(folds), in_final=in_final)}")
        if not penalised:
            return "Logistic regression was fitted by maximum likelihood, with no penalty."
        return (
            f"Where the predictors separated the classes, logistic regression had Firth's penalty: for "
            f"{'; for '.join(penalised)}. Any other fit was by maximum likelihood."
        )

    def _tests(self) -> str:
        predictors = self.learners[0].clinical
        return tests_sentence(
            [row for name, index in self._sets.items() for row in characteristics(self.data, index, name, predictors)]
        )

    def _intervals(self) -> str:
        """Those of the odds ratios."""
        fits = [one.fitted for one in self.validations if isinstance(one.fitted, FittedFeatures)]
        fits = [one for one in fits if isinstance(one.model.head, Equation)]
        if not fits:
            return ""
        rows = [row for fitted in fits for row in odds_ratios(fitted, self.data)]
        methods = {method for row in rows for method in (row["method"], row["univariable_method"])}
        sentences = []
        if WALD in methods:
            sentences.append("Odds ratios by maximum likelihood have Wald's intervals and p.")
        if FIRTH in methods:
            sentences.append("Odds ratios by Firth's penalised likelihood have intervals and p from its profile.")
        if len(set(self.data.patients[fits[0].train])) < len(fits[0].train):
            sentences.append("Their variances are cluster-robust by patient, or the model's own where that is larger.")
        if any(one.model.score for one in fits):
            sentences.append("The radiomics score's variance was doubled, as pre-validated scores are not independent.")
        return " ".join(sentences)


def _fits_of(validation: Validation) -> tuple[list[FitFacts], FitFacts | None]:
    """The facts of each fold's fit, and of that on the whole training set if there was one."""
    return cast(list[FitFacts], validation.fold_facts), cast(FitFacts, validation.final_facts) or None


def _where(count: int, folds: int, *, in_final: bool) -> str:
    places = [f"{count} of {folds} folds" if count else "", "the fit on the whole training set" if in_final else ""]
    return " and ".join(filter(None, places))
