"""Training one network on arrays, with any Keras backend."""

import io
import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import keras
import numpy as np
from keras import ops

from llrcore.arrays import Array
from llrcore.errors import InputError
from llrcore.model.devices import Devices, fit_in_order
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.network import PixelCNN
from llrcore.model.optimizers import make_optimizer
from llrcore.model.spec import NetworkSpec, TrainingSchedule
from llrcore.model.weights import Tensor
from llrcore.seeds import generator

OVERFIT_NATS_PER_PIXEL = 0.005
"""The last weights are kept unless an earlier round validated better by more than this."""
_MAX_VALIDATION_IMAGES = 2048


def orient(images: Tensor, codes: Tensor) -> Tensor:
    """Flip and turn each image on the device. The bits of a code in 0–7 flip y, flip x and transpose."""
    codes = ops.reshape(codes, (-1, 1, 1))
    images = ops.where(codes % 2 == 1, ops.flip(images, axis=1), images)
    images = ops.where(codes // 2 % 2 == 1, ops.flip(images, axis=2), images)
    return ops.where(codes // 4 == 1, ops.transpose(images, (0, 2, 1)), images)


class _Objective(keras.Model):
    """The mean log-likelihood per pixel of each image, after augmentation."""

    def __init__(self, network: PixelCNN, devices: Devices) -> None:
        super().__init__(dtype="float32", name="objective")
        self.network, self._replicas = network, devices.replicas
        self.forward = devices.compile_replica(
            lambda images: network(images, training=True, hidden_dtype=devices.hidden_dtype)
        )
        self.built = True

    def call(self, batch: tuple[Tensor, Tensor]) -> Tensor:
        return ops.mean(self.forward(orient(*batch)), axis=(1, 2))

    def compute_loss(self, x: Any = None, y: Any = None, y_pred: Tensor = None, *_: Any, **__: Any) -> Tensor:
        """Return this replica's share of the batch's loss: Keras adds up the replicas' gradients."""
        return -ops.mean(y_pred) / self._replicas

    def reset_metrics(self) -> None:
        """Let the mean loss run on, from one part of an interrupted round to the next."""

    def start_round(self) -> None:
        super().reset_metrics()


class Training:
    """One network's training, advanced a round at a time.

    The initial weights, the order of the images and their orientations follow from ``seed`` alone. The two
    networks of a pair therefore see each galaxy and its twin at the same step, and much of the noise of
    optimisation cancels in their ratio.

    Parameters
    ----------
    images, validation
        ``(n, views, 32, 32)``. One view of a galaxy is drawn each time it is shown.
    """

    def __init__(
        self,
        spec: NetworkSpec,
        schedule: TrainingSchedule,
        images: Array,
        validation: Array,
        *,
        seed: int,
        devices: Devices,
    ) -> None:
        self.schedule, self.seed, self.step = schedule, seed, 0
        self.history: list[dict[str, float]] = []
        self._images, self._validation = images, validation[:_MAX_VALIDATION_IMAGES, 0]
        self.interrupted, self._scoring_batch = False, devices.scoring_batch
        scope: AbstractContextManager[Any] = devices.strategy.scope() if devices.strategy else nullcontext()
        with scope:
            self._objective = _Objective(PixelCNN(spec, seed=seed), devices)
            optimizer = make_optimizer(schedule, self._objective.network.bank)
            if devices.hidden_dtype == "float16":
                optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            self._objective.compile(optimizer=optimizer, jit_compile=devices.compile_step)
            self._objective.optimizer.build(self._objective.trainable_variables)
        # Validation runs on one device, as scoring will.
        self._copy = PixelCNN(spec)
        self._copy.compile(jit_compile=devices.xla)
        self._best = self._weights()

    def rounds(self) -> Iterator[dict[str, float]]:
        """Train to the end, yielding each round's row of ``history``; a checkpoint can be taken at each.

        Raises
        ------
        InputError
            As soon as a round's loss is not finite. The same settings would fail again.
        """
        while self.step < self.schedule.steps and not self.interrupted:
            start = int(self.history[-1]["step"]) if self.history else 0
            stop = min(start + self.schedule.round_steps, self.schedule.steps)
            loss = fit_in_order(self._objective, self._batches(self.step, stop), self.schedule.batch_size)
            train, weights = -loss, self._weights()
            if not (np.isfinite(train) and np.isfinite(weights).all()):
                raise InputError(
                    f"The training loss became NaN between steps {start} and {stop}. "
                    f"Set training.learning_rate below {self.schedule.learning_rate:g}."
                )
            shown = float(ops.convert_to_numpy(self._objective.metrics[0].count))
            self.step = start + round(shown / self.schedule.batch_size)
            if self.step < stop:
                return
            self._objective.start_round()
            self._copy.vector.assign(weights)
            maps = log_likelihood_maps(self._copy, self._validation, batch_size=self._scoring_batch)
            validation = float(maps.mean(dtype="float64"))
            if validation > self._best_validation():
                self._best = weights
            row = {"step": stop, "train_nats_per_pixel": train, "validation_nats_per_pixel": validation}
            self.history.append(row)
            yield row

    def interrupt(self) -> None:
        """End `rounds` after the step in progress. A signal handler may call this."""
        self.interrupted = self._objective.stop_training = True

    def network(self) -> PixelCNN:
        """Return the trained network in float32: the last weights, or the best if the last overfit."""
        overfit = self._best_validation() - self.history[-1]["validation_nats_per_pixel"]
        self._copy.vector.assign(self._best if overfit > OVERFIT_NATS_PER_PIXEL else self._weights())
        return self._copy

    def checkpoint(self) -> bytes:
        """Return the weights, optimiser state, dropout generators and history as an ``.npz`` file."""
        buffer = io.BytesIO()
        state = [ops.convert_to_numpy(variable) for variable in self._state()]
        np.savez(buffer, *state, best=self._best, step=self.step, history=json.dumps(self.history))
        return buffer.getvalue()

    def restore(self, checkpoint: bytes) -> None:
        """Continue from a checkpoint of a training with the same arguments."""
        saved = np.load(io.BytesIO(checkpoint), allow_pickle=False)
        for number, variable in enumerate(self._state()):
            variable.assign(saved[f"arr_{number}"])
        self._best, self.step = saved["best"], int(saved["step"])
        self.history = json.loads(saved["history"].item())

    def _state(self) -> list[Any]:
        objective = self._objective
        return [*objective.network.variables, *objective.optimizer.variables, *objective.metrics[0].variables]

    def _weights(self) -> Array:
        return np.array(ops.convert_to_numpy(self._objective.network.vector))

    def _best_validation(self) -> float:
        return max((row["validation_nats_per_pixel"] for row in self.history), default=-np.inf)

    def _batches(self, start: int, stop: int) -> tuple[Array, Array]:
        """Return the images and orientation codes of steps ``start`` to ``stop``."""
        count, views = self._images.shape[:2]
        first, last = start * self.schedule.batch_size, stop * self.schedule.batch_size
        draws: list[Any] = []
        for epoch in range(first // count, (last - 1) // count + 1):
            rng = generator(self.seed, "epoch", epoch)
            draws.append(
                [rng.permutation(count), rng.integers(views, size=count), rng.integers(8, size=count)]
            )
        order, view, codes = np.concatenate(draws, axis=1)[:, first % count :][:, : last - first]
        return self._images[order, view].astype("float32", copy=False), codes.astype("int32")
