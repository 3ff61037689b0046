"""The Sunrise files of the original Illustris (Torrey et al. 2015)."""

import re

from astropy import units as u

from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.hdus import image_hdu, stored_shape
from llrcore.io.fits.headers import number
from llrcore.simulations.formats.common import ImageFile, header_redshift, plane_of
from llrcore.simulations.view import View
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import unit_of

_VIEW = re.compile(r"(CAMERA\d+)-BROADBAND(-NONSCATTER)?")


def sunrise(file: ImageFile, declared: DeclaredMock, band: str) -> View | None:
    """Recognise a Sunrise file. Its first dust-free view is read, unless `hdu` names another.

    Whether it is dimmed cannot be told from the file, so the study must say.
    """
    named = {hdu.name.upper(): hdu for hdu in file.hdus}
    if not any(re.match(r"CAMERA\d+-", name) for name in named):
        return None
    views = [hdu for name, hdu in named.items() if _VIEW.fullmatch(name) and hdu.is_image]
    if not views or "FILTERS" not in named or named["FILTERS"].data is None or named["FILTERS"].is_image:
        raise UnusableImageError("it lacks Sunrise's broadband images or filters, so it may be cut short")
    dust_free = [hdu for hdu in views if hdu.name.upper().endswith("NONSCATTER")]
    hdu = (dust_free or views)[0] if declared.hdu is None else image_hdu(file.hdus, declared.hdu, file.url)
    if not (view := _VIEW.fullmatch(hdu.name.upper())):
        raise InputError(f"Set `hdu` to one of {', '.join(one.name for one in views)} for {file.url}.")

    table = named["FILTERS"].data
    filters = [str(name).strip() for name in table.field(0)]
    plane = plane_of(filters, band, declared.plane, file.url)
    try:
        parameters = {key.upper(): value for key, value in named[f"{view[1]}-PARAMETERS"].header.items()}
        per_frequency = float(table["ewidth_lambda"][plane]) / float(table["ewidth_nu"][plane])
    except (KeyError, TypeError, ValueError, ZeroDivisionError) as error:
        raise UnusableImageError(f"it lacks Sunrise's camera or filter widths ({error})") from error
    field_kpc = number(parameters, "LINEAR_FOV")
    return file.view(
        hdu,
        plane,
        format="sunrise",
        label=filters[plane],
        unit=unit_of(per_frequency * u.W / u.m**2 / u.Hz / u.sr),
        pixel_kpc=field_kpc and field_kpc / stored_shape(hdu)[1],
        redshift=header_redshift(named.get("BROADBAND", hdu).header),
    )
