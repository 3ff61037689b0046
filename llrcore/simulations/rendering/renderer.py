"""Images of one galaxy's stars, after Rodriguez-Gomez et al. (2019)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.spatial.transform import Rotation

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.convolution import canvas_shape
from llrcore.imaging.pixels import DEFAULT_STAMP_PX, cutout_px
from llrcore.seeds import generator
from llrcore.simulations.particles.galaxy import Particles
from llrcore.simulations.rendering.dust import resolved_dust, through_birth_clouds
from llrcore.simulations.rendering.kernel import spread
from llrcore.simulations.rendering.light import light_source, luminosities
from llrcore.simulations.rendering.neighbours import neighbour_distances
from llrcore.simulations.rendering.quantities import AGE_GYR, PLACE_KPC, checked
from llrcore.simulations.rendering.settings import YOUNG_GYR, Rendering
from llrcore.simulations.view import View
from llrcore.surveys.units import parse_unit

OVERSAMPLING = 2
"""Images are meant to have pixels this many times finer than the survey's."""
UNIT = "nanomaggy/arcsec2"
_MOST_PX = 4096
_ARCSEC_PER_KPC_AT_10_PC = 100 * 3600 * 180 / math.pi
_AXES = {"z": [0, 1, 2], "x": [1, 2, 0], "y": [2, 0, 1]}
"""The box's axes that become an image's x, its y, and the direction of the observer."""
_NO_AGES = (
    "Dust and the smoothing of young stars need them: give them, or set `render` to "
    "{dust: none, young_stars: plain}."
)


@dataclass(frozen=True)
class Variant:
    """A departure from the recipe, to measure how much a result owes to it.

    ``half`` keeps one of two complementary random halves of the stars, brightened to the whole's flux and at
    the whole's smoothing lengths. That doubles the variance of particle noise and changes nothing else.
    ``smoothing`` multiplies every length.
    """

    half: Literal[0, 1] | None = None
    smoothing: float = 1.0


PLAIN = Variant()


