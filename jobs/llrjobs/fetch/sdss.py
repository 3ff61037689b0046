"""The SDSS files that a study's observed galaxies need, and where the archives keep them."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.columns import SDSS_FIELD, SKY, SKY_POSITION
from llrcore.errors import InputError
from llrcore.imaging.pixels import cutout_px
from llrcore.io import urls
from llrcore.seeds import stable_hash
from llrcore.surveys.sdss import BANDS
from llrcore.surveys.sdss_names import FieldNumbers, named_field, sdss_fields
from llrjobs.fetch.batch import Batch, Size
from llrjobs.fetch.cutouts import Cutouts
from llrjobs.study.fetch import SdssFetch
from llrjobs.study.settings import ObservedEntry, Study
from llrjobs.telemetry.logs import log

CUTOUTS = "cutouts"
"""Their folder under ``into``."""
_DAS_PATHS = (
    "{run}/{rerun}/corr/{camcol}/fpC-{run:06d}-{band}{camcol}-{field:04d}.fit.gz",
    "{run}/{rerun}/objcs/{camcol}/psField-{run:06d}-{camcol}-{field:04d}.fit",
    "{run}/{rerun}/calibChunks/{camcol}/tsField-{run:06d}-{camcol}-{rerun}-{field:04d}.fit",
)
_SAS_PATHS = (
    "photoObj/frames/301/{run}/{camcol}/frame-{band}-{run:06d}-{camcol}-{field:04d}.fits.bz2",
    "photo/redux/301/{run}/objcs/{camcol}/psField-{run:06d}-{camcol}-{field:04d}.fit",
)
_FRAMES_RERUN = 301

# Means over real files. A cutout needs the start of a psField, and on average three fifths of a frame.
_DAS_BYTES, _SAS_BYTES, _STARTS_BYTES = (2.4e6, 0.47e6, 0.03e6), (3.4e6, 0.5e6), 2.3e6
_PSF_AND_HEADER_BYTES = 24e3


def root(settings: SdssFetch) -> str:
    """Return the address of the archive."""
    if settings.release == "dr7":
        return settings.url or "http://das.sdss.org/imaging"
    return settings.url or f"https://data.sdss.org/sas/{settings.release}/eboss"


def entries_of(settings: SdssFetch, study: Study) -> list[ObservedEntry]:
    """Return the `observed` entries whose files are to be fetched."""
    key = "fields" if settings.keep == "fields" else "images"
    if not (entries := [entry for entry in study.observed if getattr(entry, key) and entry.catalog]):
        raise InputError(
            f"`fetch.sdss`, with `keep: {settings.keep}`, needs an `observed` entry with `{key}` "
            "and a `catalog`."
        )
    return entries


def batches(settings: SdssFetch, study: Study) -> list[Batch]:
    """Return the files of the catalogues' galaxies, and warn of rows for which there can be none."""
    if (band := study.survey.band) not in BANDS:
        raise InputError(f"`fetch.sdss` needs one of the bands u, g, r, i and z, but the survey's is {band}.")
    galaxies = pd.concat([_placed(entry, settings) for entry in entries_of(settings, study)])
    if settings.keep == "fields":
        return [_whole_fields("SDSS fields", galaxies, settings, band)]
    taken = _fields_showing(galaxies)
    _require_clear_sky(study, taken)
    sky = _sky_fields(galaxies, taken)[: settings.sky_frames]
    frames = [_whole_fields("SDSS sky frames", sky, settings, band)] if len(sky) else []
    return [*frames, _cutouts(galaxies, settings, study)]


def _placed(entry: Catalogued, settings: SdssFetch) -> pd.DataFrame:
    """Return the IDs and fields of an entry's galaxies and, for cutouts, their positions."""
    rows = load_catalog(entry).rows
    numbers = [name for name in SDSS_FIELD if name != "rerun" or settings.release == "dr7"]
    needed = [*numbers, *(SKY_POSITION if settings.keep == "cutouts" else ())]
    known = sdss_fields(rows).join(rows.reindex(columns=["id", *SKY_POSITION]))[["id", *needed]].dropna()
    if known.empty:
        raise InputError(
            f"{entry.catalog_name} places no galaxy in an SDSS field. It needs the columns "
            f"{', '.join(needed)}: name them under `columns`. An `id` that is an objID gives the field too."
        )
    if "rerun" in known and (known["rerun"] == _FRAMES_RERUN).any():
        raise InputError(
            f"{entry.catalog_name} is of rerun {_FRAMES_RERUN}, which DR7 lacks. Set `release: dr17`."
        )
    if unplaced := len(rows) - len(known):
        log.warning(
            "%d catalogue rows have no place in an SDSS field, so nothing is fetched for them", unplaced
        )
    return known.astype(dict.fromkeys(numbers, "int64"))


