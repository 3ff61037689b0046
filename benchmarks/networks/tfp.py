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
    """Train it at the size of ``spec``, with the pipeline's augmentation, optimisers and schedule."""
    import tensorflow as tf
    import tf_keras
    from tensorflow_probability import distributions

    from llrcore.model.optimizers import muon_step
    from llrcore.model.training import orient

    started, rng = time.process_time(), generator(0, "tfp")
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
    adam = tf_keras.optimizers.Adam(rate, beta_2=0.99, jit_compile=False)
    weights = network.trainable_variables
    kernels = [one for one in weights if schedule.optimizer == "muon" and one.shape.rank > 1]
    momenta = {kernel.ref(): tf.Variable(tf.zeros_like(kernel)) for kernel in kernels}

    def log_prob(images: Array) -> Array:
        levels = tf.clip_by_value(tf.round((images - _LOWEST) / _STEP), 0, _LEVELS)
        logp: Array = network.log_prob(levels[..., None]) - IMAGE_PX**2 * np.log(_STEP)
        return logp

    def step(images: Array, codes: Array) -> None:
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(log_prob(orient(images, codes))) / IMAGE_PX**2
        gradients, others = tf.clip_by_global_norm(tape.gradient(loss, weights), 1.0)[0], []
        for gradient, variable in zip(gradients, weights, strict=True):
            if variable.ref() in momenta and gradient is not None:
                mean = momenta[variable.ref()].assign(0.9 * momenta[variable.ref()] + 0.1 * gradient)
                change = tf.reshape(muon_step(0.9 * mean + 0.1 * gradient), variable.shape)
                variable.assign_sub(rate(adam.iterations) * change)
            else:
                others.append((gradient, variable))
        adam.apply_gradients(others)

    images, traced_step, traced = universe.images("train", twins=twins), *map(tf.function, (step, log_prob))
    for number in range(schedule.steps):
        chosen = rng.integers(len(images), size=schedule.batch_size)
        traced_step(images[chosen, 0], rng.integers(8, size=schedule.batch_size))
        if number == 0:
            start_up_seconds = time.process_time() - started
    seconds = time.process_time() - started - start_up_seconds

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
