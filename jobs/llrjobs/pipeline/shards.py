"""A shard of prepared images: Parquet rows and TFRecord pixels under one name, joined by ``key``."""

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.io.records import decode_records, encode_records
from llrcore.observe.prepare import Sample

REPEAT = "repeat"
"""The ``role`` of a second observation of a galaxy. A control's role is its name; a galaxy's own is blank."""

_COLUMNS = ["key", "dataset", "id", "galaxy_id", "role"]


def record_key(dataset: str, image_id: str, role: str = "") -> str:
    return f"{dataset}/{role}/{image_id}"


class ShardWriter:
    """Collects samples, and stores them as one shard. Training needs no ``footprints``."""

    def __init__(self, *, footprints: bool = True) -> None:
        self._footprints = footprints
        self._rows: list[dict[str, str | float]] = []
        self._records: list[tuple[str, dict[str, Array]]] = []

    def add(self, sample: Sample, *, dataset: str, image_id: str, galaxy_id: str, role: str = "") -> None:
        key = record_key(dataset, image_id, role)
        arrays = {"pixels": sample.pixels}
        if self._footprints:
            blank = np.zeros(sample.pixels.shape[1:])
            arrays["footprint"] = blank if sample.footprint is None else sample.footprint
        self._rows.append(
            {**dict(zip(_COLUMNS, (key, dataset, image_id, galaxy_id, role), strict=True)), **sample.measured}
        )
        self._records.append((key, arrays))

    def write(self, writer: FolderWriter, name: str) -> None:
        writer.write(f"{name}.tfrecord", encode_records(self._records))
        writer.write_table(
            name, pd.DataFrame(self._rows) if self._rows else pd.DataFrame(columns=_COLUMNS, dtype="str")
        )


def read_records(folder: Folder, name: str) -> dict[str, dict[str, Array]]:
    """Return a shard's arrays by key and name."""
    return decode_records(folder.read(f"{name}.tfrecord"))
