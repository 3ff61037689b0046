"""Which image of a file is the PSF."""

import numpy as np
import pytest
from astropy.io import fits

from builders import PSF, write_fits
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.convolution import effective_fwhm_px, moffat_psf
from llrcore.surveys.psf import file_psf, read_psf
from llrcore.surveys.settings import DeclaredObservation, Survey


def test_a_legacy_file_gives_the_psf_of_the_band(data):
    url = str(data / "other-surveys/legacy-psf/copsf_59.1067_-30.4848.fits")

    def width(band, **keys):
        psf = read_psf(DeclaredObservation(psf=url, **keys), Survey(preset="legacy", band=band), "")
        return effective_fwhm_px(psf) * 0.262

    assert (width("g"), width("r"), width("r", psf_hdu=1)) == pytest.approx((1.37, 1.25, 1.25), abs=0.005)
    for band, keys in (("i", {}), ("r", {"psf_hdu": 0})):
        with pytest.raises(UnusableImageError, match=f"band, not {band}"):
            width(band, **keys)


@pytest.mark.parametrize(("band", "name"), [("VIS", "VIS_PSF"), ("H", "NIR_H_PSF")])
def test_a_euclid_cutout_holds_its_psf(data, band, name):
    url = str(data / "other-surveys/euclid-cutout/102018665_NEG570040238507752998.fits")
    stored, survey = fits.getdata(url, name), Survey(preset="euclid", band=band)
    for keys in ({"psf_hdu": name}, {"psf": url}):
        psf = file_psf(DeclaredObservation(**keys), survey, "", own_url=url)
        assert psf.max() == pytest.approx(stored.max() / stored.sum(), rel=1e-5)


def test_several_images_of_no_stated_band_need_a_choice(tmp_path):
    url = str(tmp_path / "two.fits")
    fits.HDUList([fits.PrimaryHDU(moffat_psf(6)), fits.ImageHDU(PSF, name="SHARP")]).writeto(url)
    for choice in (1, "sharp"):
        psf = read_psf(DeclaredObservation(psf=url, psf_hdu=choice), Survey(), "")
        np.testing.assert_allclose(psf, PSF, atol=1e-7)
    for choice, message in ((None, "Set `psf_hdu`"), (2, "no image in `psf_hdu` 2")):
        with pytest.raises(InputError, match=message):
            read_psf(DeclaredObservation(psf=url, psf_hdu=choice), Survey(), "")


def test_a_lone_psf_of_another_band_is_refused(tmp_path):
    with pytest.raises(UnusableImageError, match="g band, not r"):
        read_psf(DeclaredObservation(psf=write_fits(tmp_path / "a.fits", PSF, FILTER="g")), Survey(), "")
