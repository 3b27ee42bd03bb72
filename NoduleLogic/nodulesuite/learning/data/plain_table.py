"""A table of features with no images, which some methods can be trained and evaluated on."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Problems, Row, Sheet, column_key
from nodulesuite.cohorts.usage import announce
from nodulesuite.core.columns import CENTRE, SEGMENT_ID
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import FIELDS, UNKNOWN_WORDS, Field, parse_findings, parse_number, plain_words
from nodulesuite.learning.data.dataset import TRAIN
from nodulesuite.learning.data.labelled import CohortNodule, LabelledCohort, NoduleRecord, Sample
from nodulesuite.learning.data.leaks import telling_columns
from nodulesuite.learning.data.settings_columns import setting_columns, stated_settings
from nodulesuite.learning.data.source import CohortSource, split_of
from nodulesuite.learning.data.table_patients import check_other_columns, patient_columns, with_patients
from nodulesuite.radiomics.names import FEATURE_NAME

NOT_A_FEATURE = re.compile(
    r"(.*_)?(id|ids|index|number|no|date|year|name|label|target|class|outcome|fold|split|set|row|unnamed:?_?\d*)"
    r"|patient.*|subject.*|case.*|scan|nodule|segment|status|message|scanner|cent(er|re)|site|mask"
)
MOSTLY_BLANK = "Most features are blank"
# The first of these that a plain table has is its volume. Only the order matters, so it may have been scaled.
VOLUME_COLUMNS = ("volume_mm3", "original_shape_VoxelVolume", "original_shape_MeshVolume")
log = logging.getLogger(__name__)


def feature_columns(sheet: Sheet, label: str, findings: Mapping[str, Field]) -> list[str]:
    """The columns with PyRadiomics' names or, if there are none, those of fractions not named like an id or a label.

    They are sorted, as ties between features go by position, and the table's own order would change the model.
    """
    taken = {sheet.key_of(name) for name in (label, *findings, *patient_columns(sheet, label))}
    keys = list(sheet.titles)
    if {"status", "message", SEGMENT_ID.name} <= set(keys):
        # In our own results, what follows was carried over from the cohort file, and may be an outcome.
        taken.update(keys[keys.index(SEGMENT_ID.name) :])
        # Where a nodule lies in the scanner's coordinates tells only which scanner it was.
        taken.update(column.name for column in CENTRE)
    others = {key: title for key, title in sorted(sheet.titles.items()) if key not in taken}
    chosen = [title for title in others.values() if FEATURE_NAME.fullmatch(title)] or [
        title
        for key, title in others.items()
        if sheet.name_of(key) not in FIELDS and not NOT_A_FEATURE.fullmatch(key) and _is_measurement(sheet, key)
    ]
    if not chosen and not findings:
        raise InputError(f"{sheet.path.name} has neither an 'image' column nor columns of numbers to learn from.")
    return chosen


def _is_measurement(sheet: Sheet, key: str) -> bool:
    """Whole numbers may as well be ids, dates or grades, so they are only used if the user names them."""
    numbers = [number for row in sheet.rows if (number := parse_number(row.cells.get(key, ""))) is not None]
    return len(numbers) > len(sheet.rows) / 2 and any(number != int(number) for number in numbers)


def refuse_leaks(table: LabelledCohort) -> None:
    """For training. A column without PyRadiomics' name is only guessed to be a feature, and may be an outcome."""
    data = table.data
    guessed = [name for name in data.feature_names if not FEATURE_NAME.fullmatch(name)]
    train = data.labelled(np.flatnonzero(table.splits == TRAIN))
    if guessed and (telling := telling_columns(data.matrix(guessed)[train], data.labels[train])):
        raise InputError(
            "These columns would be taken as radiomics features, but each alone gives the label of practically every "
            f"training nodule, by its values or its blanks: {listed([guessed[n] for n in telling])}. The model would "
            "seem perfect. Remove them from the table."
        )


def about_chosen(names: Sequence[str]) -> list[str]:
    """For the terminal: the features that a model learned from."""
    if not names:
        return []
    line = f"Radiomics features in the model: {listed(list(names), 12)}."
    if not all(FEATURE_NAME.search(name) for name in names):
        line += " The table's headings do not tell which columns are radiomics, so check that each of these is."
    return [line]


