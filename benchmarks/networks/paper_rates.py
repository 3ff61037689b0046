"""Images a second while training the paper's network on a GPU, and that GPU's matrix peak."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from benchmarks.networks.pairs import Turn, train_on_gpu
from benchmarks.networks.toy import SKY_RMS, Universe
from llrcore.arrays import Array
from llrcore.imaging.geometry import central
from llrcore.model.spec import IMAGE_PX, network_spec
from llrcore.observe.recipes import training_schedule

SPEC, BUDGET = network_spec("gaussian", "full", sky_rms=SKY_RMS), training_schedule("paper", "full", 32_000)
_SIDE, _CUTOUT_PX = 8192, 128


def ours(universe: Universe, *, turn: Turn) -> float:
    """Return the pipeline's rate over one round, with its validation."""
    budget = replace(BUDGET, steps=BUDGET.round_steps)
    trained = train_on_gpu(SPEC, budget, universe, twins=False, turn=turn)
    return budget.steps * budget.batch_size / trained.seconds


def baseline(universe: Universe, *, turn: Turn) -> dict[str, float]:
    """Return the rates of stock layers in float32, with and without augmentation, and the arithmetic."""
    import keras

    from benchmarks.networks.flops import forward_flops
    from benchmarks.networks.plain import PlainPixelCNN
    from llrcore.model.optimizers import adam

    network, size = PlainPixelCNN(SPEC), BUDGET.batch_size
    network.compile(adam(BUDGET), jit_compile=True)
    images, rng = np.array(universe.images("train")[: 100 * size, 0]), np.random.default_rng(0)
    stamps = np.kron(images[:size], np.ones((_CUTOUT_PX // IMAGE_PX,) * 2, "float32"))

    def augmented() -> Iterator[tuple[Array]]:
        while True:
            turned = (ndimage.rotate(stamp, rng.uniform(0, 360), reshape=False) for stamp in stamps)
            yield (np.stack([ndimage.zoom(central(one, (2 * IMAGE_PX,) * 2), 0.5) for one in turned]),)

    def rate(data: object, steps: int, **options: int) -> float:
        # Timed to the last step, since `fit` may idle after it; see `fit_in_order`.
        times = [time.perf_counter()]
        clock = keras.callbacks.LambdaCallback(
            on_train_batch_end=lambda *_, **__: times.append(time.perf_counter())
        )
        network.fit(data, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[clock], **options)
        return steps * size / (times[-1] - times[0])

    rate(images, 2, batch_size=size)
    rate(augmented(), 2)
    matrix = keras.random.normal((_SIDE, _SIDE), dtype="bfloat16", seed=0)

    def products(count: int) -> float:
        started = time.perf_counter()
        results = [keras.ops.matmul(matrix, matrix) for _ in range(count)]
        keras.ops.convert_to_numpy(results[-1][0, 0])
        return count * 2 * _SIDE**3 / (time.perf_counter() - started)

    products(2)
    with turn():
        return {
            "augmented": rate(augmented(), 50),
            "unaugmented": rate(images, 100, batch_size=size),
            "peak_flops": products(50),
            "image_flops": 3 * forward_flops(SPEC),
        }
