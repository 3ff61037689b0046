"""Measure: the same sky estimate and Sérsic fit for every image, real or not."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from llrcore import columns
from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import Stamp, border, subtract_sky
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.correlation import WHITE
from llrcore.imaging.filling import filled
from llrcore.imaging.fingerprint import fingerprint
from llrcore.imaging.fit import Fit, fit_sersic
from llrcore.imaging.geometry import central
from llrcore.imaging.morphology import measure_morphology
from llrcore.imaging.pixels import PixelTransform
from llrcore.imaging.residuals import residual_sizes
from llrcore.imaging.sersic import Sersic
from llrcore.observe.conditions import Conditions
from llrcore.observe.recipes import Recipe
from llrcore.observe.twins import catalog_profile
from llrcore.seeds import generator
from llrcore.surveys.reading import GalaxyImage
from llrcore.surveys.sdss import FIELD_SHAPE
from llrcore.surveys.units import magnitude

_ELONGATED = 0.7
_MOST_FILLED_AREA, _MOST_FILLED_LIGHT = 0.15, 0.1
"""The shares of a network's view, and of the galaxy's light in it, that may be filled."""


@dataclass(frozen=True)
class Measurement:
    """An image less its sky, the profile that fits it, and the conditions under which it was seen."""

    stamp: Stamp
    fit: Fit
    conditions: Conditions

    def columns(self, pixel_scale_arcsec: float, *, morphology: bool) -> dict[str, float | str]:
        """Return its values in the scores table, with statmorph's if ``morphology``."""
        profile, (height, width) = self.fit.profile, self.stamp.image.shape
        values = (magnitude(profile.flux_nmgy), profile.re_px * pixel_scale_arcsec, profile.n)
        found: dict[str, float | str] = {
            **dict(zip(columns.MEASURED, values, strict=True)),
            columns.AXIS_RATIO: profile.axis_ratio,
            columns.SEEING: effective_fwhm_px(self.conditions.psf) * pixel_scale_arcsec,
            columns.NOISE: self.stamp.sky_rms_nmgy,
            columns.FLAGS: " ".join(
                self.fit.flags + (() if self.conditions.missing_px is None else ("filled",))
            ),
        }
        if morphology:
            found |= measure_morphology(
                self.stamp.image,
                self.stamp.mask,
                sky_rms=self.stamp.sky_rms_nmgy,
                gain=self.conditions.electrons_per_nmgy,
                centre_xy=(width // 2 + profile.x_px, height // 2 + profile.y_px),
            )
        return found

    def residuals(self, transform: PixelTransform) -> dict[str, float]:
        """Return the sizes of what the fit leaves, in the part that the networks see."""
        image, model, mask = (
            central(plane, (transform.stamp_px,) * 2)
            for plane in (self.stamp.image, self.fit.image, self.stamp.mask)
        )
        return residual_sizes(image, model, self.conditions.variance(model), mask, transform.binning)

    def faded(self, share: float, rng: np.random.Generator) -> "Measurement":
        """Return a copy with a share of what the fit leaves, and the same fit, noise and neighbours."""
        kept, model = np.where(self.stamp.mask, 1, share), self.fit.image
        noise = self.conditions.noise(self.conditions.variance(model) * (1 - kept**2), rng)
        return replace(
            self, stamp=replace(self.stamp, image=model + kept * (self.stamp.image - model) + noise)
        )

    def refitted(self, image: Array) -> "Measurement":
        """Measure a changed copy of its sky-subtracted image, with the same mask, noise and PSF."""
        stamp, seen = replace(self.stamp, image=image), self.conditions
        return Measurement(
            stamp, fit_sersic(stamp, seen.psf, electrons_per_nmgy=seen.electrons_per_nmgy), seen
        )


@dataclass(frozen=True)
class Parent(Measurement):
    """The measurement of an observed galaxy, with all that its twin and controls need."""

    id: str
    twin_profile: Sersic
    fingerprint: str

    @property
    def twin_offsets(self) -> tuple[float, float]:
        """The twin's magnitude less the fit's, and the degrees between their major axes, if both have one."""
        twin, fitted = self.twin_profile, self.fit.profile
        turn_deg = abs((np.degrees(twin.angle_rad - fitted.angle_rad) + 90) % 180 - 90)
        elongated = max(twin.axis_ratio, fitted.axis_ratio) < _ELONGATED
        return magnitude(twin.flux_nmgy) - magnitude(fitted.flux_nmgy), turn_deg if elongated else np.nan


def without_sky(image: Array, conditions: Conditions) -> Stamp:
    """Subtract the sky as it was from the galaxy whose conditions these are. Raises `UnusableImageError`."""
    bridged = conditions.missing_px is not None
    return subtract_sky(image, correlated=conditions.correlation is not None, bridged=bridged)


def measure(image: Array, conditions: Conditions) -> Measurement:
    """Measure an image in nMgy that was observed under known conditions. Raises `UnusableImageError`.

    It loses the pixels that the observed galaxy lacked, and is filled in the same way.
    """
    if conditions.missing_px is not None:
        image = image.copy()
        image[tuple((conditions.missing_px + np.array(image.shape) // 2).T)] = np.nan
    stamp = without_sky(image, conditions)
    fit = fit_sersic(stamp, conditions.psf, electrons_per_nmgy=conditions.electrons_per_nmgy)
    return Measurement(_filled(stamp, image, fit, conditions), fit, conditions)


def unmeasured(image: Array, conditions: Conditions) -> Array:
    """Return the pixels that `measure` would, and fit the galaxy only if some are to be filled."""
    if conditions.missing_px is not None:
        with suppress(UnusableImageError):
            return measure(image, conditions).stamp.image
    return without_sky(image, conditions).image


def measure_parent(
    image_id: str,
    galaxy: GalaxyImage,
    transform: PixelTransform,
    pixel_scale_arcsec: float,
    recipe: Recipe,
) -> Parent:
    """Measure a survey's image, and so find its conditions. Raises `UnusableImageError`.

    Its twin follows the fit, unless it has a catalogue's profile.
    """
    observation, gain = galaxy.observation, galaxy.observation.electrons_per_nmgy
    if observation.image.shape == FIELD_SHAPE:
        raise UnusableImageError("the image is a whole field, not a cutout; list it under `fields`")
    image = transform.crop(
        observation.image, most_missing=_MOST_FILLED_AREA * (recipe.missing_pixels == "fill")
    )
    seen = (transform.seen_px,) * 2
    missing = central(~np.isfinite(image), seen)
    stamp = subtract_sky(image, correlated=recipe.sky_noise == "correlated", bridged=bool(missing.any()))
    fit = fit_sersic(stamp, galaxy.psf, electrons_per_nmgy=gain)
    light = central(fit.image, seen)
    if (lost := light[missing].sum() / light.sum()) > _MOST_FILLED_LIGHT:
        raise UnusableImageError(
            f"its missing pixels hold {lost:.0%} of its light; at most {_MOST_FILLED_LIGHT:.0%} is filled"
        )
    # The border's noise includes the galaxy's own, which a twin brings with it.
    smoothing = (stamp.correlation or WHITE).or_white()
    own_variance = float(fit.image[border(image.shape)].mean()) / gain / smoothing.gain**2
    conditions = Conditions(
        psf=galaxy.psf,
        sky_rms_nmgy=max(stamp.sky_rms_nmgy**2 - own_variance, stamp.sky_rms_nmgy**2 / 4) ** 0.5,
        electrons_per_nmgy=gain,
        offset_px=(fit.profile.x_px, fit.profile.y_px),
        shape=image.shape,
        field=observation.field,
        correlation=stamp.correlation,
        missing_px=np.argwhere(missing) - transform.seen_px // 2 if missing.any() else None,
    )
    twin = catalog_profile(galaxy.profile, fit.profile, pixel_scale_arcsec) if galaxy.profile else fit.profile
    return Parent(_filled(stamp, image, fit, conditions), fit, conditions, image_id, twin, fingerprint(image))


def _filled(stamp: Stamp, image: Array, fit: Fit, conditions: Conditions) -> Stamp:
    """Fill an image's gaps if a network would see any. They stay masked, so no fit ever uses them."""
    if conditions.missing_px is None:
        return stamp
    missing = ~np.isfinite(image)
    # The order of a few pixels differs between images, and not with a processor's rounding.
    rng = generator(0, "fill", *np.argsort(image[~missing][:16], kind="stable").tolist())
    variance = conditions.variance(fit.image)
    return replace(
        stamp,
        image=filled(stamp.image, missing, fit.image, conditions.noise(variance, rng), np.sqrt(variance)),
    )
