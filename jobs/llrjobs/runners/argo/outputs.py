"""Handing values from a pod to its workflow."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.plan import Plan, Task

_READERS = 8


def write_outputs(folder: Path, values: Mapping[str, object]) -> None:
    """Write a file for each output parameter: text as it is, and anything else as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        (folder / name).write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")


def plan_outputs(plan: Plan, *, pods: int) -> dict[str, object]:
    """Return the plan's location, and for each step the tasks of each pod, as ``7`` or ``7-12``.

    A step gets at most ``pods`` pods however many tasks are left, because Argo keeps the state of every pod
    in one object of bounded size. Each network has a pod of its own.

    A step that runs networks has a second list, ``<step>-full``, for the pods that take a whole node. At
    most one of its two lists has tasks.
    """
    outputs: dict[str, object] = {"plan": plan.url}
    for name, step in STEPS.items():
        tasks = plan.tasks[name]
        with ThreadPoolExecutor(_READERS) as readers:
            left = [index for index, done in enumerate(readers.map(Task.is_done, tasks)) if not done]
        todo = _ranges(left, len(left) if name == "train" else min(pods, len(left)))
        outputs[name] = [] if plan.takes_whole_node(name) else todo
        if step.networks:
            outputs[f"{name}-full"] = todo if plan.takes_whole_node(name) else []
    return outputs


def _ranges(numbers: list[int], count: int) -> list[str]:
    """Split rising numbers evenly into ranges. A range may span others, which its pod will find done."""
    parts = (numbers[len(numbers) * n // count : len(numbers) * (n + 1) // count] for n in range(count))
    return [f"{part[0]}-{part[-1]}" if part[1:] else str(part[0]) for part in parts]
