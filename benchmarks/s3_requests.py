"""What each step asks of S3, counted on a small toy study with each task in a process of its own."""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from benchmarks.counted_bucket import BUCKET, Request, counted_bucket
from benchmarks.result import Result, figure, markdown_table
from benchmarks.timing import run_llr
from benchmarks.toy import toy_study
from llrjobs.pipeline.graph import SELECT, STEPS

Traffic = dict[str, list[list[Request]]]
"""The requests of each task, by step."""

_OBSERVED, _SIMULATED, _SHARD_SIZE = 240, 300, 128
_SHARDED = ("sky", "prepare-observed", "prepare-simulations", "score")
_PATCHES = re.compile(r"run/work/sky/.*\.npy")
_LOCKS = "run/work/lock-"
_COMMON = re.compile(
    r".*/(manifest|plan|noise)\.json|.*/(psf\.fits|network\.npz)"
    r"|run/work/latest|run/work/sky/.*|run/work/calibrate/.*/(conditions|repeats)\.parquet"
)
"""What all tasks of a step may read. None of it has a row for every galaxy."""


def run() -> list[Result]:
    """Run the study with its inputs and outputs in a bucket."""
    with counted_bucket() as requests, tempfile.TemporaryDirectory() as folder:
        data, path = f"s3://{BUCKET}/toy", Path(folder, "study.yaml")
        study = toy_study(data, observed=_OBSERVED, simulated=_SIMULATED, workers=1)
        simulated = 2 * _SIMULATED // len(study["simulations"])
        study["simulations"] = dict(list(study["simulations"].items())[:2])
        path.write_text(yaml.safe_dump(study | {"shard_size": _SHARD_SIZE, "training": {"steps": 20}}))

        requests.clear()
        selection = run_llr("step", SELECT, path, "--data-root", data, "--out", f"s3://{BUCKET}/run")
        plan, traffic = json.loads(selection.output), {SELECT: [requests.copy()]}
        for step in STEPS:
            for task in range(plan["tasks"][step]):
                requests.clear()
                run_llr("step", step, "--plan", plan["plan"], "--task", task)
                traffic.setdefault(step, []).append(requests.copy())
    return judge(traffic, simulated)


def judge(traffic: Traffic, simulated: int) -> list[Result]:
    """Tabulate the requests, and count those that a shard does not need."""
    galaxies = dict.fromkeys(traffic, _OBSERVED + simulated)
    galaxies |= dict.fromkeys(("prepare-observed", "calibrate", "train"), _OBSERVED)
    galaxies["prepare-simulations"] = simulated
    steps = {step: [request for task in tasks for request in task] for step, tasks in traffic.items()}
    header = ("Step", "Tasks", "GET", "HEAD", "LIST", "PUT", "Other", "MB down", "MB up")
    table = markdown_table(
        (*header, "Requests a galaxy", "kB a galaxy"),
        ([step, str(len(traffic[step])), *_cells(steps[step], galaxies[step])] for step in traffic),
    )
    note = (
        f"{_OBSERVED} observed and {simulated} simulated toy galaxies in shards of at most about "
        f"{_SHARD_SIZE}, against MinIO on loopback. Bytes are those of the bodies. At this size, what a "
        f"task or a run needs once weighs heavily on each galaxy.\n\n{table}"
    )
    listed = sum(one.listed for step in STEPS for one in steps[step] if not one.key.startswith(_LOCKS))
    unneeded = _read_by_several_shards(traffic)
    return [
        Result(
            work="S3 requests, whole run",
            ours=sum(map(len, steps.values())) / (_OBSERVED + simulated),
            unit="a galaxy",
            note=note,
        ),
        Result(work=f"Keys listed after `{SELECT}`, other than locks", ours=listed, unit="keys", limit=0),
        Result(
            work="Files that a shard downloads beyond its own and the common ones",
            ours=len(unneeded),
            unit="files",
            limit=0,
            note="; ".join(unneeded),
        ),
        Result(
            work="Sky files that a preparing task downloads whole",
            ours=_whole_sky_files(steps),
            unit="files",
            limit=0,
        ),
    ]


def _cells(requests: list[Request], galaxies: int) -> list[str]:
    kinds = Counter(request.kind for request in requests)
    counts = [*(kinds.pop(kind, 0) for kind in ("GET", "HEAD", "LIST", "PUT")), kinds.total()]
    down, up = sum(one.received_bytes for one in requests), sum(one.sent_bytes for one in requests)
    values = (*counts, down / 1e6, up / 1e6, len(requests) / galaxies, (down + up) / galaxies / 1e3)
    return [figure(value) for value in values]


def _read_by_several_shards(traffic: Traffic) -> list[str]:
    """Name each file that is not common to a step, and yet is downloaded by more than one of its tasks."""
    readers = Counter(
        (step, key)
        for step in _SHARDED
        for task in traffic[step]
        for key in {request.key for request in task if request.kind == "GET" and request.received_bytes}
        if not _COMMON.fullmatch(key)
    )
    return [f"`{step}` reads `{key}`" for (step, key), tasks in readers.items() if tasks > 1]


def _whole_sky_files(steps: dict[str, list[Request]]) -> int:
    sizes = {
        one.key: one.sent_bytes for one in steps["sky"] if one.kind == "PUT" and _PATCHES.fullmatch(one.key)
    }
    if not sizes:
        raise LookupError(f"The sky step stored nothing that matches {_PATCHES.pattern}.")
    return sum(
        request.received_bytes >= sizes[request.key]
        for request in steps["prepare-observed"] + steps["prepare-simulations"]
        if request.kind == "GET" and request.key in sizes
    )
