"""The controls of the Train section. Those that are on show, and no others, give the arguments of its job."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from nodulesuite.core.feature_set import NAMED_SETS
from nodulesuite.core.options import several
from nodulesuite.errors import InputError
from nodulesuite.learning.fitting.classifier_names import CLASSIFIERS, LOGISTIC
from nodulesuite.methods.features.method import FEATURES
from nodulesuite.methods.features.options import DEFAULT_SET, NO_SET, WHOLE_TABLE
from nodulesuite.methods.registry import trainable
from nodulesuite.panels import application
from nodulesuite.panels.cohort_columns import CohortColumns
from nodulesuite.panels.findings import REJECTED_STYLE
from nodulesuite.panels.job_box import JobBox
from nodulesuite.panels.stored_lists import ModelList, TickList
from nodulesuite.panels.watcher import watcher
from nodulesuite.panels.widgets import Form, silenced

# The functions of the API, in the order of the form's list. Scenes keep that list's text, so it must not change.
ACTIONS = TRAIN, EVALUATE, STUDY, COMPARE, AGREEMENT = ("train", "evaluate", "study", "compare", "agreement")
# By its title, each model that a module can train, as keyword arguments of `train`.
Trainings = Mapping[str, Mapping[str, str | bool]]
# The form's controls by name. A control's label has the same name, with "Label" after it.
FIELDS = (
    *("action", "method", "cohort", "label", "merge", "exclude", "positive", "reader", "feature_set", "parameters"),
    *("anonymous_readers", "table_features", "stable", "classifier", "ignore_scope", "more", "output"),
)
LISTS = ("clinical", "models", "by")
PARAMETER_FILE, NO_RADIOMICS = _("From a parameter file"), _("None")


class TrainForm:
    """`ui` holds the widgets, whose values the scene keeps under `key`. `job` shows what goes wrong."""

    def __init__(self, ui: Any, key: str, trainings: Trainings, job: JobBox, changed: Callable[[], None]) -> None:
        self.ui, self.trainings, self.job = ui, trainings, job
        ui.method.addItems(list(trainings))
        ui.feature_set.addItems([*sorted(NAMED_SETS), PARAMETER_FILE, NO_RADIOMICS])
        ui.classifier.addItems(list(CLASSIFIERS.values()))
        ui.feature_set.currentText, ui.classifier.currentText = DEFAULT_SET, CLASSIFIERS[LOGISTIC]
        self._fields = Form(key, [getattr(ui, name) for name in FIELDS], changed)
        self.clinical, self.by = TickList(ui.clinical, f"{key} clinical"), TickList(ui.by, f"{key} by")
        self.models = ModelList(ui.models, f"{key} models", job.guarded)
        self._columns: CohortColumns | None = None
        # The cohort file, and its time of change, when its columns were last read.
        self._read: object = None
        self._shown: object = None

    @property
    def action(self) -> str:
        return ACTIONS[self.ui.action.currentIndex]

    @property
    def kind(self) -> str:
        """The kind of model to train; empty if the action trains none."""
        return str(self._training.get("kind", ""))

    @property
    def has_images(self) -> bool:
        """Until a cohort is chosen, it is taken to be one of images."""
        return self._columns is None or self._columns.has_images

    def restore(self) -> None:
        """Show the scene's values. `refresh` follows."""
        self._fields.restore()

    def refresh(self) -> None:
        cohort = Path(self.ui.cohort.currentPath)
        if (state := (cohort, cohort.stat().st_mtime_ns) if cohort.is_file() else None) != self._read:
            self._read = state
            self.job.guarded(self._read_columns)()
        # The panel redraws at every turn of a view, and going through a large sheet takes time.
        if (shown := (self._fields.values(), self._read, watcher().scenes)) != self._shown:
            self._shown = shown
            self._show()

    def arguments(self) -> dict[str, Any]:
        """For the function of the API that `action` names."""
        if self._columns is None:
            # The reader may have declined the package that reads the file.
            self._read_columns()
            self._show()
        ui, used = self.ui, self._in_use()
        column = self._main_column
        if not (ui.cohort.currentPath and getattr(ui, column).currentText and ui.output.currentPath):
            raise InputError(_("Choose a cohort file, its {} column and a new folder for the result.").format(column))
        if self.action == COMPARE and not self.models.models:
            raise InputError(_("Add the models to compare."))
        values = {
            "cohort": _path_in(ui.cohort),
            "output": _path_in(ui.output),
            "label": ui.label.currentText,
            "merge": [group for group in ui.merge.text.split(";") if group.strip()],
            "exclude": several(ui.exclude.text),
            "positive": ui.positive.text,
            "reader": ui.reader.currentText,
            "anonymous_readers": ui.anonymous_readers.checked,
            "stable": _path_in(ui.stable),
            "clinical": self.clinical.ticked,
            "classifier": list(CLASSIFIERS)[ui.classifier.currentIndex],
            "models": self.models.models,
            "ignore_scope": ui.ignore_scope.checked,
            "by": self.by.ticked,
        }
        arguments = {**self._training, **{name: value for name, value in values.items() if name in used and value}}
        if "feature_set" in used:
            arguments["set"] = self._feature_set()
        elif "table_features" in used:
            arguments["set"] = WHOLE_TABLE if ui.table_features.checked else NO_SET
        return arguments

    @property
    def _training(self) -> Mapping[str, str | bool]:
        return self.trainings[self.ui.method.currentText] if self.action in (TRAIN, STUDY) else {}

    @property
    def _main_column(self) -> str:
        """The control with the one column that the action cannot do without."""
        return "reader" if self.action == AGREEMENT else "label"

    def _in_use(self) -> set[str]:
        """The names of the controls that the action, the method and the cohort give a meaning."""
        ui, used = self.ui, {"action", "cohort", "by", "more", "output"}
        if self.action == AGREEMENT:
            used |= {"reader", "anonymous_readers", "feature_set"}
        else:
            used |= {"label", "positive"}
            if self._columns and self._columns.has_several_classes(ui.label.currentText):
                used |= {"merge", "exclude"}
        if self.action in (COMPARE, AGREEMENT):
            used.add("models")
        if self.action in (EVALUATE, COMPARE, AGREEMENT):
            used.add("ignore_scope")
        if self.kind:
            used |= {"method", "stable"} if trainable()[self.kind].trains_on_radiomics else {"method"}
        if self.kind == FEATURES.name:
            used |= {"clinical", "classifier", "feature_set" if self.has_images else "table_features"}
            if ui.feature_set.currentText == NO_RADIOMICS if self.has_images else not ui.table_features.checked:
                used.remove("stable")
        if "feature_set" in used and ui.feature_set.currentText == PARAMETER_FILE:
            used.add("parameters")
        return used

    def _show(self) -> None:
        used, columns, taken = self._in_use(), self._columns, getattr(self.ui, self._main_column).currentText
        for name in (*FIELDS, *LISTS):
            for widget in filter(None, [getattr(self.ui, name), getattr(self.ui, f"{name}Label", None)]):
                widget.visible = name in used
        for box in (self.ui.label, self.ui.reader):
            is_absent = columns is not None and bool(box.currentText) and box.currentText not in columns.sheet
            box.lineEdit().styleSheet = REJECTED_STYLE if is_absent else ""
            box.lineEdit().toolTip = _("This cohort has no such column.") if is_absent else ""
        self.clinical.show(columns.predictors(taken) if columns else {})
        self.by.show(columns.subgroups(taken) if columns else {})
        if self.action == AGREEMENT:
            self.models.show(_("With none added, the scores are the shipped risk model's."))
        else:
            self.models.show(_("Add the models to compare. Brock and volume join them."))

    def _read_columns(self) -> None:
        cohort, self._columns = Path(self.ui.cohort.currentPath), None
        if cohort.is_file():
            self._columns = application.with_packages(partial(CohortColumns.read, cohort))
        for box in (self.ui.label, self.ui.reader):
            chosen = box.currentText
            with silenced(box):
                box.clear()
                box.addItems(self._columns.headings if self._columns else [])
                box.currentIndex = box.findText(chosen)
                box.currentText = chosen

    def _feature_set(self) -> str:
        chosen = str(self.ui.feature_set.currentText)
        if chosen == NO_RADIOMICS and self.action == AGREEMENT:
            raise InputError(_("Choose the features whose agreement is to be measured."))
        if chosen != PARAMETER_FILE:
            return NO_SET if chosen == NO_RADIOMICS else chosen
        if not (file := _path_in(self.ui.parameters)):
            raise InputError(_("Choose the parameter file, or one of the named sets under Features."))
        return str(file)


def _path_in(field: Any) -> Path | None:
    return Path(field.currentPath).absolute() if field.currentPath else None
