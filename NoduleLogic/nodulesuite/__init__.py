"""Judge lung nodules on CT. For research use only.

>>> import nodulesuite
>>> results = nodulesuite.analyze("ct.nrrd", "nodules.seg.nrrd")
>>> results.rows[0]["status"]
'ok'
"""

import importlib
import logging
from typing import TYPE_CHECKING

from nodulesuite.errors import InputError, MissingPackageError, NoduleSuiteError, StorageError

if TYPE_CHECKING:
    from nodulesuite.api.comparing import compare
    from nodulesuite.api.many_scans import batch, draft_cohort, features
    from nodulesuite.api.models import evaluate, harmonise, study, train
    from nodulesuite.api.one_scan import analyze, demo
    from nodulesuite.api.outliner_training import train_outliner
    from nodulesuite.api.outlines import OutlineResults, outline
    from nodulesuite.api.reader_agreement import agreement
    from nodulesuite.api.results import ModelResults, Results, ScanResults, StoredResults

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "MissingPackageError",
    "ModelResults",
    "NoduleSuiteError",
    "OutlineResults",
    "Results",
    "ScanResults",
    "StorageError",
    "StoredResults",
    "agreement",
    "analyze",
    "batch",
    "compare",
    "demo",
    "draft_cohort",
    "evaluate",
    "features",
    "harmonise",
    "outline",
    "study",
    "train",
    "train_outliner",
]
# The modules of `api` that hold them.
_PARTS = {
    "comparing": ("compare",),
    "many_scans": ("batch", "draft_cohort", "features"),
    "models": ("evaluate", "harmonise", "study", "train"),
    "one_scan": ("analyze", "demo"),
    "outliner_training": ("train_outliner",),
    "outlines": ("OutlineResults", "outline"),
    "reader_agreement": ("agreement",),
    "results": ("ModelResults", "Results", "ScanResults", "StoredResults"),
}

# Without a handler, Python would print the library's warnings unasked.
logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the API on first use, since NumPy, SciPy and SimpleITK take half a second."""
        if name not in __all__:
            raise AttributeError(f"module 'nodulesuite' has no attribute '{name}'")
        part = next(part for part, names in _PARTS.items() if name in names)
        return getattr(importlib.import_module(f"nodulesuite.api.{part}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
