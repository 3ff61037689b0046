"""How the noise of neighbouring pixels is correlated, as it is in any image that has been resampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from llrcore.arrays import Array

LEAST_CORRELATION = 0.04
"""A smaller difference is left alone. Faint galaxies give SDSS's unresampled sky up to half of it."""
LINEAR = 0.5
"""The most that linear interpolation gives. Beyond it, pixels further apart are correlated too."""
STRONG = 0.4
"""Above this, the noise has lost nearly all of its finest detail, and its peaks pass for sources."""
_SIGMAS = 5
_FREQUENCIES = np.linspace(-np.pi, np.pi, 128, endpoint=False)


@dataclass(frozen=True)
class Correlation:
    """The correlation of adjacent pixels along each axis, and the standard error of their mean.

    It is modelled as white noise that was smoothed along each axis by a kernel that keeps flux. With a
    correlation r, the power at a frequency k is then 1 + 2r cos k, or (1 + cos k)^(r / (1 − r)) for r > ½.
    """

    x: float = 0
    y: float = 0
    error: float = 0

    @property
    def mean(self) -> float:
        return (self.x + self.y) / 2

    @property
    def gain(self) -> float:
        """The noise per pixel before the smoothing, over that after it."""
        return 1 / math.sqrt(_power(self.x, _FREQUENCIES).mean() * _power(self.y, _FREQUENCIES).mean())

    @property
    def blur_px2(self) -> float:
        """The variance that the smoothing adds to a PSF, along one axis."""
        return sum(r / (1 + 2 * r) if r <= LINEAR else r / (1 - r) / 4 for r in (self.x, self.y)) / 2

    def differs(self, other: "Correlation") -> bool:
        """Say whether the two differ beyond their errors, in the mean or between their axes."""
        x, y = self.x - other.x, self.y - other.y
        error = math.hypot(self.error, other.error)
        return (abs(x) + abs(y)) / 2 > max(LEAST_CORRELATION, _SIGMAS * error)

    def turned(self, code: int) -> "Correlation":
        """Return that of an image that `geometry.turned` has turned."""
        return Correlation(self.y, self.x, self.error) if (code >= 4) != (code % 2 == 1) else self

    def or_white(self) -> "Correlation":
        """Return itself, or `WHITE` if it cannot be told from that."""
        return self if self.differs(WHITE) else WHITE

    def excess(self, sigma_px: float) -> float:
        """Return how much more noise a Gaussian blur leaves than it would of white noise of the same rms."""
        kept = np.exp(-((sigma_px * _FREQUENCIES) ** 2))
        x, y = (np.average(_power(r, _FREQUENCIES), weights=kept) for r in (self.x, self.y))
        return self.gain * math.sqrt(x * y)

    def given_to(self, image: Array, own: "Correlation | None" = None) -> Array:
        """Return an image with this correlation instead of its ``own``, by default white. Flux is kept."""
        if self == (own := own or WHITE):
            return image
        ky, kx = (np.pi * np.arange(size) / size for size in image.shape)
        power = np.outer(_power(self.y, ky) / _power(own.y, ky), _power(self.x, kx) / _power(own.x, kx))
        filtered: Array = fft.idctn(fft.dctn(image) * np.sqrt(power))
        return filtered


WHITE = Correlation()


def pooled(many: Sequence[Correlation]) -> Correlation:
    """Return the typical correlation of images in any orientation. Of none, it is unknown."""
    if not many:
        return Correlation(error=math.inf)
    middle, error = np.median([(one.mean, one.error) for one in many], axis=0).tolist()
    return Correlation(middle, middle, error * math.sqrt(math.pi / 2 / len(many)))


def _power(r: float, k: Array) -> Array:
    if r > LINEAR:
        return np.asarray(((1 + np.cos(k)) / 2) ** (r / (1 - r)))
    return np.asarray((1 + 2 * r * np.cos(k)) / (1 + 2 * r))
