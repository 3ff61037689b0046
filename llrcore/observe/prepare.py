"""The one path from any image to network pixels, and the twins, mocks and controls that are sent down it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from llrcore import columns
from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import Stamp, border, subtract_sky
from llrcore.imaging.convolution import convolve
from llrcore.imaging.fingerprint import fingerprint
from llrcore.imaging.fit import Fit, fit_sersic
from llrcore.imaging.geometry import central, turned
from llrcore.imaging.morphology import measure_morphology
from llrcore.imaging.pixels import PixelRecipe
from llrcore.imaging.sersic import Sersic
from llrcore.observe import controls
from llrcore.observe.conditions import Conditions
from llrcore.observe.sky import Patch, Sky
from llrcore.observe.telescope import add_noise, through_telescope
from llrcore.observe.twins import catalog_profile, draw_twin
from llrcore.seeds import generator
from llrcore.simulations import Mock
from llrcore.surveys.observations import Observation
from llrcore.surveys.sdss import FIELD_SHAPE
from llrcore.surveys.settings import Survey
from llrcore.surveys.units import magnitude

_MOST_DRAWS = 5
_ELONGATED = 0.7
_SKY_ERROR_PER_RMS = 0.2
"""About one count in SDSS r."""


@dataclass(frozen=True)
class Sample:
    """One image as the networks see it: ``pixels`` is ``(view, 32, 32)``, ``footprint`` marks the galaxy."""

    pixels: Array
    footprint: Array | None = None
    measured: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Galaxy:
    """An observed galaxy after measurement, with all that its twin and controls need."""

    id: str
    held_out: bool
    stamp: Stamp
    fit: Fit
    conditions: Conditions
    twin_profile: Sersic
    fingerprint: str

    @property
    def twin_offsets(self) -> tuple[float, float]:
        """The twin's magnitude less the fit's, and the degrees between their major axes, if both have one."""
        twin, fitted = self.twin_profile, self.fit.profile
        turn_deg = abs((np.degrees(twin.angle_rad - fitted.angle_rad) + 90) % 180 - 90)
        elongated = max(twin.axis_ratio, fitted.axis_ratio) < _ELONGATED
        return magnitude(twin.flux_nmgy) - magnitude(fitted.flux_nmgy), turn_deg if elongated else np.nan


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """Prepares images under one recipe. Every random draw follows from ``seed`` and the image's ID.

    Its methods raise `UnusableImageError` for a galaxy that cannot be used.
    """

    survey: Survey
    recipe: PixelRecipe
    sky: Sky
    seed: int
    morphology: bool = False

    def measure(
        self,
        image_id: str,
        observation: Observation,
        psf: Array,
        *,
        held_out: bool,
        catalog: Mapping[str, float] | None = None,
    ) -> Galaxy:
        """Measure an observed galaxy. Its twin follows the fit, or else the ``catalog`` values."""
        if observation.image.shape == FIELD_SHAPE:
            raise UnusableImageError("the image is a whole field, not a cutout; list it under `fields`")
        image = self.recipe.crop(observation.image)
        stamp = subtract_sky(image)
        fit = fit_sersic(stamp, psf, electrons_per_nmgy=observation.electrons_per_nmgy)
        # The border's noise includes the galaxy's own, which a twin brings with it.
        own_variance = float(fit.image[border(image.shape)].mean()) / observation.electrons_per_nmgy
        conditions = Conditions(
            psf=psf,
            sky_rms_nmgy=max(stamp.sky_rms_nmgy**2 - own_variance, stamp.sky_rms_nmgy**2 / 4) ** 0.5,
            electrons_per_nmgy=observation.electrons_per_nmgy,
            offset_px=(fit.profile.x_px, fit.profile.y_px),
            shape=image.shape,
            field=observation.field,
        )
        scale = self.survey.pixel_scale_arcsec
        return Galaxy(
            id=image_id,
            held_out=held_out,
            stamp=stamp,
            fit=fit,
            conditions=conditions,
            twin_profile=fit.profile if catalog is None else catalog_profile(catalog, fit.profile, scale),
            fingerprint=fingerprint(image),
        )

    def observed(self, galaxy: Galaxy) -> Sample:
        """Return an observed galaxy's sample."""
        if not galaxy.held_out:
            return self._sample(galaxy.id, galaxy.stamp.image)
        return self._measured_sample(galaxy.id, galaxy.stamp, galaxy.fit, galaxy.conditions)

    def twin(self, galaxy: Galaxy) -> Sample:
        """Return its twin's sample. A held-out twin is fitted in its turn, as every scored image is."""
        rng = generator(self.seed, "twin", galaxy.id)
        patch, conditions = self._place(galaxy.conditions, rng, test=galaxy.held_out)
        stamp = self._observe(
            draw_twin(galaxy.twin_profile, conditions.psf, conditions.shape), patch, conditions, rng
        )
        if not galaxy.held_out:
            return self._sample(galaxy.id, stamp.image)
        try:
            fit = fit_sersic(stamp, conditions.psf, electrons_per_nmgy=conditions.electrons_per_nmgy)
        except UnusableImageError:
            # A neighbour in the patch hides it. Its true profile is known, and its parent keeps a partner.
            fit = Fit(galaxy.twin_profile, galaxy.fit.image)
        sample = self._measured_sample(galaxy.id, stamp, fit, conditions)
        return replace(sample, footprint=self._footprint(galaxy.id, galaxy.fit, galaxy.stamp))

    def repeat(self, galaxy: Galaxy) -> Sample:
        """Return an observed galaxy in another orientation."""
        code = int(generator(self.seed, "repeat", galaxy.id).integers(1, 8))
        return Sample(
            np.stack([turned(view, code) for view in self._sample(galaxy.id, galaxy.stamp.image).pixels])
        )

    def controls(self, galaxy: Galaxy) -> dict[str, Sample]:
        """Return the control images that are made from one held-out galaxy, by name."""
        rng = generator(self.seed, "controls", galaxy.id)
        image, own = galaxy.stamp.image, galaxy.conditions
        patch, conditions = self._place(own, rng, test=True)
        particles = convolve(
            controls.particle_sampled(galaxy.twin_profile, own.shape, rng), conditions.psf, own.shape
        )
        images = {
            "empty_sky": subtract_sky(central(patch.pixels, own.shape)).image,
            "particle_sampled": self._observe(particles, patch, conditions, rng).image,
            "blurred": controls.widen_psf(image, own, 1.5, rng),
            "psf_width": controls.widen_psf(image, own, 1.05, rng),
            "centring": controls.shift(image, 0.5, rng),
            "sky_level": image + _SKY_ERROR_PER_RMS * own.sky_rms_nmgy,
            "zero_point": controls.dim(image, own, 0.1, rng),
        }
        return {name: self._sample(galaxy.id, changed) for name, changed in images.items()}

    def simulated(
        self, image_id: str, mock: Mock, donors: Sequence[Conditions], *, repeat: bool = False
    ) -> Sample:
        """Observe a simulated galaxy under the conditions of a random held-out one.

        With ``repeat``, the conditions, sky and orientation are a second draw, and nothing is measured.
        A galaxy that its patch's neighbours hide is observed again, so that chance does not select.
        """
        rng = generator(self.seed, "repeat" if repeat else "mock", image_id)
        for _ in range(_MOST_DRAWS - 1):
            with suppress(UnusableImageError):
                return self._simulated_once(image_id, mock, donors, rng, repeat=repeat)
        return self._simulated_once(image_id, mock, donors, rng, repeat=repeat)

    def _simulated_once(
        self,
        image_id: str,
        mock: Mock,
        donors: Sequence[Conditions],
        rng: np.random.Generator,
        *,
        repeat: bool,
    ) -> Sample:
        patch, conditions = self._place(donors[int(rng.integers(len(donors)))], rng, test=True)
        light = through_telescope(
            replace(mock, image=turned(mock.image, int(rng.integers(8)))),
            conditions,
            pixel_scale_arcsec=self.survey.pixel_scale_arcsec,
            pixel_once=self.recipe.name == "default",
        )
        stamp = self._observe(light, patch, conditions, rng)
        if repeat:
            return self._sample(image_id, stamp.image)
        fit = fit_sersic(stamp, conditions.psf, electrons_per_nmgy=conditions.electrons_per_nmgy)
        return self._measured_sample(image_id, stamp, fit, conditions)

    def _place(
        self, conditions: Conditions, rng: np.random.Generator, *, test: bool
    ) -> tuple[Patch, Conditions]:
        """Pick the sky. The default recipe fits it to the conditions; the paper's takes them from the sky."""
        if self.recipe.name == "default":
            patch = self.sky.draw(
                rng, test=test, like_rms_nmgy=conditions.sky_rms_nmgy, field=conditions.field
            )
            return patch, conditions
        patch = self.sky.draw(rng, test=test)
        return patch, replace(
            conditions,
            psf=patch.psf,
            sky_rms_nmgy=patch.sky_rms_nmgy,
            electrons_per_nmgy=patch.electrons_per_nmgy,
        )

    def _observe(self, light: Array, patch: Patch, conditions: Conditions, rng: np.random.Generator) -> Stamp:
        return subtract_sky(
            add_noise(light, patch.pixels, electrons_per_nmgy=conditions.electrons_per_nmgy, rng=rng)
        )

    def _angles(self, image_id: str) -> Array:
        return self.recipe.angles(generator(self.seed, "views", image_id))

    def _sample(self, image_id: str, image: Array) -> Sample:
        return Sample(self.recipe.views(image, self._angles(image_id)))

    def _footprint(self, image_id: str, fit: Fit, stamp: Stamp) -> Array:
        return self.recipe.footprint(fit.image, stamp.sky_rms_nmgy, self._angles(image_id))

    def _measured_sample(self, image_id: str, stamp: Stamp, fit: Fit, conditions: Conditions) -> Sample:
        profile = fit.profile
        values = (magnitude(profile.flux_nmgy), profile.re_px * self.survey.pixel_scale_arcsec, profile.n)
        measured = dict(zip(columns.MEASURED, values, strict=True))
        if self.morphology:
            height, width = stamp.image.shape
            measured |= measure_morphology(
                stamp.image,
                stamp.mask,
                sky_rms=stamp.sky_rms_nmgy,
                gain=conditions.electrons_per_nmgy,
                centre_xy=(width // 2 + profile.x_px, height // 2 + profile.y_px),
            )
        return Sample(
            self._sample(image_id, stamp.image).pixels, self._footprint(image_id, fit, stamp), measured
        )
