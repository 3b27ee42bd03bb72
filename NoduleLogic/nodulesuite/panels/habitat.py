"""The NoduleHabitat panel."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from slicer.i18n import tr as _

from nodulesuite.core.columns import shown
from nodulesuite.core.display import MISSING, ShownRow, number, outline_fault, volume
from nodulesuite.core.results import NoduleResult
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS
from nodulesuite.methods.habitat.columns import (
    CLASS,
    DICE,
    FRACTIONS,
    SCOPE,
    habitat_lines,
    probability_column,
    probability_columns,
)
from nodulesuite.methods.habitat.mapping import STYLES
from nodulesuite.panels import tables, views
from nodulesuite.panels.listing import ListCell, scope_note
from nodulesuite.panels.over_time import OverTimeSection
from nodulesuite.panels.panel import Panel
from nodulesuite.panels.train_form import Trainings
from nodulesuite.panels.widgets import show_text, strike_out, swatch
from nodulesuite.running.provenance import RunRecord
from nodulesuite.scene import maps


class HabitatPanel(Panel):
    module = "habitat"
    converts_maps = True
    no_model = _(
        "Subtypes such as AAH/AIS, MIA and IAC need a model, and none is shipped. Under 'Model, cohorts and setup', "
        "train one from a cohort with pathology labels, or choose a colleague's folder."
    )
    trainings: ClassVar[Trainings] = {
        f"Habitats 1 and 2, {title}": {"kind": "habitat", "classifier": name} for name, title in CLASSIFIERS.items()
    }

    def __init__(self, own_form: Path) -> None:
        super().__init__(own_form)
        self.over_time = OverTimeSection(self.take_in_inputs)
        self.add_section(self.over_time)
        self.own.convert.connect("clicked()", self.job.guarded(self._convert))

    def refresh(self) -> None:
        super().refresh()
        strike_out([self.own.classes], is_stale=self.results.is_stale and self.own.classes.text != self.no_model)

    def show_model(self) -> None:
        super().show_model()
        radius = self.model.model.preprocessing.get("radius_mm") if self.model else None
        self.options.impose("habitat_radius", radius if isinstance(radius, int | float) else None)

    def training_options(self) -> Mapping[str, object]:
        return {"habitat_radius": self.options.controls["habitat_radius"].value}

    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        return {_("mm³"): ListCell(volume(row), value=row.get("volume_mm3")), **self.model_cells(row, run)}

    def model_cells(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        """With a model, the two small habitats give way to its class. The details still have them."""
        cells, lines = {}, habitat_lines(row) if "habitat" in run["settings"] else []
        if "habitat" in run["models"]:
            classes, called = list(run["models"]["habitat"]["probabilities"].values()), row.get(CLASS.name) or ""
            position = classes.index(probability_column(called)) if probability_column(called) in classes else None
            cells[_("Class")] = ListCell(called or MISSING, scope_note(row, CLASS.name, SCOPE.name), position)
            lines = lines[:2]
        for line, fraction in zip(lines, FRACTIONS, strict=False):
            cells[line.name] = (
                ListCell(MISSING) if outline_fault(row) else ListCell(line.share, value=row.get(fraction.name))
            )
        return cells

    def can_explain(self, row: ShownRow) -> bool:
        return bool(row.get(CLASS.name))

    def show_maps(self, table: Any, segment_id: str) -> None:
        if overlay := maps.outputs_of(table).get(maps.OVERLAY):
            views.show_overlay(overlay)

    def show_details(self, nodule: NoduleResult, run: RunRecord) -> None:
        row, table = nodule.row, self.own.habitats
        tables.fill(table, _habitat_cells(row))
        for position, style in enumerate(STYLES.values()):
            table.item(position, 0).setIcon(swatch(style.colour))
        tables.fit(table)
        table.visible = row.get("habitat1_fraction") is not None and not outline_fault(row)
        probabilities = shown(probability_columns(run["models"].get("habitat")), row)
        classes = "    ".join(f"{title} {value}" for title, value in probabilities.items())
        show_text(self.own.classes, classes or self.no_model)

    def _convert(self) -> None:
        created = maps.convert_to_segments(self.results.node, "habitats", STYLES)
        if created:
            made = _("Made {} segmentations in the habitats folder, one for each new or changed habitat map.")
            self.job.say(made.format(len(created)))
        elif maps.outputs_of(self.results.node):
            self.job.say(_("These habitats already have segmentations. To make one afresh, delete it in Data first."))
        else:
            self.job.say(_("These results have no habitat maps to convert."))


def _habitat_cells(row: ShownRow) -> list[dict[str, str]]:
    lines = []
    for line in habitat_lines(row):
        cells = {_("Habitat"): f"{line.number} {line.name}", _("Share"): line.share}
        cells |= {_("Volume, mm³"): line.volume_mm3, _("Mean HU"): line.mean_hu}
        if (dice := DICE.filled("N", line.number).name) in row:
            cells[_("Dice")] = number(row[dice], 2)
        lines.append(cells)
    return lines


PANEL = HabitatPanel
