import json
from collections import Counter

import numpy as np
import pytest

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
    # Resampling and masked neighbours lower the noise of some. Two are taken for mocks.
    assert sum(0.005 < facts.get("sky_rms_nmgy", 0) < 0.05 for facts in found) >= 227


@pytest.mark.parametrize(
    ("name", "placed", "sed_mag"),
    [("z05", {}, 16.012), ("z05wave", {}, 16.012), ("d100", {"redshift": 0.05}, 15.916)],
)
def test_real_skirt9_cubes_have_the_magnitude_of_skirts_own_sed(data, name, placed, sed_mag):
    facts = describe(f"{data}/mocks/skirt9/{name}_i50_total.fits", DeclaredMock(**placed), "r")
    assert (facts["format"], facts["total_mag"]) == ("skirt9", pytest.approx(sed_mag, abs=0.01))


@pytest.mark.parametrize("name", ["z05", "d100"])
def test_no_plane_is_guessed_in_a_skirt9_cube_from_before_2024(data, name):
    with pytest.raises(InputError, match="Set `plane`"):
        describe(f"{data}/mocks/skirt9/pre2024{name}_i50_total.fits", DeclaredMock(), "r")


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
