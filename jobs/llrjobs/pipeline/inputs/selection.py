"""Which files a study names, with their IDs and catalogue rows. Nothing here writes."""

import glob
import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from llrcore import columns
from llrcore.catalogs.joins import repeats_on_sky, rows_for
from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.stages import Catalog
from llrcore.columns import SKY
from llrcore.errors import InputError, UnusableImageError
from llrcore.findings import Finding
from llrcore.io import urls
from llrcore.io.frames import stack
from llrcore.io.manifest import digest
from llrcore.rejects import Rejects
from llrcore.seeds import stable_hash
from llrcore.shards import beside_scores
from llrcore.simulations.sources import SimulatedGalaxy, id_prefix
from llrcore.surveys.identifiers import HSC_NAME, file_stem, split_of
from llrcore.surveys.records import Listed, companion_url, find_files, list_images
from llrcore.surveys.sdss_names import Companions
from llrjobs.pipeline.inputs.fields import companions_of, field_images, missing_companions, place
from llrjobs.pipeline.inputs.identities import identified
from llrjobs.pipeline.inputs.overlaps import kept_apart
from llrjobs.pipeline.inputs.psfs import with_psfs
from llrjobs.pipeline.inputs.snapshots import in_snapshot, require_own_catalog
from llrjobs.study.settings import ObservedEntry, SimulationEntry, SkyEntry, SourceEntry, Study

_FILE_COLUMNS = ["id", "galaxy_id", "source", "file", "shard", "version"]
_FIELD_COLUMNS = ["id", "source", "file", "shard", "entry", "version", "psfield", "tsfield", "galaxies"]
LISTED_GALAXY = "listed_galaxy_id"
"""The ``galaxy_id`` that a catalogue gives a galaxy of particles, before any snapshot's name is added."""
_ANGLES = ("angle_deg", columns.POSITION_ANGLE)


@dataclass(frozen=True)
class Selection:
    """One dataset. ``files`` has a row for each image, whose ``version`` hashes all it depends on.

    The rows are for joining and hashing; `records` makes them into what is read. Those with the same
    ``shard`` go to one task. ``notes`` say what was left out or is missing and what stars show, and
    ``summaries`` describe the catalogues of which nothing was.
    """

    files: pd.DataFrame
    catalog: pd.DataFrame
    rejects: pd.DataFrame
    notes: list[Finding]
    summaries: list[str]

    @property
    def count(self) -> int:
        return len(self.files) + len(self.rejects)


class _Shared:
    """What the images of one entry depend on beside their own files: its settings, PSFs and masks."""

    def __init__(self, entry: ObservedEntry | SourceEntry | SkyEntry) -> None:
        elsewhere = {"images", "fields", "particles", "snapshot", "catalog", "columns", "cuts"}
        elsewhere |= SimulationEntry.model_fields.keys() - SourceEntry.model_fields.keys()
        self._settings = entry.model_dump(exclude=elsewhere, exclude_defaults=True)
        self._psf, self._mask = entry.psf_template, entry.mask
        self._own_psf = entry.psf is None and entry.psf_hdu is not None
        templates = filter(None, (self._psf, self._mask))
        patterns = (re.sub(r"\{(id|field)\}", "*", glob.escape(template)) for template in templates)
        self._files = {file.url: vars(file) for pattern in patterns for file in urls.find(pattern)}

    def version(self, stored: object, url: str, image_id: str) -> str:
        """Hash a file with the settings, its PSF file and its mask."""
        return digest(
            stored, self._settings, *(self._file(one, image_id, url) for one in (self._psf, self._mask))
        )

    def has_psf(self, files: pd.DataFrame) -> list[bool]:
        """Say which images have a PSF file."""
        return [self._own_psf or bool(self._file(self._psf, row.id, row.file)) for row in files.itertuples()]

    def check_psfs(self, files: pd.DataFrame) -> list[str]:
        """Refuse a `psf` that fits no image, and return a note of how many images it misses."""
        if not self._psf:
            return []
        absent = [name for name, has in zip(files["id"], self.has_psf(files), strict=True) if not has]
        example = f"such as {self._psf.replace('{id}', absent[0])}" if absent else ""
        if absent and len(absent) == len(files):
            raise InputError(f"No image has its `psf` file, {example}. Correct `psf`, or set `id_pattern`.")
        return [f"{len(absent)} images have no PSF file, {example}"] if absent else []

    def _file(self, template: str | None, image_id: str, url: str) -> object:
        with suppress(UnusableImageError):
            return template and self._files.get(companion_url(template, image_id, file_stem(url)))
        return None


