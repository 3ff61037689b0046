"""A baseline: a Sérsic profile and a flat sky fitted by Imfit (Erwin 2015), through PyImfit."""

from dataclasses import dataclass

import numpy as np
import pyimfit
from scipy import fft, ndimage, special

from llrcore.arrays import Array
from llrcore.imaging.background import MAX_OFFSET_PX, Stamp
from llrcore.imaging.convolution import frequencies
from llrcore.imaging.geometry import central
from llrcore.imaging.sersic import INDEX_RANGE, Sersic


@dataclass(frozen=True)
class Imfit:
    """Imfit's Levenberg–Marquardt solver on one thread, with the settings that trade accuracy for time.

    The stamp and the PSF are cut to ``stamp_px`` and ``psf_px``. ``ftol`` is the relative gain in χ² at which
    it stops.
    """

    stamp_px: int
    psf_px: int
    ftol: float

    def __str__(self) -> str:
        return f"{self.stamp_px} px of the stamp, {self.psf_px} px of the PSF, `ftol` {self.ftol:g}"

    def fit(
        self, stamp: Stamp, start: Sersic, *, psf: Array, electrons_per_nmgy: float
    ) -> tuple[float, float]:
        """Return the half-light radius in pixels and the index. The weights are those of `fit_sersic`."""
        image, mask = (central(pixels, (self.stamp_px,) * 2) for pixels in (stamp.image, stamp.mask))
        light = np.maximum(ndimage.uniform_filter(image, 3), 0)
        error = np.sqrt(stamp.sky_rms_nmgy**2 + light / electrons_per_nmgy)
        kernel = central(_without_pixel(psf), (self.psf_px,) * 2)
        fitter = pyimfit.Imfit(self._model(start), kernel, maxThreads=1)
        found = fitter.fit(image, error, mask, ftol=self.ftol).params
        values = dict(zip(fitter.numberedParameterNames, found, strict=True))
        return values["r_e_1"] * max(1, 1 - values["ell_1"]), values["n_1"]

    def _model(self, start: Sersic) -> pyimfit.SimpleModelDescription:
        """Imfit counts pixels from 1 and angles from +y, and takes the brightness at the radius."""
        model, middle = pyimfit.SimpleModelDescription(), self.stamp_px // 2 + 1
        for axis, offset in ((model.x0, start.x_px), (model.y0, start.y_px)):
            axis.setValue(middle + offset, (middle - MAX_OFFSET_PX, middle + MAX_OFFSET_PX))
        n, b = start.n, special.gammaincinv(2 * start.n, 0.5)
        shape = 2 * n * np.exp(b) * special.gamma(2 * n) / b ** (2 * n)
        galaxy, sky = (pyimfit.make_imfit_function(name) for name in ("Sersic", "FlatSky"))
        galaxy.PA.setValue(np.degrees(start.angle_rad) % 180 + 90)
        # Below 0 the axes swap. With a bound there, a round galaxy that starts at the wrong angle sticks.
        galaxy.ell.setValue(1 - start.axis_ratio, (-1, 0.93))
        galaxy.n.setValue(n, INDEX_RANGE)
        galaxy.I_e.setValue(start.flux_nmgy / (np.pi * start.axis_ratio * start.re_px**2 * shape))
        galaxy.r_e.setValue(start.re_px, (0.3, self.stamp_px))
        sky.I_sky.setValue(0)
        model.addFunction(galaxy)
        model.addFunction(sky)
        return model


def _without_pixel(psf: Array) -> Array:
    """Take the pixel response out of a PSF. Imfit integrates over pixels, so it would count twice."""
    ky, kx = frequencies(psf.shape)
    pixel = np.sinc(ky / (2 * np.pi)) * np.sinc(kx / (2 * np.pi))
    return np.asarray(fft.irfft2(fft.rfft2(psf) / pixel, psf.shape))
