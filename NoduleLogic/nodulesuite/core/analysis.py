"""What each method's analysis is asked, and what it gives back."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from nodulesuite.core.advice import Advice
from nodulesuite.core.columns import FIRST_COLUMNS, MEASURED, OF_OUTLINE, Cell, Cells, Column
from nodulesuite.core.folder import ModelFolder, ModelSummary
from nodulesuite.core.naming import Naming
from nodulesuite.core.options import options_of
from nodulesuite.core.reuse import reused
from nodulesuite.core.scan import Scan
from nodulesuite.errors import InputError, MissingPackageError, listed, unexpected
from nodulesuite.files import JsonObject, safe_name
from nodulesuite.imaging.findings import FIELDS, Field, Findings
from nodulesuite.imaging.formats.segnrrd import SegmentStyle
from nodulesuite.imaging.nodule import Margin, Nodule
from nodulesuite.imaging.volume import Volume
from nodulesuite.optional import require, require_features

T = TypeVar("T")
OUT_OF_SCOPE = "Outside the model's scope"
# A remark on a cohort says this of values that were filled in, and the checklists quote such remarks.
LACK_A_PREDICTOR = "lack a predictor"
# The nodules whose rows are wanted, each with those cells of its row that the analysis `reads`.
Wanted = Mapping[Nodule, Mapping[str, Cell]]


@dataclass(frozen=True)
class Map:
    """An image that is saved beside the table. With `styles` it is a label map, which reports also draw.

    Its file is in `folder`, and is named after the nodule and `suffix`; by default, after the nodule and the column.
    """

    volume: Volume
    title: str
    styles: Mapping[int, SegmentStyle] = field(default_factory=dict)
    folder: str = "maps"
    suffix: str = ""

    def ending(self, column: str) -> str:
        """What follows the nodule's part of its file's name."""
        return self.suffix or (f"-{column}.seg.nrrd" if self.styles else f"-{column}.nrrd")


def training_patch(volume: Volume) -> Map:
    """An array that a network will learn from, kept on disk so that memory does not grow with the cohort."""
    return Map(volume, "patch", folder="patches", suffix=".npy")


@dataclass
class Outcome:
    """One analysis of one nodule. `values` and `maps` are keyed by column.

    `details` is what the method's own panel and report section show beyond the row; it is stored as JSON. `calls`
    names those of the `values` that turn a probability into a level or a class.
    """

    values: Cells = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    details: Mapping[str, object] = field(default_factory=dict)
    maps: dict[str, Map] = field(default_factory=dict)
    calls: list[str] = field(default_factory=list)
    advice: list[Advice] = field(default_factory=list)

    def under(self, naming: Naming) -> "Outcome":
        """With its model's name on every column, note and file."""
        if not naming:
            return self
        mark = safe_name(naming.prefix)
        maps = {column: replace(one, suffix=f"-{mark}{one.ending(column)}") for column, one in self.maps.items()}
        return replace(
            self,
            values=naming.renamed(self.values),
            notes=[naming.note(note) for note in self.notes],
            maps=naming.renamed(maps),
            calls=[naming.prefix + column for column in self.calls],
        )


@dataclass(frozen=True)
class Failure:
    message: str


@dataclass(frozen=True)
class ScanOutcome:
    """One analysis of a scan: an outcome for each wanted nodule, and the rows of the analysis's own `table`.

    `fault` says why that table could not be made. A resumed batch then tries the scan again. `advice` is for the
    scan as a whole. A batch stores the `memory`, whose keys are the analysis's own, for the patient's next scan.
    """

    nodules: Mapping[Nodule, Outcome | Failure]
    rows: list[Cells] = field(default_factory=list)
    fault: str = ""
    advice: list[Advice] = field(default_factory=list)
    memory: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class ExtraTable:
    """A table that is written as ``NAME.csv`` beside that of the nodules."""

    name: str
    columns: Sequence[Column]


