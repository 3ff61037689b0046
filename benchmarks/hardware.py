"""The machine that the figures come from."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def describe() -> str:
    """Name the processor, its cores, the memory, any GPUs and Python."""
    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory_gb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"{cores} cores of {named[1] if named else platform.machine()}, {memory_gb:.0f} GB of memory, "
        f"{', '.join(_gpus()) or 'no GPU'}; Python {platform.python_version()} on {platform.system()}"
    )


def _gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    return listed.stdout.splitlines() if listed.returncode == 0 else []
