"""The manuscript's part of a report."""

from dataclasses import dataclass

from nodulesuite.learning.manuscript.record import StudyRecord
from nodulesuite.reports.page import Section


@dataclass(frozen=True)
class Manuscript:
    """`sections` go last in the report, `metrics` into ``metrics.json``, and `cautions` to the terminal."""

    sections: list[Section]
    metrics: dict[str, object]
    cautions: list[str]


def manuscript(record: StudyRecord) -> Manuscript:
    return Manuscript([], {}, [])
