"""What a comparison says in words, in the terminal and in its report."""

from collections import defaultdict

from nodulesuite.core.display import number, p_value, with_interval
from nodulesuite.learning.comparison.classes import Question
from nodulesuite.learning.comparison.scores import Scores
from nodulesuite.learning.comparison.sets import COMMON, ComparedSet, Pair, Sample
from nodulesuite.learning.comparison.unscored import about_coverage
from nodulesuite.learning.data.scope_reasons import reasons_sentence
from nodulesuite.learning.evaluate import ALL, scanner_remarks

EACH_MODEL = "Each of your models"


def about_entrants(main: ComparedSet, cohort: Question, *, ignore_scope: bool) -> list[str]:
    """A line for each thing to know of the entrants, after the titles of all those that it holds for."""
    titles_by_remark = defaultdict(list)
    for scores, title in main.titles.items():
        outside = reasons_sentence(scores.outside, ignore_scope=ignore_scope)
        remarks = [
            about_coverage(main, scores),
            f"In all the sets together: {outside}" if outside and main.name != ALL else outside,
            _about_classes(scores, cohort),
            _about_reversal(main, scores),
            *_about_model(main, scores),
            *scores.caveats,
        ]
        for remark in filter(None, remarks):
            titles_by_remark[remark].append(title)
    own = [title for scores, title in main.titles.items() if scores.entrant.saved]
    return [
        f"{EACH_MODEL if titles == own and len(own) > 1 else '; '.join(titles)}: {remark}"
        for remark, titles in titles_by_remark.items()
    ]


def _about_classes(scores: Scores, cohort: Question) -> str:
    entrant = scores.entrant
    if entrant.classes.is_assumed:
        return (
            f"It was trained on another label, and its '{entrant.predicts}' is taken to mean '{cohort}'. Its "
            "calibration and threshold may not carry over."
        )
    if entrant.classes.is_unchanged or entrant.only_ranks or not scores.scored.any():
        return ""
    if not entrant.saved:
        return f"It predicts {entrant.predicts}, so it is turned round to predict '{cohort}'."
    own = zip(entrant.saved.folder.model.classes, entrant.classes.targets, strict=True)
    counted = ", ".join(f"'{name}' as '{cohort.classes[target]}'" for name, target in own)
    return f"It predicts '{entrant.predicts}'. To judge it on '{cohort}', its classes are counted by name: {counted}."


def _about_reversal(main: ComparedSet, scores: Scores) -> str:
    found = (sample.figures[scores] for sample in main.subsets.values() if scores in sample.figures)
    interval = next((figures["auc_ci"] for figures in found), None)
    if not interval or interval[1] >= 0.5:
        return ""
    if scores.entrant.only_ranks:
        return "It ranks these nodules the wrong way round. Check which class is the positive one."
    return "It ranks these nodules the wrong way round. Check that the cohort's positive class means what its own does."


def _about_model(main: ComparedSet, scores: Scores) -> list[str]:
    saved, index = scores.entrant.saved, scores.among(main.within)
    if not (saved and scores.independence and len(index)):
        return []
    unfit = f"Its probabilities are not to be relied on. {saved.folder.unfitness}" if saved.folder.unfitness else ""
    return [unfit, *scanner_remarks(saved.folder, main.cohort.labelled, index), scores.independence.verdict(index)]


def conclusions(compared: ComparedSet) -> list[str]:
    """Only the differences that hold after the correction are named. A higher AUC alone makes no winner."""
    pairs, titles = compared.pairs, compared.titles
    if not pairs:
        return []
    lines = [_about_lead(compared, pair) for pair in pairs if pair.ahead]
    if unfair := list(dict.fromkeys(titles[pair.higher] for pair in pairs if pair.is_unfair)):
        lines.append(f"No lead counts for a model that has seen these patients: {'; '.join(unfair)}.")
    if any(not (pair.ahead or pair.is_unfair) for pair in pairs):
        other = "other " if lines else ""
        lines.append(f"No {other}difference in AUC was shown, which does not show that the models are equal.")
    return lines


def _about_lead(compared: ComparedSet, pair: Pair) -> str:
    behind = pair.second if pair.higher is pair.first else pair.first
    low, high = sorted(map(abs, pair.interval))
    where = "" if pair.subset == COMMON else f" on {len(pair.index)} nodules"
    doubt = " Whether it has seen these patients cannot be checked." if pair.is_unchecked else ""
    return (
        f"{compared.titles[pair.higher]} is ahead of {compared.titles[behind]}{where} by "
        f"{number(abs(pair.difference.value), 3)} ({number(low, 3)} to {number(high, 3)}), p {p_value(pair.p_value)}."
        f"{doubt}"
    )


def about_correction(compared: ComparedSet) -> str:
    count = len(compared.pairs)
    return f"corrected for {count} comparisons" if count > 1 else "one comparison, so nothing to correct for"


def about_size(compared: ComparedSet) -> str:
    scored, labelled = len(compared.index), len(compared.within)
    return f"{scored} nodules" if scored == labelled else f"{scored} of {labelled} labelled nodules"


def set_lines(compared: ComparedSet) -> list[str]:
    """For the terminal."""
    name, lines = compared.heading, []
    for subset, sample in compared.subsets.items():
        heading = f"{name}, {subset} ({len(sample.index)} nodules)"
        lines += _auc_lines(f"{name} ({about_size(compared)})" if subset == COMMON else heading, compared, sample)
    if found := conclusions(compared):
        lines += [f"{name}: differences in AUC, {about_correction(compared)}", *(f"  {line}" for line in found)]
    for column, groups in compared.groups.items():
        for group, sample in groups.items():
            lines += _auc_lines(f"{name}, {column}: {group} ({len(sample.index)} nodules)", compared, sample)
    return lines


def _auc_lines(heading: str, compared: ComparedSet, sample: Sample) -> list[str]:
    if not sample.figures:
        return [heading, "  Too few patients of a class to judge."]
    aucs = {compared.titles[scores]: with_interval(figures, "auc") for scores, figures in sample.figures.items()}
    width = max(map(len, aucs))
    return [heading, *(f"  {title:<{width}}  AUC {text}" for title, text in aucs.items())]
