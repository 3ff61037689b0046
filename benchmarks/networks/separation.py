"""Time to train until the simulation with 60% of the structure is 5σ below zero."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from benchmarks.networks.pairs import Pair, Trained, train, two_workers
from benchmarks.networks.tfp import train_tfp
from benchmarks.networks.toy import SKY_RMS, make_universe
from benchmarks.result import Result
from llrcore.model.spec import NetworkSpec, network_spec, schedule

_SIGMAS, _PATIENCE = 5, 30
_STEPS = (25, 50, 100, 200, 400, 800)
_RATES, _TRIAL_STEPS = (1e-3, 3e-3, 1e-2, 3e-2), 100

Attempt = Callable[[int, float], Pair]


def run() -> list[Result]:
    universe, spec = make_universe(train=2000, test=500), network_spec("default", "small", sky_rms=SKY_RMS)
    budget = schedule("default", "small")
    with two_workers() as pair:

        def attempts(trainer: Callable[..., Trained], network: NetworkSpec = spec) -> Attempt:
            def attempt(steps: int, rate: float) -> Pair:
                changed = replace(budget, steps=steps, round_steps=steps, learning_rate=rate)
                trained = pair(partial(trainer, network, changed, universe))
                print(f"{steps} steps at {rate:g}: {trained.seconds:.1f} s, {trained.sigmas:.1f}σ")
                return trained

            return attempt

        for steps in _STEPS:
            if (ours := attempts(train)(steps, budget.learning_rate)).sigmas >= _SIGMAS:
                break
        seconds = ours.seconds if ours.sigmas >= _SIGMAS else float("nan")
        baselines = {"the paper's output layer": attempts(train, replace(spec, likelihood="gaussian"))}
        if find_spec("tensorflow_probability"):
            baselines["TensorFlow Probability's PixelCNN"] = attempts(train_tfp)
        results = []
        for name, attempt in baselines.items():
            theirs, note = _baseline(attempt, _PATIENCE * ours.seconds)
            results.append(
                Result(
                    work=f"Training to {_SIGMAS}σ, against {name}",
                    ours=seconds,
                    baseline=theirs.seconds,
                    baseline_stopped=theirs.sigmas < _SIGMAS,
                    unit="s",
                    limit=30,
                    min_ratio=20,
                    note=f"Ours reached {ours.sigmas:.1f}σ in {steps} steps. {note}",
                )
            )
    return results


def _baseline(attempt: Attempt, seconds: float) -> tuple[Pair, str]:
    """Give a baseline the whole time at its best rate and, if that is enough, halve it while it still is."""
    trials = {rate: attempt(_TRIAL_STEPS, rate) for rate in _RATES}
    rate = max(trials, key=lambda rate: trials[rate].observed.validation_nats_per_pixel)
    trial = trials[rate].observed
    steps = round((seconds - trial.start_up_seconds) / trial.seconds * _TRIAL_STEPS)
    best = attempt(steps, rate)
    while best.sigmas >= _SIGMAS and (shorter := attempt(steps // 2, rate)).sigmas >= _SIGMAS:
        best, steps = shorter, steps // 2
    return (
        best,
        f"At its best rate, {rate:g}, the baseline reached {best.sigmas:.1f}σ in {steps:,} steps.",
    )
