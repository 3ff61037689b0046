"""Images a second while training the small network, beside the same job in stock Keras layers."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.networks.pairs import Trained, train, two_workers
from benchmarks.networks.toy import SKY_RMS, Universe, make_universe
from benchmarks.result import Result
from llrcore.model.scoring import log_likelihood_maps
from llrcore.model.spec import Schedule, network_spec, schedule
from llrcore.seeds import generator


def run(steps: int = 400) -> list[Result]:
    universe = make_universe(train=2000, test=500)
    budget = replace(schedule("default", "small"), steps=steps, round_steps=steps)
    with two_workers() as pair:
        ours = pair(partial(train, network_spec("default", "small", sky_rms=SKY_RMS), budget, universe))
        tuned = pair(partial(_train_plain, budget, universe))
    stock = _train_plain(budget, universe, twins=False)

    def rate(*side_by_side: Trained) -> float:
        return sum(steps * budget.batch_size / one.seconds for one in side_by_side)

    row = partial(Result, higher_is_better=True)
    speed = partial(row, ours=rate(ours.observed, ours.sersic), unit="images/s")
    held_out = [one.validation_nats_per_pixel for one in (ours.observed, stock)]
    return [
        speed(work="Training the small network", baseline=rate(stock), min_ratio=3),
        speed(work="… with the baseline in our two workers too", baseline=rate(tuned.observed, tuned.sersic)),
        row(
            work="… held-out likelihood, above the baseline's",
            ours=held_out[0] - held_out[1],
            unit="nats/pixel",
            limit=0,
            note=f"Ours {held_out[0]:.4f} and the baseline {held_out[1]:.4f}, after {steps} steps each.",
        ),
    ]


def _train_plain(budget: Schedule, universe: Universe, *, twins: bool) -> Trained:
    import keras

    from benchmarks.networks.plain import PlainPixelCNN
    from llrcore.model.devices import fit_in_order
    from llrcore.model.training import adam, orient

    keras.utils.set_random_seed(0)
    started = time.perf_counter()
    network = PlainPixelCNN(network_spec("default", "small", sky_rms=SKY_RMS))
    network.compile(adam(budget))
    images, rng = universe.images("train", twins=twins)[:, 0], generator(0, "plain")
    order = np.resize(rng.permutation(len(images)), budget.steps * budget.batch_size)
    shown = np.asarray(orient(images[order], rng.integers(8, size=len(order))))
    fit_in_order(network, shown[: budget.batch_size], budget.batch_size)
    warm = time.perf_counter()
    fit_in_order(network, shown[budget.batch_size :], budget.batch_size)
    validation = log_likelihood_maps(network, universe.images("validation", twins=twins)[:, 0]).mean()
    return Trained(
        start_up_seconds=warm - started,
        seconds=time.perf_counter() - warm,
        validation_nats_per_pixel=float(validation),
        logp={},
    )
