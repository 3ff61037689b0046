"""What is known of each survey's public images, and what a user can declare about a survey and images.

Each default here has no other home. docs/reference/limits.md says how far each preset has been tested.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from llrcore.imaging.pixels import DEFAULT_STAMP_PX
from llrcore.model.spec import IMAGE_PX
from llrcore.settings import Index, Positive, Settings

ZeroPoint = Annotated[float, Field(ge=-50, le=70)]

_SDSS_COUNTS_PER_NMGY = 197
SDSS_SCALE_ARCSEC = 0.396
_DEEP_SOURCE_FRACTION = 0.6
"""Faint sources cover far more of a deep image than of an SDSS field."""
_OF_OBSERVED = ("electrons_per_nmgy", "mask", "mask_hdu")
_OF_NOISE_FREE = ("pixel_scale_kpc", "redshift", "rest_frame", "distance_mpc")
STARS = "stars"
"""The value of `psf` that asks for it to be measured."""
PresetName = Literal["sdss", "legacy", "hsc", "panstarrs", "euclid", "jwst"]


@dataclass(frozen=True)
class Preset:
    """``bands`` starts with the default. What is empty or None differs between images."""

    name: str
    bands: tuple[str, ...]
    pixel_scale_arcsec: float | None
    zero_point_mag: float | None = None


PRESETS: dict[str, Preset] = {
    "sdss": Preset("SDSS", ("r", "u", "g", "i", "z"), SDSS_SCALE_ARCSEC),
    "legacy": Preset("Legacy Surveys", ("r", "g", "i", "z"), 0.262, 22.5),
    "hsc": Preset("HSC", ("i", "g", "r", "z", "y"), 0.168, 27.0),
    "panstarrs": Preset("Pan-STARRS", ("r", "g", "i", "z", "y"), 0.25),
    "euclid": Preset("Euclid", ("VIS", "Y", "J", "H"), 0.1),
    "jwst": Preset("JWST", (), None),
}


class Survey(Settings):
    """The survey and band that the networks learn. Most defaults come from the preset."""

    preset: PresetName | None = "sdss"
    """A survey whose bands, pixel size and header cards are known. The default is `sdss`. A survey that
    states another `pixel_scale_arcsec` and no preset inherits nothing from SDSS, and needs its `band`."""
    name: str = PRESETS["sdss"].name
    """What the report calls the observed galaxies."""
    band: str = "r"
    """The band. An image whose header states another is rejected."""
    pixel_scale_arcsec: Positive = SDSS_SCALE_ARCSEC
    """The size of a pixel, in arcseconds. An image whose header differs by over 1% is rejected."""
    stamp_px: Annotated[int, Field(ge=IMAGE_PX, le=8 * IMAGE_PX, multiple_of=IMAGE_PX)] = DEFAULT_STAMP_PX
    """The width of the region that the networks see, in the survey's pixels. It is averaged down to 32 ×
    32."""
    zero_point_mag: ZeroPoint | None = None
    """The AB magnitude of a pixel value of 1, for images that get none from their header or their entry."""
    softening_nmgy: Positive | None = 1000 / _SDSS_COUNTS_PER_NMGY
    """The flux scale of the arcsinh pixel transform, in nanomaggies. For SDSS r the default is the paper's
    1,000 counts, or 5.08 nMgy. Otherwise it follows from the measured sky noise."""
    electrons_per_nmgy: Positive | None = 4.7 * _SDSS_COUNTS_PER_NMGY
    """The gain: the electrons that a source of 22.5 mag gives over the whole exposure. It serves images that
    get none from their header or their entry. The default for SDSS r is 926, and other surveys have none."""
    max_source_fraction: Annotated[float, Field(gt=0, le=1)] = 0.1
    """A field is too crowded for the sky library if sources cover more than this fraction of it. The default
    is 0.1 for SDSS, and otherwise 0.6."""

    @model_validator(mode="before")
    @classmethod
    def _from_its_preset(cls, stated: Any) -> Any:
        """Replace the defaults above, which are true of SDSS r alone."""
        stated = {"preset": stated} if isinstance(stated, str) else stated
        if not isinstance(stated, dict):
            return stated
        sdss_pixels = stated.get("pixel_scale_arcsec", SDSS_SCALE_ARCSEC) == SDSS_SCALE_ARCSEC
        key = stated.get("preset", "sdss" if sdss_pixels else None)
        unknown = {"softening_nmgy": None, "electrons_per_nmgy": None}
        deep = {"max_source_fraction": _DEEP_SOURCE_FRACTION}
        if key is None:
            return {"preset": None, "name": "observed"} | unknown | deep | stated
        key = re.sub(r"[\s-]", "", str(key).lower())
        if (preset := PRESETS.get(key)) is None:
            return stated
        band = str(stated.get("band") or next(iter(preset.bands), ""))
        scale = stated.get("pixel_scale_arcsec") or preset.pixel_scale_arcsec
        if not (band and scale):
            raise ValueError(
                f"{preset.name} needs `band` and `pixel_scale_arcsec`: its images differ in both"
            )
        spellings = {known.lower(): known for known in preset.bands or [band]}
        if band.lower() not in spellings:
            raise ValueError(
                f"{preset.name} has the bands {', '.join(preset.bands)}, not {band}. For another survey, "
                "set `preset`, or its own `pixel_scale_arcsec`"
            )
        settled = {"preset": key, "band": spellings[band.lower()], "pixel_scale_arcsec": scale}
        defaults: dict[str, Any] = {"name": preset.name, "zero_point_mag": preset.zero_point_mag}
        if (key, settled["band"], scale) != ("sdss", "r", SDSS_SCALE_ARCSEC):
            defaults |= unknown | ({} if key == "sdss" else deep)
        return defaults | stated | settled


class Declared(Settings):
    """Facts about images whose headers do not state them."""

    zero_point_mag: ZeroPoint | None = None
    """The AB magnitude of a pixel value of 1, for files that have no calibration of their own."""
    unit: str | None = None
    """The unit of the pixel values, in place of `zero_point_mag`: `nanomaggy`, `nanomaggy/arcsec2`,
    `AB mag/arcsec2`, or a flux density or surface brightness that Astropy reads, such as `uJy` or `MJy/sr`. A
    header with such a `BUNIT` needs neither key."""
    pixel_scale_arcsec: Positive | None = None
    """The size of a pixel, in arcseconds, for files whose header lacks it. Survey images are otherwise taken
    to have the survey's."""
    hdu: Index | str | None = None
    """The name or number of the image's HDU, counted from 0, in a file that holds several."""
    plane: Index | None = None
    """The plane to read from a cube, counted from 0."""


