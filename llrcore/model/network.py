"""PixelCNN++: an exact likelihood for a 32 × 32 image, one pixel at a time in reading order."""

import io
import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial

import keras
import numpy as np
from keras import ops

from llrcore.errors import InputError
from llrcore.model.layers import ABOVE, LEFT, CausalConv, GatedBlock, Stream, shift
from llrcore.model.likelihood import Gaussian, Mixture
from llrcore.model.spec import NetworkSpec
from llrcore.model.weights import Filters, Tensor, WeightBank
from llrcore.seeds import generator

_RESOLUTIONS = 3
_MOST_SAVED_BYTES = 256 << 20


class PixelCNN(keras.Model):
    """Maps images ``(n, 32, 32)`` to the log-likelihood of each pixel, in nats and float32.

    ``seed`` gives the starting weights and the dropout.
    """

    def __init__(self, spec: NetworkSpec, *, seed: int = 0) -> None:
        super().__init__(dtype="float32", name="pixelcnn")
        self.spec = spec
        self.likelihood = Mixture(spec.sky_rms) if spec.likelihood == "mixture" else Gaussian()
        self.bank, rng = WeightBank(), generator(seed, "weights")
        self._body = _Body(self.bank, spec, self.likelihood.channels, self.likelihood.outputs)
        start = self.bank.initial(rng)
        self.vector = self.add_weight(name="vector", shape=start.shape, initializer=lambda *_, **__: start)
        self.dropout_seeds = keras.random.SeedGenerator(int(rng.integers(2**31)))
        self.built = True

    def call(self, images: Tensor, training: bool = False, hidden_dtype: str = "float32") -> Tensor:
        return self.log_prob(images, images, training=training, hidden_dtype=hidden_dtype)

    def log_prob(
        self, values: Tensor, images: Tensor, *, training: bool = False, hidden_dtype: str = "float32"
    ) -> Tensor:
        """Return the log probability that each pixel has the given value, after the pixels of ``images``."""

        def dropout(x: Tensor) -> Tensor:
            rate = self.spec.dropout if training else 0
            return keras.random.dropout(x, rate, seed=self.dropout_seeds) if rate else x

        features = ops.cast(self.likelihood.features(images), hidden_dtype)
        outputs = self._body(self.bank.unpack(self.vector), features, dropout)
        return self.likelihood.log_prob(values, images, outputs)

    def to_bytes(self) -> bytes:
        """Return the specification and weights as an ``.npz`` file of plain arrays."""
        buffer = io.BytesIO()
        np.savez(buffer, weights=ops.convert_to_numpy(self.vector), spec=json.dumps(asdict(self.spec)))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "PixelCNN":
        """Rebuild a saved network. No code is read from the file.

        Raises
        ------
        InputError
            If the file is not a network, or is larger than any that can be built.
        """
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                if sum(member.file_size for member in archive.infolist()) > _MOST_SAVED_BYTES:
                    raise ValueError(f"it unpacks to over {_MOST_SAVED_BYTES >> 20} MiB")
            with np.load(io.BytesIO(data), allow_pickle=False) as saved:
                network = cls(NetworkSpec(**json.loads(saved["spec"].item())))
                network.vector.assign(np.asarray_chkfinite(saved["weights"], "float32"))
        except (zipfile.BadZipFile, KeyError, TypeError, ValueError, MemoryError) as error:
            raise InputError(f"A saved network cannot be read: {error}") from error
        return network


class _Body:
    """The two streams, down through three resolutions and up again, with skip connections."""

    def __init__(self, bank: WeightBank, spec: NetworkSpec, channels: int, outputs: int) -> None:
        filters, block = spec.filters, partial(GatedBlock, bank, spec)
        down = partial(CausalConv, bank, filters, filters, resample="down")
        up = partial(CausalConv, bank, filters, filters, resample="up")
        depths = [0 if spec.lean else spec.blocks] + [spec.blocks] * (_RESOLUTIONS - 1)
        self._starts = [CausalConv(bank, channels, filters, kernel) for kernel in (ABOVE, (1, 3), (2, 1))]
        self._descent = [
            [(block(ABOVE, sides=0), block(LEFT, sides=1)) for _ in range(depth)] for depth in depths
        ]
        # On the way up, a lean network only reads the stream above from its skip connections.
        self._ascent = [
            [
                (None if spec.lean else block(ABOVE, sides=1), block(LEFT, sides=2))
                for _ in range(depth + bool(level))
            ]
            for level, depth in enumerate(depths[::-1])
        ]
        self._down = [(down(ABOVE), down(LEFT)) for _ in depths[1:]]
        self._up = [(None if spec.lean else up(ABOVE), up(LEFT)) for _ in depths[1:]]
        self._head = CausalConv(bank, filters, outputs, gain=0.05)

    def __call__(
        self, weights: Sequence[Filters], features: Tensor, dropout: Callable[[Tensor], Tensor]
    ) -> Tensor:
        def resample(convs: Sequence[CausalConv | None], *streams: Stream) -> list[Stream]:
            pairs = zip(convs, streams, strict=True)
            return [Stream(conv(weights, stream.value)) if conv else stream for conv, stream in pairs]

        features = ops.flip(features, (1, 2))
        rows, row, column = (conv(weights, features) for conv in self._starts)
        above = Stream(shift(rows, rows=1))
        left = Stream(shift(row, rows=1) + shift(column, columns=1))

        skips = []
        for level, blocks in enumerate(self._descent):
            if level:
                above, left = resample(self._down[level - 1], above, left)
            skips.append((above, left))
            for above_block, left_block in blocks:
                above = above_block(weights, above, dropout=dropout)
                left = left_block(weights, left, above, dropout=dropout)
                skips.append((above, left))

        skips.pop()
        for level, rising in enumerate(self._ascent):
            if level:
                above, left = resample(self._up[level - 1], above, left)
            for upper, left_block in rising:
                skip_above, skip_left = skips.pop()
                above = upper(weights, above, skip_above, dropout=dropout) if upper else skip_above
                left = left_block(weights, left, above, skip_left, dropout=dropout)

        return self._head(weights, ops.elu(ops.cast(ops.flip(left.value, (1, 2)), "float32")))
