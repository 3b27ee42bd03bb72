"""What a run can say to the questions of the checklists. Every sentence follows from its record."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodulesuite.cohorts.forecast import counted
from nodulesuite.errors import listed
from nodulesuite.learning.data.dataset import VALIDATION
from nodulesuite.learning.manuscript.flow import Flow, Tally, set_title
from nodulesuite.learning.manuscript.record import Development, StudyRecord

NO_PATIENT_IDS = "The cohort names no patients, so each scan, or row without one, was taken as another patient."
LISTED_MODELS = 8


@dataclass(frozen=True)
class Answer:
    """`rest` is what only the author can add."""

    text: str
    rest: str = ""


def answers(record: StudyRecord, flow: Flow, sizes: Sequence[str], cautions: Sequence[str]) -> dict[str, Answer]:
    """By topic. `sizes` are the statements on sample size, and `cautions` those of them that are warnings."""
    found = _of_cohort(record, flow) | _of_results(record)
    if record.development:
        found |= _of_development(record, record.development, flow)
    elif record.classes:
        found |= _of_stored_models(record, flow)
    found["sample size"] = Answer(" ".join(sizes), "How the size was arrived at; this was worked out afterwards.")
    found["limits"] = Answer(" ".join(cautions), "All other limits, and the strengths.")
    return {topic: answer for topic, answer in found.items() if answer.text}


def _joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _tally(tally: Tally) -> str:
    classes = ", ".join(f"{count} '{name}'" for name, count in tally.classes.items())
    size = f"{counted(tally.nodules, 'nodule')} of {counted(tally.patients, 'patient')}"
    return f"{size} ({classes})" if classes else size


def _numbers(flow: Flow) -> str:
    return " ".join(f"{set_title(name)}: {_tally(tally)}." for name, tally in flow.sets.items())


def _left_out(flow: Flow) -> str:
    reasons = "; ".join(f"{reason[0].lower()}{reason[1:]}: {part.nodules}" for reason, part in flow.left_out.items())
    if not reasons:
        return "No nodule of the cohort file was left out."
    return f"Of {flow.given.nodules} nodules, the figures leave out {flow.excluded.nodules} ({reasons})."


def _of_cohort(record: StudyRecord, flow: Flow) -> dict[str, Answer]:
    software = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    found = {
        "eligibility": Answer(_left_out(flow), "How cases came into the cohort file."),
        "flow": Answer(
            f"See 'Flow of cases'. Analysed: {_tally(flow.analysed)}.", "Exclusions made before the cohort file."
        ),
        "numbers": Answer(_joined(_numbers(flow), "" if record.names_patients else NO_PATIENT_IDS)),
        "software": Answer(f"The run was made with {software}.", "Where your command and files can be had."),
        "reliability": Answer(record.reliability),
    }
    if any(nodule.acquisition for nodule in record.nodules if nodule.set):
        found["acquisition"] = Answer(
            "See 'Acquisition'.", "What it shows as not recorded, and the rest of the protocol."
        )
    if record.outliner:
        found["outlines"] = Answer(
            f"The outliner '{record.outliner}' drew the nodules that were given by points; any others had masks.",
            "Who placed the points, whether the outlines were reviewed, and how any masks were made.",
        )
    elif record.has_images:
        found["outlines"] = Answer("The cohort file gave a mask for each nodule.", "How the masks were made.")
    if record.classes:
        classes = ", ".join(f"'{name}'" for name in record.classes)
        positive = f" The positive class was '{record.classes[1]}'." if len(record.classes) == 2 else ""
        soft = record.development.soft_label if record.development else ""
        found["outcome"] = Answer(
            _joined(
                f"The column '{record.label}', with the classes {classes}.{positive}",
                f"Training used '{soft}' as a soft label." if soft else "",
            ),
            "How and when it was established, and why it was chosen.",
        )
    if record.has_characteristics:
        tables = f"'Cohort' and '{record.predictor_table}'" if record.predictor_table else "'Cohort'"
        found["characteristics"] = Answer(f"See {tables}.", "Whatever is lacking there, such as dates and treatments.")
    return found


def _of_results(record: StudyRecord) -> dict[str, Answer]:
    results = " ".join(f"{name[:1].upper()}{name[1:]}: {text}." for name, text in record.results.items())
    if results and record.model:
        results = f"Of '{record.model}'. {results}"
    groups = f"Figures are also given for each group of {listed(list(record.by), 10)}." if record.by else ""
    found = {
        "measures": Answer(record.measures, "Why these were chosen."),
        "uncertainty": Answer(record.uncertainty),
        "results" if record.classes else "feature results": Answer(_joined(results, groups) if results else ""),
    }
    if record.comparators:
        found["comparators"] = _comparators(record)
        found["tests"] = Answer(record.tests)
    if groups and record.classes:
        found["clusters"] = Answer(
            f"{groups} Their differences were not tested.", "Which of these are centres, if any."
        )
        found["fairness"] = Answer(groups, "Which groups bear on fairness, and anything done about it.")
    if record.classes:
        found["updating"] = Answer("This run updated no model after judging it.", "Any updating outside this run.")
    return found


def _comparators(record: StudyRecord) -> Answer:
    """Of a stored model, the record does not say what it uses."""
    plain = record.without_radiomics
    others = [title for title in record.comparators if title not in plain]
    text = f"Without radiomics, and judged beside it: {_titles(plain)}." if plain else ""
    if others:
        text = _joined(text, f"{'Other models' if plain else 'Models'} judged beside it: {_titles(others)}.")
    if others and not record.development:
        return Answer(text, "Whether any of those models uses no radiomics, and any that are lacking.")
    return Answer(text, "Any that are lacking." if plain else "A comparison with a model without radiomics.")


def _titles(titles: Sequence[str]) -> str:
    more = f"; and {count} more" if (count := len(titles) - LISTED_MODELS) > 0 else ""
    return "; ".join(titles[:LISTED_MODELS]) + more


def _of_stored_models(record: StudyRecord, flow: Flow) -> dict[str, Answer]:
    return {
        "testing": Answer(
            _joined("Each stored model was applied with nothing of it fitted again.", record.independence),
            "Whether the cohort is external to the model's.",
        ),
        "predictions": Answer(
            f"NoduleSuite applied each stored model unchanged to the {'images' if record.has_images else 'table'}."
        ),
        "missing": Answer(_joined(record.missing, _left_out(flow)) if record.missing else "", "Why data were missing."),
        "differences": Answer(record.independence, "Differences in setting, eligibility, outcome and predictors."),
    }


def _of_development(record: StudyRecord, made: Development, flow: Flow) -> dict[str, Answer]:
    facts, size = made.facts, made.facts.sizes[0] if made.facts.sizes else None
    tests = [name for name in flow.sets if name not in (made.training, VALIDATION)]
    validation = _validation(made)
    calibration = "Probabilities were then recalibrated by Platt scaling." if made.is_calibrated else ""
    candidates, share = _joined(facts.predictors, made.stable), _tally(flow.sets[made.training])
    found = {
        "split": _split(record, made, flow),
        "preprocessing": Answer(facts.preprocessing),
        "preparation": Answer(facts.preprocessing, "Any preparation and checking before this run."),
        "discretisation": Answer(facts.discretisation),
        "filters": Answer(facts.filters),
        "extraction": Answer(facts.extraction),
        "feature classes": Answer(facts.feature_classes),
        "defaults": Answer(facts.defaults),
        "predictors": Answer(candidates if facts.predictors else ""),
        "candidates": Answer(candidates, "Why these were offered."),
        "definitions": Answer(
            _joined(facts.predictors, facts.extraction), "When they were measured, and any blinding."
        ),
        "missing": Answer(_joined(facts.missing, _left_out(flow)), "Why data were missing."),
        "imbalance": Answer(
            _joined(f"The training set had {share}.", facts.imbalance, calibration),
            "" if facts.imbalance else "Any weighting or resampling.",
        ),
        "reliability": Answer(_joined(made.stable, facts.stability), "Any study of agreement between readers."),
        "scaling": Answer(facts.scaling),
        "selection": Answer(_joined(made.stable, facts.selection) if facts.selection else ""),
        "algorithm": Answer(_joined(made.studied, facts.algorithm)),
        "training": Answer(
            _joined(made.studied, facts.algorithm, validation, calibration), "Any settings tried in other runs."
        ),
        "building": Answer(
            _joined(made.studied, facts.selection, facts.algorithm, validation), "Why this kind of model."
        ),
        "confounders": Answer(facts.confounders, "Any other confounder."),
        "explanation": Answer(facts.explanation),
        "choice": Answer(made.best, "Any models tried in other runs."),
        "output": _output(record, made),
        "predictions": Answer("Each nodule was scored by a model that had not been trained on its patient."),
        "testing": Answer(
            _joined(
                f"Internal, by {made.folds}-fold cross-validation." if made.folds else "",
                "" if made.folds else "The validation set also gave the thresholds, so its figures flatter the model.",
                f"Held out for testing alone: {listed(tests)}." if tests else "There was no test set.",
                made.in_agreement,
            ),
            "Whether a test set is from another centre or time." if tests else "",
        ),
    }
    if facts.clinical:
        found["clinical"] = Answer(f"On offer: {listed(list(facts.clinical), 40)}.", "How each was defined and read.")
    if size and size.candidates and size.final is not None:
        found["feature results"] = Answer(
            f"Candidate predictors: {size.candidates}. Predictors or terms in the final model: {size.final}.",
            "Statistics of single features, beyond those in this report.",
        )
    if len(flow.sets) > 1:
        beside = "'Cohort' and 'Acquisition' show the sets side by side."
        found["differences"] = Answer(beside, "Differences in setting, eligibility and the outcome's assessment.")
        found["beside development"] = Answer(beside, "Predictors that those tables lack.")
    if record.command == "train":
        found["model files"] = Answer(
            "This folder is the whole model, as fitted on all of the training set.",
            "Where it can be had, and on what terms.",
        )
    return found


def _validation(made: Development) -> str:
    if not made.folds:
        return "The model was fitted on the training set, and its thresholds were chosen on the validation set."
    return (
        f"The training set was divided into {made.folds} folds, stratified by label and grouped by patient (seed "
        f"{made.seed}), and the model was fitted anew without each."
    )


def _split(record: StudyRecord, made: Development, flow: Flow) -> Answer:
    has_split = len(flow.sets) > 1
    given = "The cohort file's column 'split' gave the sets, and no patient is in two." if has_split else ""
    text = _joined(given, _numbers(flow), _validation(made), "" if record.names_patients else NO_PATIENT_IDS)
    return Answer(text, "How patients were assigned to the sets." if has_split else "")


def _output(record: StudyRecord, made: Development) -> Answer:
    source = "the cross-validated predictions" if made.folds else "the validation set"
    thresholds = f"by Youden's index and for 90% sensitivity, both from {source}"
    if len(record.classes) == 2:
        return Answer(
            f"A probability of '{record.classes[1]}', with thresholds {thresholds}.", "Why a threshold suits."
        )
    return Answer(f"A probability of each class; the likeliest is called. Each class also has thresholds {thresholds}.")
