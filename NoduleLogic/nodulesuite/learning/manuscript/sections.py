"""The manuscript's part of a report."""

from dataclasses import asdict, dataclass, replace

from nodulesuite.cohorts.forecast import counted
from nodulesuite.learning.data.dataset import VALIDATION
from nodulesuite.learning.data.source import EXCLUDED_LABEL, NO_LABEL
from nodulesuite.learning.manuscript import sample_size
from nodulesuite.learning.manuscript.acquisition import acquisition_note, acquisition_table
from nodulesuite.learning.manuscript.answers import NO_PATIENT_IDS, answers
from nodulesuite.learning.manuscript.checklists import CLEAR, TRIPOD_AI, checklist_table
from nodulesuite.learning.manuscript.diagram import flow_diagram
from nodulesuite.learning.manuscript.flow import Flow, set_title
from nodulesuite.learning.manuscript.record import StudyRecord
from nodulesuite.learning.manuscript.sample_size import Events
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

CHECKLIST_NOTE = (
    "The numbers are those of the checklists, and the topics are in our own words; read each item in the original. "
    "Answers say only what this run did. Names in quotation marks after 'See' are sections of this report."
)


@dataclass(frozen=True)
class Manuscript:
    """`sections` go last in the report, `metrics` into ``metrics.json``, and `cautions` to the terminal.

    `too_small` is for a model's card, and is blank if the cohort is large enough for the run's own model.
    """

    sections: list[Section]
    metrics: dict[str, object]
    cautions: list[str]
    too_small: str = ""


@dataclass(frozen=True)
class _SampleSize:
    """`cautions` are those of the `statements` that warn."""

    statements: list[str]
    cautions: list[str]
    too_small: str
    section: Section
    metrics: dict[str, object]


def manuscript(record: StudyRecord) -> Manuscript:
    made = record.development
    flow = Flow.of(record.nodules, record.classes, [made.training, VALIDATION, "test"] if made else record.held_out)
    flow = replace(flow, rows=record.rows or flow.rows)
    acquisition = acquisition_table(record.nodules, list(flow.sets))
    sections = [
        _flow_section(record, flow),
        Section("Acquisition", [acquisition_note(has_images=record.has_images)], [acquisition]),
    ]
    metrics: dict[str, object] = {"flow": asdict(flow)}
    if not record.classes:
        table = checklist_table("CLEAR (Kocak et al. 2023)", CLEAR, answers(record, flow, [], []), develops=False)
        return Manuscript([*sections, Section("Checklist", [CHECKLIST_NOTE], [table])], metrics, [])
    size = _sample_size(record, flow)
    found = answers(record, flow, size.statements, size.cautions)
    checklists = {"CLEAR (Kocak et al. 2023)": CLEAR, "TRIPOD+AI (Collins et al. 2024)": TRIPOD_AI}
    tables = [checklist_table(name, items, found, develops=made is not None) for name, items in checklists.items()]
    sections += [size.section, Section("Checklists", [CHECKLIST_NOTE], tables)]
    return Manuscript(sections, metrics | {"sample_size": size.metrics}, size.cautions, size.too_small)


def _flow_section(record: StudyRecord, flow: Flow) -> Section:
    def row(title: str, nodules: int, patients: int, classes: dict[str, int] | None = None) -> list[str]:
        return [title, str(nodules), str(patients), *(str(classes[name]) if classes else "" for name in record.classes)]

    rows = [row("In the cohort file", flow.given.nodules, flow.given.patients)]
    for reason, part in flow.left_out.items():
        rows.append(row(f"Left out: {reason[0].lower()}{reason[1:]}", part.nodules, part.patients_lost))
    parts = {set_title(name): tally for name, tally in flow.sets.items()} if len(flow.sets) > 1 else {}
    for title, tally in [("Analysed", flow.analysed), *parts.items()]:
        rows.append(row(title, tally.nodules, tally.patients, tally.classes))
    header = ["", "Nodules", "Patients", *(f"Labelled '{name}'" for name in record.classes)]
    notes = " ".join(_flow_notes(record, flow))
    figures = {"Diagram": flow_diagram(flow, _uses(record, flow))}
    return Section("Flow of cases", [notes] if notes else [], [Table("", header, rows)], figures)


def _flow_notes(record: StudyRecord, flow: Flow) -> list[str]:
    notes = [] if record.names_patients else [NO_PATIENT_IDS]
    if flow.left_out:
        notes.append(
            "A patient is lost once none of their nodules is left, and is counted under the reason for the last."
        )
    if flow.given.nodules > flow.rows:
        notes.append("There are more nodules than rows, since a row's mask may hold several.")
    if flow.shares_patients:
        notes.append("Some patients are in more than one set, so the sets' patients add up to more than were analysed.")
    if taught := sum(nodule.teaches for nodule in record.nodules):
        notes.append(f"The model also learned from the soft labels of {counted(taught, 'nodule')} of those left out.")
    if record.neighbours:
        notes.append(
            f"Not counted: {counted(record.neighbours, 'further nodule')} in the masks, which no row asks for."
        )
    has_unlabelled = record.neighbours or not {NO_LABEL, EXCLUDED_LABEL}.isdisjoint(flow.left_out)
    if has_unlabelled and record.development and record.development.facts.unlabelled:
        notes.append(record.development.facts.unlabelled)
    return [*notes, *record.flow_notes]


def _uses(record: StudyRecord, flow: Flow) -> dict[str, str]:
    if not (made := record.development):
        return {}
    training = f"Training, with {made.folds}-fold cross-validation" if made.folds else "Training"
    tuning = "Calibration and thresholds" if made.is_calibrated else "Thresholds"
    return dict.fromkeys(flow.sets, "Testing only") | {made.training: training, VALIDATION: tuning}


def _sample_size(record: StudyRecord, flow: Flow) -> _SampleSize:
    def events_in(*names: str) -> Events:
        return Events.of([nodule for nodule in record.nodules if nodule.set in names], record.classes)

    statements, cautions, notes, tables, too_small = [], [], [], [], ""
    metrics: dict[str, object] = {}
    made, whole = record.development, events_in(*flow.sets)
    judged = {
        f"{name} set": events_in(name) for name in flow.sets if not made or name not in (made.training, VALIDATION)
    }
    if record.held_out:
        judged = {f"{name} set": events_in(name) for name in record.held_out}
    elif not made and (len(judged) == 1 or whole.event_patients < sample_size.VALIDATION_EVENTS):
        # What is too small as a whole needs no word on each of its parts.
        judged = {"cohort": whole}
    if made:
        events = events_in(made.training)
        found = [sample_size.adequacy(model, events) for model in made.facts.sizes]
        metrics |= {"training": asdict(events), "models": [asdict(one) for one in found]}
        statements = [f"{one.model.title}: {one.statement}" if len(found) > 1 else one.statement for one in found]
        if found:
            notes, tables = [sample_size.TRAINING_NOTE], [sample_size.adequacy_table(found, events)]
        if found and found[0].verdict != "enough":
            cautions, too_small = statements[:1], found[0].statement
    for title, events in judged.items():
        statements.append(sample_size.validation_statement(title, events))
        if events.event_patients < sample_size.VALIDATION_EVENTS:
            cautions.append(statements[-1])
    metrics["judged"] = {title: asdict(events) for title, events in judged.items()}
    return _SampleSize(statements, cautions, too_small, Section("Sample size", statements + notes, tables), metrics)
