"""Reading the galaxies and sky fields that a study lists."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from llrcore.arrays import Array
from llrcore.columns import POSITION_ANGLE
from llrcore.errors import UnusableImageError
from llrcore.imaging.pixels import cutout_px, needed_px
from llrcore.io.fits.files import open_fits
from llrcore.surveys.fields import locate
from llrcore.surveys.identifiers import file_stem
from llrcore.surveys.masks import read_mask
from llrcore.surveys.observations import Observation, SurveyImage, survey_image
from llrcore.surveys.psf import read_psf
from llrcore.surveys.records import FieldGalaxy, ObservedGalaxy, SkyField
from llrcore.surveys.sdss_names import Companions, named_field
from llrcore.surveys.settings import DeclaredObservation, Survey
from llrcore.surveys.units import UnknownUnitError


@dataclass(frozen=True)
class GalaxyImage:
    """An observed galaxy. ``profile`` holds the catalogue's values, if its twin is drawn from them."""

    observation: Observation
    psf: Array
    profile: Mapping[str, float] | None = None


@dataclass(frozen=True, kw_only=True)
class SurveyReader:
    """Reads records under the settings of their ``entries``. An unusable one raises `UnusableImageError`.

    The entries ``of_galaxies`` may span thousands of SDSS fields. There, one that lacks its psField or
    tsField is a lost field and not a wrong setting. A galaxy that will be ``rotated`` needs more room.
    """

    survey: Survey
    entries: Sequence[DeclaredObservation]
    of_galaxies: bool = True
    rotated: bool = False

    @property
    def margin_px(self) -> int:
        """The least distance from a galaxy to the edge of its field."""
        return needed_px(self.survey.stamp_px, rotated=self.rotated) // 2

    def open(self, record: ObservedGalaxy | SkyField) -> SurveyImage:
        """Open a record's cutout or field, with its mask."""
        image = self._open(record)
        return replace(image, mask=read_mask(self.entries[record.entry], record.id, record.file, image.shape))

    def _open(self, record: ObservedGalaxy | SkyField) -> SurveyImage:
        url, entry = record.file, self.entries[record.entry]
        if not isinstance(record, FieldGalaxy | SkyField):
            return survey_image(open_fits(url), url, entry, self.survey)
        companions = Companions(record.psfield, record.tsfield) if named_field(url) else None
        try:
            return survey_image(open_fits(url, field=True), url, entry, self.survey, companions)
        except UnknownUnitError:
            if not (companions and self.of_galaxies):
                raise
            raise UnusableImageError("its field has no tsField file, FLUX20 or `zero_point_mag`") from None

    def cut(self, image: SurveyImage, galaxy: ObservedGalaxy) -> GalaxyImage:
        """Return a galaxy from its open file."""
        x, y = image.shape[1] / 2, image.shape[0] / 2
        if isinstance(galaxy, FieldGalaxy):
            x, y = locate(image, galaxy.ra_deg, galaxy.dec_deg, margin_px=self.margin_px)
            pixels = image.around(round(x), round(y), cutout_px(self.survey.stamp_px))
        else:
            pixels = image.pixels()
        psf = image.psfield.at(row=y + 0.5, column=x + 0.5) if image.psfield else self.declared_psf(galaxy)
        if (profile := galaxy.profile) and math.isfinite(on_sky_deg := profile[POSITION_ANGLE]):
            # A field may be any of several that overlap, so there the angle on the sky is the safer one.
            prefers_sky = isinstance(galaxy, FieldGalaxy) or math.isnan(profile["angle_deg"])
            if prefers_sky:
                profile = {**profile, "angle_deg": image.astrometry.angle_deg(x, y, on_sky_deg)}
        return GalaxyImage(image.observation(pixels), psf, profile)

    def declared_psf(self, record: ObservedGalaxy | SkyField) -> Array:
        """Return the PSF that its entry gives for a record that has no psField."""
        entry = self.entries[record.entry]
        if self.of_galaxies and named_field(record.file) and not (entry.psf or entry.psf_fwhm_arcsec):
            raise UnusableImageError("its field has no psField file")
        return read_psf(entry, self.survey, record.id, file_stem(record.file))


def by_file(galaxies: Iterable[ObservedGalaxy]) -> Iterator[list[ObservedGalaxy]]:
    """Group the galaxies that one reading of a file serves, in the order in which each file first appears."""
    groups: dict[tuple[int, str], list[ObservedGalaxy]] = {}
    for galaxy in galaxies:
        groups.setdefault((galaxy.entry, galaxy.file), []).append(galaxy)
    return iter(groups.values())
