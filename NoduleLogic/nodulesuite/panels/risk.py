"""The NoduleRisk panel."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from slicer.i18n import tr as _

from nodulesuite.core import display
from nodulesuite.core.columns import shown
from nodulesuite.core.display import MISSING, ShownRow
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.results import NoduleResult
from nodulesuite.imaging.axes import AXIAL
from nodulesuite.imaging.findings import FIELDS, Field
from nodulesuite.methods.brock.method import probability_range as brock_range
from nodulesuite.methods.guidelines.method import BY_WORD
from nodulesuite.methods.risk.columns import score, score_alone, score_range
from nodulesuite.methods.risk.variants import RGGA_NET, VARIANTS
from nodulesuite.methods.slicegraph.columns import ATTENTION_MAP, SCOPE, probability_column
from nodulesuite.panels import views
from nodulesuite.panels.charts import ProbabilityChart
from nodulesuite.panels.cutting import is_aligned_with_earlier
from nodulesuite.panels.feature_model_box import FeatureModelBox, feature_cell, findings_of_feature_model
from nodulesuite.panels.follow_up import FollowUpSection
from nodulesuite.panels.guideline_box import GuidelineBox, NoduleAdvice
from nodulesuite.panels.listing import ListCell, scope_note, size_cell
from nodulesuite.panels.panel import Panel
from nodulesuite.panels.train_form import Trainings
from nodulesuite.panels.verdicts import chosen_advice, in_two_lines
from nodulesuite.panels.widgets import show_text, strike_out
from nodulesuite.running.provenance import RunRecord
from nodulesuite.scene import maps


class RiskPanel(Panel):
    module = "risk"
    lines_beside_list = 36
    trainings: ClassVar[Trainings] = {
        VARIANTS[RGGA_NET].title: {"kind": "risk"},
        "Clinical, radiomics and combined": {"kind": "features"},
        "AE-GCN, frozen VGG16": {"kind": "slicegraph"},
        "AE-GCN, fine-tuned VGG16": {"kind": "slicegraph", "fine_tune": True},
        **{variant.title: {"kind": "risk", "variant": name} for name, variant in VARIANTS.items() if name != RGGA_NET},
    }

    def __init__(self, own_form: Path) -> None:
        super().__init__(own_form)
        self.follow_up = FollowUpSection(self.take_in_inputs, self._awaits_alignment, self.job)
        self.add_section(self.follow_up)
        self.guideline = GuidelineBox(self.results, self._is_comparing, self.follow_up.reveal)
        self.advice = NoduleAdvice(self.results)
        self.add_tool(self.guideline, self.ui.scanArea)
        self.add_tool(self.advice, self.ui.adviceArea)
        self.feature_model = FeatureModelBox(self.results, self.chosen)
        # Its fields stand apart from the results, which are hidden and drawn anew while the reader may be typing.
        self.add_tool(self.feature_model, self.ui.adviceArea)
        self.ui.modelSection.layout().addRow(self.own.howTo)

    @cached_property
    def slice_chart(self) -> ProbabilityChart:
        return ProbabilityChart(self.own.slicePlot, _("AE-GCN's extractor: probability on each slice"), _("S, mm"))

    def refresh(self) -> None:
        super().refresh()
        strike_out([self.own.facts], is_stale=self.results.is_stale)

    def show_model(self) -> None:
        super().show_model()
        self.own.howTo.visible = self.model is None or self.model.model.kind != "slicegraph"

    def findings_of(self, model: ModelFolder) -> Mapping[str, Field]:
        return findings_of_feature_model(model)

    def model_cells(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        models, cells = run["models"], {}
        if "risk" in models:
            # In full, the level would leave no room for the nodule's name.
            level = (row.get("risk_level") or "").replace("intermediate", "interm.")
            note = scope_note(row, "risk_score", "risk_scope") or level
            cells[models["risk"]["title"]] = ListCell(score(row), note, row.get("risk_score"))
        if "slicegraph" in models:
            column = probability_column(models["slicegraph"])
            ((title, text),) = shown([column], row).items()
            cells[title] = ListCell(text, scope_note(row, column.name, SCOPE.name), row.get(column.name))
        if "features" in models:
            cells |= feature_cell(row, models["features"])
        return {_("{} (research)").format(title): cell for title, cell in cells.items()}

    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        """A batch's row has a cell for each guideline that was run. They lead, after the user's own model."""
        categories = {one.short_title: ListCell(row[one.column] or "") for one in BY_WORD.values() if one.column in row}
        models = self.model_cells(row, run)
        own = dict([models.popitem()]) if "features" in run["models"] else {}
        return {**own, **categories, _("Size, mm"): _size_cell(row), **models}

    def list_cells(self, segment_id: str) -> dict[str, ListCell]:
        stored, guideline = self.results.stored, self.inputs.settings.current.guideline
        row, nodule = self.results.rows[segment_id], stored.find(segment_id)
        advice = chosen_advice(nodule.advice, guideline) if nodule else None
        category = (
            ListCell(*in_two_lines(advice.category), advice.urgency, is_bold=True) if advice else ListCell(MISSING)
        )
        heading = BY_WORD[guideline].short_title if guideline in BY_WORD else _("Category")
        models = self.model_cells(row, stored.run)
        # Beside two models, there is no room for a column that stays empty until a guideline is chosen.
        categories = {heading: category} if guideline in BY_WORD or len(models) < 2 else {}
        return {_("Size, mm"): _size_cell(row), **categories, **models}

    def commit_typing(self) -> None:
        super().commit_typing()
        for questions in (self.guideline.questions, self.advice.questions, self.feature_model.questions):
            questions.commit_typing()

    def _awaits_alignment(self) -> bool:
        return self.runner.awaits_comparison and not is_aligned_with_earlier(self.inputs.settings.current)

    def _is_comparing(self) -> bool:
        return self.runner.awaits_comparison and bool(self.follow_up.job.worker or self.job.worker)

    def can_explain(self, row: ShownRow) -> bool:
        return row.get("risk_score") is not None

    def show_details(self, nodule: NoduleResult, run: RunRecord) -> None:
        row, model = nodule.row, run["models"]["risk"]
        show_text(self.own.facts, "\n".join([*_about_score(row), *_about_brock(row)]))
        show_text(self.own.caveat, f"{model['title']}: {model['card'].get('What it is not', '')}")
        slices = nodule.details.get("slicegraph")
        self.own.slicePlot.visible = bool(slices)
        if slices:
            self.slice_chart.show(slices["slice_positions_mm"], slices["slice_probabilities"])

    def show_maps(self, table: Any, segment_id: str) -> None:
        if outputs := maps.outputs_of(table):
            views.show_heat(outputs.get(f"{ATTENTION_MAP.name} {segment_id}"))


def _size_cell(row: ShownRow) -> ListCell:
    """Where the guidelines go by another plane, the axial axes would not explain the category."""
    if row.get("diameter_plane") in (None, AXIAL):
        return size_cell(row)
    mean = f"{display.at_least(row)}{display.half_up(row['mean_diameter_mm'], 1)} {row['diameter_plane']}"
    return replace(size_cell(row), text=mean, value=row["mean_diameter_mm"])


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
    if row.get("brock_probability_low") is None:
        return []
    probability = ", ".join(filter(None, [brock_range(row), scope_note(row, "brock_probability_low", "brock_scope")]))
    if unknown:
        return [_("Brock is {}, a range for want of: {}.").format(probability, ", ".join(unknown))]
    return [_("The Brock probability of cancer is {}.").format(probability)]


PANEL = RiskPanel
