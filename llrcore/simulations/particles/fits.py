"""A rendered galaxy as a FITS file, which reads back as plain FITS with no further keys."""

import io
import math
from typing import Any

from astropy.io import fits

from llrcore.columns import BOX_POSITION, MASS, SFR
from llrcore.errors import InputError
from llrcore.simulations.particles.sources import Rendered
from llrcore.simulations.sources import RECIPE, STAR_PARTICLES, SimulatedGalaxy

_CARDS = {
    MASS: ("LOGMSTAR", "log10 of solar masses within 30 kpc"),
    SFR: ("SFR", "solar masses a year within 30 kpc"),
    **{name: (name.upper(), "comoving position in the box") for name in BOX_POSITION},
    STAR_PARTICLES: ("NSTARS", "star particles"),
    RECIPE: ("RECIPE", ""),
}


def to_fits(source: Rendered, galaxy: SimulatedGalaxy) -> bytes:
    """Return one view as it reaches the telescope: dimmed, and without a PSF, sky or noise."""
    mock = source.load(galaxy)
    hdu = fits.PrimaryHDU(mock.image.astype("float32"))
    hdu.header["BUNIT"] = "nanomaggy"
    hdu.header["PIXSCALE"] = mock.pixel_scale_arcsec, "arcsec"
    hdu.header["FILTER"] = source.survey.band
    hdu.header["REDSHIFT"] = source.redshift(galaxy), "at which it is placed; it is already dimmed"
    for name, value in source.measured(galaxy).items():
        key, comment = _CARDS[name]
        if isinstance(value, str):
            hdu.header[key] = value.encode("ascii", "replace").decode()
        elif math.isfinite(value):
            hdu.header[key] = value, comment
    hdu.writeto(stream := io.BytesIO())
    return stream.getvalue()


def measured_from(data: bytes, url: str) -> dict[str, Any]:
    """Return the catalogue columns that `to_fits` recorded."""
    try:
        header = fits.Header.fromfile(io.BytesIO(data))
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{url} is damaged. Delete it, and run the command again.") from error
    return {name: header[key] for name, (key, _) in _CARDS.items() if key in header}
