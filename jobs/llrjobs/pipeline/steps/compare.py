"""Join the scores to the catalogues, compare the datasets and write ``tables/``."""

import pandas as pd

from llrcore import columns
from llrcore.io.frames import stack
from llrcore.io.manifest import FolderWriter
from llrcore.stats.comparison import compare
from llrjobs.pipeline.networks import require_networks
from llrjobs.pipeline.plan import Plan, Task
from llrjobs.pipeline.rejects import check_losses
from llrjobs.pipeline.steps import Advance

_FIRST = ["dataset", "id", "galaxy_id", "seed", "llr", "logp_observed", "logp_sersic", *columns.MEASURED]


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    study, reference = plan.study, plan.saved()
    rejects = stack(
        [
            reference.read_table("calibration/rejects"),
            plan.selection_rejects(*study.simulations),
            *(prepared.results().read_table("rejects") for prepared in plan.tasks["prepare-simulations"]),
        ]
    ).sort_values(["dataset", "source"])
    selected = {name: int(plan.inputs[name]["files"]) for name in study.simulations}
    check_losses(rejects, selected, limit=study.max_reject_fraction, out=plan.out)

    catalogs = dict.fromkeys((columns.OBSERVED, columns.TWINS), reference.read_table("catalog"))
    catalogs |= {name: plan.catalog(name) for name in study.simulations}
    catalog = stack(table.assign(dataset=name) for name, table in catalogs.items())
    parts = plan.scored()
    simulated = [part for part in parts if not part.url.startswith(f"{reference.url}/scores/")]
    require_networks(simulated, parts[0].read_json("networks"))

    def gathered(name: str) -> pd.DataFrame:
        return stack(part.read_table(name) for part in parts).sort_values(
            ["dataset", "id", "seed"], ignore_index=True
        )

    scores = gathered("scores").merge(catalog, how="left", on=["dataset", "id"], validate="many_to_one")
    if not study.analysis.second_opinion:
        scores = scores.drop(columns=list(columns.MORPHOLOGY), errors="ignore")
    scores = scores[[*_FIRST, *scores.columns.drop(_FIRST)]]
    control_scores = gathered("control_scores")
    comparison = compare(
        scores, control_scores=control_scores, subsets=study.analysis.subsets, seed=study.seed
    )
    tables = {"scores": scores, "control_scores": control_scores, "rejects": rejects, **comparison.tables()}
    for name, table in tables.items():
        writer.write_table(name, table, csv=True)
    advance(1)