def _paths(fields: pd.DataFrame, templates: Iterable[str], band: str) -> list[list[str]]:
    """Return the files of each row's field, the image first."""
    numbers = fields[fields.columns.intersection(SDSS_FIELD)].to_dict("records")
    return [[template.format(band=band, **field) for template in templates] for field in numbers]


def _whole_fields(title: str, fields: pd.DataFrame, settings: SdssFetch, band: str) -> Batch:
    templates, sizes = (_DAS_PATHS, _DAS_BYTES) if settings.release == "dr7" else (_SAS_PATHS, _SAS_BYTES)
    groups = _paths(fields, templates, band)
    images = {path: paths[0] for paths in groups for path in paths}
    return Batch(
        title=title,
        into=settings.into,
        files={path: path for path in images},
        missing="missing.csv",
        together=images,
        typical={path: Size(size, size) for paths in groups for path, size in zip(paths, sizes, strict=True)},
    )


def _fields_showing(galaxies: pd.DataFrame) -> set[FieldNumbers]:
    """Return the galaxies' fields and those next to them in the scan, with which they share 128 rows."""
    own = galaxies[["run", "camcol", "field"]].to_numpy().tolist()
    return {(run, camcol, field + step) for run, camcol, field in own for step in (-1, 0, 1)}


def _require_clear_sky(study: Study, taken: set[FieldNumbers]) -> None:
    """A run cannot tell where a cutout lay in a field, so it cannot keep a patch of sky clear of it."""
    for entry in study.sky:
        for file in urls.find(entry.fields):
            if (named := named_field(file.url)) and named.field in taken:
                raise InputError(
                    f"The sky field {file.url} overlaps the field of an observed galaxy, so training images "
                    "could show a held-out galaxy. If an earlier sample left the `sky` fields, delete them "
                    "and fetch again."
                )


def _sky_fields(galaxies: pd.DataFrame, taken: set[FieldNumbers]) -> pd.DataFrame:
    """Return, in a random order, the second field after each galaxy's. It was observed 72 s later."""
    order = galaxies.sort_values("id", key=lambda ids: ids.map(lambda name: stable_hash(SKY, name)))
    own = order[["run", "camcol", "field"]]
    following = own.assign(field=own["field"] + 2).drop_duplicates()
    return following[~pd.MultiIndex.from_frame(following).isin(taken)]


def _cutouts(galaxies: pd.DataFrame, settings: SdssFetch, study: Study) -> Cutouts:
    if len(wrong := galaxies["id"][~galaxies["id"].str.fullmatch(r"\w[\w.+ -]{0,199}")]):
        raise InputError(f"The ID {wrong.iloc[0]!r} cannot name a cutout. Use letters, digits and `_.+-`.")
    galaxies = galaxies.drop_duplicates()
    if len(again := galaxies["id"][galaxies["id"].duplicated()]):
        raise InputError(f"Two `observed` entries give the ID {again.iloc[0]} to different galaxies.")
    names = [f"{CUTOUTS}/{name}.fits" for name in galaxies["id"]]
    frames, psfields = zip(*_paths(galaxies, _SAS_PATHS, study.survey.band), strict=True)
    file_bytes = 4 * cutout_px(study.survey.stamp_px) ** 2 + _PSF_AND_HEADER_BYTES
    files, sharing = dict(zip(names, frames, strict=True)), Counter(frames)
    return Cutouts(
        title="SDSS cutouts",
        into=settings.into,
        files=files,
        missing=f"{CUTOUTS}/missing.csv",
        typical={name: Size(_STARTS_BYTES / sharing[frame], file_bytes) for name, frame in files.items()},
        places=dict(zip(names, zip(galaxies["ra_deg"], galaxies["dec_deg"], strict=True), strict=True)),
        psfields=dict(zip(names, psfields, strict=True)),
        reader=study.reader(),
    )
