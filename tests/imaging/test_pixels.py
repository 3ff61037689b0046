import numpy as np
import pytest

from builders import blob, moments
from llrcore.errors import UnusableImageError
from llrcore.imaging.convolution import effective_fwhm_px, moffat_psf
from llrcore.imaging.fingerprint import fingerprint
from llrcore.imaging.geometry import block_sum, central, turned
from llrcore.imaging.pixels import PixelTransform, cutout_px
from llrcore.imaging.resampling import rebin, resample

DEFAULT, PAPER = PixelTransform(5.0), PixelTransform(5.0, rotations=10)


def test_the_default_recipe_averages_then_stretches_and_caps():
    image = np.zeros((141, 141))
    image[70, 70], image[38, 38], image[37, 37] = 1000, 8, 1000
    expected = np.zeros((1, 32, 32))
    expected[0, 16, 16], expected[0, 0, 0] = 1, np.arcsinh(2 / 5)
    np.testing.assert_allclose(DEFAULT.views(DEFAULT.crop(image), np.zeros(1)), expected, rtol=1e-6)


def test_the_papers_recipe_gives_ten_rotated_views():
    image = np.zeros((128, 128))
    image[54:74, 70:90] = 3
    assert len(set(PAPER.angles(np.random.default_rng(0)))) == 10
    straight, quarter = PAPER.views(image, np.array([0, 90]))
    assert straight[16, 24] == pytest.approx(np.arcsinh(3 / 5), rel=1e-3)
    np.testing.assert_allclose(quarter, np.rot90(straight), atol=1e-5)


@pytest.mark.parametrize(("recipe", "size"), [(DEFAULT, 64), (PAPER, 92)])
def test_small_images_and_missing_pixels_in_view_are_unusable(recipe, size):
    assert recipe.crop(np.ones((size, 300))).shape == (size, 128)
    with pytest.raises(UnusableImageError, match=f"needs {size}"):
        recipe.crop(np.ones((size - 1, 300)))
    image = np.ones((128, 128))
    image[0, 0] = np.nan
    recipe.crop(image)
    image[40, 40] = np.nan
    with pytest.raises(UnusableImageError, match="missing"):
        recipe.crop(image)


@pytest.mark.parametrize("change_grid", [rebin, resample])
def test_a_change_of_grid_keeps_flux_and_position(change_grid):
    rng = np.random.default_rng(0)
    for _ in range(30):
        size, ratio = int(rng.integers(150, 200)), rng.uniform(0.4, 4)
        changed = change_grid(np.roll(blob(size, sigma=10), 7, axis=1), ratio)
        x, y, variance = moments(changed)
        centre = (len(changed) - 1) / 2 - len(changed) // 2
        assert changed.sum() == pytest.approx(1, rel=1e-12)
        assert (x, y) == pytest.approx(
            (centre + 7 / ratio, centre), abs=0.2 if change_grid is rebin else 1e-3
        )
        assert change_grid is rebin or variance == pytest.approx((10 / ratio) ** 2, rel=1e-3)


def test_rebinning_by_a_whole_factor_sums_blocks():
    image = np.random.default_rng(0).random((20, 32))
    np.testing.assert_allclose(rebin(image, 1.0), image)
    np.testing.assert_allclose(rebin(image, 2.0), block_sum(image, 2))


@pytest.mark.parametrize("width", [3.0, 4.5, 6.0])
def test_an_assumed_psf_has_the_effective_width_asked_for(width):
    assert effective_fwhm_px(moffat_psf(width)) == pytest.approx(width, rel=0.01)


def test_a_fingerprint_survives_recutting_but_tells_exposures_apart():
    rng = np.random.default_rng(0)
    first, second = (rng.poisson(blob(141) * 1e5 + 150).astype(float) for _ in range(2))
    recut = turned(central(np.roll(first, (2, -3), (0, 1)), (100, 100)), 5) * 0.005 + 32768
    assert fingerprint(recut) == fingerprint(first) != fingerprint(second)


@pytest.mark.parametrize("stamp_px", [32, 96, 128])
@pytest.mark.parametrize("rotations", [0, 10])
def test_any_stamp_size_gives_32_pixels_that_cover_it(rotations, stamp_px):
    recipe = PixelTransform(1e3, stamp_px, rotations)
    size = cutout_px(stamp_px)
    ramp = np.broadcast_to(np.arange(size) - (size - 1) / 2, (size, size))
    (view,) = np.sinh(recipe.views(ramp, np.zeros(1))) * 1e3
    # Averaging ends half a block inside the edge, and interpolation half a pixel.
    edge = (stamp_px - (1 if rotations else stamp_px / 32)) / 2
    np.testing.assert_allclose(view, np.tile(np.linspace(-edge, edge, 32), (32, 1)), atol=0.05)
