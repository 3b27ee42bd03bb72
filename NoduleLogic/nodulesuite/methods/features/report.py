"""What these models add to the report of `train` and `study`, to ``metrics.json``, and to the results' tables."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.fitting.validation import SplitPlan, Validation
from nodulesuite.learning.metrics.records import Metrics
from nodulesuite.methods.features import trio
from nodulesuite.methods.features.characteristics import characteristics_section
from nodulesuite.methods.features.equation import HOW_TO_USE, equation_table, equation_terms, equation_texts
from nodulesuite.methods.features.learner import FitFacts, FittedFeatures
from nodulesuite.methods.features.model import Equation
from nodulesuite.methods.features.nomogram import HOW_TO_READ, draw_nomogram, nomogram_scales
from nodulesuite.methods.features.odds import odds_notes, odds_ratios, odds_table
from nodulesuite.methods.features.predictors import Predictor
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

TRIO = 3


@dataclass
class Report:
    """It is filled part by part. Each of the `tables` is a list of rows."""

    data: Dataset
    plan: SplitPlan
    sections: list[Section] = field(default_factory=list)
    tables: dict[str, list[Mapping[str, object]]] = field(default_factory=lambda: defaultdict(list))
    models: dict[str, dict[str, Metrics]] = field(default_factory=dict)
    """By set, each model's full figures."""

    def add_trio(self, validations: Sequence[Validation]) -> None:
        for name, index in self.plan.sets.items():
            models = self.models[name] = trio.trio_metrics(self.data, index, validations)
            leads = trio.differences(name, self.data, index, validations)
            self.sections.append(trio.trio_section(name, self.data, index, validations, models, leads))
            self.tables["comparison"] += trio.model_rows(name, models)
            self.tables["differences"] += leads

    def add_trios(self, validations: Sequence[Validation]) -> None:
        """A study's, which has one for each classifier."""
        trios, tables = [validations[first : first + TRIO] for first in range(0, len(validations), TRIO)], []
        for name, index in self.plan.sets.items():
            leads = [row for one in trios for row in trio.differences(name, self.data, index, one)]
            tables.append(trio.differences_table(f"Paired differences: {name}", leads))
            self.tables["differences"] += leads
        self.sections.append(Section("The three models under each classifier", [trio.DIFFERENCES_NOTE], tables))

    def add_characteristics(self, predictors: Sequence[Predictor]) -> None:
        sets = {"training": self.plan.train, **self.plan.held_out}
        section, rows = characteristics_section(self.data, sets, predictors)
        self.sections.append(section)
        self.tables["characteristics"] += rows

    def add_equations(self, fitted: FittedFeatures, label: str) -> None:
        """Of a logistic model, with its odds ratios and nomogram. Another has one only for its radiomics score."""
        title, model = fitted.learner.title, fitted.model
        if not (terms := equation_terms(title, model)):
            return
        self.tables["equation"] += terms
        if not isinstance(model.head, Equation):
            self.sections.append(Section("The radiomics score", equation_texts(terms), [equation_table(terms)]))
            return
        ratios = odds_ratios(fitted, self.data)
        self.tables["odds_ratios"] += ratios
        outcome = f"Probability that {label} is {self.data.classes[1]}"
        nomogram = draw_nomogram(nomogram_scales(model, fitted.fit.terms, outcome))
        name = fitted.learner.part.capitalize()
        self.sections += [
            Section(f"{name} model: odds ratios", odds_notes(ratios, fitted, self.data), [odds_table(ratios)]),
            Section(
                f"{name} model: equation",
                [*equation_texts(terms), HOW_TO_USE, HOW_TO_READ],
                [equation_table(terms)],
                {"Nomogram": nomogram},
            ),
        ]

    def add_selection(self, validation: Validation) -> None:
        """All models of a run that have radiomics features share them."""
        folds = [cast(FitFacts, facts)["selection"] for facts in validation.fold_facts]
        fits = {f"Fold {number}": facts for number, facts in enumerate(folds, 1)}
        final = cast(FitFacts, validation.final_facts).get("selection")
        if final:
            fits["Whole training set"] = final
        steps = [[name, *map(str, one["steps"].values()), "; ".join(one["relaxed"])] for name, one in fits.items()]
        chosen = Counter(name for facts in folds for name in facts["features"])
        names = final["features"] if final else [name for name, _ in chosen.most_common()]
        caption = "The features of the final model" if final else "The features that any fold chose"
        recurring = [[name, f"{chosen[name]} of {len(folds)}"] for name in names]
        header = ["Feature", "Folds that chose it"]
        if not folds:
            header, recurring = header[:1], [[name] for name in names]
        tables = [
            Table("Features left after each step", ["Fit", *next(iter(fits.values()))["steps"], "Relaxed"], steps),
            Table(caption, header, recurring),
        ]
        self.sections.append(Section("Feature selection", tables=tables))
        self.tables["selection"] += [{"feature": name, "folds": chosen[name] if folds else None} for name in names]
