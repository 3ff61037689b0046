"""The study keys that name a catalogue, map its columns and cut its rows."""

import difflib
import re
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from llrcore.columns import MAPPED
from llrcore.io import urls
from llrcore.settings import Index, Positive, Settings

MendelMass = Literal[
    "Tab5_Pymorph",
    "Tab5_Truncated",
    "Tab3_Pymorph",
    "Tab3_Truncated",
    "Tab5_Mendel",
    "Tab3_Mendel",
    "Tab5_cModel",
    "Tab3_cModel",
]


class TableCatalog(Settings):
    """Any table. ``table`` picks one of several in a file; ``names`` heads a text file that has no header."""

    format: Literal["table"] = "table"
    file: str
    table: Index | str | None = None
    names: tuple[str, ...] = ()


class MeertCatalog(Settings):
    """The tables of Meert et al. (2015), and the masses, SFRs and groups that join to them."""

    format: Literal["meert"]
    cast: str
    models: str
    masses: str | None = None
    mass_column: MendelMass = "Tab5_Pymorph"
    mpa_info: str | None = None
    mpa_sfr: str | None = None
    yang_galaxies: str | None = None
    yang_members: str | None = None
    yang_central: Literal["most_massive", "brightest"] = "most_massive"

    @model_validator(mode="after")
    def _pairs_are_whole(self) -> Self:
        for first, second in (("mpa_info", "mpa_sfr"), ("yang_galaxies", "yang_members")):
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise ValueError(f"`{first}` and `{second}` go together")
        return self


class GroupCatalog(Settings):
    """One snapshot's Subfind catalogue from TNG or Illustris. ``files`` is a glob of its chunks.

    ``hubble`` and ``snapshot_redshift`` are for files whose header does not state them.
    """

    format: Literal["groupcat"]
    files: str
    masses_30kpc: str | None = None
    morphs: str | None = None
    morphs_pixel_scale_arcsec: Positive | None = None
    hubble: Annotated[float, Field(ge=0.2, le=2)] | None = None
    snapshot_redshift: Annotated[float, Field(ge=0)] | None = None


class MorphsCatalog(Settings):
    """The statmorph measurements that come with SKIRT images. Their sizes are in the images' pixels."""

    format: Literal["morphs"]
    file: str
    pixel_scale_arcsec: Positive | None = None


Source = TableCatalog | MeertCatalog | GroupCatalog | MorphsCatalog

_PATHS = {
    "table": ("file",),
    "morphs": ("file",),
    "meert": ("cast", "models", "masses", "mpa_info", "mpa_sfr", "yang_galaxies", "yang_members"),
    "groupcat": ("files", "masses_30kpc", "morphs"),
}


class Column(Settings):
    """Where one of our columns is in a catalogue, and how it is written there.

    Without ``scale`` and ``unit`` the values are as our name for the column says. ``hubble`` is the h of a
    unit that holds one. ``missing`` lists values that stand for none, beside the usual sentinels.
    """

    name: str
    scale: Literal["log", "linear"] | None = None
    unit: str | None = None
    hubble: Annotated[float, Field(ge=0.2, le=2)] | None = None
    missing: tuple[float, ...] = ()


class Catalogued(Settings):
    """The catalogue of a set of galaxies. A cut keeps the rows between its two values, inclusive."""

    catalog: Annotated[Source, Field(discriminator="format")] | None = None
    columns: dict[str, Column] = Field(default_factory=dict)
    cuts: dict[str, tuple[float | None, float | None]] = Field(default_factory=dict)

    @field_validator("catalog", mode="before")
    @classmethod
    def _a_path_shows_its_format(cls, catalog: Any) -> Any:
        if isinstance(catalog, str):
            if re.search(r"(^|/)((fof_subhalo_tab|groups)_\d+\.|groups_\d+/\*)[^/]*hdf5$", catalog):
                return {"format": "groupcat", "files": catalog}
            if re.fullmatch(r"morphs_\w+\.hdf5", urls.name(catalog)):
                return {"format": "morphs", "file": catalog}
            catalog = {"file": catalog}
        return {"format": "table"} | catalog if isinstance(catalog, dict) else catalog

    @field_validator("columns", mode="before")
    @classmethod
    def _a_name_is_a_column(cls, columns: Any) -> Any:
        if not isinstance(columns, dict):
            return columns
        for ours in columns:
            if ours not in MAPPED:
                nearest = difflib.get_close_matches(str(ours).lower(), MAPPED, n=1, cutoff=0.5)
                hint = f"did you mean `{nearest[0]}`?" if nearest else "ours comes first, as in `id: objID`"
                raise ValueError(f"`{ours}` is not one of our column names; {hint}")
        return {
            ours: {"name": theirs} if isinstance(theirs, str | int) else theirs
            for ours, theirs in columns.items()
        }

    @field_validator("cuts", mode="before")
    @classmethod
    def _are_ranges(cls, cuts: Any) -> Any:
        for name, limits in cuts.items() if isinstance(cuts, dict) else ():
            is_pair = isinstance(limits, list | tuple) and len(limits) == 2
            if not is_pair or np.inf in limits or -np.inf in limits:
                raise ValueError(f"give {name} a lowest and a highest value, or null for none: [9.5, null]")
        return cuts

    @model_validator(mode="after")
    def _cuts_can_apply(self) -> Self:
        if self.catalog is None and (self.columns or self.cuts):
            raise ValueError("`columns` and `cuts` need a `catalog`")
        for name, (low, high) in self.cuts.items():
            if low is not None and high is not None and low > high:
                raise ValueError(f"the cut on {name} runs from {low:g} down to {high:g}; put the lower first")
        return self

    @property
    def catalog_paths(self) -> dict[str, str]:
        """The catalogue's files by their keys, the main one first. ``files`` is a glob."""
        keys = _PATHS[self.catalog.format] if self.catalog else ()
        return {key: path for key in keys if (path := getattr(self.catalog, key))}

    @property
    def catalog_name(self) -> str:
        """What to call the catalogue in a message."""
        return next(iter(self.catalog_paths.values()), "no catalogue")

    def resolved(self, base: str) -> Self:
        """Return a copy whose catalogue paths are absolute. Relative ones start from the folder ``base``."""
        if self.catalog is None:
            return self
        paths = {
            key: (urls.resolve_pattern if key == "files" else urls.resolve)(path, base)
            for key, path in self.catalog_paths.items()
        }
        return self.model_copy(update={"catalog": self.catalog.model_copy(update=paths)})
