"""Sharing a step's unfinished tasks among a scheduler's pods or jobs."""

from concurrent.futures import ThreadPoolExecutor

from llrjobs.pipeline.plan import Plan, Task

_READERS = 8


def shares(plan: Plan, step: str, *, most: int) -> list[str]:
    """Split them evenly into at most some ranges, as ``7`` or ``7-12``. Each network is a share of its own.

    A range may span finished tasks, which `llr step` skips.
    """
    with ThreadPoolExecutor(_READERS) as readers:
        left = [index for index, done in enumerate(readers.map(Task.is_done, plan.tasks[step])) if not done]
    count = len(left) if step == "train" else min(most, len(left))
    parts = (left[len(left) * n // count : len(left) * (n + 1) // count] for n in range(count))
    return [f"{part[0]}-{part[-1]}" if part[1:] else str(part[0]) for part in parts]
