import os
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from nodulesuite.errors import InputError, NoduleSuiteError
from nodulesuite.running.process import Python
from nodulesuite.running.warm import WarmWorker


def process_id(progress):
    return os.getpid()


def remark(text, progress):
    from nodulesuite.logs import LIBRARY_LOG

    LIBRARY_LOG.info(text)
    print(text)


def crash(progress):
    os._exit(9)


def fail(progress):
    raise KeyError("oops")


def linger(progress):
    progress("Lingering", 0, 1)
    time.sleep(60)


def wait_for(path, progress):
    progress("Lingering", 0, 1)
    while not path.exists():
        time.sleep(0.01)
    return os.getpid()


def until_begun(job):
    while job.status.read()[0] != "Lingering":
        assert job.is_running
        time.sleep(0.01)


@pytest.fixture
def python(tmp_path):
    return Python(
        sys.executable, {**os.environ, "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), str(tmp_path)])}
    )


@pytest.fixture
def worker():
    worker = WarmWorker(process_id)
    yield worker
    worker.stop()


def result(job):
    try:
        return job.result()
    finally:
        job.close()


def test_one_process_makes_every_call_and_ends_with_its_owner(worker, python):
    worker.prepare(python)
    first = result(worker.submit(python, process_id))
    with pytest.raises(NoduleSuiteError, match="Unexpected KeyError"):
        result(worker.submit(python, fail))
    jobs = [worker.submit(python, partial(remark, text)) for text in ("one", "two")]
    assert [(job.result(), job.remarks(), job.log()) for job in jobs] == [
        (None, f"{n}\n", f"{n}\n") for n in ("one", "two")
    ]
    for job in jobs:
        job.close()
    assert not any(job.folder.exists() for job in jobs)
    assert result(worker.submit(python, process_id)) == first
    worker.stop()
    assert not psutil.pid_exists(first)


def test_a_crash_costs_only_its_own_call(worker, python):
    crashing, following = worker.submit(python, crash), worker.submit(python, process_id)
    with pytest.raises(InputError, match="stopped with status 9"):
        result(crashing)
    first = result(following)
    psutil.Process(first).kill()
    while psutil.Process(first).status() != psutil.STATUS_ZOMBIE or psutil.Process(first).num_threads() > 1:
        time.sleep(0.01)
    assert result(worker.submit(python, process_id)) != first


def test_cancel_stops_a_call_and_spares_the_next(worker, python):
    first = result(worker.submit(python, process_id))
    long, following = worker.submit(python, linger), worker.submit(python, process_id)
    until_begun(long)
    long.close()
    assert (long.is_running, long.folder.exists(), psutil.pid_exists(first)) == (False, False, False)
    assert result(following) != first


def test_a_call_that_is_abandoned_or_still_waiting_costs_no_restart(worker, python, tmp_path):
    first = result(worker.submit(python, process_id))
    abandoned, waiting = worker.submit(python, partial(wait_for, tmp_path / "go")), worker.submit(python, crash)
    until_begun(abandoned)
    abandoned.abandon()
    waiting.close()
    (tmp_path / "go").touch()
    assert result(worker.submit(python, process_id)) == first
    assert not abandoned.folder.exists()


def test_an_installed_package_or_another_python_brings_a_new_process(worker, python, tmp_path):
    seen = [result(worker.submit(python, process_id))]
    (tmp_path / "example-2.0.dist-info").mkdir()
    seen.append(result(worker.submit(python, process_id)))
    other = Python(python.executable, {**python.environment, "EXAMPLE": "1"})
    seen.append(result(worker.submit(other, process_id)))
    assert len(set(seen)) == 3


def test_a_call_begins_again_after_the_process_is_released(worker, python, tmp_path):
    first = result(worker.submit(python, process_id))
    job = worker.submit(python, partial(wait_for, tmp_path / "go"))
    until_begun(job)
    worker.release()
    (tmp_path / "go").touch()
    assert result(job) != first


def test_a_python_that_is_not_there_is_refused_by_name(worker, tmp_path):
    with pytest.raises(InputError, match="absent cannot be started"):
        worker.submit(Python(str(tmp_path / "absent"), {}), process_id)
