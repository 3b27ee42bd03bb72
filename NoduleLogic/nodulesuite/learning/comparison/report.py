"""The sections of a comparison's report."""

from collections.abc import Mapping, Sequence

from nodulesuite.core.display import MISSING, number, p_value, with_interval
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison import curves
from nodulesuite.learning.comparison.figures import Figures
from nodulesuite.learning.comparison.remarks import about_correction, about_size, conclusions
from nodulesuite.learning.comparison.scores import Scores
from nodulesuite.learning.comparison.sets import COMMON, ComparedSet, Sample
from nodulesuite.learning.comparison.tables import verdict
from nodulesuite.learning.comparison.unscored import Unscored
from nodulesuite.learning.metrics.differences import PAIRED_TEST
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS
from nodulesuite.learning.metrics.summary import positive_classes
from nodulesuite.reports.document import LineBreak, Table, Text
from nodulesuite.reports.page import Section

# Each figure's heading and digits.
SHOWN = {
    "auc": ("AUC", 3),
    "pr_auc": ("PR-AUC", 3),
    "brier": ("Brier score", 3),
    "calibration_slope": ("Calibration slope", 2),
    "calibration_intercept": ("Calibration intercept", 2),
    "sensitivity": ("Sensitivity", 2),
    "specificity": ("Specificity", 2),
}
MEASURES = (
    "Each model is described by its AUC, PR-AUC, Brier score, calibration slope and intercept, and sensitivity and "
    "specificity at its own stored threshold, and by ROC, calibration and decision curves."
)
TESTS = (
    f"{PAIRED_TEST} The p-values and intervals of the differences have Bonferroni's correction for all the pairs of a "
    "set, and no other interval is corrected."
)
ABOUT_VOLUME = (
    "Volume alone is a ranking by size, with nothing fitted, so it has no Brier score, calibration, threshold or "
    "decision curve."
)


def set_sections(compared: ComparedSet) -> list[Section]:
    """The main table with its curves, the same for each entrant that lacks some nodules, and the differences."""
    heading, sections = compared.heading, []
    absent = [title for scores, title in compared.titles.items() if scores not in compared.complete]
    for subset, sample in compared.subsets.items():
        if subset == COMMON:
            title, size = heading, about_size(compared)
            notes = [f"Not in this table, for the reasons in the notes: {'; '.join(absent)}."] if absent else []
        else:
            title, size, notes = f"{heading}, {subset}", f"{len(sample.index)} nodules", []
        table = _figures_table(
            f"On the same {size}: {_about_classes(compared, sample.index)}", compared, sample.figures
        )
        sections.append(Section(title, notes, [table], _curves(compared, sample)))
    if compared.pairs:
        sections.append(Section(f"{heading}: differences", [" ".join(conclusions(compared))], [_differences(compared)]))
    if compared.own:
        caption = "On all the nodules that it scored. These differ, so do not compare the rows"
        table = _figures_table(caption, compared, compared.own, with_counts=True)
        sections.append(Section(f"{heading}: each model alone", tables=[table]))
    return sections


def group_sections(compared: ComparedSet) -> list[Section]:
    sections = []
    for column, groups in compared.groups.items():
        paragraphs = [
            "These figures describe each group at the models' stored thresholds. No difference is tested, and the "
            "intervals are not corrected for the number of groups.",
            *compared.cohort.labelled.about_groups,
        ]
        tables, small = [], []
        for group, sample in groups.items():
            classes = _about_classes(compared, sample.index)
            if sample.figures:
                tables.append(_figures_table(f"{column}: {group} ({classes})", compared, sample.figures))
            else:
                small.append(f"{group} ({classes})")
        if small:
            paragraphs.append(f"Under {MIN_TEST_PATIENTS} patients of a class, so not judged: {'; '.join(small)}.")
        sections.append(Section(f"{compared.heading}, by {column}", paragraphs, tables))
    return sections


def _about_classes(compared: ComparedSet, index: Array) -> str:
    counts = ", ".join(f"{count} labelled '{name}'" for name, count in compared.class_counts(index).items())
    return f"{counts}, in {len(set(compared.data.patients[index]))} patients"


