"""Worker processes. Nothing heavy is imported here: thread limits must be set before NumPy loads."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from multiprocessing import connection
from multiprocessing.process import BaseProcess
from typing import Any

from llrcore.errors import TemporaryError
from llrjobs.telemetry import logs

SPAWN = multiprocessing.get_context("spawn")
"""Neither TensorFlow nor s3fs survives a fork."""

_MOST_WORKERS = 8  # each can take about 1 GB
_GRACE_SECONDS = 120
_progress: Any = None


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _MOST_WORKERS)


def limit_numpy_threads() -> None:
    """Keep NumPy, which must not be loaded yet, to one thread: the work is shared out by process."""
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")


@contextmanager
def pool(workers: int, *, progress: Any = None) -> Iterator[ProcessPoolExecutor]:
    """Give a pool that an error or Ctrl-C ends. Its tasks report to the queue ``progress``."""
    before = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, SPAWN, _start, (progress,)) as executor:
        try:
            yield executor
        except BaseException as error:
            _end(set(multiprocessing.active_children()) - before)
            if isinstance(error, BrokenProcessPool):
                raise TemporaryError(
                    "A worker was killed, most likely for lack of memory. Run again, with fewer --workers."
                ) from error
            raise


def report(step: str, amount: int) -> None:
    """Send a task's progress from its worker to the pool's queue."""
    _progress.put((step, amount))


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


def _start(progress: Any) -> None:
    global _progress
    _progress = progress
    limit_numpy_threads()
    logs.configure()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
