"""Drawing twins, against GalSim with a fresh index each time."""

import numpy as np

from benchmarks.result import Result
from benchmarks.scenes import PSF, SHAPE, random_profile
from benchmarks.timing import cpu_ms_each
from llrcore.observe.twins import draw_twin, draw_with_galsim


def run(galaxies: int = 40) -> list[Result]:
    """Draw the same profiles both ways, with indices spread evenly over 0.5–6.2."""
    rng = np.random.default_rng(0)
    indices = 0.5 + 5.7 * (np.arange(galaxies + 1) + rng.random(galaxies + 1)) / (galaxies + 1)
    first, *profiles = (random_profile(rng, n) for n in rng.permutation(indices))
    for draw in (draw_twin, draw_with_galsim):
        draw(first, PSF, SHAPE)

    # Ours first: where it calls GalSim itself, it then pays for the index's table and the baseline does not.
    ours_ms, ours = cpu_ms_each(lambda profile: draw_twin(profile, PSF, SHAPE), profiles)
    baseline_ms, theirs = cpu_ms_each(lambda profile: draw_with_galsim(profile, PSF, SHAPE), profiles)
    worst = max(np.abs(a - b).max() / b.max() for a, b in zip(ours, theirs, strict=True))
    note = (
        f"Mean processor time over {galaxies} stamps of {SHAPE[0]} px, with radii of 3–15 px and axis ratios "
        "of 0.3–1. The baseline is GalSim with a fresh index each time."
    )
    work = "Twin, n uniform in 0.5–6.2"
    return [
        Result(work=work, ours=ours_ms, baseline=baseline_ms, unit="ms", min_ratio=10, note=note),
        Result(work="Twin: worst pixel against GalSim", ours=100 * worst, unit="% of the peak", limit=1.5),
    ]
