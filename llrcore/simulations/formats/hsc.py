"""The HSC-SSP mocks of TNG (Bottrell et al. 2024), idealised and realistic."""

import re

from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.io.fits.hdus import image_hdu
from llrcore.io.fits.headers import band_name, number, require_band
from llrcore.simulations.formats.common import ImageFile, header_redshift, header_unit, pixel_kpc
from llrcore.simulations.view import View
from llrcore.surveys.identifiers import HSC_NAME
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit

_PREFIX = "SUBARU_HSC."
_PIXEL_SCALE_ARCSEC = 0.168


def hsc(file: ImageFile, declared: DeclaredMock, band: str) -> View | None:
    """Recognise either kind. A realistic one has a variance and a PSF beside each band."""
    named = {hdu.name.upper(): hdu for hdu in file.hdus if hdu.is_image}
    if not (ours := [name for name in named if name.startswith(_PREFIX)]):
        if re.search(HSC_NAME, urls.name(file.url)) and declared.hdu is None:
            raise UnusableImageError(f"it has no {_PREFIX} extensions, so it may be cut short")
        return None
    of_band = named.get(f"{_PREFIX}{band_name(band)}".upper())
    hdu = of_band if declared.hdu is None else image_hdu(file.hdus, declared.hdu, file.url)
    if hdu is None:
        raise UnusableImageError(f"it has no {band} band, only {', '.join(n for n in ours if ' ' not in n)}")
    if " " in hdu.name:
        raise UnusableImageError(f"its `hdu` {hdu.name} is not the image of a galaxy")
    require_band(band_name(hdu.name), band)

    header, unit = hdu.header, header_unit(hdu.header)
    if any(name.endswith(" VARIANCE") for name in ours) or unit == Unit(1.0):
        psf = named.get(f"{hdu.name.upper()} PSF")
        if declared.already_observed and not (psf or declared.psf or declared.psf_fwhm_arcsec):
            raise UnusableImageError(
                f"it lacks the extension {hdu.name} PSF, so it is cut short or needs `psf_fwhm_arcsec`"
            )
        return file.view(
            hdu,
            format="hsc-realistic",
            label=hdu.name,
            unit=unit or Unit(1.0),
            pixel_arcsec=_PIXEL_SCALE_ARCSEC,
            observed=True,
            psf=psf and psf.data,
        )
    redshift = header_redshift(header)
    return file.view(
        hdu,
        format="hsc-idealised",
        label=hdu.name,
        unit=unit or Unit(None, per_arcsec2=True),
        pixel_kpc=pixel_kpc(header) or number(header, "CDELT1"),
        redshift=redshift,
        rest_frame=False if redshift else None,
    )
