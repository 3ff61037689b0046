"""Real files of surveys other than SDSS, through a study's reader and through ``llr inspect``."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits

from llrcore.checks.describe import describe
from llrcore.errors import InputError, UnusableImageError
from llrcore.imaging.background import subtract_sky
from llrcore.surveys.fields import fields_by_position
from llrcore.surveys.reading import SurveyReader
from llrcore.surveys.records import Cutout
from llrcore.surveys.settings import DeclaredMock, DeclaredObservation, Survey
from llrcore.surveys.units import flux_nmgy, magnitude
from support import llr

LEGACY, EUCLID, HSC_R, HSC_Z = "legacy-subimage/*", "euclid-cutout/*", "hsc-cutout/astro*", "hsc-cutout/3243*"
PANSTARRS, DJA, JWST, SKYVIEW = "panstarrs-cutout/*", "jwst-dja/*", "jwst-cutout/*", "skyview/*"

# Each has the options that its header leaves open, its survey, HDU and zero point, and what else is known.
FILES = {
    "legacy-r": (LEGACY, {}, ("legacy", "r", 0.262), 3, 22.5, {"mag": 19.0, "noise": 0.0023}),
    "legacy-g": (LEGACY, {"band": "g"}, ("legacy", "g", 0.262), 1, 22.5, {}),
    "legacy-z": (LEGACY, {"band": "z"}, ("legacy", "z", 0.262), 5, 22.5, {}),
    "legacy-stripe": ("altered/legacy*", {}, ("legacy", "r", 0.262), 0, 22.5, {"noise": 0.0023}),
    "euclid-vis": (EUCLID, {}, ("euclid", "VIS", 0.1), 7, 24.6, {"noise": 0.00042}),
    "euclid-h": (EUCLID, {"band": "H"}, ("euclid", "H", 0.1), 22, 29.9, {"mag": 19.7}),
    "hsc-r": (HSC_R, {}, ("hsc", "r", 0.168), 1, 27, {"noise": 0.00084}),
    "hsc-z": (HSC_Z, {"survey": "HSC", "band": "z"}, ("hsc", "z", 0.168), 1, 27, {"mag": 17.0}),
    "panstarrs": (PANSTARRS, {}, ("panstarrs", "r", 0.25), 0, 32.143, {"noise": 0.011}),
    "dja": (DJA, {}, ("jwst", "F444W", 0.05), 0, 28.9, {}),
    "jwst": (JWST, {"band": "F200W"}, ("jwst", "F200W", 0.02), 0, 28.967, {"mag": 21.7}),
}
each_file = pytest.mark.parametrize(
    ("name", "options", "survey", "hdu", "zero_point_mag", "known"), FILES.values(), ids=FILES
)


@pytest.fixture
def find(data):
    return lambda name: str(next((data / "other-surveys").glob(name)))


def opened(url, survey, **declared):
    reader = SurveyReader(survey=Survey.model_validate(survey), entries=[DeclaredObservation(**declared)])
    return reader.open(Cutout(id="a", galaxy_id="a", source=url, file=url, entry=0, split="test"))


def assert_known(known, mag, noise):
    """The answers come from variance maps and other apertures, and are rounded."""
    assert "mag" not in known or mag == pytest.approx(known["mag"], abs=0.1)
    assert "noise" not in known or noise == pytest.approx(known["noise"], rel=0.12)


@each_file
def test_a_study_reads_the_right_hdu_in_nanomaggies(find, name, options, survey, hdu, zero_point_mag, known):
    keys = dict(zip(("preset", "band", "pixel_scale_arcsec"), survey, strict=True))
    image = opened(find(name), keys)
    pixels, expected = image.pixels(), fits.getdata(find(name), hdu) * flux_nmgy(zero_point_mag)
    present = np.isfinite(pixels)
    assert present.mean() > 0.95
    np.testing.assert_allclose(pixels[present], expected[present], rtol=1e-3)
    stamp = subtract_sky(image.middle(256))
    assert_known(known, "mag" in known and magnitude(stamp.image[stamp.galaxy].sum()), stamp.sky_rms_nmgy)


@each_file
def test_inspect_gives_the_answers_and_a_survey_that_reads_the_file(
    find, name, options, survey, hdu, zero_point_mag, known
):
    facts = describe(find(name), DeclaredMock(), **options)
    assert (facts["survey"], facts["band"].lower(), facts.get("hdu", 0)) == (
        survey[0],
        survey[1].lower(),
        hdu,
    )
    assert facts["pixel_scale_arcsec"] == pytest.approx(survey[2], rel=1e-4)
    assert facts["zero_point_mag"] == pytest.approx(zero_point_mag, abs=0.001)
    assert_known(known, facts["mag"], facts["sky_rms_nmgy"])

    advised = opened(find(name), yaml.safe_load(re.search("`survey: (.*?)`", facts["note"])[1]))
    assert np.nanmax(advised.pixels()) == pytest.approx(
        np.nanmax(fits.getdata(find(name), hdu)) * flux_nmgy(zero_point_mag), rel=1e-3
    )


@pytest.mark.parametrize(
    ("name", "survey", "declared", "reason"),
    [
        (LEGACY, {"preset": "legacy", "band": "i"}, {}, "g or r or z band, not i"),
        (LEGACY, "legacy", {"hdu": 1}, "g band, not r"),
        (LEGACY, "legacy", {"hdu": 4}, "holds invvar"),
        ("altered/legacy*", {"preset": "legacy", "band": "g"}, {}, "r band, not g"),
        (EUCLID, "euclid", {"hdu": "VIS_RMS"}, "holds rms"),
        (EUCLID, "euclid", {"hdu": "NIR_H_BGSUB"}, "h band, not VIS"),
        (HSC_R, "hsc", {}, "r band, not i"),
        (DJA, {"preset": "jwst", "band": "F356W", "pixel_scale_arcsec": 0.05}, {}, "f444w band, not F356W"),
        (SKYVIEW, {"band": "r", "pixel_scale_arcsec": 0.6}, {"unit": "nmgy"}, "g band, not r"),
        ("altered/stale*", {"band": "r", "pixel_scale_arcsec": 0.1}, {}, "pixels are 0.2″"),
    ],
)
def test_another_band_scale_or_kind_of_image_is_refused(find, name, survey, declared, reason):
    with pytest.raises(UnusableImageError, match=reason):
        opened(find(name), survey, **declared)


def test_the_zero_point_of_one_second_is_not_taken_for_a_panstarrs_stack(find):
    """Its header's FPA.ZP is 25, which makes it 720 times too bright."""
    no_preset = {"band": "r", "pixel_scale_arcsec": 0.25}
    assert magnitude(opened(find(PANSTARRS), no_preset).unit.nmgy) == pytest.approx(32.14, abs=0.005)
    with pytest.raises(InputError, match=r"zero point of 32\.14"):
        opened(find(PANSTARRS), no_preset, zero_point_mag=25)
    assert "32.14" in describe(find(PANSTARRS), DeclaredMock(zero_point_mag=25))["note"]


