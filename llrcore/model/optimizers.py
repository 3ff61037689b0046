"""The optimisers: Adam, and Muon for a network's one vector of weights."""

from typing import Any

import keras
from keras import ops

from llrcore.model.spec import TrainingSchedule
from llrcore.model.weights import Tensor, WeightBank

_BETA_1, _BETA_2, _CLIP_NORM = 0.9, 0.99, 1.0
_ADAM_RMS = 0.2
"""The usual size of Adam's step at a rate of 1. Muon is given the same, so that one rate serves both."""
_FLOOR = 1e-5
"""Directions with less than this share of a matrix's squared norm are mostly rounding, and stay small."""


def make_optimizer(schedule: TrainingSchedule, bank: WeightBank) -> Any:
    """Return the optimiser of a schedule, for weights laid out by ``bank``."""
    return _Muon(schedule, bank) if schedule.optimizer == "muon" else adam(schedule)


def adam(schedule: TrainingSchedule) -> Any:
    """Return Adam at a schedule's rate."""
    return keras.optimizers.Adam(_rate(schedule), _BETA_1, _BETA_2, global_clipnorm=_CLIP_NORM)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Return a matrix with the same singular vectors, and singular values of 1."""
    matrix = matrix * ops.rsqrt(ops.sum(ops.square(matrix)) + 1e-30)
    squares, vectors = ops.eigh(ops.matmul(ops.transpose(matrix), matrix))
    return ops.matmul(ops.matmul(matrix, vectors * ops.rsqrt(squares + _FLOOR)), ops.transpose(vectors))


def muon_step(momentum: Tensor) -> Tensor:
    """Return a kernel's step at a rate of 1, flattened. The last axis of its ``momentum`` is the outputs'."""
    matrix = ops.reshape(momentum, (-1, momentum.shape[-1]))
    return ops.ravel(orthogonalise(matrix)) * _ADAM_RMS * max(matrix.shape) ** 0.5


class _Muon(keras.optimizers.Optimizer):
    """Moves each kernel along its orthogonalised momentum (Jordan et al. 2024), and all else as Adam does.

    The Muon in Keras needs a variable for each kernel.
    """

    def __init__(self, schedule: TrainingSchedule, bank: WeightBank) -> None:
        super().__init__(_rate(schedule), global_clipnorm=_CLIP_NORM, name="muon")
        self._bank = bank

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        (vector,) = variables
        self._mean = self.add_variable_from_reference(vector, "mean")
        self._square = self.add_variable_from_reference(vector, "square")

    def update_step(self, gradient: Tensor, variable: keras.Variable, learning_rate: Tensor) -> None:
        count = ops.cast(self.iterations + 1, "float32")
        mean = _BETA_1 * self._mean + (1 - _BETA_1) * gradient
        square = _BETA_2 * self._square + (1 - _BETA_2) * ops.square(gradient)
        adam_step = mean * (ops.sqrt(1 - _BETA_2**count) / (1 - _BETA_1**count)) / (ops.sqrt(square) + 1e-7)
        # Nesterov's momentum. `eigh` would raise on a NaN, which Adam's step passes on to be reported.
        ahead = ops.nan_to_num(_BETA_1 * mean + (1 - _BETA_1) * gradient)
        steps = []
        for (kernel, *_), (_, gain, bias) in zip(*map(self._bank.split, (ahead, adam_step)), strict=True):
            steps += [muon_step(kernel), gain, bias]
        self.assign(self._mean, mean)
        self.assign(self._square, square)
        self.assign_sub(variable, learning_rate * ops.concatenate(steps))


def _rate(schedule: TrainingSchedule) -> Any:
    warmup = round(schedule.steps * schedule.warmup_fraction)
    return keras.optimizers.schedules.CosineDecay(
        0.0 if warmup else schedule.learning_rate,
        schedule.steps - warmup,
        warmup_target=schedule.learning_rate if warmup else None,
        warmup_steps=warmup,
    )
