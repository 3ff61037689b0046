"""Observe a shard of one simulation as the held-out galaxies were observed."""

from itertools import groupby

from llrcore.io.manifest import FolderWriter
from llrcore.rejects import REJECTS, Rejects
from llrcore.scoring import Intake
from llrcore.simulations.particles.measured import MEASURED
from llrcore.simulations.sources import SimulatedGalaxy
from llrjobs.pipeline.plan import Advance, Plan, Task


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, parts = plan.study, plan.study.simulations[task.dataset].parts
    pixeliser = plan.method.pixeliser(study.seed, morphology=study.analysis.second_opinion)
    intake, measured = Intake(plan.reference, pixeliser, Rejects(task.dataset)), []
    for snapshot, galaxies in groupby(plan.records(task, SimulatedGalaxy), lambda one: one.snapshot):
        source = parts[snapshot].source(plan.method.survey, study.seed)
        for galaxy in galaxies:
            intake.add(source, galaxy)
            if cells := source.measured(galaxy.unpooled):
                measured.append({"id": galaxy.id, **cells})
            advance(1)
    intake.shard.write(writer, "scored")
    REJECTS.write(writer, intake.rejects.table())
    if measured:
        MEASURED.write(writer, measured)
