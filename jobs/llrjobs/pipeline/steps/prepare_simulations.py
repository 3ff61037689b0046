"""Observe a shard of one simulation as the held-out galaxies were observed."""

from collections.abc import Iterator

from llrcore.io.manifest import FolderWriter
from llrcore.rejects import REJECTS, Rejects
from llrcore.scoring import prepare_galaxies
from llrcore.simulations.sources import SimulatedGalaxy
from llrjobs.pipeline.plan import Advance, Plan, Task


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    def galaxies() -> Iterator[SimulatedGalaxy]:
        for galaxy in plan.records(task, SimulatedGalaxy):
            yield galaxy
            advance(1)

    study, rejects = plan.study, Rejects(task.dataset)
    source = study.simulations[task.dataset].source(plan.method.survey)
    pixeliser = plan.method.pixeliser(study.seed, morphology=study.analysis.second_opinion)
    prepare_galaxies(source, galaxies(), plan.reference, pixeliser, rejects).write(writer, "scored")
    REJECTS.write(writer, rejects.table())
