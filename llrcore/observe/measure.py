"""Measure: the same sky estimate and Sérsic fit for every image, real or not."""

from dataclasses import dataclass, replace

import numpy as np

from llrcore import columns
from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import Stamp, border, subtract_sky
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.fingerprint import fingerprint
from llrcore.imaging.fit import Fit, fit_sersic
from llrcore.imaging.morphology import measure_morphology
from llrcore.imaging.pixels import PixelTransform
from llrcore.imaging.sersic import Sersic
from llrcore.observe.conditions import Conditions
from llrcore.observe.twins import catalog_profile
from llrcore.surveys.reading import GalaxyImage
from llrcore.surveys.sdss import FIELD_SHAPE
from llrcore.surveys.units import magnitude

_ELONGATED = 0.7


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
            columns.FLAGS: " ".join(self.fit.flags),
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


def measure(image: Array, conditions: Conditions) -> Measurement:
    """Measure an image in nMgy that was observed under known conditions. Raises `UnusableImageError`."""
    stamp = subtract_sky(image)
    fit = fit_sersic(stamp, conditions.psf, electrons_per_nmgy=conditions.electrons_per_nmgy)
    return Measurement(stamp, fit, conditions)


def measure_parent(
    image_id: str, galaxy: GalaxyImage, transform: PixelTransform, pixel_scale_arcsec: float
) -> Parent:
    """Measure a survey's image, and so find its conditions. Raises `UnusableImageError`.

    Its twin follows the fit, unless it has a catalogue's profile.
    """
    observation, gain = galaxy.observation, galaxy.observation.electrons_per_nmgy
    if observation.image.shape == FIELD_SHAPE:
        raise UnusableImageError("the image is a whole field, not a cutout; list it under `fields`")
    image = transform.crop(observation.image)
    stamp = subtract_sky(image)
    fit = fit_sersic(stamp, galaxy.psf, electrons_per_nmgy=gain)
    # The border's noise includes the galaxy's own, which a twin brings with it.
    own_variance = float(fit.image[border(image.shape)].mean()) / gain
    conditions = Conditions(
        psf=galaxy.psf,
        sky_rms_nmgy=max(stamp.sky_rms_nmgy**2 - own_variance, stamp.sky_rms_nmgy**2 / 4) ** 0.5,
        electrons_per_nmgy=gain,
        offset_px=(fit.profile.x_px, fit.profile.y_px),
        shape=image.shape,
        field=observation.field,
    )
    twin = catalog_profile(galaxy.profile, fit.profile, pixel_scale_arcsec) if galaxy.profile else fit.profile
    return Parent(stamp, fit, conditions, image_id, twin, fingerprint(image))
