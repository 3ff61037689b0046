"""Join the scores to the catalogues, compare the datasets and write ``tables/``."""

from llrcore import columns
from llrcore.checks import recipes
from llrcore.checks.listing import selective_rejects
from llrcore.findings import blocking_codes
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter
from llrcore.rejects import REJECTS, rejects_noted
from llrcore.shards import CONTROL_SCORES, SCORES, StoredScores
from llrcore.simulations.particles.measured import measured_in, with_measured
from llrcore.stats.comparison import compare
from llrcore.stats.members import with_descriptions
from llrjobs.pipeline.losses import check_losses
from llrjobs.pipeline.plan import Advance, Plan, Task, require_networks


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, reference, simulated = plan.study, plan.saved(), plan.simulated()
    lost = (REJECTS.read(prepared.results()) for prepared in plan.tasks["prepare-simulations"])
    of_reference = [reference.rejects()] if study.observed else []
    rejects = stack([*of_reference, plan.selection_rejects(*study.simulations), *lost])
    rejects = rejects.sort_values(["dataset", "source"])
    selected = {name: int(plan.inputs[name]["files"]) for name in study.simulations}
    check_losses(rejects, selected, plan.study, plan.out)
    require_networks(simulated, reference)

    catalogs = dict.fromkeys((columns.OBSERVED, columns.TWINS), reference.catalog())
    for name in study.simulations:
        prepared = (task.results() for task in plan.tasks["prepare-simulations"] if task.dataset == name)
        catalogs[name] = with_measured(plan.catalog(name), measured_in(prepared))
    catalog = stack(table.assign(dataset=name) for name, table in catalogs.items())
    scores = reference.signed(StoredScores([*reference.held_out().folders, *simulated.folders]).scores())
    scores = scores.merge(catalog, how="left", on=["dataset", "id"], validate="many_to_one")
    if not study.analysis.second_opinion:
        scores = scores.drop(columns=list(columns.MORPHOLOGY), errors="ignore")
    control_scores = reference.signed(reference.held_out().control_scores())
    findings = [*plan.findings, *rejects_noted(rejects), *recipes.in_table(scores)]
    for name in study.simulations:
        used = scores["id"][scores["dataset"] == name]
        findings += selective_rejects(name, catalogs[name], used, study.max_reject_fraction)
    codes = {name: blocking_codes(findings, name) for name in study.simulations}
    scores[columns.BLOCKED_BY] = scores["dataset"].map(codes).astype("str")
    scores[columns.GALAXIES_CONFIRMED] = True
    scores = with_descriptions(scores, study.simulations)
    comparison = compare(
        scores,
        control_scores=control_scores,
        subsets=study.analysis.subsets,
        seed=study.seed,
        findings=findings,
        order=list(study.simulations),
    )
    for schema, table in ((SCORES, scores), (CONTROL_SCORES, control_scores), (REJECTS, rejects)):
        schema.write(writer, table, csv=True)
    writer.write_all(comparison.tables().items())
    advance(1)
