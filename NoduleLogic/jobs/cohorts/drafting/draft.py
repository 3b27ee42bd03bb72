"""Writing the drafted cohort file."""

import os
from pathlib import Path

from NoduleLogic.errors import InputError, listed
from NoduleLogic.files import require_unused
from NoduleLogic.imaging.reading import read_case
from NoduleLogic.jobs.cohorts.drafting.joining import Joined, join_labels, loosely
from NoduleLogic.jobs.cohorts.drafting.pairs import Pair, pair_up
from NoduleLogic.jobs.cohorts.sheet import Row
from NoduleLogic.jobs.cohorts.tables import write_table
from NoduleLogic.jobs.summary import Summary
from NoduleLogic.progress import Progress

PATIENT_COLUMNS = ("patient", "patient_id", "patientid", "subject", "subject_id")


def draft_cohort(
    folder: Path, out: Path, progress: Progress, *, labels: Path | None = None, id_column: str = ""
) -> Summary:
    require_unused(out)
    folder = folder.absolute()
    pairing = pair_up(folder, progress)
    lines = [f"Not paired: {path.relative_to(folder)}. {reason}" for path, reason in pairing.unpaired]
    if not pairing.pairs:
        advice = (
            f"No scan in {folder} could be paired with a segmentation. Name files like case1.nii.gz and "
            "case1_mask.nii.gz, "
            "or put them in folders called images and masks; DICOM needs a SEG or RTSTRUCT."
        )
        raise InputError("\n".join([advice, *lines]))
    joined = join_labels(labels, pairing.pairs, id_column) if labels else None
    rows = []
    for position, pair in enumerate(pairing.pairs):
        row = _row(pair, out.absolute().parent)
        rows += _labelled(row, pair, joined.rows[position], joined) if joined and joined.rows.get(position) else [row]
    columns = [
        column for column in dict.fromkeys(key for row in rows for key in row) if any(row.get(column) for row in rows)
    ]
    write_table(out, columns, rows)
    lines += [f"Check: {mask.relative_to(folder)} was paired by the start of its name." for mask in pairing.unsure]
    if {row["patient"] for row in rows} & {pair.patient for pair in pairing.pairs if pair.patient}:
        lines.append(
            "The patient ids are those of the DICOM headers. Results repeat them, so replace any that "
            "identify a person."
        )
    if joined:
        lines.append(f"Joined by the column '{joined.id_column}'.")
        lines += [f"Not matched to a scan: {row} of {joined.sheet.path.name}." for row in joined.unmatched]
        if unlabelled := [pair.scan for position, pair in enumerate(pairing.pairs) if not joined.rows.get(position)]:
            lines.append(f"No row of {joined.sheet.path.name} describes: {listed(unlabelled, 50)}.")
    if "patient" not in columns:
        lines.append("File names do not say which scans are of one patient; add a 'patient' column before training.")
    return Summary([*lines, f"Wrote {len(rows)} rows to {out}. Check them before you run it."])


def _row(pair: Pair, base: Path) -> dict[str, str]:
    image, mask = (
        Path(os.path.relpath(p, base) if p.anchor == base.anchor else p).as_posix() for p in (pair.image, pair.mask)
    )
    return {
        "patient": pair.patient,
        "scan": pair.scan,
        "nodule": "",
        "image": image,
        "mask": mask,
        "segment": "",
        "scanner": pair.scanner,
    }


def _labelled(row: dict[str, str], pair: Pair, labels: list[Row], joined: Joined) -> list[dict[str, str]]:
    """The sheet's own patient id replaces a header's. Of a mask with several segments, its `nodule` picks one."""
    several = len(labels) > 1 or (bool(labels[0]["nodule"]) and _has_several_segments(pair))
    rows = []
    for one in labels:
        patient = next((one[column] for column in PATIENT_COLUMNS if one[column]), row["patient"])
        rows.append(
            row
            | {key if key in row else title: one[key] for key, title in joined.columns.items()}
            | {"patient": row["patient"] if loosely(patient) == loosely(row["patient"]) else patient}
            | {"segment": one["segment"] or (one["nodule"] if several else "")}
        )
    return rows


def _has_several_segments(pair: Pair) -> bool:
    try:
        return len(read_case(pair.image, pair.mask).outlines) > 1
    except InputError:
        return True
