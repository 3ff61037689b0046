"""The local runner: follows the graph with a crew of processes, and shows progress."""

import os
import time
from collections import deque
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import FIRST_COMPLETED, wait
from contextvars import Context, copy_context
from functools import lru_cache

from rich.console import Console

from llrcore.errors import DamagedFileError, StoppedError
from llrcore.io.lock import holding
from llrjobs.pipeline.execute import execute
from llrjobs.pipeline.graph import SELECT, STEPS
from llrjobs.pipeline.plan import Plan
from llrjobs.pipeline.tensorflow_setup import load_tensorflow
from llrjobs.runners.workers import Crew, Worker, end, load_runner, report
from llrjobs.telemetry.logs import log
from llrjobs.telemetry.progress import Counter, Display

_BEFORE_NETWORKS = ("calibrate", "prepare-simulations")
"""While one of these steps runs, the first worker imports TensorFlow."""
_load_plan = lru_cache(maxsize=2)(Plan.load)


def run_mending(plan: Plan, replan: Callable[[], Plan], *, crew: Crew, console: Console) -> Plan:
    """Run a plan, and a new one whenever a task finds a damaged file that it can rebuild. Return the last."""
    found = set()
    while error := run_plans({"": plan}, crew=crew, console=console).get(""):
        if not isinstance(error, DamagedFileError):
            raise error
        if error.url in found or not error.url.startswith(f"{plan.out}/"):
            raise error
        found.add(error.url)
        log.warning("%s Rebuilding it.", error.finding)
        end(crew.all)  # they may remember what is about to be rebuilt
        plan = replan()
    return plan


def run_plans(plans: Mapping[str, Plan], *, crew: Crew, console: Console) -> dict[str, Exception]:
    """Run every unfinished task of some plans, by name, and return the errors of those that failed.

    A plan starts when those before it leave a worker idle, and its failure stops no other.
    """
    waiting, errors = deque(plans), dict[str, Exception]()
    runs: dict[str, tuple[Context, Generator[None, None, None]]] = {}

    def advance(name: str) -> None:
        context, run = runs[name]
        try:
            context.run(next, run)
        except StopIteration:
            del runs[name]
        except Exception as error:  # noqa: BLE001 - the caller is given it
            errors[name] = error
            del runs[name]

    with Display(console) as display:
        try:
            while waiting or runs:
                for name in list(runs):
                    advance(name)
                while waiting and len(runs) < len(crew.cores) and not all(one.task for one in crew.cores):
                    # The folders that are held are a context's, and runs end in any order.
                    name = waiting.popleft()
                    runs[name] = copy_context(), _Run(name, plans[name], crew, display).follow()
                    advance(name)
                wait([one.task for one in crew.all if one.task], timeout=0.2, return_when=FIRST_COMPLETED)
        finally:
            for context, run in runs.values():
                context.run(run.close)
    return errors


class _Run:
    """One plan on its way through the graph. Networks of size ``full`` take the whole node, one at a time."""

    def __init__(self, name: str, plan: Plan, crew: Crew, display: Display) -> None:
        self._name, self._plan, self._crew, self._display = name, plan, crew, display
        self._prefix = f"{name}: " if name else ""
        self._finished = {SELECT}
        self._started: dict[str, tuple[float, int, Counter]] = {}
        self._waiting: dict[str, deque[int]] = {}
        self._working: dict[Worker, str] = {}

    def follow(self) -> Generator[None, None, None]:
        """Do what can be done now, and yield, until every step has finished. Closing it ends its workers."""
        if self._name:
            self._display.console.print(f"Scoring {self._name}")
        with holding(self._plan.out):
            self._plan.claim()
            try:
                while True:
                    self._collect()
                    for step in STEPS:
                        self._advance(step)
                    if self._finished.issuperset(STEPS):
                        return
                    yield
            finally:
                end(self._working)
                for step in self._waiting:
                    self._started[step][2].close()

    def _collect(self) -> None:
        for worker, step in list(self._working.items()):
            done = worker.task and worker.task.done()
            self._started[step][2].advance(worker.progress())
            if done:
                worker.collect()
                del self._working[worker]

    def _advance(self, step: str) -> None:
        tasks = self._plan.tasks[step]
        if step not in self._started and self._finished.issuperset(STEPS[step].needs):
            self._start(step)
        if step not in self._waiting:
            return
        for worker in self._workers(step):
            if self._waiting[step] and not worker.task:
                self._working[worker] = step
                self._load(worker, networks=STEPS[step].networks)
                worker.begin(_run_task, self._plan.url, step, self._waiting[step].popleft())
        if not self._waiting[step] and step not in self._working.values():
            del self._waiting[step]
            self._finished.add(step)
            started, ran, counter = self._started[step]
            counter.close()
            if tasks:
                outcome = f"ran {ran} of {len(tasks)} tasks, {time.monotonic() - started:.0f} s"
                self._display.console.print(f"{self._prefix}{step:<20} {outcome if ran else 'already done'}")

    def _start(self, step: str) -> None:
        started, tasks = time.monotonic(), self._plan.tasks[step]
        todo = deque(index for index, task in enumerate(tasks) if not task.is_done())
        work = sum(tasks[index].work for index in todo)
        counter = self._display.counter(self._prefix + step, work, STEPS[step].unit)
        self._started[step], self._waiting[step] = (started, len(todo), counter), todo
        if todo and step in _BEFORE_NETWORKS and not (first := self._workers("score")[0]).task:
            self._load(first, networks=True)

    def _workers(self, step: str) -> list[Worker]:
        """Return those that can run a step, with the best first."""
        if self._plan.takes_whole_node(step):
            return [self._crew.node]
        return self._crew.cores[::-1] if step in _BEFORE_NETWORKS else self._crew.cores

    def _load(self, worker: Worker, *, networks: bool) -> None:
        load_runner(worker)
        if networks:
            worker.load(_load_tensorflow, worker is self._crew.node)


def _load_tensorflow(whole_node: bool) -> None:
    load_tensorflow(whole_node=whole_node)


def _run_task(plan_url: str, step: str, index: int) -> None:
    """Run one task in a worker."""
    try:
        execute(_load_plan(plan_url), step, index, report)
    except StoppedError as error:
        os._exit(error.exit_code)  # or it would take the next task
