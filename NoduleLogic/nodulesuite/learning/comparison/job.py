"""`nodulesuite compare`, from the cohort file to the output folder."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nodulesuite.cohorts.cohort import read_cohort_sheet
from nodulesuite.cohorts.sheet import Sheet, read_labelled_sheet
from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.analysis import LACK_A_PREDICTOR
from nodulesuite.core.columns import Cells
from nodulesuite.core.display import with_interval
from nodulesuite.core.method import Method
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError, listed
from nodulesuite.files import write_json
from nodulesuite.learning.comparison import report, tables
from nodulesuite.learning.comparison.classes import Question, shared_classes
from nodulesuite.learning.comparison.entrants import SavedModel, entrants
from nodulesuite.learning.comparison.remarks import about_entrants, set_lines
from nodulesuite.learning.comparison.scores import ScoredCohort, score_images, score_table
from nodulesuite.learning.comparison.sets import COMMON, ComparedSet, common_nodules, compared_sets, is_enough
from nodulesuite.learning.comparison.unscored import about_reasons, count_unscored, left_out_by_reason
from nodulesuite.learning.data.loader import Loader, about_outlines, warn_of_failures
from nodulesuite.learning.data.scope_reasons import reasons_sentence
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.learning.evaluate import ALL, held_out_sets, require_enough
from nodulesuite.learning.evaluated_set import Assessment
from nodulesuite.learning.manuscript.record import StudyRecord
from nodulesuite.learning.manuscript.sections import manuscript
from nodulesuite.learning.report import INTERVALS, cohort_section, methods_section, write_report
from nodulesuite.progress import Progress
from nodulesuite.reports.page import Section
from nodulesuite.running.claims import workplace
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import FORMAT_VERSION, LIBRARIES, library_versions

NO_BASELINES = "With more than two classes there are no baselines. To have them, make two classes with --merge."
NOT_BY_ALL = "Not scored by every model"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """What to compare, and on what. `baselines` holds the methods to show beside volume; None shows neither."""

    models: Sequence[SavedModel]
    baselines: Sequence[Method] | None
    source: CohortSource
    ignore_scope: bool = False


def compare_models(comparison: Comparison, out: Path, workers: Workers, progress: Progress) -> Assessment:
    """Apply the models to a labelled cohort, and write the tables and the report to `out`."""
    source, ignore_scope = comparison.source, comparison.ignore_scope
    sheet = read_labelled_sheet(source.sheet, source.labelling.column)
    is_table = _is_plain_table(comparison, sheet)
    labelling, maps = shared_classes(source.labelling, sheet, [one.folder.model for one in comparison.models])
    source, question = replace(source, labelling=labelling), Question(labelling.column, labelling.classes)
    is_binary = len(labelling.classes) == 2
    taking_part = entrants(comparison.models, maps, question, comparison.baselines if is_binary else None)
    with workplace(out, "compare", source.sheet) as (work, staged):
        if is_table:
            cohort = score_table(taking_part, source, sheet, ignore_scope=ignore_scope)
        else:
            cohort = score_images(taking_part, Loader(source, work, workers, progress), ignore_scope=ignore_scope)
        warn_of_failures(cohort.labelled)
        sets = _judged_sets(cohort, ignore_scope=ignore_scope)
        main = next(iter(sets.values()))
        remarks = [*about_entrants(main, question, ignore_scope=ignore_scope), *_about_cohort(main)]
        if not is_binary and comparison.baselines is not None:
            remarks.append(NO_BASELINES)
        assessment = _write(staged, sets, question, remarks, {"ignore_scope": ignore_scope})
        return replace(assessment, about_key=source.write_key(out))


def _is_plain_table(comparison: Comparison, sheet: Sheet) -> bool:
    if "image" in sheet:
        return False
    need_images = [f"'{one.folder.model.name}'" for one in comparison.models if not one.method.table_scorer]
    if need_images:
        try:
            # A sheet with features' names counts as a table, but it may give images under headings of its own.
            read_cohort_sheet(comparison.source.sheet, kept=comparison.source.roles)
        except InputError as error:
            raise InputError(
                f"{listed(need_images)} cannot score a plain table. Give a cohort of images, or compare only the "
                f"models that can. {error}"
            ) from error
    return not need_images


def _judged_sets(cohort: ScoredCohort, *, ignore_scope: bool) -> dict[str, ComparedSet]:
    """Refuse a cohort in which not even one model scored enough nodules, and say why for each."""
    labelled, known, common = cohort.labelled, cohort.known, common_nodules(cohort)
    if not is_enough(labelled.data, common):
        advice = list(labelled.about_points)
        for one in (one for one in cohort.scores if one.entrant.saved):
            if missed := about_reasons(one, known):
                advice.append(f"'{one.entrant.name}' scored {len(one.among(known))} nodules ({missed}).")
                advice.append(reasons_sentence(one.outside, ignore_scope=ignore_scope))
        require_enough(labelled, common, " ".join(filter(None, advice)))
    labelled.excluded += Counter({NOT_BY_ALL: len(known) - len(common)})
    return compared_sets(cohort, common)


def _about_cohort(main: ComparedSet) -> list[str]:
    """The loader's own count of doubtful outlines includes those that the models' scopes have since left out."""
    labelled = main.cohort.labelled
    return [*labelled.about_points, *about_outlines(labelled, main.index)] if labelled.has_images else labelled.remarks


def _write(
    folder: Path, sets: Mapping[str, ComparedSet], question: Question, remarks: list[str], settings: dict[str, object]
) -> Assessment:
    whole, main = sets[ALL], next(iter(sets.values()))
    labelled, unscored = whole.cohort.labelled, count_unscored(whole)
    versions = library_versions((*LIBRARIES, "scikit-learn"))
    held_out = held_out_sets(labelled, sets)
    leading = [sets[name] for name in held_out] or [whole]
    record = _study_record(whole, leading, question, versions)
    missing = " ".join(remark for remark in remarks if LACK_A_PREDICTOR in remark)
    paper = manuscript(replace(record, held_out=list(held_out.values()), missing=missing))
    metrics = {
        "format_version": FORMAT_VERSION,
        "label": question.column,
        "classes": list(question.classes),
        "set": main.name,
        **tables.set_metrics(main),
        "sets": {name: tables.set_metrics(compared) for name, compared in sets.items() if name != ALL or held_out},
        "not_scored": unscored,
        "excluded": dict(labelled.excluded),
        "points": labelled.points.by_class if labelled.points else {},
        **paper.metrics,
    }
    write_json(folder / "metrics.json", metrics, indent=1)
    labelled.save_outlines(folder)
    predictions = tables.prediction_rows(whole)
    found: dict[str, list[Cells]] = {
        "comparison": tables.comparison_rows(sets.values()),
        "differences": [row for compared in sets.values() for row in tables.difference_rows(compared)],
        "not_scored": tables.unscored_rows(unscored),
    }
    found = {name: rows for name, rows in found.items() if rows}
    for name, rows in (found | {"predictions": predictions}).items():
        write_table(folder / f"{name}.csv", list(rows[0]), rows)

    sections = [section for compared in leading for section in report.set_sections(compared)]
    sections.append(Section("Notes", remarks))
    sections += [section for compared in leading for section in report.group_sections(compared)]
    others = [compared for compared in sets.values() if not any(compared is one for one in leading)]
    for compared in others:
        sections += [*report.set_sections(compared), *report.group_sections(compared)]
    if unscored:
        sections.append(report.unscored_section(whole, unscored))
    description = report.description(main, question.column)
    statistics = f"{INTERVALS} {report.TESTS}" if main.pairs else INTERVALS
    sections += [
        report.cards_section(main),
        cohort_section(labelled, {name: compared.index for name, compared in sets.items()}),
        methods_section(description, settings, versions, statistics=statistics),
        *paper.sections,
    ]
    write_report(folder, f"Comparison of models on '{question}'", sections)

    shown = leading if held_out else list(sets.values())
    lines = [f"Judged on: {question}", *(line for compared in shown for line in set_lines(compared))]
    if held_out:
        lines.append(f"Only in the report: {', '.join('all rows' if one is whole else one.name for one in others)}.")
    lines += [f"Left out, {reason.lower()}: {count}" for reason, count in labelled.excluded.items()]
    summary = Summary([*lines, *remarks, *paper.cautions], "\nThe report is in {}", failed=len(labelled.failures))
    return Assessment(summary, metrics, predictions, [], found)


def _study_record(
    whole: ComparedSet, leading: Sequence[ComparedSet], question: Question, versions: Mapping[str, str]
) -> StudyRecord:
    """The results are those of the `leading` sets, and the flow of cases is that of the `whole` cohort."""
    labelled, main = whole.cohort.labelled, leading[0]
    results = {}
    for compared in leading:
        where = "" if compared is whole else f"{compared.name}, "
        for one, figures in compared.subsets[COMMON].figures.items():
            results[f"{where}{compared.titles[one]}"] = f"AUC {with_interval(figures, 'auc')}"
    titles = {one: main.titles[one] for one in main.complete}
    verdicts = [f"{title}: {one.independence.verdict(main.index)}" for one, title in titles.items() if one.independence]
    for name, one in main.partial.items():
        titles[one] = f"{main.titles[one]}, on the {len(main.subsets[name].index)} nodules that it scored"
    splits = labelled.splits[whole.index]
    sets = (
        {"compared": whole.index}
        if main is whole
        else {name: whole.index[splits == name] for name in set(splits.tolist())}
    )
    nodules = labelled.fates(sets, left_out_by_reason(whole))
    return replace(
        StudyRecord.of("compare", labelled, nodules, question.column, versions),
        classes=question.classes,
        results=results,
        comparators=list(titles.values())[1:],
        without_radiomics=[title for one, title in titles.items() if not one.entrant.saved],
        measures=report.MEASURES,
        uncertainty=INTERVALS,
        tests=report.TESTS if main.pairs else "",
        independence=" ".join(verdicts if main is whole else [f"In the {main.name}:", *verdicts]),
    )
