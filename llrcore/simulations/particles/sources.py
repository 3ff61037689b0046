"""Simulations whose images are rendered from their particles when they are needed."""

import json
import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from llrcore.columns import BOX_POSITION, MASS, NOISIER, SFR, SMOOTHINGS
from llrcore.errors import InputError, UnusableImageError
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrcore.rejects import Rejects
from llrcore.seeds import stable_fraction
from llrcore.simulations.noise_free import Mock, arcsec_per_kpc, mock_from
from llrcore.simulations.particles.galaxy import Particles
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.reading import Place, read_file, read_place
from llrcore.simulations.rendering.light import OWN, TABLE, light_source
from llrcore.simulations.rendering.populations import read_populations
from llrcore.simulations.rendering.quantities import sfr_msun_yr, stellar_mass_msun
from llrcore.simulations.rendering.settings import Rendering
from llrcore.simulations.sources import RECIPE, STAR_PARTICLES, Arrays, SimulatedGalaxy, Source
from llrcore.simulations.view import View
from llrcore.surveys.records import Listed, list_images
from llrcore.surveys.settings import DeclaredMock, Survey

if TYPE_CHECKING:
    from llrcore.simulations.rendering.renderer import Renderer, Variant

_OF_IMAGES = (
    *("zero_point_mag", "unit", "pixel_scale_arcsec", "pixel_scale_kpc", "hdu", "plane", "rest_frame"),
    *("distance_mpc", "psf", "psf_fwhm_arcsec", "already_observed"),
)
FILE_ID = r"(?:^|/)(?:cutout_(\d+)|([^/]+?))(?:\.[A-Za-z]\w*(?:\.(?:gz|bz2|xz))?)?$"
NEAREST_REDSHIFT, FURTHEST_REDSHIFT = 0.005, 0.2
"""Beyond the second, SDSS r sees light that is nearer to the rest frame's g than to its r."""
_VARIED_FRACTION = 0.5


def require_no_image_keys(declared: DeclaredMock) -> None:
    """Raise `ValueError` for a key of a simulation that means nothing for particles."""
    for key in declared.model_dump(include=set(_OF_IMAGES), exclude_defaults=True):
        raise ValueError(f"`{key}` is for images, not for particles")


@dataclass
class _Held:
    """The galaxy that was read last, or the reason why it is unusable, and its renderer."""

    name: str = ""
    particles: Particles | UnusableImageError | None = None
    renderer: "Renderer | None" = None


@dataclass(frozen=True, kw_only=True)
class Rendered(Source):
    """Galaxies of particles. The last one read is kept, so ask for all images of one galaxy in a row.

    A galaxy's directions of view follow from ``seed`` and its ``galaxy_id``, which a suite's members share.
    """

    rendering: Rendering
    seed: int
    variant: "Variant | None" = None
    _held: _Held = field(default_factory=_Held, repr=False, compare=False)

    @abstractmethod
    def _read(self, where: Any) -> Particles:
        """Read the galaxy that was given to `_views` with this ``where``."""

    def variants(self, galaxy: SimulatedGalaxy) -> list[tuple[str, Source]]:
        """A share of the galaxies is also drawn from each half of its stars, and with other smoothing."""
        from llrcore.simulations.rendering.renderer import Variant

        if stable_fraction("variants", galaxy.galaxy_id) >= _VARIED_FRACTION:
            return []
        ways = [(NOISIER, Variant(half=0)), (NOISIER, Variant(half=1))]
        ways += [(name, Variant(smoothing=factor)) for name, factor in SMOOTHINGS.items()]
        return [(name, replace(self, variant=variant)) for name, variant in ways]

    def particles(self, galaxy: SimulatedGalaxy) -> Particles:
        held, (where, _) = self._held, json.loads(galaxy.place)
        if held.name != (name := json.dumps([galaxy.galaxy_id, where])):
            held.name, held.particles, held.renderer = "", None, None  # so that two are never in memory
            try:
                held.particles = self._read(where)
            except UnusableImageError as error:
                held.particles = UnusableImageError(str(error))
            held.name = name
        if not isinstance(held.particles, Particles):
            raise UnusableImageError(str(held.particles))
        return held.particles

    def view(self, galaxy: SimulatedGalaxy) -> View:
        from llrcore.simulations.rendering.renderer import OVERSAMPLING, PLAIN, Renderer  # loads numba

        particles, declared, survey = self.particles(galaxy), self.declared, self.survey
        redshift = self.redshift(galaxy)
        if not self._held.renderer:
            scale = arcsec_per_kpc(redshift, declared.hubble_km_s_mpc, declared.omega_matter)
            self._held.renderer = Renderer(
                particles,
                self.rendering,
                band=survey.band,
                pixel_kpc=survey.pixel_scale_arcsec / OVERSAMPLING / scale,
                galaxy_id=galaxy.galaxy_id,
                seed=self.seed,
                stamp_px=survey.stamp_px,
                wavelength_um=declared.wavelength_um,
            )
        view = self._held.renderer.view(json.loads(galaxy.place)[1], self.variant or PLAIN)
        return replace(view, redshift=redshift)

    def redshift(self, galaxy: SimulatedGalaxy) -> float:
        """Return where a galaxy is placed: at the study's redshift, or else at its snapshot's."""
        particles = self.particles(galaxy)
        if not self.declared.redshift and particles.redshift < NEAREST_REDSHIFT:
            raise InputError(
                f"{galaxy.source} does not say how far away it is seen. Set `redshift`, at which to place "
                "the galaxies: about the observed ones' median."
            )
        redshift = self.declared.redshift or particles.redshift
        if redshift > FURTHEST_REDSHIFT and not self._may_be_redshifted(particles):
            raise InputError(
                f"{galaxy.source} is placed at redshift {redshift:.3g}, where its rest-frame light is not "
                f"what the survey sees. Set `redshift` to {FURTHEST_REDSHIFT} or less, or give `render` "
                "`populations` for the blueshifted band, with `own_magnitudes: false`."
            )
        return redshift

    def _may_be_redshifted(self, particles: Particles) -> bool:
        """Only a user's own table of populations can be for another band than the rest frame's."""
        is_table = light_source(particles.stars, self.rendering, self.survey.band) == TABLE
        return is_table and not read_populations(str(self.rendering.populations), self.survey.band).rest_frame

    def load(self, galaxy: SimulatedGalaxy, view: View | None = None) -> Mock:
        """Round the image as ``llr render`` stores it, so that its file gives the same scores."""
        mock = mock_from(view or self.view(galaxy), self.declared, galaxy.source)
        image, scale = mock.image.astype("float32").astype("float64"), round(mock.pixel_scale_arcsec, 10)
        return replace(mock, image=image, pixel_scale_arcsec=scale)

    def measured(self, galaxy: SimulatedGalaxy) -> dict[str, Any]:
        found: dict[str, Any] = {}
        with suppress(UnusableImageError):  # `view` reports it
            particles = self.particles(galaxy)
            found = {RECIPE: self._recipe(galaxy), STAR_PARTICLES: len(particles.stars.mass_msun)}
            found |= zip(BOX_POSITION, particles.centre_mpc, strict=False)
            mass_msun = stellar_mass_msun(particles)
            found[MASS] = math.log10(mass_msun) if mass_msun >= 1e3 else math.nan
            found[SFR] = sfr_msun_yr(particles)
        return found

    def _recipe(self, galaxy: SimulatedGalaxy) -> str:
        """Say how a galaxy is drawn, in words that are the same for any two that are drawn alike."""
        rendering, band = self.rendering, self.survey.band
        light = light_source(self.particles(galaxy).stars, rendering, band)
        unused = {"populations": None} if light == OWN else {"own_magnitudes": False}
        text = rendering.model_copy(update=unused).describe()
        if light == TABLE:
            grid = read_populations(str(rendering.populations), band).grid
            text += f" That table's checksum is {digest(grid.tolist())[:8]}."
        return text

    def _views(self, listed: Listed, where: Any) -> Iterator[SimulatedGalaxy]:
        """Give a galaxy's images. ``where`` is JSON-like, and is all that `_read` will have."""
        table = urls.stat(self.rendering.populations) if self.rendering.populations else None
        stored, count = (
            {"particles": listed.stored, "table": table and vars(table)},
            self.rendering.view_count,
        )
        for index in range(count):
            view = f"-v{index}" if count > 1 else ""
            yield SimulatedGalaxy(
                id=listed.id + view,
                galaxy_id=listed.id,
                source=f"{listed.source} (view {index})" if view else listed.source,
                stored=stored,
                place=json.dumps([where, index]),
            )


