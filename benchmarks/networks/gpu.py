"""On one GPU: the paper's network, the ``full`` schedule beside a longer one, and mixed precision."""

from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.networks import paper_rates
from benchmarks.networks.pairs import Pair, backend, in_turns, train_on_gpu
from benchmarks.networks.toy import SKY_RMS, make_universe
from benchmarks.result import Result
from llrcore.model.spec import network_spec
from llrcore.observe.recipes import training_schedule


def run(galaxies: int = 32_000, held_out: int = 2000) -> list[Result]:
    universe, spec = (
        make_universe(train=galaxies, test=held_out),
        network_spec("mixture", "full", sky_rms=SKY_RMS),
    )
    budget = training_schedule("default", "full", galaxies)
    variants: list[dict[str, Any]] = [
        {"schedule": budget},
        {"schedule": replace(budget, steps=3 * budget.steps)},
        {"schedule": budget, "hidden_dtype": "float32"},
    ]
    calls: list[Any] = [partial(measure, universe) for measure in (paper_rates.ours, paper_rates.baseline)]
    calls += [
        partial(train_on_gpu, spec, universe=universe, twins=twins, **variant)
        for variant in variants
        for twins in (False, True)
    ]
    rate, stock, *trained = in_turns(calls)
    mixed, longer, exact = map(Pair, trained[::2], trained[1::2])

    where, flops = f"(Keras on {backend()})", rate * stock["image_flops"]
    shortfalls = [
        long.validation_nats_per_pixel - short.validation_nats_per_pixel
        for long, short in ((longer.observed, mixed.observed), (longer.sersic, mixed.sersic))
    ]
    (mean, error), (exact_mean, _) = mixed.mean_llr(), exact.mean_llr()
    return [
        Result(
            work=f"Training the paper's network {where}",
            ours=rate,
            baseline=stock["augmented"],
            unit="images/s",
            higher_is_better=True,
            min_ratio=5,
            note=f"{flops / 1e12:.0f} TFLOP/s, which is {flops / stock['peak_flops']:.0%} of the "
            f"{stock['peak_flops'] / 1e12:.0f} of a bfloat16 matrix product. Without its augmentation the "
            f"baseline makes {stock['unaugmented']:,.0f} images/s.",
        ),
        Result(
            work=f"`default`, `full`: one network {where}",
            ours=mixed.seconds,
            unit="s",
            limit=180,
            note=f"Of that, {mixed.observed.seconds:.0f} s is training; float32 takes "
            f"{exact.observed.seconds:.0f} s. The rest is compiling, beside other processes.",
        ),
        Result(
            work="… validation, below a run three times as long",
            ours=max(shortfalls),
            unit="nats/pixel",
            limit=0.005,
            note=f"Observed {shortfalls[0]:.4f} and twins {shortfalls[1]:.4f}. "
            f"As scheduled: {_values(mixed)}. Three times as long: {_values(longer)}.",
        ),
        Result(
            work="… ⟨LLR⟩ moved by training in mixed precision",
            ours=abs(mean - exact_mean) / error,
            unit="of its error",
            limit=0.1,
            note=f"In float32: {_values(exact)}. Scoring is always in float32.",
        ),
    ]


def _values(pair: Pair) -> str:
    return "⟨LLR⟩ {:.2f} ± {:.2f}, Δ⟨LLR⟩ at 60% {:.2f} ± {:.2f}".format(*pair.mean_llr(), *pair.delta_llr())
