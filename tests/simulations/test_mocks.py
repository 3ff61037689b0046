import numpy as np
import pytest

from builders import blob, conditions, read_mock, write_fits
from llrcore.errors import InputError, UnusableImageError
from llrcore.observe.observer import through_telescope
from llrcore.surveys.settings import DeclaredMock
from llrcore.surveys.units import magnitude

REALSIM = "mocks/realsim/photo_r_CNN_G2G3_e-orbit_1_{}_i0_total.fits"
KPC_PER_ARCSEC = {0.05: 0.9774, 0.1: 1.8443}  # H0 = 70, Ωm = 0.3


def read(url, band="r", **declared):
    return read_mock(str(url), DeclaredMock(**declared), band)


@pytest.mark.parametrize(
    ("name", "mag"),
    [
        ("mocks/tng100/broadband_6.fits", 13.832),
        (REALSIM.format(186), 15.111),
        (REALSIM.format(214), 15.113),
        (REALSIM.format(320), 14.652),
    ],
)
def test_real_mocks_keep_their_published_magnitudes_through_the_telescope(data, name, mag):
    mock = read(data / name)
    seen = through_telescope(mock, conditions(shape=(540, 540)), pixel_scale_arcsec=0.396, pixel_once=True)
    assert (mock.total_mag, magnitude(seen.sum())) == pytest.approx((mag, mag), abs=0.01)


def test_a_cube_is_read_in_the_band_asked_for(data):
    cube = data / "mocks/tng100/broadband_6.fits"
    assert read(cube, "g").total_mag > read(cube, "r").total_mag > read(cube, "i").total_mag
    with pytest.raises(UnusableImageError, match="no u band"):
        read(cube, "u")


@pytest.mark.parametrize("redshift", KPC_PER_ARCSEC)
def test_a_rest_frame_image_is_dimmed_as_the_luminosity_distance_demands(tmp_path, redshift):
    """Its absolute magnitude is −20; the flux per unit frequency gains a factor of 1 + z."""
    arcsec_at_10pc = np.degrees(0.5 / 0.01) * 3600
    url = write_fits(tmp_path / "a.fits", blob() * 10 ** (0.4 * 42.5) / arcsec_at_10pc**2)
    mock = read(url, unit="nmgy/arcsec2", pixel_scale_kpc=0.5, redshift=redshift, rest_frame=True)
    luminosity_distance_pc = KPC_PER_ARCSEC[redshift] * 206265e3 * (1 + redshift) ** 2
    expected = -20 + 5 * np.log10(luminosity_distance_pc / 10) - 2.5 * np.log10(1 + redshift)
    assert mock.total_mag == pytest.approx(expected, abs=0.002)
    assert mock.pixel_scale_arcsec == pytest.approx(0.5 / KPC_PER_ARCSEC[redshift], rel=1e-3)


def test_moving_a_dimmed_image_equals_placing_it_there_at_once(tmp_path):
    cards = {"BUNIT": "AB mag/arcsec2", "CDELT1": 300.0, "CTYPE1": "pc"}
    rest = 15 - 2.5 * np.log10(blob())
    direct = read(write_fits(tmp_path / "a.fits", rest, **cards), redshift=0.1, rest_frame=True)
    dimmed = write_fits(tmp_path / "b.fits", rest + 7.5 * np.log10(1.05), REDSHIFT=0.05, **cards)
    moved = read(dimmed, redshift=0.1)
    np.testing.assert_allclose(moved.image, direct.image)
    assert moved.pixel_scale_arcsec == pytest.approx(direct.pixel_scale_arcsec)


@pytest.mark.parametrize(
    ("cards", "declared", "key"),
    [
        ({}, {"pixel_scale_arcsec": 0.4}, "zero_point_mag"),
        ({}, {"zero_point_mag": 22.5}, "pixel_scale_arcsec"),
        ({}, {"unit": "furlong", "pixel_scale_arcsec": 0.4}, "`unit`"),
        ({}, {"zero_point_mag": 22.5, "pixel_scale_kpc": 0.4}, "`redshift`"),
        ({}, {"zero_point_mag": 22.5, "pixel_scale_kpc": 0.4, "redshift": 0.05}, "`rest_frame`"),
        ({"BUNIT": "Jy"}, {"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.4}, "contradicts"),
        ({"PIXSCALE": 0.2}, {"zero_point_mag": 22.5, "pixel_scale_arcsec": 0.4}, "pixel_scale_arcsec"),
        ({"PIXSCALE": 0.2, "REDSHIFT": 0.05}, {"zero_point_mag": 22.5, "rest_frame": True}, "`unit`"),
    ],
)
def test_a_missing_or_contradicted_fact_names_its_key(tmp_path, cards, declared, key):
    with pytest.raises(InputError, match=key) as caught:
        read(write_fits(tmp_path / "a.fits", blob() * 100, **cards), **declared)
    assert not isinstance(caught.value, UnusableImageError)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (np.full((9, 9), np.nan), "NaN"),
        (np.zeros((9, 9)), "no light"),
        (blob() * 100 + np.random.default_rng(0).normal(0, 0.03, (65, 65)), "already holds noise"),
        (blob() * 100 + np.random.default_rng(0).normal(0.8, 0.03, (65, 65)), "already holds sky"),
        (blob() * 1e12, "check its unit"),
    ],
)
def test_what_is_not_a_noise_free_galaxy_is_unusable(tmp_path, image, reason):
    with pytest.raises(UnusableImageError, match=reason):
        read(write_fits(tmp_path / "a.fits", image), zero_point_mag=22.5, pixel_scale_arcsec=0.4)


def test_a_smooth_galaxy_that_fills_its_frame_is_not_taken_for_sky(tmp_path):
    url = write_fits(tmp_path / "a.fits", blob(sigma=40) * 1e5)
    assert read(url, zero_point_mag=22.5, pixel_scale_arcsec=0.4).total_mag == pytest.approx(10)


def test_magnitudes_are_not_read_as_fluxes(tmp_path):
    url = write_fits(tmp_path / "a.fits", 22.5 - 2.5 * np.log10(blob(sigma=8)))
    with pytest.raises(UnusableImageError, match="AB mag/arcsec2"):
        read(url, zero_point_mag=28, pixel_scale_arcsec=0.2)
