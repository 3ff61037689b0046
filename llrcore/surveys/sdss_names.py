"""How SDSS names a field, in objIDs, files and folders, and where its psField and tsField lie."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

from llrcore.columns import SDSS_FIELD
from llrcore.io import urls

FieldNumbers = tuple[int, int, int]
"""An SDSS field's run, camera column and number."""

_FIELD_NAMES = (
    re.compile(r"fpC-(?P<run>\d{6})-(?P<band>[ugriz])(?P<camcol>\d)-(?P<field>\d{4})\.fit"),
    re.compile(r"frame-(?P<band>[ugriz])-(?P<run>\d{6})-(?P<camcol>\d)-(?P<field>\d{4})\.fit"),
)
_COMPANION_NAME = re.compile(r"([pt])sField-(\d{6})-(\d)-(?:\d+-)?(\d{4})\.fits?(\.gz|\.bz2)?$")
_DAS_FOLDER = re.compile(r"(?P<root>.*?/(?:(?P<rerun>\d+)/)?)corr/(?P<camcol>\d)")
_SAS_FOLDER = re.compile(r"(?P<root>.*)/photoObj/frames/(?P<rerun>\d+)/(?P<run>\d+)/(?P<camcol>\d)")

_BITS = {"run": (32, 16), "rerun": (48, 11), "camcol": (29, 3), "field": (16, 12)}
"""Each number's lowest bit in an objID, and its count of bits."""

_OBJID = r"5[0-9]{17}|1[0-9]{18}"
"""Sky version 1, up to DR7, or 2."""


class NamedField(NamedTuple):
    """What the location of an fpC or frame file says of it."""

    field: FieldNumbers
    band: str
    rerun: int | None


class Companions(NamedTuple):
    """The URLs of a field's PSF model and final calibration, or blanks. ``version`` changes when they do."""

    psfield: str = ""
    tsfield: str = ""
    version: str = ""


def sdss_fields(rows: pd.DataFrame) -> pd.DataFrame:
    """Return ``run``, ``rerun``, ``camcol`` and ``field`` for each row, with NaN where they are unknown.

    They are the catalogue's own columns, or else those that an ``id`` holds if it is a photometric objID.
    """
    numbers = rows["id"][rows["id"].str.fullmatch(_OBJID)].astype("int64")
    decoded = pd.DataFrame({name: numbers // 2**low % 2**bits for name, (low, bits) in _BITS.items()})
    decoded = decoded[decoded["camcol"].between(1, 6) & (decoded["run"] > 0)]
    return rows.reindex(columns=list(SDSS_FIELD)).astype("float64").fillna(decoded)


def named_field(url: str) -> NamedField | None:
    """Describe a file that has SDSS's name for a field, or return None."""
    name, folder = urls.name(url), urls.parent(url)
    if not (found := _FIELD_NAMES[0].match(name) or _FIELD_NAMES[1].match(name)):
        return None
    tree = _SAS_FOLDER.fullmatch(folder) or _DAS_FOLDER.fullmatch(folder)
    return NamedField(
        (int(found["run"]), int(found["camcol"]), int(found["field"])),
        found["band"],
        int(tree["rerun"]) if tree and tree["rerun"] else None,
    )


def find_companions(fields: Mapping[str, FieldNumbers]) -> dict[str, Companions]:
    """Find the companions of fields, by URL: beside each, or else where the DAS or SAS tree keeps them."""
    folders = {folder: _companion_folders(folder) for folder in set(map(urls.parent, fields))}
    found = {}
    for pattern in _covering(place for places in folders.values() for place in places):
        for file in urls.find(f"{pattern}/[pt]sField-*"):
            if named := _COMPANION_NAME.match(urls.name(file.url)):
                found[named[1], urls.parent(file.url), tuple(map(int, named.group(2, 3, 4)))] = file

    def companions(url: str) -> Companions:
        places = folders[urls.parent(url)]
        psfield, tsfield = (
            next(filter(None, (found.get((kind, folder, fields[url])) for folder in places)), None)
            for kind in "pt"
        )
        return Companions(
            psfield.url if psfield else "", tsfield.url if tsfield else "", repr((psfield, tsfield))
        )

    return {url: companions(url) for url in fields}


def _companion_folders(folder: str) -> list[str]:
    if das := _DAS_FOLDER.fullmatch(folder):
        return [folder, *(f"{das['root']}{kind}/{das['camcol']}" for kind in ("objcs", "calibChunks"))]
    if sas := _SAS_FOLDER.fullmatch(folder):
        return [folder, sas.expand(r"\g<root>/photo/redux/\g<rerun>/\g<run>/objcs/\g<camcol>")]
    return [folder]


def _covering(folders: Iterable[str]) -> list[str]:
    """Return a glob pattern for the folders of each depth, with ``*`` where they differ."""
    by_depth = defaultdict(list)
    for folder in folders:
        by_depth[folder.count("/")].append(folder.split("/"))
    return [
        "/".join(glob.escape(parts[0]) if len(set(parts)) == 1 else "*" for parts in zip(*paths, strict=True))
        for paths in by_depth.values()
    ]
