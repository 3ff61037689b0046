"""Handing values from a pod to its workflow."""

import json
from collections.abc import Mapping
from pathlib import Path

from llrjobs.graph import STEPS
from llrjobs.plan import Plan


def write_outputs(folder: Path, values: Mapping[str, object]) -> None:
    """Write a file for each output parameter: text as it is, and anything else as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        (folder / name).write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")


def plan_outputs(plan: Plan) -> dict[str, object]:
    """Return the plan's location, and for each step the numbers of the tasks that need a pod.

    A step that runs networks has a second list, ``<step>-full``, for the pods that take a whole node. At
    most one of its two lists has tasks.
    """
    outputs: dict[str, object] = {"plan": plan.url}
    for name, step in STEPS.items():
        todo = [str(index) for index, task in enumerate(plan.tasks[name]) if not task.is_done()]
        outputs[name] = [] if plan.takes_whole_node(name) else todo
        if step.networks:
            outputs[f"{name}-full"] = todo if plan.takes_whole_node(name) else []
    return outputs
