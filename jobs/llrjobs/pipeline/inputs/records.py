"""From the rows of a selection to typed records, and how a plan stores those."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from llrcore.columns import OBSERVED, POSITION_ANGLE, PROFILE, SKY
from llrcore.simulations.sources import SimulatedGalaxy
from llrcore.surveys.records import Cutout, FieldGalaxy, ObservedGalaxy, SkyField
from llrjobs.study.settings import Study

Record = ObservedGalaxy | SimulatedGalaxy | SkyField
_KINDS = {kind.__name__: kind for kind in (Cutout, FieldGalaxy, SimulatedGalaxy, SkyField)}


def records_of(dataset: str, rows: pd.DataFrame, study: Study) -> list[Any]:
    """Return a `Record` for each row, of the kind that its dataset and entry call for."""

    def record(row: dict[str, Any]) -> Record:
        kind: type[Record] = SimulatedGalaxy
        if dataset == SKY:
            kind, row["galaxies"] = SkyField, json.loads(row["galaxies"])
        elif dataset == OBSERVED:
            entry = study.observed[row["entry"]]
            kind = FieldGalaxy if entry.fields else Cutout
            if entry.twins == "catalog":
                row["profile"] = {name: row[name] for name in (*PROFILE, POSITION_ANGLE)}
        return kind(**{name: row[name] for name in kind.__dataclass_fields__ if name in row})

    return list(map(record, rows.to_dict("records")))


def encoded(records: Sequence[Record]) -> bytes:
    return json.dumps([[type(record).__name__, vars(record)] for record in records]).encode()


def decoded(data: bytes) -> list[Any]:
    return [_KINDS[kind](**values) for kind, values in json.loads(data)]
