"""Segment a shard of the fields, once each, into a part of the sky library."""

from llrcore.columns import SKY
from llrcore.io.manifest import FolderWriter
from llrcore.observe.sky import cut_patches, write_patches
from llrcore.seeds import generator
from llrcore.surveys.identifiers import file_stem
from llrjobs.pipeline.inputs.reading import declared_psf, sky_entry, sky_with_layout
from llrjobs.pipeline.plan import Plan, Task
from llrjobs.pipeline.rejects import Rejects
from llrjobs.pipeline.steps import Advance


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, rejects, fields = plan.study, Rejects(SKY), []
    for row in plan.files(task).itertuples():
        with rejects.catching(row.source):
            field, layout = sky_with_layout(row, study)
            # Only the paper's recipe blurs with the field's PSF.
            needs_psf = study.recipe == "paper" and field.psfield is None
            patches = cut_patches(
                field,
                declared_psf(row, sky_entry(row, study), study) if needs_psf else None,
                source=row.source,
                most=row.patches,
                rng=generator(study.seed, SKY, file_stem(row.file)),
                layout=layout,
                max_source_fraction=study.survey.max_source_fraction,
            )
            fields.append(patches)
        advance(1)
    write_patches(writer, fields)
    writer.write_table("rejects", rejects.table())
