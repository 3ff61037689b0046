"""On one GPU: recipes and sizes at equal short budgets, compared by separation and seed scatter."""

from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from benchmarks.networks.pairs import Pair, backend, in_turns, train_on_gpu
from benchmarks.networks.toy import SKY_RMS, make_universe
from benchmarks.result import Result
from llrcore.model.spec import Recipe, network_spec, schedule

# Recipe, filters, blocks, learning rate, and the steps that an H100 takes in a second.
_CANDIDATES: tuple[tuple[Recipe, int, int, float, int], ...] = (
    ("paper", 64, 3, 1e-3, 40),
    ("default", 64, 3, 3e-3, 40),
    ("default", 32, 1, 3e-3, 100),
)


def run(seconds: int = 8, seeds: int = 3, galaxies: int = 32_000, held_out: int = 2000) -> list[Result]:
    universe = make_universe(train=galaxies, test=held_out)
    calls = []
    for recipe, filters, blocks, rate, pace in _CANDIDATES:
        spec = replace(network_spec(recipe, "full", sky_rms=SKY_RMS), filters=filters, blocks=blocks)
        budget = replace(schedule("default", "full"), steps=seconds * pace, learning_rate=rate)
        calls += [
            partial(train_on_gpu, spec, budget, universe, twins=twins, seed=seed)
            for seed, twins in product(range(seeds), (False, True))
        ]
    trained = in_turns(calls)
    pairs = list(map(Pair, trained[::2], trained[1::2]))
    results = []
    for number, (recipe, filters, blocks, rate, pace) in enumerate(_CANDIDATES):
        own = pairs[number * seeds : (number + 1) * seeds]
        deltas = [pair.delta_llr()[0] for pair in own]
        results.append(
            Result(
                work=f"`{recipe}`, {filters} filters, {blocks} blocks (Keras on {backend()})",
                ours=float(np.mean([pair.sigmas for pair in own])),
                unit="σ",
                note=f"{seconds * pace} steps at {rate:g} in {own[0].observed.seconds:.1f} s. "
                f"Validation {np.mean([p.observed.validation_nats_per_pixel for p in own]):.4f} nats/pixel. "
                f"Δ⟨LLR⟩ at 60% is {np.mean(deltas):.2f} ± {np.mean([p.delta_llr()[1] for p in own]):.2f}, "
                f"with a scatter of {np.std(deltas, ddof=1):.2f} between seeds.",
            )
        )
    return results
