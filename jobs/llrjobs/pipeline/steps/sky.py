"""Segment a shard of the fields, once each, into a part of the sky library."""

from llrcore.columns import SKY
from llrcore.io.manifest import FolderWriter
from llrcore.observe.field_sky import patches_of
from llrcore.observe.sky import write_patches
from llrcore.rejects import REJECTS, Rejects
from llrcore.surveys.records import SkyField
from llrjobs.pipeline.plan import Advance, Plan, Task


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    reader, rejects, patches = plan.study.reader(sky=True), Rejects(SKY), []
    for field in plan.records(task, SkyField):
        with rejects.catching(field.source):
            patches.append(patches_of(field, reader, plan.method.recipe, plan.method.seed))
        advance(1)
    write_patches(writer, patches)
    REJECTS.write(writer, rejects.table())
