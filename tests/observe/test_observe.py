from dataclasses import replace

import numpy as np
import pytest

from builders import SKY_RMS_NMGY, blob, conditions, moments, noisy
from llrcore.imaging.geometry import block_sum
from llrcore.imaging.sersic import Sersic
from llrcore.mock import toy_galaxy
from llrcore.observe import controls
from llrcore.observe.observer import add_noise, through_telescope
from llrcore.simulations.noise_free import Mock


def test_shot_noise_variance_is_counts_over_gain():
    counts, gain, counts_per_nmgy = 300, 4.7, 197
    galaxy, sky = np.full((400, 400), counts / counts_per_nmgy), np.full((400, 400), 7.0)
    seen = add_noise(galaxy, sky, electrons_per_nmgy=gain * counts_per_nmgy, rng=np.random.default_rng(0))
    seen = (seen - 7) * counts_per_nmgy
    assert seen.mean() == pytest.approx(counts, rel=1e-3)
    assert seen.var() == pytest.approx(counts / gain, rel=0.015)  # 4σ for 160,000 pixels


@pytest.mark.parametrize(
    ("scale_arcsec", "size"), [(0.396, 64), (0.396, 65), (0.41, 66), (0.198, 130), (0.6, 44), (0.108, 241)]
)
def test_the_pixel_response_is_applied_once_at_any_input_scale(scale_arcsec, size):
    """A Gaussian galaxy of 2.5 survey pixels, integrated over the mock's pixels as a simulation's is."""
    image = block_sum(blob(size * 5, 2.5 * 0.396 / scale_arcsec * 5), 5)
    mock, seeing = (
        Mock(image=image, pixel_scale_arcsec=scale_arcsec),
        conditions(psf=blob(51, 1.5), offset_px=(0.7, -0.2)),
    )
    once, twice = (
        through_telescope(mock, seeing, pixel_scale_arcsec=0.396, pixel_once=flag) for flag in (True, False)
    )
    assert once.sum() == pytest.approx(1, rel=1e-5)
    assert moments(once)[:2] == pytest.approx((0.7, -0.2), abs=1e-3)
    assert moments(once)[2] == pytest.approx(2.5**2 + 1.5**2, abs=0.01)
    assert moments(twice)[2] > 2.5**2 + 1.5**2 + 0.07  # a pixel adds 1/12


def test_mock_observation_matches_the_independent_toy_telescope():
    rng = np.random.default_rng(0)
    night, galaxy = toy_galaxy.random_night(rng), replace(toy_galaxy.random_galaxy(rng), mag=12)
    mock = Mock(image=toy_galaxy.render(galaxy), pixel_scale_arcsec=0.198)
    exposures = []
    for seed in range(40):
        x, y = np.random.default_rng(seed).uniform(0, 1, 2) - 0.5
        ours = through_telescope(
            mock, conditions(psf=night.psf(), offset_px=(x, y)), pixel_scale_arcsec=0.396, pixel_once=True
        )
        counts = night.observe(galaxy, np.random.default_rng(seed)) - 1000.0 - night.sky_counts
        exposures.append(counts - ours * 197)
    # The median removes stars. The noise that remains at the peak is about 0.1% of it.
    assert np.abs(np.median(exposures, axis=0)[40:56, 40:56]).max() < 0.01 * ours.max() * 197


@pytest.mark.parametrize(
    "change",
    [
        lambda image, rng: controls.widen_psf(image, conditions(), 1.5, rng),
        lambda image, rng: controls.shift(image, 0.5, rng),
        lambda image, rng: controls.dim(image, conditions(), 0.5, rng),
    ],
)
def test_controls_leave_the_noise_white_and_at_its_level(change):
    rng = np.random.default_rng(0)
    changed = change(noisy(np.zeros((300, 300)), rng), rng)
    assert changed.std() == pytest.approx(SKY_RMS_NMGY, rel=0.015)
    assert abs(np.corrcoef(changed[:, 1:].ravel(), changed[:, :-1].ravel())[0, 1]) < 0.015


