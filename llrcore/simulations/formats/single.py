"""Files that hold one image, or a cube without names: RealSim's input and output, and plain FITS."""

from dataclasses import replace

from llrcore.io.fits.hdus import image_hdu
from llrcore.io.fits.headers import header_band, number, pixel_scale_arcsec, require_band
from llrcore.simulations.formats.blur import blurring_card
from llrcore.simulations.formats.common import ImageFile, header_redshift, header_unit, pixel_kpc
from llrcore.simulations.view import View
from llrcore.surveys.conventions import band_plane
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import Unit

_NOISE_SWITCHES = ("add_sdss_sky", "add_false_sky", "add_poisson")


def realsim(file: ImageFile, declared: DeclaredMock, band: str) -> View | None:
    """Recognise the files of Bottrell et al. (2019). An input that states a redshift is dimmed to it.

    An output lists the switches that made it, and is noise-free if those of sky and noise were off.
    """
    header = file.hdus[0].header
    is_output = {"SCALE_1", "SCALE_3"} <= header.keys()
    is_input = header_unit(header) == Unit(None, per_arcsec2=True) and pixel_kpc(header)
    if not (file.hdus[0].is_image and (is_input or is_output)):
        return None
    view = plain(file, declared, band)
    if not is_output:
        rest_frame = False if view.redshift else None
        return replace(view, format="realsim", rest_frame=rest_frame, observed=False)
    view = replace(view, format="realsim-output", unit=Unit(1.0), pixel_arcsec=number(header, "SCALE_1"))
    cards = {key.lower(): value for key, value in header.items()}
    if any(cards.get(switch, True) for switch in _NOISE_SWITCHES):
        return replace(view, observed=True)
    blurred_by = blurring_card(cards | {"add_sdss_psf": False})  # that PSF comes only with SDSS's sky
    return replace(view, rest_frame=False, observed=False, blurred_by=blurred_by)


def plain(file: ImageFile, declared: DeclaredMock, band: str) -> View:
    """Take the facts of any other image from its standard cards. A redshift there says nothing of dimming."""
    hdu = image_hdu(file.hdus, declared.hdu, file.url, band)
    header = hdu.header
    require_band(header_band(header), band)
    return file.view(
        hdu,
        band_plane(header, declared.plane, band),
        format="plain-fits",
        label=str(header.get("FILTER", "")) or header_band(header),
        unit=header_unit(header, declared.wavelength_um),
        pixel_arcsec=pixel_scale_arcsec(header),
        pixel_kpc=pixel_kpc(header),
        redshift=header_redshift(header),
        observed=None,
    )
