"""The one place that says what to do about a missing package."""

import sys
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from nodulesuite.errors import MissingPackageError

# Elsewhere the full XGBoost brings hundreds of megabytes of GPU libraries.
XGBOOST = "xgboost>=2.1" if sys.platform == "darwin" else "xgboost-cpu>=2.1"

# Before 1.8 our LASSO would silently be ridge; from 1.10 skl2onnx cannot be imported.
SCIKIT_LEARN = "scikit-learn>=1.8,<1.10"

# PyRadiomics with its packaging repaired. It has no wheels.
PYRADIOMICS = "pyradiomics-bhklab"

# Slicer's own code is built against these, so pip may not change them.
KEPT = ("numpy", "scipy", "SimpleITK", "pydicom", "highdicom", "pillow")

# pykwalify declares docopt, which has no wheel and which only its command line uses. So Slicer installs it without
# its dependencies. Of those it needs ruamel.yaml, and python-dateutil, which Slicer has.
PYKWALIFY, RUAMEL_YAML = "pykwalify>=1.8", "ruamel.yaml>=0.17"

HAS_PREBUILT_WHEEL = sys.platform in ("linux", "darwin")

# Import name -> pip requirement, by the extra that provides it. Slicer itself has numpy, scipy, SimpleITK,
# pydicom, highdicom, Pillow, packaging, charset-normalizer and python-dateutil, so they are not listed.
PACKAGES = {
    "core": {
        "fastjsonschema": "fastjsonschema>=2.19",
        "filelock": "filelock>=3.12",
        "jinja2": "Jinja2>=3.1",
        "loky": "loky>=3.5",
        "onnxruntime": "onnxruntime>=1.20",
        "openpyxl": "openpyxl>=3.1",
        "platformdirs": "platformdirs>=4",
        "psutil": "psutil>=5.9",
        "reportlab": "reportlab>=4.2",
        "tqdm": "tqdm>=4.66",
        "zlib_ng": "zlib-ng>=0.5",
    },
    # The feature engine where PyRadiomics is absent. We correct this release's departures from PyRadiomics, so another
    # release could give wrong numbers. It imports the other four without declaring them.
    "prebuilt": {
        "flash_radiomics": "flash-radiomics==1.0.0",
        "h5py": "h5py>=3.11",
        "pykwalify": PYKWALIFY,
        "pywt": "PyWavelets>=1.7",
        "ruamel.yaml": RUAMEL_YAML,
    },
    "evaluation": {"matplotlib": "matplotlib>=3.10", "shap": "shap>=0.48", "sklearn": SCIKIT_LEARN},
    "tabular": {"onnxmltools": "onnxmltools>=1.13", "skl2onnx": "skl2onnx>=1.18", "xgboost": XGBOOST},
    "deep": {
        "einops": "einops>=0.7",
        "huggingface_hub": "huggingface-hub>=0.30",
        "monai": "monai>=1.4",
        "safetensors": "safetensors>=0.4",
        "timm": "timm>=1.0",
        "onnx": "onnx>=1.17",
        "onnxscript": "onnxscript>=0.5",
        "torch": "torch>=2.9",
        "torch_geometric": "torch-geometric>=2.6",
    },
    "pandas": {"pandas": "pandas>=2.2"},
    "dask": {"distributed": "dask[distributed]>=2025.1"},
}


def missing(extra: str) -> list[str]:
    """The pip requirements of an extra that cannot be imported here, or only in the wrong version."""
    return [lacking for module, wanted in PACKAGES[extra].items() if (lacking := _lacking(module, wanted))]


def _lacking(module: str, requirement: str) -> str | None:
    """What pip must install for `module`, if anything. Another extension may have left another version."""
    if _origin(module) is None:
        return requirement
    wanted = Requirement(requirement)
    with suppress(metadata.PackageNotFoundError):
        if wanted.specifier.contains(metadata.version(wanted.name), prereleases=True):
            return None
    provider = other_provider(module, wanted.name)
    if provider is None:
        # It is in the wrong version, or an interrupted installation has left files but no record.
        return requirement
    if wanted.specifier.contains(provider.version, prereleases=True):
        return None
    # Under the usual name, pip would write the usual build over the one that the user chose.
    return f"{provider.name}{wanted.specifier}"


