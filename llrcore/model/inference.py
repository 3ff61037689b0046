"""Per-pixel log-likelihoods of many images."""

from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import LlrError
from llrcore.model.spec import NetworkSpec

if TYPE_CHECKING:
    from llrcore.model.devices import Devices
    from llrcore.model.network import PixelCNN

_traced: dict[tuple[NetworkSpec, bool], "PixelCNN"] = {}
_in_use = Lock()


def traced_once(network: "PixelCNN", images: Array, devices: "Devices") -> Array:
    """Return `log_likelihood_maps`. Networks of one specification lend their weights to one traced copy."""
    with _in_use:
        if (key := (network.spec, devices.xla)) not in _traced:
            _traced[key] = type(network)(network.spec)
            _traced[key].compile(jit_compile=devices.xla)
        _traced[key].vector.assign(network.vector)
        return log_likelihood_maps(_traced[key], images, batch_size=devices.scoring_batch)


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
