"""The archives' formats, on files that are built to their descriptions."""

import numpy as np
import pytest
from astropy.io import fits
from pydantic import ValidationError

import archive_images as archive
from builders import PSF, blob, noisy, read_simulated, write_fits
from llrcore.checks.describe.simulated import describe_mock
from llrcore.errors import InputError, UnusableImageError
from llrcore.io.fits.files import open_fits
from llrcore.surveys.settings import DeclaredMock, Survey

GALAXY = blob() * 1000  # 15 mag
SEEN = noisy(blob(129) * 1000, np.random.default_rng(0))
PLACED = {"redshift": archive.REDSHIFT}
OBSERVED = {"already_observed": True, "psf_fwhm_arcsec": 1.3}
HSC = Survey(preset="hsc", band="r")

NOISE_FREE = {
    "broadband": (archive.write_broadband, {}, {}),
    "pogs": (archive.write_broadband, {"survey": "pogs"}, {"zero_point_mag": archive.POGS_ZERO_POINT_MAG}),
    "skirt9": (archive.write_skirt9, {}, {}),
    "skirt9-wavelength": (archive.write_skirt9, {"unit": "W/m2/micron/arcsec2"}, {}),
    "skirt9-neutral-rest": (archive.write_skirt9, {"unit": "W/m2/arcsec2", "rest_frame": True}, PLACED),
    "sunrise": (archive.write_sunrise, {}, PLACED | {"rest_frame": True}),
    "hsc": (archive.write_hsc_idealised, {}, {}),
}


def read(url, survey=None, **declared):
    return read_simulated(url, DeclaredMock(**declared), survey or Survey())


def stops_the_run(match, url, survey=None, **declared):
    with pytest.raises(InputError, match=match) as caught:
        read(url, survey, **declared)
    assert not isinstance(caught.value, UnusableImageError)


@pytest.mark.parametrize(("write", "options", "declared"), NOISE_FREE.values(), ids=NOISE_FREE)
def test_each_format_gives_the_band_at_its_brightness_and_size(tmp_path, write, options, declared):
    url = write(tmp_path / "a.fits", GALAXY, 0.25, **options)
    for band, share in (("r", 1), ("g", 0.5)):
        mock = read(url, Survey(band=band), **declared)
        np.testing.assert_allclose(mock.image, GALAXY * share, rtol=2e-5, atol=1e-12)
        assert mock.pixel_scale_arcsec == pytest.approx(0.25, rel=1e-5)
    with pytest.raises(UnusableImageError, match="u band"):
        read(url, Survey(band="u"), **declared)
    stops_the_run("Remove `already_observed`", url, **OBSERVED)


@pytest.mark.parametrize(("write", "options", "declared"), NOISE_FREE.values(), ids=NOISE_FREE)
def test_a_file_cut_anywhere_or_all_nan_is_rejected_or_still_right(tmp_path, write, options, declared):
    path = tmp_path / ("shalo_091-7_v0_photo.fits" if write is archive.write_hsc_idealised else "a.fits")
    write(path, GALAXY[24:41, 24:41], 0.25, **options)
    whole, content = read(str(path), **declared), path.read_bytes()
    for size in range(0, len(content), 1440):
        path.write_bytes(content[:size])
        try:
            mock = read(str(path), **declared)
        except UnusableImageError:
            continue
        np.testing.assert_array_equal(mock.image, whole.image)

    write(path, GALAXY, 0.25, **options)
    with fits.open(path, mode="update") as hdus:
        for hdu in hdus:
            if hdu.is_image and hdu.data is not None:
                hdu.data[...] = np.nan
    with pytest.raises(UnusableImageError, match="NaN"):
        read(str(path), **declared)


def test_what_a_format_does_not_settle_must_be_declared(tmp_path):
    stops_the_run("`zero_point_mag`", archive.write_broadband(tmp_path / "a.fits", GALAXY, survey="pogs"))
    sunrise = archive.write_sunrise(tmp_path / "b.fits", GALAXY)
    stops_the_run("`redshift`.*`rest_frame`", sunrise)
    stops_the_run("`rest_frame`", sunrise, **PLACED)
    rest = archive.write_skirt9(tmp_path / "c.fits", GALAXY, rest_frame=True)
    stops_the_run("`redshift`", rest)
    stops_the_run("not yet dimmed", rest, rest_frame=False, **PLACED)
    stops_the_run("cannot be both", rest, pixel_scale_arcsec=0.2, **PLACED)
    stops_the_run("already dimmed", archive.write_skirt9(tmp_path / "d.fits", GALAXY), rest_frame=True)


def test_a_plain_files_redshift_does_not_say_whether_it_is_dimmed(tmp_path):
    url = write_fits(tmp_path / "a.fits", GALAXY, BUNIT="nmgy/arcsec2", REDSHIFT=0.1)
    stops_the_run("`rest_frame`", url, pixel_scale_kpc=0.4)
    rest, seen = (read(url, pixel_scale_kpc=0.4, rest_frame=state).total_mag for state in (True, False))
    assert rest - seen == pytest.approx(7.5 * np.log10(1.1))


