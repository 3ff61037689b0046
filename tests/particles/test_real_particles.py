"""Every real file of particles gives its known answer, or is refused for its true reason."""

import shutil

import h5py
import numpy as np
import pytest

from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.checks.describe import describe
from llrcore.errors import InputError, UnusableImageError
from llrcore.rejects import Rejects
from llrcore.surveys.settings import DeclaredMock
from llrjobs.particles import from_file, from_pynbody, from_yt
from llrjobs.pipeline.inputs.snapshots import in_snapshot
from llrjobs.study.settings import SourceEntry, Study
from support import require

ILLUSTRIS = {
    "names": ["x", "y", "z", "vx", "vy", "vz", "mass", "formation_scale_factor", "metallicity"],
    "length_unit": "ckpc/h",
    "mass_unit": "1e10 Msun/h",
    "hubble": 0.704,
    "omega_matter": 0.2726,
    "snapshot_redshift": 0,
    "box_size": 75000,
}
EAGLE = "eagle/eagle_z0_whole_galaxy.hdf5"


@pytest.fixture(scope="module")
def real(data):
    return data / "particles"


def library(name):
    """Import pynbody or yt."""
    try:
        return __import__(name)
    except ImportError:
        require(False, f"{name} is not installed")


@pytest.mark.parametrize(
    ("subhalo", "count", "mass", "radius"),
    [(426280, 15386, 1.3896e10, 12.86), (420815, 13143, 1.2070e10, 9.37)],
)
def test_illustris_subhalos_as_text(real, subhalo, count, mass, radius):
    found = from_file(real / f"illustris1/{subhalo}_stars.txt", **ILLUSTRIS)
    stars, radii = found.stars, np.linalg.norm(found.stars.position_kpc, axis=1)
    assert (len(radii), stars.mass_msun.sum()) == (count, pytest.approx(mass, rel=1e-4))
    half = np.quantile(radii, 0.5, weights=stars.mass_msun, method="inverted_cdf")
    assert half == pytest.approx(radius, rel=0.02)
    listed = np.loadtxt(real / "illustris1/halo_props.txt")
    np.testing.assert_allclose(found.centre_mpc, listed[listed[:, 0] == subhalo][0, 1:4] / 704, atol=1.5e-3)


def test_a_native_eagle_galaxy(real):
    stars, facts = from_file(real / EAGLE).stars, describe(str(real / EAGLE), DeclaredMock())
    assert (facts["stars"], facts["stellar_mass_msun"]) == (7524, pytest.approx(1.0141e10, rel=1e-4))
    assert np.ptp(stars.position_kpc[:, 0]) == pytest.approx(28.45, abs=0.01)
    assert (stars.age_gyr.min(), stars.age_gyr.max()) == pytest.approx(
        (1.354, 13.331), abs=0.005
    )  # pynbody's


@pytest.mark.parametrize(
    ("name", "count", "msun", "kpc"),
    [
        ("eagle/eagle_z0.27_native_fields", 2000, 1e10 / 0.6777, 1000 * 0.786843 / 0.6777),
        ("simspin/eagle_z0.27", 2000, 1e10 / 0.6777, 1000 * 0.786843 / 0.6777),
        ("simspin/tng100_snap78_sub9", 1996, 1e10 / 0.6774, 0.770584 / 0.6774),
        ("simspin/magneticum", 2000, 1e10 / 0.704, 0.773423 / 0.704),
        ("simspin/horizon_agn", 2000, 2 / 1.989, 1),
        ("simspin/colibre", 935, 1e10, 1000),
    ],
)
def test_thinned_files_of_five_codes_are_in_their_documented_units(real, name, count, msun, kpc):
    stars = from_file(real / f"{name}.hdf5", **({"omega_matter": 0.306} if "colibre" in name else {})).stars
    with h5py.File(real / f"{name}.hdf5") as file:
        stored = file["PartType4"]
        kept = stored["GFM_StellarFormationTime"][()] > 0 if "tng" in name else slice(None)
        mass = stored.get("Masses", stored.get("Mass"))[()][kept].sum() * msun
        widths = np.ptp(stored["Coordinates"][()][kept], axis=0) * kpc
    assert (len(stars.mass_msun), stars.mass_msun.sum()) == (count, pytest.approx(mass, rel=1e-5))
    np.testing.assert_allclose(np.ptp(stars.position_kpc, axis=0), widths, rtol=1e-5)
    assert 0.004 < np.median(stars.metallicity) < 0.04
    assert 1.1 < stars.initial_mass_msun.sum() / mass < 1.9
    assert 9 < stars.age_gyr.max() < 13.8


def test_cutouts_without_stars_are_refused_for_that(real):
    for path in (paths := list((real / "api-cutouts").iterdir())):
        for read in (from_file, lambda path: describe(str(path), DeclaredMock())):
            with pytest.raises(UnusableImageError, match="it holds no stars"):
                read(path)
    assert len(paths) == 2


