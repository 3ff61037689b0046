"""What a user can declare about a survey and its files. Each default here has no other home."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0)]
Index = Annotated[int, Field(ge=0)]

_SDSS_COUNTS_PER_NMGY = 197


class Settings(BaseModel):
    """Frozen settings that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Survey(Settings):
    """The images that the networks learn.

    ``softening_nmgy`` scales the arcsinh transform: the paper's 1,000 counts. ``electrons_per_nmgy`` sets
    the shot noise of images whose own gain is unknown.
    """

    name: str = "SDSS"
    band: str = "r"
    pixel_scale_arcsec: Positive = 0.396
    softening_nmgy: Positive = 1000 / _SDSS_COUNTS_PER_NMGY
    electrons_per_nmgy: Positive = 4.7 * _SDSS_COUNTS_PER_NMGY


class Declared(Settings):
    """Facts about images whose headers do not state them."""

    zero_point_mag: Annotated[float, Field(ge=-50, le=70)] | None = None
    unit: str | None = None
    pixel_scale_arcsec: Positive | None = None
    hdu: Index | str | None = None
    plane: Index | None = None


class DeclaredObservation(Declared):
    """Facts about survey images. ``psf`` is a FITS file; ``{id}`` in its name stands for the image's ID."""

    electrons_per_nmgy: Positive | None = None
    psf: str | None = None
    psf_fwhm_arcsec: Positive | None = None


class DeclaredMock(Declared):
    """Facts about noise-free simulated images.

    ``redshift`` is where to place the galaxy. ``rest_frame`` says whether an image that states no redshift
    of its own still lacks cosmological dimming. Distances follow a flat cosmology, by default RealSim's.
    """

    pixel_scale_kpc: Positive | None = None
    redshift: Positive | None = None
    rest_frame: bool | None = None
    hubble_km_s_mpc: Annotated[float, Field(ge=20, le=200)] = 70.0
    omega_matter: Annotated[float, Field(gt=0, le=1)] = 0.3