def select_galaxies(study: Study, dataset: str) -> Selection:
    """List the observed galaxies, or a simulation's. One that repeats an ID or a position is rejected."""
    observed = dataset == columns.OBSERVED
    entries: Sequence[tuple[str, ObservedEntry | SourceEntry]] = (
        [("", entry) for entry in study.observed] if observed else [*study.simulations[dataset].parts.items()]
    )
    rejects, files, catalogs = Rejects(dataset), [], []
    notes: list[Finding] = []
    summaries: list[str] = []
    listed: Catalog | None
    for number, (snapshot, entry) in enumerate(entries):
        shared = _Shared(entry)
        if isinstance(entry, ObservedEntry) and entry.fields:
            fields = find_files(entry.fields, dataset)
            listed = load_catalog(entry)
            table, catalog, found = _placed(entry, fields, listed, study, shared)
        elif isinstance(entry, SourceEntry) and entry.snapshot:
            source, listed = in_snapshot(entry, study)
            table, catalog, found = _joined(_file_rows(source.galaxies(rejects), shared), listed, entry)
        else:
            table = _file_rows(_cutouts(entry, study, rejects), shared)
            listed = load_catalog(entry) if entry.catalog and len(table) else None
            table, catalog, found = _joined(table, listed, entry) if listed else (table, table[["id"]], [])
        if listed and listed.is_complete:
            summaries += [f"{dataset}: {text}" for text in listed.notes]
        elif listed:
            notes += _noted(dataset, "catalog_rows", listed.notes)
        notes += _noted(dataset, "unmatched_rows", found)
        notes += _noted(dataset, "missing_psfs", shared.check_psfs(table))
        galaxy_ids = catalog.pop("galaxy_id") if "galaxy_id" in catalog else None
        if not observed:
            if "place" in table and galaxy_ids is not None:
                table[LISTED_GALAXY] = galaxy_ids
            table = identified(table, galaxy_ids, dataset, study.simulations[dataset], snapshot)
            catalog = catalog.assign(id=id_prefix(snapshot) + catalog["id"])
        elif galaxy_ids is not None:
            table["galaxy_id"] = galaxy_ids.fillna(table["galaxy_id"])
        if isinstance(entry, ObservedEntry) and entry.twins == "catalog":
            table = table.join(_profiles(catalog, entry))
        if observed:
            table = table.assign(has_psf_file=shared.has_psf(table))
        files.append(table.assign(entry=number))
        catalogs.append(catalog)

    table, catalog = _without_repeats(stack(files), stack(catalogs), rejects, on_sky=observed)
    if observed:
        fractions = {"test_fraction": study.test_fraction, "validation_fraction": study.validation_fraction}
        table["split"] = [split_of(galaxy_id, **fractions) for galaxy_id in table["galaxy_id"]]
        table, of_psfs = with_psfs(table, study)
        notes += of_psfs
    else:
        table = table.fillna({"draw_id": "", "place": ""})
    table, catalog = table.sort_values("id", ignore_index=True), beside_scores(catalog).sort_values("id")
    return Selection(table, catalog, rejects.table(), notes, summaries)


def select_sky(study: Study, observed: Selection) -> pd.DataFrame:
    """List the fields of the sky library: those of `sky`, or else a sample of the observed galaxies' own.

    ``galaxies`` lists, as JSON, the positions and splits of the observed galaxies that each shows.
    """
    if not (study.sky or any(entry.fields for entry in study.observed)):
        raise InputError("A study with `observed` needs `sky`, unless its galaxies are cut from `fields`.")
    cut = in_fields(observed.files, study)
    if study.sky:
        fields = stack(_sky_fields(entry).assign(entry=number) for number, entry in enumerate(study.sky))
        if fields.empty:
            raise InputError("`sky` matches no images, only calibration files.")
    else:
        # Drawn by galaxy, so that a field's chance follows its number of galaxies, as in RealSim.
        fields = cut.sort_values("id", key=lambda ids: ids.map(lambda name: stable_hash(SKY, name)))
        fields = fields.drop_duplicates("file")[: study.sky_fields]
    fields = kept_apart(fields.assign(source=fields["file"]), cut, study)
    fields = (
        fields[[*_FIELD_COLUMNS, "overlaps"]]
        .drop_duplicates("source")
        .sort_values("source", ignore_index=True)
    )
    return fields.assign(patches=math.ceil(study.sky_patches / max(len(fields), 1)))


def in_fields(observed: pd.DataFrame, study: Study) -> pd.DataFrame:
    """Return the rows of the observed galaxies that are cut from whole fields."""
    numbers = [number for number, entry in enumerate(study.observed) if entry.fields]
    return observed[observed["entry"].isin(numbers)]


def _noted(dataset: str, finding: str, texts: list[str]) -> list[Finding]:
    return [Finding(dataset, finding, "note", f"{dataset}: {text}.") for text in texts]


def _sky_fields(entry: SkyEntry) -> pd.DataFrame:
    files = field_images(find_files(entry.fields, SKY))
    named = [(file_stem(file.url), file) for file in files]
    return _field_rows(named, companions_of([file.url for file in files]), _Shared(entry))


def _cutouts(entry: ObservedEntry | SourceEntry, study: Study, rejects: Rejects) -> Sequence[Listed]:
    """List the images of an entry that has a file for each image or galaxy."""
    if isinstance(entry, SourceEntry):
        listed = entry.source(study.survey, study.seed).galaxies(rejects)
        if entry.particles and listed:
            require_own_catalog(entry, json.loads(listed[0].place)[0])
        return listed
    return list(list_images(str(entry.images), entry.id_pattern, rejects))


