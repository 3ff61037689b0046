import io

import numpy as np
from astropy.io import fits

from llrcore.mock import toy_galaxy
from llrcore.seeds import generator
from llrcore.toy import universe


def test_toy_images_are_the_files_that_astropy_would_write():
    rng = generator(0, "toy night", 0)
    night, rng = toy_galaxy.random_night(rng), generator(0, "toy observed", 0)
    images = {
        "survey/night-0/psf.fits": night.psf(),
        "survey/night-0/cutouts/0.fits": night.observe(toy_galaxy.random_galaxy(rng), rng),
        "structure-100/galaxy-0.fits": toy_galaxy.render(
            toy_galaxy.random_galaxy(generator(0, "toy simulated", "structure-100", 0))
        ),
    }
    files = dict([*universe.night_files(0, 0, 1), *universe.simulation_files(0, "structure-100", 1)])
    assert {image.dtype for image in images.values()} == {np.dtype(name) for name in ("u2", "f4", "f8")}
    for name, image in images.items():
        fits.PrimaryHDU(image).writeto(expected := io.BytesIO())
        assert files[name] == expected.getvalue()
