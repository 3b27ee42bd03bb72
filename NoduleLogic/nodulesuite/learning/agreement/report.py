"""The sections of an agreement's report."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nodulesuite.core.display import MISSING, number, percent, with_interval
from nodulesuite.learning.agreement import limits, plots, wording
from nodulesuite.learning.agreement.readings import Measure, Reading
from nodulesuite.learning.agreement.study import Pair, ReaderStudy, pair_title
from nodulesuite.learning.agreement.tables import Subgroups
from nodulesuite.reports.document import Table
from nodulesuite.reports.page import Section

# With more readers, each pair's figures are only in the tables.
PLOTTED_PAIRS = 6
ICC_HEADER = ["Nodules", "ICC (95% interval, F)", "ICC (95% interval, jackknife)"]
LIMIT_HEADER = ["Nodules", "Bias (95% interval)", "Lower limit (95% interval)", "Upper limit (95% interval)"]


def outlines_section(study: ReaderStudy, readings: Sequence[Reading], remarks: Sequence[str]) -> Section:
    """Whose outlines were used, and why the others were not."""
    counts = Counter((reading.left_out, reading.reader) for reading in readings)
    reasons = sorted({reason for reason, _ in counts})
    readers = list(dict.fromkeys([*study.readers, *(reading.reader for reading in readings)]))
    rows = [[reader, *(str(counts[reason, reader]) for reason in reasons)] for reader in readers]
    rows.append(["All", *(str(sum(counts[reason, reader] for reader in readers)) for reason in reasons)])
    header = ["Reader", *(f"Left out: {reason.lower()}" if reason else "Compared" for reason in reasons)]
    return Section("Readers", [wording.design_text(study), *remarks], [Table("Outlines of each reader", header, rows)])


def dice_section(study: ReaderStudy) -> Section:
    rows = []
    for pair in study.comparisons:
        found = study.dice_figures(pair)
        low, high = found["quartiles"]
        cells = [with_interval(found, "mean"), f"{found['median']:.3f} ({low:.3f} to {high:.3f})"]
        rows.append([pair_title(pair), str(found["nodules"]), *cells, number(found["lowest"], 3)])
    table = Table("Dice", ["Readers", "Nodules", "Mean (95% interval)", "Median (quartiles)", "Lowest"], rows)
    figure = plots.dice_by_size(limits.nodule_means(study.values[..., 0]), limits.nodule_means(study.dice))
    return Section("Overlap", [wording.DICE_TEXT], [table], {"Dice by size": figure})


def limits_section(study: ReaderStudy) -> Section:
    rows, figures = [], {}
    for pair in study.comparisons:
        for measure in study.measures:
            found, readers = study.limits_of(measure, pair), pair_title(pair, "minus")
            rows.append([measure.difference_title, readers, *_limit_cells(measure, found), percent(found["within"])])
            if found["nodules"] and (pair is None or len(study.pairs) <= PLOTTED_PAIRS):
                order = readers if pair else "Difference of two readers"
                svg = plots.bland_altman(measure, *study.differences(measure, pair), found, order)
                figures[f"Bland-Altman plot: {measure.title}, {readers}"] = svg
    iccs = [[measure.title, *_icc_cells(study, position)] for position, measure in enumerate(study.measures)]
    tables = [
        Table(
            "Bias and limits of agreement",
            ["Measure", "Readers", *LIMIT_HEADER, "Within the limits"],
            rows,
            folds=len(study.pairs) > PLOTTED_PAIRS,
        ),
        Table(f"ICC of size and score. {wording.form_text(study)}", ["Measure", *ICC_HEADER], iccs),
    ]
    note = "The limits assume that readers differ as much at every value. The plots show whether they do."
    return Section("Size and score", [f"{wording.limits_text(study)} {note}"], tables, figures)


def features_section(study: ReaderStudy) -> Section:
    first = len(study.measures)
    rows = [
        [name, *_icc_cells(study, first + n), "yes" if study.stable[n] else "no"]
        for n, name in enumerate(study.features)
    ]
    iccs, figures = study.iccs.icc[first:], {}
    if np.isfinite(iccs).any():
        figures["ICC of each feature"] = plots.ranked_iccs(iccs, study.quoted_intervals[first:], study.min_icc)
    table = Table(f"ICC of each feature. {wording.form_text(study)}", ["Feature", *ICC_HEADER, "Stable"], rows)
    return Section("Features", [wording.stable_text(study), wording.icc_text(study)], [table], figures)


def subgroups_section(study: ReaderStudy, subgroups: Subgroups) -> Section:
    tables, pair = [], study.comparisons[0]
    for heading, groups in subgroups.items():
        overview = [[group, *overview_cells(part)] for group, part in groups.items()]
        tables.append(Table(f"By {heading}", [heading, "Nodules", "Dice (95% interval)", "Stable features"], overview))
        rows = [
            [
                measure.title + " (bias and limits in %)" if measure.relative else measure.own_title,
                group,
                *_measure_cells(part, measure, pair),
            ]
            for measure in study.measures
            for group, part in groups.items()
        ]
        caption = f"Size and score by {heading}: {pair_title(pair, 'minus')}"
        tables.append(Table(caption, ["Measure", heading, *LIMIT_HEADER, *ICC_HEADER[1:]], rows))
    note = (
        "An ICC compares the readers' differences with those between nodules, so it is lower in a group of similar "
        "nodules even if the readers do as well. The list of stable features is that of all nodules."
    )
    return Section("Subgroups", [note], tables)


def overview_cells(part: ReaderStudy) -> list[str]:
    stable = MISSING if part.stable_count is None else f"{part.stable_count} of {len(part.features)}"
    return [str(len(part.patients)), with_interval(part.dice_figures(), "mean"), stable]


def _measure_cells(part: ReaderStudy, measure: Measure, pair: Pair | None) -> list[str]:
    return [*_limit_cells(measure, part.limits_of(measure, pair)), *_icc_cells(part, part.measures.index(measure))[1:]]


def _limit_cells(measure: Measure, found: limits.Limits) -> list[str]:
    return [str(found["nodules"]), *(with_interval(found, name, measure.digits) for name in ("bias", "lower", "upper"))]


def _icc_cells(study: ReaderStudy, position: int) -> list[str]:
    cells = [wording.icc_with_interval(study, position, jackknife=jackknife) for jackknife in (False, True)]
    return [str(study.iccs.nodules[position]), *cells]
