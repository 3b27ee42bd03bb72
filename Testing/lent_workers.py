"""Worker processes that the tests' jobs borrow, in place of starting their own.

A new worker spends a second on imports, and the tests run hundreds of small jobs. These are real processes all the
same: tasks are pickled, a crash breaks them, and one that is left in the middle of a task is killed. Tests that start
the command as a process of its own still get new workers.
"""

import os

from loky import ProcessPoolExecutor

_idle = []


class LentExecutor:
    """Stands in for `loky.ProcessPoolExecutor`."""

    def __init__(self, *arguments, env, **keywords):
        self.executor = _idle.pop() if _idle else ProcessPoolExecutor(*arguments, env=env, **keywords)
        self.place = os.getcwd(), os.environ | env
        self.futures = []

    def submit(self, function, *arguments):
        def as_in_a_new_process(folder, environment):
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(environment)
            return function(*arguments)

        future = self.executor.submit(as_in_a_new_process, *self.place)
        self.futures.append(future)
        return future

    def shutdown(self, **keywords):
        executor, self.executor = self.executor, None
        if executor and self.futures and all(one.done() and not one.exception() for one in self.futures):
            _idle.append(executor)
        elif executor:
            executor.shutdown(**keywords)


def end_idle_workers():
    while _idle:
        _idle.pop().shutdown(kill_workers=True)
