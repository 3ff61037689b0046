"""How an observed galaxy was seen: what its twin keeps, and what simulated galaxies borrow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from llrcore.arrays import Array, Shape
from llrcore.io.schema import Schema
from llrcore.surveys.psf import PSF_PX

CONDITIONS = Schema(
    "conditions",
    {"id": "str", "psf": "object"}
    | dict.fromkeys(("sky_rms_nmgy", "electrons_per_nmgy", "x_px", "y_px"), "float64")
    | {"size_px": "int64"},
)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """``offset_px`` is the galaxy's centre, as (x, y), from the pixel with index ``size // 2``."""

    psf: Array
    sky_rms_nmgy: float
    electrons_per_nmgy: float
    offset_px: tuple[float, float]
    shape: Shape
    field: str | None = None


def conditions_row(image_id: str, conditions: Conditions) -> dict[str, Any]:
    """Return a galaxy's row of `CONDITIONS`."""
    return {
        "id": image_id,
        "psf": conditions.psf.ravel(),
        "sky_rms_nmgy": conditions.sky_rms_nmgy,
        "electrons_per_nmgy": conditions.electrons_per_nmgy,
        **dict(zip(("x_px", "y_px"), conditions.offset_px, strict=True)),
        "size_px": min(conditions.shape),
    }


def conditions_from(table: pd.DataFrame) -> list[Conditions]:
    """Return the conditions in such rows, for simulated galaxies to borrow.

    All get the largest stamp among them. Small cutouts are usually cut to fit small galaxies, and a large
    galaxy that borrowed one would have its sky measured on itself.
    """
    size = int(table["size_px"].max())
    return [
        Conditions(
            psf=np.reshape(row.psf, (PSF_PX, PSF_PX)),
            sky_rms_nmgy=row.sky_rms_nmgy,
            electrons_per_nmgy=row.electrons_per_nmgy,
            offset_px=(row.x_px, row.y_px),
            shape=(size, size),
        )
        for row in table.itertuples()
    ]
