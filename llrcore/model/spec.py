"""The shape and training budget of a network, for each recipe and size."""

from dataclasses import dataclass, replace
from typing import Literal

Recipe = Literal["default", "paper"]
Size = Literal["small", "full"]
Optimizer = Literal["adam", "muon"]

IMAGE_PX = 32
CAP = 1.0
"""The largest pixel value that a network sees."""


@dataclass(frozen=True, kw_only=True)
class NetworkSpec:
    """All that is needed to rebuild a network.

    ``blocks`` counts gated residual blocks per resolution. ``sky_rms`` is the sky noise of the network's
    input pixels, in their own units; only the mixture likelihood uses it.

    A ``lean`` network is PixelCNN++ without its dearest parts. It has no blocks at full resolution on the way
    down, only the output's stream comes up again, and its ELU is plain and not concatenated.
    """

    filters: int
    blocks: int
    dropout: float
    likelihood: Literal["mixture", "gaussian"]
    sky_rms: float
    lean: bool = False

    def __post_init__(self) -> None:
        sized = 1 <= self.filters <= 128 and 0 <= self.blocks <= 6 and 0 <= self.dropout < 1
        if not (sized and 0 <= self.sky_rms <= CAP and self.likelihood in ("mixture", "gaussian")):
            raise ValueError(f"{self} is beyond 128 filters and 6 blocks, or is no network")


@dataclass(frozen=True, kw_only=True)
class TrainingSchedule:
    """A linear warm-up and a cosine decay to zero, validated and saved every ``round_steps``."""

    steps: int
    batch_size: int
    learning_rate: float
    warmup_fraction: float
    round_steps: int
    optimizer: Optimizer = "adam"


def network_spec(recipe: Recipe, size: Size, *, sky_rms: float) -> NetworkSpec:
    """Return the network of a recipe and size. ``full`` is the paper's, with 5.4 million weights."""
    full = size == "full"
    return NetworkSpec(
        filters=64 if full else 16,
        blocks=3 if full else 1,
        dropout=0.5 if full else 0.0,
        likelihood="gaussian" if recipe == "paper" else "mixture",
        sky_rms=sky_rms,
        lean=not full,
    )


def schedule(recipe: Recipe, size: Size) -> TrainingSchedule:
    """Return the training budget of a recipe and size."""
    if size == "small":
        small = TrainingSchedule(
            steps=1200, batch_size=16, learning_rate=2e-2, warmup_fraction=0.05, round_steps=100
        )
        return small if recipe == "paper" else replace(small, optimizer="muon")
    full = TrainingSchedule(
        steps=20_000, batch_size=128, learning_rate=1e-3, warmup_fraction=0.02, round_steps=500
    )
    if recipe == "paper":
        return replace(full, steps=1_000_000, batch_size=64, learning_rate=3e-6, warmup_fraction=0.0)
    return full
