"""Waiting for a workflow, and saying how it goes."""

import base64
import gzip
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from llrcore.errors import InputError, LlrError, TemporaryError
from llrcore.io import urls
from llrjobs.pipeline.plan import Plan
from llrjobs.runners.argo.clients import Cluster, Document

_POLL_SECONDS = 3
_MOST_FAILED_POLLS = 100
_FAILED = ("Failed", "Error")


def follow(cluster: Cluster, name: str, say: Callable[[str], None]) -> str:
    """Return the location of the workflow's plan once it has succeeded, saying a line at each change.

    Raises
    ------
    InputError
        If a step found bad input.
    LlrError
        If the workflow failed otherwise, or was ended.
    TemporaryError
        If the cluster stays out of reach for some minutes.
    """
    said, failed_polls = "", 0
    while True:
        try:
            workflow, failed_polls = cluster.workflow(name), 0
        except TemporaryError as error:
            if (failed_polls := failed_polls + 1) == _MOST_FAILED_POLLS:
                raise TemporaryError(f"{error} The workflow {name} may still be running.") from None
        else:
            status = workflow.get("status") or {}
            # Argo marks as Succeeded a workflow that is terminated while it waits for its lock.
            if status.get("phase") in ("Succeeded", *_FAILED) and workflow["spec"].get("shutdown"):
                raise LlrError(f"The workflow {name} was ended. Submitting it again keeps the finished work.")
            if (line := _describe(name, status)) != said:
                say(said := line)
            if status.get("phase") == "Succeeded":
                if plan := _parameters(status, "outputs").get("plan"):
                    return plan
                raise InputError(f"The workflow {name} succeeded, but names no plan. Upgrade the chart.")
            if status.get("phase") in _FAILED:
                raise _failure(name, status)
        time.sleep(_POLL_SECONDS)


def _describe(name: str, status: Document) -> str:
    if not status.get("phase"):
        return "Waiting for Argo's controller to take it up"
    if status["phase"] == "Pending":
        return "; ".join(filter(None, ["Pending", status.get("message"), f"`argo terminate {name}` ends it"]))
    pods = [node for node in _nodes(status).values() if node["type"] == "Pod"]
    running = Counter(_step(pod) for pod in pods if pod["phase"] == "Running")
    done = sum(pod["phase"] == "Succeeded" for pod in pods)
    parts = [
        status["phase"],
        f"{status.get('progress', '0') if _is_offloaded(status) else done} pods done",
        *(f"{step} × {count}" for step, count in sorted(running.items())),
        *sorted({f"{_step(pod)} waits: {pod['message']}" for pod in pods if _is_held(pod)}),
        status.get("message"),
    ]
    return "; ".join(filter(None, parts))


def _is_held(pod: Document) -> bool:
    return pod["phase"] == "Pending" and pod.get("message") not in (None, "PodInitializing")


def _failure(name: str, status: Document) -> LlrError:
    nodes = _nodes(status)
    failed = f"The workflow {name} failed. Submitting it again keeps the finished work."
    if _is_offloaded(status):
        if reason := _recorded_failure(status):
            return InputError(f"{failed}\n  {reason}")
        return LlrError(f"{failed} Argo keeps its pods' states in a database; its server shows them.")
    # Only a task's last attempt counts: an earlier one may have been preempted and then made good.
    attempts = [
        nodes[node["children"][-1]]
        for node in nodes.values()
        if node["type"] == "Retry" and node["phase"] in _FAILED and node.get("children")
    ]
    pods = [
        nodes[one["children"][0]] if one["type"] == "DAG" and "children" in one else one for one in attempts
    ]
    reasons = sorted({f"\n  {_step(pod)}: {_why(pod)}" for pod in pods})
    bad_input = any(pod.get("outputs", {}).get("exitCode") == str(InputError.exit_code) for pod in pods)
    return (InputError if bad_input else LlrError)(failed + "".join(reasons))


def _is_offloaded(status: Document) -> bool:
    """Say whether the nodes are in Argo's database, which only an Argo Server reads."""
    return bool(status.get("offloadNodeStatusVersion")) and not status.get("nodes")


def _recorded_failure(status: Document) -> str:
    """Return the bad input that a task of this workflow has recorded beside the plan, if any."""
    if plan := _parameters(status, "outputs").get("plan"):
        with suppress(urls.MissingFileError):
            url = Plan.load(plan).failure_url
            if urls.modified(url) >= datetime.fromisoformat(status["startedAt"]):
                return urls.read(url).decode()
    return ""


def _nodes(status: Document) -> dict[str, Document]:
    """Return the nodes, which Argo compresses in a large workflow."""
    packed = status.get("compressedNodes")
    return dict(json.loads(gzip.decompress(base64.b64decode(packed))) if packed else status.get("nodes", {}))


def _parameters(holder: Document, kind: str) -> dict[str, str]:
    return {one["name"]: one.get("value", "") for one in holder.get(kind, {}).get("parameters", [])}


def _step(pod: Document) -> str:
    return _parameters(pod, "inputs").get("step") or str(pod.get("templateName")).removesuffix("-pod")


def _why(pod: Document) -> str:
    """Return the error with which a pod's log ends, or else all that Argo says of the pod."""
    if (message := str(pod.get("message", ""))) == "timeout":
        return (
            "it did not start in time. Check the image, and the pool's resources, selector and tolerations."
        )
    for line in reversed(message.splitlines()):
        with suppress(ValueError, KeyError):
            if (entry := json.loads(line[line.index("{") :]))["level"] == "error":
                return str(entry["message"])
    return message
