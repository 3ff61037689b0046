"""Draw the figures and write the page, from ``tables/`` and the stored likelihood maps.

A report also stores a `Record`, from which ``llr report`` can draw it again without the study or its plan.
"""

from llrcore.io.manifest import FolderWriter
from llrcore.report.build import build_report
from llrcore.report.inputs import Results
from llrjobs.pipeline.finished import COPIES, RECORD, Record, Stored, results_of, with_maps
from llrjobs.pipeline.plan import Advance, Plan, Task
from llrjobs.pipeline.versions import package_versions


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    reference, scored = plan.saved(), plan.tasks["score"]
    provenance = reference.provenance()
    record = Record(
        name=plan.study.name,
        analysis=plan.study.analysis,
        seed=plan.study.seed,
        provenance={
            "study": plan.study.model_dump(mode="json", exclude_none=True),
            "packages": package_versions(),
            "inputs": provenance["inputs"] | plan.inputs,
            "reference": provenance,
        },
        reference=Stored.under(plan.out, reference.url, reference.key),
        shards={
            name: [Stored.under(plan.out, one.folder, one.key) for one in scored if one.dataset == name]
            for name in plan.study.simulations
        },
    )
    results = results_of(record, plan.tasks["compare"][0].results())
    writer.write_all(build_report(with_maps(results, reference, plan.simulated().folders)))
    writer.write_json(RECORD, record.model_dump(mode="json"))
    advance(1)


def report_table(writer: FolderWriter, results: Results) -> None:
    """Write the report of a table of scores, with a copy of that table."""
    writer.write_all(build_report(results))
    described = {name: getattr(results, name) for name in ("name", "analysis", "seed", "provenance")}
    writer.write_json(RECORD, Record(**described).model_dump(mode="json"))
    for name, path in COPIES.items():
        if (table := getattr(results, name)) is not None:
            writer.write_table(path, table)
