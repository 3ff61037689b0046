"""Running a reference's networks in the caller's own process, and leaving that as it was."""

import os
import random
from contextlib import nullcontext
from functools import cache

import numpy as np

from llrcore.reference import Reference
from llrcore.scoring import score
from llrcore.shards import PreparedShard, ScoredShard
from llrjobs.pipeline.tensorflow_setup import load_tensorflow


def score_here(prepared: PreparedShard, reference: Reference) -> ScoredShard:
    """Score a shard on the devices that a run would use.

    A small network stays on the CPU. On a GPU, TensorFloat-32 would round its likelihoods.
    """
    states = random.getstate(), np.random.get_state()  # noqa: NPY002 - Keras draws from both
    try:
        _load_quietly()
        import keras

        with keras.device("cpu:0") if reference.method.size == "small" else nullcontext():
            return score(prepared, reference)
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])  # noqa: NPY002


@cache
def _load_quietly() -> None:
    """TensorFlow reads its variables only as it starts, and sets some that would affect other programs."""
    before = dict(os.environ)
    try:
        load_tensorflow(whole_node=True)
        import tensorflow as tf

        tf.config.list_physical_devices()
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
