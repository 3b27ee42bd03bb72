"""The NoduleRisk panel."""

from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from slicer.i18n import tr as _

from nodulesuite.core import display
from nodulesuite.core.columns import shown
from nodulesuite.core.display import ShownRow
from nodulesuite.core.results import NoduleResult
from nodulesuite.imaging.findings import FIELDS
from nodulesuite.methods.brock.method import probability_range as brock_range
from nodulesuite.methods.risk.columns import score, score_alone, score_range
from nodulesuite.methods.risk.variants import RGGA_NET, VARIANTS
from nodulesuite.methods.slicegraph.columns import ATTENTION_MAP, SCOPE, probability_column
from nodulesuite.panels import views
from nodulesuite.panels.charts import ProbabilityChart
from nodulesuite.panels.follow_up import FollowUpSection
from nodulesuite.panels.listing import ListCell, scope_note, size_cell
from nodulesuite.panels.panel import Panel
from nodulesuite.panels.train_section import Trainings
from nodulesuite.panels.widgets import show_text
from nodulesuite.running.provenance import RunRecord
from nodulesuite.scene import maps


class RiskPanel(Panel):
    module = "risk"
    trainings: ClassVar[Trainings] = {
        VARIANTS[RGGA_NET].title: {"kind": "risk"},
        "AE-GCN, frozen VGG16": {"kind": "slicegraph"},
        "AE-GCN, fine-tuned VGG16": {"kind": "slicegraph", "fine_tune": True},
        **{variant.title: {"kind": "risk", "variant": name} for name, variant in VARIANTS.items() if name != RGGA_NET},
    }

    def __init__(self, own_form: Path) -> None:
        super().__init__(own_form)
        self.follow_up = FollowUpSection(self.take_in_inputs)
        self.add_section(self.follow_up)
        self.ui.modelSection.layout().addRow(self.own.howTo)

    @cached_property
    def slice_chart(self) -> ProbabilityChart:
        return ProbabilityChart(self.own.slicePlot, _("AE-GCN's extractor: probability on each slice"), _("S, mm"))

    def show_model(self) -> None:
        super().show_model()
        self.own.howTo.visible = self.model is None or self.model.model.kind != "slicegraph"

    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        models, level = run["models"], row.get("risk_level") or ""
        outside = scope_note(row, "risk_score", "risk_scope")
        # A span of levels takes the colour of its upper end. In full, it would leave no room for the nodule's name.
        colour = "" if outside else level.split(" ")[-1]
        note = outside or (level.replace("intermediate", "interm.") if " " in level else level)
        cells = {models["risk"]["title"]: ListCell(score(row), note, row.get("risk_score"), colour)}
        if "slicegraph" in models:
            column = probability_column(models["slicegraph"])
            ((title, text),) = shown([column], row).items()
            cells[title] = ListCell(text, scope_note(row, column.name, SCOPE.name), row.get(column.name))
        brock = _("needs age") if "age" in (row.get("brock_unknown") or "").split() else brock_range(row)
        highest = "brock_probability_high"
        cells[_("Brock")] = ListCell(brock, scope_note(row, highest, "brock_scope"), row.get(highest))
        return cells | {_("Size, mm"): size_cell(row)}

    def can_explain(self, row: ShownRow) -> bool:
        return row.get("risk_score") is not None

    def show_details(self, nodule: NoduleResult, run: RunRecord) -> None:
        row, model = nodule.row, run["models"]["risk"]
        show_text(self.own.facts, "\n".join([*_about_size(row), *_about_score(row), *_about_brock(row)]))
        show_text(self.own.caveat, f"{model['title']}: {model['card'].get('What it is not', '')}")
        slices = nodule.details.get("slicegraph")
        self.own.slicePlot.visible = bool(slices)
        if slices:
            self.slice_chart.show(slices["slice_positions_mm"], slices["slice_probabilities"])

    def show_maps(self, table: Any, segment_id: str) -> None:
        if outputs := maps.outputs_of(table):
            views.show_heat(outputs.get(f"{ATTENTION_MAP.name} {segment_id}"))


def _about_size(row: ShownRow) -> list[str]:
    if "volume_mm3" not in row:
        return []
    return [_("{} mm³, mean {}.").format(display.volume(row), display.density(row))]


def _about_score(row: ShownRow) -> list[str]:
    if row.get("risk_score") is None:
        return []
    lines = [_("The score predicts: {}.").format(row["risk_predicts"])] if row.get("risk_predicts") else []
    scores = [_("It is {} as drawn").format(score(row))]
    if row.get("risk_score_low") is not None:
        scores.append(_("{} for similar outlines").format(score_range(row)))
    scores.append(_("{} without the scan's other nodules").format(score_alone(row)))
    lines.append(", ".join(scores) + ".")
    if row.get("risk_neighbours"):
        lines.append(_("Neighbours that weighed most: {}.").format(row["risk_neighbours"]))
    return lines


def _about_brock(row: ShownRow) -> list[str]:
    unknown = [FIELDS[name].title.lower() for name in (row.get("brock_unknown") or "").split()]
    if "age" in unknown:
        return [_("The Brock probability needs the age: see Patient and scan.")]
    if unknown and row.get("brock_probability_low") is not None:
        return [_("Brock is {}, a range for want of: {}.").format(brock_range(row), ", ".join(unknown))]
    return []


PANEL = RiskPanel
