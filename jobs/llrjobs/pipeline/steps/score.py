"""Score one prepared shard with every pair of networks."""

from llrcore.columns import OBSERVED
from llrcore.io.manifest import FolderWriter
from llrcore.scoring import score
from llrcore.shards import PreparedShard
from llrjobs.pipeline.plan import Advance, Plan, Task, open_results


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    prepared = PreparedShard.read(open_results(task.prepared), "scored")
    if task.dataset == OBSERVED:
        repeats = plan.reference.repeats()
        prepared.rows = [row for row in prepared.rows if row["id"] not in repeats]
    score(prepared, plan.reference).write(writer)
    advance(task.work)
