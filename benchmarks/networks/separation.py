"""Time to train until the simulation with 60% of the structure is 5σ below zero."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks.networks.pairs import Pair, Trained, train, train_pair, two_workers
from benchmarks.networks.tfp import train_tfp
from benchmarks.networks.throughput import STOCK_SPEC
from benchmarks.networks.toy import SKY_RMS, Universe, make_universe
from benchmarks.result import Result
from llrcore.model.spec import NetworkSpec, TrainingSchedule, network_spec
from llrcore.observe.recipes import SCHEDULES

_SIGMAS, _PATIENCE, _MOST_SECONDS = 5, 30, 30
_train = partial(train, validated=1)


@dataclass(frozen=True)
class Attempt:
    """A pair of networks, and the budget that it was trained on."""

    budget: TrainingSchedule
    pair: Pair

    @property
    def sigmas(self) -> float:
        """The separation; none if training diverged."""
        return float(np.nan_to_num(self.pair.sigmas))

    def __str__(self) -> str:
        return f"{self.sigmas:.1f}σ in {self.budget.steps:,} steps at {self.budget.learning_rate:g}"


@dataclass(frozen=True)
class Entrant:
    """A way to train, the learning rates to try it at, and the steps of its first attempt."""

    spec: NetworkSpec
    budget: TrainingSchedule
    rates: Sequence[float]
    steps: int
    trainer: Callable[..., Trained] = _train

    def soonest(self, workers: Executor, universe: Universe, seconds: float) -> Attempt:
        """Double the steps until some rate separates or ``seconds`` are passed, then shorten by √2 at it."""

        def attempt(steps: int, rate: float) -> Attempt:
            budget = replace(self.budget, steps=steps, round_steps=steps, learning_rate=rate)
            made = Attempt(budget, train_pair(workers, partial(self.trainer, self.spec, budget, universe)))
            print(f"{made}: {made.pair.seconds:.1f} s", flush=True)
            return made

        steps = self.steps
        while True:
            best = max((attempt(steps, rate) for rate in self.rates), key=lambda one: one.sigmas)
            if best.sigmas >= _SIGMAS:
                break
            if best.pair.seconds >= seconds:
                return best
            steps *= 2
        while steps := int(steps / 2**0.5):
            shorter = attempt(steps, best.budget.learning_rate)
            if shorter.sigmas < _SIGMAS:
                break
            best = shorter
        return best


def run() -> list[Result]:
    universe, budget = make_universe(train=2000, test=500), SCHEDULES["default", "small"]
    entrant = Entrant(network_spec("mixture", "small", sky_rms=SKY_RMS), budget, [budget.learning_rate], 6)
    paper = Entrant(
        network_spec("gaussian", "small", sky_rms=SKY_RMS),
        SCHEDULES["paper", "small"],
        (5e-3, 1e-2, 2e-2, 4e-2),
        100,
    )
    baselines = {
        "the paper's output layer": paper,
        "that layer with our optimiser": replace(paper, budget=budget),
    }
    if find_spec("tensorflow_probability"):
        tfp = Entrant(STOCK_SPEC, paper.budget, (1e-3, 3e-3, 1e-2), 200, train_tfp)
        baselines["TensorFlow Probability's PixelCNN"] = tfp
    with two_workers() as workers:
        ours = entrant.soonest(workers, universe, _MOST_SECONDS)
        theirs = {
            name: one.soonest(workers, universe, _PATIENCE * ours.pair.seconds)
            for name, one in baselines.items()
        }
    return [result for name, attempt in theirs.items() for result in _results(name, ours, attempt)]


def _results(name: str, ours: Attempt, theirs: Attempt) -> list[Result]:
    """Compare the times with and without the start-up, which does not depend on how fast one learns."""
    reached = 1 if ours.sigmas >= _SIGMAS else float("nan")
    row = partial(Result, unit="s", baseline_stopped=theirs.sigmas < _SIGMAS)
    return [
        row(
            work=f"Training to {_SIGMAS}σ, against {name}",
            ours=reached * ours.pair.step_seconds,
            baseline=theirs.pair.step_seconds,
            min_ratio=20 if theirs.budget.optimizer == "adam" else None,
            note=f"Ours reached {ours}. At its best rate, the baseline reached {theirs}.",
        ),
        row(
            work="… with building and tracing the network",
            ours=reached * ours.pair.seconds,
            baseline=theirs.pair.seconds,
            limit=_MOST_SECONDS,
        ),
    ]
