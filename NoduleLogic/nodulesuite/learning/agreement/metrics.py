"""The contents of an agreement's ``metrics.json``."""

from collections.abc import Sequence

from nodulesuite.files import JsonObject
from nodulesuite.learning.agreement import wording
from nodulesuite.learning.agreement.matching import ReadNodule, left_out_counts
from nodulesuite.learning.agreement.readings import Reading
from nodulesuite.learning.agreement.study import Pair, ReaderStudy, pair_title
from nodulesuite.learning.agreement.tables import Subgroups
from nodulesuite.learning.data.stable_file import STABLE_TABLE, StableRecord
from nodulesuite.running.provenance import FORMAT_VERSION


def metrics_of(
    study: ReaderStudy, nodules: Sequence[ReadNodule], readings: Sequence[Reading], subgroups: Subgroups
) -> JsonObject:
    stable = StableRecord(
        criterion=wording.criterion(study),
        min_icc=study.min_icc,
        tested=list(study.features),
        stable=[name for name, is_stable in zip(study.features, study.stable, strict=True) if is_stable],
    )
    return {
        "format_version": FORMAT_VERSION,
        "readers": list(study.readers),
        "icc_form": study.form,
        **_figures(study),
        "pairs": {pair_title(pair, "minus"): _pair_figures(study, pair) for pair in study.pairs},
        "by": {
            heading: {name: _figures(part) for name, part in groups.items()} for heading, groups in subgroups.items()
        },
        "excluded": left_out_counts(nodules),
        "excluded_outlines": left_out_counts(readings),
        STABLE_TABLE: stable,
    }


def _figures(study: ReaderStudy) -> JsonObject:
    """The main ones, of a whole study or of a subgroup."""
    figures = _pair_figures(study, study.comparisons[0])
    for position, measure in enumerate(study.measures):
        figures["measures"][measure.name] |= study.icc_figures(position)
    counts = {"nodules": len(study.patients), "patients": len(set(study.patients)), "outlines": int(study.design.sum())}
    return counts | figures | {"stable_count": study.stable_count}


def _pair_figures(study: ReaderStudy, pair: Pair | None) -> JsonObject:
    measures = {measure.name: dict(study.limits_of(measure, pair)) for measure in study.measures}
    return {"dice": study.dice_figures(pair), "measures": measures}
