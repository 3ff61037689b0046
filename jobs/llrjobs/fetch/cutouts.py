"""Storing each galaxy's cutout and PSF, in place of its whole SDSS frame and psField."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from llrcore.errors import UnusableImageError
from llrcore.io import urls
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.sdss_cutouts import FrameStart, has_models, psfield_in
from llrjobs.fetch.archive import Archive, LackingError
from llrjobs.fetch.batch import Batch, Outcomes
from llrjobs.fetch.starts import read_start

_astropy = threading.Lock()
"""Its warnings are silenced for the whole process, so threads take turns. Unpacking needs no turn."""


@dataclass(frozen=True, kw_only=True)
class Cutouts(Batch):
    """By a cutout's name, ``files`` has its frame, ``psfields`` its psField and ``places`` its position."""

    places: Mapping[str, tuple[float, float]]
    psfields: Mapping[str, str]
    reader: SurveyReader

    def store(self, archive: Archive, names: Sequence[str]) -> Outcomes:
        """Download what some galaxies need of their one frame, and cut them out."""
        survey, psfield_path = self.reader.survey, self.psfields[names[0]]
        try:
            models = read_start(archive, psfield_path, lambda start: len(start) + (not has_models(start)))
            with _astropy:
                psfield = psfield_in(models, survey.band)
        except (LackingError, UnusableImageError) as error:
            raise LackingError(f"{urls.name(psfield_path)}: {error}") from None
        try:
            content = read_start(archive, self.files[names[0]], lambda start: self._needed(start, names))
            with _astropy:
                frame = FrameStart(content, survey)
        except UnusableImageError as error:
            raise LackingError(str(error)) from None

        outcomes: dict[str, int | LackingError] = {}
        for name in names:
            try:
                with _astropy:
                    cutout = frame.cutout(*self.places[name], psfield, margin_px=self.reader.margin_px)
            except UnusableImageError as error:
                outcomes[name] = LackingError(str(error))
            else:
                urls.write(f"{self.into}/{name}", cutout)
                outcomes[name] = len(cutout)
        return outcomes

    def _needed(self, start: bytes, names: Sequence[str]) -> int:
        needed = 0
        with _astropy:
            frame = FrameStart(start, self.reader.survey)
            for name in names:
                with suppress(UnusableImageError):  # cutting it out gives the reason
                    own = frame.needed_bytes(*self.places[name], margin_px=self.reader.margin_px)
                    needed = max(needed, own)
        return needed
