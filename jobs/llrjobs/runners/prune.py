"""Deleting what an ``--out`` keeps under ``work/`` and no longer needs."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from llrcore.errors import DamagedFileError, InputError
from llrcore.io import urls
from llrcore.io.lock import holding
from llrcore.io.manifest import MANIFEST, Folder
from llrcore.reference import UNPACKED
from llrjobs.pipeline.graph import SELECT, STEPS
from llrjobs.pipeline.plan import Task, latest_run

_KEYED = re.compile(r"([a-z-]+)/([0-9a-f]{20})/")
_TRAINED = ("train", "replaced")


def prune(out: str, *, networks: bool, dry_run: bool) -> list[urls.File]:
    """Delete, and return, the work that neither the present results nor the latest run use.

    Trained ``networks`` are deleted only on request. A leaderboard's releases are pruned one by one.
    """
    if not set(urls.folders(out)) & {"work", "tables"} and not urls.stat(f"{out}/leaderboard.html"):
        raise InputError(f"{out} holds no work or results of galaxy-llr. Give the --out of a run.")
    with holding(out):
        unused = list(_unused(out, networks))
        # Without its manifest, a folder that is half deleted counts as unfinished.
        for file in [] if dry_run else sorted(unused, key=lambda file: urls.name(file.url) != MANIFEST):
            urls.remove(file.url)
        for folder in {urls.parent(file.url) for file in unused if not (dry_run or urls.is_remote(out))}:
            with suppress(OSError):
                os.removedirs(folder)
        for release in _releases(out):
            unused += prune(release, networks=networks, dry_run=dry_run)
    return unused


def _unused(out: str, networks: bool) -> Iterator[urls.File]:
    kinds = {SELECT, *STEPS, "replaced", UNPACKED}.difference(() if networks else _TRAINED)
    used = set(_used(out))
    for file in urls.find(f"{glob.escape(out)}/work/**", hidden=True):
        found = _KEYED.match(file.url.removeprefix(f"{out}/work/"))
        if found and found[1] in kinds and found[2] not in used and not _is_linked(file.url, f"{out}/work"):
            yield file


def _is_linked(url: str, work: str) -> bool:
    """Say whether a link leads to a file outside ``work``, where another run may need it."""
    return not urls.is_remote(url) and not Path(url).resolve().is_relative_to(Path(work).resolve())


def _used(out: str) -> Iterator[str]:
    """Yield the keys of the folders that the latest run and the tables depend on.

    Plans are read as plain JSON, since an earlier release may have written them.
    """
    tables, latest = Folder.find(f"{out}/tables"), latest_run(out)
    wanted = {one.key for one in (tables, latest) if one}
    for manifest in urls.find(f"{glob.escape(out)}/work/{SELECT}/*/{MANIFEST}"):
        name = urls.name(url := urls.parent(manifest.url))
        try:
            plan = Folder(url).read_json("plan")
        except DamagedFileError:
            if latest and latest.plan == name:
                raise
            continue
        if plan["tasks"]["compare"][0]["key"] in wanted:
            yield from (name, urls.name(plan.get("reference_url", "")))
            # What built a reference is of no more use once that is whole.
            built = Task(key=plan["reference_key"], folder=f"{out}/reference", out=out).is_done()
            for task in chain.from_iterable(plan["tasks"].values()):
                if not built or task["dataset"] in plan["study"]["simulations"]:
                    yield task["key"]


def _releases(out: str) -> Iterator[str]:
    for reference in urls.folders(out):
        if urls.stat(f"{out}/{reference}/leaderboard.html"):
            with suppress(urls.MissingFileError):
                folder = f"{out}/{reference}/releases"
                names = [name for name in urls.folders(folder) if "work" in urls.folders(f"{folder}/{name}")]
                yield from (f"{folder}/{name}" for name in names)
