"""The Sérsic fit, against statmorph's whole measurement, on profiles of known truth."""

import warnings

import numpy as np
import statmorph

from benchmarks.result import Result
from benchmarks.scenes import ELECTRONS_PER_NMGY, PSF, SHAPE, SKY_RMS_NMGY, random_profile
from benchmarks.timing import cpu_ms_each
from llrcore.arrays import Array
from llrcore.imaging.background import Stamp, subtract_sky
from llrcore.imaging.fit import fit_sersic
from llrcore.observe.observer import add_noise
from llrcore.observe.twins import draw_with_galsim


def run(galaxies: int = 24) -> list[Result]:
    """Fit the same noisy images both ways. GalSim draws them, so they share no code with either fitter."""
    rng = np.random.default_rng(0)
    truths = [random_profile(rng, n) for n in np.linspace(0.5, 6, galaxies)]
    images = [
        add_noise(
            draw_with_galsim(truth, PSF, SHAPE),
            rng.normal(0, SKY_RMS_NMGY, SHAPE),
            electrons_per_nmgy=ELECTRONS_PER_NMGY,
            rng=rng,
        )
        for truth in truths
    ]
    stamps = [subtract_sky(image) for image in images]
    _ours(images[0])
    _statmorph(stamps[0])

    ours_ms, ours = cpu_ms_each(_ours, images)
    baseline_ms, theirs = cpu_ms_each(_statmorph, stamps)
    true = np.array([(truth.re_px, truth.n) for truth in truths])
    errors, baseline_errors = (100 * np.median(np.abs(found / true - 1), axis=0) for found in (ours, theirs))
    note = (
        f"Mean processor time over {galaxies} stamps of {SHAPE[0]} px, with n from 0.5 to 6. Ours includes "
        "measuring the sky and finding the sources; statmorph is handed those, and the PSF."
    )
    return [
        Result(work="Sérsic fit", ours=ours_ms, baseline=baseline_ms, unit="ms", min_ratio=15, note=note),
        *(
            Result(work=f"Sérsic fit: median error in {name}", ours=a, baseline=b, unit="%", min_ratio=1)
            for name, a, b in zip(("radius", "index"), errors, baseline_errors, strict=True)
        ),
    ]


def _ours(image: Array) -> tuple[float, float]:
    profile = fit_sersic(subtract_sky(image), PSF, electrons_per_nmgy=ELECTRONS_PER_NMGY).profile
    return profile.re_px, profile.n


def _statmorph(stamp: Stamp) -> tuple[float, float]:
    with warnings.catch_warnings(action="ignore"):
        source = statmorph.SourceMorphology(
            stamp.image.astype("float64"),
            stamp.galaxy.astype(int),
            1,
            mask=stamp.mask,
            weightmap=np.sqrt(stamp.sky_rms_nmgy**2 + stamp.image.clip(0) / ELECTRONS_PER_NMGY),
            psf=PSF,
        )
    return source.sersic_rhalf, source.sersic_n
