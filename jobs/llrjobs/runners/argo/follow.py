"""Waiting for a workflow, and saying how it goes."""

import base64
import gzip
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from llrcore.errors import InputError, LlrError, TemporaryError
from llrjobs.runners.argo.clients import Cluster, Document

_POLL_SECONDS = 3
_MOST_FAILED_POLLS = 100
_FAILED = ("Failed", "Error")


def follow(cluster: Cluster, name: str, say: Callable[[str], None]) -> None:
    """Return when the workflow has succeeded, saying a line whenever its state changes.

    Raises
    ------
    InputError
        If a step found bad input.
    LlrError
        If the workflow failed otherwise.
    TemporaryError
        If the cluster stays out of reach for some minutes.
    """
    said, failed_polls = "", 0
    while True:
        try:
            status, failed_polls = cluster.workflow(name).get("status") or {}, 0
        except TemporaryError as error:
            if (failed_polls := failed_polls + 1) == _MOST_FAILED_POLLS:
                raise TemporaryError(f"{error} The workflow {name} may still be running.") from None
        else:
            if (line := _describe(status)) != said:
                say(said := line)
            if status.get("phase") == "Succeeded":
                return
            if status.get("phase") in _FAILED:
                raise _failure(name, status)
        time.sleep(_POLL_SECONDS)


def _describe(status: Document) -> str:
    if not status.get("phase"):
        return "Waiting for Argo's controller to take it up"
    pods = [node for node in _nodes(status).values() if node["type"] == "Pod"]
    running = Counter(_step(pod) for pod in pods if pod["phase"] == "Running")
    parts = [
        status["phase"],
        f"{sum(pod['phase'] == 'Succeeded' for pod in pods)} pods done",
        *(f"{step} × {count}" for step, count in sorted(running.items())),
        *sorted({f"{_step(pod)} waits: {pod['message']}" for pod in pods if _is_held(pod)}),
        status.get("message"),
    ]
    return "; ".join(filter(None, parts))


def _is_held(pod: Document) -> bool:
    return pod["phase"] == "Pending" and pod.get("message") not in (None, "PodInitializing")


def _failure(name: str, status: Document) -> LlrError:
    nodes = _nodes(status)
    # Only a task's last attempt counts: an earlier one may have been preempted and then made good.
    pods = [
        nodes[node["children"][-1]]
        for node in nodes.values()
        if node["type"] == "Retry" and node["phase"] in _FAILED and node.get("children")
    ]
    reasons = sorted({f"\n  {_step(pod)}: {_last_words(pod.get('message', ''))}" for pod in pods})
    bad_input = any(pod.get("outputs", {}).get("exitCode") == str(InputError.exit_code) for pod in pods)
    return (InputError if bad_input else LlrError)(
        f"The workflow {name} failed. Submitting it again keeps the finished work.{''.join(reasons)}"
    )


def _nodes(status: Document) -> dict[str, Document]:
    """Return the nodes, which Argo compresses in a large workflow."""
    packed = status.get("compressedNodes")
    return dict(json.loads(gzip.decompress(base64.b64decode(packed))) if packed else status.get("nodes", {}))


def _step(pod: Document) -> str:
    inputs = {one["name"]: one.get("value") for one in pod.get("inputs", {}).get("parameters", [])}
    return str(inputs.get("step") or pod.get("templateName"))


def _last_words(message: str) -> str:
    """Return the error with which a pod's log ends, or else all that Argo says of the pod."""
    for line in reversed(message.splitlines()):
        with suppress(ValueError, KeyError):
            if (entry := json.loads(line[line.index("{") :]))["level"] == "error":
                return str(entry["message"])
    return message
