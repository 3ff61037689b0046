"""Other surveys, on files built to the descriptions of their formats."""

import numpy as np
import pytest
from astropy.io import fits

from archive_fields import on_sky, wcs_cards
from builders import read_observation, write_fits
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.files import image_headers, open_fits, read_start
from llrcore.surveys.astrometry import Astrometry
from llrcore.surveys.settings import DeclaredObservation, Survey

NMGY = np.random.default_rng(0).normal(0.02, 0.01, (70, 70))
JWST = {"preset": "jwst", "band": "F200W", "pixel_scale_arcsec": 0.03}
PIXEL_SR = np.radians(0.03 / 3600) ** 2
MJY_SR = NMGY * 3.631e-12 / PIXEL_SR
PS1_COUNTS = NMGY * 10 * 900
PS1 = {"EXPTIME": 900.0, "HIERARCH FPA.FILTER": "r.00000", "BOFFSET": 3.0, "BSOFTEN": 95.0}


def read(path, survey, **declared):
    declared = DeclaredObservation(**{"electrons_per_nmgy": 1000} | declared)
    return read_observation(str(path), declared, Survey.model_validate(survey)).image


def write(path, extensions, cards):
    """Write a primary image, or a mapping of names to extensions."""
    if not isinstance(extensions, dict):
        return write_fits(path, extensions, **cards)
    hdus = [fits.ImageHDU(data, name=name) for name, data in extensions.items()]
    fits.HDUList([fits.PrimaryHDU(header=fits.Header(cards)), *hdus]).writeto(path)
    return str(path)


@pytest.mark.parametrize(
    ("survey", "data", "cards"),
    [
        ("legacy", NMGY, {"FILTER": "r"}),
        ("legacy", np.stack([2 * NMGY, NMGY, 3 * NMGY]), {"BANDS": "grz"}),
        ("hsc", NMGY * 63.0957, {"FILTER": "HSC-I2"}),
        ("HSC", {"MASK": NMGY, "IMAGE": NMGY * 100}, {"FLUXMAG0": 1e11, "FILTER": "i"}),
        ("Pan-STARRS", np.arcsinh((PS1_COUNTS - 3) / 190) * 2.5 / np.log(10), PS1),
        ("panstarrs", PS1_COUNTS, PS1),
        ("euclid", NMGY * 10**0.84, {"MAGZERO": 24.6, "FILTER": "VIS", "BUNIT": "ADU/s"}),
        ({"preset": "euclid", "band": "h"}, NMGY * 1000, {"MAGZERO": 30.0, "FILTER": "NIR_H"}),
        (JWST, {"ERR": NMGY, "SCI": MJY_SR}, {"BUNIT": "MJy/sr", "FILTER": "F200W", "PUPIL": "CLEAR"}),
        (JWST, MJY_SR, {"PIXAR_SR": PIXEL_SR, "FILTER": "CLEAR", "PUPIL": "F200W"}),
        ({"band": "K", "pixel_scale_arcsec": 0.34, "zero_point_mag": 30}, NMGY * 1000, {"FILTER": "K"}),
    ],
)
def test_each_surveys_header_gives_nanomaggies(tmp_path, survey, data, cards):
    np.testing.assert_allclose(read(write(tmp_path / "a.fits", data, cards), survey), NMGY, atol=1e-5)


@pytest.mark.parametrize(
    ("survey", "data", "cards"),
    [
        ("hsc", NMGY, {"FILTER": "HSC-R2"}),
        ("panstarrs", NMGY, PS1 | {"HIERARCH FPA.FILTER": "i.00000"}),
        ("legacy", np.stack([NMGY, NMGY]), {"BANDS": "gz"}),
        (JWST | {"band": "F150W2"}, NMGY, {"FILTER": "F150W2", "PUPIL": "F162M"}),
    ],
)
def test_another_band_is_unusable(tmp_path, survey, data, cards):
    with pytest.raises(UnusableImageError, match="band"):
        read(write(tmp_path / "a.fits", data, cards), survey)


@pytest.mark.parametrize(
    ("survey", "cards", "declared", "key"),
    [
        ("euclid", {}, {}, "zero_point_mag"),
        ("panstarrs", {}, {}, "zero_point_mag"),
        (JWST, {"BUNIT": "DN/s", "PIXAR_SR": PIXEL_SR}, {}, "zero_point_mag"),
        ("euclid", {"MAGZERO": 24.6}, {"zero_point_mag": 22.5}, "zero point of 24.60"),
        ("hsc", {}, {"electrons_per_nmgy": None}, "electrons_per_nmgy"),
        ({"band": "g"}, {"BUNIT": "nanomaggy"}, {"electrons_per_nmgy": None}, "electrons_per_nmgy"),
    ],
)
def test_what_a_preset_does_not_know_is_asked_for(tmp_path, survey, cards, declared, key):
    with pytest.raises(InputError, match=key) as caught:
        read(write(tmp_path / "a.fits", NMGY, cards), survey, **declared)
    assert not isinstance(caught.value, UnusableImageError)


@pytest.mark.parametrize(
    "stated", ["sdss", "hsc", {"band": "g"}, JWST, {"band": "K", "pixel_scale_arcsec": 0.3}]
)
def test_only_sdss_r_has_a_fixed_transform_and_a_saved_survey_reads_back(stated):
    survey = Survey.model_validate(stated)
    assert survey.softening_nmgy == (1000 / 197 if stated == "sdss" else None)
    assert Survey.model_validate(survey.model_dump(mode="json")).model_dump() == survey.model_dump()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("swapped", [False, True])
def test_positions_and_angles_reach_their_pixels_whatever_the_axes(mirrored, swapped):
    cards = wcs_cards(359.99, -5, (1000, 2000), turn_deg=25, mirrored=mirrored)
    place = on_sky(cards, 1700.0, 200.0, 70.0)
    if swapped:  # as in some fpC files, which may also quote their equinox
        other = {"CTYPE1": "CTYPE2", "CRVAL1": "CRVAL2", "CD1_1": "CD2_1", "CD1_2": "CD2_2"}
        other |= {second: first for first, second in other.items()}
        cards = {other.get(key, key): value for key, value in cards.items()} | {"EQUINOX": "2000.0"}
    astrometry = Astrometry(cards | {"RADECSYS": "ICRS"})
    assert astrometry.pixel(place["ra_deg"], place["dec_deg"]) == pytest.approx((1700, 200), abs=1e-3)
    assert astrometry.angle_deg(1700, 200, place["position_angle_deg"]) == pytest.approx(70, abs=0.02)


def test_the_start_of_a_tile_compressed_mosaic_gives_its_shape_and_wcs(tmp_path):
    image, path = np.random.default_rng(0).normal(size=(700, 900)).astype("float32"), tmp_path / "a.fits.fz"
    header = fits.Header(wcs_cards(10, 20, image.shape))
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(image, header)]).writeto(path)
    start = read_start(str(path))
    assert len(start) < path.stat().st_size
    assert image_headers(start)[1].data.shape == open_fits(str(path))[1].data.shape == image.shape
    assert Astrometry(image_headers(start)[1].header).pixel(10, 20) == pytest.approx((449.5, 349.5))
