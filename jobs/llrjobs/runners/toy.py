"""Writing the toy universe, for ``llr demo`` and ``llr smoke``."""

from concurrent.futures import as_completed
from importlib.metadata import version

import yaml
from rich.console import Console

from llrcore.io.manifest import digest
from llrcore.io.outputs import OutputWriter
from llrcore.toy import universe
from llrjobs.pipeline.plan import Task
from llrjobs.runners.workers import pool
from llrjobs.telemetry.progress import Display


def write_toy_universe(
    folder: str,
    *,
    seed: int,
    observed: int,
    simulated: int,
    workers: int,
    steps: int | None = None,
    console: Console | None = None,
) -> str:
    """Write the files that are not there yet, and return the location of their study."""
    parts = dict.fromkeys(universe.SIMULATIONS, simulated) | dict.fromkeys(range(universe.NIGHTS), observed)
    galaxies = {
        part: len(range(part, count, universe.NIGHTS)) if isinstance(part, int) else count
        for part, count in parts.items()
    }
    with pool(workers) as executor, Display(console or Console(quiet=True)) as display:
        counter = display.counter("toy universe", sum(galaxies.values()), "galaxies")
        writing = {
            executor.submit(_write_part, folder, seed, part, count): part for part, count in parts.items()
        }
        for written in as_completed(writing):
            written.result()
            counter.advance(galaxies[writing[written]])
    study = universe.study(seed) | ({"training": {"steps": steps}} if steps else {})
    writer = OutputWriter(folder, digest(study), "manifests/study.json", out=folder)
    writer.write("study.yaml", yaml.safe_dump(study, sort_keys=False).encode())
    writer.finish()
    return f"{folder}/study.yaml"


def _write_part(folder: str, seed: int, part: str | int, count: int) -> None:
    """Write one simulation, by name, or one night of the survey, by number."""
    key = digest(version("galaxy-llr"), universe.study(seed), count)
    task = Task(key=key, folder=folder, manifest=f"manifests/{part}.json")
    if task.is_done():
        return
    writer = task.writer()
    if isinstance(part, int):
        writer.write_all(universe.night_files(seed, part, count))
    else:
        writer.write_all(universe.simulation_files(seed, part, count))
    writer.finish()
