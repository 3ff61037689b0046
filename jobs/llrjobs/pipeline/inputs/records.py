"""From the rows of a selection to typed records, and how a plan stores those."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import pandas as pd

from llrcore.columns import POSITION_ANGLE, PROFILE
from llrcore.simulations.sources import SimulatedGalaxy
from llrcore.surveys.records import Cutout, FieldGalaxy, ObservedGalaxy, SkyField
from llrjobs.study.settings import Study

Record = ObservedGalaxy | SimulatedGalaxy | SkyField
_Record = TypeVar("_Record", bound=Record)
_KINDS = {kind.__name__: kind for kind in (Cutout, FieldGalaxy, SimulatedGalaxy, SkyField)}


def observed_galaxies(rows: pd.DataFrame, study: Study) -> list[ObservedGalaxy]:
    def galaxy(row: dict[str, Any]) -> ObservedGalaxy:
        entry = study.observed[row["entry"]]
        profile = (
            {name: row[name] for name in (*PROFILE, POSITION_ANGLE)} if entry.twins == "catalog" else None
        )
        return _made(FieldGalaxy if entry.fields else Cutout, row | {"profile": profile})

    return list(map(galaxy, rows.to_dict("records")))


def simulated_galaxies(rows: pd.DataFrame) -> list[SimulatedGalaxy]:
    return [_made(SimulatedGalaxy, row) for row in rows.to_dict("records")]


def sky_fields(rows: pd.DataFrame) -> list[SkyField]:
    return [
        _made(SkyField, row | {"galaxies": json.loads(row["galaxies"])}) for row in rows.to_dict("records")
    ]


def encoded(records: Sequence[Record]) -> bytes:
    return json.dumps([[type(record).__name__, vars(record)] for record in records]).encode()


def decoded(data: bytes) -> list[Any]:
    return [_KINDS[kind](**values) for kind, values in json.loads(data)]


def _made(kind: type[_Record], row: dict[str, Any]) -> _Record:
    return kind(**{name: row[name] for name in kind.__dataclass_fields__ if name in row})
