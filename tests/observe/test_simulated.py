import numpy as np
import pytest

from builders import PSF, blob, conditions, noisy, read_mock, stages, write_fits
from llrcore.errors import UnusableImageError
from llrcore.observe.admission import Admission
from llrcore.observe.prepare import prepare_simulated
from llrcore.simulations.already_observed import ObservedMock
from llrcore.surveys.settings import DeclaredMock, Survey

WITHOUT_SKY = stages(sky=None)
GALAXY = blob(96) * 300


def test_an_image_that_is_already_observed_gets_nothing_added():
    image = noisy(GALAXY, np.random.default_rng(0))
    seen = ObservedMock(image=image + 0.7, psf=PSF, electrons_per_nmgy=None)
    own, again = prepare_simulated("a", seen, [conditions()], *WITHOUT_SKY, repeat=True)
    binned = image[16:80, 16:80].reshape(32, 2, 32, 2).mean(axis=(1, 3))
    # Only the measured sky level is taken off, and that is good to about 0.0005 nMgy.
    np.testing.assert_allclose(np.sinh(own.pixels[0]) * 5, binned, atol=0.002)
    np.testing.assert_array_equal(np.sort(again.pixels, axis=None), np.sort(own.pixels, axis=None))


@pytest.mark.parametrize("noise_nmgy", [0.01, 0.1])
def test_one_whose_noise_is_not_the_surveys_is_rejected(noise_nmgy):
    image = GALAXY + np.random.default_rng(0).normal(0, noise_nmgy, GALAXY.shape)
    with pytest.raises(UnusableImageError, match="noise"):
        prepare_simulated(
            "a", ObservedMock(image=image, psf=PSF, electrons_per_nmgy=900), [conditions()], *WITHOUT_SKY
        )


def test_a_deep_surveys_sky_is_not_added_twice(tmp_path):
    url = write_fits(tmp_path / "a.fits", (noisy(GALAXY, np.random.default_rng(0)) + 0.7) / 100)
    mock = read_mock(url, DeclaredMock(unit="nmgy", pixel_scale_arcsec=0.396), "r")
    with pytest.raises(UnusableImageError, match="already holds sky"):
        Admission([conditions(sky_rms_nmgy=3e-4)], Survey(), rotated=False)(mock)
