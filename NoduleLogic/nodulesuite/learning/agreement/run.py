"""`nodulesuite agreement`: analyse each reader's outlines, compare them, and write the tables and the report."""

import logging
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.forecast import Sequel, counted
from nodulesuite.cohorts.key import write_key
from nodulesuite.cohorts.runner import CohortRun, ScanTask
from nodulesuite.cohorts.sheet import Problems
from nodulesuite.cohorts.tables import write_table
from nodulesuite.core.analysis import Analyses, Analysis, model_warnings
from nodulesuite.core.display import with_interval
from nodulesuite.core.feature_set import EDGE_EFFECTS, EDGE_NOTE, FeatureSet
from nodulesuite.core.segments import FAILED
from nodulesuite.core.side_by_side import side_by_side
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError, listed
from nodulesuite.files import JsonObject, write_json
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.agreement import report, wording
from nodulesuite.learning.agreement.matching import ALONE, REMEDIES, ReadNodule, left_out_counts, nodules_of
from nodulesuite.learning.agreement.metrics import metrics_of
from nodulesuite.learning.agreement.overlap import VOXELS, KeepVoxels
from nodulesuite.learning.agreement.readers import ReaderCohort, ReaderSource
from nodulesuite.learning.agreement.readings import SIZES, Reading, readings_of, scores_of
from nodulesuite.learning.agreement.study import ReaderStudy, groups_of
from nodulesuite.learning.agreement.tables import NumberTable, Subgroups, tables_of
from nodulesuite.learning.data.groups import NOT_GIVEN, in_order
from nodulesuite.learning.data.labelled import CohortNodule
from nodulesuite.learning.data.loader import LISTED_FAILURES
from nodulesuite.learning.data.scope_reasons import reasons_sentence
from nodulesuite.learning.manuscript.record import StudyRecord
from nodulesuite.learning.manuscript.sections import manuscript
from nodulesuite.learning.report import methods_section, write_report
from nodulesuite.progress import Progress
from nodulesuite.running.claims import workplace
from nodulesuite.running.pool import Workers
from nodulesuite.running.provenance import RUN_FILE, RunRecord, describe_run, library_versions
from nodulesuite.running.store import Store

COMMAND = "agreement"
SECONDS_TO_REPORT, SECONDS_A_VALUE = 8.0, 5e-6
log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AgreementJob:
    """All that the user asked of `agreement`. `models` are the analyses whose scores are compared."""

    source: ReaderSource
    features: FeatureSet
    models: Sequence[Analysis]
    min_icc: float
    anonymous_readers: bool
    ignore_scope: bool


@dataclass(frozen=True)
class Agreement:
    """The contents of an agreement's files, and what to tell the user."""

    summary: Summary
    metrics: JsonObject
    tables: Mapping[str, NumberTable]
    about_key: list[str]


