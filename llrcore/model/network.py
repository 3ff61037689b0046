"""PixelCNN++: an exact likelihood for a 32 × 32 image, one pixel at a time in reading order."""

import io
import json
from dataclasses import asdict
from typing import Any

import keras
import numpy as np
from keras import ops

from llrcore.model.layers import KERNELS, CausalConv, GatedBlock, Tensor, shift
from llrcore.model.likelihood import Gaussian, Mixture
from llrcore.model.spec import IMAGE_PX, NetworkSpec

_RESOLUTIONS = 3


class PixelCNN(keras.Model):
    """Maps images ``(n, 32, 32)`` to the log-likelihood of each pixel, in nats and float32.

    ``precision`` is the Keras dtype policy of the hidden layers.
    """

    def __init__(self, spec: NetworkSpec, *, precision: str = "float32") -> None:
        super().__init__(dtype="float32", name="pixelcnn")
        self.spec = spec
        self.likelihood = Mixture(spec.sky_rms) if spec.likelihood == "mixture" else Gaussian()
        channels = self.likelihood.features(ops.zeros((1, IMAGE_PX, IMAGE_PX))).shape[-1]
        previous = keras.config.dtype_policy()
        keras.config.set_dtype_policy(precision)
        try:
            self.body = _body(spec, channels, self.likelihood.outputs)
        finally:
            keras.config.set_dtype_policy(previous)
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        return self.log_prob(images, images, training=training)

    def log_prob(self, values: Tensor, images: Tensor, *, training: bool = False) -> Tensor:
        """Return the log probability that each pixel has the given value, after the pixels of ``images``."""
        outputs = self.body(self.likelihood.features(images), training=training)
        return self.likelihood.log_prob(values, images, outputs)

    def to_bytes(self) -> bytes:
        """Return the specification and weights as an ``.npz`` file of plain arrays."""
        buffer = io.BytesIO()
        np.savez(buffer, *self.get_weights(), spec=json.dumps(asdict(self.spec)))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "PixelCNN":
        """Rebuild a saved network, in float32. No code is read from the file."""
        saved = np.load(io.BytesIO(data), allow_pickle=False)
        network = cls(NetworkSpec(**json.loads(saved["spec"].item())))
        network.set_weights([saved[f"arr_{i}"] for i in range(len(network.weights))])
        return network


def _body(spec: NetworkSpec, channels: int, outputs: int) -> keras.Model:
    """Build the two streams: ``above`` sees earlier rows, ``left`` also the earlier pixels of its own row."""
    filters = spec.filters

    def block(stream: Any, x: Tensor, *sides: Tensor) -> Tensor:
        layer = GatedBlock(filters, stream, side=bool(sides), dropout=spec.dropout)
        return layer(x, ops.concatenate(sides, axis=-1)) if sides else layer(x)

    def resample(above: Tensor, left: Tensor, direction: Any) -> tuple[Tensor, Tensor]:
        return (
            CausalConv(filters, KERNELS["above"], resample=direction)(above),
            CausalConv(filters, KERNELS["left"], resample=direction)(left),
        )

    features = keras.Input((IMAGE_PX, IMAGE_PX, channels), dtype="float32")
    above = shift(CausalConv(filters, (2, 3))(features), down=1)
    left = shift(CausalConv(filters, (1, 3))(features), down=1)
    left += shift(CausalConv(filters, (2, 1))(features), right=1)

    skips = []
    for level in range(_RESOLUTIONS):
        if level:
            above, left = resample(above, left, "down")
        skips.append((above, left))
        for _ in range(spec.blocks):
            above = block("above", above)
            left = block("left", left, above)
            skips.append((above, left))

    skips.pop()
    for level in range(_RESOLUTIONS):
        if level:
            above, left = resample(above, left, "up")
        for _ in range(spec.blocks + bool(level)):
            skip_above, skip_left = skips.pop()
            above = block("above", above, skip_above)
            left = block("left", left, above, skip_left)

    head = CausalConv(outputs, gain=0.05, dtype="float32", name="head")
    return keras.Model(features, head(ops.elu(left)), name="body")
