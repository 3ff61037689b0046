"""Timing calls and commands."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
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
    """What a command took with its children, and what it printed.

    ``peak_gb`` is the resident memory of the largest of them. Linux starts that count at the peak of the
    process that calls, which should therefore be small.
    """

    wall_s: float
    cpu_s: float
    peak_gb: float
    output: str


def run_command(*command: object) -> Usage:
    """Run a command, which must succeed."""
    words, started = [str(word) for word in command], time.perf_counter()
    with tempfile.TemporaryFile("w+") as output, subprocess.Popen(words, stdout=output) as process:
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, words)
        output.seek(0)
        peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Usage(wall_s, usage.ru_utime + usage.ru_stime, peak_bytes / 1e9, output.read())


def run_llr(*arguments: object) -> Usage:
    """Run the ``llr`` command of this Python."""
    return run_command(Path(sys.executable).with_name("llr"), *arguments)
