"""Noise-free simulated images: SKIRT broadband cubes, RealSim inputs and plain FITS."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import noise_on_a_level
from llrcore.survey.fitsfile import (
    Header,
    band_name,
    image_hdu,
    image_plane,
    number,
    open_fits,
    pixel_scale_arcsec,
    require_band,
)
from llrcore.survey.settings import DeclaredMock
from llrcore.survey.units import Unit, UnknownUnitError, declared_unit, magnitude, parse_unit

# Electrons per second from a source of magnitude 0 (Rodriguez-Gomez et al. 2019).
_SKIRT_FLUXMAG0 = {
    "sloan/sdss_g": 2.40238e10,
    "sloan/sdss_r": 2.3826e10,
    "sloan/sdss_i": 1.59001e10,
    "sloan/sdss_z": 2.66542e9,
}
_SKY_NOISE_NMGY_PER_ARCSEC = 0.01
"""A seventh of SDSS's. Below this, noise on a level may be a radiative transfer code's own."""


@dataclass(frozen=True, kw_only=True)
class Mock:
    """A galaxy in nMgy per pixel as it arrives at the telescope: dimmed, with no PSF, sky or noise."""

    image: Array
    pixel_scale_arcsec: float

    @property
    def total_mag(self) -> float:
        return magnitude(self.image.sum())


def mock_format(header: Header) -> str | None:
    """Name the simulation format that a header belongs to, if any."""
    if "FILTER0" in header and "USE_Z" in header:
        return "skirt-broadband"
    if parse_unit(str(header.get("BUNIT", ""))) == Unit(None, per_arcsec2=True) and _pixel_kpc(header):
        return "realsim"
    return None


def read_mock(url: str, declared: DeclaredMock, band: str) -> Mock:
    """Read one band of a simulated image and place it at its redshift.

    Raises
    ------
    UnusableImageError
        If the file is damaged, lacks the band, or is not a noise-free image of a galaxy.
    InputError
        If its unit, pixel size or redshift is unknown, or the header and the study disagree.
    """
    hdu = image_hdu(open_fits(url), declared, url)
    header, plane = hdu.header, declared.plane
    own_unit = parse_unit(str(header.get("BUNIT", "")))
    if mock_format(header) == "skirt-broadband":
        filters = [str(header.get(f"FILTER{k}")) for k in range(len(hdu.data) if hdu.data.ndim > 2 else 1)]
        bands = [band_name(label) for label in filters]
        if band_name(band) not in bands:
            raise UnusableImageError(f"the cube has no {band} band, only {', '.join(filters)}")
        plane = bands.index(band_name(band))
        if header.get("BUNIT") == "counts/s/pixel" and filters[plane] in _SKIRT_FLUXMAG0:
            own_unit = Unit(1e9 / _SKIRT_FLUXMAG0[filters[plane]])
    else:
        require_band(band_name(header.get("FILTER")), band)

    stated_unit = declared_unit(declared)
    if (unit := own_unit or stated_unit) is None:
        raise UnknownUnitError(url, header.get("BUNIT"))
    if stated_unit and not _same_unit(unit, stated_unit):
        raise InputError(
            f"{url} is in {header.get('BUNIT')!r}, which contradicts `unit` or `zero_point_mag`. "
            "Remove that key."
        )
    scale, dimming, shrink = _placement(header, declared, unit, url)
    image = unit.to_nmgy_per_pixel(image_plane(hdu, plane, url), scale) * dimming * shrink**2

    if bad := int((~np.isfinite(image)).sum()):
        raise UnusableImageError(f"{bad} of its pixels are NaN or infinite")
    if not image.sum() > 0:
        raise UnusableImageError("the image holds no light")
    if -image[image < 0].sum() > 0.01 * image.sum():
        raise UnusableImageError(
            "the image has negative pixels, so it already holds noise and would get it twice"
        )
    if noise_on_a_level(image) > _SKY_NOISE_NMGY_PER_ARCSEC * scale * shrink:
        raise UnusableImageError("the image already holds sky and noise, and would get them twice")
    mock = Mock(image=image, pixel_scale_arcsec=scale * shrink)
    if mock.total_mag < 5:
        raise UnusableImageError(
            f"its magnitude is {mock.total_mag:.1f}, which no galaxy has; check its unit"
        )
    return mock


def _same_unit(a: Unit, b: Unit) -> bool:
    return a.per_arcsec2 == b.per_arcsec2 and math.isclose(a.nmgy or 0, b.nmgy or 0, rel_tol=0.01)


def _pixel_kpc(header: Header) -> float | None:
    """Return a physical pixel size. SKIRT before version 9 puts its unit in ``CTYPE1``."""
    for key in ("CUNIT1", "CTYPE1"):
        if (kpc := {"pc": 1e-3, "kpc": 1.0}.get(str(header.get(key)))) and (step := number(header, "CDELT1")):
            return abs(step) * kpc
    return None


def _placement(header: Header, declared: DeclaredMock, unit: Unit, url: str) -> tuple[float, float, float]:
    """Return a pixel's size in arcseconds, and the factors on surface brightness and size still to apply.

    Surface brightness per unit frequency falls as (1 + z)⁻³. There is no K-correction.
    """
    arcsec = _agreed(pixel_scale_arcsec(header), declared.pixel_scale_arcsec, "pixel_scale_arcsec", url)
    kpc = _agreed(_pixel_kpc(header), declared.pixel_scale_kpc, "pixel_scale_kpc", url)
    if arcsec is None and kpc is None:
        raise InputError(
            f"{url} does not state its pixel size. Set `pixel_scale_arcsec` or `pixel_scale_kpc`."
        )
    own = max(number(header, "USE_Z") or number(header, "REDSHIFT") or 0, 0)
    if own and declared.rest_frame:
        raise InputError(f"{url} is already dimmed to redshift {own:g}. Remove `rest_frame`.")
    target = declared.redshift or own

    def arcsec_per_kpc(redshift: float) -> float:
        return _arcsec_per_kpc(redshift, declared.hubble_km_s_mpc, declared.omega_matter)

    if own:
        scale = arcsec or (kpc or 0) * arcsec_per_kpc(own)
        shrink = 1 if target == own else arcsec_per_kpc(target) / arcsec_per_kpc(own)
        return scale, ((1 + own) / (1 + target)) ** 3, shrink
    if arcsec and not target and not declared.rest_frame:
        return arcsec, 1, 1
    if not target or declared.rest_frame is None:
        raise InputError(
            f"{url} does not state its redshift. Set `redshift`, and `rest_frame`: true if the image still "
            "needs cosmological dimming, false if it already shows the galaxy at that redshift."
        )
    if declared.rest_frame and not unit.per_arcsec2:
        raise InputError(
            f"`rest_frame` needs a surface brightness, but {url} is in flux per pixel. Set `unit`."
        )
    return arcsec or (kpc or 0) * arcsec_per_kpc(target), (1 + target) ** -3 if declared.rest_frame else 1, 1


def _agreed(own: float | None, stated: float | None, key: str, url: str) -> float | None:
    if own and stated and not math.isclose(own, stated, rel_tol=0.01):
        raise InputError(f"{url} gives {own:.4g}, but `{key}` is {stated:g}. Remove that key.")
    return own or stated


@cache
def _arcsec_per_kpc(redshift: float, hubble_km_s_mpc: float, omega_matter: float) -> float:
    from astropy.cosmology import FlatLambdaCDM

    return float(FlatLambdaCDM(hubble_km_s_mpc, omega_matter).arcsec_per_kpc_proper(redshift).value)
