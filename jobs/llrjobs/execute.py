"""Running one task of a plan: the same code in a local worker and behind ``llr step``."""

from importlib import import_module

from llrcore.store.manifest import FolderWriter
from llrjobs.graph import STEPS
from llrjobs.plan import Plan
from llrjobs.steps import Advance
from llrjobs.workers import load_tensorflow


def execute(plan: Plan, step: str, index: int, advance: Advance) -> None:
    """Run a task unless its results are stored already, and mark them as whole."""
    task = plan.tasks[step][index]
    if task.is_done():
        advance(task.work)
        return
    if STEPS[step].tensorflow:
        load_tensorflow(whole_node=plan.takes_whole_node(step))
    writer = FolderWriter(task.folder, task.key, task.manifest)
    import_module(f"llrjobs.steps.{step.replace('-', '_')}").run(plan, task, writer, advance)
    writer.finish()
