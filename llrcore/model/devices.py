"""Where and how a network runs: XLA, mixed precision and the node's GPUs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras

from llrcore.arrays import Array
from llrcore.model.spec import Size

_GPU_SCORING_BATCH = 256


@dataclass(frozen=True, kw_only=True)
class Devices:
    """``strategy`` is TensorFlow's, when it mirrors a network over several devices."""

    xla: bool = False
    hidden_dtype: str = "float32"
    scoring_batch: int = 32
    strategy: Any = None

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync) if self.strategy else 1

    @property
    def compile_step(self) -> bool:
        """Whether XLA compiles the whole training step. It cannot span TensorFlow's replicas."""
        return self.xla and self.strategy is None

    def compile_replica(self, forward: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """Have XLA compile each replica's forward and backward pass where it cannot have the whole step."""
        if self.compile_step or not self.xla:
            return forward
        import tensorflow as tf

        compiled: Callable[[Any], Any] = tf.function(forward, jit_compile=True)
        return compiled


def claim_devices(size: Size) -> Devices:
    """Set this process up for a size of network: ``full`` takes every GPU there is, ``small`` none.

    Cards with bfloat16 arithmetic (compute capability 8) use it, and older ones float16. TensorFloat-32 is
    turned off: it would round the float32 layers, and so the likelihood, to 10 bits.
    """
    if keras.backend.backend() == "jax":
        gpus = [device for device in keras.distribution.list_devices() if device.startswith(("gpu", "cuda"))]
        if size == "small" or not gpus:
            return Devices(xla=True)
        import jax

        jax.config.update("jax_default_matmul_precision", "float32")
        if len(gpus) > 1:
            keras.distribution.set_distribution(keras.distribution.DataParallel())
        return Devices(xla=True, hidden_dtype="bfloat16", scoring_batch=_GPU_SCORING_BATCH)

    import tensorflow as tf

    gpus = tf.config.list_physical_devices("GPU")
    if size == "small" or not gpus:
        return Devices()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    cards = map(tf.config.experimental.get_device_details, gpus)
    oldest = min(card.get("compute_capability", (0,)) for card in cards)
    return Devices(
        xla=True,
        hidden_dtype="bfloat16" if oldest[0] >= 8 else "float16",
        scoring_batch=_GPU_SCORING_BATCH,
        strategy=tf.distribute.MirroredStrategy() if len(gpus) > 1 else None,
    )


def fit_in_order(model: keras.Model, inputs: Array | tuple[Array, ...], batch_size: int) -> float:
    """Take one training step for each batch of ``inputs``, and return the model's mean loss."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        # Keras would batch arrays under tf.data's autotuner, which sleeps for ever longer spells.
        # On busy cores `fit` then waits for the last to end, which can take as long as all the steps did.
        options = tf.data.Options()
        options.autotune.enabled = False
        batches = tf.data.Dataset.from_tensor_slices((inputs,)).batch(batch_size, drop_remainder=True)
        fitted = model.fit(batches.with_options(options), shuffle=False, verbose=0)
    else:
        fitted = model.fit(inputs, batch_size=batch_size, shuffle=False, verbose=0)
    return float(fitted.history["loss"][-1])
