"""The NoduleRisk panel."""

from typing import Any

from slicer.i18n import tr as _

from NoduleLogic.jobs import display
from NoduleLogic.panels.panel import Panel
from NoduleLogic.panels.results import Record
from NoduleLogic.panels.widgets import show_text
from NoduleLogic.risk.variants import RGGA_NET, VARIANTS


class RiskPanel(Panel):
    module = "risk"
    methods = {VARIANTS[name].title: ["risk", f"--variant={name}"] for name in dict.fromkeys([RGGA_NET, *VARIANTS])}  # noqa: RUF012

    def summarise(self, row: dict[str, Any], run: dict[str, Any]) -> dict[str, str]:
        return {
            _("Size, mm"): display.size(row),
            _("Type"): display.nodule_type(row),
            run["models"]["risk"]["title"].replace(" ", "\n", 1): display.risk_score(row),
            _("Alone"): display.risk_score(row, "risk_score_alone"),
            _("Level"): row.get("risk_level") or display.MISSING,
        }

    def can_explain(self, record: Record) -> bool:
        return record["row"].get("risk_score") is not None

    def show_details(self, record: Record) -> None:
        row, lines = record["row"], []
        if "volume_mm3" in row:
            lines.append(
                _("{volume} mm³, mean {hu} HU, {solid} solid.").format(
                    volume=display.number(row["volume_mm3"]),
                    hu=display.number(row["mean_hu"]),
                    solid=display.percent(row["solid_fraction"]),
                )
            )
        if row.get("risk_neighbours"):
            lines.append(_("Neighbours that weighed most: {}.").format(row["risk_neighbours"]))
        show_text(self.own.facts, "\n".join(lines))
        card = self.results.results["run"]["models"]["risk"]["card"]
        show_text(self.own.caveat, card.get("What it is not", ""))


PANEL = RiskPanel
