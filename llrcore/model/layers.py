"""The causal building blocks of PixelCNN++ (Salimans et al. 2017). Tensors are ``(n, y, x, channel)``.

They work on an image that is turned by 180°, so that earlier pixels lie at larger y and x. That is where
``same`` padding puts the spare zeros of an even kernel, so no convolution needs a padded copy of its input.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Literal

import numpy as np
from keras import ops

from llrcore.model.spec import NetworkSpec
from llrcore.model.weights import Filters, Tensor, WeightBank

Kernel = tuple[int, int]

ABOVE: Kernel = (2, 3)
"""The kernel of the stream that sees earlier rows."""
LEFT: Kernel = (2, 2)
"""The kernel of the stream that also sees the earlier pixels of its own row."""


@dataclass(frozen=True)
class Stream:
    """A stream's value at one depth. Up to three blocks read its activation, which is computed once."""

    value: Tensor

    @cached_property
    def elu(self) -> Tensor:
        return ops.elu(self.value)

    @cached_property
    def concat_elu(self) -> Tensor:
        """The ELU of both signs of each channel."""
        return ops.elu(ops.concatenate([self.value, -self.value], axis=-1))


class CausalConv:
    """A convolution that sees its own row and the one before.

    A kernel of odd width is centred on the pixel; one of even width ends at it. ``resample`` halves or
    doubles the resolution. ``gain`` is the initial norm of each filter.
    """

    def __init__(
        self,
        bank: WeightBank,
        inputs: int,
        outputs: int,
        kernel: Kernel = (1, 1),
        *,
        resample: Literal["down", "up"] | None = None,
        gain: float = 1.0,
    ) -> None:
        self._number = bank.reserve((*kernel, inputs, outputs), gain=gain)
        self._kernel, self._resample = kernel, resample

    def __call__(self, weights: Sequence[Filters], x: Tensor) -> Tensor:
        kernel, bias = (ops.cast(part, x.dtype) for part in weights[self._number])
        if self._resample == "up":
            return ops.add(ops.conv_transpose(x, ops.transpose(kernel, (0, 1, 3, 2)), 2, "same"), bias)
        if self._resample == "down":
            # A coarse pixel stands for the earliest of its four, so it may not see the other three.
            x = shift(x, rows=1, columns=int(self._kernel == LEFT))
        # TensorFlow fuses `ops.add` with the convolution, but not `+`.
        return ops.add(ops.conv(x, kernel, 2 if self._resample else 1, padding="same"), bias)


class GatedBlock:
    """A gated residual block of one stream. It also reads ``sides`` other streams."""

    def __init__(self, bank: WeightBank, spec: NetworkSpec, kernel: Kernel, *, sides: int) -> None:
        self._activate = attrgetter("elu" if spec.lean else "concat_elu")
        filters, activated = spec.filters, spec.filters * (1 if spec.lean else 2)
        self._first = CausalConv(bank, activated, filters, kernel)
        self._sides = [CausalConv(bank, activated, filters, gain=sides**-0.5) for _ in range(sides)]
        self._second = CausalConv(bank, activated, 2 * filters, kernel, gain=0.3)

    def __call__(
        self, weights: Sequence[Filters], x: Stream, *sides: Stream, dropout: Callable[[Tensor], Tensor]
    ) -> Stream:
        hidden = self._first(weights, self._activate(x))
        for conv, side in zip(self._sides, sides, strict=True):
            hidden += conv(weights, self._activate(side))
        value, gate = ops.split(self._second(weights, dropout(self._activate(Stream(hidden)))), 2, axis=-1)
        return Stream(x.value + value * ops.sigmoid(gate))


def shift(x: Tensor, *, rows: int = 0, columns: int = 0) -> Tensor:
    """Give each pixel the value from some rows and columns earlier, or zero beyond the edge."""
    inside = np.zeros(x.shape[1:], "float32")
    inside[: len(inside) - rows, : inside.shape[1] - columns] = 1
    # Slicing and padding, and their gradients, are slower in TensorFlow.
    return ops.roll(x, (-rows, -columns), (1, 2)) * ops.cast(inside, x.dtype)