def load_table(
    source: CohortSource,
    sheet: Sheet,
    names: Sequence[str],
    fields: Mapping[str, Field],
    *,
    with_splits: bool = True,
    naming_option: str = "--predictors",
    hashed: Sequence[str] = (),
) -> LabelledCohort:
    """Read the features in `names`. Each row is another patient, unless a column names the patients.

    A row with most of its features blank counts as failed. `naming_option` is how the user names other columns.
    The columns in `hashed` are read too, though only to recognise the rows that a model was trained on.
    """
    to_recognise = {name: "a check for rows seen in training" for name in hashed if name not in names}
    own_roles, names = dict.fromkeys(names, "features") | to_recognise, [*names, *to_recognise]
    for name in names:
        sheet.require(name)
    grouping = patient_columns(sheet, source.labelling.column)
    roles = dict.fromkeys(grouping, "the patient") if grouping != ["patient"] else {}
    roles |= source.reported_columns(with_patients(sheet, grouping)) | own_roles | source.roles
    if (volume := next((name for name in VOLUME_COLUMNS if name in sheet), None)) and volume not in fields:
        roles.setdefault(volume, "the volume")
    known = ["patient", "scan", "nodule", *(["split"] if with_splits else []), *fields]
    announce(sheet, known, roles, f"Not used (name a predictor with {naming_option})" if with_splits else "Not used")
    if not source.scans_are_patients:
        check_other_columns(sheet, grouping, [source.labelling.column, *names, *fields, *_known_columns(sheet)])
    sheet = with_patients(sheet, grouping)
    problems = Problems(sheet.path)
    classes = source.check(sheet, problems, binary=True, with_splits=with_splits)
    keys, findings = [column_key(name) for name in names], []
    rows = [
        row
        for row in sheet.rows
        if sum(plain_words(row.cells.get(k, "")) in UNKNOWN_WORDS for k in keys) <= len(keys) / 2
    ]
    for row in rows:
        try:
            findings.append(parse_findings(row.cells, fields))
        except InputError as error:
            problems.add(row, error)
    features = np.array([[_number(row, key, sheet, problems) for key in keys] for row in rows], float)
    check_decimal_marks(rows, keys, problems)
    problems.check()
    if not rows:
        raise InputError(f"Every row of {sheet.path.name} has most of its features blank. Fill them in.")
    settings = setting_columns(sheet)
    samples = [
        Sample(
            record=NoduleRecord(
                names={"patient": row["patient"], "scan": row["scan"], "nodule": _nodule_name(row)},
                row=row,
                split=split_of(row),
                findings=findings[n],
                type_is_estimated=plain_words(row["nodule_type_source"]) == "estimated",
                left_out=source.why_unlabelled(row) if source.labelling.label(row, classes) == UNLABELLED else "",
                acquisition=stated_settings([row], settings),
            ),
            patient=_patient(source, row),
            scan=n,
            label=source.labelling.label(row, classes),
            features=features[n],
        )
        for n, row in enumerate(rows)
    ]
    table = LabelledCohort.of(samples, classes, names)
    unlabelled = int(np.sum(table.data.labels == UNLABELLED))
    table.excluded = +Counter({"Failed": len(sheet.rows) - len(rows), "No label": unlabelled})
    kept = {row.number for row in rows}
    table.dropped = [
        CohortNodule(row=row.number, patient=_patient(source, row) or f"blank row {row.number}", left_out=MOSTLY_BLANK)
        for row in sheet.rows
        if row.number not in kept
    ]
    table.divide(source.groupings(sheet))
    headings = [f"'{sheet.titles[key]}'" for key in grouping or ["scan"] if key in sheet]
    remark = (
        f"Rows were grouped by {' and '.join(headings)}."
        if headings
        else "The table names no patients, so each row was taken as another patient."
    )
    log.info(remark)
    table.remarks.append(remark)
    # Rows without a patient are numbered only now, as the file's own row numbers would carry its order into the folds.
    patients = np.array([patient or f"row {n}" for n, patient in enumerate(table.data.patients)])
    return replace(table, data=replace(table.data, patients=patients))


def _patient(source: CohortSource, row: Row) -> str:
    return f"id {source.patient(row)}" if row["patient"] or row["scan"] else ""


def _nodule_name(row: Row) -> str:
    return row["nodule"] or row["id"] or f"row {row.number}"


def _known_columns(sheet: Sheet) -> list[str]:
    """The columns that are known to name no patient, whatever they hold."""
    from_pyradiomics = [key for key in sheet.titles if key.startswith("diagnostics_") or FEATURE_NAME.fullmatch(key)]
    return ["split", *FIELDS, *from_pyradiomics]


def _number(row: Row, key: str, sheet: Sheet, problems: Problems) -> float:
    text = row.cells.get(key, "")
    number = parse_number(text)
    if number is None and plain_words(text) not in (*UNKNOWN_WORDS, "inf"):
        problems.add(row, f"{sheet.titles[key]} is '{text}'. Give a number, or leave it blank.")
    return np.nan if number is None else number


def check_decimal_marks(rows: list[Row], keys: list[str], problems: Problems) -> None:
    """Among decimal points, 15,300 has a thousands separator, and must not be read as 15.3."""
    marked = {
        mark: [(row, row.cells[k]) for row in rows for k in keys if mark in row.cells.get(k, "")] for mark in ".,"
    }
    if all(marked.values()):
        for row, text in min(marked.values(), key=len):
            problems.add(
                row,
                f"'{text}' has another separator than the rest of the table. "
                "Write numbers without thousands separators.",
            )
