"""What NoduleRisk shows of a clinical, radiomics or combined model: its probability, and the findings that it needs."""

from collections.abc import Mapping

import qt
from slicer.i18n import tr as _

from nodulesuite.core.display import ShownRow, probability
from nodulesuite.core.folder import UNFIT, ModelFolder, ModelSummary
from nodulesuite.imaging.findings import FIELDS, Field, is_of_scan
from nodulesuite.methods.features.columns import LOW, probability_range
from nodulesuite.methods.features.method import FEATURES
from nodulesuite.methods.features.model import FeatureModel
from nodulesuite.panels.listing import ListCell, scope_note
from nodulesuite.panels.model_section import ModelSection
from nodulesuite.panels.nodule_card import BESIDE_PICTURE
from nodulesuite.panels.question_box import QuestionBox
from nodulesuite.panels.results import ResultsSection
from nodulesuite.panels.selection import selection
from nodulesuite.panels.widgets import show_text, strike_out
from nodulesuite.scene import marks

# A longer name would push the column out of the panel.
LETTERS_IN_HEADING = 8


class FeatureModelBox:
    """The selected nodule's result. Of the findings that the model needs, it has those that are not on the card."""

    def __init__(self, results: ResultsSection, chosen: ModelSection) -> None:
        self.results, self.chosen = results, chosen
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        self.title, self.result, self.caveat = (qt.QLabel() for _label in range(3))
        self.questions = QuestionBox(elsewhere=BESIDE_PICTURE)
        for label in (self.title, self.result, self.caveat):
            label.wordWrap, label.textInteractionFlags = True, qt.Qt.TextSelectableByMouse
        for widget in (self.title, self.result, self.questions.widget, self.caveat):
            layout.addWidget(widget)
        bold, italic = self.title.font, self.caveat.font
        bold.setBold(True)
        italic.setItalic(True)
        self.title.font, self.caveat.font = bold, italic

    def refresh(self) -> None:
        nodule = self.results.nodule
        model = self.results.stored.run["models"].get(FEATURES.name) if nodule else None
        self.widget.visible = model is not None
        if nodule is None or model is None:
            self.questions.show(None, [], {})
            return
        show_text(self.title, _("Model '{}' (research)").format(model["name"]))
        show_text(self.result, "\n".join(_about_result(nodule.row, model)))
        strike_out([self.result], is_stale=self.results.is_stale)
        show_text(self.caveat, model["card"].get(UNFIT) or model["card"].get("What it is not", ""))
        self._ask(nodule.row, model)

    def leave(self) -> None:
        """It draws nothing in the views."""

    def _ask(self, row: ShownRow, model: ModelSummary) -> None:
        """The results may be those of another model than the chosen one, whose findings would not change them."""
        is_chosen = self.chosen.folder and self.chosen.folder.summary()["fingerprint"] == model["fingerprint"]
        names = [name for name in self.chosen.findings if name in FIELDS] if is_chosen else []
        volume, segmentation = selection().settings.inputs
        segment = marks.segments_of(segmentation).get(str(row["segment_id"]))
        holders = {name: volume if is_of_scan(name) else segment for name in names}
        if segment is None:
            holders = {}
        self.questions.show((volume, segment, names), [], holders, row)


def findings_of_feature_model(folder: ModelFolder) -> Mapping[str, Field]:
    """Empty for any other kind of model."""
    return FeatureModel.open(folder).findings if folder.model.kind == FEATURES.name else {}


def feature_cell(row: ShownRow, model: ModelSummary) -> dict[str, ListCell]:
    """By its heading, which no name of a model can make the same as another column's."""
    name = " ".join(_shortened(word) for word in model["name"].split()[:3])
    # Beside others of its kind, a model's name is put before the heading.
    heading = model["probability_title"] if "prefix" in model else _("Model '{}'").format(name)
    text, note = probability_range(row), scope_note(row, LOW.name, "features_scope")
    # A range whose ends round to one number would pass for a full answer.
    if not note and (unknown := _unknown(row)) and text == probability(row[LOW.name]):
        note = _("{} unknown").format(len(unknown))
    return {heading: ListCell(text, note, row.get("features_probability_high"))}


def _shortened(word: str) -> str:
    half = LETTERS_IN_HEADING // 2
    return word if len(word) <= LETTERS_IN_HEADING else f"{word[: half - 1]}\u2026{word[-half:]}"


def _unknown(row: ShownRow) -> list[str]:
    return str(row["features_unknown"]).split("; ") if row.get("features_unknown") else []


def _about_result(row: ShownRow, model: ModelSummary) -> list[str]:
    value = ", ".join(filter(None, [probability_range(row), scope_note(row, LOW.name, "features_scope")]))
    lines = [f"{model['probability_title']}: {value}"]
    if row.get("features_class"):
        lines.append(_("Class at the model's threshold: {}").format(row["features_class"]))
    if unknown := _unknown(row):
        lines.append(_("Still unknown: {}. Give these here, or beside the picture.").format("; ".join(unknown)))
    return lines
