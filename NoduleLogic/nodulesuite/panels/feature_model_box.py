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
LETTERS_IN_HEADING = 9


class FeatureModelBox:
    """The selected nodule's result. Of the findings that the model needs, it has those that are not on the card."""

    def __init__(self, results: ResultsSection, chosen: ModelSection) -> None:
        self.results, self.chosen = results, chosen
        # The fingerprint of a model, and its `_control_titles`.
        self._titles: tuple[str, dict[str, str]] = ("", {})
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        self.title, self.result, self.caveat = (qt.QLabel() for _label in range(3))
        self.questions = QuestionBox(elsewhere=BESIDE_PICTURE)
        for label in (self.title, self.result, self.caveat):
            label.wordWrap, label.textInteractionFlags = True, qt.Qt.TextSelectableByMouse
        # The result changes its length with each entry, so it stands below the fields.
        for widget in (self.title, self.questions.widget, self.result, self.caveat):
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
        folder = self.chosen.folder
        # The results may be those of another model than the chosen one, even of the same name.
        is_chosen = folder is not None and folder.summary()["fingerprint"] == model["fingerprint"]
        if folder and is_chosen and self._titles[0] != model["fingerprint"]:
            self._titles = (model["fingerprint"], _control_titles(folder))
        title = _("Model '{}' (research)") if is_chosen else _("Model '{}', which is no longer the chosen one")
        show_text(self.title, title.format(model["name"]))
        show_text(self.result, "\n".join(_about_result(nodule.row, model, self._titles[1] if is_chosen else {})))
        strike_out([self.result], is_stale=self.results.is_stale)
        show_text(self.caveat, model["card"].get(UNFIT) or model["card"].get("What it is not", ""))
        self._ask(nodule.row, [name for name in self.chosen.findings if name in FIELDS] if is_chosen else [])

    def leave(self) -> None:
        """It draws nothing in the views."""

    def _ask(self, row: ShownRow, names: list[str]) -> None:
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


def _control_titles(folder: ModelFolder) -> dict[str, str]:
    """By the title that a model gives a usual finding, that of its control."""
    predictors = [coding.predictor for coding in FeatureModel.open(folder).clinical]
    return {one.title: FIELDS[one.name].title for one in predictors if one.name in FIELDS}


def _shortened(word: str) -> str:
    half = LETTERS_IN_HEADING // 2
    return word if len(word) <= LETTERS_IN_HEADING else f"{word[: half - 1]}\u2026{word[-half:]}"


def _unknown(row: ShownRow) -> list[str]:
    return str(row["features_unknown"]).split("; ") if row.get("features_unknown") else []


def _about_result(row: ShownRow, model: ModelSummary, control_titles: Mapping[str, str]) -> list[str]:
    value, unknown = probability_range(row), [control_titles.get(title, title) for title in _unknown(row)]
    if unknown and value == probability(row[LOW.name]):
        value = _("{} at both ends of its range").format(value)
    value = ", ".join(filter(None, [value, scope_note(row, LOW.name, "features_scope")]))
    lines = [f"{model['probability_title']}: {value}"]
    if row.get("features_class"):
        threshold = probability(model["thresholds"]["youden"])
        lines.append(_("Class at the model's threshold of {}: {}").format(threshold, row["features_class"]))
    if unknown:
        lines.append(_("Still unknown: {}. Give these here, or beside the picture.").format("; ".join(unknown)))
    return lines