@dataclass(kw_only=True)
class Analysis:
    """A method as it is set up for one run. A subclass declares its options as further fields, with `option`.

    It gives its `columns`, and overrides either `analyse` or, to see a scan's nodules together, `run`.
    """

    folder: ModelFolder | None = None
    ignore_scope: bool = False
    explain: bool = False
    naming: Naming = field(default_factory=Naming)
    """Set by `side_by_side`. The analysis itself goes on using its own names for its columns."""

    needs_radiomics = False
    reads: ClassVar[tuple[str, ...]] = ()
    """The columns that it needs of the measurements and of methods that come earlier in the registry."""
    wants_earlier_scan: ClassVar[bool] = False
    covers_scan: ClassVar[bool] = False
    """Whether it is also given the nodules whose rows were not asked for, with what it reads of other methods."""
    table: ClassVar[ExtraTable | None] = None
    template: ClassVar[Path | None] = None
    """Its section of a cohort's report: see `reports.page.cohort_sections`."""

    @property
    def columns(self) -> list[Column]:
        return []

    @property
    def named_columns(self) -> list[Column]:
        """Its `columns` as the table of nodules has them."""
        return [self.naming.column(column) for column in self.columns]

    @property
    def table_columns(self) -> Sequence[Column]:
        """Those of its own `table`, as it is set up."""
        return self.table.columns if self.table else ()

    @property
    def margin(self) -> Margin:
        """How much image it reads round a nodule."""
        return Margin()

    @property
    def findings(self) -> Mapping[str, Field]:
        """Those that it asks for beyond the usual ones."""
        return {}

    @property
    def seconds_per_nodule(self) -> float:
        """About how long it takes on one core, for the forecast of a job."""
        return 0.005

    def settings(self) -> dict[str, object]:
        """Every setting that its results depend on, for ``run.json``. A batch redoes its scans when one changes."""
        own = {one.recorded_as or one.name: getattr(self, one.name) for one in options_of(type(self))}
        as_json = {name: str(value) if isinstance(value, Path) else value for name, value in own.items()}
        return as_json | {"ignore_scope": self.ignore_scope}

    def model_summary(self) -> ModelSummary | None:
        return self.folder.summary() if self.folder else None

    @property
    def warning(self) -> str:
        """Blank unless its model is not fit for use."""
        return self.folder.warning_for(self.naming.name or self.folder.model.name) if self.folder else ""

    def read_from_several(self, read: str, columns: Sequence[str]) -> None:
        """Several models give the column `read`, as these `columns`. By default it cannot choose among them."""
        raise InputError(f"Another method needs the column '{read}', which several models give. Give one of them.")

    def try_model(self) -> None:
        """Run its model's files once on blank input, so that one that does not fit is refused before any work."""

    def run(self, scan: Scan, wanted: Wanted) -> ScanOutcome:
        def analyse(nodule: Nodule) -> Outcome:
            return reused(partial(self.analyse, known=wanted[nodule]), nodule, self.identity, wanted[nodule])

        return ScanOutcome({nodule: attempt(analyse, nodule) for nodule in wanted})

    @cached_property
    def identity(self) -> list[object]:
        """Equal for two analyses that give the same results."""
        return [type(self).__name__, self.settings(), self.explain, self.model_summary()]

    def analyse(self, nodule: Nodule, known: Mapping[str, Cell]) -> Outcome:
        """`known` holds the columns in `reads`; one that is blank, or whose method did not run, is None."""
        return Outcome()

    def caveats(self) -> list[str]:
        """For `evaluate`: what its report must say of this model."""
        return []

    def cohort_remarks(self, details: Sequence[Mapping[str, Any]]) -> list[str]:
        """For `evaluate`: what its report must say of the judged nodules, given each one's `Outcome.details`.

        It raises an InputError if the cohort as a whole does not fit the model.
        """
        return []

    def gives_range(self, row: Mapping[str, Cell]) -> bool:
        """Whether an unknown finding leaves the row a range, for which `probabilities` gives only a stand-in."""
        return False

    def probabilities(self, row: Mapping[str, Cell]) -> list[float] | str:
        """For `evaluate`: the probability of each of the model's classes in a row, or why the row has none."""
        raise NotImplementedError


