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
    """Any table with a row for each galaxy."""

    format: Literal["table"] = "table"
    """It may be left out."""
    file: str
    """The table: FITS, Parquet, HDF5, VOTable, ECSV, IPAC, MRT or delimited text."""
    table: Index | str | None = None
    """The name or number of one of several tables in the file. FITS tables are numbered as HDUs, and others
    from 0."""
    names: tuple[str, ...] = ()
    """The names of the columns, for a text file that has no header."""


class MeertCatalog(Settings):
    """The SDSS sample of Meert et al. (2015), with the masses, SFRs and groups that join to it."""

    format: Literal["meert"]
    """Selects this kind of catalogue."""
    cast: str
    """The table `UPenn_PhotDec_CAST.fits`. It gives each galaxy's position, redshift, field and `galcount`,
    and its DR7 objID as `id`."""
    models: str
    """The table `UPenn_PhotDec_Models_rband.fits`, whose HDU 3 has the single-Sérsic fits. Its `mag` is not
    corrected for extinction. A galaxy is removed if bit 20 of `finalflag` is set, or if its fit lacks a
    value."""
    masses: str | None = None
    """The table `UPenn_PhotDec_Mstar_mlMendel14.dat`, which gives `log_mstar_msun`. It is joined by row, and
    checked against `galcount`."""
    mass_column: MendelMass = "Tab5_Pymorph"
    """The column of `masses` to use. The default is the mass from the Sérsic + exponential fit, as in the
    code of Zanisi et al.; their text names the Sérsic fit. It and `Tab5_Truncated` are missing where
    `FlagSerExp` is not 0."""
    mpa_info: str | None = None
    """MPA-JHU's `gal_info_dr7_v5_2.fit`, or DR8's galSpecInfo. It is joined by plate, MJD and fibre, and
    needs `mpa_sfr`."""
    mpa_sfr: str | None = None
    """MPA-JHU's `gal_totsfr_dr7_v5_2.fits`, or DR8's galSpecExtra. The median total SFR becomes `sfr_msun_yr`
    where `FLAG` is 0 (DR7) or `RELIABLE` is set (DR8)."""
    yang_galaxies: str | None = None
    """The galaxy list `SDSS7` of Yang et al. It is joined by position, within 2″, and needs
    `yang_members`."""
    yang_members: str | None = None
    """Their list of group members, such as `imodelC_1`. It gives `is_central`, which is missing for a galaxy
    in no group."""
    yang_central: Literal["most_massive", "brightest"] = "most_massive"
    """Which member of a group is its central galaxy."""

    @model_validator(mode="after")
    def _pairs_are_whole(self) -> Self:
        for first, second in (("mpa_info", "mpa_sfr"), ("yang_galaxies", "yang_members")):
            if (getattr(self, first) is None) != (getattr(self, second) is None):
                raise ValueError(f"`{first}` and `{second}` go together")
        return self


class GroupCatalog(Settings):
    """The Subfind catalogue of one snapshot, from TNG, Illustris, another Arepo run or Gadget-4."""

    format: Literal["groupcat"]
    """Selects this kind of catalogue."""
    files: str
    """A glob of every chunk of the catalogue. An ID is a row number, so a missing chunk is an error. It may
    instead match the web API's files of one field each, of which only `SubhaloMassType` or `SubhaloLenType`
    is required."""
    masses_30kpc: str | None = None
    """An HDF5 file of stellar masses within 30 kpc, in M☉, which is the aperture of Zanisi et al. Without it,
    `log_mstar_msun` counts all bound stars, and so is larger for massive galaxies."""
    morphs: str | None = None
    """The statmorph measurements that come with SKIRT images, such as `morphs_i.hdf5`. Subhalos that it flags
    or does not list are removed."""
    morphs_pixel_scale_arcsec: Positive | None = None
    """The pixel size, in arcseconds, of the images that `morphs` measured. It gives `re_arcsec`."""
    hubble: Annotated[float, Field(ge=0.2, le=2)] | None = None
    """The Hubble parameter h, for files whose header lacks it."""
    snapshot_redshift: Annotated[float, Field(ge=0)] | None = None
    """The snapshot's redshift, for files whose header lacks it."""


class MorphsCatalog(Settings):
    """The statmorph measurements that come with SKIRT images, without a group catalogue."""

    format: Literal["morphs"]
    """Selects this kind of catalogue."""
    file: str
    """The file of measurements, such as `morphs_i.hdf5`."""
    pixel_scale_arcsec: Positive | None = None
    """The pixel size, in arcseconds, of the images that were measured. It gives `re_arcsec`."""


Source = TableCatalog | MeertCatalog | GroupCatalog | MorphsCatalog

_PATHS = {
    "table": ("file",),
    "morphs": ("file",),
    "meert": ("cast", "models", "masses", "mpa_info", "mpa_sfr", "yang_galaxies", "yang_members"),
    "groupcat": ("files", "masses_30kpc", "morphs"),
}


class Column(Settings):
    """Where a standard column is in a catalogue, and how it is written there."""

    name: str
    """The catalogue's name for the column. `Pos[0]` is the first element of a column of vectors."""
    scale: Literal["log", "linear"] | None = None
    """Whether the values are base-10 logarithms. The default is `log` for the mass, and `linear` for the
    rest."""
    unit: str | None = None
    """Any unit that Astropy reads, with a factor if needed: `1e10 Msun`, `Msun/Gyr`, `0.396 arcsec`,
    `ckpc/h`. The default is the unit in the standard column's name."""
    hubble: Annotated[float, Field(ge=0.2, le=2)] | None = None
    """The Hubble parameter h, for a `unit` that contains it."""
    missing: tuple[float, ...] = ()
    """Values that mean missing, such as `[-1]`, beside the usual sentinels such as −99."""


class Catalogued(Settings):
    """The catalogue of a set of galaxies, its columns and its cuts."""

    catalog: Annotated[Source, Field(discriminator="format")] | None = None
    """A catalogue with a row for each ID. A path is enough for a table. It is also enough for a name like
    `fof_subhalo_tab_095.*.hdf5`, `groups_131.*.hdf5`, `groups_095/*.hdf5` or `morphs_i.hdf5`."""
    columns: dict[str, Column] = Field(default_factory=dict)
    """The catalogue's name for each standard column, as in `{id: objID}`. A column in another unit takes a
    mapping in place of the name."""
    cuts: dict[str, tuple[float | None, float | None]] = Field(default_factory=dict)
    """The rows to keep: the lowest and highest value of a column, inclusive, as in
    `{log_mstar_msun: [9.5, null]}`. `null` leaves an end open. A mapped column has its standard name and unit
    here. A missing value fails the cut."""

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
