"""What a module's panel is made of, and how the parts are tied together."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Protocol

import slicer
from slicer.i18n import tr as _

from nodulesuite.api.settings import Settings
from nodulesuite.core.display import ShownRow
from nodulesuite.core.folder import ModelFolder
from nodulesuite.core.results import NoduleResult
from nodulesuite.errors import InputError
from nodulesuite.imaging.findings import FIELDS, Field, is_of_scan
from nodulesuite.panels.add_bar import AddBar
from nodulesuite.panels.analysis_runner import AnalysisRunner, Arrival
from nodulesuite.panels.application import NOT_INSTALLED, installation_count
from nodulesuite.panels.batch_section import BatchSection
from nodulesuite.panels.correction_box import CorrectionBox
from nodulesuite.panels.explanation import show_explanation
from nodulesuite.panels.inputs import NOT_STARTED, InputsSection
from nodulesuite.panels.job_box import JobBox, JobSection
from nodulesuite.panels.keyboard import keep_focus_from_jumping
from nodulesuite.panels.listing import ListCell, listed_nodules, worry_by_risk
from nodulesuite.panels.model_section import ModelSection
from nodulesuite.panels.nodule_card import NoduleCard
from nodulesuite.panels.nodule_list import NoduleList
from nodulesuite.panels.options import OptionControls
from nodulesuite.panels.place_keeper import PlaceKeeper
from nodulesuite.panels.ranking import own_scores
from nodulesuite.panels.renewal import Renewal
from nodulesuite.panels.report_box import ReportBox
from nodulesuite.panels.results import ResultsSection
from nodulesuite.panels.selection import selection
from nodulesuite.panels.side_by_side import side_by_side
from nodulesuite.panels.train_form import Trainings
from nodulesuite.panels.train_section import TrainSection
from nodulesuite.panels.view_keeper import ViewKeeper
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import Form, HeightKeeper, load_ui, open_in_browser, scroll_area_of
from nodulesuite.running.provenance import RunRecord
from nodulesuite.scene import marks
from nodulesuite.scene.shared_findings import give_to_new_segments

# Slicer widens its panel to whatever a module asks for. Ours asks for this many heights of a line, whatever it shows.
WIDTH_IN_LINES = 22


class Tool(Protocol):
    """A control that draws or corrects outlines."""

    widget: Any

    def refresh(self) -> None:
        """Show the scene and the selection as they are now."""

    def leave(self) -> None:
        """Give the views back, since the module is being left."""


class Panel(ABC):
    """`own_form` holds the widgets with which the module shows one nodule's details."""

    module: ClassVar[str]
    trainings: ClassVar[Trainings]
    # What the Model section says when no folder is chosen and none is shipped.
    no_model: ClassVar[str] = ""
    # Whether this is the module that turns label maps into segments, and so may show those.
    converts_maps: ClassVar[bool] = False
    # The list leaves this many lines of text to what must be seen with it: the inputs, and the selected nodule's card.
    lines_beside_list: ClassVar[int] = 23

    def __init__(self, own_form: Path) -> None:
        self.widget, self.ui = load_ui("panel")
        self.widget.setMinimumWidth(WIDTH_IN_LINES * self.widget.fontMetrics().height())
        self._height_keeper = HeightKeeper(self.widget)
        self._place_keeper = PlaceKeeper(self.widget)
        keep_focus_from_jumping(self.widget)
        details, self.own = load_ui(own_form)
        self.job = JobBox(_("Apply"), self.apply)
        self.inputs = InputsSection(self.job)
        self.nodules = NoduleList(self.ui.nodules, self.inputs.tick)
        self.card = NoduleCard()
        self.results = ResultsSection(self.job, self._show_nodule)
        self.views = ViewKeeper(self.show_maps, converts_maps=self.converts_maps)
        self.chosen = ModelSection(self.module, self.ui, self.no_model, self.findings_of)
        self.options = OptionControls(self.module, self.ui.optionSection, self.ui.modelSection)
        self.batch = BatchSection(self.module, self.settings, lambda: self.model, self, self.catch_up)
        self.train = TrainSection(
            self.module, self.trainings, self.ui.model, self.chosen.path, self.training_options, self.take_in_inputs
        )
        self.form = Form(
            self.module, [self.ui.model, self.ui.ignore_scope, *self.options.controls.values()], self.refresh
        )
        self.sections: list[JobSection] = []
        self.tools: list[Tool] = []
        self.add_bar, self.correction = AddBar(self.job, lambda: self.is_open), CorrectionBox(self.job)
        self.runner = AnalysisRunner(self.job, self.inputs, self.results, self.settings, self._note_arrival)
        self.renewal = Renewal(self.job, self._inputs_to_renew, self.runner.renew)
        self.report = ReportBox(self.inputs, _settings_of, self.take_in_inputs)
        # The scene, the installations and the inputs at the last refresh.
        self._scene, self._installations = watcher().scenes, installation_count()
        self._case: tuple[Any, Any] = (None, None)
        self._arrived: Arrival | None = None
        self._entering = False

        self.results.ui.detailArea.layout().addWidget(details)
        for area, widget in (
            (self.ui.inputArea, self.inputs.widget),
            (self.ui.applyArea, self.job.widget),
            # The button shares its row, and its message needs the panel's whole width.
            (self.ui.messageArea, self.job.ui.message),
            (self.ui.cardArea, self.card.widget),
            (self.ui.resultArea, self.results.widget),
        ):
            area.layout().addWidget(widget)
        for section in (self.batch, self.train):
            self.add_section(section, self.ui.cohortSections)
        self.add_section(self.report, self.ui.reportArea)
        self.add_tool(self.add_bar, self.ui.addArea)
        self.add_tool(self.correction, self.ui.correctionArea)
        self.widget.layout().addStretch(1)
        self.ui.install.connect("clicked()", self.job.guarded(self._install_for_model))
        self.ui.save.connect("clicked()", self.job.guarded(self._add_to_cohort))
        self.results.ui.explain.connect("clicked()", self.job.guarded(self.explain))
        self.results.ui.savedReport.connect("clicked()", self.job.guarded(self._open_saved_report))

    @abstractmethod
    def summarise(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        """A row's cells in the list, by heading. The main result comes first."""

    @abstractmethod
    def model_cells(self, row: ShownRow, run: RunRecord) -> dict[str, ListCell]:
        """Those of its cells that come from the module's models. The run may lack any of them."""

    @abstractmethod
    def show_details(self, nodule: NoduleResult, run: RunRecord) -> None: ...

    def list_cells(self, segment_id: str) -> dict[str, ListCell]:
        """As `summarise`, for a nodule of the current CT."""
        return self.summarise(self.results.rows[segment_id], self.results.stored.run)

    def can_explain(self, row: ShownRow) -> bool:
        return False

    def findings_of(self, model: ModelFolder) -> Mapping[str, Field]:
        """The findings that a model asks for besides the usual ones."""
        return {}

    def training_options(self) -> Mapping[str, object]:
        """The options of `train` and `study` that the panel's own controls set."""
        return {}

    def show_maps(self, table: Any, segment_id: str) -> None:  # noqa: B027
        """Lay the results' maps over the CT, if the module has any. `segment_id` is the selected nodule."""

    @property
    def model(self) -> ModelFolder | None:
        return self.chosen.folder

    @property
    def is_open(self) -> bool:
        return self.refresh in watcher().listeners

    @property
    def jobs(self) -> list[JobBox]:
        return [self.job, *(section.job for section in self.sections)]

    def add_section(self, section: JobSection, area: Any = None) -> None:
        """Without an area, the section is one of the reader's, and stands under the results."""
        self.sections.append(section)
        (area or self.ui.readerSections).layout().addWidget(section.widget)

    def add_tool(self, tool: Tool, area: Any) -> None:
        self.tools.append(tool)
        area.layout().addWidget(tool.widget)

    def enter(self) -> None:
        if not self.is_open:
            watcher().listeners.append(self.refresh)
        self.chosen.show_python()
        self._entering = True
        watcher().check()

    def leave(self) -> None:
        self.commit_typing()
        for tool in self.tools:
            tool.leave()
        for section in self.sections:
            section.leave()
        if self.is_open:
            watcher().listeners.remove(self.refresh)
            self.views.leave()

    def close(self) -> None:
        self.leave()
        for job in self.jobs:
            job.cancel()

    def settings(self) -> Settings:
        model = self.ui.model.currentPath
        return Settings(
            only=(self.module,),
            models=(Path(model).absolute(),) if model else (),
            ignore_scope=self.ui.ignore_scope.checked,
            options=self.options.values(),
        )

    def refresh(self) -> None:
        entering, self._entering = self._entering, False
        self.inputs.settings.follow_views()
        self.form.restore()
        self.show_model()
        give_to_new_segments(self.inputs.settings.current.segmentation)
        of_segments = [field for field in (FIELDS | dict(self.chosen.findings)).values() if not is_of_scan(field.name)]
        self.inputs.refresh(of_segments)
        self._take_back_messages()
        side_by_side().check()
        selection().follow_views(entering=entering)
        self.job.guarded(self._read_results)()
        self._show_list(entering=entering)
        self.card.show(selection().drawing, self._case[1], selection().segment_id, of_segments)
        self.card.show_place(self.results.nodule, is_stale=self.results.is_stale)
        self.ui.save.enabled = all(self._case)
        # While the views show an earlier nodule, the selected one's picture and numbers would be taken for its.
        is_at_selection = not side_by_side().earlier_only
        self.ui.cardArea.visible = self.ui.adviceArea.visible = self.ui.resultArea.visible = is_at_selection
        self.ui.correctionArea.visible = is_at_selection and selection().segment is not None
        if self.results.node:
            self.job.guarded(self.results.show_nodule)()
        # A control of a panel that is not open can change too, but only the open panel may touch the views.
        if self.is_open:
            self.job.guarded(lambda: self.views.refresh(self.results.node))()
        for tool in self.tools:
            self.job.guarded(tool.refresh)()
        for section in self.sections:
            section.job.guarded(section.refresh)()
        self.renewal.refresh()

    def take_in_inputs(self) -> None:
        """Before any work: take in what is still being typed, and a CT that has only just come on show.

        No work starts while an entry is rejected.
        """
        self.commit_typing()
        watcher().check()
        if self.inputs.complaints:
            raise InputError("\n".join([NOT_STARTED, *self.inputs.complaints]))

    def catch_up(self) -> None:
        """Before any work with the model: open it, since it decides on findings and options, and take in the inputs."""
        self._install_for_model()
        self.take_in_inputs()

    def apply(self) -> None:
        self.catch_up()
        self.runner.apply()

    def explain(self) -> None:
        self.catch_up()
        self.runner.explain()

    def present_settings(self) -> Settings:
        """The `settings` that this module would use now, also while another is open."""
        self.form.restore()
        self.show_model()
        return self.settings()

    def show_model(self) -> None:
        """Show the chosen model's card, and the options that go with it."""
        self.chosen.show_card()
        self.options.show_for_model(self.model.model.kind if self.model else "")

    def _inputs_to_renew(self) -> object:
        return self.runner.inputs_to_renew() if self.is_open and not self.inputs.complaints else None

    def _note_arrival(self, arrival: Arrival) -> None:
        self._arrived = replace(arrival, are_first=arrival.are_first and not self.batch.has_row_on_show)

    def commit_typing(self) -> None:
        self.inputs.commit_typing()
        self.card.commit_typing()

    def _take_back_messages(self) -> None:
        """A message goes with the scene, the case, the entry or the lack of packages that it is about."""
        if watcher().scenes != self._scene:
            self._scene = watcher().scenes
            for job in self.jobs:
                job.clear()
        if installation_count() != self._installations:
            self._installations = installation_count()
            for job in self.jobs:
                job.take_back(NOT_INSTALLED)
        if (case := self.inputs.settings.inputs) != self._case:
            # Another CT begins with its list, unless the reader is going through the rows of a batch.
            area = scroll_area_of(self.widget)
            if area and case[0] is not self._case[0] and not self.batch.ui.table.visible:
                area.verticalScrollBar().value = 0
            self._case = case
            self.job.say("")
            self.nodules.forget_sorting()
            for section in self.sections:
                section.forget_case()
        if not self.inputs.complaints:
            for job in self.jobs:
                job.take_back(NOT_STARTED)

    def _read_results(self) -> None:
        table = marks.find_table(slicer.mrmlScene, self.module, *self._case)
        self.results.refresh(
            table,
            self.settings(),
            self.model,
            has_rejected_entry=bool(self.inputs.complaints),
            will_be_renewed=self.renewal.will_run,
        )

    def _show_list(self, *, entering: bool) -> None:
        rows, segments = self.results.rows, selection().drawing.segments
        cells = {key: self.list_cells(key) for key in rows}
        own = own_scores(list(rows.values()), self.results.stored.run) if rows else {}
        scores = own or worry_by_risk(self.inputs.settings.current)
        nodules = listed_nodules(segments.values(), self.inputs.segment_ids(), rows, cells, scores)
        if area := scroll_area_of(self.widget):
            self.nodules.limit_height(area.height - self.lines_beside_list * self.widget.fontMetrics().height())
        self.nodules.show(nodules, stale=self.results.is_stale)
        self.ui.hint.visible = not nodules
        if self.is_open:
            self._show_new_results()
            selection().keep_on_show([nodule.segment_id for nodule in nodules], entering=entering)
        self.nodules.show_selection("" if side_by_side().earlier_only else selection().segment_id)

    def _show_new_results(self) -> None:
        """This waits for as long as the reader is in another module, or at another CT."""
        if self._arrived and self._arrived.table is self.results.node and self.nodules.rows:
            arrived, self._arrived = self._arrived, None
            if arrived.are_first or selection().is_suggested:
                selection().suggest(self.nodules.most_worrying)
            selection().show()

    def _show_nodule(self, nodule: NoduleResult) -> None:
        show_explanation(self.results.ui, nodule.details.get(self.module, {}).get("explanation"))
        self.results.ui.explain.visible = self.can_explain(nodule.row)
        self.show_details(nodule, self.results.stored.run)

    def _open_saved_report(self) -> None:
        open_in_browser(self.report.write_page(self.results.stored.report))

    def _add_to_cohort(self) -> None:
        self.take_in_inputs()
        self.inputs.ask_and_save()

    def _install_for_model(self) -> None:
        if self.chosen.lacks_packages:
            self.chosen.install()
            self.refresh()


def _settings_of(module: str) -> Settings:
    panel: Panel = slicer.util.getModuleWidget(f"Nodule{module.capitalize()}").panel
    return panel.present_settings()
