"""The NoduleHabitat panel."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from NoduleLogic.habitat.mapping import COLOURS
from NoduleLogic.imaging.admission import HABITAT_NAMES
from NoduleLogic.jobs import display
from NoduleLogic.panels import views
from NoduleLogic.panels.panel import Panel
from NoduleLogic.panels.results import Record
from NoduleLogic.panels.widgets import fill_table, fit_table, swatch
from NoduleLogic.scene import habitats, marks


class HabitatPanel(Panel):
    module = "habitat"

    def __init__(self, own_form: Path) -> None:
        super().__init__(own_form)
        self.ui.modelSection.hide()
        self.own.convert.connect("clicked()", self.job.guarded(self._convert))

    def summarise(self, row: dict[str, Any], run: dict[str, Any]) -> dict[str, str]:
        shares = {name: display.percent(row.get(f"habitat{number}_fraction")) for number, name in HABITAT_NAMES.items()}
        return {_("mm³"): display.number(row.get("volume_mm3")), **shares}

    def show_outputs(self, table: Any) -> None:
        super().show_outputs(table)
        if overlay := habitats.outputs_of(table).get(habitats.OVERLAY):
            views.show_overlay(overlay, marks.inputs_of(table)[1])

    def show_details(self, record: Record) -> None:
        table = self.own.habitats
        lines = [[f"{number} {name}", *cells] for number, name, *cells in display.habitats(record["row"])]
        fill_table(table, [_("Habitat"), _("Share"), _("Volume, mm³"), _("Mean HU")], lines)
        for row, colour in enumerate(COLOURS.values()):
            table.item(row, 0).setIcon(swatch(colour))
        fit_table(table)
        table.visible = record["row"].get("habitat1_fraction") is not None

    def _convert(self) -> None:
        created = habitats.convert_to_segments(self.results.node)
        self.job.say(_("Made {} segmentations, one for each nodule, in the habitats folder.").format(len(created)))


PANEL = HabitatPanel
