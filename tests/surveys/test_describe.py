import json
from collections import Counter

import numpy as np
import pytest
from astropy.io import fits

from archive_fields import wcs_cards
from builders import blob, write_fits
from llrcore.checks.describe import describe
from llrcore.errors import InputError, UnusableImageError
from llrcore.io import streams
from llrcore.surveys.settings import DeclaredMock
from support import llr


def test_every_real_file_is_described(data):
    formats, declared = Counter(), DeclaredMock(zero_point_mag=28.24)
    folders = (
        "cutouts/pawlik",
        "cutouts/galmex",
        "cutouts/pymorph",
        "fields",
        "mocks/illustris",
        "mocks/tng100",
        "mocks/realsim",
    )
    for path in sorted(path for folder in folders for path in (data / folder).rglob("*.fit*")):
        try:
            facts = describe(str(path), DeclaredMock() if "mocks" in path.parts else declared, "r")
        except UnusableImageError as error:
            formats[str(error)] += 1
            continue
        formats[facts["format"]] += 1
        assert "note" not in facts
        if path.parent.name in ("pawlik", "galmex", "dr7", "dr8"):
            assert 0.02 < facts["sky_rms_nmgy"] < 0.05, path
        if path.parent.name == "illustris":
            assert (facts["band"], facts["pixel_scale_arcsec"]) == ("r", 0.396)
            assert 16.5 < facts["total_mag"] < 18.5
    assert formats == {
        "sdss-cutout": 130,
        "plain-fits": 109,
        "the file holds no image": 2,
        "psf": 19,
        "sdss-fpc": 13,
        "sdss-frame": 6,
        "sdss-psfield": 3,
        "sdss-tsfield": 1,
        "table": 1,
        "skirt-broadband": 23,
        "realsim": 3,
    }


def test_real_cutouts_in_nanomaggies_need_no_setting(data):
    found = [
        describe(str(path), DeclaredMock(), "r")
        for path in (data / "cutouts/gzbuilder/images").glob("*.fits")
    ]
    assert Counter((facts["format"], facts["pixel_scale_arcsec"], facts.get("note")) for facts in found) == {
        ("plain-fits", 0.396, None): 229
    }
    assert all(0.005 < facts["sky_rms_nmgy"] < 0.06 for facts in found)


@pytest.mark.parametrize("folder", ["psf", "mask"])
def test_real_companions_are_known_by_their_folder(data, folder):
    paths = sorted((data / "cutouts/gzbuilder" / folder).glob("*.fits"))[::5]
    assert {describe(str(path), DeclaredMock())["format"] for path in paths} == {folder}


def test_a_cube_whose_plane_or_hdu_is_open_gets_a_note(tmp_path):
    cards = {"BUNIT": "AB mag/arcsec2", "CDELT1": 100.0, "CTYPE1": "pc", "REDSHIFT": 0.05}
    url = write_fits(tmp_path / "a.fits", np.stack([15 - 2.5 * np.log10(blob())] * 3), **cards)
    facts = describe(url, DeclaredMock())
    assert (facts["format"], facts["total_mag"]) == ("realsim", None)
    assert "Set `plane`" in facts["note"]
    assert "note" not in describe(url, DeclaredMock(plane=1))
    assert (
        "Set `plane`" in describe(write_fits(tmp_path / "b.fits", np.ones((3, 9, 9))), DeclaredMock())["note"]
    )
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(blob()), fits.ImageHDU(blob(), name="B")]).writeto(
        tmp_path / "c.fits"
    )
    assert "(HDUs 1, 2 B). Set `hdu`" in describe(f"{tmp_path}/c.fits", DeclaredMock())["note"]


def test_a_mock_that_names_a_survey_is_still_a_mock_and_borrows_nothing(tmp_path):
    ringing = np.random.default_rng(0).normal(0, 1e-12, (65, 65))
    url = write_fits(tmp_path / "gal_nopsf.fits", blob() + ringing, INSTRUME="HSC")
    facts = describe(url, DeclaredMock())
    assert (facts["total_mag"], facts["pixel_scale_arcsec"]) == (None, None)
    assert "zero_point_mag" in facts["note"]


def test_a_wrong_survey_is_refused(tmp_path):
    url = write_fits(tmp_path / "a.fits", blob(), SURVEY="DECaLS")
    with pytest.raises(InputError, match="from Legacy Surveys"):
        describe(url, DeclaredMock(), survey="hsc")
    with pytest.raises(InputError, match="one of sdss, legacy"):
        describe(url, DeclaredMock(), survey="des")


def test_a_large_mosaic_is_described_from_its_sections(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).normal(0, 1, (300, 300))
    url = write_fits(tmp_path / "a.fits", noise, BUNIT="nanomaggy", **wcs_cards(10, 0, noise.shape))
    whole = describe(url, DeclaredMock(), "r")
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2**16)
    assert describe(url, DeclaredMock(), "r") == whole
    assert whole["sky_rms_nmgy"] == pytest.approx(1, rel=0.05)


def test_a_plain_image_is_told_to_be_a_mock_or_an_observation(tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.03, (129, 129))
    declared = DeclaredMock(zero_point_mag=22.5, pixel_scale_arcsec=0.396)
    assert describe(write_fits(tmp_path / "a.fits", blob() * 100), declared, "r")[
        "total_mag"
    ] == pytest.approx(17.5)
    for sky in (0, 5):
        facts = describe(write_fits(tmp_path / "a.fits", blob(129) * 100 + noise + sky), declared, "r")
        assert facts["sky_rms_nmgy"] == pytest.approx(0.03, rel=0.03)


def test_the_command_prints_json_and_names_a_missing_setting(tmp_path):
    url = write_fits(tmp_path / "a.fits", blob() * 100, PIXSCALE=0.2)
    unknown = json.loads(llr("inspect", url, "--json").stdout)
    assert unknown["total_mag"] is None
    assert "zero_point_mag" in unknown["note"]
    assert "17.5" in llr("inspect", url, "--zero-point-mag", 22.5).stdout
    assert "does not exist" in llr("inspect", tmp_path / "absent.fits", code=2).stderr


@pytest.mark.parametrize(
    ("cards", "planes", "band"), [({"FILTER": "F814W"}, 1, "f814w"), ({"BANDS": "grz"}, 3, "r")]
)
def test_another_surveys_image_is_described_in_its_own_band(tmp_path, cards, planes, band):
    noise = np.random.default_rng(0).normal(0, 1, (planes, 96, 96))
    facts = describe(write_fits(tmp_path / "a.fits", noise, BUNIT="nanomaggy", **cards), DeclaredMock(), "r")
    assert (facts["band"], facts["sky_rms_nmgy"]) == (band, pytest.approx(1, rel=0.05))


def test_a_field_without_its_psfield_has_the_width_of_its_stars(data, tmp_path):
    frame = next((data / "fields/complete").rglob("frame-r-000094*"))
    (tmp_path / frame.name).symlink_to(frame)
    own, stars = (
        describe(str(path), DeclaredMock())["psf_fwhm_arcsec"] for path in (frame, tmp_path / frame.name)
    )
    assert own != stars == pytest.approx(own, rel=0.03)
