"""A statistic: a quantity of each image that simulations are compared in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from llrcore.arrays import Array
from llrcore.model.maps import Maps


@dataclass(frozen=True)
class Statistic:
    """One number of each image or a vector of them, held in ``columns`` of the scores table.

    ``measure`` gives them, shaped ``(images, columns)``, from the maps of many images. Without it they
    come from elsewhere, such as the fitter or statmorph.
    """

    name: str
    columns: tuple[str, ...]
    measure: Callable[[Maps], Array] | None = None

    def only(self, usable: Callable[[str], bool]) -> Self:
        """Return the part of it in the usable columns, which may be none."""
        return replace(self, columns=tuple(filter(usable, self.columns)), measure=None)
