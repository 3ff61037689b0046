"""What a report needs of a reference's ``provenance.json``."""

from typing import Any

from pydantic import BaseModel, ValidationError

from llrcore.errors import InputError
from llrcore.io.manifest import Folder
from llrcore.model.spec import NetworkSpec, Recipe, TrainingSchedule


class _Survey(BaseModel):
    name: str
    band: str
    pixel_scale_arcsec: float


class _Counts(BaseModel):
    train: int
    validation: int
    sky_fields: int


class _Provenance(BaseModel):
    id: str
    name: str
    recipe: Recipe
    survey: _Survey
    network: NetworkSpec
    schedule: TrainingSchedule
    training_seeds: list[int]
    counts: _Counts
    inputs: dict[str, Any]


def read_provenance(reference: Folder) -> dict[str, Any]:
    """Return all of a reference's provenance, or raise `InputError` if it lacks what a report quotes."""
    try:
        quoted = _Provenance.model_validate_json(reference.read("provenance.json"), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        problem = " ".join([*map(str, first["loc"]), first["msg"].lower()])
        raise InputError(f"{reference.url}/provenance.json is not a reference's: {problem}.") from None
    provenance: dict[str, Any] = reference.read_json("provenance")
    return provenance | quoted.model_dump(include={"network", "schedule"})  # with their defaults