def test_a_softened_core_keeps_its_noise_at_every_radius():
    rng, seen = np.random.default_rng(0), conditions()
    images = [noisy(np.zeros((33, 33)), rng) for _ in range(400)]
    cores = [
        controls.soften_core(one, controls.widen_psf(one, seen, 1.5, rng), seen, 1.5, rng) for one in images
    ]
    rings = np.hypot(*np.mgrid[-16:17, -16:17]) // 2
    noise = [np.std(np.array(cores)[:, rings == ring]) for ring in range(6)]
    assert noise == pytest.approx([SKY_RMS_NMGY] * 6, rel=0.04)  # a plain blend loses a quarter


def test_controls_make_the_change_that_they_name():
    rng, star = np.random.default_rng(0), blob(65, 1.5)
    quiet = conditions(psf=blob(51, 1.5), sky_rms_nmgy=1e-12, electrons_per_nmgy=1e20)
    assert moments(controls.widen_psf(star, quiet, 1.05, rng))[2] == pytest.approx(
        (1.05 * 1.5) ** 2, rel=1e-3
    )
    assert np.hypot(*moments(controls.shift(star, 0.5, rng))[:2]) == pytest.approx(0.5, abs=1e-3)
    assert controls.dim(star, quiet, 0.1, rng).sum() == pytest.approx(10**-0.04)
    particles = controls.particle_sampled(Sersic(flux_nmgy=300, re_px=8, n=1), (96, 96), rng)
    assert particles.sum() == pytest.approx(300, rel=0.1)
    assert particles[particles > 0].min() == pytest.approx(300 / controls.PARTICLES)


def test_toy_structure_moves_light_without_changing_the_total():
    rng = np.random.default_rng(1)
    galaxies = [toy_galaxy.random_galaxy(rng) for _ in range(12)]
    assert {galaxy.quiescent for galaxy in galaxies} == {True, False}
    for galaxy in galaxies:
        smooth, *others = (toy_galaxy.render(galaxy, structure=amount) for amount in (0, 0.25, 0.6, 1, 1.6))
        departures = [np.abs(image - smooth).sum() for image in others]
        assert departures == sorted(departures)
        assert min(image.min() for image in others) >= 0
        assert [image.sum() for image in others] == pytest.approx(
            [10 ** (9 - 0.4 * galaxy.mag)] * 4, rel=1e-4
        )
        np.testing.assert_array_equal(
            toy_galaxy.render(galaxy, core=0), smooth if galaxy.quiescent else others[2]
        )


@pytest.mark.parametrize("electrons", [0, 0.2, 1, 10, 1000])
def test_shot_noise_has_the_poisson_moments(electrons):
    galaxy, rng = np.full((1000, 1000), electrons / 4), np.random.default_rng(0)
    noise = 4 * add_noise(galaxy, np.zeros_like(galaxy), electrons_per_nmgy=4, rng=rng) - electrons
    # Four errors of each moment, for a million pixels.
    assert noise.mean() == pytest.approx(0, abs=0.004 * electrons**0.5)
    assert noise.var() == pytest.approx(electrons, rel=0.008)
    if electrons >= 10:
        assert (noise**3).mean() == pytest.approx(electrons, abs=0.018 * electrons**1.5)


def test_rounding_in_a_galaxy_does_not_change_its_noise():
    rng = np.random.default_rng(0)
    galaxy, sky = np.pad(rng.random((32, 32)), 16), np.zeros((64, 64))
    one, other = (
        add_noise(light, sky, electrons_per_nmgy=900, rng=np.random.default_rng(1))
        for light in (galaxy, galaxy + rng.normal(0, 1e-7, galaxy.shape))
    )
    np.testing.assert_allclose(one, other, atol=1e-4)