@dataclass(frozen=True, kw_only=True)
class ParticleFiles(Rendered):
    """The files that match a glob ``pattern``, each of one galaxy."""

    pattern: str
    layout: Layout
    id_pattern: str | None = None

    def galaxies(self, rejects: Rejects) -> list[SimulatedGalaxy]:
        listed = list_images(self.pattern, self.id_pattern or FILE_ID, rejects)
        return [view for one in listed for view in self._views(one, one.source)]

    def _read(self, where: Any) -> Particles:
        return read_file(where, self.layout, gas=self.rendering.needs_gas)


@dataclass(frozen=True, kw_only=True)
class SnapshotGalaxies(Rendered):
    """The galaxies of a whole box. Only listing them needs its ``files``, and their ``places`` by ID."""

    pattern: str
    layout: Layout
    files: Sequence[urls.File] = ()
    places: Mapping[str, Place] = field(default_factory=dict)

    def galaxies(self, rejects: Rejects) -> list[SimulatedGalaxy]:
        files, found = {file.url: vars(file) for file in self.files}, list[SimulatedGalaxy]()
        for name, place in self.places.items():
            chunks = {url: files[url] for url, *_ in (*place.stars, *(place.gas or ()))}
            listed = Listed(id=name, galaxy_id=name, source=f"{self.pattern}#{name}", stored=chunks)
            found += self._views(listed, vars(place))
        return found

    def _read(self, where: Any) -> Particles:
        return read_place(Place(**where), self.layout)

    def _recipe(self, galaxy: SimulatedGalaxy) -> str:
        radius_kpc = Place(**json.loads(galaxy.place)[0]).radius_kpc
        sphere = f" All stars within {radius_kpc:g} kpc are drawn, bound or not." if radius_kpc else ""
        return super()._recipe(galaxy) + sphere


@dataclass(frozen=True, kw_only=True)
class InMemory(Rendered):
    """Galaxies that have been read already, by ID."""

    given: Mapping[str, Particles]

    def galaxies(self, rejects: Rejects) -> list[SimulatedGalaxy]:
        listed = (Listed(id=name, galaxy_id=name, source=f"image {name}") for name in self.given)
        return [view for one in listed for view in self._views(one, one.id)]

    def _read(self, where: Any) -> Particles:
        return self.given[where]


def in_memory(
    name: str,
    given: Any,
    declared: DeclaredMock,
    survey: Survey,
    *,
    psf: Any,
    rendering: Rendering | None,
    seed: int,
) -> Source:
    """Return the source of one galaxy that is given as `Particles`, or else as an image."""
    if not isinstance(given, Particles):
        if rendering:
            raise InputError("`render` is for particles, not for images.")
        return Arrays(declared, survey, {name: given}, psf)
    try:
        require_no_image_keys(declared)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    return InMemory(declared, survey, rendering=rendering or Rendering(), seed=seed, given={name: given})
