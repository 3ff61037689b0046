"""The shortcuts that large images need give what the whole image gives."""

import numpy as np
import pytest
from astropy.io import fits
from scipy import ndimage

from llrcore.checks.measuring import _half_light_radius_px, _semi_major_radius_px
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import noise_on_a_level
from llrcore.io.fits.files import open_fits
from llrcore.observe.framing import _with_smooth_edges


def radii(shape):
    y, x = (np.arange(size) - (size - 1) / 2 for size in shape)
    return np.hypot(y[:, None], x)


@pytest.mark.parametrize("shape", [(1400, 1400), (1301, 1500)])
@pytest.mark.parametrize("sigma_px", [20, 109, 150])
def test_a_gaussians_half_light_radius_is_found_at_any_size(shape, sigma_px):
    image = np.exp(-((radii(shape) / sigma_px) ** 2) / 2)
    assert _half_light_radius_px(image) == pytest.approx(sigma_px * np.sqrt(2 * np.log(2)), abs=0.1)


def test_the_noise_on_a_level_is_found_in_a_large_image_and_not_in_a_smooth_one():
    shape = (2048, 2048)
    galaxy = 1 + np.exp(-radii(shape) / 300)
    assert noise_on_a_level(galaxy) == 0
    noisy = galaxy + np.random.default_rng(0).normal(0, 0.1, shape)
    assert noise_on_a_level(noisy) == pytest.approx(0.1, rel=0.015)


@pytest.mark.parametrize("sigma_px", [0.4, 3, 40])
def test_smoothed_edges_are_those_of_the_smoothed_image(sigma_px):
    image = np.random.default_rng(0).random((31, 50))
    expected = ndimage.gaussian_filter(image, sigma_px)
    expected[1:-1, 1:-1] = image[1:-1, 1:-1]
    np.testing.assert_allclose(_with_smooth_edges(image, sigma_px), expected, rtol=1e-13)


def test_a_large_file_is_read_whole_without_its_last_padding_and_refused_when_cut_short(tmp_path):
    image, path = np.random.default_rng(0).random((1500, 1501)), tmp_path / "large.fits"
    fits.HDUList([fits.PrimaryHDU(image), fits.ImageHDU(image[:3])]).writeto(path)
    stored, padding = path.read_bytes(), -image[:3].nbytes % 2880
    for content in (stored, stored[:-padding], stored + b"stray"):
        path.write_bytes(content)
        for hdu, expected in zip(open_fits(str(path)), (image, image[:3]), strict=True):
            np.testing.assert_array_equal(hdu.data, expected)
    path.write_bytes(stored[: -padding - 1])
    with pytest.raises(UnusableImageError, match="cut short"):
        open_fits(str(path))


@pytest.mark.parametrize("ratio", [1, 0.6, 0.3])
@pytest.mark.parametrize("re_px", [6, 40])
def test_a_flattened_disc_is_given_its_semi_major_radius(ratio, re_px):
    y, x = np.mgrid[-300:301, -300:301]
    radius = np.hypot(0.8 * x + 0.6 * y, (0.8 * y - 0.6 * x) / ratio)
    assert _semi_major_radius_px(np.exp(-1.678 * radius / re_px)) == pytest.approx(re_px, rel=0.1)
