"""The chosen model with its card, and the choice of the workers' Python."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from nodulesuite.api.settings import open_known_model
from nodulesuite.core.folder import MODEL_FILE, ModelFolder
from nodulesuite.errors import InputError, MissingPackageError
from nodulesuite.imaging.findings import Field
from nodulesuite.methods.registry import METHODS
from nodulesuite.panels import application
from nodulesuite.panels.logic import require_model_of
from nodulesuite.panels.widgets import show_text, silenced


class ModelSection:
    """`ui` holds the panel's widgets. `no_model` is what to say when no folder is chosen and none is shipped."""

    def __init__(
        self, module: str, ui: Any, no_model: str, findings_of: Callable[[ModelFolder], Mapping[str, Field]]
    ) -> None:
        self.module, self.ui, self.no_model, self.findings_of = module, ui, no_model, findings_of
        self.folder: ModelFolder | None = None
        # The findings that the model asks for besides the usual ones.
        self.findings: Mapping[str, Field] = {}
        self.lacks_packages = False
        self._card_of: str | None = None
        ui.python.connect("currentPathChanged(QString)", application.set_other_python)

    def path(self) -> Path:
        chosen = self.ui.model.currentPath
        path = Path(chosen).absolute() if chosen else METHODS[self.module].shipped_model
        if path is None:
            raise InputError(self.no_model)
        return path

    def install(self) -> None:
        application.with_packages(lambda: open_known_model(self.path()))

    def show_card(self) -> None:
        """This runs at any redraw, so it leaves asking about a package to a button."""
        file = Path(self.ui.model.currentPath, MODEL_FILE)
        shown = f"{file} {file.stat().st_mtime_ns if self.ui.model.currentPath and file.is_file() else ''}"
        if shown == self._card_of and not self.lacks_packages:
            return
        self._card_of = shown
        self.folder, self.findings, self.lacks_packages = None, {}, False
        try:
            folder = open_known_model(self.path())
            require_model_of([self.module], folder)
            self.folder, summary = folder, folder.summary()
            self.findings = self.findings_of(folder)
        except MissingPackageError as error:
            self.lacks_packages = True
            self.ui.modelSection.text = _("Model: not yet opened")
            show_text(self.ui.card, _("Opening this model needs {}.").format(", ".join(error.requirements)))
        except (InputError, OSError) as error:
            self.ui.modelSection.text = _("Model: none")
            show_text(self.ui.card, str(error))
        else:
            self.ui.modelSection.text = _("Model: {}").format(summary["name"][:40].replace("&", "&&"))
            show_text(self.ui.card, "\n\n".join(f"{heading}: {text}" for heading, text in summary["card"].items()))
        self.ui.install.visible = self.lacks_packages

    def show_python(self) -> None:
        with silenced(self.ui.python):
            self.ui.python.currentPath = application.other_python()
        if application.python_from_environment():
            self.ui.python.enabled = False
            self.ui.python.toolTip = _("The environment variable {} sets this.").format(application.PYTHON_VARIABLE)
