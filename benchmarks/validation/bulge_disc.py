"""The demo's universe, as `universes.Universe`."""

from typing import Any

from llrcore.mock.toy_galaxy import OVERSAMPLING, PIXEL_ARCSEC, random_galaxy, render
from llrcore.toy import universe
from llrcore.toy.universe import NIGHTS, night_files

__all__ = ["FINE_ARCSEC", "NIGHTS", "night_files", "random_galaxy", "render", "study"]

FINE_ARCSEC = PIXEL_ARCSEC / OVERSAMPLING


def study(seed: int) -> dict[str, Any]:
    return universe.study(seed) | {"simulations": {}}