Analyses = Mapping[str, Analysis]


def margin_of(analyses: Analyses) -> Margin:
    margin = Margin()
    for analysis in analyses.values():
        margin |= analysis.margin
    return margin


@dataclass(frozen=True)
class _DisputedField(Field):
    """A finding that models declare differently, such as a 1 that is a yes to one and a number to another.

    Each must understand it, and it stays as it was typed, for each to read in its own way.
    """

    declarations: Sequence[tuple[str, Field]] = ()
    """Each with its model's name."""

    def parse(self, text: str) -> str | None:
        values = []
        for model, declared in self.declarations:
            try:
                values.append(declared.parse(text))
            except InputError as error:
                raise InputError(f"For the model '{model}', {error}") from error
        return None if all(value is None for value in values) else text


def fields_of(analyses: Analyses) -> dict[str, Field]:
    """Every finding that the user may give."""
    declared: dict[str, list[tuple[str, Field]]] = defaultdict(list)
    for key, analysis in analyses.items():
        model = analysis.naming.name or (analysis.folder.model.name if analysis.folder else key)
        for name, one in analysis.findings.items():
            declared[name].append((model, one))
    fields = dict(FIELDS)
    for name, declarations in declared.items():
        first = declarations[0][1]
        agree = all(one == first for _, one in declarations)
        fields[name] = first if agree else _DisputedField(name, first.title, declarations=declarations)
    return fields


def needs_radiomics(analyses: Analyses) -> bool:
    return any(analysis.needs_radiomics for analysis in analyses.values())


def check_ready(analyses: Analyses) -> None:
    """Refuse, before any work, what would fail on every nodule: a missing package, or a model that does not fit."""
    if any(analysis.explain for analysis in analyses.values()):
        require("evaluation", "--explain")
    if needs_radiomics(analyses):
        require_features()
    for analysis in analyses.values():
        if analysis.folder and not analysis.folder.is_shipped:
            check_columns(analysis, ())
            analysis.try_model()


def check_columns(analysis: Analysis, others: Iterable[Column]) -> None:
    """A model names some of its columns. None may take the place of another, of a measurement, or of `others`."""
    taken = {column.name for column in (*FIRST_COLUMNS, *MEASURED, *OF_OUTLINE, *others)}
    for column in analysis.columns:
        if analysis.folder and column.name in taken:
            raise InputError(
                f"{analysis.folder.path} is not a valid model: its column '{column.name}' clashes with one of ours. "
                "Copy the model folder again, or train it with another name for the label."
            )
        taken.add(column.name)


def model_warnings(analyses: Analyses) -> list[str]:
    """A line for each model that is not fit for use."""
    return [one.warning for one in analyses.values() if one.warning]


def lacking_findings(analyses: Analyses, given: Iterable[Findings]) -> list[str]:
    """A line for each of the user's models that asks for findings which no nodule was `given`."""
    known, lines = {name for findings in given for name in findings}, []
    for analysis in analyses.values():
        headings = {name: name if name in FIELDS else one.title for name, one in analysis.findings.items()}
        lacking = [f"'{heading}'" for name, heading in headings.items() if name not in known]
        if lacking and analysis.folder and not analysis.folder.is_shipped:
            lines.append(
                f"'{analysis.folder.model.name}' can give only a range without {listed(lacking)}, which no nodule "
                "has. Give each as a column with that heading."
            )
    return lines


def attempt(step: Callable[[Nodule], T], nodule: Nodule) -> T | Failure:
    """Keep a fault in one nodule from reaching the others.

    A missing package or a full disk affects every nodule, so it is raised.
    """
    try:
        return step(nodule)
    except (MissingPackageError, OSError):
        raise
    except InputError as error:
        return Failure(str(error))
    except Exception as error:
        logging.getLogger(__name__).exception("Unexpected error in nodule %s", nodule.name)
        return Failure(unexpected(error))
