"""The Sérsic fit, against Imfit at equal accuracy, on profiles of known truth."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.best_settings import Trial, fastest_within, trials_table
from benchmarks.imfit import Imfit
from benchmarks.result import Result
from benchmarks.scenes import ELECTRONS_PER_NMGY, PSF, SHAPE, SKY_RMS_NMGY, random_profile
from benchmarks.timing import cpu_ms_each
from llrcore.imaging.background import Stamp, subtract_sky
from llrcore.imaging.fit import _first_guess, fit_sersic
from llrcore.imaging.sersic import Sersic
from llrcore.observe.observer import add_noise
from llrcore.observe.twins import draw_with_galsim

_EQUAL_ACCURACY = 1.25
"""Median errors up to this many times ours count as equal."""
_SIZES_PX = ((48, 17), (56, 19), (64, 19), (128, 23))
"""Of the stamp and the PSF. Imfit's FFTs have a side of stamp + 3 PSF − 1, and these have small factors."""
_SETTINGS = [Imfit(*sizes, ftol) for sizes in _SIZES_PX for ftol in (3e-3, 1e-3)]


def run(galaxies: int = 24) -> list[Result]:
    """Fit the same noisy images both ways. GalSim draws them, so they share no code with either fitter."""
    rng = np.random.default_rng(0)
    truths = [random_profile(rng, n) for n in np.linspace(0.5, 6, galaxies)]
    stamps = [_stamp(truth, rng) for truth in truths]
    starts = [_first_guess(stamp, PSF) for stamp in stamps]
    true = np.array([(truth.re_px, truth.n) for truth in truths])

    def measure(fit: Callable[[Stamp, Sersic], tuple[float, float]]) -> tuple[float, list[float]]:
        fit(stamps[0], starts[0])
        ms, found = cpu_ms_each(lambda given: fit(*given), zip(stamps, starts, strict=True))
        return ms, (100 * np.median(np.abs(found / true - 1), axis=0)).tolist()

    ours_ms, errors = measure(lambda stamp, _: _ours(stamp))
    trials = [
        Trial(imfit, *measure(partial(imfit.fit, psf=PSF, electrons_per_nmgy=ELECTRONS_PER_NMGY)))
        for imfit in _SETTINGS
    ]
    best = fastest_within(trials, [_EQUAL_ACCURACY * error for error in errors])
    note = (
        f"Mean processor time on one thread over {galaxies} stamps of {SHAPE[0]} px, with n from 0.5 to 6. "
        "Both get the stamp without its sky, the mask and the PSF; Imfit also gets our first guess. The "
        f"baseline is the fastest of these with median errors at most {_EQUAL_ACCURACY} times ours: "
        f"{best.settings}.\n\n{trials_table(trials, 'Error in radius', 'Error in index')}"
    )
    least = 1 / _EQUAL_ACCURACY
    return [
        Result(work="Sérsic fit", ours=ours_ms, baseline=best.ms, unit="ms", min_ratio=5, note=note),
        *(
            Result(work=f"Sérsic fit: median error in {name}", ours=a, baseline=b, unit="%", min_ratio=least)
            for name, a, b in zip(("radius", "index"), errors, best.errors, strict=True)
        ),
    ]


def _stamp(truth: Sersic, rng: np.random.Generator) -> Stamp:
    light, sky = draw_with_galsim(truth, PSF, SHAPE), rng.normal(0, SKY_RMS_NMGY, SHAPE)
    return subtract_sky(add_noise(light, sky, electrons_per_nmgy=ELECTRONS_PER_NMGY, rng=rng))


def _ours(stamp: Stamp) -> tuple[float, float]:
    profile = fit_sersic(stamp, PSF, electrons_per_nmgy=ELECTRONS_PER_NMGY).profile
    return profile.re_px, profile.n
