"""The NoduleRules panel."""

from collections.abc import Mapping
from typing import Any, ClassVar

import qt
from slicer.i18n import tr as _

from nodulesuite.core.display import MISSING, ShownRow, signed
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.results import NoduleResult
from nodulesuite.imaging.findings import Field
from nodulesuite.methods.rules.analysis import RuleModel
from nodulesuite.methods.rules.columns import probability_range, score_range
from nodulesuite.methods.rules.wording import ExplainedRule, contribution
from nodulesuite.panels.listing import ListCell, size_cell
from nodulesuite.panels.panel import Panel
from nodulesuite.panels.train_section import Trainings
from nodulesuite.panels.widgets import show_text, tooltip
from nodulesuite.running.provenance import RunRecord

IN_WORDS = {True: "yes", False: "no", None: "unknown"}


class RulesPanel(Panel):
    module = "rules"
    trainings: ClassVar[Trainings] = {
        "Mine and fuse new rules": {"kind": "rules"},
        "Refit the published rules": {"kind": "rules", "start_from": "published"},
    }

    def findings_of(self, model: ModelFolder) -> Mapping[str, Field]:
        return RuleModel(model).fields

    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        model = run["models"]["rules"]
        column, similar = model["probability_column"], f"{model['probability_column']}_outline"
        as_drawn = probability_range({**row, f"{similar}_low": None}, column)
        of_similar = MISSING if row.get(f"{similar}_low") is None else probability_range(row, similar)
        return {
            model["probability_title"]: ListCell(as_drawn, value=self.worry(row, run)),
            _("Similar outlines"): ListCell(of_similar, value=row.get(f"{similar}_high")),
            _("Size, mm"): size_cell(row),
        }

    def worry(self, row: ShownRow, run: RunRecord) -> float | None:
        return row.get(f"{run['models']['rules']['probability_column']}_high")

    def show_details(self, nodule: NoduleResult, run: RunRecord) -> None:
        model, tree = run["models"]["rules"], self.own.rules
        # Release 0.1.0 stored the rules even where it withheld the probability, to which they add up.
        withheld = nodule.row.get(f"{model['probability_column']}_low") is None
        explained = {} if withheld else nodule.details.get("rules", {})
        rules: list[ExplainedRule] = explained.get("rules", [])
        tree.clear()
        tree.visible = bool(explained)
        notes = [f"{rule['name']}: {rule['note']}" for rule in rules if rule["note"]]
        show_text(self.own.caveat, "\n".join([model["card"].get("What it is", ""), *notes]))
        if not explained:
            return
        _add_item(tree, [_("Start"), "", "", signed(explained["intercept"])])
        # The rules that count come first.
        for rule in sorted(rules, key=lambda rule: rule["fired"] is False):
            title = f"{rule['name']} ({signed(rule['coefficient'])})"
            counts = rule["fired"] is not False
            item = _add_item(tree, [title, "", IN_WORDS[rule["fired"]], contribution(rule)], bold=counts)
            for condition in rule["conditions"]:
                # The threshold has a line of its own, so that a narrow panel never cuts it off.
                text = f"{condition['title']}\n    {condition['needs']}"
                _add_item(item, [text, condition["value"], IN_WORDS[condition["met"]], ""])
            item.setExpanded(counts)
        _add_item(tree, [_("Score, as log-odds"), "", "", score_range(nodule.row)], bold=True)
        tree.header().setStretchLastSection(False)
        tree.header().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        tree.header().setSectionResizeMode(0, qt.QHeaderView.Stretch)


def _add_item(parent: Any, cells: list[str], *, bold: bool = False) -> Any:
    item = qt.QTreeWidgetItem(parent)
    for column, text in enumerate(cells):
        font = item.font(column)
        font.setBold(bold)
        item.setFont(column, font)
        item.setText(column, text)
        item.setToolTip(column, tooltip(text))
    return item


PANEL = RulesPanel
