"""The Pushgateway: every metric's meaning, and sending, listing and deleting groups."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import ParamSpec
from urllib.request import urlopen

import prometheus_client as prometheus

from llrjobs.telemetry.logs import log

JOB = "galaxy-llr"
METRICS = {
    "llr_task_seconds": "Time that the finished tasks of one pod, job or worker took.",
    "llr_task_images": "Images that those tasks handled.",
    "llr_step_seconds": "Time that a step's tasks took together in the last run.",
    "llr_step_images_per_second": "Images that one task of the step handled in a second.",
    "llr_training_progress_ratio": "Share of a network's training steps that are done.",
    "llr_training_images_per_second": "Images shown to the network in a second, in the last round.",
    "llr_training_loss_nats_per_pixel": "Negative log-likelihood in the last round.",
    "llr_delta_llr_nats": "Mean LLR of a simulation minus that of the observed galaxies.",
    "llr_delta_llr_error_nats": "Its standard error.",
    "llr_separation": "Separation of a simulation from the observed galaxies, which sets its rank.",
    "llr_separation_error": "Its standard error.",
    "llr_distance_nats": "Distance between its matched LLR distribution and the observed one.",
    "llr_distance_error_nats": "Its standard error.",
    "llr_rejected_images": "Files of a dataset that could not be used.",
    "llr_rejected_ratio": "Share of a simulation's files that could not be used.",
    "llr_failed_controls": "Failed controls, any of which withholds every verdict.",
    "llr_releases": "Releases under the watched prefix, by state.",
    "llr_last_run_failed": "1 if the last run failed, and otherwise 0.",
    "llr_last_success_timestamp_seconds": "When a run last succeeded.",
}

_TIMEOUT_SECONDS = 3
_Arguments = ParamSpec("_Arguments")

Metric = tuple[str, Mapping[str, str], float]
"""A name among `METRICS`, its labels and its value."""


def optional(send: Callable[_Arguments, None]) -> Callable[_Arguments, None]:
    """Make a function do nothing without a gateway, and turn any failure into a warning."""

    @wraps(send)
    def guarded(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> None:
        if not os.environ.get("LLR_PUSHGATEWAY"):
            return
        try:
            send(*args, **kwargs)
        except Exception as error:  # noqa: BLE001
            # The error's own text can quote the gateway's URL, with a password in it.
            log.warning("Metrics were not sent (%s). Check LLR_PUSHGATEWAY.", type(error).__name__)

    return guarded


def push(group: Mapping[str, str], samples: Iterable[Metric], *, merge: bool = False) -> None:
    """Replace a group. With ``merge``, its metrics of other names stay."""
    registry, gauges = prometheus.CollectorRegistry(), {}
    for name, labels, value in samples:
        if name not in gauges:
            gauges[name] = prometheus.Gauge(name, METRICS[name], list(labels), registry=registry)
        (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    send = prometheus.pushadd_to_gateway if merge else prometheus.push_to_gateway
    send(_address(), JOB, registry, dict(group), _TIMEOUT_SECONDS)


def delete(group: Mapping[str, str]) -> None:
    prometheus.delete_from_gateway(_address(), JOB, dict(group), _TIMEOUT_SECONDS)


def stored_groups() -> Iterator[tuple[dict[str, str], dict[str, float]]]:
    """Yield the labels of each group of galaxy-llr's, and the first value of each of its metrics."""
    with urlopen(f"{_address()}/api/v1/metrics", timeout=_TIMEOUT_SECONDS) as response:
        stored = json.load(response)["data"]
    for group in stored:
        if group["labels"].pop("job") == JOB:
            names = group.keys() & {"push_time_seconds", *METRICS}
            yield group["labels"], {name: float(group[name]["metrics"][0]["value"]) for name in names}


def _address() -> str:
    address = os.environ["LLR_PUSHGATEWAY"].rstrip("/")
    return address if "://" in address else f"http://{address}"
