"""The arithmetic that a network's convolutions need."""

import math

from keras import layers

from benchmarks.networks.plain import PlainPixelCNN
from llrcore.model.spec import NetworkSpec


def forward_flops(spec: NetworkSpec) -> int:
    """Count multiplications and additions for one image."""
    total = 0
    for layer in PlainPixelCNN(spec).body.layers:
        if isinstance(layer, layers.Conv2D | layers.Conv2DTranspose):
            _, height, width, _ = (layer.output if isinstance(layer, layers.Conv2D) else layer.input).shape
            total += 2 * height * width * math.prod(layer.kernel.shape)
    return total
