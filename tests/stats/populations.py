"""Score tables of known truth, with heavy-tailed LLRs that grow steeply with brightness."""

import numpy as np
import pandas as pd

MEAN_STRUCTURE = 150.0
"""The true mean LLR of a population with ``structure=1``; its scatter is about 170."""

_MAG_SLOPE, _SIZE_SLOPE, _INDEX_SLOPE, _SPREAD = -0.8, 0.6, -0.5, 0.5
_MAG_SD, _SIZE_SD, _INDEX_SD, _SIZE_PER_MAG = 0.8, 0.18, 0.25, -0.12
_LOG_VARIANCE = (
    ((_MAG_SLOPE + _SIZE_SLOPE * _SIZE_PER_MAG) * _MAG_SD) ** 2
    + (_SIZE_SLOPE * _SIZE_SD) ** 2
    + (_INDEX_SLOPE * _INDEX_SD) ** 2
    + _SPREAD**2
)


def population(rng, dataset, n, *, structure=1.0, offset=0.0, fainter=0.0, cancelling=0.0):
    """Draw galaxies whose LLR is a log-normal times ``structure``, plus ``offset`` and Student-t noise.

    Half of them lose ``cancelling`` nats and the others gain as much.
    """
    mag = rng.normal(0, _MAG_SD, n)
    size = _SIZE_PER_MAG * mag + rng.normal(0, _SIZE_SD, n)
    mag += fainter
    index = rng.normal(0, _INDEX_SD, n)
    log_llr = _MAG_SLOPE * mag + _SIZE_SLOPE * size + _INDEX_SLOPE * index + rng.normal(0, _SPREAD, n)
    signal = MEAN_STRUCTURE * np.exp(log_llr - _LOG_VARIANCE / 2)
    return pd.DataFrame(
        {
            "dataset": dataset,
            "id": np.arange(n).astype(str),
            "llr": structure * signal
            + offset
            + cancelling * (-1) ** np.arange(n)
            + 25 * rng.standard_t(3, n),
            "mag": 16.5 + mag,
            "re_arcsec": 3 * 10**size,
            "sersic_n": 2 * 10**index,
        }
    )


def twins_of(rng, observed):
    """Return twins with their parents' columns and a mean LLR of zero."""
    return observed.assign(dataset="twins", llr=20 * rng.standard_t(5, len(observed)))


def scores(rng, n, **simulations):
    """Return observed galaxies, twins, and one simulation for each set of :func:`population` options."""
    observed = population(rng, "observed", n)
    others = [population(rng, name, **{"n": n, **options}) for name, options in simulations.items()]
    return pd.concat([observed, twins_of(rng, observed), *others], ignore_index=True)


def with_catalogue(rng, table):
    """Add masses, SFRs and environments that are unrelated to the LLR."""
    mass = rng.uniform(9.5, 11.2, len(table))
    return table.assign(
        log_mstar_msun=mass,
        sfr_msun_yr=10 ** (mass + rng.normal(-10.8, 0.8, len(table))),
        is_central=rng.integers(2, size=len(table)),
    )
