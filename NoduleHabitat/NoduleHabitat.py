"""The NoduleHabitat scripted module."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

# Installed, the library is in this folder; in a source checkout it is one folder up.
if not Path(__file__).with_name("NoduleLogic").is_dir():
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from NoduleLogic.panels import module


class NoduleHabitat(module.Module):
    def __init__(self, parent: Any) -> None:
        purpose = _("Divides each lung nodule into four habitats by Local Moran's I.")
        super().__init__(parent, _("NoduleHabitat"), purpose)


class NoduleHabitatWidget(module.ModuleWidget):
    analysis = "habitat"


class NoduleHabitatLogic(module.ModuleLogic):
    analysis = "habitat"


class NoduleHabitatTest(module.ModuleTest):
    logic = NoduleHabitatLogic
