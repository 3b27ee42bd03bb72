"""`nodulesuite harmonise`: a copy of a habitat model that also knows the scanners of an unlabelled cohort."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from NoduleLogic.errors import InputError, listed
from NoduleLogic.habitat.predictor import HabitatPredictor, scanner_card, scanner_key
from NoduleLogic.jobs.analyses import open_known_model
from NoduleLogic.jobs.cohorts.cohort import read_cohort
from NoduleLogic.jobs.entries import FAILED, OK
from NoduleLogic.jobs.feature_sets import region_set
from NoduleLogic.jobs.provenance import describe_run
from NoduleLogic.jobs.running.pool import Workers
from NoduleLogic.jobs.running.runner import ScanTask, records_by_row, run_cohort
from NoduleLogic.jobs.running.store import Store, workplace
from NoduleLogic.jobs.summary import Summary
from NoduleLogic.models.folder import save_model
from NoduleLogic.progress import Progress
from NoduleLogic.training.combat import MIN_SCANNER_PATIENTS


def harmonise(
    model_path: Path, path: Path, target: Path, workers: Workers, progress: Progress, *, split_pieces: bool = False
) -> Summary:
    folder = open_known_model(model_path)
    predictor = HabitatPredictor(folder) if folder.model.kind == "habitat" else None
    if predictor is None or (combat := predictor.transform.combat) is None:
        raise InputError(
            f"{model_path} is not a habitat model trained with a 'scanner' column, so it needs no harmonising."
        )
    cohort = read_cohort(path, split_pieces=split_pieces)
    analyses = {"features": region_set(tuple(predictor.regions), predictor.radius_mm)}
    with workplace(target, "harmonise", path) as (work, staged):
        store = Store(work, work)
        run_cohort(cohort, ScanTask(analyses), describe_run("harmonise", analyses), store, workers, progress)
        features, patients, failed = defaultdict(list), defaultdict(set), 0
        for _, record in records_by_row(cohort, store):
            failed += record.row["status"] == FAILED
            scanner = scanner_key(record.details.get("findings", {}).get("scanner", ""))
            if record.row["status"] == OK and scanner and scanner not in combat.scanners:
                features[scanner].append([record.row[name] for name in predictor.transform.stable])
                patients[scanner].add(record.row["patient"] or record.row["scan"])
        if not features:
            raise InputError(
                f"The cohort names no new scanner; the model knows {listed(list(combat.scanners))}. Fill in "
                "its 'scanner' column."
            )
        if few := [f"'{name}' has {len(own)}" for name, own in patients.items() if len(own) < MIN_SCANNER_PATIENTS]:
            raise InputError(
                f"A scanner's correction needs at least {MIN_SCANNER_PATIENTS} patients, and {listed(few)}. Add scans."
            )
        for name, rows in features.items():
            combat = combat.with_scanner(name, np.array(rows, float))
        transform, model = replace(predictor.transform, combat=combat), folder.model
        model = replace(
            model,
            parameters=model.parameters | {"transform": transform.to_json()},
            card=model.card | scanner_card(transform),
        )
        save_model(staged, model, {name: folder.read_file(name) for name in model.files})
    advice = "The correction assumes that these nodules are a similar mix to the model's training nodules."
    return Summary([f"Added {listed(list(features))}. {advice}", f"The new model is in {target}"], failed=failed)
