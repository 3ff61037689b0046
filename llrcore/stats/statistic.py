"""A statistic: a quantity of each image that simulations are compared in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from llrcore.arrays import Array
from llrcore.model.maps import Maps


@dataclass(frozen=True, kw_only=True)
class Place:
    """How a diagnosis words a column that is too high or too low, and where it looks, in network pixels."""

    more: str
    less: str
    radii_px: tuple[float, float] | None = None
    scale_px: tuple[float, float] | None = None


@dataclass(frozen=True)
class Statistic:
    """One number of each image or a vector of them, held in ``columns`` of the scores table.

    ``measure`` gives them, shaped ``(images, columns)``, from the maps of many images. Without it they
    come from elsewhere, such as the fitter or statmorph. One that is ``judged`` is evidence for the verdict.
    """

    name: str
    columns: tuple[str, ...]
    measure: Callable[[Maps], Array] | None = None
    judged: bool = True
    places: Mapping[str, Place] = field(default_factory=dict)
    title: str = ""

    @classmethod
    def of(
        cls,
        name: str,
        title: str,
        places: Mapping[str, Place],
        measure: Callable[[Maps], Array] | None = None,
    ) -> Self:
        """Return a judged statistic with a column for each place. Findings call it by its ``title``."""
        return cls(name, tuple(places), measure, places=places, title=title)

    def only(self, usable: Callable[[str], bool]) -> Self:
        """Return the part of it in the usable columns, which may be none."""
        return replace(self, columns=tuple(filter(usable, self.columns)), measure=None)
