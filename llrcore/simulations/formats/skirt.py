"""SKIRT's images: the broadband cubes of TNG and Illustris, and the native output of version 9."""

import math
from functools import cache

import numpy as np
from astropy import units as u

from llrcore.arrays import Array
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import Header, band_name, number, pixel_scale_arcsec
from llrcore.simulations.formats.common import ImageFile, header_redshift, header_unit, pixel_kpc, plane_of
from llrcore.simulations.view import View, agreed
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit

# Electrons per second from a view of magnitude 0 (Rodriguez-Gomez et al. 2019).
_FLUXMAG0 = {
    "sloan/sdss_g": 2.40238e10,
    "sloan/sdss_r": 2.3826e10,
    "sloan/sdss_i": 1.59001e10,
    "sloan/sdss_z": 2.66542e9,
}
_BAND_UM = {"u": 0.356, "g": 0.47, "r": 0.618, "i": 0.75, "z": 0.895, "y": 0.97, "vis": 0.71}
_BAND_REACH = 0.14
"""In ln λ: half of the step from g to r."""


def skirt_broadband(file: ImageFile, declared: DeclaredMock, band: str) -> View | None:
    """Recognise a cube of Rodriguez-Gomez et al. (2019). Only those in SDSS's filters have a known unit."""
    hdu, header = file.hdus[0], file.hdus[0].header
    if not (hdu.is_image and "FILTER0" in header and "USE_Z" in header):
        return None
    filters = [str(header.get(f"FILTER{k}")) for k in range(_planes(hdu))]
    plane = plane_of(filters, band, declared.plane, file.url)
    fluxmag0 = _FLUXMAG0.get(filters[plane]) if header.get("BUNIT") == "counts/s/pixel" else None
    return file.view(
        hdu,
        plane,
        format="skirt-broadband",
        label=filters[plane],
        unit=Unit(1e9 / fluxmag0) if fluxmag0 else header_unit(header),
        pixel_arcsec=pixel_scale_arcsec(header),
        pixel_kpc=pixel_kpc(header),
        redshift=header_redshift(header, "USE_Z"),
        rest_frame=False,
    )


def skirt9(file: ImageFile, declared: DeclaredMock, band: str) -> View | None:
    """Recognise the cube of a distant instrument of SKIRT 9.

    At a redshift of 0 it is undimmed, and its pixels' angle holds only for the instrument's distance.
    """
    hdu, header = file.hdus[0], file.hdus[0].header
    has_grid = any("GRID_POINTS" in one.columns for one in file.hdus)
    has_axes = "CUNIT3" in header and header.get("CUNIT1") == "arcsec"
    is_skirts = header.get("ORIGIN") == "SKIRT simulation" and (has_grid or has_axes)
    if not (hdu.is_image and ("DISTANGD" in header or is_skirts)):
        return None
    wavelengths_um = _wavelengths_um(file.hdus, declared.wavelength_um)
    redshift = header_redshift(header) if "DISTANGD" in header else _run_redshift(header, declared, file.url)
    stretch = (1 + (declared.redshift or redshift)) / (1 + redshift)
    plane = _plane(wavelengths_um * stretch, band, declared.plane, file.url)
    arcsec, kpc = _pixel_size(header, declared.distance_mpc, file.url)
    return file.view(
        hdu,
        plane,
        format="skirt9",
        label=f"{wavelengths_um[plane]:.4g} µm",
        unit=header_unit(header, float(wavelengths_um[plane])),
        pixel_arcsec=arcsec if redshift else None,
        pixel_kpc=kpc,
        redshift=redshift,
        rest_frame=not redshift,
    )


def _run_redshift(header: Header, declared: DeclaredMock, url: str) -> float:
    """Return the redshift at which SKIRT made a cube that does not state it, as none did before May 2024.

    An instrument with a distance of its own sees the rest frame. But a distance that is the redshift's own
    may be a user's way to give that redshift, so it settles nothing.
    """
    redshift, distance_mpc, rest_frame = declared.redshift, declared.distance_mpc, declared.rest_frame
    cosmology = (declared.hubble_km_s_mpc, declared.omega_matter)
    is_local = distance_mpc and not (redshift and _is_distance_of(distance_mpc, redshift, *cosmology))
    if is_local or (rest_frame and (distance_mpc or declared.pixel_scale_kpc or pixel_kpc(header))):
        return 0
    if rest_frame is False and redshift:
        return redshift
    raise InputError(
        f"{url} is from a SKIRT 9 of before May 2024, which states neither distance nor redshift. If the "
        "instrument in the ski file has a distance, set `distance_mpc` to it, `rest_frame: true`, and the "
        "`redshift` at which to place the galaxy. If that distance is 0, set `redshift` to the ski file's, "
        "and `rest_frame: false`."
    )


