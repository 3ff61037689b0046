"""The members of a suite that test one parameter, and in words what they show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pandas as pd

from llrcore.stats.best_value import Best
from llrcore.stats.distance import SIGNIFICANCE

_LEVEL = f"{1 - SIGNIFICANCE:.0%}"


@dataclass(frozen=True)
class Line:
    """Members with their ``values`` of a parameter, the best ranked first.

    Each other parameter is ``tied`` to it, or ``held`` at one value. If some are ``free``, it has no members.
    """

    parameter: str
    values: pd.Series
    tied: Sequence[str] = ()
    held: Mapping[str, float] = field(default_factory=dict)
    free: Sequence[str] = ()

    @classmethod
    def among(cls, parameters: pd.DataFrame, parameter: str) -> Self:
        """Choose the line through the best ranked member that is on one. The rows are in order of rank."""
        own, others = parameters[parameter], parameters.drop(columns=parameter).sort_index(axis=1)
        if own.nunique() < 2:
            return cls(parameter, own[:0])
        others = others.loc[:, others.nunique(dropna=False) > 1]
        tied = [name for name in others if any(others[name].rank().equals(one.rank()) for one in (own, -own))]
        rest = others.drop(columns=tied)
        for _, settings in rest.iterrows():
            same = (rest.eq(settings) | (rest.isna() & settings.isna())).all(axis=1)
            if own[same].nunique() > 1:
                return cls(parameter, own[same], tied, settings.dropna().to_dict())
        return cls(parameter, own[:0], tied, free=list(rest))

    def sentences(
        self, best: Best, consistent: Mapping[str, float], *, ruled_out: bool, whole: bool
    ) -> Iterator[str]:
        """Describe a fit to the ``whole`` of each member, or to a subset.

        ``consistent`` has the value of each member with that verdict, by its label.
        """
        if self.values.empty:
            why = (
                f"it never changes without {', '.join(self.free)}. Vary one parameter at a time"
                if self.free
                else "fewer than two of its values could be judged"
            )
            yield f"No best value of {self.parameter} is given, because {why}."
            return
        yield self._result(best, ruled_out)
        if consistent:
            label, value = next(iter(consistent.items()))
            yield f"{label}, at {value:g}, is consistent with the observed galaxies."
        elif best.status == "no_consistent_value":
            yield "Something else must change."
        elif ruled_out:
            yield "No value in that range is consistent with the observed galaxies."
        elif best.status == "within_range" and whole:
            yield "No member has the verdict consistent; run that value to test it."
        if self.tied:
            yield f"It varies together with {', '.join(self.tied)}, so the effect may belong to either."
        if self.held:
            yield f"This is with {', '.join(f'{name} = {value:g}' for name, value in self.held.items())}."

    def _result(self, best: Best, ruled_out: bool) -> str:
        name, first, last = self.parameter, self.values.min(), self.values.max()
        tried, (value, low, high) = f"the range tried ({first:g} to {last:g})", self._rounded(best)
        match best.status:
            case "unconstrained":
                return f"No best value of {name} is given: its mean effect is too small over {tried}."
            case "no_consistent_value":
                nearest = f"; the nearest is {value}" if np.isfinite(best.best) else ""
                return f"No value of {name} in {tried} is consistent with the observed galaxies{nearest}."
            case "below_range":
                also = f", but values up to {high} are in its {_LEVEL} interval"
                also *= bool(best.best_high > first and not ruled_out)
                return f"The best value of {name} lies below {tried}{also}."
            case "above_range":
                also = f", but values from {low} are in its {_LEVEL} interval"
                also *= bool(best.best_low < last and not ruled_out)
                return f"The best value of {name} lies above {tried}{also}."
        low = low if np.isfinite(best.best_low) else f"{first:g} or less"
        high = high if np.isfinite(best.best_high) else f"{last:g} or more"
        return f"The best value of {name} is {value} ({_LEVEL} interval: {low} to {high})."

    def _rounded(self, best: Best) -> list[str]:
        """Write the best value and its limits to two figures of the interval's width, and at least two."""
        numbers = np.array([best.best, best.best_low, best.best_high])
        width = np.ptp(numbers.clip(self.values.min(), self.values.max())[1:])
        width = width if width > 0 else np.ptp(self.values)
        sizes = np.fmax(np.abs(np.where(np.isfinite(numbers), numbers, 0)), width)
        digits = 2 + np.floor(np.log10(sizes)) - np.floor(np.log10(width))
        return [f"{float(f'{one:.{int(count)}g}'):.15g}" for one, count in zip(numbers, digits, strict=True)]