def test_skyview_states_its_band_but_not_its_unit(find):
    facts = describe(find(SKYVIEW), DeclaredMock())
    assert (facts["survey"], facts["band"], facts["sky_rms_nmgy"]) == ("sdss", "g", None)
    assert "resampling" in facts["note"]
    assert opened(find(SKYVIEW), {"band": "g", "pixel_scale_arcsec": 0.6}, unit="nmgy").shape == (500, 500)


def test_a_pc_matrix_beats_a_stale_cd(find):
    assert describe(find("altered/stale*"), DeclaredMock())["pixel_scale_arcsec"] == pytest.approx(0.2)
    image = opened(find("altered/stale*"), {"band": "r", "pixel_scale_arcsec": 0.2})
    assert image.pixel_scale_arcsec == pytest.approx(0.2)


def test_inspect_finds_the_psf_of_a_band(find):
    for band, width_arcsec in ((None, 1.25), ("g", 1.37)):
        facts = describe(find("legacy-psf/*"), DeclaredMock(), band)
        assert (facts["format"], facts["psf_fwhm_arcsec"]) == ("psf", pytest.approx(width_arcsec, abs=0.01))
    assert describe(find(EUCLID), DeclaredMock())["psf_hdu"] == "VIS_PSF"
    assert describe(find(EUCLID), DeclaredMock(hdu="VIS_PSF"))["format"] == "psf"
    hsc = describe(find("hsc-psf/*"), DeclaredMock(), survey="hsc")
    assert hsc["psf_fwhm_arcsec"] == pytest.approx(hsc["psf_fwhm_px"] * 0.168)


def test_the_command_asks_for_the_survey_of_a_file_without_cards_and_takes_it(find):
    assert "--survey" in json.loads(llr("inspect", find(HSC_Z), "--json").stdout)["note"]
    facts = json.loads(llr("inspect", find(HSC_Z), "--survey", "hsc", "--json").stdout)
    assert (facts["band"], facts["zero_point_mag"]) == (None, pytest.approx(27))
    assert "`band`, which the header does not state" in facts["note"]


def test_a_legacy_subimage_serves_as_a_field(find):
    place = pd.DataFrame({"ra_deg": [59.1067], "dec_deg": [-30.4848]})
    chosen, unusable = fields_by_position(
        place, [find(LEGACY)], DeclaredObservation(), band="r", margin_px=32
    )
    assert (list(chosen), unusable) == ([find(LEGACY)], {})


def test_inspect_shows_a_stripe_of_zeros_and_gives_no_magnitude_across_it(find):
    facts = describe(find("altered/legacy*"), DeclaredMock())
    zeros = fits.getdata(find("altered/legacy*")) == 0
    assert (facts["missing_fraction"], facts["mag"]) == (pytest.approx(zeros.mean()), None)
