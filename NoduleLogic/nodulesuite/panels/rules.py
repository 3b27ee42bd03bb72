"""The NoduleRules panel."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from slicer.i18n import tr as _

from nodulesuite.core.display import MISSING, ShownRow, signed
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.results import NoduleResult
from nodulesuite.imaging.findings import Field
from nodulesuite.methods.rules.analysis import RuleModel
from nodulesuite.methods.rules.columns import probability_range, score_range
from nodulesuite.methods.rules.wording import ExplainedRule, contribution
from nodulesuite.panels import tables
from nodulesuite.panels.listing import ListCell, scope_note, size_cell
from nodulesuite.panels.panel import Panel
from nodulesuite.panels.ranking import worry_column
from nodulesuite.panels.train_form import Trainings
from nodulesuite.panels.widgets import show_text
from nodulesuite.running.provenance import RunRecord

IN_WORDS = {True: _("met"), False: _("not met"), None: _("unknown")}


class RulesPanel(Panel):
    module = "rules"
    trainings: ClassVar[Trainings] = {
        "Mine and fuse new rules": {"kind": "rules"},
        "Refit the published rules": {"kind": "rules", "start_from": "published"},
    }

    def __init__(self, own_form: Path) -> None:
        super().__init__(own_form)
        self.own.unmet.connect("clicked()", self.job.guarded(self._show_again))

    def findings_of(self, model: ModelFolder) -> Mapping[str, Field]:
        return RuleModel(model).fields

    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        return {**self.model_cells(row, run), _("Size, mm"): size_cell(row)}

    def model_cells(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        if not (model := run["models"].get("rules")):
            return {}
        column, similar = model["probability_column"], f"{model['probability_column']}_outline"
        as_drawn = probability_range({**row, f"{similar}_low": None}, column)
        of_similar = MISSING if row.get(f"{similar}_low") is None else probability_range(row, similar)
        note = scope_note(row, f"{column}_low", "rules_scope")
        return {
            model["probability_title"]: ListCell(as_drawn, note, row.get(worry_column(run))),
            _("Similar outlines"): ListCell(of_similar, value=row.get(f"{similar}_high")),
        }

    def show_details(self, nodule: NoduleResult, run: RunRecord) -> None:
        model, table = run["models"]["rules"], self.own.rules
        # Release 0.1.0 stored the rules even where it withheld the probability, to which they add up.
        withheld = nodule.row.get(f"{model['probability_column']}_low") is None
        explained = {} if withheld else nodule.details.get("rules", {})
        rules: list[ExplainedRule] = explained.get("rules", [])
        table.visible = self.own.unmet.visible = bool(explained)
        notes = [f"{rule['name']}: {rule['note']}" for rule in rules if rule["note"]]
        show_text(self.own.caveat, "\n".join([model["card"].get("What it is", ""), *notes]))
        if not explained:
            return
        # Each group is a heading and the lines under it. The rules that count come first.
        groups = [[[_("Start"), "", signed(explained["intercept"])]]]
        groups += [_lines_of(rule) for rule in rules if rule["fired"] is not False]
        groups.append([[_("Score, as log-odds"), "", score_range(nodule.row)]])
        if self.own.unmet.checked:
            groups += [_lines_of(rule) for rule in rules if rule["fired"] is False]
        lines = [line for group in groups for line in group]
        tables.limit_rows(table, len(lines))
        tables.fill_rows(table, [_("Rule"), _("This nodule"), _("Adds")], lines)
        for row in itertools.accumulate(map(len, groups[:-1]), initial=0):
            tables.make_bold(table, row)
        tables.fit(table)

    def _show_again(self) -> None:
        if nodule := self.results.nodule:
            self.show_details(nodule, self.results.stored.run)


def _lines_of(rule: ExplainedRule) -> list[list[str]]:
    lines = [[f"{rule['name']} ({signed(rule['coefficient'])})", IN_WORDS[rule["fired"]], contribution(rule)]]
    for condition in rule["conditions"]:
        value = f"{condition['value']}, {IN_WORDS[False]}" if condition["met"] is False else condition["value"]
        lines.append([f"{condition['title']}: {condition['needs']}", value, ""])
    return lines


PANEL = RulesPanel
