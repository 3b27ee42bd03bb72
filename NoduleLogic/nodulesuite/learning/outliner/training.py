"""`nodulesuite train-outliner`: fit the network, set its cuts, and judge it, each on patients of their own."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from nodulesuite.cohorts.forecast import Sequel, announce
from nodulesuite.core.folder import UNFIT, Model, save_model
from nodulesuite.core.scope import Scope
from nodulesuite.errors import InputError
from nodulesuite.files import digest, write_json
from nodulesuite.learning.outliner.cases import ENCLOSED_MM, TEST, TRAINING, TUNING, Case, read_cases, split
from nodulesuite.learning.outliner.examples import Examples
from nodulesuite.learning.outliner.fitting import fit, has_bfloat16
from nodulesuite.learning.outliner.judging import Figures, Trial, decoy_trials, figures, off_centre_trials, tuned_cuts
from nodulesuite.learning.outliner.sources import Source, prepare
from nodulesuite.outlining.outliner import KIND, MAX_SLICE_MM, NETWORK_FILE, Cuts, network_in
from nodulesuite.outlining.search import Network
from nodulesuite.progress import Progress
from nodulesuite.running.claims import workplace

# Clicks on each kind of decoy, in each image with real tissue all round.
TUNING_DECOYS, TEST_DECOYS = 10, 3
# An outliner whose mean Dice is lower is marked on its card, and cannot be used.
MIN_DICE = 0.6
SECONDS_PER_STEP, SECONDS_PER_STEP_IN_BFLOAT16 = 1.2, 0.3


class OutlinerMetrics(Figures):
    """From the test patients' nodules that have real tissue on all sides."""

    decoys: int
    share_of_decoys_outlined: float


@dataclass(frozen=True, kw_only=True)
class OutlinerRecipe:
    """`about` says where the images and outlines come from."""

    sheets: Sequence[Path]
    steps: int
    seed: int
    name: str
    about: str


def train_outliner(recipe: OutlinerRecipe, target: Path, progress: Progress) -> tuple[Model, OutlinerMetrics]:
    with workplace(target, "train-outliner", recipe.sheets[0]) as (work, staged):
        sets = split(read_cases(recipe.sheets, progress))
        _check_held_out(sets)
        counts = ", ".join(f"{len(cases):,} for {name}" for name, cases in sets.items())
        step_seconds = SECONDS_PER_STEP_IN_BFLOAT16 if has_bfloat16() else SECONDS_PER_STEP
        sequel = Sequel(seconds=recipe.steps * step_seconds, may_use_gpu=True)
        announce(f"Found these images: {counts}.", 0, sequel)
        examples = Examples(prepare(sets[TRAINING], progress))
        checkpoint = checkpoint_in(work, sets[TRAINING], recipe)
        files = {
            NETWORK_FILE: fit(examples, steps=recipe.steps, seed=recipe.seed, checkpoint=checkpoint, progress=progress)
        }
        model = _bare_model(recipe, sets[TRAINING])
        network = network_in(save_model(staged, model, files))

        tuning = prepare(sets[TUNING], progress)
        cuts = tuned_cuts(*_trials("Tuning", tuning, network, TUNING_DECOYS, progress))
        test = prepare([case for case in sets[TEST] if case.is_enclosed], progress)
        metrics = _metrics(*_trials("Testing", test, network, TEST_DECOYS, progress), cuts)
        model = replace(model, parameters={"cuts": asdict(cuts)}, card=_card(model, recipe.about, metrics))
        save_model(staged, model, files)
        write_json(staged / "metrics.json", metrics, indent=1)
    return model, metrics


def checkpoint_in(work: Path, cases: Sequence[Case], recipe: OutlinerRecipe) -> Path:
    """A run with other images, outlines or settings does not resume this one."""
    sums = [[case.name, float(case.hu.array_zyx.sum()), float(case.points_lps.sum())] for case in cases]
    return work / "fits" / f"{digest([sums, recipe.steps, recipe.seed])}.pt"


def _check_held_out(sets: dict[str, list[Case]]) -> None:
    for name in (TUNING, TEST):
        if not any(case.mask and case.is_enclosed for case in sets[name]):
            raise InputError(
                f"No patient is left for the {name} set. Give at least 8 patients whose nodules have "
                f"{ENCLOSED_MM:g} mm of image on every side."
            )


def _trials(
    stage: str, sources: Sequence[Source], network: Network, decoys_per_kind: int, progress: Progress
) -> tuple[list[list[Trial]], list[Trial]]:
    random, pairs, decoys = np.random.default_rng(0), [], []
    for done, source in enumerate(sources):
        progress(stage, done, len(sources))
        if source.case.mask:
            pairs.append(off_centre_trials(source.case, source.hu, network, random))
        if source.case.is_enclosed:
            decoys += decoy_trials([source], network, decoys_per_kind)
    progress(stage, len(sources), len(sources))
    return pairs, decoys


def _metrics(pairs: Sequence[Sequence[Trial]], decoys: Sequence[Trial], cuts: Cuts) -> OutlinerMetrics:
    outlined = float(np.mean([trial.outline(cuts) is not None for trial in decoys]))
    return {**figures(pairs, cuts), "decoys": len(decoys), "share_of_decoys_outlined": outlined}


def _bare_model(recipe: OutlinerRecipe, cases: Sequence[Case]) -> Model:
    return Model(
        kind=KIND,
        name=recipe.name,
        label="outline",
        classes=["no nodule", "nodule"],
        card={},
        scope=Scope(slice_up_to_mm=MAX_SLICE_MM),
        preprocessing={},
        parameters={},
        training={
            "nodules": len({(case.patient, case.name) for case in cases if case.mask}),
            "patients": len({case.patient for case in cases}),
            "settings": {"steps": recipe.steps, "seed": recipe.seed},
        },
    )


def _card(model: Model, about: str, metrics: OutlinerMetrics) -> dict[str, str]:
    learned_from = f"{model.training['nodules']} nodules of {model.training['patients']} patients. {about}"
    card = {}
    if metrics["mean_dice"] < MIN_DICE:
        card[UNFIT] = (
            f"Its mean Dice is {metrics['mean_dice']:.2f}, under {MIN_DICE}. Train longer, or on more nodules."
        )
    return card | {
        "What it is": "A 3D U-Net that outlines the lung nodule at a point, as the readers it learned from would.",
        "Learned from": learned_from.strip(),
        "How it does": (
            f"On {metrics['nodules']} crops of other patients, each clicked twice away from its centre: mean Dice "
            f"{metrics['mean_dice']:.2f}, with {metrics['share_under_half']:.0%} under 0.5. Of {metrics['decoys']} "
            f"clicks on vessels and other tissue, {metrics['share_of_decoys_outlined']:.0%} got an outline."
        ),
        "What it is not": (
            "Not a detector: it looks only where you point, and an outline is no proof of a nodule. Look at each "
            "outline before you use its numbers."
        ),
    }
