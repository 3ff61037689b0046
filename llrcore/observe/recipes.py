"""Recipes: the choices that prepare an image and model its pixels.

A reference stores its own, and is always evaluated under them. So a change to prepared pixels is a new field
of `Recipe`, whose default is the earlier behaviour. `RECIPES` then gives it its new value.
"""

import math
from dataclasses import dataclass, replace
from typing import Literal

from llrcore.model.spec import Likelihood, Size, TrainingSchedule

RecipeName = Literal["default", "paper"]


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """docs/explanation/method.md gives the reason for each choice.

    Attributes
    ----------
    rotations
        The number of rotated views of an image. With 0, there is one view and blocks are averaged.
    conditions
        Whose PSF and noise a twin or a simulated galaxy gets: an observed galaxy's, or its sky patch's.
    regridding
        How a simulated image reaches the survey's pixels.
    sky_noise
        Whether the noise is measured, and sky patches are fitted to a galaxy, as white or as correlated.
    missing_pixels
        What becomes of a galaxy that lacks a few of the pixels that a network sees.
    """

    name: RecipeName
    rotations: int
    conditions: Literal["galaxy", "sky"]
    regridding: Literal["sinc", "area"]
    likelihood: Likelihood
    sky_noise: Literal["white", "correlated"] = "white"
    missing_pixels: Literal["reject", "fill"] = "reject"

    def __post_init__(self) -> None:
        if not 0 <= self.rotations <= 100:
            raise ValueError(f"rotations is {self.rotations}; expected 0 to 100")


FORMAT_1 = {
    "default": Recipe(
        name="default", rotations=0, conditions="galaxy", regridding="sinc", likelihood="mixture"
    ),
    "paper": Recipe(name="paper", rotations=10, conditions="sky", regridding="area", likelihood="gaussian"),
}
"""What each name means in a reference of format 1, which stores only the name. This never changes."""

RECIPES = {
    name: replace(one, sky_noise="correlated", missing_pixels="fill") for name, one in FORMAT_1.items()
}
"""What each name means in a new study."""
METHOD_VERSION = 5
"""Raised by any change to `RECIPES`, the controls or the measurements, so that no earlier work is used."""

_SMALL = TrainingSchedule(
    steps=1200, batch_size=16, learning_rate=2e-2, warmup_fraction=0.05, round_steps=100, optimizer="muon"
)
_FEWEST_STEPS: dict[tuple[RecipeName, Size], TrainingSchedule] = {
    ("default", "small"): _SMALL,
    ("default", "full"): replace(_SMALL, steps=600, batch_size=64, learning_rate=1.4e-2),
    ("paper", "small"): replace(_SMALL, optimizer="adam"),
    ("paper", "full"): TrainingSchedule(
        steps=1_000_000,
        batch_size=64,
        learning_rate=3e-6,
        warmup_fraction=0.0,
        round_steps=500,
        optimizer="adam",
    ),
}
_PASSES: dict[Size, int] = {"small": 1, "full": 10}
_MOST_STEPS: dict[Size, int] = {"small": 4800, "full": 20_000}


def training_schedule(recipe: RecipeName, size: Size, galaxies: int) -> TrainingSchedule:
    """Return the schedule for a number of training galaxies. docs/explanation/training.md has the reasons.

    Under ``default`` the steps follow the sample, in whole rounds and between bounds. Under ``paper`` they
    are fixed.
    """
    schedule = _FEWEST_STEPS[recipe, size]
    if recipe == "paper":
        return schedule
    rounds = math.ceil(_PASSES[size] * galaxies / (schedule.batch_size * schedule.round_steps))
    return replace(schedule, steps=min(max(rounds * schedule.round_steps, schedule.steps), _MOST_STEPS[size]))
