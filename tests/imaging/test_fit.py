import numpy as np
import pandas as pd
import pytest

from builders import ELECTRONS_PER_NMGY, PSF, SKY_RMS_NMGY, noisy, read_observation
from llrcore.errors import UnusableImageError
from llrcore.imaging.background import noise_rms, subtract_sky
from llrcore.imaging.fit import fit_sersic
from llrcore.imaging.pixels import PixelTransform
from llrcore.imaging.sersic import Renderer, Sersic
from llrcore.observe.twins import draw_with_galsim
from llrcore.surveys.psf import read_psf
from llrcore.surveys.settings import DeclaredObservation, Survey
from llrcore.surveys.units import magnitude

SHAPE = (128, 128)


def fitted(image, psf=PSF):
    return fit_sersic(subtract_sky(image), psf, electrons_per_nmgy=ELECTRONS_PER_NMGY).profile


def star(flux_nmgy, x, y):
    return Renderer(PSF, SHAPE).draw(Sersic(flux_nmgy=flux_nmgy, re_px=0.3, n=0.5, x_px=x, y_px=y))


def test_injected_profiles_are_recovered():
    rng, errors = np.random.default_rng(0), []
    for _ in range(24):
        truth = Sersic(
            flux_nmgy=1000,
            re_px=rng.uniform(3, 12),
            n=rng.choice([0.5, 1, 2, 4]),
            axis_ratio=rng.uniform(0.2, 0.8),
            angle_rad=rng.uniform(-1.4, 1.4),
            x_px=rng.uniform(-3, 3),
            y_px=rng.uniform(-3, 3),
        )
        errors.append(fitted(noisy(draw_with_galsim(truth, PSF, SHAPE), rng) + 6).vector() - truth.vector())
    # ln flux, ln radius, ln n, two shear terms, and x and y in pixels; noise alone gives about 1% at n = 4.
    assert np.abs(errors).max() < 0.06
    assert np.abs(np.mean(errors, axis=0)).max() < 0.01


def test_an_index_beyond_galsims_range_is_recovered():
    truth = Sersic(flux_nmgy=3000, re_px=8, n=7.5, axis_ratio=0.7)
    assert fitted(noisy(Renderer(PSF, SHAPE).draw(truth), np.random.default_rng(1))).n == pytest.approx(
        7.5, rel=0.05
    )


def test_a_brighter_neighbour_and_missing_pixels_are_masked():
    truth = Sersic(flux_nmgy=200, re_px=6, n=1, axis_ratio=0.5)
    image = noisy(Renderer(PSF, SHAPE).draw(truth) + star(400, 20, 12), np.random.default_rng(2))
    image[:20] = np.nan
    found = fitted(image)
    assert (found.flux_nmgy, found.re_px, found.n) == pytest.approx((200, 6, 1), rel=0.05)


def test_clumps_stay_part_of_their_galaxy():
    rng = np.random.default_rng(3)
    disc = Renderer(PSF, SHAPE).draw(Sersic(flux_nmgy=400, re_px=16, n=0.5))
    clumps = sum(star(6, *place) for place in [(1, 1), (9, 0), (-8, 5), (0, -10), (4, 11), (-7, -7)])
    stamp = subtract_sky(noisy(disc + clumps, rng))
    assert not stamp.mask[48:80, 48:80].any()


@pytest.mark.parametrize(("flux_nmgy", "reason"), [(1e-6, "no galaxy"), (500, "from the image's centre")])
def test_an_absent_or_displaced_galaxy_is_unusable(flux_nmgy, reason):
    image = Renderer(PSF, SHAPE).draw(Sersic(flux_nmgy=flux_nmgy, re_px=8, n=1, x_px=14))
    with pytest.raises(UnusableImageError, match=reason):
        fitted(noisy(image, np.random.default_rng(4)))


@pytest.mark.parametrize("rms", [4.3, 5.0, 5.6, 6.4])
def test_noise_is_measured_on_whole_counts_and_slopes(rms):
    image = np.random.default_rng(5).normal(1150, rms, (300, 300)) + np.linspace(0, 60, 300)
    assert noise_rms(image.round()) == pytest.approx(np.hypot(rms, 12**-0.5), rel=0.01)


def test_the_sky_level_is_found_beside_a_star_on_the_border():
    stamp = subtract_sky(noisy(star(300, 56, 10), np.random.default_rng(6)) + 5)
    assert abs(stamp.image[32:96, 32:96].mean()) < 0.05 * SKY_RMS_NMGY
    assert stamp.sky_rms_nmgy == pytest.approx(SKY_RMS_NMGY, rel=0.03)


def test_fits_agree_with_galfit(data):
    folder, differences = data / "cutouts/pymorph", []
    for row in pd.read_csv(folder / "result.csv").itertuples():
        name = row.Name_1.split("_")[1]
        declared = DeclaredObservation(zero_point_mag=row.magzp_18, psf=f"{folder}/{{id}}_r_psf.fits")
        image = read_observation(f"{folder}/{name}_r_stamp.fits", declared, Survey()).image
        found = fitted(PixelTransform(5).crop(image), read_psf(declared, Survey(), name))
        differences.append(
            (magnitude(found.flux_nmgy) - row.Ie_23, found.re_px / row.re_pix_27 - 1, found.n / row.n_31 - 1)
        )
    assert len(differences) == 10
    assert (np.median(np.abs(differences), axis=0) < (0.05, 0.1, 0.2)).all()
