"""Setting up several models of one kind for one run, each under a name of its own."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from nodulesuite.core.analysis import Analyses, Analysis
from nodulesuite.core.columns import Column
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.naming import Naming
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import plain_words
from nodulesuite.radiomics.names import FEATURE_NAME

LONGEST_PREFIX = 40
# How much of its fingerprint tells a model from another of the same name.
TELLING_DIGITS = 6
RENAME = "Give one of the models another 'name' in its model.json."


def side_by_side(analyses: Sequence[Analysis]) -> dict[str, Analysis]:
    """Give each analysis the `naming` of its model, and return them by their keys.

    Neither the names nor their order depend on the order given, so the same models always give the same results.
    """
    folders = [_folder_of(analysis) for analysis in analyses]
    uses = Counter((folder.model.kind, plain_words(_word_for(folder))) for folder in folders)
    named: dict[str, Analysis] = {}
    for analysis, folder in zip(analyses, folders, strict=True):
        kind, name, word = folder.model.kind, " ".join(folder.model.name.split()), _word_for(folder)
        if uses[kind, plain_words(word)] > 1:
            digits = folder.summary()["fingerprint"][:TELLING_DIGITS]
            name, word = f"{name} ({digits})".strip(), f"{word}_{digits}"
        if FEATURE_NAME.fullmatch(f"{word}_score"):
            # Training on the table would take a column such as only_glcm_risk_score for a radiomics feature.
            word = word.replace("_", "-")
        columns = {column.name: f"{word}_{column.name}" for column in analysis.columns}
        analysis.naming = Naming(kind, name or word, f"{word}_", columns)
        if (other := named.setdefault(analysis.naming.key, analysis)) is not analysis:
            raise InputError(f"{_folder_of(other).path} and {folder.path} would have the same columns. {RENAME}")
    return dict(sorted(named.items(), key=lambda item: (item[1].naming.prefix.casefold(), item[0])))


def check_named_columns(analyses: Analyses, others: Iterable[Column]) -> None:
    """A model's name must not make one of its columns pass for another analysis's, or for one of `others`."""
    unnamed = [column for analysis in analyses.values() if not analysis.naming for column in analysis.columns]
    taken = {plain_words(column.name) for column in (*others, *unnamed)}
    for analysis in (one for one in analyses.values() if one.naming):
        own = {plain_words(column): column for column in analysis.naming.columns.values()}
        if clashes := sorted(own.keys() & taken):
            raise InputError(
                f"With its name, {_folder_of(analysis).path} would give the column '{own[clashes[0]]}', which is "
                f"taken. {RENAME}"
            )
        taken |= own.keys()


def connect_readers(analyses: Analyses) -> None:
    """Tell each analysis that `reads` a renamed column, which would otherwise seem blank, what it is now called."""
    renamed: dict[str, list[str]] = defaultdict(list)
    for analysis in analyses.values():
        for own, column in analysis.naming.columns.items():
            renamed[own].append(column)
    for analysis in analyses.values():
        for read in filter(renamed.__contains__, analysis.reads):
            analysis.read_from_several(read, renamed[read])


def column_notes(analyses: Analyses) -> list[str]:
    """For the terminal, whose columns are whose. Only its folder tells the user which of two namesakes is which."""
    lines = []
    for analysis in (one for one in analyses.values() if one.naming):
        naming, folder = analysis.naming, _folder_of(analysis)
        place = "" if naming.name == folder.model.name else f" is {folder.path}, and"
        lines.append(f"{naming.title}{place} has the columns that begin with {naming.prefix}")
    return lines


def _folder_of(analysis: Analysis) -> ModelFolder:
    assert analysis.folder is not None
    return analysis.folder


def _word_for(folder: ModelFolder) -> str:
    """The model's name in letters and digits of any script, hyphens and underscores. It cannot start a formula."""
    name = unicodedata.normalize("NFKC", folder.model.name)
    kept = "".join(one if one == "-" or unicodedata.category(one)[0] in "LMN" else "_" for one in name)
    return re.sub("[_-]{2,}", "_", kept).lstrip("_-")[:LONGEST_PREFIX].rstrip("_-") or "model"
