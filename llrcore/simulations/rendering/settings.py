"""The keys under a simulation's ``render``."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from llrcore.settings import Settings

Axis = Literal["x", "y", "z"]
MOST_VIEWS = 64
YOUNG_GYR = 0.1
"""Stars up to this age are young: they are smoothed among themselves, and give the star formation rate."""
_DUST = {
    "none": "there is no dust",
    "birth_clouds": "dust is birth clouds and a uniform screen (Charlot & Fall 2000)",
    "resolved": "dust is birth clouds and the gas in front of each star (model C of Nelson et al. 2018)",
}


class Rendering(Settings):
    """How particles become images.

    A star is spread to ``smoothing`` times the distance of the last of its ``neighbours``. ``views`` is a
    number of random directions, or the box's axes to look along. ``populations`` is the location of a table
    of stellar populations. ``field_kpc`` widens an image beyond what the survey's cutouts need.
    """

    neighbours: Annotated[int, Field(ge=4, le=512)] = 32
    smoothing: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    young_stars: Literal["spread", "plain"] = "spread"
    dust: Literal["none", "birth_clouds", "resolved"] = "birth_clouds"
    own_magnitudes: bool = True
    populations: str | None = None
    views: int | tuple[Axis, ...] = 1
    field_kpc: Annotated[float, Field(gt=0)] | None = None

    @field_validator("views", mode="before")
    @classmethod
    def _is_a_count_or_axes(cls, views: Any) -> Any:
        if type(views) is int and 1 <= views <= MOST_VIEWS:
            return views
        axes = list(views) if isinstance(views, list | tuple) else [views]
        if not axes or sorted(map(str, axes)) != [axis for axis in "xyz" if axis in axes]:
            raise ValueError(f"give a number of random views from 1 to {MOST_VIEWS}, or axes such as [x, z]")
        return axes

    @property
    def view_count(self) -> int:
        return self.views if isinstance(self.views, int) else len(self.views)

    @property
    def needs_gas(self) -> bool:
        return self.dust == "resolved"

    def describe(self) -> str:
        """Return, as one sentence, the choices that two simulations must share to be comparable."""
        table = self.populations.rpartition("/")[2] if self.populations else None
        light = f"the populations in {table}" if table else "a fit to Bruzual & Charlot (2003) populations"
        if self.own_magnitudes:
            light = f"the simulation's own magnitudes where it has them, and otherwise from {light}"
        times = "" if self.smoothing == 1 else f"{self.smoothing:g} times "
        young = ", and young stars more widely" if self.young_stars == "spread" else ""
        return (
            f"Rest-frame light, without a K-correction, comes from {light}; each star is spread by a cubic "
            f"spline to {times}the distance that holds {self.neighbours} neighbours{young}; "
            f"{_DUST[self.dust]}."
        )
