"""Slicer's Python as it is on first use: our packages cannot be imported until they have been offered and accepted.

As a script, this runs batch.py in such a Python.
"""

import importlib
import runpy
import sys
from importlib.machinery import PathFinder
from pathlib import Path

import slicer.packaging

LIBRARY = Path(__file__).resolve().parents[2] / "NoduleLogic"
sys.path.insert(0, str(LIBRARY))
from nodulesuite.optional import PACKAGES  # noqa: E402


def core_modules(requirements):
    return {module for module, wanted in PACKAGES["core"].items() if wanted in requirements}


class Installer(PathFinder):
    """`offers` holds the modules of each offer, and `agrees` is the user's answer."""

    def __init__(self):
        self.hidden, self.offers, self.agrees = set(), [], True
        sys.meta_path[sys.meta_path.index(PathFinder)] = self
        self.pip_install, slicer.packaging.pip_install = slicer.packaging.pip_install, self.install
        self.hide()
        importlib.import_module("nodulesuite.panels.application").user_agrees = self.offer

    def hide(self):
        self.hidden, self.offers, self.agrees = set(PACKAGES["core"]), [], True
        for name in [name for name in sys.modules if name.partition(".")[0] in self.hidden]:
            del sys.modules[name]

    def find_spec(self, name, path=None, target=None):
        return None if name in self.hidden else PathFinder.find_spec(name, path, target)

    def offer(self, requirements):
        self.offers.append(core_modules(requirements))
        return self.agrees

    def install(self, requirements, **options):
        self.hidden -= core_modules(requirements)
        if options["no_deps_requirements"] or not slicer.packaging.pip_check(requirements):
            self.pip_install(requirements, **options | {"show_progress": False})


if __name__ == "__main__":
    Installer()
    sys.argv[0] = str(LIBRARY / "batch.py")
    runpy.run_path(sys.argv[0], run_name="__main__")
