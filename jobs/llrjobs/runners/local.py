"""The local runner: follows the graph with a pool of processes, and shows progress."""

import os
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import cache, partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

from llrcore.errors import DamagedFileError, StoppedError
from llrcore.io.lock import holding
from llrjobs.pipeline.execute import execute
from llrjobs.pipeline.graph import SELECT, STEPS
from llrjobs.pipeline.plan import Plan
from llrjobs.runners.workers import SPAWN, pool, report
from llrjobs.telemetry.logs import log

_load_plan = cache(Plan.load)


def run_mending(plan: Plan, replan: Callable[[], Plan], *, workers: int, console: Console) -> Plan:
    """Run a plan, and a new one whenever a task finds a damaged file that it can rebuild. Return the last."""
    found = set()
    while True:
        try:
            run_plan(plan, workers=workers, console=console)
            return plan
        except DamagedFileError as error:
            if error.url in found or not error.url.startswith(f"{plan.out}/"):
                raise
            found.add(error.url)
            log.warning("%s Rebuilding it.", error.finding)
            plan = replan()


def run_plan(plan: Plan, *, workers: int, console: Console) -> None:
    """Run every unfinished task. Networks of size ``full`` take the whole node, one task at a time."""
    reports = SPAWN.SimpleQueue()
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with (
        holding(plan.out),
        Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bars,
        pool(workers, progress=reports) as cores,
        pool(1, progress=reports) as node,
    ):
        plan.claim()
        finished, bar, started = {SELECT}, {}, {}
        running: dict[str, list[Future[None]]] = {}
        while len(finished) <= len(STEPS):
            for name, step in STEPS.items():
                tasks = plan.tasks[name]
                if name not in started and finished.issuperset(step.needs):
                    started[name] = time.monotonic()
                    todo = [index for index, task in enumerate(tasks) if not task.is_done()]
                    work = sum(tasks[index].work for index in todo)
                    bar[name] = bars.add_task(name, total=work, visible=bool(todo))
                    executor = node if plan.takes_whole_node(name) else cores
                    running[name] = [executor.submit(_run_task, plan.url, name, index) for index in todo]
                if name in running and sum(map(_succeeded, running[name])) == len(running[name]):
                    ran = len(running.pop(name))
                    finished.add(name)
                    bars.update(bar[name], visible=False)
                    if tasks:
                        outcome = f"ran {ran} of {len(tasks)} tasks, {time.monotonic() - started[name]:.0f} s"
                        console.print(f"{name:<20} {outcome if ran else 'already done'}")
            unfinished = [future for futures in running.values() for future in futures if not future.done()]
            wait(unfinished, timeout=0.2, return_when=FIRST_COMPLETED)
            while not reports.empty():
                name, amount = reports.get()
                bars.advance(bar[name], amount)


def _run_task(plan_url: str, step: str, index: int) -> None:
    """Run one task in a worker."""
    try:
        execute(_load_plan(plan_url), step, index, partial(report, step))
    except StoppedError as error:
        os._exit(error.exit_code)  # or it would take the next task


def _succeeded(future: Future[None]) -> bool:
    """Say whether a task has finished, and raise its error if it failed."""
    if finished := future.done():
        future.result()
    return finished
