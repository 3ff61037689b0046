"""Gather what the observed galaxies teach the other steps: who is in which set, the noise and the seeing."""

from llrcore.checks.twins import unlike_parents
from llrcore.columns import OBSERVED
from llrcore.findings import require_none_blocking
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter
from llrcore.observe.calibration import PARENTS, with_validation, without_repeats
from llrcore.observe.conditions import CONDITIONS
from llrcore.reference import write_calibration
from llrcore.rejects import REJECTS
from llrjobs.pipeline.losses import check_losses, stopped
from llrjobs.pipeline.plan import Advance, Plan, Task

_FEWEST = {"train": 10, "test": 3}


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    parts = [prepared.results() for prepared in plan.tasks["prepare-observed"]]
    measured = stack(map(PARENTS.read, parts)).sort_values("id")
    parents, repeats = without_repeats(measured)
    lost = map(REJECTS.read, [*parts, *plan.reference.parts("sky").values()])
    rejects = stack([plan.selection_rejects(OBSERVED), *lost, repeats])
    selected = {OBSERVED: int(plan.inputs[OBSERVED]["files"])}
    check_losses(rejects, selected, plan.study, plan.out)
    for split, fewest in _FEWEST.items():
        if (count := int((parents["split"] == split).sum())) < fewest:
            problem = f"Only {count} usable observed galaxies fall in the {split} set; it needs {fewest}."
            raise stopped(problem, rejects, OBSERVED, plan.out)
    for number, rows in parents.groupby("entry"):
        require_none_blocking(unlike_parents(rows, plan.study.observed[number].catalog_name))
    write_calibration(
        writer,
        parents=with_validation(parents),
        repeats=measured["id"].drop(parents.index),
        conditions=stack(map(CONDITIONS.read, parts)),
        rejects=rejects,
    )
    advance(1)
