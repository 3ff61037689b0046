"""Observe a shard of one simulation as the held-out galaxies were observed."""

from llrcore.io.manifest import FolderWriter
from llrcore.rejects import REJECTS, Rejects
from llrcore.scoring import Intake
from llrcore.simulations.sources import SimulatedGalaxy
from llrjobs.pipeline.plan import Advance, Plan, Task


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, parts = plan.study, plan.study.simulations[task.dataset].parts
    sources = {snapshot: part.source(plan.method.survey) for snapshot, part in parts.items()}
    pixeliser = plan.method.pixeliser(study.seed, morphology=study.analysis.second_opinion)
    intake = Intake(plan.reference, pixeliser, Rejects(task.dataset))
    for galaxy in plan.records(task, SimulatedGalaxy):
        intake.add(sources[galaxy.snapshot], galaxy)
        advance(1)
    intake.shard.write(writer, "scored")
    REJECTS.write(writer, intake.rejects.table())
