"""Observe a shard of one simulation as the held-out galaxies were observed."""

from llrcore.io.manifest import FolderWriter
from llrcore.observe.conditions import donors_from
from llrcore.observe.prepare import Preparation
from llrcore.observe.simulated import simulated_samples
from llrcore.simulations import read_simulated
from llrjobs.pipeline.plan import Plan, Task
from llrjobs.pipeline.rejects import Rejects
from llrjobs.pipeline.shards import REPEAT, ShardWriter
from llrjobs.pipeline.steps import Advance


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, method = plan.study, plan.method
    preparation = Preparation(
        survey=method.survey,
        recipe=method.pixel_recipe,
        sky=plan.sky_library,
        seed=study.seed,
        morphology=study.analysis.second_opinion,
    )
    donors = donors_from(plan.calibration().read_table("conditions"))
    shard, rejects = ShardWriter(), Rejects(task.dataset)
    for row in plan.files(task).itertuples():
        with rejects.catching(row.source):
            simulated = read_simulated(row.source, study.simulations[task.dataset], method.survey, row.id)
            samples = simulated_samples(preparation, row.id, simulated, donors, repeat=row.repeated)
            for role, sample in zip(("", REPEAT), samples, strict=False):
                shard.add(sample, dataset=task.dataset, image_id=row.id, galaxy_id=row.galaxy_id, role=role)
        advance(1)
    shard.write(writer, "scored")
    writer.write_table("rejects", rejects.table())
