"""The files of the SDSS fields in which a study's observed galaxies lie."""

from collections.abc import Sequence

from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.columns import SDSS_FIELD
from llrcore.errors import InputError
from llrcore.surveys.sdss_names import sdss_fields
from llrjobs.fetch.batch import Batch
from llrjobs.study.fetch import SdssFetch
from llrjobs.telemetry.logs import log

ROOTS = {"dr7": "http://das.sdss.org/imaging", "dr14": "https://data.sdss.org/sas/dr14/eboss"}

_PATHS = {
    "dr7": (
        "{run}/{rerun}/corr/{camcol}/fpC-{run:06d}-{band}{camcol}-{field:04d}.fit.gz",
        "{run}/{rerun}/objcs/{camcol}/psField-{run:06d}-{camcol}-{field:04d}.fit",
        "{run}/{rerun}/calibChunks/{camcol}/tsField-{run:06d}-{camcol}-{rerun}-{field:04d}.fit",
    ),
    "dr14": (
        "photoObj/frames/301/{run}/{camcol}/frame-{band}-{run:06d}-{camcol}-{field:04d}.fits.bz2",
        "photo/redux/301/{run}/objcs/{camcol}/psField-{run:06d}-{camcol}-{field:04d}.fit",
    ),
}
_FRAMES_RERUN = 301


def field_files(settings: SdssFetch, entries: Sequence[Catalogued], band: str) -> Batch:
    """Return the files of the catalogues' fields, and warn of rows that name no field."""
    if band not in tuple("ugriz"):
        raise InputError(f"`fetch.sdss` needs one of the bands u, g, r, i and z, but the survey's is {band}.")
    if not entries:
        raise InputError("`fetch.sdss` needs an `observed` entry with `fields` and a `catalog`.")
    needed = [name for name in SDSS_FIELD if name != "rerun" or settings.release == "dr7"]
    paths, unplaced = set(), 0
    for entry in entries:
        fields = sdss_fields(load_catalog(entry).rows)[needed]
        known = fields.dropna().astype("int64")
        if known.empty:
            raise InputError(
                f"{entry.catalog_name} names no SDSS field. It needs the columns {', '.join(needed)}, or "
                "objIDs as its `id`: name them under `columns`."
            )
        if "rerun" in known and (known["rerun"] == _FRAMES_RERUN).any():
            raise InputError(
                f"{entry.catalog_name} is of rerun {_FRAMES_RERUN}, which DR7 lacks. Set `release: dr14`."
            )
        unplaced += len(fields) - len(known)
        paths |= {
            path.format(band=band, **field)
            for field in known.drop_duplicates().to_dict("records")
            for path in _PATHS[settings.release]
        }
    if unplaced:
        log.warning("%d catalogue rows name no SDSS field, so nothing is fetched for them", unplaced)
    files = {path: path for path in paths}
    return Batch(title="SDSS fields", into=settings.into, files=files, missing="missing.csv")
