"""PSFs from stars, in scenes of known content and in real fields."""

import numpy as np
import pytest
from scipy import signal

from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.imaging.geometry import block_sum
from llrcore.imaging.star_psf import draw_psf, psf_of_stars
from llrcore.imaging.stars import OFFSETS, RADII_PX, Sources, find_sources
from llrcore.io.fits.files import open_fits
from llrcore.surveys.field_stars import star_fwhm_arcsec, tile_at
from llrcore.surveys.observations import survey_image
from llrcore.surveys.settings import DeclaredObservation, Survey

FINE = (np.arange(3 * len(OFFSETS)) - 3 * len(OFFSETS) // 2) / 3


def star(alpha_px, x=0.0, y=0.0):
    """A Moffat profile with β = 3.5, 10% longer in y, and integrated over its pixels."""
    image = block_sum((1 + np.add.outer(((FINE - y) / 1.1) ** 2, (FINE - x) ** 2) / alpha_px**2) ** -3.5, 3)
    return image / image.sum()


def galaxy(alpha_px, rng):
    turned = (OFFSETS + 1j * OFFSETS[:, None]) * np.exp(1j * rng.uniform(0, np.pi))
    scale_px = alpha_px * rng.uniform(0.15, 0.8)
    disc = np.exp(-np.hypot(turned.real, turned.imag / rng.uniform(0.3, 1)) / scale_px)
    return signal.fftconvolve(disc / disc.sum(), star(alpha_px), "same")


def scene(rng, alpha_px=3.0, *, stars=40, galaxies=0, rays=0, saturated=0, size=700):
    """Sources at random places, on a sloping sky with a noise of 1."""
    image = rng.normal(100, 1, (size, size)) + np.linspace(0, 2, size)
    faintest = 50 * alpha_px
    sources = [star(alpha_px, *rng.uniform(-0.5, 0.5, 2)) for _ in range(stars)]
    sources += [galaxy(alpha_px, rng) for _ in range(galaxies)]
    sources = [one * faintest * 10 ** rng.uniform(0, 1.5) for one in sources]
    sources += [np.minimum(star(alpha_px) * 10 ** rng.uniform(5, 5.7), 3000) for _ in range(saturated)]
    sources += [np.exp(-((RADII_PX / rng.uniform(0.3, 0.7)) ** 2)) * 300 for _ in range(rays)]
    for source in sources:
        y, x = rng.integers(size - len(source), size=2)
        image[y : y + len(source), x : x + len(source)] += source
    return image


@pytest.mark.parametrize(
    ("alpha_px", "others"),
    [
        (1.8, {}),
        (7.0, {"size": 1100}),
        (3.0, {"galaxies": 300, "size": 1400}),
        (3.0, {"rays": 100}),
        (3.0, {"saturated": 40, "size": 1100}),
    ],
)
def test_stars_give_the_width_wings_and_shape_whatever_else_is_there(alpha_px, others):
    stars = psf_of_stars(find_sources(scene(np.random.default_rng(0), alpha_px, **others)))
    found, true = draw_psf(stars.shape), star(alpha_px)
    assert effective_fwhm_px(found) == pytest.approx(effective_fwhm_px(true), rel=0.02)
    wings = 2 * alpha_px < RADII_PX
    assert found[wings].sum() == pytest.approx(true[wings].sum(), abs=0.015)
    assert np.abs(found - true).max() < 0.04 * true.max()
    assert stars.uncertainty < 0.05


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("content", [{"stars": 0, "galaxies": 80}, {"stars": 0, "rays": 50}, {"stars": 5}])
def test_no_psf_comes_from_galaxies_cosmic_rays_or_a_few_stars(seed, content):
    assert psf_of_stars(find_sources(scene(np.random.default_rng(seed), **content))) is None


@pytest.mark.parametrize("image", [np.zeros((64, 64)), np.full((64, 64), np.nan), np.eye(3), np.ones((1, 9))])
def test_an_image_without_sky_has_no_sources(image):
    assert len(find_sources(image)) == 0


def test_a_mixture_of_seeings_shows_as_uncertainty():
    rng = np.random.default_rng(0)
    alphas = 3 * np.exp(np.linspace(-0.2, 0.2, 20))
    parts = [find_sources(scene(rng, alpha, stars=5, galaxies=3, size=300)) for alpha in alphas]
    stars, widths = psf_of_stars(Sources.joined(parts)), np.log([effective_fwhm_px(star(a)) for a in alphas])
    assert stars.uncertainty == pytest.approx(widths.std(), abs=0.04)
    assert np.log(stars.fwhm_px) == pytest.approx(widths.mean(), abs=0.05)


def test_the_subject_of_a_cutout_is_never_a_star():
    image = np.random.default_rng(0).normal(size=(51, 51)) + 2000 * star(3.0)
    assert (len(find_sources(image)), len(find_sources(image, but_middle=True))) == (1, 0)


def test_a_mosaic_is_measured_near_each_galaxy():
    assert tile_at((1489, 2048), 2000, 10) == ((0, 1489), (0, 2048))
    assert tile_at((2000, 10_000), 9000, 10) == ((0, 2000), (7500, 10_000))


@pytest.mark.parametrize(
    "name", ["frame-r-000094-1-0012.fits.bz2", "fpC-005754-r3-0280.fit.gz", "fpC-001356-r2-0031.fits.bz2"]
)
def test_stars_agree_with_the_psfields_of_real_fields(data, name):
    url = str(data / "fields/complete" / name)
    image = survey_image(open_fits(url, field=True), url, DeclaredObservation(), Survey(zero_point_mag=28.24))
    middle_arcsec = effective_fwhm_px(image.psfield.at(row=744, column=1024)) * 0.396
    assert star_fwhm_arcsec(image) == pytest.approx(middle_arcsec, rel=0.03)