def test_a_unit_per_wavelength_needs_the_wavelength(tmp_path):
    """Magnitude 0 is 3.631e-9 erg/s/cm²/Å at 5475.4 Å, where the AB and ST systems meet."""
    url = write_fits(tmp_path / "a.fits", blob() * 3.631e-15, BUNIT="erg/s/cm2/Angstrom", PIXSCALE=0.4)
    stops_the_run("`wavelength_um`", url)
    assert read(url, wavelength_um=0.54754).total_mag == pytest.approx(15, abs=0.001)


def test_the_plane_of_a_skirt_cube_is_the_one_that_is_redshifted_into_the_band(tmp_path):
    url = archive.write_skirt9(tmp_path / "a.fits", GALAXY, rest_frame=True)
    g_as_r, g = read(url, redshift=0.3), read(url, Survey(band="g"), **PLACED)
    brightness = [mock.image.max() / mock.pixel_scale_arcsec**2 for mock in (g_as_r, g)]
    assert brightness[0] / brightness[1] == pytest.approx((1.05 / 1.3) ** 3)
    stops_the_run(r"such as 1 \(seen at 0.648", url, plane=0, **PLACED)

    spectral = archive.write_skirt9(tmp_path / "b.fits", GALAXY, grid_um=(0.58, 0.62, 0.66))
    stops_the_run("Set `plane`", spectral)
    assert read(spectral, plane=1).total_mag == pytest.approx(15, abs=1e-4)


def test_oblong_pixels_are_rejected(tmp_path):
    url = archive.write_skirt9(tmp_path / "a.fits", GALAXY)
    fits.setval(url, "CDELT2", value=0.5)
    with pytest.raises(UnusableImageError, match="not square"):
        read(url)


def test_hdu_picks_another_sunrise_camera(tmp_path):
    url = archive.write_sunrise(tmp_path / "a.fits", GALAXY)
    mock = read(url, hdu="CAMERA1-BROADBAND-NONSCATTER", rest_frame=True, **PLACED)
    assert mock.image.sum() == pytest.approx(2000, rel=1e-4)


def test_mock_observations_are_read_as_they_are_and_only_when_declared(tmp_path):
    realsim = archive.write_realsim_output(tmp_path / "a.fits", SEEN)
    realistic = archive.write_hsc_realistic(tmp_path / "b.fits", SEEN, PSF[5:-5, 5:-5])
    np.testing.assert_allclose(read(realsim, **OBSERVED).image, SEEN + 0.7)
    own = read(realistic, HSC, already_observed=True)
    np.testing.assert_array_equal(own.image, SEEN)
    np.testing.assert_allclose(own.psf, PSF, atol=1e-4)

    stops_the_run("Set `already_observed", realsim)
    stops_the_run("Set `already_observed", realistic, HSC)
    stops_the_run("`psf_fwhm_arcsec`", realsim, already_observed=True)
    for url, survey in ((realsim, HSC), (realistic, Survey())):
        with pytest.raises(UnusableImageError, match="not the survey's"):
            read(url, survey, **OBSERVED)


def test_a_mock_observation_that_is_cut_short_all_nan_or_noise_free_is_rejected(tmp_path):
    path = tmp_path / "a.fits"
    archive.write_hsc_realistic(path, SEEN, PSF)
    with fits.open(path) as hdus:
        psf_start = hdus["SUBARU_HSC.R PSF"].fileinfo()["hdrLoc"]
    for size in (psf_start, psf_start - 9000):
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(UnusableImageError, match="cut short"):
            read(str(path), HSC, already_observed=True)
    for image, reason in ((SEEN * np.nan, "missing"), (GALAXY, "no sky noise")):
        with pytest.raises(UnusableImageError, match=reason):
            read(archive.write_realsim_output(path, image), **OBSERVED)


def test_a_plain_mock_observation_borrows_no_unit_or_scale_from_the_survey(tmp_path):
    url = write_fits(tmp_path / "a.fits", SEEN)
    stops_the_run("`zero_point_mag`", url, HSC, pixel_scale_arcsec=0.168, **OBSERVED)
    stops_the_run("`pixel_scale_arcsec`", url, HSC, unit="nmgy", **OBSERVED)


@pytest.mark.parametrize("keys", [{"electrons_per_nmgy": 900}, OBSERVED | PLACED])
def test_the_keys_of_the_other_kind_are_refused(keys):
    with pytest.raises(ValidationError, match="already_observed"):
        DeclaredMock(**keys)


def test_a_description_names_the_format_and_what_is_missing(tmp_path):
    def facts(url):
        return describe_mock(url, open_fits(url), DeclaredMock(), "r")

    sunrise = facts(archive.write_sunrise(tmp_path / "a.fits", GALAXY))
    assert (sunrise["format"], sunrise["filter"], sunrise["total_mag"]) == ("sunrise", "r_SDSS.res", None)
    assert "`redshift`" in sunrise["note"]
    assert facts(archive.write_skirt9(tmp_path / "b.fits", GALAXY))["total_mag"] == pytest.approx(15)
    realsim = facts(archive.write_realsim_output(tmp_path / "c.fits", SEEN))
    assert realsim["sky_rms_nmgy"] == pytest.approx(0.03, rel=0.1)
    assert facts(write_fits(tmp_path / "d.fits", GALAXY)) is None
