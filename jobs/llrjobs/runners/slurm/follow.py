"""Waiting for a run's jobs. Their logs say how they ended, since a cluster may keep no accounts."""

import time
from collections import Counter
from collections.abc import Callable, Mapping

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from llrcore.errors import InputError, LlrError, TemporaryError
from llrjobs.pipeline.plan import Plan
from llrjobs.runners.shares import shares
from llrjobs.runners.slurm.commands import EXIT_LINE, Queued
from llrjobs.runners.slurm.submit import log_folder, queued

_LONGEST_PAUSE_SECONDS = 30
_patiently = retry(
    retry=retry_if_exception_type(TemporaryError),
    wait=wait_fixed(10),
    stop=stop_after_delay(600),
    reraise=True,
)


def follow(plan: Plan, arrays: Mapping[str, str], say: Callable[[str], None]) -> None:
    """Return when the jobs have succeeded, saying a line whenever the queue changes.

    Raises
    ------
    InputError
        If a step found bad input.
    LlrError
        If one failed otherwise, or was cancelled.
    """
    said, pause = "", 1
    while jobs := _patiently(queued)(plan.out):
        if (line := _describe(jobs)) != said:
            say(said := line)
            pause = 1
        time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
    if shares(plan, "report", most=1):
        raise _failure(plan, arrays)


def _describe(jobs: list[tuple[str, Queued]]) -> str:
    counts = Counter(
        (step, f"waiting ({job.reason})" if job.state == "PENDING" else "running")
        for step, job in jobs
        if job.reason != "Dependency"
    )
    parts = (f"{step} × {count} {state}" for (step, state), count in sorted(counts.items()))
    return "; ".join([f"{len(jobs)} jobs left", *parts])


def _failure(plan: Plan, arrays: Mapping[str, str]) -> LlrError:
    logs, reasons, codes = log_folder(plan.out), {}, set()
    for step, array in arrays.items():
        for log in sorted(logs.glob(f"{step}-{array}_*.log")):
            lines = log.read_text(errors="replace").splitlines()
            code = next((line.removeprefix(EXIT_LINE) for line in lines[::-1] if EXIT_LINE in line), None)
            if code != "0":
                codes.add(code)
                words = next((line for line in lines[::-1] if EXIT_LINE not in line), f"exit code {code}")
                reasons[step] = f"\n  {step}: {words} ({log.name})"
    told = "".join(reasons.values()) or " A job was cancelled, or could not start."
    return (InputError if str(InputError.exit_code) in codes else LlrError)(
        f"The run did not finish. Submitting it again keeps the finished work. The logs are in {logs}.{told}"
    )
