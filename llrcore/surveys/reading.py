"""Reading the galaxies and sky fields that a study lists."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from llrcore.arrays import Array
from llrcore.columns import POSITION_ANGLE
from llrcore.errors import UnusableImageError
from llrcore.imaging.pixels import cutout_px, needed_px
from llrcore.imaging.star_psf import StarPsf, draw_psf, psf_of_stars
from llrcore.io.fits.files import open_fits
from llrcore.surveys.field_stars import Tile, field_sources, tile_at
from llrcore.surveys.fields import locate
from llrcore.surveys.identifiers import file_stem
from llrcore.surveys.masks import read_mask
from llrcore.surveys.observations import Observation, SurveyImage, survey_image
from llrcore.surveys.psf import STATED_ERROR, PsfOrigin, file_psf, stated_psf
from llrcore.surveys.records import Cutout, FieldGalaxy, ObservedGalaxy, SkyField
from llrcore.surveys.sdss_names import Companions, named_field
from llrcore.surveys.settings import STARS, DeclaredObservation, Survey
from llrcore.surveys.units import UnknownUnitError


@dataclass(frozen=True)
class GalaxyImage:
    """An observed galaxy. ``profile`` holds the catalogue's values, if its twin is drawn from them."""

    observation: Observation
    psf: Array
    profile: Mapping[str, float] | None = None
    psf_origin: PsfOrigin | None = None


@dataclass(frozen=True, kw_only=True)
class SurveyReader:
    """Reads records under the settings of their ``entries``. An unusable one raises `UnusableImageError`.

    The entries ``of_galaxies`` may span thousands of SDSS fields. There, one that lacks its tsField
    is a lost field and not a wrong setting. A galaxy that will be ``rotated`` needs more room.
    """

    survey: Survey
    entries: Sequence[DeclaredObservation]
    of_galaxies: bool = True
    rotated: bool = False
    _stars: dict[tuple[int, str, Tile], StarPsf | None] = field(
        default_factory=dict, init=False, compare=False
    )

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
        psf, origin = self._psf(image, galaxy, x, y)
        if (profile := galaxy.profile) and math.isfinite(on_sky_deg := profile[POSITION_ANGLE]):
            # A field may be any of several that overlap, so there the angle on the sky is the safer one.
            prefers_sky = isinstance(galaxy, FieldGalaxy) or math.isnan(profile["angle_deg"])
            if prefers_sky:
                profile = {**profile, "angle_deg": image.astrometry.angle_deg(x, y, on_sky_deg)}
        return GalaxyImage(image.observation(pixels), psf, profile, origin)

    def declared_psf(self, record: SkyField) -> Array:
        """Return the PSF in the middle of a sky field."""
        if (psf := self.file_psf(record)) is not None:
            return psf
        image = self.open(record)
        return self._psf(image, record, image.shape[1] / 2, image.shape[0] / 2)[0]

    def file_psf(self, record: ObservedGalaxy | SkyField) -> Array | None:
        """Return the PSF in the file that a record's entry gives it, if there is one."""
        return file_psf(
            self.entries[record.entry], self.survey, record.id, file_stem(record.file), record.file
        )

    def _psf(
        self, image: SurveyImage, record: ObservedGalaxy | SkyField, x: float, y: float
    ) -> tuple[Array, PsfOrigin]:
        """Take the first there is of a psField, a file, stars and a width. `psf: stars` puts stars first."""
        entry = self.entries[record.entry]
        if entry.psf == STARS and (measured := self._star_psf(image, record, x, y)):
            return measured
        if image.psfield:
            return image.psfield.at(row=y + 0.5, column=x + 0.5), PsfOrigin("psfield")
        if (psf := self.file_psf(record)) is not None:
            if isinstance(record, ObservedGalaxy) and record.psf_checked:
                return psf, PsfOrigin("checked_file", record.psf_error)
            return psf, PsfOrigin("file")
        if measured := self._star_psf(image, record, x, y):
            return measured
        if entry.psf_fwhm_arcsec is None:
            lacking = "its field has no psField file" if named_field(record.file) else "it has no PSF file"
            raise UnusableImageError(f"{lacking}, and stars are too few; set `psf` or `psf_fwhm_arcsec`")
        return stated_psf(entry.psf_fwhm_arcsec, self.survey), PsfOrigin("stated_width", STATED_ERROR)

    def _star_psf(
        self, image: SurveyImage, record: ObservedGalaxy | SkyField, x: float, y: float
    ) -> tuple[Array, PsfOrigin] | None:
        if isinstance(record, Cutout):
            pooled = record.star_psf
            return (draw_psf(pooled), PsfOrigin("pooled_stars", record.psf_error)) if pooled else None
        tile = tile_at(image.shape, x, y)
        if (key := (record.entry, record.file, tile)) not in self._stars:
            self._stars[key] = psf_of_stars(field_sources(image, tile))
        stars = self._stars[key]
        return (draw_psf(stars.shape), PsfOrigin("field_stars", stars.uncertainty)) if stars else None


def by_file(galaxies: Iterable[ObservedGalaxy]) -> Iterator[list[ObservedGalaxy]]:
    """Group the galaxies that one reading of a file serves, in the order in which each file first appears."""
    groups: dict[tuple[int, str], list[ObservedGalaxy]] = {}
    for galaxy in galaxies:
        groups.setdefault((galaxy.entry, galaxy.file), []).append(galaxy)
    return iter(groups.values())
