"""Draw the figures and write the page, from ``tables/`` and the stored likelihood maps."""

from dataclasses import fields

from llrcore.io.manifest import FolderWriter
from llrcore.rejects import REJECTS
from llrcore.report.build import build_report
from llrcore.report.inputs import Results
from llrcore.shards import CONTROL_SCORES, SCORES, StoredScores
from llrcore.stats.comparison import Comparison
from llrjobs.pipeline.plan import Advance, Plan, Task
from llrjobs.pipeline.versions import package_versions


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    tables, reference = plan.tasks["compare"][0].results(), plan.saved()
    stored = StoredScores([*reference.held_out().folders, *plan.simulated().folders])
    provenance = reference.provenance()
    results = Results(
        name=plan.study.name,
        scores=SCORES.read(tables),
        comparison=Comparison(**{field.name: tables.read_table(field.name) for field in fields(Comparison)}),
        analysis=plan.study.analysis,
        seed=plan.study.seed,
        control_scores=CONTROL_SCORES.read(tables),
        profiles=stored.profiles(),
        load_maps=stored.some_maps,
        history=reference.history(),
        rejects=REJECTS.read(tables),
        provenance={
            "study": plan.study.model_dump(mode="json", exclude_none=True),
            "packages": package_versions(),
            "inputs": provenance["inputs"] | plan.inputs,
            "reference": provenance,
        },
    )
    writer.write_all(build_report(results))
    advance(1)
