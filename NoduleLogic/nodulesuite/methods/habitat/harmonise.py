"""`nodulesuite harmonise`: a copy of a habitat model that also knows the scanners of a labelled cohort."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.sheet import read_labelled_sheet
from nodulesuite.core.folder import ModelFolder, save_model
from nodulesuite.core.summary import Summary
from nodulesuite.errors import InputError, listed
from nodulesuite.imaging.findings import scanner_key
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.data.dataset import Dataset
from nodulesuite.learning.data.loader import Loader, warn_of_failures
from nodulesuite.learning.data.source import CohortSource
from nodulesuite.methods.habitat.combat import MIN_SCANNER_PATIENTS
from nodulesuite.methods.habitat.mapping import region_set
from nodulesuite.methods.habitat.predictor import HabitatPredictor, scanner_card
from nodulesuite.progress import Progress
from nodulesuite.running.claims import beside_result, outlines_beside, workplace
from nodulesuite.running.pool import Workers

# A scale found on one class would be a guess for the others.
MIN_CLASS_PATIENTS = 3


def harmonise(folder: ModelFolder, source: CohortSource, target: Path, workers: Workers, progress: Progress) -> Summary:
    """Write to `target` a copy of the model whose ComBat also corrects for the cohort's new scanners."""
    model, predictor = folder.model, HabitatPredictor(folder)
    if (combat := predictor.transform.combat) is None:
        raise InputError(
            f"{folder.path} was not trained on two or more scanners, so it has no correction to extend. Train a "
            "model on all the scanners, with a 'scanner' column."
        )
    if not combat.classes:
        raise InputError(
            f"{folder.path} was trained by release 0.1.0, which kept no means by class to compare a new scanner with. "
            "Train it again."
        )
    _require_labels(source)
    source = replace(source, labelling=source.labelling.matching(model.classes))
    cohort, classes = source.read(binary=len(model.classes) == 2, with_splits=False)
    analysis = region_set(tuple(predictor.regions), predictor.radius_mm)
    with workplace(target, "harmonise", source.sheet) as (work, staged):
        labelled = Loader(source, work, workers, progress).load(
            source.labelled_scans(cohort, classes), classes, analysis
        )
        warn_of_failures(labelled)
        data = labelled.data
        scanners = np.array([scanner_key(record.scanner) for record in labelled.records])
        used = data.labelled(np.flatnonzero(~np.isin(scanners, ["", *combat.scanners])))
        if not (added := sorted(set(scanners[used].tolist()))):
            raise InputError(
                f"The cohort names no new scanner; the model knows {listed(list(combat.scanners))}. Fill in "
                "its 'scanner' column."
            )
        for name in added:
            own = used[scanners[used] == name]
            _check_patients(name, data, own)
            combat = combat.with_scanner(name, data.matrix(predictor.transform.stable)[own], data.labels[own])
        transform = replace(predictor.transform, combat=combat)
        # Their labels are now part of the model, so an evaluation on these patients is not independent.
        hashes = labelled.fingerprints(used) | set(model.training.get("fingerprints", ()))
        model = replace(
            model,
            parameters=model.parameters | {"transform": transform.to_json()},
            card=model.card | scanner_card(transform),
            training=model.training | {"fingerprints": sorted(hashes)},
        )
        save_model(staged, model, {name: folder.read_file(name) for name in model.files})
        labelled.save_outlines(beside_result(staged) / outlines_beside(target).name)
    lines = [*labelled.about_points, f"Added {listed(added)}, compared with the training data class by class."]
    return Summary(lines, "\nThe new model is in {}", failed=len(labelled.failures))


def _require_labels(source: CohortSource) -> None:
    column = source.labelling.column
    if column not in (sheet := read_labelled_sheet(source.sheet, column)):
        raise InputError(
            f"{sheet.path.name} has no column '{column}'. Without each nodule's class, a scanner's effect cannot be "
            "told from its mix of cases, and the correction would remove the disease. Add the labels, or name their "
            "column with --label."
        )


def _check_patients(scanner: str, data: Dataset, index: Array) -> None:
    counts = {name: len(set(data.patients[index][data.labels[index] == c])) for c, name in enumerate(data.classes)}
    if len(set(data.patients[index])) < MIN_SCANNER_PATIENTS or min(counts.values()) < MIN_CLASS_PATIENTS:
        found = listed([f"{count} with '{name}'" for name, count in counts.items()])
        raise InputError(
            f"A scanner's correction needs at least {MIN_SCANNER_PATIENTS} patients, and {MIN_CLASS_PATIENTS} of each "
            f"class; '{scanner}' has {found}. Add labelled scans."
        )