def test_camels_needs_its_units_and_its_box_and_then_gives_each_subhalo(real):
    catalog = {"format": "groupcat", "files": str(real / "camels/a_subhalo.hdf5"), "hubble": 0.6711}

    def subhalos(**layout):
        entry = SourceEntry(snapshot=str(real / "camels/a_snap.hdf5"), catalog=catalog, layout=layout)
        source, _ = in_snapshot(entry, Study())
        return [source.particles(one).stars for one in source.galaxies(Rejects("camels"))]

    units = {"length_unit": "ckpc/h", "mass_unit": "1e10 Msun/h"}
    for layout, key in (({}, "length_unit"), (units, "box_size")):
        with pytest.raises(InputError, match=f"Set `{key}`"):
            subhalos(**layout)
    found = subhalos(**units, box_size=25000)
    assert [len(one.mass_msun) for one in found] == [278, 656, 441, 726, 8, 26, 569, 165, 149, 461]
    assert max(np.abs(one.position_kpc).max() for one in found) < 60


@pytest.mark.parametrize(
    ("name", "rows", "total", "problem"),
    [
        ("gadget4/fof_subhalo_tab_264.19", 2131, 43034, "no chunk 0"),
        ("tng100-1/fof_subhalo_tab_099.1", 0, 4371211, "no chunk 0"),
        ("tng100-2/fof_subhalo_tab_099.0", 5514, 698336, "5,514 of the 698,336 rows"),
    ],
)
def test_single_chunks_of_catalogues_open_but_are_not_whole(real, name, rows, total, problem):
    facts = describe(path := str(real / f"subfind/{name}.hdf5"), DeclaredMock())
    assert (facts["format"], facts["rows"], facts["subhalos_in_all_chunks"]) == ("groupcat", rows, total)
    with pytest.raises(InputError, match=problem):
        load_catalog(Catalogued(catalog=path))


def test_stars_without_ages_are_read_but_not_rendered(real):
    layout = {"names": ["x", "y", "z", "mass"], "length_unit": "kpc", "mass_unit": "Msun"}
    entry = SourceEntry(particles=str(real / "tng50-gal3d/*.npy"), layout=layout, redshift=0.05)
    source = entry.source(Study().survey, 0)
    (galaxy,) = source.galaxies(Rejects("tng50"))
    assert len(from_file(galaxy.source, **layout).stars.mass_msun) == 117_250
    with pytest.raises(InputError, match="lack the stars' ages"):
        source.view(galaxy)


@pytest.mark.filterwarnings("ignore")
def test_pynbody_and_yt_agree_with_the_file_or_are_refused(real, tmp_path):
    pynbody, yt = library("pynbody"), library("yt")
    path = shutil.copy(real / EAGLE, tmp_path)  # yt writes beside what it reads
    own, loaded = from_file(path).stars, pynbody.load(path)
    by_yt = yt.load(path, unit_base={"length": (1, "Mpccm/h")})
    converted = pynbody.load(path)
    converted.physical_units()
    for stars in (from_pynbody(loaded).stars, from_pynbody(converted).stars, from_yt(by_yt).stars):
        for name in ("mass_msun", "initial_mass_msun", "age_gyr", "metallicity"):
            np.testing.assert_allclose(np.sort(getattr(stars, name)), np.sort(getattr(own, name)), rtol=1e-3)
        np.testing.assert_allclose(np.sort(stars.position_kpc, 0), np.sort(own.position_kpc, 0), atol=0.02)
    with pytest.raises(InputError, match=r"yt reads the lengths .* as 0\.001 times"):
        from_yt(yt.load(path))
    with pytest.raises(InputError, match=r"pynbody reads the lengths .* as 1\.468 times"):
        from_pynbody(pynbody.load(str(real / "simspin/colibre.hdf5")))


@pytest.mark.filterwarnings("ignore")
def test_tipsy_comes_through_either_library(real, tmp_path):
    pynbody, yt = library("pynbody"), library("yt")
    path = str(
        shutil.copytree(real / "tipsy", tmp_path / "tipsy", copy_function=shutil.copyfile) / "tiny.000832"
    )
    assert describe(path, DeclaredMock())["stars"] == 104
    first, second = from_pynbody(pynbody.load(path)), from_yt(yt.load(path))
    assert first.redshift == pytest.approx(second.redshift) == pytest.approx(2.323, abs=1e-3)
    assert first.stars.mass_msun.sum() == pytest.approx(4.827e6, rel=1e-3)
    for name in ("mass_msun", "age_gyr", "metallicity"):
        one, other = (np.sort(getattr(found.stars, name)) for found in (first, second))
        np.testing.assert_allclose(one, other, rtol=2e-3, atol=2e-3 * (name == "age_gyr"))
    np.testing.assert_allclose(
        *(np.ptp(one.stars.position_kpc, axis=0) for one in (first, second)), rtol=1e-3
    )
