"""Shards of prepared and of scored images: Parquet rows and TFRecord pixels, joined by ``key``."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import (
    AXIS_RATIO,
    BLOCKED_BY,
    ENTRY,
    FIELD,
    FLAGS,
    GALAXIES_CONFIRMED,
    LABEL,
    MAP_PIXEL,
    MEASURED,
    MORPHOLOGY,
    NOISE,
    PARAMETER,
    PSF_ERROR,
    PSF_SOURCE,
    REFERENCE,
    SEEING,
    SUITE,
)
from llrcore.errors import DamagedFileError, InputError
from llrcore.io.frames import stack
from llrcore.io.manifest import Folder, FolderWriter, read_stored
from llrcore.io.records import decode_records, encode_records, record_spans
from llrcore.io.schema import Schema
from llrcore.model.maps import Maps
from llrcore.observe.pixelise import Prepared
from llrcore.stats.registry import STATISTICS
from llrcore.stats.repeats import FINGERPRINT
from llrcore.surveys.records import Listed

REPEAT = "repeat"
"""The ``role`` of a second observation of a galaxy. A control's role is its name; a galaxy's own is blank."""

_NAMES = {"dataset": "str", "id": "str"}
_LIKELIHOODS = {"seed": "int64"} | dict.fromkeys(("llr", "logp_observed", "logp_sersic"), "float64")
_PREPARED = Schema("prepared", {"key": "str", **_NAMES, "galaxy_id": "str", "role": "str"}, open=True)
_SPANS = Schema("maps", {"key": "str", "start": "int64", "end": "int64"})
SCORES = Schema(
    "scores",
    {**_NAMES, "galaxy_id": "str", **_LIKELIHOODS}
    | dict.fromkeys((*MEASURED, "llr_outside", "llr_repeat", AXIS_RATIO, SEEING, NOISE), "float64")
    | {ENTRY: "Int64", FIELD: "str", FLAGS: "str", PSF_SOURCE: "str", PSF_ERROR: "float64"},
    open=True,
)
CONTROL_SCORES = Schema("control_scores", _NAMES | _LIKELIHOODS, open=True)
PROFILES = Schema("profiles", _NAMES | {"radius_arcsec": "float64", "llr_per_pixel": "float64"})


def record_key(dataset: str, image_id: str, role: str = "") -> str:
    return f"{dataset}/{role}/{image_id}"


def beside_scores(catalog: pd.DataFrame) -> pd.DataFrame:
    """Return a catalogue with ``catalog_`` before the name of each column that the scores have too."""
    ours = [
        BLOCKED_BY,
        GALAXIES_CONFIRMED,
        FINGERPRINT,
        *SCORES.columns,
        REFERENCE,
        MAP_PIXEL,
        LABEL,
        SUITE,
        *(name for name in catalog if name.startswith(PARAMETER)),
        *MORPHOLOGY,
        *(name for one in STATISTICS for name in one.columns),
    ]
    for name in catalog.columns.drop("id").intersection(ours):
        free = name
        while free in catalog:
            free = f"catalog_{free}"
        catalog = catalog.rename(columns={name: free})
    return catalog


def read_records(folder: Folder, name: str) -> dict[str, dict[str, Array]]:
    """Return a shard's arrays by key and name."""
    return decode_records(folder.read(f"{name}.tfrecord"))


def statistics_of(maps: Maps) -> dict[str, Array]:
    """Return the columns of every statistic that is measured on the maps of many images."""
    return {
        column: values
        for statistic in STATISTICS
        if statistic.measure
        for column, values in zip(statistic.columns, statistic.measure(maps).T, strict=True)
    }


