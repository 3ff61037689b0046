"""The study file: what to read, and how."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from llrcore.catalogs.settings import Catalogued
from llrcore.columns import OBSERVED, SKY, TWINS
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.model.spec import Size, TrainingSchedule
from llrcore.observe.recipes import RECIPES, RecipeName, training_schedule
from llrcore.report.inputs import Analysis
from llrcore.settings import Positive, Settings
from llrcore.simulations.particles.layout import Layout
from llrcore.simulations.particles.sources import ParticleFiles, SnapshotGalaxies, require_no_image_keys
from llrcore.simulations.rendering.settings import Rendering
from llrcore.simulations.sources import ImageFiles, Source
from llrcore.stats.members import Description, Name
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.settings import STARS, DeclaredMock, DeclaredObservation, Survey
from llrjobs.study.blanks import require_filled
from llrjobs.study.fetch import Fetch
from llrjobs.study.inheritance import inherited
from llrjobs.study.wrong_keys import validated
from llrjobs.study.yamlfile import read_yaml

Count = Annotated[int, Field(gt=0, lt=2**31)]
_PATHS: dict[str, Callable[[str, str], str]] = {
    **dict.fromkeys(("images", "fields", "particles", "snapshot"), urls.resolve_pattern),
    **dict.fromkeys(("psf", "mask"), urls.resolve),
}
"""The keys of an entry that name files, and what makes each absolute."""


class GalaxyEntry(Catalogued):
    """A set of galaxies: how their files are named, and their catalogue."""

    id_pattern: str | None = None
    """A regular expression that finds each image's ID in its path, from the glob's first wildcard folder
    onwards. Its groups, joined by `-`, are the ID. A group named `galaxy` is what several views of one galaxy
    share, as in `halo_(?P<galaxy>[0-9]+)_(v[0-9])`. By default the ID comes from the file's name."""

    @field_validator("id_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"not a regular expression: {error}") from error
        return pattern


class ObservedEntry(GalaxyEntry, DeclaredObservation):
    """Survey galaxies that share their settings. An entry has either `images`, or `fields` and a
    `catalog`."""

    images: str | None = None
    """A glob of FITS cutouts, each centred on one galaxy."""
    fields: str | None = None
    """A glob of whole FITS fields. Galaxies are cut from them at the catalogue's `ra_deg` and `dec_deg`."""
    twins: Literal["fit", "catalog"] = "fit"
    """Where each twin's Sérsic profile comes from. `fit` fits the image. `catalog` takes the columns `mag`,
    `re_arcsec`, `sersic_n` and `axis_ratio`, with `angle_deg` or `position_angle_deg`."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if bool(self.images) == bool(self.fields):
            raise ValueError("set either `images`, for cutouts, or `fields` with a `catalog`")
        if self.fields and self.catalog is None:
            raise ValueError("`fields` needs a `catalog` that gives the galaxies' positions")
        if self.fields and self.id_pattern:
            raise ValueError("`id_pattern` is for cutouts; galaxies in `fields` have the catalogue's IDs")
        if self.twins == "catalog" and self.catalog is None:
            raise ValueError("`twins: catalog` needs a `catalog`")
        return self


class SkyEntry(DeclaredObservation):
    """Whole survey fields that share their settings. The sky library is cut from them."""

    fields: str
    """A glob of FITS fields."""


class SourceEntry(GalaxyEntry, DeclaredMock):
    """Simulated galaxies that share their settings, such as one of a simulation's `snapshots`."""

    images: str | None = None
    """A glob of FITS images, each of one galaxy."""
    particles: str | None = None
    """A glob of particle files, each of one galaxy: HDF5 cutouts, or tables with a row for each star."""
    snapshot: str | None = None
    """A glob of all HDF5 chunks of one snapshot. The `catalog` says which galaxies to take from it."""
    layout: Layout | None = None
    """Units and other facts that the files of `particles` or `snapshot` do not state."""
    radius_kpc: Annotated[Positive, Field(le=1000)] | None = None
    """For a `snapshot`: take every star within this distance of a galaxy's centre, in physical kpc. By
    default a Subfind catalogue gives each subhalo's own stars, and any other catalogue those within 50
    kpc."""
    render: Rendering | None = None
    """How `particles` or a `snapshot` become images."""

    @property
    def files(self) -> str | None:
        """What its galaxies are read from."""
        return self.images or self.particles or self.snapshot

    def source(self, survey: Survey, seed: int) -> Source:
        """Return its galaxies. Those of a `snapshot` are listed only once the catalogue has chosen them."""
        if self.render is None:
            return ImageFiles(self, survey, str(self.images), self.id_pattern)
        kind = partial(ParticleFiles, id_pattern=self.id_pattern) if self.particles else SnapshotGalaxies
        layout = self.layout or Layout()
        return kind(self, survey, rendering=self.render, seed=seed, pattern=str(self.files), layout=layout)

    def resolved(self, base: str) -> Self:
        entry = super().resolved(base)
        if not (self.render and self.render.populations):
            return entry
        render = self.render.model_copy(update={"populations": urls.resolve(self.render.populations, base)})
        return entry.model_copy(update={"render": render})

    @model_validator(mode="before")
    @classmethod
    def _records_its_recipe(cls, entry: Any) -> Any:
        is_rendered = isinstance(entry, dict) and (entry.get("particles") or entry.get("snapshot"))
        return entry | {"render": {}} if is_rendered and entry.get("render") is None else entry

    @model_validator(mode="after")
    def _keys_fit_its_files(self) -> Self:
        if sum(map(bool, (self.images, self.particles, self.snapshot))) > 1:
            raise ValueError("set only one of `images`, `particles` and `snapshot`")
        if self.images and (self.render or self.layout):
            raise ValueError("`render` and `layout` are for `particles` or a `snapshot`, not for `images`")
        if self.radius_kpc and not self.snapshot:
            raise ValueError("`radius_kpc` is for a `snapshot`")
        if self.particles or self.snapshot:
            require_no_image_keys(self)
        if self.snapshot and (self.catalog is None or self.id_pattern):
            raise ValueError(
                "a `snapshot` takes its galaxies and their IDs from a `catalog`, not `id_pattern`"
            )
        pattern = re.compile(self.id_pattern or "")
        if self.particles and "galaxy" in pattern.groupindex and pattern.groups > 1:
            raise ValueError(
                "files of `particles` are not views; if several are one galaxy, give them a `galaxy_id` in a "
                "`catalog` instead of a group `galaxy`"
            )
        return self


class SimulationEntry(SourceEntry, Description):
    """One simulation. It needs one of `images`, `particles` and `snapshot`, or else several `snapshots`."""

    snapshots: dict[Name, SourceEntry] = Field(default_factory=dict)
    """Several snapshots, by name, that are judged together as one simulation. Each inherits the simulation's
    keys."""
    same_galaxies: bool | None = None
    """Whether an ID means the same galaxy in all `snapshots`. If so, its images count as one galaxy in every
    error. A run stops if snapshots share an ID and this key is not set."""

    @property
    def parts(self) -> Mapping[str, SourceEntry]:
        """Its snapshots by name or, if it pools none, itself under a blank name."""
        return self.snapshots or {"": self}

    @model_validator(mode="before")
    @classmethod
    def _snapshots_inherit(cls, entry: Any) -> Any:
        if not (isinstance(entry, dict) and isinstance(pool := entry.get("snapshots"), dict) and pool):
            return entry
        shared = {key: value for key, value in entry.items() if key in SourceEntry.model_fields}
        own = {key: value for key, value in entry.items() if key not in shared}
        return own | {"snapshots": {name: inherited(shared, part) for name, part in pool.items()}}

    @model_validator(mode="after")
    def _parts_are_complete(self) -> Self:
        for name, part in self.parts.items():
            if not part.files:
                which = f"the snapshot {name}" if name else "it"
                raise ValueError(f"{which} needs `images`, `particles` or `snapshot`")
            if "/" in name:
                raise ValueError(f"the snapshot name {name!r} may not hold a slash")
        if len({part.already_observed for part in self.parts.values()}) > 1:
            raise ValueError("all of its `snapshots` must be `already_observed`, or none")
        return self


class TrainingSettings(Settings):
    """Changes to the training. Each default follows from the study's `recipe` and `size`."""

    pairs: Annotated[Count, Field(le=100)] | None = None
    """The number of pairs of networks, each with its own training seed. The default is 1, or 3 with
    `size: full`. Two or more measure the error that training adds."""
    steps: Count | None = None
    """The number of optimiser steps for each network. Under `recipe: default` it follows the sample."""
    batch_size: Annotated[Count, Field(le=2**16)] | None = None
    """The number of images in each step."""
    learning_rate: Positive | None = None
    """The peak learning rate, which then decays to zero."""


class Study(Settings):
    """A galaxy-llr study. `llr run` needs `observed`, and `llr evaluate` needs only `simulations`."""

    name: str = "study"
    """The title of the report."""
    recipe: RecipeName = "default"
    """How images are prepared and their pixels modelled. `paper` follows Zanisi et al. (2021), and `default`
    trains in far fewer steps."""
    size: Size = "small"
    """The size of the networks. `small` trains on a laptop, and `full` is wider and meant for GPUs."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """The seed of every random draw. `llr evaluate` takes the reference's seed unless the study sets one."""
    survey: Survey = Survey()
    """The survey and band of the observed images. The default is SDSS r. `survey: hsc` is short for
    `survey: {preset: hsc}`."""
    observed: tuple[ObservedEntry, ...] = ()
    """The survey galaxies that the networks learn. Files that share their settings share an entry."""
    sky: tuple[SkyEntry, ...] = ()
    """The fields that supply the sky behind twins and simulated galaxies. It may be left out if the observed
    galaxies are cut from `fields`."""
    defaults: dict[str, Any] = Field(default_factory=dict, exclude=True)
    """Keys that every simulation inherits. A simulation's own key replaces one, and `null` removes it."""
    simulations: dict[str, SimulationEntry] = Field(default_factory=dict)
    """The simulations to judge, by name. A name has 1–63 printable characters, and may not be `observed`,
    `twins` or `sky`."""
    fetch: Fetch | None = None
    """What `llr fetch` downloads."""
    analysis: Analysis = Analysis()
    """Further subsets, figures and measurements for the report."""
    training: TrainingSettings = TrainingSettings()
    """Changes to the number of networks and to their schedule."""
    test_fraction: Annotated[float, Field(gt=0, le=0.7)] = 0.2
    """The fraction of observed galaxies that is held out of training. Simulations are compared with these."""
    validation_fraction: Annotated[float, Field(gt=0, le=0.2)] = 0.05
    """The fraction of observed galaxies that is used to detect overfitting during training."""
    max_reject_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.2
    """A run stops if more than this fraction of a dataset's galaxies cannot be used."""
    sky_patches: Count = 50_000
    """The most patches in the sky library. An SDSS field gives up to 460, of 43 kB each."""
    sky_fields: Count = 500
    """Without `sky`: the most observed fields that the sky library is cut from."""
    shard_size: Count = 400
    """The most galaxies in an average task. Tasks that render particles are smaller. It changes no result."""

    def schedule(self, observed: int) -> TrainingSchedule:
        """Return the schedule for so many observed images, with the changes under ``training``."""
        galaxies = round(observed * (1 - self.test_fraction - self.validation_fraction))
        changes = self.training.model_dump(exclude={"pairs"}, exclude_none=True)
        return replace(training_schedule(self.recipe, self.size, galaxies), **changes)

    @property
    def pairs(self) -> int:
        return self.training.pairs or (3 if self.size == "full" else 1)

    def reader(self, *, sky: bool = False) -> SurveyReader:
        """Return the reader of the observed galaxies, or of the sky fields, which may be theirs."""
        own = self.sky if sky else ()
        return SurveyReader(
            survey=self.survey,
            entries=own or self.observed,
            of_galaxies=not own,
            rotated=bool(RECIPES[self.recipe].rotations),
        )

    @model_validator(mode="before")
    @classmethod
    def _simulations_inherit(cls, study: Any) -> Any:
        match study:
            case {"defaults": dict(defaults), "simulations": dict(entries)}:
                entries = {name: inherited(defaults, entry) for name, entry in entries.items()}
                return study | {"defaults": {}, "simulations": entries}
        return study

    @field_validator("observed", SKY, mode="before")
    @classmethod
    def _listed(cls, entries: Any) -> Any:
        return [entries] if isinstance(entries, dict) else entries

    @field_validator("survey")
    @classmethod
    def _names_its_band(cls, survey: Survey) -> Survey:
        if survey.preset is None and "band" not in survey.model_fields_set:
            raise ValueError("a survey that has no preset needs its `band`")
        return survey

    @model_validator(mode="after")
    def _names_are_usable(self) -> Self:
        for name in self.simulations:
            if name.lower() in (OBSERVED, TWINS, SKY):
                raise ValueError(f"a simulation may not be named {name!r}")
            if not (name.isprintable() and name == name.strip() and 0 < len(name) <= 63):
                raise ValueError(f"the simulation name {name!r} must be 1–63 printable characters")
        compared = chain(self.analysis.resolution_runs, *self.analysis.variants)
        for key, names in (("analysis", compared), ("fetch", self.fetch.simulations if self.fetch else ())):
            if unknown := [name for name in names if name not in self.simulations]:
                raise ValueError(f"`{key}` names {unknown[0]!r}, which is not among `simulations`")
        labels = [entry.label or name for name, entry in self.simulations.items()]
        if again := [label for label in labels if labels.count(label) > 1]:
            raise ValueError(f"two simulations would be shown as {again[0]!r}; give each its own `label`")
        for name, one in self.fetch.simulations.items() if self.fetch else ():
            if self.simulations[name].snapshots and one.images != "none":
                raise ValueError(
                    f"`fetch` takes one snapshot for each simulation, but {name!r} pools several"
                )
        return self


def load_study(location: str, *, data_root: str | None = None) -> Study:
    """Read and check a study, and make its paths absolute: from ``data_root``, or else its own folder."""
    url = urls.resolve(location)
    content = read_yaml(url)
    if not isinstance(content, dict):
        raise InputError(f"{url} is not a study: expected keys such as `observed` and `simulations`.")
    require_filled(content, url)
    study = validated(Study, {key: value for key, value in content.items() if value is not None}, url)
    base = urls.resolve(data_root) if data_root else urls.parent(url)
    resolved = {
        "observed": tuple(_resolved(entry, base) for entry in study.observed),
        SKY: tuple(_resolved(entry, base) for entry in study.sky),
        "simulations": {name: _resolved(entry, base) for name, entry in study.simulations.items()},
        "fetch": study.fetch and study.fetch.resolved(base),
    }
    return study.model_copy(update=resolved)


def _resolved(entry: Settings, base: str) -> Any:
    entry = entry.resolved(base) if isinstance(entry, Catalogued) else entry
    changes: dict[str, Any] = {key: _PATHS[key](path, base) for key, path in _paths(entry).items()}
    if isinstance(entry, SimulationEntry):
        changes["snapshots"] = {name: _resolved(part, base) for name, part in entry.snapshots.items()}
    return entry.model_copy(update=changes)


def _paths(entry: Settings) -> dict[str, str]:
    paths = {key: path for key in _PATHS if (path := getattr(entry, key, None))}
    return {key: path for key, path in paths.items() if (key, path) != ("psf", STARS)}


def locations(entry: Settings) -> Iterator[tuple[str, str]]:
    """Yield every path or glob that an entry and its snapshots read, after its key."""
    for part in entry.parts.values() if isinstance(entry, SimulationEntry) else [entry]:
        yield from _paths(part).items()
        if isinstance(part, Catalogued):
            yield from (("catalog", path) for path in part.catalog_paths.values())
        if isinstance(part, SourceEntry) and part.render and part.render.populations:
            yield "populations", part.render.populations
