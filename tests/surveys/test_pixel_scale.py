import numpy as np
import pytest
from astropy.io import fits

from llrcore.errors import UnusableImageError
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.headers import pixel_scale_arcsec
from llrcore.surveys.astrometry import Astrometry, unit_vectors

STEP = 0.2 / 3600
ON_SKY = {
    "CTYPE1": "RA---TAN",
    "CTYPE2": "DEC--TAN",
    "CRVAL1": 10.0,
    "CRVAL2": 40.0,
    "CRPIX1": 1,
    "CRPIX2": 1,
}
STEPS = {"CDELT1": -STEP, "CDELT2": STEP}
PC = {"PC1_1": -STEP, "PC2_2": STEP}
CD = {"CD1_1": -STEP, "CD2_2": STEP}
STALE_CD = {"CD1_1": -STEP / 2, "CD2_2": STEP / 2}


@pytest.mark.parametrize(
    "cards",
    [
        CD,
        PC,
        STEPS,
        STEPS | {"CROTA2": 30.0},
        {"CDELT1": -0.2, "CDELT2": 0.2, "CUNIT1": "arcsec", "CUNIT2": "arcsec"},
        {"CD1_2": STEP, "CD2_1": STEP},
        CD | {"CDELT1": 1.0, "CDELT2": 1.0},
        STALE_CD | PC | {"CDELT1": 1.0, "CDELT2": 1.0},
        STALE_CD | STEPS | {"PC1_1": 0.6, "PC1_2": -0.8, "PC2_1": 0.8, "PC2_2": 0.6},
        {"PC001001": -2.0, "PC002002": 2.0, "CDELT1": STEP / 2, "CDELT2": STEP / 2},
        {"PC01_01": -2.0, "PC02_02": 2.0, "CDELT1": STEP / 2, "CDELT2": STEP / 2},
    ],
)
def test_the_scale_is_the_distance_between_neighbouring_pixels(cards):
    assert pixel_scale_arcsec(ON_SKY | cards) == pytest.approx(0.2)
    here, beside = unit_vectors(*Astrometry(ON_SKY | cards).sky(np.array([0, 1]), np.zeros(2)))
    assert np.degrees(np.linalg.norm(here - beside)) == pytest.approx(STEP)


@pytest.mark.parametrize(
    "cards",
    [
        {},
        {"CDELT1": STEP},
        {"CDELT2": STEP},
        {"CD1_1": STEP},
        {"PC1_1": -1, "PC2_2": 1},
        {"CDELT1": 0, "CDELT2": 0},
    ],
)
def test_a_wcs_without_both_steps_gives_no_scale_and_places_no_galaxy(cards):
    assert pixel_scale_arcsec(ON_SKY | cards) is None
    with pytest.raises(UnusableImageError, match="WCS"):
        Astrometry(ON_SKY | cards)


@pytest.mark.parametrize(
    "cards",
    [
        STEPS | {"CTYPE1": "GLON-TAN", "CTYPE2": "GLAT-TAN"},
        {"CDELT1": -200.0, "CDELT2": 200.0, "CUNIT1": "mas", "CUNIT2": "mas"},
    ],
)
def test_any_celestial_axes_with_steps_place_a_galaxy(cards):
    here, beside = unit_vectors(*Astrometry(ON_SKY | cards).sky(np.array([0, 1]), np.zeros(2)))
    assert np.degrees(np.linalg.norm(here - beside)) == pytest.approx(STEP)


def test_a_step_is_an_angle_only_in_an_angles_unit():
    assert pixel_scale_arcsec({"CDELT1": 1.0, "CDELT2": 1.0, "CUNIT1": "arcsec"}) == 1
    assert pixel_scale_arcsec(STEPS | {"CUNIT1": "Degree"}) == pytest.approx(0.2)
    assert pixel_scale_arcsec({"CDELT1": 100.0, "CDELT2": 100.0, "CUNIT1": "pc"}) is None


def test_an_extensions_own_cd_beats_the_primary_headers_pc(tmp_path):
    primary = fits.PrimaryHDU(header=fits.Header(ON_SKY | {key: 3 * step for key, step in PC.items()}))
    images = [fits.ImageHDU(np.ones((8, 8)), fits.Header(cards)) for cards in (CD, {})]
    fits.HDUList([primary, *images]).writeto(tmp_path / "a.fits")
    scales = [pixel_scale_arcsec(hdu.header) for hdu in open_fits(str(tmp_path / "a.fits"))[1:]]
    assert scales == pytest.approx([0.2, 0.6])


def test_real_headers_with_a_stale_cd_and_with_old_spellings(data):
    for name, scale in (("altered/stale-cd-with-pc.fits", 0.2), ("panstarrs-cutout/PS1_r.fits", 0.25)):
        assert pixel_scale_arcsec(open_fits(f"{data}/other-surveys/{name}")[0].header) == pytest.approx(scale)
