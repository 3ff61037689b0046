"""The causal building blocks of PixelCNN++ (Salimans et al. 2017). Tensors are ``(n, y, x, channel)``."""

from typing import Any, Literal

import keras
from keras import ops

Tensor = Any
Stream = Literal["above", "left"]

KERNELS: dict[Stream, tuple[int, int]] = {"above": (2, 3), "left": (2, 2)}


class CausalConv(keras.layers.Layer):
    """A weight-normalised convolution that sees its own row and those above.

    A kernel of odd width is centred on the pixel; one of even width ends at it. ``resample`` halves or
    doubles the resolution. ``gain`` is the initial norm of each filter.
    """

    def __init__(
        self,
        filters: int,
        kernel: tuple[int, int] = (1, 1),
        *,
        resample: Literal["down", "up"] | None = None,
        gain: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.kernel, self.resample, self.initial_gain = filters, kernel, resample, gain

    def build(self, shape: tuple[int, ...]) -> None:
        self.direction = self.add_weight(
            name="direction",
            shape=(*self.kernel, shape[-1], self.filters),
            initializer="lecun_normal",
            autocast=False,
        )
        self.gain = self.add_weight(
            name="gain",
            shape=(self.filters,),
            initializer=keras.initializers.Constant(self.initial_gain),
            autocast=False,
        )
        self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer="zeros")

    def call(self, x: Tensor) -> Tensor:
        scale = self.gain * ops.rsqrt(ops.sum(ops.square(self.direction), axis=(0, 1, 2)))
        weights = ops.cast(self.direction * scale, self.compute_dtype)
        height, width = self.kernel
        right = width // 2 if width % 2 else 0
        if self.resample == "up":
            x = ops.conv_transpose(x, ops.transpose(weights, (0, 1, 3, 2)), strides=2)
            x = ops.split(x, [right], axis=2)[1] if right else x
        else:
            x = ops.pad(x, ((0, 0), (height - 1, 0), (width - 1 - right, right), (0, 0)))
            x = ops.conv(x, weights, strides=2 if self.resample else 1)
        return x + self.bias


class GatedBlock(keras.layers.Layer):
    """A gated residual block of one stream, with an optional side input."""

    def __init__(self, filters: int, stream: Stream, *, side: bool, dropout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first = CausalConv(filters, KERNELS[stream])
        self.side = CausalConv(filters) if side else None
        self.dropout = keras.layers.Dropout(dropout)
        self.second = CausalConv(2 * filters, KERNELS[stream], gain=0.3)

    def call(self, x: Tensor, side: Tensor = None, training: bool = False) -> Tensor:
        hidden = self.first(_concat_elu(x))
        if self.side is not None:
            hidden += self.side(_concat_elu(side))
        hidden = self.second(self.dropout(_concat_elu(hidden), training=training))
        value, gate = ops.split(hidden, 2, axis=-1)
        return x + value * ops.sigmoid(gate)


def shift(x: Tensor, *, down: int = 0, right: int = 0) -> Tensor:
    """Move a square image down or to the right, filling with zeros."""
    padded = ops.pad(x, ((0, 0), (down, 0), (right, 0), (0, 0)))
    return ops.split(padded, [x.shape[1]], axis=1 if down else 2)[0]


def _concat_elu(x: Tensor) -> Tensor:
    return ops.elu(ops.concatenate([x, -x], axis=-1))
