"""The NoduleRisk scripted module."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

# Installed, the library is in this folder; in a source checkout it is one folder up.
if not Path(__file__).with_name("NoduleLogic").is_dir():
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from NoduleLogic.panels import module


class NoduleRisk(module.Module):
    def __init__(self, parent: Any) -> None:
        purpose = _("Scores each lung nodule with RGGA-Net, a graph attention network over the nodules of a scan.")
        super().__init__(parent, _("NoduleRisk"), purpose)


class NoduleRiskWidget(module.ModuleWidget):
    analysis = "risk"


class NoduleRiskLogic(module.ModuleLogic):
    analysis = "risk"


class NoduleRiskTest(module.ModuleTest):
    logic = NoduleRiskLogic
