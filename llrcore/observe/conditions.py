"""How an observed galaxy was seen: what its twin keeps, and what simulated galaxies borrow."""

from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
import pandas as pd

from llrcore.arrays import Array, Shape
from llrcore.imaging.correlation import WHITE, Correlation
from llrcore.io.schema import Schema
from llrcore.surveys.psf import PSF_PX

_CORRELATION = ("correlation_x", "correlation_y", "correlation_error", "ringing")
CORRELATION_COLUMNS = dict.fromkeys(_CORRELATION, "float64")
CONDITIONS = Schema(
    "conditions",
    {"id": "str", "psf": "object"}
    | dict.fromkeys(("sky_rms_nmgy", "electrons_per_nmgy", "x_px", "y_px"), "float64")
    | {"size_px": "int64", "missing_px": "object"}
    | CORRELATION_COLUMNS,
)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """``offset_px`` is the galaxy's centre, as (x, y), from the pixel with index ``size // 2``.

    ``correlation`` is that of the noise, or None under a recipe that does not measure it. ``missing_px`` has
    the ``(n, 2)`` y and x, from that same pixel, of those that were filled.
    """

    psf: Array
    sky_rms_nmgy: float
    electrons_per_nmgy: float
    offset_px: tuple[float, float]
    shape: Shape
    field: str | None = None
    correlation: Correlation | None = None
    missing_px: Array | None = None

    @property
    def smoothing(self) -> Correlation:
        """What resampling has done to all of the image's noise, including the galaxy's own."""
        return (self.correlation or WHITE).or_white()

    def variance(self, light: Array, of_sky: float = 1, of_light: float = 1) -> Array:
        """Return the variance, before any resampling, of the sky and some light, or of shares of each."""
        sky = (self.sky_rms_nmgy * self.smoothing.gain) ** 2
        return np.asarray(of_sky * sky + of_light * (np.maximum(light, 0) / self.electrons_per_nmgy))

    def noise(self, variance: Array, rng: np.random.Generator) -> Array:
        """Draw noise of such a variance, and resample it as the image was."""
        return self.smoothing.given_to(rng.normal(size=variance.shape) * np.sqrt(variance))


def correlation_cells(correlation: Correlation | None) -> dict[str, float]:
    """Return the `CORRELATION_COLUMNS` of a stored row."""
    return dict(
        zip(_CORRELATION, astuple(correlation) if correlation else [np.nan] * len(_CORRELATION), strict=True)
    )


def correlation_in(row: Any) -> Correlation | None:
    """Invert `correlation_cells`."""
    cells = [float(getattr(row, name)) for name in _CORRELATION]
    return Correlation(*cells) if np.isfinite(cells).all() else None


def conditions_row(image_id: str, conditions: Conditions) -> dict[str, Any]:
    """Return a galaxy's row of `CONDITIONS`."""
    return {
        "id": image_id,
        "psf": conditions.psf.ravel(),
        "sky_rms_nmgy": conditions.sky_rms_nmgy,
        "electrons_per_nmgy": conditions.electrons_per_nmgy,
        **dict(zip(("x_px", "y_px"), conditions.offset_px, strict=True)),
        "size_px": min(conditions.shape),
        "missing_px": np.ravel([] if conditions.missing_px is None else conditions.missing_px).astype(
            "int16"
        ),
        **correlation_cells(conditions.correlation),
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
            correlation=correlation_in(row),
            missing_px=np.reshape(row.missing_px, (-1, 2)) if np.size(row.missing_px) > 1 else None,
        )
        for row in table.itertuples()
    ]
