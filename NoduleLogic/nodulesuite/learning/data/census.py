"""What the rows of a labelled cohort hold, in words, for the user to check before the work starts."""

from collections import Counter
from collections.abc import Sequence

from nodulesuite.cohorts.forecast import counted
from nodulesuite.cohorts.labels import UNLABELLED
from nodulesuite.cohorts.sheet import Row
from nodulesuite.learning.data.source import CohortSource, split_of


def about_labels(source: CohortSource, rows: Sequence[Row], classes: list[str], skipped: int = 0) -> str:
    """`skipped` counts further rows, of scans that are not read since none of their nodules has a label."""
    labels = Counter(source.labelling.label(row, classes) for row in rows)
    counts = [f"'{name}' in {labels[position]:,}" for position, name in enumerate(classes)]
    if len(classes) == 2:
        counts[-1] += " (the positive class)"
    if labels[UNLABELLED]:
        counts.append(f"missing in {labels[UNLABELLED]:,}")
    sentences = [f"The label is {', '.join(counts)}."]
    if len(sets := Counter(map(split_of, rows))) > 1:
        sentences.append(f"The sets are {', '.join(f'{name} ({count:,})' for name, count in sets.items())}.")
    if skipped:
        sentences.append(f"Scans with no label are skipped, which leaves out another {counted(skipped, 'row')}.")
    return " ".join(sentences)
