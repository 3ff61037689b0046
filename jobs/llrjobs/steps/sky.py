"""Segment a shard of the fields, once each, into a part of the sky library."""

from llrcore.mock.sky import cut_patches, write_patches
from llrcore.seeds import generator
from llrcore.store.manifest import FolderWriter
from llrcore.survey.observations import read_observation
from llrcore.survey.psf import read_psf
from llrjobs.plan import Plan, Task
from llrjobs.rejects import Rejects
from llrjobs.steps import Advance
from llrjobs.study import SKY


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, rejects, fields = plan.study, Rejects(SKY), []
    for row in plan.files(task).itertuples():
        entry = study.sky[row.entry]
        with rejects.catching(row.source):
            field = read_observation(row.source, entry, study.survey)
            # Only the paper's recipe blurs with the field's PSF.
            needs_psf = study.recipe == "paper" and field.psfield is None
            psf = read_psf(entry, study.survey, row.id) if needs_psf else None
            rng = generator(study.seed, SKY, row.id)
            fields.append(cut_patches(field, psf, source=row.source, most=row.patches, rng=rng))
        advance(1)
    write_patches(writer, fields)
    writer.write_table("rejects", rejects.table())
