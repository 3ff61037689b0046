"""Raw and matched differences from the observed galaxies along stellar mass and along radius."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import CENTRAL, MASS, OBSERVED, SFR
from llrcore.stats.assessment import assess
from llrcore.stats.cells import cell_deltas
from llrcore.stats.datasets import FEWEST_IN_CELL, Datasets, LeftOutError
from llrcore.stats.matching import Matching, match_samples, unmatched
from llrcore.stats.sample import Sample
from llrcore.stats.statistic import Statistic
from llrcore.stats.subsets import PAPER_SUBSETS

SMALLEST_MASS_BIN = 0.005
"""As a share of the set; the errors of sparser bins would set the scale of the axis."""


def mass_trend(data: Datasets) -> pd.DataFrame:
    """Return Δ⟨LLR⟩ in bins of stellar mass, by star formation and, where known, by environment."""
    names = data.having(MASS, SFR)
    step = 0.25 if len(data.observed.rows) >= 2000 else 0.5
    places = ("", "central_", "satellite_") if data.observed.has(CENTRAL) else ("",)
    parts = []
    for subset in (place + kind for place in places for kind in ("star_forming", "quiescent")):
        observed = data.observed.select(PAPER_SUBSETS[subset])
        for name in names:
            other = data.samples[name].select(PAPER_SUBSETS[subset])
            deltas = cell_deltas(observed, other, _mass_bin(observed, step), _mass_bin(other, step))
            common = np.minimum(deltas["n_observed"] / max(observed.n, 1), deltas["n"] / max(other.n, 1))
            mass = (deltas.pop("cell") + 0.5) * step
            columns = {"dataset": name, "subset": subset, MASS: mass, "bin_width_dex": step} | deltas
            if (kept := common >= SMALLEST_MASS_BIN).any():
                parts.append(pd.DataFrame(columns)[kept])
    if not parts:
        raise LeftOutError(
            f"No mass bin holds {FEWEST_IN_CELL} observed galaxies and as many of another set."
        )
    return pd.concat(parts, ignore_index=True)


def radial_profiles(data: Datasets, profiles: pd.DataFrame) -> pd.DataFrame:
    """Return the difference in each ring's mean LLR per pixel, from the images that have every ring.

    ``profiles`` has the columns ``dataset``, ``id``, ``radius_arcsec`` and ``llr_per_pixel``.
    """
    profiles = profiles[profiles["dataset"].isin([OBSERVED, *data.others])]
    rings = profiles.astype({"dataset": "str", "id": "str"}).pivot(
        index=["dataset", "id"], columns="radius_arcsec", values="llr_per_pixel"
    )
    radii = {f"llr_per_pixel_at_{radius}_arcsec": radius for radius in rings.columns}

    def with_rings(sample: Sample) -> Sample:
        values = rings.reindex(pd.MultiIndex.from_frame(sample.rows[["dataset", "id"]])).to_numpy(float)
        return replace(sample, rows=sample.rows.assign(**dict(zip(radii, values.T, strict=True))))

    observed, rows = with_rings(data.observed), []
    baselines = observed.by_star_formation()
    for whole in (with_rings(data.samples[name]) for name in data.having()):
        profile = Statistic("radial_profile", tuple(radii)).only(observed.has).only(whole.has)
        for subset, other in whole.by_star_formation().items():
            if subset not in baselines:
                continue
            matching = match_samples(baselines[subset].having(profile.columns), other.having(profile.columns))
            coverage = {"n": matching.other.n, "observed_uncovered": matching.observed_uncovered}
            shifts = _shifts(profile, matching, "delta_llr_per_pixel")
            for ring, shift in zip(profile.columns, shifts, strict=True):
                row = {"dataset": whole.name, "subset": subset, "radius_arcsec": radii[ring]}
                rows.append(row | coverage | shift)
    if all(np.isnan(row["delta_llr_per_pixel_matched"]) for row in rows):
        raise LeftOutError(
            "No set has enough galaxies that match observed ones in magnitude, size and index."
        )
    return pd.DataFrame(rows)


def _shifts(statistic: Statistic, matching: Matching, name: str) -> Iterator[dict[str, float]]:
    """Yield each column's raw and matched difference, with errors from the galaxies alone."""
    equal_weights = unmatched(*matching.sides)
    for raw, matched in zip(assess(statistic, equal_weights), assess(statistic, matching), strict=True):
        yield raw.as_columns(f"{name}_raw") | matched.as_columns(f"{name}_matched")


def _mass_bin(sample: Sample, step: float) -> Array:
    """Bins start from zero, so the usual lower limit of 9.5 is an edge."""
    return np.nan_to_num(np.floor(sample.column(MASS) / step + 1e-9), nan=-1).astype(int)
