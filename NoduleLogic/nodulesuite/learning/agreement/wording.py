"""What was done to measure agreement, in sentences for the report and the terminal."""

from collections import Counter

import numpy as np

from nodulesuite.cohorts.forecast import counted
from nodulesuite.core.display import with_interval
from nodulesuite.learning.agreement.study import ReaderStudy
from nodulesuite.learning.metrics.agreement import MIN_SUBJECTS


def design_text(study: ReaderStudy) -> str:
    counts = Counter(study.design.sum(axis=1).tolist())
    nodules = f"{counted(len(study.patients), 'nodule')} of {counted(len(set(study.patients)), 'patient')}"
    if study.two_way and study.design.all():
        return f"Each of {len(study.readers)} readers outlined the same {nodules}."
    spread = ", ".join(f"{size} for {counted(counts[size], 'nodule')}" for size in sorted(counts))
    readers = "readers who were not identified" if study.anonymous else f"{len(study.readers)} readers in all"
    return f"{nodules} were outlined by {readers}. The number of outlines was {spread}."


def form_text(study: ReaderStudy) -> str:
    model = "two-way" if study.two_way else "one-way"
    return f"{study.form}: {model} random effects, absolute agreement, single reader"


def icc_text(study: ReaderStudy) -> str:
    sentences = [f"The intraclass correlation is {form_text(study)} (Shrout and Fleiss 1979)."]
    if not study.two_way:
        cause = "the readers are not identified" if study.anonymous else "the same readers seldom share two nodules"
        sentences.append(f"It is one-way since {cause}, so that a reader's own bias counts as error.")
    present = np.isfinite(study.values)
    is_balanced = present.all() if study.two_way else np.ptp(present.sum(axis=1)) == 0
    if not is_balanced:
        adjusted = "of nodules adjusted for readers and of readers adjusted for nodules" if study.two_way else ""
        sentences.append(
            "Not every nodule has a value from every reader. Each with at least two was used, and nothing was imputed: "
            f"the variances came from the mean squares {adjusted or 'of the unbalanced analysis of variance'} "
            "(Henderson's method III)."
        )
    sentences.append(
        "It has two 95% intervals. One is from the F distribution (McGraw and Wong 1996), which takes the values as "
        "normal and the nodules as independent. The other is from the jackknife over patients, on log(1 - ICC)."
    )
    if study.is_clustered:
        sentences.append("Some patients have several nodules, so the jackknife's is the one to quote.")
    sentences.append(
        f"A feature is stable if its ICC is at least {study.min_icc:g}. One that is constant, or known in fewer than "
        f"{MIN_SUBJECTS} nodules, has no ICC and is not stable."
    )
    return " ".join(sentences)


def limits_text(study: ReaderStudy) -> str:
    sentences = []
    if study.pairs:
        sentences.append(
            "For a pair of readers, the bias is their mean difference, and the 95% limits of agreement lie 1.96 "
            "standard deviations to either side of it."
        )
    if None in study.comparisons:
        sentences.append(
            "For any two readers, the limits are 1.96 times the root mean square of the differences between every two "
            "outlines of a nodule, with each nodule weighted equally. Neither reader is the first, so there is no "
            "bias; the readers' own biases widen these limits."
        )
    sentences.append(
        "Volumes differ in per cent of the two readers' mean. The 95% intervals come from the jackknife over patients "
        "with Student's t, so they allow for several nodules a patient."
    )
    return " ".join(sentences)


DICE_TEXT = (
    "Dice coefficients were computed on the scan's own voxels. For any two readers, each nodule's mean over its pairs "
    "was taken first. The 95% interval of a mean is from the jackknife over patients."
)


def criterion(study: ReaderStudy) -> str:
    """It completes "the features that"."""
    return (
        f"had an {study.form} of at least {study.min_icc:g} between readers' outlines of {len(study.patients)} nodules"
    )


def icc_with_interval(study: ReaderStudy, position: int, *, jackknife: bool) -> str:
    found = study.icc_figures(position)
    return with_interval({**found, "icc_ci": found["icc_jackknife_ci"]} if jackknife else found, "icc")


def stable_text(study: ReaderStudy) -> str:
    if study.stable_count is None:
        return f"No ICC can be given for fewer than {MIN_SUBJECTS} nodules."
    undefined = int(np.isnan(study.iccs.icc[len(study.measures) :]).sum())
    text = f"Stable features, with an ICC of {study.min_icc:g} or more: {study.stable_count} of {len(study.features)}"
    return f"{text}; {undefined} have no ICC." if undefined else f"{text}."


def headline(study: ReaderStudy) -> list[str]:
    """The main figures, as lines for the terminal."""
    pair = study.comparisons[0]
    lines = [design_text(study), f"Dice {with_interval(study.dice_figures(), 'mean')}", *_measure_lines(study)]
    whose = f"{pair[0]} minus {pair[1]}" if pair else "any two readers"
    interval = "jackknife over patients" if study.is_clustered else "F distribution"
    if study.stable_count is not None:
        lines += [f"The limits are for {whose}. The ICC is {form_text(study)}; intervals by the {interval}."]
    return [*lines, stable_text(study)]


def _measure_lines(study: ReaderStudy) -> list[str]:
    lines, width = [], max(len(measure.own_title) for measure in study.measures)
    for position, measure in enumerate(study.measures):
        found = study.limits_of(measure, study.comparisons[0])
        if found["lower"] is not None:
            sign = "%" if measure.relative else ""
            bias = "" if found["bias"] is None else f"bias {found['bias']:+z.{measure.digits}f}{sign}, "
            span = " to ".join(f"{end:+z.{measure.digits}f}{sign}" for end in (found["lower"], found["upper"]))
            icc = icc_with_interval(study, position, jackknife=study.is_clustered)
            lines.append(f"  {measure.own_title:<{width}}  ICC {icc}  {bias}limits {span}")
    return lines
