"""Worker processes. Nothing heavy is imported here: thread limits must be set before NumPy loads."""

import atexit
import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from importlib import import_module
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any

from llrcore.errors import TemporaryError
from llrjobs.telemetry import logs

SPAWN = multiprocessing.get_context("spawn")
"""Neither TensorFlow nor s3fs survives a fork."""

_MOST_WORKERS = 8  # each can take about 1 GB
_GRACE_SECONDS = 120
_KILLED = "A worker was killed, most likely for lack of memory. Run again, with fewer --workers."
_progress: Any = None


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


def limit_numpy_threads() -> None:
    """Keep NumPy, which must not be loaded yet, to one thread: the work is shared out by process."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")


@contextmanager
def importing() -> Iterator[None]:
    """Keep the garbage collector off what a block imports. Searching it would add a third to the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def pool(workers: int) -> Iterator[ProcessPoolExecutor]:
    """Give a pool that an error or Ctrl-C ends."""
    before = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, SPAWN, _start) as executor:
        try:
            yield executor
        except BaseException as error:
            _end(set(multiprocessing.active_children()) - before)
            if isinstance(error, BrokenProcessPool):
                raise TemporaryError(_KILLED) from error
            raise


class Worker:
    """A pool of one, so that a task can go to the process that has imported what it needs.

    It starts when it is first used, and again after `end`. It is busy from `begin` until `collect`.
    """

    def __init__(self) -> None:
        self.task: Future[None] | None = None
        self._pool: ProcessPoolExecutor | None = None
        self._processes: set[BaseProcess] = set()
        self._loads: dict[object, Future[None]] = {}
        self._reports: Any = None

    def load(self, imports: Callable[..., object], *arguments: object) -> None:
        """Have it make a call that imports something, before its next task and only once."""
        if (imports, arguments) not in self._loads:
            self._loads[imports, arguments] = self._submit(_load, imports, *arguments)

    def begin(self, call: Callable[..., None], *arguments: object) -> None:
        self.task = self._submit(call, *arguments)

    def progress(self) -> int:
        """Return the sum of what its task has given to `report` since this was last called."""
        amount = 0
        while not self._reports.empty():
            amount += self._reports.get()
        return amount

    def collect(self) -> None:
        """Wait for its task, and raise its error if it failed."""
        try:
            for future in filter(None, (*self._loads.values(), self.task)):
                future.result()
        except BrokenProcessPool as error:
            raise TemporaryError(_KILLED) from error
        self.task = None

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self.task, self._pool, self._processes, self._loads = None, None, set(), {}

    def _submit(self, call: Callable[..., None], *arguments: object) -> Future[None]:
        before = set(multiprocessing.active_children())
        if not self._pool:
            self._reports = SPAWN.SimpleQueue()
            self._pool = ProcessPoolExecutor(1, SPAWN, _start, (self._reports,))
        try:
            return self._pool.submit(call, *arguments)
        except BrokenProcessPool as error:
            self.close()
            raise TemporaryError(_KILLED) from error
        finally:
            self._processes |= set(multiprocessing.active_children()) - before


class Crew:
    """The workers of a command: some with one of the ``cores`` each, and one for the whole ``node``."""

    def __init__(self, workers: int) -> None:
        self.cores, self.node = [Worker() for _ in range(workers)], Worker()
        self.all = [*self.cores, self.node]


@contextmanager
def hired(workers: int) -> Iterator[Crew]:
    """Give a crew that an error or Ctrl-C ends."""
    crew = Crew(workers)
    try:
        yield crew
        for worker in crew.all:
            worker.close()
    finally:
        end(crew.all)


def end(workers: Collection[Worker]) -> None:
    """Stop workers, whatever they are doing."""
    _end({process for worker in workers for process in worker._processes})
    for worker in workers:
        worker.close()


def load_runner(worker: Worker) -> None:
    """Have a worker import what every task needs."""
    worker.load(import_module, "llrjobs.runners.local")


def report(amount: int) -> None:
    """Send a task's progress from its worker."""
    _progress.put(amount)


def _load(imports: Callable[..., object], *arguments: object) -> None:
    with importing():
        imports(*arguments)


def _end(children: set[BaseProcess]) -> None:
    """End workers. Those that train first save a checkpoint, unless time runs out or Ctrl-C comes again."""
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        for child in children:
            child.terminate()
        for child in children:
            connection.wait([child.sentinel], max(deadline - time.monotonic(), 0))
    finally:
        for child in children:
            child.kill()


def _start(progress: Any = None) -> None:
    global _progress
    _progress = progress
    limit_numpy_threads()
    logs.configure()
    atexit.register(os._exit, 0)  # runs last, and saves taking every module apart
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
