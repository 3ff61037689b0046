"""Images a second while training the small network, beside the same job in stock Keras layers."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.networks.pairs import Trained, train, train_pair, two_workers
from benchmarks.networks.toy import SKY_RMS, Universe, make_universe
from benchmarks.result import Result
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.spec import NetworkSpec, TrainingSchedule, network_spec
from llrcore.observe.recipes import training_schedule
from llrcore.seeds import generator

STOCK_SPEC = NetworkSpec(filters=8, blocks=1, dropout=0, likelihood="mixture", sky_rms=SKY_RMS, lean=False)
_GALAXIES = 2000
_BUDGET = training_schedule("default", "small", _GALAXIES)
_STOCK_RATES = (5e-3, 1e-2, 2e-2)


def run(steps: int = _BUDGET.steps) -> list[Result]:
    """Train both in the same two workers, and add up two networks' images for a second of processor time."""
    universe, budget = (
        make_universe(train=_GALAXIES, test=500),
        replace(_BUDGET, steps=steps, round_steps=steps),
    )
    stock_budgets = [replace(budget, learning_rate=rate) for rate in _STOCK_RATES]
    with two_workers() as workers:
        spec = network_spec("mixture", "small", sky_rms=SKY_RMS)
        ours = train_pair(
            workers, partial(train, spec, budget, universe, validated=1, clock=time.process_time)
        )
        stock = list(workers.map(partial(_train_plain, universe), stock_budgets))

    def rate(*side_by_side: Trained) -> float:
        return sum(steps * budget.batch_size / one.seconds for one in side_by_side)

    row = partial(Result, higher_is_better=True)
    held_out, *theirs = (one.validation_nats_per_pixel for one in (ours.observed, *stock))
    by_rate = ", ".join(f"{value:.4f} at {rate:g}" for value, rate in zip(theirs, _STOCK_RATES, strict=True))
    return [
        row(
            work="Training the small network",
            ours=rate(ours.observed, ours.sersic),
            baseline=rate(*stock[:2]),
            unit="images/s",
            min_ratio=3,
        ),
        row(
            work="… held-out likelihood, above the baseline's best",
            ours=held_out - max(theirs),
            unit="nats/pixel",
            limit=0,
            note=f"After {steps:,} steps ours is {held_out:.4f}, and the baseline's is {by_rate}.",
        ),
    ]


def _train_plain(universe: Universe, budget: TrainingSchedule) -> Trained:
    import keras

    from benchmarks.networks.plain import PlainPixelCNN
    from llrcore.model.devices import fit_in_order
    from llrcore.model.optimizers import adam
    from llrcore.model.training import orient

    keras.utils.set_random_seed(0)
    started = time.process_time()
    network = PlainPixelCNN(STOCK_SPEC)
    network.compile(adam(budget))
    images, rng = universe.images("train")[:, 0], generator(0, "plain")
    order = np.resize(rng.permutation(len(images)), budget.steps * budget.batch_size)
    shown = np.asarray(orient(images[order], rng.integers(8, size=len(order))))
    fit_in_order(network, shown[: budget.batch_size], budget.batch_size)
    warm = time.process_time()
    fit_in_order(network, shown[budget.batch_size :], budget.batch_size)
    validation = log_likelihood_maps(network, universe.images("validation")[:, 0]).mean()
    return Trained(
        start_up_seconds=warm - started,
        seconds=time.process_time() - warm,
        validation_nats_per_pixel=float(validation),
        logp={},
    )
