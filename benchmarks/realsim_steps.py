"""A baseline: the steps of RealSim (Bottrell et al. 2019) for one galaxy, written from their description.

Nothing is downloaded, read or written, and the loop works on plain lists, so this is quicker than RealSim.
"""

import numpy as np
import sep
from astropy.convolution import convolve

from llrcore.arrays import Array
from llrcore.imaging.background import DETECTION_KERNEL


def observe(
    image: Array,
    field: Array,
    psf: Array,
    *,
    ratio: float,
    electrons_per_nmgy: float,
    rng: np.random.Generator,
) -> Array:
    """Put a square image on pixels ``ratio`` times as wide, and into an empty place of a field, in nMgy."""
    y, x = _empty_place(field, rng)
    size = int(len(image) / ratio)
    light = convolve(_rebin(image, size), psf)
    noisy: Array = rng.poisson(np.maximum(light, 0) * electrons_per_nmgy) / electrons_per_nmgy
    noisy += field[y - size // 2 :, x - size // 2 :][:size, :size]
    return noisy


def _empty_place(field: Array, rng: np.random.Generator) -> tuple[int, int]:
    """Segment the whole field, and pick a pixel of its central 80% that belongs to no source."""
    background = sep.Background(field, mask=field > np.median(field) + field.std(), bw=32, bh=32, fw=3, fh=3)
    sep.set_extract_pixstack(9_999_999)
    labels = sep.extract(
        field - background.back(),
        1.0,
        err=background.rms(),
        minarea=5,
        filter_kernel=DETECTION_KERNEL,
        filter_type="conv",
        deblend_nthresh=32,
        deblend_cont=0.001,
        clean_param=1.0,
        segmentation_map=True,
    )[1]
    while True:
        y, x = (int(rng.uniform(0.1, 0.9) * size) for size in field.shape)
        if not labels[y, x]:
            return y, x


def _rebin(image: Array, size: int) -> Array:
    """Share each pixel among the four wider ones that it can overlap, one pixel at a time."""
    width = size / len(image)
    starts = np.arange(len(image)) * width
    firsts = starts.astype(int)
    places = list(zip(firsts.tolist(), np.minimum((firsts + 1 - starts) / width, 1).tolist(), strict=True))
    result = [[0.0] * (size + 1) for _ in range(size + 1)]
    for row, (y, lower) in zip(image.tolist(), places, strict=True):
        for value, (x, left) in zip(row, places, strict=True):
            result[y][x] += value * lower * left
            result[y][x + 1] += value * lower * (1 - left)
            result[y + 1][x] += value * (1 - lower) * left
            result[y + 1][x + 1] += value * (1 - lower) * (1 - left)
    return np.array(result)[:size, :size]
