"""Recognising two cutouts of the same pixels."""

import hashlib

import numpy as np

from llrcore.arrays import Array
from llrcore.imaging.geometry import central, turned

_SEARCH_PX, _REACH_PX = 17, 10
_MOST_PX = 256


def fingerprint(image: Array) -> str:
    """Hash the order of brightness of the pixels around the central peak.

    The result survives another bias, sky level, zero point, size, flip or quarter turn, and a shift that
    leaves the same peak within 8 pixels of the centre. A second exposure of the galaxy has another.
    """
    y, x = divmod(int(central(image, (_SEARCH_PX, _SEARCH_PX)).argmax()), _SEARCH_PX)
    width = 2 * _REACH_PX + 1
    window = central(image, (_SEARCH_PX + width - 1,) * 2)[y : y + width, x : x + width]
    ranks = (np.unique(window, return_inverse=True)[1] + 1).reshape(window.shape).astype("<u2")
    return hashlib.sha256(min(turned(ranks, code).tobytes() for code in range(8))).hexdigest()[:32]


def pixel_fingerprint(image: Array) -> str:
    """Hash the values in the middle of a simulated image. The result survives a flip or a quarter turn."""
    middle = tuple(slice(cut := max(size - _MOST_PX, 0) // 2, size - cut) for size in image.shape)
    return hashlib.sha256(np.sort(image[middle].astype("<f4"), axis=None).tobytes()).hexdigest()[:16]
