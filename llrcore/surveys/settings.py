"""What is known of each survey's public images, and what a user can declare about a survey and images.

Each default here has no other home. docs/reference/surveys.md says how far each preset has been tested.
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
    """The images that the networks learn: SDSS r, a preset, or any survey with its own pixel scale.

    ``stamp_px`` is the width that a network sees, before it is averaged down to 32. ``softening_nmgy``
    scales the arcsinh transform: for SDSS r the paper's 1,000 counts, and None to follow the measured noise.
    ``zero_point_mag`` and ``electrons_per_nmgy`` serve for images that have none of their own. A field is
    too crowded to give sky when sources cover more of it than ``max_source_fraction``.
    """

    preset: PresetName | None = "sdss"
    name: str = PRESETS["sdss"].name
    band: str = "r"
    pixel_scale_arcsec: Positive = SDSS_SCALE_ARCSEC
    stamp_px: Annotated[int, Field(ge=IMAGE_PX, le=8 * IMAGE_PX, multiple_of=IMAGE_PX)] = DEFAULT_STAMP_PX
    zero_point_mag: ZeroPoint | None = None
    softening_nmgy: Positive | None = 1000 / _SDSS_COUNTS_PER_NMGY
    electrons_per_nmgy: Positive | None = 4.7 * _SDSS_COUNTS_PER_NMGY
    max_source_fraction: Annotated[float, Field(gt=0, le=1)] = 0.1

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
    unit: str | None = None
    pixel_scale_arcsec: Positive | None = None
    hdu: Index | str | None = None
    plane: Index | None = None


class DeclaredObservation(Declared):
    """Facts about survey images. ``psf`` and ``mask`` are FITS files; ``{id}`` stands for the image's ID."""

    electrons_per_nmgy: Positive | None = None
    psf: str | None = None
    psf_hdu: Index | str | None = None
    psf_fwhm_arcsec: Positive | None = None
    mask: str | None = None
    mask_hdu: Index | str | None = None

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
    """Facts about simulated images.

    ``already_observed`` marks images that hold a PSF, sky and noise. Only they take a gain and a mask.
    For any image, ``psf`` or ``psf_fwhm_arcsec`` is the blur that it already holds.

    The others are noise-free, and ``redshift`` is where to place them. ``rest_frame`` says whether an image
    still lacks cosmological dimming, where its format does not. Distances follow a flat cosmology, by
    default RealSim's. ``wavelength_um`` converts a unit that is not per unit frequency.
    ``distance_mpc`` is that of a SKIRT instrument whose file does not state it.
    """

    already_observed: bool = False
    pixel_scale_kpc: Positive | None = None
    redshift: Positive | None = None
    rest_frame: bool | None = None
    distance_mpc: Positive | None = None
    wavelength_um: Positive | None = None
    hubble_km_s_mpc: Annotated[float, Field(ge=20, le=200)] = 70.0
    omega_matter: Annotated[float, Field(gt=0, le=1)] = 0.3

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
