"""Cutting the sky library, against the same work with Astropy's sigma clipping."""

from unittest.mock import patch

import numpy as np
from astropy.stats import sigma_clip

from benchmarks.result import Result
from benchmarks.scenes import ELECTRONS_PER_NMGY, PSF
from benchmarks.timing import cpu_ms_each
from llrcore.arrays import Array
from llrcore.imaging import background
from llrcore.mock import toy_galaxy as toy
from llrcore.observe.sky import cut_patches
from llrcore.surveys.observations import Observation
from llrcore.surveys.sdss import FIELD_SHAPE


def run(fields: int = 6) -> list[Result]:
    """Cut all patches of the same fields both ways, in turn."""
    rng, ours_ms, baseline_ms, worst = np.random.default_rng(0), 0.0, 0.0, 0.0
    for _ in range(fields):
        sky = toy.random_night(rng).field(FIELD_SHAPE, rng) / toy.COUNTS_PER_NMGY
        ms, (ours,) = cpu_ms_each(_noise_of_patches, [sky])
        ours_ms += ms / fields
        with patch.object(background, "_clipped", _with_astropy):
            ms, (theirs,) = cpu_ms_each(_noise_of_patches, [sky])
        baseline_ms += ms / fields
        worst = max(worst, np.abs(ours / theirs - 1).max())
    note = f"Mean processor time over {fields} toy fields of SDSS's size. The baseline clips with Astropy."
    work = "Sky patches of a field"
    return [
        Result(work=work, ours=ours_ms, baseline=baseline_ms, unit="ms", min_ratio=1.3, note=note),
        Result(work="Sky patches: worst noise against Astropy", ours=worst, unit="of itself", limit=1e-9),
    ]


def _noise_of_patches(sky: Array) -> Array:
    field = Observation(image=sky, electrons_per_nmgy=ELECTRONS_PER_NMGY)
    index, _ = cut_patches(field, PSF, source="toy", most=1000, rng=np.random.default_rng(0))
    return np.asarray(index["sky_rms_nmgy"])


def _with_astropy(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)].astype("float64")
    kept = sigma_clip(finite, 4, maxiters=10, cenfunc="mean", masked=False, copy=False)
    return float(kept.mean()), float(kept.std())
