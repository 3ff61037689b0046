"""Raw and matched differences from the observed galaxies along stellar mass and along radius."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from llrcore.columns import CENTRAL, MASS, SFR
from llrcore.stats.assessment import assess
from llrcore.stats.datasets import FEWEST_IN_CELL, Datasets, LeftOutError
from llrcore.stats.matching import Matching, match_samples, unmatched
from llrcore.stats.registry import LLR
from llrcore.stats.sample import Sample
from llrcore.stats.statistic import Statistic
from llrcore.stats.subsets import PAPER_SUBSETS

SMALLEST_MASS_BIN = 0.005
"""As a share of the set; the errors of sparser bins would set the scale of the axis."""

_MASS_EDGE = 9.5  # the usual lower limit of a sample, which should not fall inside a bin


def mass_trend(data: Datasets) -> pd.DataFrame:
    """Return Δ⟨LLR⟩ in bins of stellar mass, by star formation and, where known, by environment."""
    names = data.having(MASS, SFR)
    step = 0.25 if len(data.observed.rows) >= 2000 else 0.5
    places = ("", "central_", "satellite_") if data.observed.has(CENTRAL) else ("",)
    rows = []
    for subset in (place + kind for place in places for kind in ("star_forming", "quiescent")):
        baselines = _mass_bins(data.observed.select(PAPER_SUBSETS[subset]), step)
        for name in names:
            for index, other in _mass_bins(data.samples[name].select(PAPER_SUBSETS[subset]), step).items():
                if baseline := baselines.get(index):
                    mass = round(_MASS_EDGE + (index + 0.5) * step, 3)
                    row = {"dataset": name, "subset": subset, MASS: mass, "bin_width_dex": step}
                    (shifts,) = _shifts(LLR, match_samples(baseline, other), "delta_llr")
                    rows.append(row | {"n_observed": baseline.n, "n": other.n} | shifts)
    if not rows:
        raise LeftOutError(
            f"No mass bin holds {FEWEST_IN_CELL} observed galaxies and as many of another set."
        )
    return pd.DataFrame(rows)


def radial_profiles(data: Datasets, profiles: pd.DataFrame) -> pd.DataFrame:
    """Return the difference in each ring's mean LLR per pixel, from the images that have every ring.

    ``profiles`` has the columns ``dataset``, ``id``, ``radius_arcsec`` and ``llr_per_pixel``.
    """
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


def _mass_bins(sample: Sample, step: float) -> dict[float, Sample]:
    bins = sample.split(np.floor((sample.column(MASS) - _MASS_EDGE) / step + 1e-9))
    fewest = max(FEWEST_IN_CELL, SMALLEST_MASS_BIN * sum(one.n for one in bins.values()))
    return {float(index): one for index, one in bins.items() if one.n >= fewest}
