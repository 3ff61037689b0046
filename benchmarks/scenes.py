"""Synthetic galaxies under SDSS-like conditions, so that no benchmark needs survey data."""

import numpy as np

from llrcore.imaging.convolution import moffat_psf
from llrcore.imaging.geometry import central
from llrcore.imaging.sersic import Sersic
from llrcore.mock import toy_galaxy

SHAPE = (128, 128)
PSF = central(moffat_psf(3.4), (51, 51))
SKY_RMS_NMGY = 0.028
ELECTRONS_PER_NMGY = toy_galaxy.GAIN * toy_galaxy.COUNTS_PER_NMGY


def random_profile(rng: np.random.Generator, n: float) -> Sersic:
    """Draw a profile of magnitude 15–17 with a given index."""
    return Sersic(
        flux_nmgy=10 ** rng.uniform(2.2, 3),
        re_px=rng.uniform(3, 15),
        n=float(n),
        axis_ratio=rng.uniform(0.3, 1),
        angle_rad=rng.uniform(0, np.pi),
        x_px=rng.uniform(-0.5, 0.5),
        y_px=rng.uniform(-0.5, 0.5),
    )
