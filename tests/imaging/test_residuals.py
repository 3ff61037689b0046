import numpy as np
import pytest

from llrcore.imaging.geometry import block_sum
from llrcore.imaging.residuals import RESIDUALS, residual_sizes

Y, X = np.mgrid[-32:32, -32:32]
MODEL = 100 * np.exp(-(X**2 + Y**2) / 200)
CLEAR = np.zeros(MODEL.shape, bool)


def sizes(image, *, model=MODEL, variance=1e-6, mask=CLEAR, binning=2):
    return np.array(
        list(residual_sizes(image, model, np.full(image.shape, variance), mask, binning).values())
    )


def rippled(contrast, wavelength_px=12):
    return MODEL * (1 + contrast * np.sin(2 * np.pi * X / wavelength_px))


def test_twice_the_contrast_adds_ln_2_and_brightness_adds_nothing():
    assert sizes(rippled(0.2)) - sizes(rippled(0.1)) == pytest.approx([np.log(2)] * 3)
    assert sizes(9 * rippled(0.1), model=9 * MODEL, variance=81e-6) == pytest.approx(sizes(rippled(0.1)))


@pytest.mark.parametrize(("wavelength_px", "scale"), [(4, "fine"), (10, "medium"), (24, "coarse")])
def test_a_ripple_shows_on_its_own_scale(wavelength_px, scale):
    assert RESIDUALS[np.argmax(sizes(rippled(0.1, wavelength_px), variance=1))] == f"residual_{scale}"


def test_noise_alone_gives_the_mean_size_of_a_standard_gaussian():
    flat, rng = np.full(MODEL.shape, 1e-3), np.random.default_rng(0)
    found = [sizes(flat + rng.normal(0, 2, flat.shape), model=flat, variance=4) for _ in range(40)]
    assert np.exp(found).mean(axis=0) == pytest.approx([np.sqrt(2 / np.pi)] * 3, rel=0.04)


def test_a_masked_neighbour_changes_nothing():
    mask = np.hypot(X - 10, Y) < 4
    assert sizes(rippled(0.1) + 1e4 * mask, mask=mask) == pytest.approx(sizes(rippled(0.1), mask=mask))
    assert np.isnan(sizes(MODEL, mask=~CLEAR)).all()


def test_scales_are_in_the_networks_pixels():
    image, model = (block_sum(plane, 2) for plane in (rippled(0.1, 24), MODEL))
    coarse = sizes(image, model=model, variance=4, mask=CLEAR[::2, ::2], binning=1)
    assert coarse[1:] == pytest.approx(sizes(rippled(0.1, 24), variance=1)[1:], abs=0.05)
