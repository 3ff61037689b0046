"""Turning a plan into job arrays that follow the graph."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.lock import BusyError
from llrcore.io.manifest import digest
from llrjobs.pipeline.graph import SELECT, STEPS
from llrjobs.pipeline.plan import Plan
from llrjobs.runners.shares import shares
from llrjobs.runners.slurm.apptainer import exec_command
from llrjobs.runners.slurm.commands import Queued, sbatch, scancel, squeue

_CPU_JOB = "--cpus-per-task=1 --mem=4G --time=4:00:00"
_FULL_JOB = "--cpus-per-task=4 --mem=24G --time=24:00:00"
_FINISH = "finish"


@dataclass(frozen=True, kw_only=True)
class Resources:
    """``options`` go to every sbatch, and ``gpu_options`` after them for networks of size ``full``."""

    options: Sequence[str]
    gpu_options: Sequence[str]
    gpus: int
    array_size: int
    image: str | None


def job_name(step: str, out: str) -> str:
    return f"llr-{step}-{digest(out)[:8]}"


def queued(out: str) -> list[tuple[str, Queued]]:
    """Return the unfinished jobs of an ``out``, each after its step."""
    steps = {job_name(step, out): step for step in (*STEPS, _FINISH)}
    return [(steps[job.name], job) for job in squeue(steps)]


def require_idle(out: str) -> None:
    if arrays := sorted({job.array for _, job in queued(out)}, key=int):
        raise BusyError(
            f"{out} still has jobs in the queue. Wait for them, or run `scancel {' '.join(arrays)}`."
        )


def log_folder(out: str) -> Path:
    return Path("llr-logs").absolute() if urls.is_remote(out) else Path(out, "work", "logs")


def submit(plan: Plan, resources: Resources) -> dict[str, str]:
    """Submit the unfinished tasks, and return the ID of each step's array. A failure leaves none queued."""
    arrays: dict[str, str] = {}
    jobs = _Jobs(plan, resources)
    after: dict[str, set[str]] = {SELECT: set()}
    try:
        for name, step in STEPS.items():
            after[name] = set().union(*(after[need] for need in step.needs))
            if tasks := [f"--task={one}" for one in shares(plan, name, most=resources.array_size)]:
                arrays[name] = jobs.add(name, f"--plan={plan.url}", tasks, "afterok", after[name])
                after[name] = {arrays[name]}
        if arrays and os.environ.get("LLR_PUSHGATEWAY"):
            for status, condition in (("Succeeded", "afterok"), ("Failed", "afternotok")):
                jobs.add(_FINISH, f"--out={plan.out}", [f"--status={status}"], condition, after["report"])
    except BaseException:
        if jobs.submitted:
            scancel(reversed(jobs.submitted))
        raise
    return arrays


class _Jobs:
    def __init__(self, plan: Plan, resources: Resources) -> None:
        self._plan, self._resources, self._logs = plan, resources, log_folder(plan.out)
        self._apptainer = exec_command(resources.image, plan) if resources.image else []
        self.submitted: list[str] = []
        if "\\" in str(self._logs):
            raise InputError(f"Slurm cannot write logs to {self._logs}. Choose a name without a backslash.")
        self._logs.mkdir(parents=True, exist_ok=True)

    def add(self, step: str, location: str, arguments: list[str], condition: str, after: set[str]) -> str:
        full, resources = step in STEPS and self._plan.takes_whole_node(step), self._resources
        gpus = resources.gpus if full else 0
        llr = [os.path.abspath(sys.argv[0])]
        if resources.image:
            llr = [*self._apptainer, *(["--nv"] if gpus else []), resources.image, "llr"]
        options = [
            *resources.options,
            *(resources.gpu_options if full else ()),
            *([f"--dependency={condition}:{':'.join(sorted(after))}"] if after else ()),
            f"--job-name={job_name(step, self._plan.out)}",
            f"--output={str(self._logs).replace('%', '%%')}/{step}-%A_%a.log",
        ]
        defaults = (_FULL_JOB if full else _CPU_JOB) + (f" --gres=gpu:{gpus}" if gpus else "")
        command = ["env", f"LLR_GPUS={gpus}", *llr, "step", step, location]
        try:
            self.submitted.append(sbatch(command, arguments, defaults=defaults, options=options))
        except InputError as error:
            remedy = "--gpu-partition, --gpus or --gpu-sbatch" if full else "--partition or --sbatch"
            raise InputError(f"Slurm refused the step {step}. Change {remedy}.\n{error}") from None
        return self.submitted[-1]
