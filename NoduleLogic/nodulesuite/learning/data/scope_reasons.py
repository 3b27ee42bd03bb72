"""Telling why a cohort's nodules lie outside a model's scope, and what can be done about it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from nodulesuite.core.columns import Cell
from nodulesuite.core.scope import reasons_in
from nodulesuite.errors import listed


def reasons_of(row: Mapping[str, Cell]) -> list[str]:
    """Why a row of results is outside the scope of its models."""
    return [reason for column, text in row.items() if column.endswith("_scope") for reason in reasons_in(str(text))]


def in_general(reason: str) -> str:
    """Without the nodule's own size or age."""
    general = re.sub(r"^[\d.]+ mm long,", "long axis", reason)
    general = re.sub(r"^aged \d+,", "age", general)
    return re.sub(r"^[\d.]+ mm slices,", "slices", general)


def with_first_reason(status: str, reasons: Sequence[str]) -> str:
    """A nodule may be outside in several ways, and a flow diagram counts it once."""
    return f"{status} ({in_general(reasons[0])})" if reasons else status


def counted_reasons(reasons: Counter[str]) -> str:
    """Nodules beyond one limit count together, whatever their size."""
    kinds: Counter[str] = Counter()
    for reason, count in sorted(reasons.items()):
        kinds[in_general(reason)] += count
    return listed([f"{reason}: {count}" for reason, count in kinds.most_common()])


def reasons_sentence(reasons: Counter[str], *, ignore_scope: bool = False) -> str:
    """Count the reasons in a sentence, if any."""
    if not reasons:
        return ""
    counted = counted_reasons(reasons)
    if ignore_scope:
        return f"Judged on request, although outside the model's scope: {counted}."
    return (
        f"Reasons for being outside the model's scope: {counted}. Correct what is wrong, or give --ignore-scope to "
        "judge these nodules anyway."
    )
