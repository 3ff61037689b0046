"""Which files a study names, with their IDs and catalogue rows."""

import glob
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from llrcore import columns
from llrcore.errors import InputError, UnusableImageError
from llrcore.store import urls
from llrcore.store.manifest import digest
from llrcore.store.tables import stack
from llrcore.survey.catalog import PROFILE, read_catalog, repeats_on_sky, rows_for
from llrcore.survey.identifiers import image_ids
from llrjobs.rejects import Rejects
from llrjobs.study import Galaxies, ObservedEntry, SimulationEntry, SkyEntry

Entry = ObservedEntry | SimulationEntry | SkyEntry

_SCORE_COLUMNS = ("dataset", "seed", "llr", "logp_observed", "logp_sersic", "llr_outside", "llr_repeat")
_FILE_COLUMNS = ["id", "galaxy_id", "source", "entry", "version"]


@dataclass(frozen=True)
class Selection:
    """One dataset. ``files`` has a row for each image, whose ``version`` hashes all it depends on."""

    files: pd.DataFrame
    catalog: pd.DataFrame
    rejects: pd.DataFrame
    notes: list[str]

    @property
    def count(self) -> int:
        return len(self.files) + len(self.rejects)


def select_galaxies(dataset: str, entries: Sequence[ObservedEntry | SimulationEntry]) -> Selection:
    """List a dataset's images. One that repeats an ID, or an observed position, is rejected."""
    rejects, notes, files, catalogs = Rejects(dataset), [], [], []
    taken: dict[str, str] = {}
    for number, entry in enumerate(entries):
        root = urls.parent(re.split(r"[*?]|\[(?![*?[]\])", entry.images)[0])
        psfs = _psf_files(entry)
        version_of, rows = _versions(entry, psfs), []
        for file in _find(entry.images, dataset):
            with rejects.catching(file.url):
                path = "/".join(file.url.split("/")[root.count("/") + 1 :])
                image_id, galaxy_id = image_ids(path, entry.id_pattern)
                if image_id in taken:
                    raise UnusableImageError(
                        f"it repeats the ID of {taken[image_id]}; set `id_pattern` if the galaxies differ"
                    )
                taken[image_id] = file.url
                rows.append((image_id, galaxy_id, file.url, number, version_of(file, image_id)))
        table = pd.DataFrame(rows, columns=_FILE_COLUMNS).astype({"id": "str", "galaxy_id": "str"})
        catalog, note = _join_catalog(table, entry)
        if "galaxy_id" in catalog:
            table["galaxy_id"] = catalog.pop("galaxy_id").fillna(table["galaxy_id"])
        if isinstance(entry, ObservedEntry) and entry.twins == "catalog":
            if absent := [name for name in PROFILE if name not in catalog]:
                raise InputError(
                    f"`twins: catalog` needs the columns {', '.join(absent)} in {entry.catalog}."
                )
            table[list(PROFILE)] = catalog[list(PROFILE)]
        files.append(table)
        catalogs.append(catalog)
        notes += [f"{dataset}: {text}" for text in (note, _check_psfs(table, entry, psfs)) if text]

    table, catalog = stack(files), stack(catalogs)
    if dataset == columns.OBSERVED and set(columns.SKY_POSITION) <= set(catalog):
        for later, first in repeats_on_sky(*(catalog[name] for name in columns.SKY_POSITION)).items():
            if table["galaxy_id"][later] != table["galaxy_id"].get(first):
                rejects.add(table["source"][later], f"it repeats the position of {catalog['id'][first]}")
                table = table.drop(later)
    ours = (*_SCORE_COLUMNS, *columns.MEASURED, *columns.MORPHOLOGY)
    for name in catalog.columns.intersection(ours):
        free = name
        while free in catalog:
            free = f"catalog_{free}"
        catalog = catalog.rename(columns={name: free})
    return Selection(
        table.sort_values("id", ignore_index=True), catalog.sort_values("id"), rejects.table(), notes
    )


