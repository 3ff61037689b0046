"""The shape and training budget of a network."""

from dataclasses import dataclass
from typing import Literal

Likelihood = Literal["mixture", "gaussian"]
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

    A ``lean`` network is PixelCNN++ without its most expensive layers. It has no blocks at full resolution on
    the way down, only the output's stream comes up again, and its ELU is plain, not concatenated.
    """

    filters: int
    blocks: int
    dropout: float
    likelihood: Likelihood
    sky_rms: float
    lean: bool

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
    optimizer: Optimizer


def network_spec(likelihood: Likelihood, size: Size, *, sky_rms: float) -> NetworkSpec:
    """Return the network of a size.

    ``full`` with the paper's Gaussian output is the paper's network, with 5.4 million weights. Every other
    is lean.
    """
    if (likelihood, size) == ("gaussian", "full"):
        return NetworkSpec(
            filters=64, blocks=3, dropout=0.5, likelihood=likelihood, sky_rms=sky_rms, lean=False
        )
    filters = 32 if size == "full" else 16
    return NetworkSpec(
        filters=filters, blocks=1, dropout=0.0, likelihood=likelihood, sky_rms=sky_rms, lean=True
    )
