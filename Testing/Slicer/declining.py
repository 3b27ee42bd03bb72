"""Runs batch.py in a Slicer that lacks matplotlib, and in which every installation fails."""

import runpy
import sys
from pathlib import Path
from unittest import mock

import slicer.packaging

sys.argv[0] = str(Path(__file__).resolve().parents[2] / "NoduleLogic" / "batch.py")
with (
    mock.patch.dict(sys.modules, matplotlib=None),
    mock.patch.object(slicer.packaging, "pip_install", side_effect=RuntimeError("no network")),
):
    runpy.run_path(sys.argv[0], run_name="__main__")
