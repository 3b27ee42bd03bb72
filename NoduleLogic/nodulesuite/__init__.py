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

# Without a handler, Python would print the library's warnings unasked.
logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import the API on first use, since NumPy, SciPy and SimpleITK take half a second."""
        if name not in __all__:
            raise AttributeError(f"module 'nodulesuite' has no attribute '{name}'")
        parts = (
            "one_scan",
            "results",
            "outlines",
            "many_scans",
            "models",
            "comparing",
            "reader_agreement",
            "outliner_training",
        )
        modules = (importlib.import_module(f"nodulesuite.api.{part}") for part in parts)
        return next(getattr(module, name) for module in modules if hasattr(module, name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