@dataclass
class PreparedShard:
    """Prepared images. Those for training need no ``footprints``."""

    footprints: bool = True
    rows: list[dict[str, Any]] = field(default_factory=list)
    records: dict[str, dict[str, Array]] = field(default_factory=dict)

    def add(self, image: Prepared, dataset: str, galaxy: Listed, role: str = "") -> None:
        key = record_key(dataset, galaxy.id, role)
        names = zip(_PREPARED.columns, (key, dataset, galaxy.id, galaxy.galaxy_id, role), strict=True)
        self.rows.append({**dict(names), **image.measured})
        self.records[key] = {"pixels": image.pixels}
        if self.footprints:
            blank = np.zeros(image.pixels.shape[1:])
            self.records[key]["footprint"] = blank if image.footprint is None else image.footprint

    def table(self) -> pd.DataFrame:
        return _PREPARED.of(self.rows)

    def write(self, writer: FolderWriter, name: str) -> None:
        writer.write(f"{name}.tfrecord", encode_records(self.records.items()))
        writer.write_table(name, self.table())

    @classmethod
    def read(cls, folder: Folder, name: str) -> Self:
        return cls(rows=folder.read_table(name).to_dict("records"), records=read_records(folder, name))


@dataclass(frozen=True, kw_only=True)
class ScoredShard:
    """``maps`` is by `record_key`, and ``networks`` has the checksum of each network that scored them."""

    scores: pd.DataFrame
    control_scores: pd.DataFrame
    profiles: pd.DataFrame
    maps: Mapping[str, Maps]
    networks: Mapping[str, str]

    def write(self, writer: FolderWriter) -> None:
        SCORES.write(writer, self.scores)
        CONTROL_SCORES.write(writer, self.control_scores)
        PROFILES.write(writer, self.profiles)
        writer.write_json("networks", self.networks)
        data = encode_records((key, vars(one)) for key, one in self.maps.items())
        writer.write("maps.tfrecord", data)
        spans = zip(self.maps, record_spans(data), strict=True)
        _SPANS.write(writer, ({"key": key, "start": start, "end": end} for key, (start, end) in spans))


@dataclass(frozen=True)
class StoredScores:
    """Reads what `ScoredShard` has written into some folders."""

    folders: Sequence[Folder]

    def scores(self) -> pd.DataFrame:
        """Return their rows. A statistic that is newer than a shard is measured on its stored maps."""
        return _sorted(map(_with_statistics, self.folders), "seed")

    def control_scores(self) -> pd.DataFrame:
        return _sorted(map(CONTROL_SCORES.read, self.folders), "seed")

    def profiles(self) -> pd.DataFrame:
        return _sorted(map(PROFILES.read, self.folders), "radius_arcsec")

    def networks(self) -> list[dict[str, str]]:
        """Return, for each folder, the checksums of the networks that scored it."""
        return [folder.read_json("networks") for folder in self.folders]

    def maps(self, dataset: str) -> dict[str, Maps]:
        """Return all the maps of a dataset, by ID."""
        prefix = record_key(dataset, "")
        return {
            key.removeprefix(prefix): Maps(**arrays)
            for folder in self.folders
            for key, arrays in read_records(folder, "maps").items()
            if key.startswith(prefix)
        }

    @cached_property
    def _spans(self) -> pd.DataFrame:
        spans = (_SPANS.read(folder).assign(url=f"{folder.url}/maps.tfrecord") for folder in self.folders)
        return stack(spans).set_index("key")

    def some_maps(self, dataset: str, ids: Sequence[str]) -> Maps:
        """Download the maps of some galaxies, and no more of their shards."""
        found = []
        for span in self._spans.loc[[record_key(dataset, name) for name in ids]].itertuples():
            data = read_stored(span.url, start=span.start, end=span.end)
            try:
                found.append(decode_records(data)[span.Index])
            except (InputError, KeyError) as error:
                raise DamagedFileError(span.url) from error
        return _stacked(found)


def _stacked(records: Sequence[Mapping[str, Array]]) -> Maps:
    return Maps(*(np.stack([record[part.name] for record in records]) for part in fields(Maps)))


def _sorted(tables: Iterable[pd.DataFrame], last: str) -> pd.DataFrame:
    return stack(tables).sort_values(["dataset", "id", last], ignore_index=True)


def _with_statistics(folder: Folder) -> pd.DataFrame:
    scores = SCORES.read(folder)
    lacking = [name for one in STATISTICS if one.measure for name in one.columns if name not in scores]
    if scores.empty or not lacking:
        return scores
    records = read_records(folder, "maps")
    keys = map(record_key, scores["dataset"], scores["id"])
    measured = statistics_of(_stacked([records[key] for key in keys]))
    return scores.assign(**{name: measured[name] for name in lacking})
