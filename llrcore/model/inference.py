"""Per-pixel log-likelihoods of many images."""

from typing import TYPE_CHECKING

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import LlrError

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN


def log_likelihood_maps(network: "PixelCNN", images: Array, *, batch_size: int = 32) -> Array:
    """Return the log-likelihood in nats of each pixel of ``images``, both shaped ``(n, 32, 32)``.

    Raises
    ------
    LlrError
        If any result is not finite.
    """
    maps = np.empty(images.shape, "float32")
    for start in range(0, len(images), batch_size):
        batch = images[start : start + batch_size].astype("float32")
        # Every batch has one shape, so the network is compiled once.
        padded = np.pad(batch, ((0, batch_size - len(batch)), (0, 0), (0, 0)))
        maps[start : start + batch_size] = network.predict_on_batch(padded)[: len(batch)]
    if not np.isfinite(maps).all():
        raise LlrError(
            "A network gave a likelihood that is not finite: its weights or the images are damaged."
        )
    return maps
