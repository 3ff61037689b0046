"""Make the built-in fit to stellar populations again: ``python -m benchmarks.population_fit TABLE.hdf5``.

The table is IllustrisTNG's ``stellar_photometrics.hdf5``. This prints ``COEFFICIENTS`` of
`llrcore.simulations.rendering.bc03`.
"""

import sys

import numpy as np

from llrcore.arrays import Array
from llrcore.simulations.rendering import bc03
from llrcore.simulations.rendering.populations import read_populations


def fit(url: str, band: str) -> Array:
    """Return the least-squares coefficients, with equal weight in log age and in log metallicity."""
    log_age = np.linspace(bc03.LOG_AGE_GYR[0], bc03.LOG_AGE_GYR[-1], 1041)
    ages, metallicities = np.meshgrid(10**log_age, 10**bc03.LOG_METALLICITY, indexing="ij")
    magnitudes = read_populations(url, band).magnitudes(ages, metallicities)
    hats = np.array([np.interp(log_age, bc03.LOG_AGE_GYR, knot) for knot in np.eye(len(bc03.LOG_AGE_GYR))])
    return np.asarray(np.linalg.pinv(hats.T) @ magnitudes @ np.linalg.pinv(bc03.POWERS).T)


def main(url: str) -> None:
    print("COEFFICIENTS = {")
    for band in bc03.COEFFICIENTS:
        rows = "".join(f"        {tuple(row)},\n" for row in fit(url, band).round(3).tolist())
        print(f'    "{band}": (\n{rows}    ),')
    print("}")


if __name__ == "__main__":
    main(*sys.argv[1:])
