"""SDSS's own files: calibration of fpC images and frames, and the PSF model in psField."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from llrcore.arrays import Array
from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import Hdu
from llrcore.io.fits.headers import Header, band_name, number
from llrcore.surveys.sdss_names import Companions, find_companions, named_field

BANDS = tuple("ugriz")
FIELD_SHAPE = (1489, 2048)
MODEL_HDUS = 7
"""The first HDUs of a psField, which hold each band's PSF and gain."""
_EXPOSURE_S = 53.907456
_PSF_SHAPE = (51, 51)
_MALFORMED = (KeyError, IndexError, TypeError, ValueError)

# Electrons per count, by camera column and band.
_GAINS = {
    1: (1.62, 3.32, 4.71, 5.165, 4.745),
    2: (1.595, 3.855, 4.6, 6.565, 5.155),
    3: (1.59, 3.845, 4.72, 4.86, 4.885),
    4: (1.6, 3.995, 4.76, 4.885, 4.775),
    5: (1.47, 4.05, 4.725, 4.64, 3.48),
    6: (2.17, 4.035, 4.895, 4.76, 4.69),
}


class PsField:
    """The PSF of one band across a field, as a sum of eigen-images with polynomial weights."""

    def __init__(self, hdus: list[Hdu], band: str) -> None:
        if not is_psfield(hdus):
            raise UnusableImageError("its psField file is incomplete")
        number = BANDS.index(band)
        self._terms: list[tuple[Array, Array]] = []
        try:
            for term in hdus[1 + number].data:
                weights = _real(term["c"]).reshape(5, 5)[: term["nrow_b"], : term["ncol_b"]]
                self._terms.append((weights, _real(term["RROWS"]).reshape(term["RNROW"], term["RNCOL"])))
            self.gain = float(_real(hdus[6].data["gain"])[0, number])
        except _MALFORMED as error:
            raise UnusableImageError(f"its psField file is damaged ({error})") from error
        shapes = {image.shape for _, image in self._terms}
        parts = [part for term in self._terms for part in term]
        if shapes != {_PSF_SHAPE} or not all(part.size and np.isfinite(part).all() for part in parts):
            raise UnusableImageError("its psField file holds no whole PSF")

    def at(self, *, row: float, column: float) -> Array:
        """Return the PSF, summing to 1, at a position in SDSS's coordinates (the first pixel is at 0.5)."""
        terms = [
            np.polynomial.polynomial.polyval2d(0.001 * row, 0.001 * column, weights) * image
            for weights, image in self._terms
        ]
        if not np.sum(terms) > 0:
            raise UnusableImageError("its psField holds no PSF at this position")
        psf: Array = (np.sum(terms, axis=0) / np.sum(terms)).astype("float32")
        return psf


def _real(column: Any) -> Array:
    # SDSS leaves garbage, which may be a signalling NaN, in the coefficients that it does not use.
    with np.errstate(invalid="ignore"):
        values: Array = np.asarray(column).astype("float64", casting="safe")
    return values


def is_psfield(hdus: list[Hdu]) -> bool:
    """Say whether a file is a psField."""
    return len(hdus) >= MODEL_HDUS and "RROWS" in hdus[1].columns


def tsfield_counts_per_nmgy(hdus: list[Hdu], band: str) -> float | None:
    """Return the final calibration in a tsField file, or None for any other file."""
    names = ("aa", "kk", "airmass")
    if len(hdus) < 2 or not hdus[1].columns.issuperset(names):
        return None
    try:
        aa, kk, airmass = (float(_real(hdus[1].data[name])[0, BANDS.index(band)]) for name in names)
    except _MALFORMED as error:
        raise UnusableImageError(f"its tsField file is damaged ({error})") from error
    is_known = -40 < aa < 0 and abs(kk) < 10 and abs(airmass) < 10
    return float(_EXPOSURE_S * 10 ** (-0.4 * (22.5 + aa + kk * airmass))) if is_known else None


@dataclass(frozen=True, kw_only=True)
class Exposure:
    """What is known of an SDSS image. ``field`` is ``run-camcol-field``; ``gain`` is electrons per count."""

    format: str
    field: str | None
    counts_per_nmgy: float | None
    gain: float
    psfield: PsField | None


def exposure(image: Hdu, url: str, companions: Companions | None = None) -> Exposure | None:
    """Describe an image that has an SDSS header, or return None.

    A whole field takes its calibration from a tsField file and its PSF from a psField file: ``companions``,
    or else those that `find_companions` finds. ``FLUX20``, which is preliminary, serves without a tsField.
    """
    header = image.header
    run, camcol = int(number(header, "RUN") or 0), int(number(header, "CAMCOL") or 0)
    band = band_name(header.get("FILTER"))
    if not run or camcol not in _GAINS or band is None or band not in BANDS:
        return None
    field = _field_number(header, band, url)
    whole, calibrated = image.data.shape == FIELD_SHAPE, "NMGY" in header

    counts_per_nmgy, psfield = _header_counts_per_nmgy(header), None
    if whole and field is not None:
        companions = companions or find_companions({url: (run, camcol, field)})[url]
        if companions.tsfield and not calibrated:
            counts_per_nmgy = tsfield_counts_per_nmgy(_open(companions.tsfield), band) or counts_per_nmgy
        if companions.psfield:
            psfield = PsField(_open(companions.psfield), band)
    gain = 1.825 if (camcol, band) == (2, "u") and run > 1100 else _GAINS[camcol][BANDS.index(band)]
    return Exposure(
        format=("sdss-frame" if calibrated else "sdss-fpc") if whole else "sdss-cutout",
        field=None if field is None else f"{run}-{camcol}-{field}",
        counts_per_nmgy=counts_per_nmgy,
        gain=psfield.gain if psfield and psfield.gain > 0 else gain,
        psfield=psfield,
    )


def _open(companion: str) -> list[Hdu]:
    try:
        return open_fits(companion)
    except UnusableImageError as error:
        raise UnusableImageError(f"{urls.name(companion)}: {error}") from error


def _header_counts_per_nmgy(header: Header) -> float | None:
    if (nmgy := number(header, "NMGY") or 0) > 0:
        return 1 / nmgy
    # A cutout that was divided by its exposure time keeps a FLUX20 that no longer applies.
    if (flux20 := number(header, "FLUX20") or 0) > 0 and number(header, "EXPTIME") != 1:
        return flux20 / 10
    return None


def _field_number(header: Header, band: str, url: str) -> int | None:
    if named := named_field(url):
        return named.field[2]
    frame = number(header, "FRAME")
    # A field reaches the filters in the order r, i, u, z, g, two frames apart.
    return None if frame is None else int(frame) - 2 * "riuzg".index(band)
