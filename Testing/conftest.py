import os
from copy import deepcopy
from functools import cache

import pytest
from hypothesis import HealthCheck, settings
from lent_workers import LentExecutor, end_idle_workers
from support import DATA, make_scan

from nodulesuite.imaging import phantom

# Two test processes share the machine.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Every run tries the same examples and stores none. A slow machine fails nothing.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# The synthetic chest takes seconds to make, so each process makes it once and hands out copies.
_chest_of_seed = cache(phantom.make_phantom)
phantom.make_phantom = lambda seed=0: deepcopy(_chest_of_seed(seed))


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    os.environ["NODULESUITE_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def lent_workers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("loky.ProcessPoolExecutor", LentExecutor)
        yield
    end_idle_workers()


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data is not at NODULESUITE_DATA")
    return DATA


@pytest.fixture
def scans_read_however_few(monkeypatch):
    """For a fault that shows only in the images. A training would refuse so few rows before it reads any."""
    monkeypatch.setattr("nodulesuite.learning.experiment.require_sets", lambda *_: None)


@pytest.fixture
def chest():
    """A scan and its label map, with a subsolid, a solid and a small nodule."""
    return make_scan()
