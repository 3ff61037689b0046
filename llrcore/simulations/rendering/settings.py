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
    """How particles become images. Compare simulations only if they are rendered alike."""

    neighbours: Annotated[int, Field(ge=4, le=512)] = 32
    """Each star is spread out to the distance that holds this many neighbours."""
    smoothing: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    """A factor on every smoothing length."""
    young_stars: Literal["spread", "plain"] = "spread"
    """`spread` smooths stars under 100 Myr old more widely, so that one bright particle makes no false clump.
    `plain` treats them like the others."""
    dust: Literal["none", "birth_clouds", "resolved"] = "birth_clouds"
    """The dust model. `birth_clouds` dims each star by its age alone (Charlot & Fall 2000). `resolved` adds
    the gas in front of it (Nelson et al. 2018)."""
    own_magnitudes: bool = True
    """Whether to use the stars' stored magnitudes, if the snapshot has them. Set it to false to give several
    simulations the same stellar populations."""
    populations: str | None = None
    """The path of a table of stellar populations, with the columns `age_gyr`, `metallicity` and `mag_BAND`.
    The default is a fit to Bruzual & Charlot (2003)."""
    views: int | tuple[Axis, ...] = 1
    """The number of random directions from which each galaxy is seen, or the axes of the box to look along,
    such as `z` or `[x, z]`."""
    field_kpc: Annotated[float, Field(gt=0)] | None = None
    """The width of each image, in kpc, if it should be wider than the survey's cutouts need."""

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
