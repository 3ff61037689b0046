"""How the noise of neighbouring pixels is correlated, as it is in any image that has been resampled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, special

from llrcore.arrays import Array

LEAST_CORRELATION = 0.04
"""A smaller difference is left alone. Faint galaxies give SDSS's unresampled sky up to half of it."""
LINEAR = 0.5
"""The most that linear interpolation gives. Beyond it, pixels further apart are correlated too."""
STRONG = 0.4
"""Above this, the noise has lost nearly all of its finest detail, and its peaks pass for sources."""
_SIGMAS = 5
_LEAST_POWER = 1e-3
_MOST_RESTORED = (1 + 2 * STRONG) / (1 - 2 * STRONG)
"""The most that the power of fine detail is raised. Where the model has less, it cannot be trusted."""
_FREQUENCIES = np.linspace(-np.pi, np.pi, 128, endpoint=False)


@dataclass(frozen=True)
class Correlation:
    """How alike the noise of adjacent pixels is along each axis, and the standard error of the mean of both.

    ``x`` and ``y`` are 1 − var(difference of adjacent pixels) / (2 rms²), with the rms of `measure_noise`.
    ``ringing`` is the correlation of pixels two apart over that of adjacent ones. It is 0 after linear
    interpolation, and negative after cubic or Lanczos interpolation.

    The model is white noise that was smoothed along each axis by a kernel that keeps flux. With correlations
    c₁ and c₂, its power at a frequency k is 1 + 2c₁ cos k + 2c₂ cos 2k. With ringing it is 1 − a sin²ᵐ(k/2),
    and above `LINEAR` (1 + cos k)ᵐ, where a and m are those that give the same correlations.
    """

    x: float = 0
    y: float = 0
    error: float = 0
    ringing: float = 0

    @property
    def mean(self) -> float:
        return (self.x + self.y) / 2

    @property
    def gain(self) -> float:
        """The noise per pixel before the smoothing, over the rms that is measured after it."""
        x, y = (self._power(r, _FREQUENCIES).mean() for r in (self.x, self.y))
        two_apart = sum(self._lags(r)[1] for r in (self.x, self.y)) / 2
        return 1 / math.sqrt(x * y * (1 - two_apart))

    @property
    def blur_px2(self) -> float:
        """The variance that the smoothing adds to a PSF, along one axis."""
        k = 0.5  # where a PSF of three pixels still has most of its power
        return max(
            -math.log(np.prod([self._power(r, np.array(k)) for r in (self.x, self.y)])) / (2 * k**2), 0
        )

    def differs(self, other: "Correlation") -> bool:
        """Say whether the two differ beyond their errors, in the mean or between their axes."""
        x, y = self.x - other.x, self.y - other.y
        error = math.hypot(self.error, other.error)
        return (abs(x) + abs(y)) / 2 > max(LEAST_CORRELATION, _SIGMAS * error)

    def turned(self, code: int) -> "Correlation":
        """Return that of an image that `geometry.turned` has turned."""
        return replace(self, x=self.y, y=self.x) if (code >= 4) != (code % 2 == 1) else self

    def or_white(self) -> "Correlation":
        """Return itself, or `WHITE` if it cannot be told from that."""
        return self if self.differs(WHITE) else WHITE

    def excess(self, sigma_px: float) -> float:
        """Return how much more noise a Gaussian blur leaves than it would of white noise of the same rms."""
        kept = np.exp(-((sigma_px * _FREQUENCIES) ** 2))
        x, y = (np.average(self._power(r, _FREQUENCIES), weights=kept) for r in (self.x, self.y))
        return self.gain * math.sqrt(x * y)

    def given_to(self, image: Array, own: "Correlation | None" = None) -> Array:
        """Return an image with this correlation instead of its ``own``, by default white. Flux is kept."""
        if self == (own := own or WHITE):
            return image
        y, x = (
            np.minimum(self._power(wanted, k) / own._power(had, k), _MOST_RESTORED)
            for wanted, had, size in zip((self.y, self.x), (own.y, own.x), image.shape, strict=True)
            for k in [np.pi * np.arange(size) / size]
        )
        filtered: Array = fft.idctn(fft.dctn(image) * np.sqrt(np.outer(y, x)))
        return filtered

    def _lags(self, r: float) -> tuple[float, float]:
        """Return c₁ and c₂ along an axis. Below `LINEAR`, its rms came from pixels two apart."""
        ringing = self.ringing if 0 < r <= LINEAR else 0
        first = r / (1 - ringing * (1 - r))
        return first, ringing * first

    def _power(self, r: float, k: Array) -> Array:
        if r > LINEAR:
            return np.asarray(((1 + np.cos(k)) / 2) ** (r / (1 - r)))
        first, second = self._lags(r)
        if second < 0:
            m = (1 - 2 * self.ringing) / (1 + self.ringing)
            mean_lost = first / (first + m / (m + 1))
            power = 1 - mean_lost * math.pi / special.beta(m + 0.5, 0.5) * (np.sin(k / 2) ** 2) ** m
        else:
            power = (1 + 2 * first * np.cos(k) + 2 * second * np.cos(2 * k)) / (1 + 2 * first + 2 * second)
        return np.asarray(np.maximum(power, _LEAST_POWER))


WHITE = Correlation()


def pooled(many: Sequence[Correlation]) -> Correlation:
    """Return the typical correlation of images in any orientation. Of none, it is unknown."""
    if not many:
        return Correlation(error=math.inf)
    middle, error, ringing = np.median([(one.mean, one.error, one.ringing) for one in many], axis=0).tolist()
    return Correlation(middle, middle, error * math.sqrt(math.pi / 2 / len(many)), ringing)
