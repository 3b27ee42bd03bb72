"""Counting the labelled nodules that an entrant gave no score, and saying what would give them one."""

import itertools
from collections import Counter
from typing import TypedDict

import numpy as np

from nodulesuite.core.analysis import OUT_OF_SCOPE
from nodulesuite.core.display import number
from nodulesuite.imaging.volume import Array
from nodulesuite.learning.comparison.scores import NO_VOLUME, Scores
from nodulesuite.learning.comparison.sets import ComparedSet, is_enough
from nodulesuite.learning.data.plain_table import VOLUME_COLUMNS
from nodulesuite.learning.metrics.ranking import auc
from nodulesuite.learning.metrics.splits import MIN_TEST_PATIENTS


class Unscored(TypedDict):
    model: str
    reason: str
    nodules: int
    class_counts: dict[str, int]


def by_reason(scores: Scores, index: Array) -> dict[str, Array]:
    """The positions in `index` that it did not score, with the commonest reason first."""
    missed = index[~scores.scored[index]]
    reasons = np.array([scores.answers[position]["reason"] for position in missed], str)
    return {reason: missed[reasons == reason] for reason, _ in Counter(sorted(reasons.tolist())).most_common()}


def count_unscored(whole: ComparedSet) -> list[Unscored]:
    """A nodule counts once for each entrant that lacks it."""
    return [
        {"model": title, "reason": reason, "nodules": len(index), "class_counts": whole.class_counts(index)}
        for scores, title in whole.titles.items()
        for reason, index in by_reason(scores, whole.within).items()
    ]


def left_out_by_reason(whole: ComparedSet) -> dict[str, Array]:
    """The nodules that are not compared, each under the first compared model that lacks it."""
    left_out, remaining = {}, whole.within
    for scores in (one for one in whole.complete if one.entrant.saved):
        for reason, index in by_reason(scores, remaining).items():
            left_out[f"{reason}, first for {scores.entrant.name}"] = index
        remaining = scores.among(remaining)
    return left_out


def about_reasons(scores: Scores, index: Array) -> str:
    """The counts of `by_reason` in a few words. All that lie outside the scope count together."""
    counts: Counter[str] = Counter()
    for reason, found in by_reason(scores, index).items():
        counts[OUT_OF_SCOPE if reason.startswith(OUT_OF_SCOPE) else reason] += len(found)
    return "; ".join(f"{reason[0].lower()}{reason[1:]}: {count}" for reason, count in counts.most_common())


def about_coverage(whole: ComparedSet, scores: Scores) -> str:
    """What the entrant could not score, and what that does to the comparison. Blank if it scored every nodule."""
    index, missed = whole.within, by_reason(scores, whole.within)
    if not missed:
        return ""
    scored = len(scores.among(index))
    sentences = [f"It scored {scored or 'none'} of the {len(index)} labelled nodules ({about_reasons(scores, index)})."]
    if scores in whole.partial.values():
        sentences.append("It is not in the main table, and meets the others on the nodules that it scored.")
    elif not scored:
        sentences.append("It is NOT COMPARED.")
    elif scores not in whole.complete:
        sentences.append(
            f"It is NOT COMPARED: that needs {MIN_TEST_PATIENTS} patients of each class whom the others scored too."
        )
    elif scores.entrant.saved and (cost := _cost_to_others(whole, scores)):
        sentences.append(f"Without it, the other models would be compared on {cost} more.")
    if lacks := Counter(name for position in index for name in scores.answers[position].get("lacks", ())):
        columns = [
            f"{', '.join(name for name, _ in alike)} (unknown for {count})"
            for count, alike in itertools.groupby(lacks.most_common(), key=lambda item: item[1])
        ]
        sentences.append(f"To score more, fill in these columns of the cohort: {'; '.join(columns)}.")
    if NO_VOLUME in missed:
        sentences.append(f"A table gives the volume as {' or '.join(VOLUME_COLUMNS)}.")
    return " ".join([*sentences, _about_ranges(whole, scores)]).strip()


def _cost_to_others(whole: ComparedSet, scores: Scores) -> int:
    others = [one.scored[whole.within] for one in whole.complete if one.entrant.saved and one is not scores]
    return int(np.all(others, axis=0).sum()) - len(whole.index) if others else 0


def auc_limits(truth: Array, low: Array, high: Array) -> tuple[float, float]:
    """The least and the greatest AUC of scores that each lie somewhere from `low` to `high`."""
    once = np.ones((1, len(truth)))
    worst, best = np.where(truth, low, high), np.where(truth, high, low)
    return float(auc(truth, worst, once)[0]), float(auc(truth, best, once)[0])


def _about_ranges(whole: ComparedSet, scores: Scores) -> str:
    """What can be said without a guess at the unknown findings."""
    answers = {position: scores.answers[position] for position in whole.index}
    ranges = {position: answer["range"] for position, answer in answers.items() if answer.get("range")}
    if not ranges:
        return ""
    ranges |= {position: [answers[position]["probabilities"][1]] * 2 for position in scores.among(whole.index)}
    index = np.array(list(ranges))
    if not is_enough(whole.data, index):
        return ""
    low, high = np.array(list(ranges.values())).T
    least, greatest = auc_limits(whole.data.labels[index] == scores.entrant.classes.targets[1], low, high)
    return (
        f"On the {len(index)} compared nodules for which it gives a probability or a range, its AUC lies from "
        f"{number(least, 3)} to {number(greatest, 3)}, whatever the unknown findings are. That span is not a "
        "confidence interval."
    )
