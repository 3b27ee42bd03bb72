import sys
from importlib import invalidate_caches, metadata

import pytest
from packaging.requirements import Requirement

from nodulesuite import optional
from nodulesuite.cli.requirements import requirements
from nodulesuite.errors import MissingPackageError
from nodulesuite.running.provenance import library_versions

PREBUILT = tuple(optional.PACKAGES["prebuilt"].values())


@pytest.mark.parametrize(("version", "lacking"), [("1.7.2", True), ("1.9.1", False), ("1.10.0", True), (None, True)])
def test_an_unsuitable_or_half_installed_package_counts_as_missing(monkeypatch, version, lacking):
    def reported(name):
        if name != "scikit-learn":
            return "99.0"
        if version is None:
            raise metadata.PackageNotFoundError(name)
        return version

    monkeypatch.setattr(metadata, "version", reported)
    assert optional.missing("evaluation") == ([optional.SCIKIT_LEARN] if lacking else [])


def install(folder, module, name=None, version=None, code=""):
    """As pip leaves a package. With no name there is no record, as after an interruption."""
    (folder / module).mkdir(exist_ok=True)
    (folder / module / "__init__.py").write_text(code)
    if name:
        record = folder / f"{name.replace('-', '_')}-{version}.dist-info"
        record.mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        (record / "RECORD").write_text(f"{module}/__init__.py,,\n{record.name}/METADATA,,\n")
    invalidate_caches()


@pytest.mark.parametrize(
    ("records", "lacking"),
    [
        ({"toyruntime": "1.20"}, []),
        ({"toyruntime": "1.19"}, ["toyruntime>=1.20"]),
        ({"toyruntime-gpu": "1.22"}, []),
        ({"toyruntime-gpu": "1.17"}, ["toyruntime-gpu>=1.20"]),
        ({"trt-nightly": "1.25.dev3"}, []),
        ({"toyruntime": "1.17", "toyruntime-directml": "1.22"}, []),
        ({None: None}, ["toyruntime>=1.20"]),
        ({}, ["toyruntime>=1.20"]),
    ],
)
def test_a_module_may_come_from_a_distribution_of_another_name(tmp_path, monkeypatch, records, lacking):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(optional.PACKAGES, "toy", {"toyruntime": "toyruntime>=1.20"})
    # These only resemble it.
    install(tmp_path, "toyruntime_extras", "toyruntime-extras", "9.0")
    install(tmp_path, "not_toyruntime", "other", "9.0")
    for name, version in records.items():
        install(tmp_path, "toyruntime", name, version)
    assert optional.missing("toy") == lacking


def test_a_run_records_the_build_that_it_used(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    install(tmp_path, "toyruntime", "toyruntime-gpu", "1.22")
    assert library_versions(("toyruntime", "absent")).keys() - {"nodulesuite", "python"} == {"toyruntime-gpu"}


@pytest.fixture
def without_radiomics(monkeypatch):
    monkeypatch.setitem(sys.modules, "radiomics", None)


@pytest.fixture
def without_engines(monkeypatch, without_radiomics):
    monkeypatch.delitem(sys.modules, "ruamel.yaml", raising=False)
    for module in optional.PACKAGES["prebuilt"]:
        monkeypatch.setitem(sys.modules, module.partition(".")[0], None)


@pytest.mark.skipif(not optional.HAS_PREBUILT_WHEEL, reason="there is no prebuilt engine")
@pytest.mark.parametrize(("platform", "remedy"), [("linux", "SlicerRadiomics"), ("darwin", "another Python")])
@pytest.mark.usefixtures("without_radiomics")
def test_the_prebuilt_engine_serves_all_but_a_parameter_file(monkeypatch, platform, remedy):
    optional.require_features()
    assert optional.missing_engine() == []
    monkeypatch.setattr(sys, "platform", platform)
    with pytest.raises(MissingPackageError, match=f"parameter file needs PyRadiomics.*{remedy}.*pyradiomics-bhklab"):
        optional.require_radiomics()


@pytest.mark.parametrize(
    ("has_wheel", "offered", "remedy"), [(True, PREBUILT, "pip install .flash"), (False, (), "pyradiomics-bhklab")]
)
@pytest.mark.usefixtures("without_engines")
def test_with_no_engine_the_one_that_can_be_had_is_named(monkeypatch, has_wheel, offered, remedy):
    monkeypatch.setattr(optional, "HAS_PREBUILT_WHEEL", has_wheel)
    with pytest.raises(MissingPackageError, match=remedy) as refusal:
        optional.require_features()
    assert refusal.value.requirements == offered


def test_a_pyradiomics_that_fails_to_import_counts_as_absent(tmp_path, monkeypatch):
    assert optional.has_radiomics()
    for name in [name for name in sys.modules if name.partition(".")[0] == "radiomics"]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.syspath_prepend(tmp_path)
    install(tmp_path, "radiomics", code="raise ValueError('numpy.dtype size changed')")
    monkeypatch.setattr(optional, "_radiomics_fault", optional._radiomics_fault.__wrapped__)
    assert not optional.has_radiomics()
    with pytest.raises(
        MissingPackageError, match=r"cannot be imported \(ValueError: numpy.dtype size changed\)"
    ) as refusal:
        optional.require_radiomics()
    assert "pip install --force-reinstall" in str(refusal.value)


def test_in_slicer_pip_may_neither_compile_nor_change_slicers_own_packages():
    option, *pins = optional.slicers_constraints().splitlines()
    assert option == "--only-binary :all:"
    assert pins == [f"{name}=={metadata.version(name)}" for name in optional.KEPT]


@pytest.mark.usefixtures("without_engines")
def test_the_list_for_pip_needs_no_compiler_and_leaves_out_what_is_there(monkeypatch):
    monkeypatch.setattr(optional, "HAS_PREBUILT_WHEEL", True)
    for module in ("loky", "shap"):
        monkeypatch.setitem(sys.modules, module, None)
    names = {Requirement(one).name for one in requirements(["tabular"])}
    assert names >= {*optional.KEPT, "loky", "shap", "flash-radiomics", "PyWavelets"}
    assert not names & {"onnxruntime", optional.PYRADIOMICS}
