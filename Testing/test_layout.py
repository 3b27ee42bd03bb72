import ast
import re
import subprocess
import sys
import tomllib

import pytest
from support import ROOT, make_scan, save

from nodulesuite.methods.registry import METHODS
from nodulesuite.optional import PACKAGES

LIBRARY = ROOT / "NoduleLogic" / "nodulesuite"
# Each part imports only from those before it.
LAYERS = [
    *("descriptors", "errors", "files", "logs", "optional", "progress"),
    *("imaging", "radiomics", "core", "outlining", "running", "reports", "export", "cohorts", "learning"),
    *("methods", "api", "__init__", "cli", "__main__", "scene", "panels"),
]
ONLY_IN = {
    "radiomics": {"radiomics"},
    "flash_radiomics": {"radiomics"},
    "slicer": {"scene", "panels"},
    "vtk": {"scene", "panels"},
    "qt": {"panels"},
}
# These describe what is stored in users' files and scenes, whichever methods there are.
MAY_NAME_METHODS = {"imaging/formats/own_segments.py", "scene/upgrade.py"}
# A finding, which has nothing to do with the method of that name.
PATIENTS_RISK = re.compile(r"(guideline|fleischner)\)?[ _]?risk|(low|high) risk", re.IGNORECASE)
SOURCES = {path.relative_to(LIBRARY): path.read_text(encoding="utf-8") for path in sorted(LIBRARY.rglob("*.py"))}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def imports_of(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def code_of(source):
    """Without comments and docstrings, whose examples name methods as users do."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


def test_imports_point_one_way():
    faults = []
    for path, source in SOURCES.items():
        part = path.parts[0].removesuffix(".py")
        for package, *rest in imports_of(source):
            if package == "nodulesuite" and rest and rest[0] in LAYERS:
                if LAYERS.index(rest[0]) > LAYERS.index(part):
                    faults.append(f"{path} imports {rest[0]}")
            elif part not in ONLY_IN.get(package, {part}):
                faults.append(f"{path} imports {package}")
    assert {path.parts[0].removesuffix(".py") for path in SOURCES} == set(LAYERS)
    assert faults == []


def test_only_the_registry_and_the_panels_import_a_method():
    faults = []
    for path, source in SOURCES.items():
        if path.parts[0] != "panels" and path.name != "registry.py":
            own = path.parts[1] if path.parts[0] == "methods" else "registry"
            used = {names[2] for names in imports_of(source) if names[:2] == ["nodulesuite", "methods"]}
            faults += [f"{path} imports {other}" for other in used - {own}]
    assert faults == []


def test_code_outside_the_methods_and_panels_names_no_method():
    # The kind 'features' is also the everyday word for what every method computes.
    kinds = [name for name in METHODS if name != "features"]
    names = re.compile(rf"(?<![a-z])({'|'.join([*kinds, 'moran', 'rgga'])})", re.IGNORECASE)
    texts = {path: code_of(source) for path, source in SOURCES.items()}
    texts |= {path.relative_to(LIBRARY): path.read_text(encoding="utf-8") for path in LIBRARY.rglob("*.html")}
    found = {path.as_posix(): set(names.findall(PATIENTS_RISK.sub("", text))) for path, text in texts.items()}
    assert found["methods/registry.py"]
    outside = {path: words for path, words in found.items() if words and not path.startswith(("methods/", "panels/"))}
    assert {path: words for path, words in outside.items() if path not in MAY_NAME_METHODS} == {}


def test_slicer_installs_what_pip_would():
    project = PROJECT["project"]
    for extra, packages in PACKAGES.items():
        declared = project["dependencies"] if extra == "core" else project["optional-dependencies"][extra]
        assert set(packages.values()) <= {requirement.split(";")[0] for requirement in declared}


@pytest.mark.parametrize("module", ["NoduleRisk", "NoduleHabitat", "NoduleRules"])
def test_cmake_lists_every_file_of_a_module(module):
    named = set(re.findall(r"\S+\.(?:py|ui|png)\b", (ROOT / module / "CMakeLists.txt").read_text(encoding="utf-8")))
    files = [path for path in (ROOT / module).rglob("*.*") if path.suffix not in (".txt", ".pyc")]
    assert named == {path.relative_to(ROOT / module).as_posix() for path in files}


def test_cmake_and_the_wheel_take_every_kind_of_file_in_the_library():
    present = {f"*{path.suffix}" for path in LIBRARY.rglob("*.*")} - {"*.pyc"}
    assert "*.typed" in present
    assert present <= set(re.findall(r"\*\.\w+", (LIBRARY.parent / "CMakeLists.txt").read_text(encoding="utf-8")))
    assert present <= {"*.py", *PROJECT["tool"]["setuptools"]["package-data"]["*"]}


def imported_by(script, names, *words):
    check = f"import sys; {script}; print([name for name in {names} if name in sys.modules])"
    return subprocess.run([sys.executable, "-c", check, *words], check=True, capture_output=True, text=True).stdout


def test_importing_the_package_imports_no_large_library():
    assert imported_by("import nodulesuite, nodulesuite.cli.main", ("numpy", "scipy", "SimpleITK")) == "[]\n"


def test_analysing_imports_no_training_library(tmp_path):
    image, mask = save(tmp_path, *make_scan())
    script = "from nodulesuite.cli.main import main; assert main(sys.argv[1:]) == 0"
    unwanted = ("torch", "sklearn", "matplotlib", "shap", "highdicom", "pandas", "loky")
    # Each of these would add a twentieth or more to the start of every command and worker.
    unwanted += ("scipy.signal", "scipy.stats", "scipy.optimize", "pydicom")
    assert imported_by(script, unwanted, "analyze", image, mask, "-o", tmp_path / "out").endswith("[]\n")
