"""Whether a noise-free image can stand for a galaxy of the survey, and where that galaxy is in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.pixels import needed_px
from llrcore.observe.conditions import Conditions
from llrcore.observe.framing import framed, galaxy_offset
from llrcore.observe.held_blur import require_reachable
from llrcore.simulations.noise_free import Mock
from llrcore.surveys.settings import Survey

_COARSEST_PER_FWHM = 0.5
_SHARP_QUANTILE = 0.25


@dataclass(frozen=True)
class Admission:
    """Holds simulated images against the conditions of a survey's ``held_out`` galaxies."""

    held_out: Sequence[Conditions]
    survey: Survey
    rotated: bool

    def __call__(self, mock: Mock) -> Mock:
        """Return the image as it is to be observed. Raises `UnusableImageError` if it would mislead."""
        scale, sharp = self.survey.pixel_scale_arcsec, self._sharp
        if mock.level_noise_nmgy:
            mock.refuse_sky(self._noise_nmgy / scale)
        if mock.pixel_scale_arcsec > (
            coarsest := max(_COARSEST_PER_FWHM * effective_fwhm_px(sharp.psf), 1.05) * scale
        ):
            raise UnusableImageError(
                f"its pixels of {mock.pixel_scale_arcsec:.3g}″ cannot hold the structure that the survey "
                f"sees; make them {coarsest:.2g}″ or finer"
            )
        if mock.psf is not None:
            require_reachable(mock.psf, sharp.psf, scale)
        offset = galaxy_offset(mock, sharp, scale)
        view_arcsec = scale * needed_px(self.survey.stamp_px, rotated=self.rotated)
        return framed(
            mock, offset, view_arcsec=view_arcsec, noise_nmgy_per_arcsec2=self._noise_nmgy / scale**2
        )

    @cached_property
    def _noise_nmgy(self) -> float:
        return float(np.median([one.sky_rms_nmgy for one in self.held_out]))

    @cached_property
    def _sharp(self) -> Conditions:
        """Conditions of better seeing than most."""
        return sorted(self.held_out, key=lambda one: effective_fwhm_px(one.psf))[
            int(_SHARP_QUANTILE * len(self.held_out))
        ]
