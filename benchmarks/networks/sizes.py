"""On one GPU: recipes and sizes at equal short budgets, compared by separation and seed scatter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.networks.pairs import Pair, Trained, Turn, backend, in_turns, train_on_gpu
from benchmarks.networks.toy import SKY_RMS, Universe, make_universe
from benchmarks.result import Result
from llrcore.model.spec import Optimizer, network_spec
from llrcore.observe.recipes import RECIPES, RecipeName, training_schedule

_PACING_STEPS = 200
_FULL = training_schedule("default", "full", 32_000)


@dataclass(frozen=True)
class Candidate:
    """A network, its optimiser and its peak learning rate."""

    recipe: RecipeName
    filters: int
    blocks: int
    dropout: float
    rate: float
    lean: bool = False
    optimizer: Optimizer = "adam"

    def train(self, universe: Universe, steps: int, *, twins: bool, seed: int, turn: Turn) -> Trained:
        spec = network_spec(RECIPES[self.recipe].likelihood, "full", sky_rms=SKY_RMS)
        spec = replace(spec, filters=self.filters, blocks=self.blocks, dropout=self.dropout, lean=self.lean)
        budget = replace(_FULL, steps=steps, learning_rate=self.rate, optimizer=self.optimizer)
        return train_on_gpu(spec, budget, universe, twins=twins, seed=seed, turn=turn)

    def __str__(self) -> str:
        layout = f"{self.filters} filters, {self.blocks} blocks{', lean' if self.lean else ''}"
        return f"`{self.recipe}`, {layout}, {self.optimizer.title()}"


CANDIDATES = (
    Candidate("paper", 64, 3, 0.5, 1e-3),
    Candidate("default", 64, 3, 0.5, 1e-3),
    Candidate("default", 32, 1, 0.0, _FULL.learning_rate, lean=True, optimizer="muon"),  # `full`
    Candidate("default", 64, 2, 0.0, 1e-2, lean=True, optimizer="muon"),
)


def run(seconds: int = 10, seeds: int = 3, galaxies: int = 32_000, held_out: int = 2000) -> list[Result]:
    universe = make_universe(train=galaxies, test=held_out)
    paces = in_turns([partial(one.train, universe, _PACING_STEPS, twins=False, seed=0) for one in CANDIDATES])
    steps = [round(_PACING_STEPS * seconds / pace.seconds) for pace in paces]
    calls = [
        partial(one.train, universe, count, twins=twins)
        for one, count in zip(CANDIDATES, steps, strict=True)
        for twins in (False, True)
    ]
    # A seed at a time, since every waiting process holds its share of the GPU's memory.
    trained = [in_turns([partial(call, seed=seed) for call in calls]) for seed in range(seeds)]
    return [
        _result(one, steps[k], [Pair(*networks[2 * k : 2 * k + 2]) for networks in trained])
        for k, one in enumerate(CANDIDATES)
    ]


def _result(one: Candidate, steps: int, pairs: Sequence[Pair]) -> Result:
    deltas, errors = np.transpose([pair.delta_llr() for pair in pairs])
    validation = np.mean([pair.observed.validation_nats_per_pixel for pair in pairs])
    return Result(
        work=f"{one} (Keras on {backend()})",
        ours=float(np.mean(-deltas / errors)),
        unit="σ",
        note=f"{steps} steps at {one.rate:g} in {pairs[0].observed.seconds:.1f} s. Validation "
        f"{validation:.4f} nats/pixel. Δ⟨LLR⟩ at 60% is {deltas.mean():.2f} ± {errors.mean():.2f}, with a "
        f"scatter of {deltas.std(ddof=1):.2f} between seeds.",
    )
