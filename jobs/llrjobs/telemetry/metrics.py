"""What tasks, runs and schedules report.

Every group is identified by its ``output`` and its ``part``. The parts ``task`` and ``training`` last only
until their run ends. The others are replaced by the next run with that output, or else expire.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from llrcore.columns import OBSERVED, SKY
from llrcore.io.manifest import Folder
from llrjobs.telemetry import gateway
from llrjobs.telemetry.gateway import Metric

KEPT_SECONDS = 30 * 24 * 3600


@dataclass
class _Share:
    """The tasks of one step that this process has finished. The first of them names their group."""

    first: int
    seconds: float = 0
    images: int = 0


_shares: dict[tuple[str, str], _Share] = {}


@gateway.optional
def task_finished(out: str, step: str, index: int, *, seconds: float, images: int) -> None:
    """Add a task to this process's one group for the step: every push to a gateway costs by its groups."""
    share = _shares.setdefault((out, step), _Share(index))
    share.seconds += seconds
    share.images += images
    gateway.push(
        {"output": out, "part": "task", "step": step, "task": str(share.first)},
        [("llr_task_seconds", {}, share.seconds), ("llr_task_images", {}, share.images)],
    )


@gateway.optional
def round_finished(
    out: str, network: str, seed: int, row: Mapping[str, float], *, steps: int, per_second: float
) -> None:
    """Report a row of the history of a network that trains for ``steps``, and its images ``per_second``."""
    samples: list[Metric] = [
        ("llr_training_progress_ratio", {}, row["step"] / steps),
        ("llr_training_images_per_second", {}, per_second),
    ]
    for split in ("train", "validation"):
        loss = -row[f"{split}_nats_per_pixel"]
        samples.append(("llr_training_loss_nats_per_pixel", {"split": split}, loss))
    gateway.push({"output": out, "part": "training", "network": network, "seed": str(seed)}, samples)


@gateway.optional
def run_finished(out: str, *, succeeded: bool) -> None:
    """Report how a study or an evaluation ended, with its results if it has any."""
    _push_status(out, "run", succeeded=succeeded)
    if succeeded:
        gateway.push({"output": out, "part": "results"}, _results(out, release=""))
    _tidy(out, lambda output: output == out)


@gateway.optional
def schedule_finished(out: str, scored: Mapping[str, str], states: Mapping[str, int]) -> None:
    """Report a leaderboard: the output folder of each scored release, and the number in each state."""
    _push_status(out, "schedule", succeeded=True)
    samples: list[Metric] = [("llr_releases", {"state": state}, count) for state, count in states.items()]
    samples += [sample for name, folder in scored.items() for sample in _results(folder, release=name)]
    gateway.push({"output": out, "part": "results"}, samples)
    _tidy(out, lambda output: output.startswith(f"{out}/"))


@gateway.optional
def schedule_failed(out: str) -> None:
    _push_status(out, "schedule", succeeded=False)


def _push_status(out: str, kind: str, *, succeeded: bool) -> None:
    samples: list[Metric] = [("llr_last_run_failed", {}, not succeeded)]
    if succeeded:
        samples.append(("llr_last_success_timestamp_seconds", {}, time.time()))
    gateway.push({"output": out, "part": "status", "kind": kind}, samples, merge=True)


def _tidy(out: str, belongs: Callable[[str], bool]) -> None:
    """Fold the groups of a finished run's tasks into one, and delete whatever has expired.

    It lists the whole gateway, which can fail on a crowded one, so results are pushed before it.
    """
    seconds: dict[str, float] = defaultdict(float)
    images: dict[str, float] = defaultdict(float)
    for labels, values in gateway.stored_groups():
        finished = labels.get("part") in ("task", "training") and belongs(labels["output"])
        if finished and labels["part"] == "task":
            seconds[labels["step"]] += values["llr_task_seconds"]
            images[labels["step"]] += values["llr_task_images"]
        if finished or values["push_time_seconds"] < time.time() - KEPT_SECONDS:
            gateway.delete(labels)
    samples: list[Metric] = [("llr_step_seconds", {"step": step}, total) for step, total in seconds.items()]
    for step, count in images.items():
        if count:
            samples.append(("llr_step_images_per_second", {"step": step}, count / seconds[step]))
    if samples:
        gateway.push({"output": out, "part": "steps"}, samples)


def _results(out: str, *, release: str) -> Iterator[Metric]:
    """Yield the headline numbers of ``tables/``. An undefined one is NaN."""
    tables = Folder(f"{out}/tables")
    controls, scores = tables.read_table("controls"), tables.read_table("scores")
    rejected = Counter(tables.read_table("rejects")["dataset"])
    failed = controls["gate"] & ~controls["passed"].fillna(False)
    yield "llr_failed_controls", {"release": release}, failed.sum()
    for dataset in (OBSERVED, SKY):
        yield "llr_rejected_images", {"release": release, "dataset": dataset}, rejected[dataset]
    for row in tables.read_table("ranking").itertuples():
        labels, lost = {"release": release, "dataset": row.dataset}, rejected[row.dataset]
        used = scores["id"][scores["dataset"] == row.dataset].nunique()
        yield "llr_rejected_images", labels, lost
        yield "llr_rejected_ratio", labels, lost / (lost + used)
        yield "llr_separation", labels, row.separation
        yield "llr_separation_error", labels, row.separation_err
        yield "llr_distance_nats", labels, row.distance
        yield "llr_distance_error_nats", labels, row.distance_err
        for matched, column in (("false", "delta_llr_raw"), ("true", "delta_llr_matched")):
            yield "llr_delta_llr_nats", labels | {"matched": matched}, getattr(row, column)
            yield "llr_delta_llr_error_nats", labels | {"matched": matched}, getattr(row, f"{column}_err")