@cache
def _is_distance_of(
    distance_mpc: float, redshift: float, hubble_km_s_mpc: float, omega_matter: float
) -> bool:
    """Tell whether a distance is anything from the angular to the luminosity distance, give or take 10%."""
    from astropy.cosmology import FlatLambdaCDM

    angular_mpc = FlatLambdaCDM(hubble_km_s_mpc, omega_matter).angular_diameter_distance(redshift).value
    return bool(0.9 < distance_mpc / angular_mpc < 1.1 * (1 + redshift) ** 2)


def _pixel_size(header: Header, stated_mpc: float | None, url: str) -> tuple[float | None, float | None]:
    """Return a pixel's size in arcseconds at the instrument, and in kpc."""
    if kpc := pixel_kpc(header):
        return None, kpc
    try:
        angle = abs(u.Quantity(number(header, "CDELT1"), str(header["CUNIT1"]))).to(u.rad)
        own_mpc = None
        if "DISTANGD" in header:
            own_mpc = float(u.Quantity(number(header, "DISTANGD"), str(header["DISTUNIT"])).to_value(u.Mpc))
    except (KeyError, TypeError, ValueError) as error:
        raise UnusableImageError(f"its pixel size or distance cannot be read ({error})") from error
    distance_mpc = agreed(own_mpc, stated_mpc, "distance_mpc", url)
    return float(angle.to_value(u.arcsec)), distance_mpc and float(angle.value) * 1000 * distance_mpc


def _planes(hdu: Hdu) -> int:
    return len(hdu.data) if hdu.data.ndim > 2 else 1


def _wavelengths_um(hdus: list[Hdu], stated_um: float | None) -> Array:
    """Return each plane's wavelength. SKIRT may give frequencies or energies instead."""
    tables = [hdu for hdu in hdus if "GRID_POINTS" in hdu.columns]
    if not tables or len(tables[0].data) != _planes(hdus[0]):
        if stated_um and _planes(hdus[0]) == 1:
            return np.array([stated_um])
        raise UnusableImageError(
            "it lacks the table of its planes' wavelengths, so it may be cut short; "
            "one plane that was saved alone needs `wavelength_um`"
        )
    header = tables[0].header
    unit = header.get("CUNIT3") or header.get("TUNIT1")
    try:
        grid = np.array(tables[0].data["GRID_POINTS"]).astype("float64", casting="safe") * u.Unit(str(unit))
        with np.errstate(all="ignore"):
            wavelengths: Array = grid.to_value(u.um, u.spectral())
    except (TypeError, ValueError) as error:
        raise UnusableImageError(f"its third axis is in {unit!r}, so it is not spectral") from error
    if wavelengths.ndim > 1 or not ((wavelengths > 0) & np.isfinite(wavelengths)).all():
        raise UnusableImageError("its planes' wavelengths are not all above zero")
    return wavelengths


def _plane(observed_um: Array, band: str, chosen: int | None, url: str) -> int:
    """Return the plane that falls in the band at the galaxy's redshift. ``chosen`` picks among several."""
    centre_um = _BAND_UM.get(band_name(band) or "")
    planes = [
        plane
        for plane, wavelength in enumerate(observed_um)
        if centre_um is None or abs(math.log(wavelength / centre_um)) < _BAND_REACH
    ]
    if not planes:
        raise UnusableImageError(
            f"no plane falls in the {band} band ({centre_um} µm): "
            f"they are seen at {observed_um.min():.3g}–{observed_um.max():.3g} µm"
        )
    if chosen in planes or (chosen is None and len(planes) == 1):
        return planes[0] if chosen is None else chosen
    shown = planes[:: math.ceil(len(planes) / 8)]
    choices = ", ".join(f"{plane} (seen at {observed_um[plane]:.3g} µm)" for plane in shown)
    raise InputError(f"Set `plane` to the {band} band of {url}, such as {choices}.")
