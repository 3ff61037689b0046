import re

import numpy as np
import pytest
from astropy.io import fits

from builders import read_observation
from llrcore.imaging.background import noise_rms
from llrcore.imaging.convolution import effective_fwhm_px
from llrcore.io.fits.files import open_fits
from llrcore.io.fits.hdus import image_hdu
from llrcore.surveys.psf import psf_image
from llrcore.surveys.sdss import PsField
from llrcore.surveys.settings import DeclaredObservation, Survey


def read(path, **declared):
    return read_observation(str(path), DeclaredObservation(**declared), Survey())


def test_psfs_match_sdss_read_psf(data):
    answers = sorted((data / "fields/psf-answers").glob("*.fits"))
    assert len(answers) == 9
    for path in answers:
        name, row, column = re.fullmatch(r"(.*)_r_row(\d+)_col(\d+)", path.stem).groups()
        psf = PsField(open_fits(f"{data}/fields/complete/{name}.fit"), "r").at(
            row=int(row), column=int(column)
        )
        answer = fits.getdata(path) - 1000.0
        assert psf.sum() == pytest.approx(1, abs=1e-5)
        assert np.abs(psf / psf.max() - answer / answer.max()).max() < 1e-4
        from_file = psf_image(image_hdu(open_fits(str(path)), None, "").data, "")
        assert np.abs(from_file - psf).max() < 1e-3 * psf.max()


def test_our_psf_width_is_the_one_sdss_quotes(data):
    for path in (data / "fields/complete").glob("psField-*"):
        psf = PsField(open_fits(str(path)), "r").at(row=744, column=1024)
        assert effective_fwhm_px(psf) * 0.396 == pytest.approx(
            fits.getdata(path, 6)["psf_width"][0, 2], rel=0.04
        )


def test_a_frame_gives_the_fluxes_of_sdss_own_stars(data):
    frame = read(data / "fields/complete/frame-r-000094-1-0012.fits.bz2", zero_point_mag=28.24)
    objects = fits.getdata(data / "fields/complete/photoObj-000094-1-0012.fits")
    flux, rows, columns = (objects[name][:, 2] for name in ("PSFFLUX", "ROWC", "COLC"))
    chosen = (
        (objects["OBJC_TYPE"] == 6)
        & (flux > 30)
        & (flux < 1000)
        & (abs(rows - 744) < 700)
        & (abs(columns - 1024) < 990)
    )
    ratios = [
        frame.image[int(y) - 15 : int(y) + 16, int(x) - 15 : int(x) + 16].sum() / expected
        for expected, y, x in zip(flux[chosen], rows[chosen], columns[chosen], strict=True)
    ]
    assert len(ratios) > 10
    assert np.median(ratios) == pytest.approx(1, abs=0.04)
    assert frame.field == "94-1-12"
    assert frame.electrons_per_nmgy == pytest.approx(4.71 / 0.00476, rel=1e-3)
    assert frame.psfield is not None


def test_a_tsfield_calibrates_its_fpc(data):
    field = read(data / "fields/complete/fpC-005754-r3-0280.fit.gz", zero_point_mag=28.6)
    table = fits.getdata(data / "fields/complete/tsField-005754-3-40-0280.fit")
    counts_per_nmgy = field.electrons_per_nmgy / table["gain"][0, 2]
    sky_nmgy = np.median(field.image) - 1000 / counts_per_nmgy
    assert sky_nmgy == pytest.approx(table["sky"][0, 2] * 1e9 * 0.396**2, rel=0.01)
    # The sky's own shot noise is an independent check on the gain.
    assert noise_rms(field.image) == pytest.approx(np.sqrt(sky_nmgy / field.electrons_per_nmgy), rel=0.03)


def test_flux20_comes_before_a_declared_zero_point(data):
    with_card, without = (
        data / f"fields/dr7/fpC-{name}.fit.gz" for name in ("003325-r5-0108", "003325-r1-0108")
    )
    assert np.median(read(with_card, zero_point_mag=28.24).image) == pytest.approx(1136 / 175.963)
    assert np.median(read(without, zero_point_mag=28.24).image) == pytest.approx(1139 / 197.7, rel=1e-3)
