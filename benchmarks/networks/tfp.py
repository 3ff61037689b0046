"""A baseline: TensorFlow Probability's PixelCNN, which models whole numbers."""

import time

import numpy as np

from benchmarks.networks.pairs import Trained, likelihoods
from benchmarks.networks.toy import Universe
from llrcore.arrays import Array
from llrcore.model.spec import CAP, IMAGE_PX, NetworkSpec, TrainingSchedule
from llrcore.seeds import generator

_LEVELS, _LOWEST = 2048, -0.024
_STEP = (CAP - _LOWEST) / _LEVELS  # a sixth of the sky noise


def train_tfp(spec: NetworkSpec, schedule: TrainingSchedule, universe: Universe, *, twins: bool) -> Trained:
    """Train it at the size of ``spec``, with Adam and the pipeline's augmentation and schedule."""
    import tensorflow as tf
    import tf_keras
    from tensorflow_probability import distributions

    from llrcore.model.training import orient

    started, rng = time.perf_counter(), generator(0, "tfp")
    tf_keras.utils.set_random_seed(0)
    network = distributions.PixelCNN(
        (IMAGE_PX, IMAGE_PX, 1),
        num_resnet=spec.blocks,
        num_filters=spec.filters,
        num_logistic_mix=3,
        dropout_p=spec.dropout,
        high=_LEVELS,
    )
    warmup = round(schedule.steps * schedule.warmup_fraction)
    rate = tf_keras.optimizers.schedules.CosineDecay(
        0.0, schedule.steps - warmup, warmup_target=schedule.learning_rate, warmup_steps=warmup
    )
    adam = tf_keras.optimizers.Adam(rate, beta_2=0.99, global_clipnorm=1.0, jit_compile=False)

    def log_prob(images: Array) -> Array:
        levels = tf.clip_by_value(tf.round((images - _LOWEST) / _STEP), 0, _LEVELS)
        logp: Array = network.log_prob(levels[..., None]) - IMAGE_PX**2 * np.log(_STEP)
        return logp

    def step(images: Array, codes: Array) -> None:
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(log_prob(orient(images, codes))) / IMAGE_PX**2
        adam.minimize(loss, network.trainable_variables, tape)

    images, traced_step, traced = universe.images("train", twins=twins), *map(tf.function, (step, log_prob))
    for number in range(schedule.steps):
        chosen = rng.integers(len(images), size=schedule.batch_size)
        traced_step(images[chosen, 0], rng.integers(8, size=schedule.batch_size))
        if number == 0:
            start_up_seconds = time.perf_counter() - started
    seconds = time.perf_counter() - started - start_up_seconds

    def score(images: Array) -> Array:
        parts = np.array_split(np.array(images), len(images) // 64 + 1)
        return np.concatenate([traced(part) for part in parts])[:, None, None]

    validation = score(universe.images("validation", twins=twins)[:, 0]).mean() / IMAGE_PX**2
    return Trained(
        start_up_seconds=start_up_seconds,
        seconds=seconds,
        validation_nats_per_pixel=float(validation),
        logp=likelihoods(score, universe),
    )
