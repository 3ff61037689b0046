"""Timing calls and commands."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def cpu_ms_each(call: Callable[[Item], Value], items: Iterable[Item]) -> tuple[float, list[Value]]:
    """Return the mean processor time of a call, which other programs on the machine barely change.

    Making the items is not counted. The calls' values are returned too.
    """
    seconds, values = 0.0, []
    for item in items:
        started = time.process_time()
        values.append(call(item))
        seconds += time.process_time() - started
    return 1000 * seconds / len(values), values


@dataclass(frozen=True)
class Usage:
    """What a command took with its children. ``peak_gb`` is the resident memory of the largest of them."""

    wall_s: float
    cpu_s: float
    peak_gb: float


def run_llr(*arguments: object, env: Mapping[str, str] | None = None) -> Usage:
    """Run the ``llr`` command, which must succeed."""
    command = [str(Path(sys.executable).with_name("llr")), *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Usage(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9)
