"""The NoduleRules scripted module."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

# Installed, the library is in this folder; in a source checkout it is one folder up.
if not Path(__file__).with_name("NoduleLogic").is_dir():
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from NoduleLogic.panels import module


class NoduleRules(module.Module):
    def __init__(self, parent: Any) -> None:
        purpose = _("Applies decision rules for the invasiveness of lung adenocarcinoma, and shows each rule.")
        super().__init__(parent, _("NoduleRules"), purpose)


class NoduleRulesWidget(module.ModuleWidget):
    analysis = "rules"


class NoduleRulesLogic(module.ModuleLogic):
    analysis = "rules"


class NoduleRulesTest(module.ModuleTest):
    logic = NoduleRulesLogic