def run_agreement(job: AgreementJob, out: Path, workers: Workers, progress: Progress) -> Agreement:
    analyses: Analyses = {VOXELS: KeepVoxels(), "radiomics": job.features, **side_by_side(job.models)}
    scores, names = scores_of(job.models), job.features.names
    with workplace(out, COMMAND, job.source.sheet) as (work, staged):
        readers, store = job.source.read(analyses), Store(work, work)
        cohort = readers.cohort
        record = describe_run(COMMAND, analyses, cohort.outliner, split_pieces=job.source.split_pieces)
        seconds = SECONDS_TO_REPORT + SECONDS_A_VALUE * len(cohort.sheet.rows) * len(names)
        run = CohortRun(
            readers.to_analyse, store, workers, progress, Sequel(seconds=seconds, contents=readers.contents)
        )
        run.analyse(ScanTask(analyses, located=False), record)

        readings = readings_of(readers, store, scores, names)
        nodules = nodules_of(readings, Problems(cohort.sheet.path))
        faulty = _warn_of_faults(readings)
        compared = _compared(nodules)
        progress("Comparing", 0, 2)
        measures = [*SIZES, *(score.measure for score in scores)]
        study = ReaderStudy.of(compared, measures, names, anonymous=job.anonymous_readers, min_icc=job.min_icc)
        subgroups = {one.heading: _parts(study, groups_of(compared, one)) for one in readers.groupings}
        tables = tables_of(study, nodules, readings, subgroups, job.features.definition)
        progress("Comparing", 1, 2)

        remarks = [*_remarks(job, readers, study, compared), *model_warnings(analyses)]
        method = _methods_text(job, study, record)
        paper = manuscript(_study_record(readers, study, nodules, method))
        metrics = metrics_of(study, nodules, readings, subgroups) | paper.metrics
        settings = {
            "min_icc": job.min_icc,
            "anonymous_readers": job.anonymous_readers,
            "ignore_scope": job.ignore_scope,
        }
        sections = [
            report.outlines_section(study, readings, remarks),
            report.dice_section(study),
            report.limits_section(study),
            report.features_section(study),
            *([report.subgroups_section(study, subgroups)] if subgroups else []),
            methods_section(method, job.features.settings() | settings, library_versions(), statistics=""),
        ]
        write_report(staged, "Agreement between readers", [*sections, *paper.sections])
        for name, table in tables.items():
            write_table(staged / f"{name}.csv", table.columns, table.rows)
        write_json(staged / "metrics.json", metrics, indent=1)
        write_json(staged / RUN_FILE, {**record, "settings": {**record["settings"], **settings}}, indent=1)
        if (work / "outlines").is_dir():
            shutil.copytree(work / "outlines", staged / "outlines")
        about_key = write_key(out, cohort.scans) if not all(row["scan"] for row in cohort.sheet.rows) else []
    progress("Comparing", 2, 2)
    left_out = [f"Outlines left out, {reason.lower()}: {count}" for reason, count in left_out_counts(readings).items()]
    lines = [*wording.headline(study), *_subgroup_lines(subgroups), *left_out, *remarks, *paper.cautions]
    summary = Summary(lines, "\nThe report and the list of stable features are in {}", failed=faulty)
    return Agreement(summary, metrics, tables, about_key)


def _warn_of_faults(readings: Sequence[Reading]) -> int:
    """Name the rows that the user should look at, and count them."""
    failed = [reading for reading in readings if reading.cells["status"] == FAILED]
    for reading in failed[:LISTED_FAILURES]:
        log.warning("Row %d, by %s: %s", reading.row.number, reading.reader, reading.cells["message"])
    if len(failed) > LISTED_FAILURES:
        log.warning("%d more failed. outlines.csv gives the reason for each.", len(failed) - LISTED_FAILURES)
    for reason, remedy in REMEDIES.items():
        if rows := [str(reading.row.number) for reading in readings if reading.left_out == reason]:
            log.warning("Left out, %s: rows %s. %s", reason.lower(), listed(list(dict.fromkeys(rows)), 20), remedy)
    return sum(reading.cells["status"] == FAILED or reading.left_out in REMEDIES for reading in readings)


def _compared(nodules: Sequence[ReadNodule]) -> list[ReadNodule]:
    if compared := [nodule for nodule in nodules if not nodule.left_out]:
        return compared
    reasons = Counter(nodule.left_out for nodule in nodules)
    remedies = REMEDIES | {ALONE: "Give the rows of one nodule the same patient, scan and nodule."}
    counts = "; ".join(f"{reason.lower()}: {count}" for reason, count in reasons.items()) or "no outline is a nodule's"
    advice = " ".join(remedies[reason] for reason in reasons if reason in remedies) or "Mend the rows named above."
    raise InputError(f"No nodule has two readers' outlines to compare ({counts}). {advice}")


def _parts(study: ReaderStudy, groups: Array) -> dict[str, ReaderStudy]:
    return {group or NOT_GIVEN: study.part(groups == group) for group in in_order(groups.tolist())}


