"""Known answers for the flocculent toy universe."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

from benchmarks.validation.flocculent import FINE_ARCSEC, NIGHTS, night_files, random_galaxy, render, survey
from llrcore.seeds import generator

GALAXIES = [random_galaxy(generator(0, "test", number)) for number in range(16)]
NIGHT = survey.Night(fwhm_arcsec=1.3, wing_fraction=0.25, axis_ratio=0.9, angle_rad=0.5, sky_nmgy=0.6)


def moments(image):
    """Return the centroid, as (x, y) from the image's centre, and the covariance, in pixels."""
    points = np.indices(image.shape)[::-1].reshape(2, -1) - (len(image) - 1) / 2
    weights = np.maximum(image.ravel().astype(float), 0)
    return np.average(points, axis=1, weights=weights), np.cov(points, aweights=weights, bias=True)


@pytest.mark.parametrize("structure", [0, 0.5, 1, np.float64(3)])
def test_the_total_light_follows_the_magnitude_at_any_structure(structure):
    for galaxy in GALAXIES:
        image = render(galaxy, structure=structure)
        assert image.dtype == np.float32
        assert image.min() >= 0
        assert 22.5 - 2.5 * np.log10(image.sum()) == pytest.approx(galaxy.mag, abs=1e-5)


def test_the_seed_fixes_the_features():
    for galaxy in GALAXIES:
        assert np.array_equal(render(galaxy), render(galaxy))
        assert not np.array_equal(render(galaxy), render(replace(galaxy, features_seed=1)))


def test_departures_from_the_body_grow_with_structure():
    for galaxy in GALAXIES:
        body = render(galaxy, structure=0)
        departures = [np.abs(render(galaxy, structure=level) - body).sum() for level in (0.3, 1, 2, 3)]
        assert np.all(np.diff([0, *departures]) > 0)


def test_negative_structure_is_refused():
    with pytest.raises(ValueError, match="structure is -1"):
        render(GALAXIES[0], structure=-1)


@pytest.mark.parametrize(("re_arcsec", "axis_ratio"), [(1.5, 0.9), (3.0, 0.4)])
def test_the_body_is_centred_and_has_half_its_light_within_re(re_arcsec, axis_ratio):
    galaxy = replace(GALAXIES[0], re_arcsec=re_arcsec, axis_ratio=axis_ratio, angle_rad=0.0, sersic_n=1.0)
    body = render(galaxy, structure=0)
    x = (np.arange(len(body)) - (len(body) - 1) / 2) * FINE_ARCSEC
    inside = np.hypot(x, x[:, None] / axis_ratio) < re_arcsec
    assert body[inside].sum() / body.sum() == pytest.approx(0.5, abs=0.01)  # the aperture has whole pixels
    assert moments(body)[0] == pytest.approx([0, 0], abs=1e-4)


def test_the_population_is_two_fifths_quiescent_by_its_star_formation():
    rng = generator(0, "population")
    galaxies = pd.DataFrame([vars(random_galaxy(rng)) for _ in range(3000)])
    assert galaxies.quiescent.equals(np.log10(galaxies.sfr_msun_yr) - galaxies.log_mstar_msun < -11)
    assert 0.35 < galaxies.quiescent.mean() < 0.45


def test_a_star_looks_like_the_published_psf():
    star = np.zeros_like(render(GALAXIES[0]))
    star[121, 121] = 1  # the middle of the survey's pixel 40
    psf = NIGHT.psf()
    assert psf.sum() == pytest.approx(1, abs=1e-5)
    assert moments(psf)[0] == pytest.approx([0, 0], abs=1e-4)
    np.testing.assert_allclose(NIGHT.blur(star)[23:58, 23:58], psf, atol=1e-6)


def test_the_psf_includes_the_response_of_a_pixel():
    gaussian = replace(NIGHT, wing_fraction=0.0, axis_ratio=1.0)
    sigma_px = gaussian.fwhm_arcsec / np.sqrt(8 * np.log(2)) / survey.PIXEL_ARCSEC
    np.testing.assert_allclose(moments(gaussian.psf())[1], (sigma_px**2 + 1 / 12) * np.eye(2), atol=1e-3)


def test_blurring_keeps_the_light_and_moves_it_by_the_offset():
    body = render(replace(GALAXIES[0], re_arcsec=1.5, sersic_n=1.0), structure=0)
    image = NIGHT.blur(body, 0.25, 0.75)
    assert image.sum() == pytest.approx(body.sum(), rel=1e-4)
    assert moments(image)[0] == pytest.approx([0.25, 0.75], abs=1e-3)


def test_the_noise_follows_the_stated_gain(monkeypatch):
    monkeypatch.setattr(survey, "_NEIGHBOURS_PER_PIXEL", 0)
    gain = survey.study(0)["observed"][0]["electrons_per_nmgy"]
    image = NIGHT.expose(np.full((300, 300), 2.0), generator(0, "noise"))
    variance = (2.0 + NIGHT.sky_nmgy) / gain + (survey.READ_NOISE_ELECTRONS / gain) ** 2
    assert image.mean() == pytest.approx(2.0, abs=1e-3)  # five standard errors
    assert image.var() == pytest.approx(variance, rel=0.02)  # four standard errors


def test_a_night_has_the_files_that_the_study_names():
    files, study = dict(night_files(0, 1, 2 * NIGHTS)), survey.study(0)
    entry = study["observed"][1]
    ids = pd.read_csv(io.BytesIO(files[entry["catalog"]]))["id"].tolist()
    assert ids == [1, 1 + NIGHTS]
    cutouts = [entry["images"].replace("*", str(number)) for number in ids]
    assert set(files) == {
        entry["psf"],
        entry["catalog"],
        study["sky"][1]["fields"].replace("*", "1"),
        *cutouts,
    }
    assert fits.getdata(io.BytesIO(files[cutouts[0]])).shape == (80, 80)