class Renderer:
    """One galaxy, whose light and smoothing lengths are found once for all of its views and variants.

    Its images are ``size_px`` wide: as much as a survey with this ``stamp_px`` can see if ``pixel_kpc`` is
    `OVERSAMPLING` times finer than its pixels. ``wavelength_um`` is needed for dust outside u, g, r, i and z.

    Raises
    ------
    UnusableImageError
        If it has too few stars, or impossible values.
    InputError
        If the recipe needs a quantity that the particles lack.
    """

    def __init__(
        self,
        particles: Particles,
        rendering: Rendering,
        *,
        band: str,
        pixel_kpc: float,
        galaxy_id: str,
        seed: int,
        stamp_px: int = DEFAULT_STAMP_PX,
        wavelength_um: float | None = None,
    ) -> None:
        stars = particles.stars
        self.rendering, self.pixel_kpc = rendering, pixel_kpc
        self.size_px = _size_px(rendering, pixel_kpc, stamp_px)
        self._seed, self._id = seed, str(galaxy_id)
        self._label = f"{band}, from {light_source(stars, rendering, band)}"
        if (count := len(stars.position_kpc)) <= rendering.neighbours:
            raise UnusableImageError(
                f"it has {count} star particles, and smoothing over {rendering.neighbours} neighbours needs "
                f"at least {rendering.neighbours + 1}"
            )
        self.position_kpc = checked(stars.position_kpc, "stars' coordinates", PLACE_KPC)
        self.light = luminosities(stars, rendering, band)
        """Each star's flux in nMgy at 10 pc, after any birth clouds."""
        if not self.light.sum() > 0:
            raise UnusableImageError(f"its stars have no light in the band {band}")
        self._dust = resolved_dust(particles, band) if rendering.needs_gas else None
        self._young = np.zeros(count, bool)
        if (rendering.dust, rendering.young_stars) != ("none", "plain"):
            age = checked(stars.age_gyr, "stars' ages", AGE_GYR, _NO_AGES)
            if rendering.dust != "none":
                self.light *= through_birth_clouds(age, band, wavelength_um)
            if rendering.young_stars == "spread":
                self._young = age < YOUNG_GYR

    @cached_property
    def support_kpc(self) -> Array:
        """The radius over which each star is spread.

        Young stars are rare and bright, so their density is sampled far more coarsely than that of all stars.
        Each reaches as many young neighbours, but stops where its peak is that of a star of average light.
        """
        neighbours, young = self.rendering.neighbours, self._young
        support = neighbour_distances(self.position_kpc, neighbours)
        widest = support[young] * np.sqrt(np.maximum(self.light[young] / self.light.mean(), 1))
        if young.sum() > neighbours:
            widest = np.minimum(widest, neighbour_distances(self.position_kpc[young], neighbours))
        support[young] = widest
        return self.rendering.smoothing * support

    def rotation(self, index: int) -> Array:
        """Return the matrix that turns the box's axes into those of a view, with the observer at +z."""
        if not isinstance(views := self.rendering.views, int):
            return np.eye(3)[_AXES[views[index]]]
        quaternions = generator(self._seed, "views", self._id).standard_normal((views, 4))
        return np.asarray(Rotation.from_quat(quaternions[index]).as_matrix())

    def view(self, index: int = 0, variant: Variant = PLAIN) -> View:
        """Return one view as rest-frame surface brightness, centred between its four middle pixels."""
        rotation, light = self.rotation(index), self.light
        if self._dust:
            light = light * self._dust.transmission(self.position_kpc, rotation, self.pixel_kpc, self.size_px)
        rows = slice(None) if variant.half is None else self._halves == variant.half
        image = spread(
            self.position_kpc[rows] @ (rotation[:2].T / self.pixel_kpc),
            self.support_kpc[rows] * (variant.smoothing / self.pixel_kpc),
            light[rows] * (light.sum() / (light[rows].sum() or 1)),
            self.size_px,
        )
        return View(
            format="particles",
            pixels=(image / (self.pixel_kpc * _ARCSEC_PER_KPC_AT_10_PC) ** 2).astype("float32"),
            label=self._label,
            unit=parse_unit(UNIT),
            unit_text=UNIT,
            pixel_kpc=self.pixel_kpc,
            rest_frame=True,
        )

    @cached_property
    def _halves(self) -> Array:
        """Each star's half. Stars of like brightness are paired and parted, so the halves get equal light."""
        rng, count = generator(self._seed, "halves", self._id), len(self.light)
        shuffled, halves = rng.permutation(count), np.empty(count, "int8")
        coins = rng.integers(2, size=(count + 1) // 2)
        ranked = shuffled[np.argsort(-self.light[shuffled], kind="stable")]
        halves[ranked] = np.column_stack([coins, 1 - coins]).ravel()[:count]
        return halves


def render(
    particles: Particles, rendering: Rendering, *, variant: Variant = PLAIN, **keys: Any
) -> list[View]:
    """Return every view of a galaxy. ``keys`` and the errors are those of `Renderer`."""
    renderer = Renderer(particles, rendering, **keys)
    return [renderer.view(index, variant) for index in range(rendering.view_count)]


def _size_px(rendering: Rendering, pixel_kpc: float, stamp_px: int) -> int:
    asked = 2 * math.ceil((rendering.field_kpc or 0) / pixel_kpc / 2)
    if asked > _MOST_PX:
        raise InputError(
            f"`render.field_kpc` is {rendering.field_kpc:g}, or {asked:,} pixels. At most {_MOST_PX:,} are "
            f"drawn, so set it to {math.floor(_MOST_PX * pixel_kpc)} or less."
        )
    return max(asked, OVERSAMPLING * canvas_shape((cutout_px(stamp_px),))[0])
