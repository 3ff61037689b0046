"""An axis: its range, its scale and its ticks. The figures and the page's charts share it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from llrcore.arrays import Array
from llrcore.report.text import exact


@dataclass(frozen=True)
class Span:
    """Linear, logarithmic, or linear within ``linear_width`` of zero and logarithmic beyond.

    ``marks`` are ticks with their text, in place of numbers.
    """

    low: float
    high: float
    title: str = ""
    log: bool = False
    linear_width: float | None = None
    marks: tuple[tuple[float, str], ...] = ()

    @classmethod
    def around(cls, *values: ArrayLike, title: str = "", log: bool = False, margin: float = 0.06) -> Self:
        """Return the span of the finite values, with a margin at each end."""
        known = np.concatenate([np.ravel(np.asarray(each, float)) for each in values])
        known = known[np.isfinite(known)]
        steps = np.log10(known) if log else known
        low, high = (float(steps.min()), float(steps.max())) if steps.size else (0.0, 0.0)
        room = margin * (high - low) or 0.5 * abs(high) or 1.0
        low, high = (10**end if log else end for end in (low - room, high + room))
        return cls(low, high, title, log)

    def share(self, values: ArrayLike) -> Array:
        """Return positions along it, from 0 to 1."""
        low, high = self._steps(np.array([self.low, self.high]))
        return np.asarray((self._steps(np.asarray(values, float)) - low) / (high - low))

    def ticks(self, most: float) -> list[tuple[float, str]]:
        """Return the positions and texts of round values, in room for about ``most`` of them."""
        if self.marks:
            return [(float(self.share(value)), text) for value, text in self.marks]
        ticks: dict[float, float] = {}
        for value in self._round_values(most):
            place = float(self.share(value))
            if -1e-9 <= place <= 1 + 1e-9 and all(abs(place - other) > 0.75 / most for other in ticks):
                ticks[place] = value
        return [(place, exact(value)) for place, value in sorted(ticks.items())]

    def _round_values(self, most: float) -> Array:
        """The roundest come first."""
        largest = max(abs(self.low), abs(self.high))
        if self.linear_width and largest > 3 * self.linear_width:
            decades = 10.0 ** np.arange(np.floor(np.log10(self.linear_width)), np.log10(largest))[::-1]
            return np.append(0.0, np.outer([1, -1, 3, -3], decades))
        if self.log and self.high > 4 * self.low:
            decades = 10.0 ** np.arange(np.floor(np.log10(self.low)), np.log10(self.high) + 1)
            return np.outer([1, 2, 5] if most > 2 * np.log10(self.high / self.low) else [1], decades).ravel()
        values = np.asarray(
            MaxNLocator(max(int(most), 2), steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        )
        return values[values > 0] if self.log else values

    def _steps(self, values: Array) -> Array:
        if self.linear_width:
            return np.asarray(np.arcsinh(values / self.linear_width))
        return np.asarray(np.log10(values)) if self.log else values
