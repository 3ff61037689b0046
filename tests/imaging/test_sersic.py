import numpy as np
import pytest

from builders import PSF, moments
from llrcore.imaging.sersic import Renderer, Sersic
from llrcore.observe.twins import draw_twin, draw_with_galsim


def profile(**changes):
    usual = {
        "flux_nmgy": 100,
        "re_px": 8,
        "n": 1,
        "axis_ratio": 0.6,
        "angle_rad": 0.7,
        "x_px": 0.3,
        "y_px": -0.45,
    }
    return Sersic(**usual | changes)


@pytest.mark.parametrize(
    ("n", "re_px", "axis_ratio"),
    [(0.3, 5, 0.5), (0.5, 1, 0.5), (1, 10, 0.6), (1, 4, 0.1), (2.5, 15, 0.3), (4, 3, 0.7), (6.2, 5, 0.6)],
)
@pytest.mark.parametrize("shape", [(128, 128), (71, 90)])
def test_direct_rendering_matches_galsim(n, re_px, axis_ratio, shape):
    galaxy = profile(n=n, re_px=re_px, axis_ratio=axis_ratio)
    ours, theirs = Renderer(PSF, shape).draw(galaxy), draw_with_galsim(galaxy, PSF, shape)
    # Applying the pixel response twice, or missing the centre by a tenth of a pixel, gives 2% or more.
    assert np.abs(ours - theirs).max() < 0.01 * theirs.max()
    assert ours.sum() == pytest.approx(theirs.sum(), rel=3e-3)


@pytest.mark.parametrize("n", [0.5, 1, 4, 6.2, 7, 8])
def test_half_the_flux_lies_within_the_half_light_radius(n):
    image = Renderer(np.ones((1, 1)), (128, 128)).draw(profile(n=n, re_px=40, angle_rad=0, x_px=0, y_px=0))
    y, x = np.indices(image.shape) - 64
    assert image[np.hypot(x, y / 0.6) < 40].sum() == pytest.approx(50, rel=4e-3)


def test_a_twin_beyond_galsims_range_is_drawn_and_not_clipped():
    peaks = [draw_twin(profile(n=n, re_px=10), PSF, (96, 96)).max() for n in (6.2, 8)]
    assert peaks[1] > 1.1 * peaks[0]


def test_a_huge_twin_keeps_only_the_flux_that_falls_on_its_stamp():
    image = draw_twin(profile(n=6.2, re_px=150), PSF, (128, 128))
    assert 25 < image.sum() < 50


@pytest.mark.parametrize("n", [1, 4])
def test_a_twin_keeps_its_sub_pixel_centre_and_angle(n):
    image = draw_twin(profile(n=n, re_px=2, angle_rad=np.pi / 4, axis_ratio=0.3), PSF, (96, 96))
    assert moments(image)[:2] == pytest.approx((0.3, -0.45), abs=0.01)
    assert image[48 + 4, 48 + 4] > 2 * image[48 - 5, 48 + 5]


def test_derivatives_match_finite_differences():
    renderer, vector = Renderer(PSF, (64, 64)), profile(n=3).vector()
    for step, derivative in zip(np.eye(7) * 0.01, renderer.derivatives(vector), strict=True):
        above, below = (renderer.draw(Sersic.from_vector(vector + sign * step)) for sign in (1, -1))
        assert np.abs((above - below) / 0.02 - derivative).max() < 0.02 * np.abs(derivative).max()
