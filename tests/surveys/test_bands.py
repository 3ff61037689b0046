"""The band in a label or a header, and the HDU of a band."""

import numpy as np
import pytest
from astropy.io import fits

from builders import blob, read_mock, write_fits
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import image_hdu
from llrcore.io.fits.headers import band_name, header_band
from llrcore.simulations.formats.common import plane_of
from llrcore.surveys.conventions import zero_point_mag
from llrcore.surveys.settings import DeclaredMock

SPELLINGS = {
    "r": [
        "r",
        "R",
        "r'",
        "r_SDSS.res",
        "sloan/sdss_r",
        "SDSSr",
        "rSDSS",
        "HSC-R2",
        "r.00000",
        "r DECam SDSS c0002",
    ],
    "F444W": ["F444W-CLEAR", "CLEAR;F444W", "JWST_NIRCam.F444W"],
    "F162M": ["F150W2-F162M", "F162M;F150W2"],
    "F150W2": ["F150W2-CLEAR"],
    "F470N": ["F444W-F470N"],
    "H": ["NIR_H", "Euclid.NISP_H"],
    "VIS": ["Euclid_VIS"],
    "Johnson_R": ["R_Johnson.res", "JOHNSON-R"],
    "Cousins_I": ["I_Cousins.res"],
}


@pytest.mark.parametrize("band", SPELLINGS)
def test_the_spellings_of_a_band_agree_and_are_no_other_band(band):
    name = band_name(band)
    assert {band_name(label) for label in SPELLINGS[band]} == {name} == {band_name(name)}
    assert [other for other in SPELLINGS if band_name(other) == name] == [band]


@pytest.mark.parametrize(
    "label",
    ["Johnson_R", "Bessell-I", "R_C", "Rc", "Stromgren_y", "Gaia_G", "UVOT_U", "DSS2 R", "g-r", "H-alpha"],
)
def test_a_letter_of_another_system_is_no_surveys_band(label):
    assert band_name(label) not in set("ugrizyjh")
    assert band_name(band_name(label)) == band_name(label)
    with pytest.raises(UnusableImageError, match="no r band"):
        plane_of([label], "r", None, "")


@pytest.mark.parametrize(
    ("cards", "band"),
    [
        ({"BAND": "g", "SURVEY": "DECaLS"}, "g"),
        ({"FILTER": " ", "BAND": "z"}, "z"),
        ({"SURVEY": "SDSS-g"}, "g"),
        ({"SURVEY": "SDSSdr7i"}, "i"),
        ({"SURVEY": "2MASS-J"}, "j"),
        ({"SURVEY": "DSS2 Red"}, "dss2 red"),
        ({"FILTER1": "CLEAR1L", "FILTER2": "F814W"}, "f814w"),
        ({"FILTER1": "F090W", "FILTER2": "F200W", "NAXIS3": 2}, None),
        *(({"SURVEY": name}, None) for name in ("DECaLS", "SDSS", "SDSS-I", "SDSS-III", "J-PLUS", "DES Y3")),
    ],
)
def test_the_band_of_a_header(cards, band):
    assert header_band(cards) == band


@pytest.mark.parametrize(
    "cards", [{"BAND": "g"}, {"SURVEY": "SDSS-g"}, {"FILTER": "Johnson_R"}, {"BANDS": "g"}]
)
def test_a_mock_of_another_band_is_refused(tmp_path, cards):
    url = write_fits(tmp_path / "a.fits", blob(), BUNIT="nmgy", PIXSCALE=0.2, **cards)
    with pytest.raises(UnusableImageError, match="not r"):
        read_mock(url, DeclaredMock(), "r")


def test_the_hdu_of_a_band_is_found_in_any_order_and_never_guessed(tmp_path):
    kinds = [(band, kind) for band in "grz" for kind in ("image", "invvar")]
    rng = np.random.default_rng(0)

    def chosen(listed, empty_primary):
        hdus = fits.HDUList([fits.PrimaryHDU()] if empty_primary else [])
        for band, kind in listed:
            hdus.append(fits.ImageHDU(np.ones((2, 2)), fits.Header({"BAND": band, "IMAGETYP": kind})))
        hdus.writeto(tmp_path / "a.fits", overwrite=True)
        header = image_hdu(open_fits(f"{tmp_path}/a.fits"), None, "", "r").header
        return header["BAND"], header["IMAGETYP"]

    for trial in range(12):
        assert chosen(rng.permutation(kinds).tolist(), trial % 2) == ("r", "image")
    with pytest.raises(InputError, match=r"HDUs 3, 9\). Set `hdu`"):  # a cutout across two bricks
        chosen(kinds * 2, True)


def test_a_jwst_mosaic_without_bunit_is_calibrated_by_photfnu_not_the_detectors_pixel():
    header = {"TELESCOP": "JWST", "PHOTFNU": 1e-8, "PIXAR_SR": 9.34e-14}
    assert zero_point_mag(header, None) == pytest.approx(28.9)
