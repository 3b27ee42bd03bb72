"""Everything that results depend on, for ``run.json`` and for deciding whether stored results still hold."""

import platform
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import TypedDict

import nodulesuite
from nodulesuite.core.analysis import Analyses
from nodulesuite.core.folder import ModelFolder, ModelSummary
from nodulesuite.core.naming import Naming
from nodulesuite.files import digest
from nodulesuite.optional import has_radiomics, other_provider
from nodulesuite.radiomics.engine import PREBUILT

FORMAT_VERSION = 1
RUN_FILE = "run.json"
PYRADIOMICS = ("pyradiomics", "pyradiomics-bhklab")
LIBRARIES = (
    *("numpy", "scipy", "SimpleITK", "pydicom", "highdicom"),
    *(*PYRADIOMICS, PREBUILT, "PyWavelets", "onnxruntime"),
)


class RunRecord(TypedDict):
    """The contents of ``run.json``. `models`, and most of `settings`, are keyed by a method's name or ``outliner``.

    Each of several models of one kind has its `Naming.key` instead.
    """

    format_version: int
    command: str
    versions: dict[str, str]
    settings: dict[str, object]
    models: dict[str, ModelSummary]


def library_versions(names: tuple[str, ...] = LIBRARIES) -> dict[str, str]:
    """Of those that are installed. Of the two feature engines, only the one in use is named."""
    versions = {"nodulesuite": nodulesuite.__version__, "python": platform.python_version()}
    for name in names:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            if provider := other_provider(name, name):
                versions[provider.name] = provider.version
    if PREBUILT not in versions:
        return versions
    unused = (PREBUILT,) if has_radiomics() else PYRADIOMICS
    return {name: version for name, version in versions.items() if name not in unused}


@cache
def code_fingerprint() -> str:
    """Two checkouts can share a version number and differ in their code."""
    return digest(*(file.read_bytes() for file in sorted(Path(nodulesuite.__file__).parent.rglob("*.py"))))


def describe_run(
    command: str, analyses: Analyses, outliner: ModelFolder | None = None, **settings: object
) -> RunRecord:
    models = {name: one.naming.recorded(model) for name, one in analyses.items() if (model := one.model_summary())}
    if outliner:
        models[outliner.model.kind] = outliner.summary()
    return {
        "format_version": FORMAT_VERSION,
        "command": command,
        "versions": library_versions() | {"code": code_fingerprint()},
        "settings": settings | {name: own for name, one in analyses.items() if (own := one.settings())},
        "models": models,
    }


def named_runs(run: RunRecord) -> list[tuple[Naming, RunRecord]]:
    """For each model that ran beside others of its kind, its naming and the record of a run with that model alone."""
    found: list[tuple[Naming, RunRecord]] = []
    for key, model in run["models"].items():
        if naming := Naming.of(model):
            settings = {naming.kind: run["settings"].get(key, {})}
            found.append((naming, {**run, "settings": settings, "models": {naming.kind: model}}))
    return found
