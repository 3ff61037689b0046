"""The study file: what to read, and how."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import chain
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from llrcore.catalogs.settings import Catalogued
from llrcore.columns import OBSERVED, SKY, TWINS
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.model.spec import Size, TrainingSchedule
from llrcore.observe.recipes import RECIPES, SCHEDULES, RecipeName
from llrcore.report.inputs import Analysis
from llrcore.settings import Positive, Settings
from llrcore.simulations.sources import ImageFiles, Source
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.settings import STARS, DeclaredMock, DeclaredObservation, Survey
from llrjobs.study.fetch import Fetch
from llrjobs.study.wrong_keys import validated
from llrjobs.study.yamlfile import read_yaml

Count = Annotated[int, Field(gt=0, lt=2**31)]


class GalaxyEntry(Catalogued):
    """A set of galaxies: how their files are named, and their catalogue."""

    id_pattern: str | None = None

    @field_validator("id_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"not a regular expression: {error}") from error
        return pattern


class ObservedEntry(GalaxyEntry, DeclaredObservation):
    """Survey galaxies that share their settings: ``images`` of one each, or ``fields`` to cut them from."""

    images: str | None = None
    fields: str | None = None
    twins: Literal["fit", "catalog"] = "fit"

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
    """Whole fields that share their settings."""

    fields: str


class SimulationEntry(GalaxyEntry, DeclaredMock):
    """The images of one simulation."""

    images: str

    def source(self, survey: Survey) -> Source:
        return ImageFiles(self, survey, self.images, self.id_pattern)


class TrainingSettings(Settings):
    """Changes to the budget that the recipe and size give. ``pairs`` counts pairs of networks."""

    pairs: Annotated[Count, Field(le=100)] | None = None
    steps: Count | None = None
    batch_size: Annotated[Count, Field(le=2**16)] | None = None
    learning_rate: Positive | None = None


class Study(Settings):
    """A whole study file. docs/study.md describes each key."""

    name: str = "study"
    recipe: RecipeName = "default"
    size: Size = "small"
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    survey: Survey = Survey()
    observed: tuple[ObservedEntry, ...] = ()
    sky: tuple[SkyEntry, ...] = ()
    simulations: dict[str, SimulationEntry] = Field(default_factory=dict)
    fetch: Fetch | None = None
    analysis: Analysis = Analysis()
    training: TrainingSettings = TrainingSettings()
    test_fraction: Annotated[float, Field(gt=0, le=0.7)] = 0.2
    validation_fraction: Annotated[float, Field(gt=0, le=0.2)] = 0.05
    max_reject_fraction: Annotated[float, Field(ge=0, lt=1)] = 0.2
    sky_patches: Count = 50_000
    sky_fields: Count = 500
    shard_size: Count = 400

    @property
    def schedule(self) -> TrainingSchedule:
        """That of the recipe and size, with the changes under ``training``."""
        changes = self.training.model_dump(exclude={"pairs"}, exclude_none=True)
        return replace(SCHEDULES[self.recipe, self.size], **changes)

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
        return self


def load_study(location: str, *, data_root: str | None = None) -> Study:
    """Read and check a study, and make its paths absolute: from ``data_root``, or else its own folder."""
    url = urls.resolve(location)
    content = read_yaml(url)
    if not isinstance(content, dict):
        raise InputError(f"{url} is not a study: expected keys such as `observed` and `simulations`.")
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
    resolvers: dict[str, Callable[[str, str], str]] = dict.fromkeys(
        ("images", "fields"), urls.resolve_pattern
    )
    resolvers |= dict.fromkeys(("psf", "mask"), urls.resolve)
    paths = {key: path for key in resolvers if (path := getattr(entry, key, None))}
    if paths.get("psf") == STARS:
        del paths["psf"]
    return entry.model_copy(update={key: resolvers[key](path, base) for key, path in paths.items()})