def _file_rows(listed: Sequence[Listed], shared: _Shared) -> pd.DataFrame:
    rows = []
    for one in listed:
        version = shared.version(one.stored, one.source, one.id)
        rows.append((one.id, one.galaxy_id, one.source, one.source, one.galaxy_id, version))
    table = pd.DataFrame(rows, columns=_FILE_COLUMNS, dtype="str")
    places = [one.place for one in listed if isinstance(one, SimulatedGalaxy)]
    return table.assign(place=places) if any(places) else table


def _placed(
    entry: ObservedEntry, files: list[urls.File], catalog: Catalog, study: Study, shared: _Shared
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Return the galaxies of an entry's catalogue that have a field, their rows, and notes."""
    chosen, notes = place(catalog.rows, files, entry, study)
    rows, companions = catalog.rows.loc[chosen.index].copy(), companions_of(list(chosen.unique()))
    by_url = {file.url: file for file in files}
    named = [(name, by_url[url]) for name, url in zip(rows["id"], chosen, strict=True)]
    table = _field_rows(named, companions, shared).set_axis(rows.index)
    return table.join(rows[list(columns.SKY_POSITION)]), rows, notes + missing_companions(companions)


def _field_rows(
    named: list[tuple[str, urls.File]], companions: dict[str, Companions], shared: _Shared
) -> pd.DataFrame:
    """Return a row for each ID and the field that it is read from."""
    rows = []
    for name, file in named:
        url, (psfield, tsfield, version) = file.url, companions[file.url]
        version = digest(shared.version(vars(file), url, name), version)
        rows.append((name, name, f"{url}#{name}", url, file_stem(url), version, psfield, tsfield))
    return pd.DataFrame(rows, columns=[*_FILE_COLUMNS, "psfield", "tsfield"], dtype="str")


def _joined(
    files: pd.DataFrame, catalog: Catalog, entry: ObservedEntry | SourceEntry
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Give each image its row, by its ID or else its galaxy's. Leave out those that the cuts do not keep."""
    own = rows_for(files["id"], catalog.rows)["id"].notna() | catalog.was_removed(files["id"])
    keys = files["id"].where(own, files["galaxy_id"])
    rows, removed = rows_for(keys, catalog.rows), catalog.was_removed(keys)
    joined, name = rows["id"].notna(), entry.catalog_name
    if not (joined | removed).any():
        raise InputError(
            f"No ID in {name} (such as {', '.join(catalog.rows['id'][:2])}) is the ID of an image "
            f"(such as {files['id'].iloc[0]}). Set `id_pattern`, or name the ID column under `columns`."
        )
    if not joined.any():
        raise InputError(
            f"The flags and `cuts` of {name} leave none of the images, such as {files['source'].iloc[0]}."
        )
    snapshots = files["file"][joined & ~own].map(urls.name).str.extract(HSC_NAME)[0].dropna().unique()
    if len(snapshots) > 1:
        raise InputError(
            f"{entry.images} spans the snapshots {', '.join(snapshots)}, but the IDs in {name} hold in one. "
            f"List each under `snapshots`, or give the catalogue IDs such as {files['id'].iloc[0]}."
        )

    notes, lone = [], ~joined & ~removed
    if removed.any():
        notes.append(f"{removed.sum()} images are left out by the flags or `cuts` of {name}")
    if lone.any() or len(catalog.rows) > rows["id"].nunique():
        fate = " (so they are left out by `cuts`)" if entry.cuts and lone.any() else ""
        notes.append(
            f"{lone.sum()} images have no row in {name}{fate}, and "
            f"{len(catalog.rows) - rows['id'].nunique()} rows have no image"
        )
    kept = joined if entry.cuts else ~removed
    return files[kept].copy(), rows.assign(id=files["id"])[kept], notes


def _profiles(catalog: pd.DataFrame, entry: ObservedEntry) -> pd.DataFrame:
    absent = [name for name in columns.PROFILE if name not in catalog and name not in _ANGLES]
    if catalog.columns.intersection(_ANGLES).empty:
        absent.append(" or ".join(_ANGLES))
    if absent:
        raise InputError(f"`twins: catalog` needs the columns {', '.join(absent)} in {entry.catalog_name}.")
    return catalog.reindex(columns=[*columns.PROFILE, columns.POSITION_ANGLE])


def _without_repeats(
    files: pd.DataFrame, catalog: pd.DataFrame, rejects: Rejects, *, on_sky: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    repeated, first = files["id"].duplicated(), files.groupby("id")["source"].transform("first")
    for source, earlier in zip(files["source"][repeated], first[repeated], strict=True):
        rejects.add(source, f"it repeats the ID of {earlier}; set `id_pattern` if the galaxies differ")
    files, catalog, again = files[~repeated], catalog[~repeated], []
    if on_sky and set(columns.SKY_POSITION) <= set(catalog):
        for later, earlier in repeats_on_sky(*(catalog[name] for name in columns.SKY_POSITION)).items():
            if files["galaxy_id"][later] != files["galaxy_id"][earlier]:
                rejects.add(files["source"][later], f"it repeats the position of {catalog['id'][earlier]}")
                again.append(later)
    return files.drop(again), catalog
