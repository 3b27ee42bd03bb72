"""The items of CLEAR and TRIPOD+AI, by their own numbers and with their topics in our words.

CLEAR: Kocak et al., Insights Imaging 2023;14:75. TRIPOD+AI: Collins et al., BMJ 2024;385:e078378.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nodulesuite.learning.manuscript.answers import Answer
from nodulesuite.reports.document import Table

ALL_OF_IT, ONLY_CHECKING, NOTHING = "All of it", "Only to check it", "Nothing"


class Item(NamedTuple):
    """`answer` is its key in `answers.answers`. An item without one is always the author's."""

    number: str
    topic: str
    answer: str = ""
    is_for_development: bool = False


CLEAR = (
    Item("1", "Title"),
    Item("2", "Abstract"),
    Item("3", "Keywords"),
    Item("4", "Background"),
    Item("5", "Why radiomics"),
    Item("6", "Aims"),
    Item("7", "Checklists followed"),
    Item("8", "Ethics and consent"),
    Item("9", "Sample size", "sample size"),
    Item("10", "Prospective or retrospective"),
    Item("11", "Who was eligible", "eligibility"),
    Item("12", "Diagram of the pipeline"),
    Item("13", "Where the data came from"),
    Item("14", "Earlier use of the same data"),
    Item("15", "How the data were divided", "split"),
    Item("16", "How the scans were taken", "acquisition"),
    Item("17", "Predictors other than radiomics", "clinical"),
    Item("18", "Reference standard", "outcome"),
    Item("19", "How the outlines were made", "outlines"),
    Item("20", "Who outlined"),
    Item("21", "Preparation of the images", "preprocessing"),
    Item("22", "Resampling", "preprocessing"),
    Item("23", "Grey-level bins", "discretisation"),
    Item("24", "Original and filtered images", "filters"),
    Item("25", "How features were computed", "extraction"),
    Item("26", "Families of features", "feature classes"),
    Item("27", "How many features", "predictors"),
    Item("28", "Settings left at their defaults", "defaults"),
    Item("29", "Missing values", "missing"),
    Item("30", "Balance of the classes", "imbalance"),
    Item("31", "Reliability of the outlines", "reliability"),
    Item("32", "Scaling of features", "scaling"),
    Item("33", "Selection of features", "selection"),
    Item("34", "Algorithm", "algorithm"),
    Item("35", "Training and tuning", "training"),
    Item("36", "Confounders", "confounders"),
    Item("37", "Choice between models", "choice"),
    Item("38", "Internal or external testing", "testing"),
    Item("39", "Measures of performance", "measures"),
    Item("40", "Uncertainty", "uncertainty"),
    Item("41", "Tests between models", "tests"),
    Item("42", "Plan to compare with models without radiomics", "comparators"),
    Item("43", "Explaining the model", "explanation"),
    Item("44", "The cohort's characteristics", "characteristics"),
    Item("45", "Flow of cases", "flow"),
    Item("46", "Results on the features", "feature results"),
    Item("47", "Results on performance", "results"),
    Item("48", "Results against models without radiomics", "comparators"),
    Item("49", "Main findings"),
    Item("50", "Earlier studies"),
    Item("51", "Meaning for practice"),
    Item("52", "Strengths and limits", "limits"),
    Item("53", "Images and outlines shared"),
    Item("54", "Feature values shared"),
    Item("55", "Settings for preparation shared"),
    Item("56", "Code for modelling shared", "software"),
    Item("57", "Model shared", "model files"),
    Item("58", "A tool ready for use shared"),
)
TRIPOD_AI = (
    Item("1", "Title"),
    Item("2", "Abstract"),
    Item("3a", "Clinical context and rationale"),
    Item("3b", "Whom the model is for, and its use"),
    Item("3c", "Known inequalities in health"),
    Item("4", "Aims"),
    Item("5a", "Where the data came from"),
    Item("5b", "Dates of collection"),
    Item("6a", "Setting and centres"),
    Item("6b", "Who was eligible", "eligibility"),
    Item("6c", "Treatments"),
    Item("7", "Preparation and checking of the data", "preparation"),
    Item("8a", "The outcome", "outcome"),
    Item("8b", "Who judged the outcome"),
    Item("8c", "Blinding of those who judged it"),
    Item("9a", "Choice of candidate predictors", "candidates", is_for_development=True),
    Item("9b", "Definition of the predictors", "definitions"),
    Item("9c", "Who judged the predictors"),
    Item("10", "Sample size", "sample size"),
    Item("11", "Missing data", "missing"),
    Item("12a", "How the data were divided", "split", is_for_development=True),
    Item("12b", "Form and scaling of predictors", "scaling", is_for_development=True),
    Item("12c", "Building and internal validation", "building", is_for_development=True),
    Item("12d", "Plan for differences between centres", "clusters"),
    Item("12e", "Measures and plots", "measures"),
    Item("12f", "Plan for updating the model", "updating"),
    Item("12g", "How predictions were computed", "predictions"),
    Item("13", "Balance of the classes", "imbalance"),
    Item("14", "Fairness", "fairness"),
    Item("15", "Output and thresholds", "output", is_for_development=True),
    Item("16", "How development and evaluation data differ", "differences"),
    Item("17", "Ethics and consent"),
    Item("18a", "Funding"),
    Item("18b", "Competing interests"),
    Item("18c", "Protocol"),
    Item("18d", "Registration"),
    Item("18e", "Data shared"),
    Item("18f", "Code shared", "software"),
    Item("19", "Involvement of patients and the public"),
    Item("20a", "Flow of cases", "flow"),
    Item("20b", "The cohort's characteristics", "characteristics"),
    Item("20c", "Characteristics beside the development data's", "beside development"),
    Item("21", "Patients and events in each analysis", "numbers"),
    Item("22", "The full model", "model files", is_for_development=True),
    Item("23a", "Performance, with subgroups", "results"),
    Item("23b", "Performance by centre", "clusters"),
    Item("24", "Results of updating", "updating"),
    Item("25", "Interpretation"),
    Item("26", "Limits", "limits"),
    Item("27a", "Poor or missing input in use", is_for_development=True),
    Item("27b", "What users must do and know", is_for_development=True),
    Item("27c", "Next steps"),
)


def checklist_table(name: str, items: Sequence[Item], answers: Mapping[str, Answer], *, develops: bool) -> Table:
    rows, filled = [], 0
    for item in items:
        if item.is_for_development and not develops:
            cells = ["Does not apply: it is about developing a model.", NOTHING]
        elif answer := answers.get(item.answer):
            cells, filled = [answer.text, answer.rest or ONLY_CHECKING], filled + 1
        else:
            cells = ["", ALL_OF_IT]
        rows.append([item.number, item.topic, *cells])
    header = ["Item", "Topic", "What this run did", "Left for the author"]
    return Table(f"{name}, with {filled} answered wholly or in part", header, rows)
