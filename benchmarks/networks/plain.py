"""The baseline: PixelCNN++ as one would first write it, from stock Keras layers."""

from typing import Any

import keras
from keras import layers, ops

from llrcore.model.layers import ABOVE, LEFT, Kernel
from llrcore.model.likelihood import Gaussian, Mixture
from llrcore.model.spec import IMAGE_PX, NetworkSpec
from llrcore.model.weights import Tensor


class PlainPixelCNN(keras.Model):
    """Maps images to the log-likelihood of each pixel, and trains on their mean."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.likelihood = Mixture(spec.sky_rms) if spec.likelihood == "mixture" else Gaussian()
        features = keras.Input((IMAGE_PX, IMAGE_PX, self.likelihood.channels))
        hidden = layers.ELU()(_streams(features, spec))
        self.body = keras.Model(features, _conv(hidden, self.likelihood.outputs, (1, 1), gain=0.05))
        self.built = True

    def call(self, images: Tensor, training: bool = False) -> Tensor:
        outputs = self.body(self.likelihood.features(images), training=training)
        return self.likelihood.log_prob(images, images, outputs)

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Tensor = None, *_: Any, **__: Any) -> Tensor:
        return -ops.mean(y_pred)


def _streams(features: Tensor, spec: NetworkSpec) -> Tensor:
    filters, down, right = spec.filters, ((1, 0), (0, 0)), ((0, 0), (1, 0))

    def shift(x: Tensor, padding: tuple[Kernel, Kernel]) -> Tensor:
        return layers.Cropping2D([side[::-1] for side in padding])(layers.ZeroPadding2D(padding)(x))

    def block(x: Tensor, kernel: Kernel, *sides: Tensor) -> Tensor:
        hidden = _conv(_concat_elu(x), filters, kernel)
        if sides:
            hidden += _conv(_concat_elu(ops.concatenate(sides, -1)), filters, (1, 1))
        hidden = layers.Dropout(spec.dropout)(_concat_elu(hidden))
        value, gate = ops.split(_conv(hidden, 2 * filters, kernel, gain=0.3), 2, -1)
        return x + value * ops.sigmoid(gate)

    above = shift(_conv(features, filters, ABOVE), down)
    left = shift(_conv(features, filters, (1, 3)), down) + shift(_conv(features, filters, (2, 1)), right)
    skips = []
    for level in range(3):
        if level:
            above, left = _conv(above, filters, ABOVE, strides=2), _conv(left, filters, LEFT, strides=2)
        skips.append((above, left))
        for _ in range(spec.blocks):
            above = block(above, ABOVE)
            left = block(left, LEFT, above)
            skips.append((above, left))
    skips.pop()
    for level in range(3):
        if level:
            above = layers.Cropping2D(((0, 0), (1, 0)))(layers.Conv2DTranspose(filters, ABOVE, 2)(above))
            left = layers.Conv2DTranspose(filters, LEFT, 2)(left)
        for _ in range(spec.blocks + bool(level)):
            skip_above, skip_left = skips.pop()
            above = block(above, ABOVE, skip_above)
            left = block(left, LEFT, above, skip_left)
    return left


def _conv(x: Tensor, filters: int, kernel: Kernel, *, strides: int = 1, gain: float = 1.0) -> Tensor:
    height, width = kernel
    if kernel != (1, 1):
        x = layers.ZeroPadding2D(((height - 1, 0), (width // 2, (width - 1) // 2)))(x)
    return layers.Conv2D(filters, kernel, strides, kernel_initializer=_initializer(gain))(x)


def _initializer(gain: float) -> Any:
    return keras.initializers.VarianceScaling(gain**2)


def _concat_elu(x: Tensor) -> Tensor:
    return layers.ELU()(layers.Concatenate()([x, -x]))