def _origin(module: str) -> Path | None:
    """A package's `__init__.py`. A folder without one is only what pip left behind."""
    try:
        spec = find_spec(module)
    except ModuleNotFoundError:
        # The parent of a dotted name is absent.
        return None
    return Path(spec.origin) if spec and spec.origin else None


def other_provider(module: str, usual: str) -> metadata.Distribution | None:
    """The distribution that installed `module` under another name than the `usual`, as onnxruntime-gpu does.

    Records whose name starts with the module's are read first, since reading all of them would slow every start.
    """
    if (init := _origin(module)) is None:
        return None
    records = sorted(init.parent.parent.glob("*.dist-info"), key=lambda path: not path.name.startswith(module))
    for distribution in map(metadata.Distribution.at, records):
        lists_it = f"\n{module}/{init.name}," in f"\n{distribution.read_text('RECORD')}"
        if lists_it and canonicalize_name(distribution.name) != canonicalize_name(usual):
            return distribution
    return None


def slicers_constraints() -> str:
    """A constraints file for pip. It allows only wheels, since Slicer has no compiler and no Python.h."""
    lines = ["--only-binary :all:"]
    for name in KEPT:
        with suppress(metadata.PackageNotFoundError):
            lines.append(f"{name}=={metadata.version(name)}")
    return "\n".join(lines)


def require(extra: str, purpose: str) -> None:
    _refuse_without(missing(extra), purpose)


def require_package(module: str, purpose: str) -> None:
    """One of the core packages, for a step that Slicer's own process takes too. The panels then offer to install it."""
    if lacking := _lacking(module, PACKAGES["core"][module]):
        _refuse_without([lacking], purpose)


def _refuse_without(lacking: list[str], purpose: str) -> None:
    if lacking:
        quoted = " ".join(f'"{requirement}"' for requirement in lacking)
        raise MissingPackageError(
            f"{purpose} needs packages that are not installed, or in another version. Run: pip install {quoted}",
            tuple(lacking),
        )


def has_radiomics() -> bool:
    """Whether PyRadiomics imports. Finding out imports it, so ask only where it is about to be used."""
    return find_spec("radiomics") is not None and _radiomics_fault() is None


@cache
def _radiomics_fault() -> str | None:
    """Its compiled part may be for another numpy or Python. It then raises whatever it likes, even bare Exception."""
    try:
        import_module("radiomics.imageoperations")
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def has_features() -> bool:
    """Whether either engine is there. The prebuilt one is looked for first, because that imports nothing."""
    return not missing("prebuilt") or has_radiomics()


def missing_engine() -> list[str]:
    """What pip can install, with no compiler, so that features can be computed."""
    return missing("prebuilt") if HAS_PREBUILT_WHEEL and not has_features() else []


def require_features() -> None:
    if not has_features():
        _refuse_without(missing_engine(), "Computing radiomic features")
        require_radiomics("Computing radiomic features")


def require_radiomics(purpose: str = "A parameter file") -> None:
    if has_radiomics():
        return
    is_there = find_spec("radiomics") is not None
    state = f"cannot be imported ({_radiomics_fault()})" if is_there else "is not installed"
    # Otherwise pip would find nothing to do, or take the same build from its cache.
    anew = "--force-reinstall --no-deps --no-cache-dir " if is_there else ""
    in_slicer = (
        "Slicer for macOS has none, so choose another Python that has it under Setup."
        if sys.platform == "darwin"
        else "In Slicer, install the SlicerRadiomics extension and restart."
    )
    raise MissingPackageError(
        f"{purpose} needs PyRadiomics, which {state}. {in_slicer} "
        f"Outside Slicer, install a C compiler and run: pip install {anew}{PYRADIOMICS}"
    )
