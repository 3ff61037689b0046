"""The whole time to train until Δ⟨LLR⟩ is within its error of its final value."""

import time
from collections.abc import Callable, Mapping, Sequence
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
from llrcore.model.spec import NetworkSpec, Optimizer, TrainingSchedule, network_spec
from llrcore.observe.recipes import training_schedule

_GALAXIES, _LONGEST, _PILOT_SHARE, _SIGMAS, _MOST_SECONDS = 2000, 2400, 8, 5, 30
_train = partial(train, validated=1, clock=time.process_time)


@dataclass(frozen=True)
class Settling:
    """An entrant's ``runs`` by their steps, longest first. Each has half the steps of the one before."""

    schedule: TrainingSchedule
    runs: Mapping[int, Pair]

    @classmethod
    def of(cls, schedule: TrainingSchedule, trained: Callable[[int], Pair]) -> "Settling":
        """Halve the steps until Δ⟨LLR⟩ leaves its final value, which is that of the whole schedule."""
        steps, runs = schedule.steps, {schedule.steps: trained(schedule.steps)}
        while steps > 1 and _agree(runs[steps], runs[schedule.steps]):
            steps //= 2
            runs[steps] = trained(steps)
        return cls(schedule, runs)

    @property
    def steps(self) -> int:
        """The fewest that give the final value."""
        final = self.runs[self.schedule.steps]
        return min((n for n, pair in self.runs.items() if _agree(pair, final)), default=self.schedule.steps)

    @property
    def seconds(self) -> float:
        return self.runs[self.steps].seconds

    @property
    def cut_off(self) -> bool:
        """Whether no shorter run confirms the final value, so that `seconds` is a lower bound."""
        return self.steps == self.schedule.steps

    def __str__(self) -> str:
        runs = "; ".join(
            "{:.1f} ± {:.1f} after {:,} steps and {:.1f} s".format(*pair.delta_llr(), steps, pair.seconds)
            for steps, pair in self.runs.items()
        )
        return f"{self.schedule.optimizer.title()} at {self.schedule.learning_rate:g} gives {runs}."


def _agree(pair: Pair, final: Pair) -> bool:
    """A pair that has learnt nothing stays at zero, so a final value must also be significant."""
    value, error = final.delta_llr()
    return final.sigmas >= _SIGMAS and abs(pair.delta_llr()[0] - value) <= error


@dataclass(frozen=True)
class Entrant:
    """A network, the learning rates to try with each optimiser, and the steps of its longest run."""

    spec: NetworkSpec
    rates: Mapping[Optimizer, Sequence[float]]
    steps: int = _LONGEST
    trainer: Callable[..., Trained] = _train

    def settle(self, workers: Executor, universe: Universe) -> Settling:
        """Take the settings that give the best held-out likelihood in a short run, and train with them."""
        usual = training_schedule("default", "small", _GALAXIES)
        candidates = [
            replace(usual, steps=self.steps, optimizer=optimizer, learning_rate=rate)
            for optimizer, rates in self.rates.items()
            for rate in rates
        ]

        def one(schedule: TrainingSchedule, steps: int) -> Callable[..., Trained]:
            return partial(
                self.trainer, self.spec, replace(schedule, steps=steps, round_steps=steps), universe
            )

        pilots = [workers.submit(one(each, self.steps // _PILOT_SHARE), twins=False) for each in candidates]
        likelihoods = [pilot.result().validation_nats_per_pixel for pilot in pilots]
        for each, likelihood in zip(candidates, likelihoods, strict=True):
            print(f"{each.optimizer} at {each.learning_rate:g}: {likelihood:.4f} nats/pixel", flush=True)
        best = candidates[np.nanargmax(likelihoods)]
        settling = Settling.of(best, lambda steps: train_pair(workers, one(best, steps)))
        print(settling, flush=True)
        return settling


def run() -> list[Result]:
    universe, small = (
        make_universe(train=_GALAXIES, test=500),
        partial(network_spec, size="small", sky_rms=SKY_RMS),
    )
    rates = (1e-2, 2e-2, 4e-2, 8e-2)
    baselines = {"the paper's output layer": Entrant(small("gaussian"), {"adam": (2e-2,), "muon": rates})}
    if find_spec("tensorflow_probability"):
        # Its tracing and steps are slower, so this takes about as long as the others' longest runs.
        baselines["TensorFlow Probability's PixelCNN"] = Entrant(
            STOCK_SPEC, {"adam": (1e-2,), "muon": rates[:3]}, _LONGEST // 4, train_tfp
        )
    with two_workers() as workers:
        ours = Entrant(small("mixture"), {"muon": rates}).settle(workers, universe)
        theirs = {name: one.settle(workers, universe) for name, one in baselines.items()}
    return [
        Result(
            work=f"Training until Δ⟨LLR⟩ is final, against {name}",
            ours=np.nan if ours.cut_off else ours.seconds,
            baseline=other.seconds,
            baseline_stopped=other.cut_off,
            unit="s",
            min_ratio=20,
            limit=_MOST_SECONDS,
            note=f"Ours: {ours} The baseline: {other}",
        )
        for name, other in theirs.items()
    ]
