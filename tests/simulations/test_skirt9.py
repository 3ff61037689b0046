"""Real output of SKIRT 9, with and without the cards that it has written since May 2024."""

import json

import numpy as np
import pytest
from astropy.io import fits

from builders import blob, read_simulated, write_fits
from llrcore.checks.describe import describe
from llrcore.errors import InputError, UnusableImageError
from llrcore.surveys.settings import DeclaredMock, Survey
from support import llr

PLACED = {"redshift": 0.05}
DIMMED = PLACED | {"rest_frame": False}


@pytest.fixture
def cube(data):
    return lambda name: f"{data}/mocks/skirt9/{name}_i50_total.fits"


def read(url, band="r", **declared):
    return read_simulated(url, DeclaredMock(**declared), Survey(band=band))


@pytest.mark.parametrize(
    ("name", "keys", "sed_mag"),
    [
        ("z05", {}, 16.012),
        ("z05wave", {}, 16.012),
        ("d100", PLACED, 15.916),
        ("d100", PLACED | {"distance_mpc": 100}, 15.916),
        ("pre2024d100", PLACED | {"distance_mpc": 100}, 15.916),
        ("pre2024d100", PLACED | {"pixel_scale_kpc": 0.3125, "rest_frame": True}, 15.916),
        ("pre2024z05", DIMMED, 16.012),
        ("pre2024z05", DIMMED | {"distance_mpc": 222.3}, 16.012),
    ],
)
def test_a_cube_has_the_magnitude_of_skirts_own_sed_and_its_size(cube, name, keys, sed_mag):
    mock, facts = read(cube(name), **keys), describe(cube(name), DeclaredMock(**keys))
    assert (facts["format"], facts["filter"]) == ("skirt9", "0.62 µm")
    assert (mock.total_mag, facts["total_mag"]) == pytest.approx((sed_mag, sed_mag), abs=0.01)
    radii = np.hypot(*(np.indices(mock.image.shape) - 63.5)) * mock.pixel_scale_arcsec
    assert mock.image[radii < 3.4].sum() < mock.image.sum() / 2 < mock.image[radii < 3.6].sum()


@pytest.mark.parametrize("band", "gri")
@pytest.mark.parametrize(("name", "keys"), [("d100", {"distance_mpc": 100}), ("z05", DIMMED)])
def test_an_older_cube_is_read_as_the_newer_one_is(cube, name, keys, band):
    old, new = read(cube(f"pre2024{name}"), band, **PLACED | keys), read(cube(name), band, **PLACED)
    np.testing.assert_allclose(old.image, new.image, rtol=1e-6)
    assert old.pixel_scale_arcsec == pytest.approx(new.pixel_scale_arcsec)


@pytest.mark.parametrize(
    ("name", "keys", "message"),
    [
        ("pre2024d100", {}, "`distance_mpc`"),
        ("pre2024d100", {"plane": 1}, "`distance_mpc`"),
        ("pre2024d100", PLACED | {"plane": 1, "rest_frame": True}, "`distance_mpc`"),
        ("pre2024d100", {"distance_mpc": 100}, "Set `redshift`"),
        ("pre2024d100", DIMMED | {"distance_mpc": 100}, "not yet dimmed"),
        ("pre2024d100", PLACED | {"distance_mpc": 100, "plane": 0}, "Set `plane` to the r band"),
        ("pre2024z05", PLACED, "`rest_frame: false`"),
        ("pre2024z05", PLACED | {"distance_mpc": 201.6}, "`rest_frame: false`"),
        ("pre2024z05", PLACED | {"distance_mpc": 222.3}, "`rest_frame: false`"),
        ("pre2024z05", DIMMED | {"plane": 0}, "Set `plane` to the r band"),
        ("d100", PLACED | {"distance_mpc": 10}, "gives 100, but `distance_mpc` is 10"),
    ],
)
def test_what_is_missing_or_contradictory_stops_the_run_and_is_inspects_note(cube, name, keys, message):
    with pytest.raises(InputError, match=message) as caught:
        read(cube(name), **keys)
    assert not isinstance(caught.value, UnusableImageError)
    facts = describe(cube(name), DeclaredMock(**keys))
    assert (facts["format"], facts["total_mag"], facts["note"]) == ("skirt9", None, str(caught.value))


def test_a_plane_saved_with_its_header_still_needs_the_distance_and_its_wavelength(cube, tmp_path):
    planes, header = fits.getdata(cube("pre2024d100"), header=True)
    fits.writeto(url := f"{tmp_path}/a.fits", planes[1], header)
    with pytest.raises(UnusableImageError, match="`wavelength_um`"):
        read(url)
    with pytest.raises(InputError, match="`distance_mpc`"):
        read(url, wavelength_um=0.62)
    assert read(url, wavelength_um=0.62, distance_mpc=100, **PLACED).total_mag == pytest.approx(
        15.916, abs=0.01
    )


def test_no_other_format_ignores_a_distance(tmp_path):
    with pytest.raises(InputError, match="is for SKIRT 9"):
        read(write_fits(tmp_path / "a.fits", blob(), BUNIT="nmgy", PIXSCALE=0.2), distance_mpc=10)


def test_the_command_takes_the_distance(cube):
    shown = llr("inspect", cube("pre2024d100"), "--distance-mpc", 100, "--redshift", 0.05, "--json")
    assert json.loads(shown.stdout)["total_mag"] == pytest.approx(15.916, abs=0.01)
