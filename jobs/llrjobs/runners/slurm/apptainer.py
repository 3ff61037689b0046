"""Running a plan's steps inside the image."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Iterable
from importlib.metadata import version

from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.pipeline.plan import Plan

_LOOK = """
import importlib.metadata, os, sys
print(importlib.metadata.version("galaxy-llr"))
print(next((path for path in sys.stdin.read().split("\\0") if not os.path.exists(path)), ""))
"""


def exec_command(image: str, plan: Plan) -> list[str]:
    """Return `apptainer exec` with its mounts, once the image is known to see all that the plan reads."""
    reference = () if plan.tasks["reference"] else (plan.reference_url,)
    folders = [url for url in (plan.out, *reference) if not urls.is_remote(url)]
    files = [path for path in plan.ledger if os.path.exists(path)]
    parents = {os.path.dirname(one) for path in files for one in (path, os.path.realpath(path))}
    # Apptainer would hand this machine's Python packages to the image's Python.
    command = ["env", "-u", "PYTHONPATH", "-u", "PYTHONHOME", "apptainer", "exec"]
    for folder in _covering({*folders, *parents}):
        quoted = folder.replace('"', '""')
        command.append(f'--mount=type=bind,"src={quoted}","dst={quoted}"')

    look, paths = [*command, image, "python", "-c", _LOOK], "\0".join(["/", *folders, *files])
    done = subprocess.run(look, input=paths, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"Apptainer cannot run galaxy-llr in {image}: {done.stderr.strip()}")
    inside, _, unseen = done.stdout.strip().partition("\n")
    if inside != (own := version("galaxy-llr")):
        raise InputError(f"{image} holds galaxy-llr {inside}, and this is {own}. Use one version for both.")
    if unseen:
        raise InputError(f"{image} cannot see {unseen}. Add the folders of its links to APPTAINER_BIND.")
    return command


def _covering(folders: Iterable[str]) -> list[str]:
    """Return, under each top-level folder, the deepest one that holds all that are given there."""
    by_top = defaultdict(list)
    for folder in folders:
        by_top[folder.split("/")[1]].append(folder)
    return sorted(map(os.path.commonpath, by_top.values()))