def select_fields(entries: Sequence[SkyEntry]) -> pd.DataFrame:
    """List the sky fields, each once, with the columns of `Selection.files`."""
    rows = []
    for number, entry in enumerate(entries):
        version_of, files = _versions(entry, _psf_files(entry)), _find(entry.fields, "sky")
        beside = {
            folder: [vars(file) for file in urls.find(f"{glob.escape(folder)}/[pt]sField-*")]
            for folder in {urls.parent(file.url) for file in files}
        }
        for file in files:
            if not re.match(r"(psField|tsField|photoObj)-", urls.name(file.url)):
                name = image_ids(file.url, None)[0]
                rows.append(
                    (
                        name,
                        name,
                        file.url,
                        number,
                        digest(version_of(file, name), beside[urls.parent(file.url)]),
                    )
                )
    if not rows:
        raise InputError("`sky` matches no images, only calibration files.")
    return pd.DataFrame(rows, columns=_FILE_COLUMNS).drop_duplicates("source").sort_values("source")


def probe(files: pd.DataFrame, entries: Sequence[Galaxies], read: Callable[[str, Any], object]) -> None:
    """Read the first file of each entry, so that a missing setting stops a run before any work is done."""
    for row in files.drop_duplicates("entry").itertuples():
        with suppress(UnusableImageError):
            read(row.source, entries[row.entry])


def _find(pattern: str, dataset: str) -> list[urls.File]:
    if not (files := urls.find(pattern)):
        raise InputError(
            f"{dataset}: no file matches {pattern}. "
            "Relative paths start from the study's folder, or from --data-root."
        )
    return files


def _psf_files(entry: Entry) -> dict[str, urls.File]:
    template = getattr(entry, "psf", None)
    return (
        {file.url: file for file in urls.find(glob.escape(template).replace("{id}", "*"))} if template else {}
    )


def _versions(entry: Entry, psfs: dict[str, urls.File]) -> Callable[[urls.File, str], str]:
    """Return a function that hashes a file with its entry's settings and its PSF file."""
    settings = entry.model_dump(exclude={"images", "fields", "catalog", "columns"}, exclude_defaults=True)

    def version(file: urls.File, image_id: str) -> str:
        psf = psfs.get(settings.get("psf", "").replace("{id}", image_id))
        return digest(vars(file), settings, psf and vars(psf))

    return version


def _check_psfs(files: pd.DataFrame, entry: Entry, psfs: dict[str, urls.File]) -> str:
    """Refuse a `psf` that fits no image, and return a note of how many images it misses."""
    if not (template := getattr(entry, "psf", None)):
        return ""
    absent = [url for image_id in files["id"] if (url := template.replace("{id}", image_id)) not in psfs]
    if absent and len(absent) == len(files):
        raise InputError(
            f"No image has its `psf` file, such as {absent[0]}. Mend `psf`, or set `id_pattern`."
        )
    return f"{len(absent)} images have no PSF file, such as {absent[0]}" if absent else ""


def _join_catalog(files: pd.DataFrame, entry: Galaxies) -> tuple[pd.DataFrame, str]:
    """Return a row for each image, by its ID or else its galaxy's, and a note of what has no partner."""
    if entry.catalog is None or files.empty:
        return files[["id"]], ""
    catalog = read_catalog(entry.catalog, entry.columns)
    own = rows_for(files["id"], catalog)["id"].notna()
    rows = rows_for(files["id"].where(own, files["galaxy_id"]), catalog)
    if not (joined := int(rows["id"].notna().sum())):
        raise InputError(
            f"No ID in {entry.catalog} (such as {', '.join(catalog['id'][:2])}) is the ID of an image "
            f"(such as {files['id'].iloc[0]}). Set `id_pattern`, or name the ID column under `columns`."
        )
    lone_images, lone_rows = len(files) - joined, len(catalog) - rows["id"].nunique()
    note = f"{lone_images} images have no row in {entry.catalog}, and {lone_rows} rows have no image"
    return rows.assign(id=files["id"]), note if lone_images or lone_rows else ""
