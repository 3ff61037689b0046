"""Handing values from a pod to its workflow."""

import json
from collections.abc import Mapping
from pathlib import Path

from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.plan import Plan
from llrjobs.runners.shares import shares


def write_outputs(folder: Path, values: Mapping[str, object]) -> None:
    """Write a file for each output parameter: text as it is, and anything else as JSON."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in values.items():
        (folder / name).write_text(value if isinstance(value, str) else json.dumps(value), encoding="utf-8")


def plan_outputs(plan: Plan, *, pods: int) -> dict[str, object]:
    """Return the plan's location, and for each step the tasks of each pod, as ``7`` or ``7-12``.

    A step gets at most ``pods`` pods however many tasks are left, because Argo keeps the state of every pod
    in one object of bounded size.

    A step that runs networks has a second list, ``<step>-full``, for the pods that take a whole node. At
    most one of its two lists has tasks, and ``<step>-full-any`` says whether the second has.
    """
    outputs: dict[str, object] = {"plan": plan.url}
    for name, step in STEPS.items():
        todo, full = shares(plan, name, most=pods), plan.takes_whole_node(name)
        outputs[name] = [] if full else todo
        if step.networks:
            outputs |= {f"{name}-full": todo if full else [], f"{name}-full-any": full and bool(todo)}
    return outputs
