"""What a simulation's images say of themselves, and what the user must add."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from llrcore.errors import InputError, UnusableImageError
from llrcore.io import urls
from llrcore.simulations.formats import read_view
from llrcore.simulations.formats.common import ImageFile
from llrcore.simulations.noise_free import has_negative_noise
from llrcore.simulations.sources import ImageFiles, SimulatedGalaxy
from llrcore.simulations.view import View
from llrcore.surveys.settings import SDSS_SCALE_ARCSEC, DeclaredMock, Survey
from llrjobs.study.drafting.entry import Entry, asked_for
from llrjobs.study.wrong_keys import validated

_OBSERVED = "already_observed"
_STAND_INS: dict[str, Sequence[Any]] = {
    "hdu": range(1000),
    "plane": range(10_000),
    "unit": ["nanomaggy/arcsec2"],
    "wavelength_um": [0.618],
    "pixel_scale_arcsec": [0.1],
    "psf_fwhm_arcsec": [1.0],
    "distance_mpc": [1.0],
    "redshift": [0.05],
    "rest_frame": [False, True],
    _OBSERVED: [True],
}
_STANDS_FOR = {"zero_point_mag": "unit", "pixel_scale_kpc": "pixel_scale_arcsec"}
_OF_NOISE_FREE = ("pixel_scale_kpc", "redshift", "rest_frame")
_WITH_CHOICES = ("hdu", "plane", "psf_fwhm_arcsec")
"""The reader's own message tells the user more about these."""


def put_images(
    entry: Entry, files: Sequence[str], given: Mapping[str, Any], band: str, survey: Survey | None
) -> tuple[str, bool]:
    """Put the ``given`` facts that suit these images in an entry, and ask for the rest.

    Returns their format, and whether they state their band.
    """
    seen = entry.read_sample(files, lambda url: _Image(url, given, band, survey))
    if any(one.keys != seen[0].keys for one in seen):
        raise InputError(
            f"Only some of the images in {urls.parent(files[0])} hold sky and noise. Name those of one kind."
        )
    for key, value in seen[0].keys.items():
        reason = "The images hold sky and noise, so none are added. Noise-free ones give a fairer test."
        entry.put(key, value, reason if key == _OBSERVED else "")
    for key in _STAND_INS:
        if messages := [one.asked[key] for one in seen if key in one.asked]:
            entry.ask(key, messages[0] if key in _WITH_CHOICES else "")
    if not (all(one.is_placed for one in seen) or entry.keys.keys() & {"redshift", "rest_frame", _OBSERVED}):
        entry.notes.append(
            "The images are taken as the telescope would see them. If they still need cosmological dimming, "
            "add `redshift` and `rest_frame: true`."
        )
    return " and ".join(sorted({one.format for one in seen if one.format})), all(one.label for one in seen)


class _Image:
    """What one file shows. ``asked`` has the reader's message for each key that it lacks."""

    def __init__(self, url: str, given: Mapping[str, Any], band: str, survey: Survey | None) -> None:
        self._file, self._band, self._survey = ImageFile(url), band, survey
        self._view: View | None = None
        self.keys, self.format, self.label, self.is_placed = dict(given), "", "", True
        if _OBSERVED in (asked := self._ask()):
            self.keys = {_OBSERVED: True} | {key: given[key] for key in given if key not in _OF_NOISE_FREE}
            asked = self._ask()
        self.asked = {key: message.replace(url, urls.name(url)) for key, message in asked.items()}
        del self._file, self._view  # its pixels

    def _ask(self) -> dict[str, str]:
        known = {_STANDS_FOR.get(key, key) for key in self.keys}
        return asked_for(self._read, {key: self._stand_ins(key) for key in _STAND_INS if key not in known})

    def _stand_ins(self, key: str) -> Iterator[Any]:
        """Give none for a key that a message only suggests, and that the file as read so far rules out."""
        view = self._view
        if not (view and ((key == "unit" and view.unit) or (key == _OBSERVED and view.observed is False))):
            yield from _STAND_INS[key]

    def _read(self, trial: dict[str, Any]) -> None:
        declared, url = validated(DeclaredMock, self.keys | trial, "Wrong option"), self._file.url
        self._view = view = read_view(self._file, declared, self._band)
        self.format, self.label, self.is_placed = view.format, view.label or "", view.rest_frame is not None
        if not declared.already_observed and _holds_sky(view):
            raise InputError(f"It is `{_OBSERVED}`.")
        own_arcsec = declared.already_observed and (view.pixel_arcsec or declared.pixel_scale_arcsec)
        assumed = Survey(preset=None, band=self._band, pixel_scale_arcsec=own_arcsec or SDSS_SCALE_ARCSEC)
        source = ImageFiles(declared, self._survey or assumed, url)
        try:
            source.load(SimulatedGalaxy(id="", galaxy_id="", source=url), view)
        except UnusableImageError:
            if not trial:  # in units that are made up, nothing can be told of it
                raise


def _holds_sky(view: View) -> bool:
    if view.observed is not None:
        return view.observed
    values = view.pixels[abs(view.pixels) < 1e30]
    return len(values) > 0 and has_negative_noise(values)
