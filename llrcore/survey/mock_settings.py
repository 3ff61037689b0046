"""What a user can declare about simulated images. Each default here has no other home."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from llrcore.survey.settings import DeclaredObservation, Positive

_OF_OBSERVED = ("psf", "psf_fwhm_arcsec", "electrons_per_nmgy")
_OF_NOISE_FREE = ("pixel_scale_kpc", "redshift", "rest_frame")


class DeclaredMock(DeclaredObservation):
    """Facts about simulated images.

    ``already_observed`` marks images that hold a PSF, sky and noise. Only they take a PSF and a gain.

    The others are noise-free, and ``redshift`` is where to place them. ``rest_frame`` says whether an image
    still lacks cosmological dimming, where its format does not. Distances follow a flat cosmology, by
    default RealSim's. ``wavelength_um`` converts a unit that is not per unit frequency.
    """

    already_observed: bool = False
    pixel_scale_kpc: Positive | None = None
    redshift: Positive | None = None
    rest_frame: bool | None = None
    wavelength_um: Positive | None = None
    hubble_km_s_mpc: Annotated[float, Field(ge=20, le=200)] = 70.0
    omega_matter: Annotated[float, Field(gt=0, le=1)] = 0.3

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        for key in _OF_NOISE_FREE if self.already_observed else _OF_OBSERVED:
            if getattr(self, key) is not None:
                raise ValueError(
                    f"`{key}` is for noise-free images; those that are `already_observed` stay as they are"
                    if self.already_observed
                    else f"`{key}` is for images that are `already_observed`; noise-free ones get the PSF "
                    "and noise of the observed galaxies"
                )
        return self
