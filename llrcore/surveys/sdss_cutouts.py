"""Cutouts with their PSFs, from the unpacked starts of an SDSS frame and its psField.

A frame stores its rows in order, so a galaxy needs the file only as far as the last row of its cutout.
"""

import io
from contextlib import suppress
from itertools import islice

import numpy as np
from astropy.io import fits

from llrcore.errors import UnusableImageError
from llrcore.imaging.pixels import cutout_px
from llrcore.io.fits.files import hdu_sizes
from llrcore.io.fits.hdus import Hdu, rejecting_damage
from llrcore.io.fits.headers import merged_cards
from llrcore.surveys.fields import locate
from llrcore.surveys.observations import survey_image
from llrcore.surveys.sdss import FIELD_SHAPE, MODEL_HDUS, PsField
from llrcore.surveys.sdss_names import Companions
from llrcore.surveys.settings import DeclaredObservation, Survey

PSF_HDU = "PSF"
_PIXEL = np.dtype(">f4")
_ROW_BYTES = FIELD_SHAPE[1] * _PIXEL.itemsize


class FrameStart:
    """The header of a frame, and as many of its rows as ``content`` holds.

    Raises
    ------
    UnusableImageError
        If it is not a calibrated frame of the survey's band.
    """

    def __init__(self, content: bytes, survey: Survey) -> None:
        with rejecting_damage():
            self._header = fits.Header.fromfile(stream := io.BytesIO(content))
            cards = merged_cards(self._header, {})
        layout = [cards.get(key) for key in ("BITPIX", "NAXIS", "NAXIS2", "NAXIS1")]
        is_scaled = cards.get("BSCALE", 1) != 1 or cards.get("BZERO", 0) != 0
        if layout != [-32, 2, *FIELD_SHAPE] or is_scaled or "NMGY" not in cards:
            raise UnusableImageError("it is not a calibrated SDSS frame")
        self._first_byte, self._size_px = stream.tell(), cutout_px(survey.stamp_px)
        self._rows = min((len(content) - self._first_byte) // _ROW_BYTES, FIELD_SHAPE[0])
        pixels = np.zeros(FIELD_SHAPE, _PIXEL)
        known = np.frombuffer(content, _PIXEL, self._rows * FIELD_SHAPE[1], self._first_byte)
        pixels[: self._rows] = known.reshape(-1, FIELD_SHAPE[1])
        self._image = survey_image(
            [Hdu("PRIMARY", cards, pixels)], "the frame", DeclaredObservation(), survey, Companions()
        )

    def needed_bytes(self, ra_deg: float, dec_deg: float, *, margin_px: int) -> int:
        """Return how much of the file a galaxy's cutout needs. It raises as `locate` does."""
        _, y = locate(self._image, ra_deg, dec_deg, margin_px=margin_px)
        return self._first_byte + self._rows_for(y) * _ROW_BYTES

    def cutout(self, ra_deg: float, dec_deg: float, psfield: PsField, *, margin_px: int) -> bytes:
        """Return a FITS file of the pixels and the PSF that a run would take from the whole field."""
        x, y = locate(self._image, ra_deg, dec_deg, margin_px=margin_px)
        if self._rows < self._rows_for(y):
            raise UnusableImageError("its frame is cut short")
        pixels = self._image.around(round(x), round(y), self._size_px).astype("float32")
        psf = psfield.at(row=y + 0.5, column=x + 0.5)
        with rejecting_damage():
            header = self._header.copy()
            header["CRPIX1"] -= round(x) - self._size_px // 2
            header["CRPIX2"] -= round(y) - self._size_px // 2
            hdus = fits.HDUList([fits.PrimaryHDU(pixels, header), fits.ImageHDU(psf, name=PSF_HDU)])
            hdus.writeto(file := io.BytesIO(), output_verify="ignore")
        return file.getvalue()

    def _rows_for(self, y_px: float) -> int:
        return min(round(y_px) + self._size_px // 2, FIELD_SHAPE[0])


def has_models(content: bytes) -> bool:
    """Say whether the start of a psField file is long enough for `psfield_in`."""
    with suppress(EOFError, ValueError):  # an HDU's data are tested on the way to the next
        return len(list(islice(hdu_sizes(io.BytesIO(content)), MODEL_HDUS + 1))) >= MODEL_HDUS
    return False


def psfield_in(content: bytes, band: str) -> PsField:
    """Read the PSF model from the start of a psField file."""
    with rejecting_damage(), fits.open(io.BytesIO(content), ignore_missing_end=True) as hdus:
        return PsField([Hdu(hdu.name, {}, hdu.data) for hdu in islice(hdus, MODEL_HDUS)], band)