class DeclaredObservation(Declared):
    """Facts about survey images."""

    electrons_per_nmgy: Positive | None = None
    """The gain, in electrons per nanomaggy, for images whose header does not give it. It sets the shot
    noise."""
    psf: str | None = None
    """The path of a centred FITS image of the PSF, on the survey's pixels. `{id}` stands for the galaxy's ID,
    and `{field}` for a field's file name without its extension. Without it, the PSF comes from an SDSS
    psField, or else from the stars. `psf: stars` uses the stars even where there is a psField."""
    psf_hdu: Index | str | None = None
    """The name or number of the PSF's HDU, in the file `psf` or else in the image's own file."""
    psf_fwhm_arcsec: Positive | None = None
    """The PSF's effective FWHM, in arcseconds, as in SDSS's `psfWidth`. That is about 1.29 times the width of
    a star at half maximum. It is used only if there is no PSF file and stars are too few."""
    mask: str | None = None
    """The path of a FITS image of the same shape that is not zero at bad pixels. It may hold `{id}` or
    `{field}`."""
    mask_hdu: Index | str | None = None
    """The name or number of the mask's HDU, in the file `mask` or else in the image's own file."""

    @property
    def psf_template(self) -> str | None:
        """``psf``, if it names files."""
        return None if self.psf == STARS else self.psf

    @model_validator(mode="after")
    def _has_one_psf(self) -> Self:
        if self.psf == STARS and self.psf_hdu is not None:
            raise ValueError("`psf_hdu` chooses a PSF in a file, so it cannot go with `psf: stars`")
        return self


class DeclaredMock(DeclaredObservation):
    """Facts about simulated images."""

    psf: str | None = None
    """The path of a FITS image of the blur that the images already hold, on the survey's pixels. `{id}`
    stands for the image's ID."""
    psf_hdu: Index | str | None = None
    """The name or number of the PSF's HDU in the file `psf`."""
    psf_fwhm_arcsec: Positive | None = None
    """The blur that the images already hold, in arcseconds. For noise-free images it is the FWHM of a
    Gaussian. For those that are `already_observed` it is the effective FWHM, as for survey images."""
    already_observed: bool = False
    """Whether the images already hold a PSF, sky and noise, so that none is added. Only such images take
    `electrons_per_nmgy`, `mask` and `mask_hdu`."""
    pixel_scale_kpc: Positive | None = None
    """The physical size of a pixel, in kpc, for noise-free images whose header lacks it. Pixels must be
    square."""
    redshift: Positive | None = None
    """The redshift at which to place noise-free images or particles. By default they stay at the redshift
    that their file states."""
    rest_frame: bool | None = None
    """Whether noise-free images still need cosmological dimming, if their format does not say. `true` needs a
    unit of surface brightness."""
    distance_mpc: Positive | None = None
    """The distance of the instrument, in Mpc, for SKIRT 9 files from before May 2024."""
    wavelength_um: Positive | None = None
    """The band's pivot wavelength, in µm. It is needed for a unit that is not per unit frequency, such as
    `erg/s/cm2/Angstrom`, and for the dust of particles outside u, g, r, i and z."""
    hubble_km_s_mpc: Annotated[float, Field(ge=20, le=200)] = 70.0
    """The Hubble constant, in km/s/Mpc, of the flat cosmology that places the galaxies. The default is
    RealSim's."""
    omega_matter: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The matter density Ωm of that cosmology."""

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.psf == STARS:
            raise ValueError(
                "`psf: stars` is for survey images; give a simulation's PSF as a file or a width"
            )
        if self.psf is None and self.psf_hdu is not None:
            raise ValueError("a simulation's `psf_hdu` needs `psf`")
        for key in _OF_NOISE_FREE if self.already_observed else _OF_OBSERVED:
            if getattr(self, key) is not None:
                raise ValueError(
                    f"`{key}` is for noise-free images; those that are `already_observed` stay as they are"
                    if self.already_observed
                    else f"`{key}` is for images that are `already_observed`; noise-free ones get the sky "
                    "and noise of the observed galaxies"
                )
        return self
