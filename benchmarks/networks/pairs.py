"""Training networks in processes of their own, and what a pair of them makes of the toy universe."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Executor, ProcessPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing import get_context
from typing import Any, TypeVar

import numpy as np

from benchmarks.networks.toy import Universe
from llrcore.arrays import Array
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.maps import log_likelihood_ratio
from llrcore.model.spec import NetworkSpec, TrainingSchedule

Value = TypeVar("Value")
Turn = Callable[[], AbstractContextManager[object]]

_SPAWN = get_context("spawn")


@dataclass(frozen=True, kw_only=True)
class Trained:
    """``logp`` holds each image's log-likelihood, by set. ``seconds`` leaves out ``start_up_seconds``."""

    start_up_seconds: float
    seconds: float
    validation_nats_per_pixel: float
    logp: dict[str, Array]


@dataclass(frozen=True)
class Pair:
    """The networks of the observed galaxies and of their twins."""

    observed: Trained
    sersic: Trained

    @property
    def seconds(self) -> float:
        """The slower network's whole time."""
        return max(one.start_up_seconds + one.seconds for one in (self.observed, self.sersic))

    def mean_llr(self, name: str = "test") -> tuple[float, float]:
        """Return a set's ⟨LLR⟩ and its error."""
        llr = log_likelihood_ratio(self.observed.logp[name], self.sersic.logp[name])
        return float(llr.mean()), float(llr.std(ddof=1) / np.sqrt(len(llr)))

    def delta_llr(self) -> tuple[float, float]:
        """Return the raw Δ⟨LLR⟩ of the simulation with 60% of the structure, and its error."""
        (simulated, one), (observed, other) = self.mean_llr("structure-60"), self.mean_llr()
        return simulated - observed, float(np.hypot(one, other))

    @property
    def sigmas(self) -> float:
        """How many errors that lies below zero."""
        delta, error = self.delta_llr()
        return -delta / error


def train(
    spec: NetworkSpec,
    schedule: TrainingSchedule,
    universe: Universe,
    *,
    twins: bool,
    seed: int = 0,
    devices: Any = None,
    turn: Turn = nullcontext,
    validated: int | None = None,
    clock: Callable[[], float] = time.perf_counter,
) -> Trained:
    """Train as the pipeline does, by default on the CPU. A first step compiles, and is undone.

    ``validated`` limits the images of each round's validation, which is timed with the steps. On one
    thread, `time.process_time` is a ``clock`` that other programs barely change.
    """
    from llrcore.model.devices import Devices
    from llrcore.model.training import Training

    started, devices = clock(), devices or Devices()
    images, validation = (universe.images(name, twins=twins) for name in ("train", "validation"))
    training = Training(spec, schedule, images, validation[:validated], seed=seed, devices=devices)
    untrained = training.checkpoint()
    training.schedule = replace(schedule, steps=1)
    list(training.rounds())
    training.restore(untrained)
    training.schedule, start_up_seconds = schedule, clock() - started
    with turn():
        started = clock()
        list(training.rounds())
        seconds = clock() - started
        score = partial(log_likelihood_maps, training.network(), batch_size=devices.scoring_batch)
        return Trained(
            start_up_seconds=start_up_seconds,
            seconds=seconds,
            validation_nats_per_pixel=float(score(validation[:, 0]).mean()),
            logp=likelihoods(score, universe),
        )


def train_on_gpu(
    spec: NetworkSpec,
    schedule: TrainingSchedule,
    universe: Universe,
    *,
    hidden_dtype: str = "",
    **options: Any,
) -> Trained:
    """Train on the devices that the pipeline would claim, in their precision unless another is given."""
    from llrcore.model.devices import claim_devices

    devices = claim_devices("full")
    devices = replace(devices, hidden_dtype=hidden_dtype or devices.hidden_dtype)
    return train(spec, schedule, universe, devices=devices, **options)


def backend() -> str:
    """Name the Keras backend of the workers."""
    return os.environ.get("KERAS_BACKEND", "tensorflow")


def likelihoods(maps: Callable[[Array], Array], universe: Universe) -> dict[str, Array]:
    """Sum a network's maps of the held-out galaxies and of the simulation."""
    sets = {name: universe.images(name)[:, 0] for name in ("test", "structure-60")}
    return {name: maps(images).sum(axis=(1, 2), dtype="float64") for name, images in sets.items()}


def two_workers() -> Executor:
    """Return two workers that are set up as the pipeline's are."""
    return ProcessPoolExecutor(2, _SPAWN, _start_worker)


def train_pair(workers: Executor, one: Callable[..., Trained]) -> Pair:
    """Train on the observed galaxies and on their twins, side by side."""
    jobs = [workers.submit(one, twins=twins) for twins in (False, True)]
    return Pair(*(job.result() for job in jobs))


def in_turns(calls: Sequence[Callable[..., Value]]) -> list[Value]:
    """Run calls that all compile at once and then, each within its ``turn``, have the GPU to themselves."""
    os.environ.update(XLA_PYTHON_CLIENT_PREALLOCATE="false", TF_FORCE_GPU_ALLOW_GROWTH="true")
    with _SPAWN.Manager() as shared, ProcessPoolExecutor(len(calls), _SPAWN) as pool:
        turn = partial(_turn, barrier := shared.Barrier(len(calls)), shared.Lock())
        jobs = [pool.submit(call, turn=turn) for call in calls]
        finished = wait(jobs, return_when=FIRST_EXCEPTION).done
        barrier.abort()  # if one has failed, the others must not wait for it
        for job in finished:
            job.result()
        return [job.result() for job in jobs]


@contextmanager
def _turn(barrier: Any, lock: Any) -> Iterator[None]:
    barrier.wait()
    with lock:
        yield


def _start_worker() -> None:
    from llrjobs.pipeline.tensorflow_setup import load_tensorflow

    load_tensorflow(whole_node=False)
