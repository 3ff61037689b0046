"""Running one task of a plan: the same code in a local worker and behind ``llr step``."""

import time
from contextlib import suppress
from importlib import import_module
from itertools import chain

from llrcore.errors import DamagedFileError, InputError, LlrError
from llrcore.io import urls, versions
from llrcore.io.manifest import MANIFEST
from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.plan import Advance, Plan
from llrjobs.pipeline.tensorflow_setup import check_promised_gpus, load_tensorflow
from llrjobs.telemetry.logs import event, without_secrets
from llrjobs.telemetry.metrics import task_finished


def execute(plan: Plan, step: str, index: int, advance: Advance) -> None:
    """Run a task unless its results are stored already, and mark them as whole.

    The message of an `InputError` is also left at `Plan.failure_url`, for a schedule to find. If it meets a
    damaged file, the task that wrote that file is marked as unfinished, for the next run to do again.
    """
    task, where = plan.tasks[step][index], {"output": plan.out, "step": step, "task": index}
    if task.is_done(warn=True):
        event("Task already done", **where)
        advance(task.work)
        return
    plan.require_latest()
    event("Task started", **where)
    started = time.monotonic()
    if STEPS[step].networks:
        load_tensorflow(whole_node=plan.takes_whole_node(step))
    if plan.takes_whole_node(step):
        check_promised_gpus()
    writer = task.writer()
    try:
        with versions.expecting(plan.ledger if task.dataset and not task.prepared else {}):
            import_module(f"llrjobs.pipeline.steps.{step.replace('-', '_')}").run(plan, task, writer, advance)
        if task.out:
            plan.require_latest()
        writer.finish()
    except DamagedFileError as error:
        _mark_unfinished(plan, error.url)
        raise
    except InputError as error:
        with suppress(LlrError):
            urls.write(plan.failure_url, without_secrets(str(error)).encode(errors="replace"))
        raise
    seconds = time.monotonic() - started
    event("Task finished", **where, seconds=round(seconds, 1))
    task_finished(plan.out, step, index, seconds=seconds, images=task.work if task.dataset else 0)


def _mark_unfinished(plan: Plan, damaged_url: str) -> None:
    for task in chain.from_iterable(plan.tasks.values()):
        if not task.out and damaged_url.startswith(f"{task.folder}/"):
            urls.remove(f"{task.folder}/{MANIFEST}")