def _figures_table(
    caption: str, compared: ComparedSet, found: Mapping[Scores, Figures], *, with_counts: bool = False
) -> Table:
    rows = []
    for scores, figures in found.items():
        counts = [str(figures["nodules"])] if with_counts else []
        estimates = [_stacked(with_interval(figures, key, digits)) for key, (_, digits) in SHOWN.items()]
        rows.append([compared.titles[scores], *counts, *estimates, _threshold(scores)])
    header = ["Model", "Nodules"] if with_counts else ["Model"]
    return Table(caption, [*header, *(heading for heading, _ in SHOWN.values()), "Threshold"], rows, folds=False)


def _stacked(estimate: str) -> Text:
    """With its interval beneath it, so that the table fits a page."""
    value, _, interval = estimate.partition(" ")
    return (value, LineBreak(), interval) if interval else value


def _threshold(scores: Scores) -> str:
    if scores.entrant.only_ranks:
        return MISSING
    if scores.thresholds:
        return ", ".join(number(threshold, 3) for threshold in scores.thresholds.values())
    return "none stored: likeliest class"


def _differences(compared: ComparedSet) -> Table:
    rows = []
    for pair in compared.pairs:
        names = [compared.titles[pair.first], compared.titles[pair.second], str(len(pair.index))]
        difference = with_interval({"lead": pair.difference.value, "lead_ci": pair.interval}, "lead")
        p_values = [p_value(pair.p_value), p_value(pair.difference.p_value())]
        rows.append([*names, difference, *p_values, verdict(compared, pair)])
    header = ["Model", "Against", "Nodules", "Difference (corrected interval)", "Corrected p", "Plain p", "Verdict"]
    return Table(f"Differences in AUC, {about_correction(compared)}", header, rows, folds=False)


def _curves(compared: ComparedSet, sample: Sample) -> dict[str, str]:
    classes, figures = compared.data.classes, {}
    for c in positive_classes(len(classes)):
        truth = compared.data.labels[sample.index] == c
        drawn = {
            scores: curves.Curve(title, place, scores.probability[sample.index, c])
            for place, (scores, title) in enumerate(compared.titles.items())
            if scores in sample.figures
        }
        of_probabilities = [curve for scores, curve in drawn.items() if not scores.entrant.only_ranks]
        ending = "" if len(classes) == 2 else f", '{classes[c]}' against the rest"
        figures[f"ROC curves{ending}"] = curves.roc(truth, list(drawn.values()))
        figures[f"Calibration{ending}"] = curves.calibration(truth, of_probabilities)
        figures[f"Decision curves{ending}"] = curves.decisions(truth, of_probabilities)
    return figures


def unscored_section(whole: ComparedSet, counts: Sequence[Unscored]) -> Section:
    header = ["Model", "Reason", "Nodules", *(f"Labelled '{name}'" for name in whole.data.classes)]
    rows = [[one["model"], one["reason"], *map(str, (one["nodules"], *one["class_counts"].values()))] for one in counts]
    note = (
        "A nodule counts once for each model that lacks it. If a model lacks more of one class than of another, the "
        "compared nodules are not like the whole cohort."
    )
    return Section("Not scored", [note], [Table("Labelled nodules without a score", header, rows, folds=False)])


def cards_section(whole: ComparedSet) -> Section:
    tables = []
    for scores, title in whole.titles.items():
        if saved := scores.entrant.saved:
            card = {"Predicts": scores.entrant.predicts} | saved.folder.summary()["card"]
            tables.append(Table(title, [], [[heading, text] for heading, text in card.items()]))
    return Section("Models", tables=tables)


def description(whole: ComparedSet, label: str) -> str:
    """The start of the methods paragraph."""
    sentences = [
        f"Each model was applied unchanged, with its stored preprocessing and Youden threshold, and judged against "
        f"'{label}' on the nodules that all the compared models scored."
    ]
    if len(whole.data.classes) > 2:
        sentences.append("Each figure is the unweighted mean over the classes, each judged against the rest.")
    for scores in whole.titles:
        entrant = scores.entrant
        if not any(scores in sample.figures for sample in whole.subsets.values()):
            continue
        if entrant.saved and entrant.saved.method.evaluation_note:
            sentences.append(f"{whole.titles[scores]}: {entrant.saved.method.evaluation_note}")
        elif entrant.comparator:
            sentences.append(entrant.comparator.about)
        elif entrant.only_ranks:
            sentences.append(ABOUT_VOLUME)
    return " ".join(sentences)
