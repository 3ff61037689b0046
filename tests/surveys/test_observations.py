import gzip

import numpy as np
import pytest
from astropy.io import fits

from builders import PSF, read_observation, write_fits
from llrcore.errors import InputError, UnusableImageError
from llrcore.surveys.identifiers import image_ids, split_of
from llrcore.surveys.psf import read_psf
from llrcore.surveys.settings import DeclaredObservation, Survey

IMAGE = np.random.default_rng(0).normal(3, 1, (70, 70))
SDSS = {"RUN": 756, "CAMCOL": 3, "FILTER": "r", "FRAME": 12}


def read(url, **declared):
    return read_observation(str(url), DeclaredObservation(**declared), Survey())


@pytest.mark.parametrize(
    ("scale", "cards", "declared"),
    [
        (1, {"BUNIT": "nanomaggy"}, {}),
        (3.631, {"BUNIT": "uJy/pixel"}, {}),
        (1 / 0.396**2 / 6.47327, {}, {"unit": "MJy/sr"}),
        (100, {"BUNIT": "ADU"}, {"zero_point_mag": 27.5}),
        (1, SDSS | {"FLUX20": 1900.0}, {"unit": "nanomaggy"}),
        (1, SDSS | {"NMGY": 0.005}, {}),
        (200, SDSS | {"NMGY": 0.005, "BUNIT": "counts"}, {}),
        (190, SDSS | {"FLUX20": 1900.0}, {}),
        (100, SDSS | {"FLUX20": -9999.0}, {"zero_point_mag": 27.5}),
        (10, SDSS | {"FLUX20": 1900.0, "EXPTIME": 1.0}, {"zero_point_mag": 25}),
    ],
)
def test_every_calibration_gives_nanomaggies(tmp_path, scale, cards, declared):
    url = write_fits(tmp_path / "a.fits", IMAGE * scale, **cards)
    np.testing.assert_allclose(read(url, **declared).image, IMAGE, rtol=1e-4)


def test_a_zero_point_that_contradicts_the_header_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"zero point of 28\.20"):
        read(write_fits(tmp_path / "a.fits", IMAGE, FLUX20=1900.0, **SDSS), zero_point_mag=22.5)


def test_units_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match="zero_point_mag") as caught:
        read(write_fits(tmp_path / "a.fits", IMAGE, BUNIT="counts"))
    assert not isinstance(caught.value, UnusableImageError)


@pytest.mark.parametrize(
    ("cards", "reason"),
    [
        ({"FILTER": "g"}, "g band"),
        ({"PIXSCALE": 0.262}, "0.262"),
        ({"CTYPE1": "RA---TAN", "CD1_1": -0.168 / 3600, "CD2_2": 0.168 / 3600}, "0.168"),
        ({"CTYPE1": "RA---TAN", "CDELT1": -0.25 / 3600, "CDELT2": 0.25 / 3600}, "0.25"),
    ],
)
def test_another_band_or_scale_is_unusable(tmp_path, cards, reason):
    with pytest.raises(UnusableImageError, match=reason):
        read(write_fits(tmp_path / "a.fits", IMAGE, **cards), zero_point_mag=22.5)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz"])
def test_a_file_cut_anywhere_is_unusable(tmp_path, name):
    write_fits(tmp_path / "whole.fits", IMAGE)
    whole = (tmp_path / "whole.fits").read_bytes()
    whole = gzip.compress(whole) if name.endswith("gz") else whole[: 2880 + IMAGE.nbytes]
    for length in (0, 10, 2880, 5000, len(whole) - 9):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(UnusableImageError):
            read(tmp_path / name, zero_point_mag=22.5)


def test_an_extension_is_chosen_only_when_it_is_clear(tmp_path):
    def written(*names):
        extensions = [fits.ImageHDU(IMAGE * (k + 1), name=name) for k, name in enumerate(names)]
        fits.HDUList([fits.PrimaryHDU(), *extensions]).writeto(tmp_path / "a.fits", overwrite=True)
        return tmp_path / "a.fits"

    np.testing.assert_allclose(read(written("ERR", "SCI"), zero_point_mag=22.5).image, 2 * IMAGE)
    np.testing.assert_allclose(read(written("A", "B"), zero_point_mag=22.5, hdu="b").image, 2 * IMAGE)
    with pytest.raises(InputError, match="`hdu`"):
        read(written("A", "B"), zero_point_mag=22.5)


@pytest.mark.parametrize("fill", [0, -9999, np.inf, 3e38])
def test_padding_and_sentinels_are_missing_but_a_lone_zero_is_not(tmp_path, fill):
    image = IMAGE.copy()
    image[:, :6], image[30, 30], image[40, 40] = fill, 0, -999
    missing = np.isnan(read(write_fits(tmp_path / "a.fits", image), zero_point_mag=22.5).image)
    assert missing[:, :6].all()
    assert missing.sum() == 6 * 70 + 1


def test_a_psf_comes_from_its_file_and_else_from_the_width(tmp_path):
    write_fits(tmp_path / "7.fits", PSF * 5000)
    write_fits(tmp_path / "8.fits", PSF + 0.01)
    declared = DeclaredObservation(psf=f"{tmp_path}/{{id}}.fits", psf_fwhm_arcsec=2.5)
    np.testing.assert_allclose(read_psf(declared, Survey(), "7"), PSF, atol=1e-7)
    assert read_psf(declared, Survey(), "9").max() < PSF.max() / 2
    with pytest.raises(UnusableImageError, match="background"):
        read_psf(declared, Survey(), "8")
    with pytest.raises(UnusableImageError, match="does not exist"):
        read_psf(DeclaredObservation(psf=declared.psf), Survey(), "9")


@pytest.mark.parametrize(
    ("path", "pattern", "expected"),
    [
        ("a/587722953305227532.fits", None, ("587722953305227532",) * 2),
        ("cut_211.51-0.31.FIT.gz", None, ("cut_211.51-0.31",) * 2),
        ("broadband_6.fits", None, ("6", "6")),
        ("shalo_091-17_v2_photo.fits", None, ("091-17-v2", "17")),
        ("halo_17_faceon_total.fits", None, ("halo_17-faceon", "halo_17")),
        ("halo_17_total.fits", None, ("halo_17",) * 2),
        ("00000001_r_stamp.fits", r"(\d+)_r", ("00000001",) * 2),
        ("v2/halo_17.fits", r"(v\d)/halo_(?P<galaxy>\d+)", ("v2-17", "17")),
    ],
)
def test_ids(path, pattern, expected):
    assert image_ids(path, pattern) == expected


def test_the_split_has_its_fractions_and_a_larger_test_set_only_gains():
    small, large = (
        np.array([split_of(str(k), test_fraction=fraction, validation_fraction=0.05) for k in range(10_000)])
        for fraction in (0.2, 0.3)
    )
    assert ((small == "test").mean(), (small == "validation").mean()) == pytest.approx((0.2, 0.05), abs=0.012)
    assert (large[small == "test"] == "test").all()