def _remarks(job: AgreementJob, readers: ReaderCohort, study: ReaderStudy, compared: Sequence[ReadNodule]) -> list[str]:
    """What may make the figures look better or worse than the readers are."""
    used, remarks = [reading for nodule in compared for reading in nodule.used], []
    if not all(nodule.patient for nodule in compared):
        remarks.append("Where the cohort names no patient, each scan was taken as another patient's.")
    if copies := int((study.dice == 1).any(axis=1).sum()):
        remarks.append(
            f"In {counted(copies, 'nodule')}, two readers' outlines are identical. Check that neither is a copy."
        )
    if doubted := sum(reading.cells["outline_check"] != "ok" for reading in used):
        remarks.append(f"{doubted} of the {len(used)} outlines did not fit the image, and were compared as drawn.")
    if outliner := readers.cohort.outliner:
        drawn = sum(bool(reading.cells["outline_map"]) for reading in used)
        remarks.append(f"The outliner '{outliner.model.name}' drew {drawn} of the outlines, from points.")
    if cropped := sum(EDGE_NOTE in str(reading.cells["message"]) for reading in used):
        remarks.append(f"{cropped} of the {len(used)} outlines have {EDGE_EFFECTS}.")
    if undefined := sum(np.isnan(reading.values[len(study.measures) :]).any() for reading in used):
        remarks.append(
            f"{undefined} of the {len(used)} outlines have an undefined feature, whose ICC is of the others."
        )
    for position, measure in enumerate(study.measures):
        if ranges := sum(measure.name in reading.ranges for reading in used):
            remarks.append(
                f"{measure.title} is left out for {ranges} of the {len(used)} outlines, since findings that the model "
                "needs are unknown. Add them to the cohort; outlines.csv has each outline's message."
            )
        if blank := sum(np.isnan(reading.values[position]) for reading in used) - ranges:
            share = f"{blank} of the {len(used)} outlines"
            remarks.append(f"{measure.title} is withheld or missing for {share}, which may flatter its agreement.")
    outside = Counter(reason for reading in used for reason in reading.outside)
    return [*remarks, *filter(None, [reasons_sentence(outside, ignore_scope=job.ignore_scope)])]


def _subgroup_lines(subgroups: Subgroups) -> list[str]:
    lines = []
    for heading, groups in subgroups.items():
        lines.append(f"By {heading}")
        width = max(map(len, groups))
        for group, part in groups.items():
            nodules, dice, stable = report.overview_cells(part)
            lines.append(f"  {group:<{width}}  nodules {nodules}, Dice {dice}, stable features {stable}")
    return lines


def _methods_text(job: AgreementJob, study: ReaderStudy, record: RunRecord) -> str:
    models = listed([f"'{record['models'][analysis.naming.key]['name']}'" for analysis in job.models], len(job.models))
    settings = "of one parameter file, which the table of settings repeats"
    if "set" in job.features.recorded:
        settings = listed([f"'{one}'" for one in dict.fromkeys(map(job.features.definition, study.features))])
    return (
        f"{wording.design_text(study)} Each reader's outlines were analysed apart from the others', for their sizes, "
        f"the score of {models}, and {len(study.features)} features by PyRadiomics' definitions, with the settings "
        f"{settings}. {wording.DICE_TEXT} {wording.limits_text(study)} {wording.icc_text(study)}"
    )


def _study_record(readers: ReaderCohort, study: ReaderStudy, nodules: Sequence[ReadNodule], method: str) -> StudyRecord:
    fates = [
        CohortNodule(
            row=nodule.readings[0].row.number,
            patient=nodule.patient_key,
            scan=nodule.scan,
            set="" if nodule.left_out else "compared",
            left_out=nodule.left_out,
            acquisition={name: value for reading in nodule.readings for name, value in reading.acquisition.items()},
        )
        for nodule in nodules
    ]
    return StudyRecord(
        command="agreement",
        nodules=fates,
        has_images=True,
        versions=library_versions(),
        outliner=readers.cohort.outliner.model.name if readers.cohort.outliner else "",
        results={"Overlap": f"mean Dice {with_interval(study.dice_figures(), 'mean')}"},
        by=[grouping.heading for grouping in readers.groupings],
        rows=len(readers.cohort.sheet.rows),
        flow_notes=["The outlines that were left out are counted under 'Readers'."],
        names_patients=all(nodule.patient for nodule in nodules),
        measures=f"Dice coefficients, Bland and Altman's limits of agreement, and {wording.form_text(study)}.",
        uncertainty="95% intervals came from the jackknife over patients; an ICC also has the F distribution's.",
        reliability=f"{method} {wording.stable_text(study)}",
    )
