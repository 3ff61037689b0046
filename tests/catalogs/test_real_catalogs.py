"""Catalogues as their makers published them, against what plain library calls find in the same files."""

import h5py
import numpy as np
import pytest
from astropy.io import fits

from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.checks.describe import describe
from llrcore.errors import InputError
from llrcore.io.tables.reading import read_table
from llrcore.surveys.settings import DeclaredMock

SHAPES = {
    "CSBGs_MaNGA.csv": (9, 126),
    "TNG100-1_sfrs.fits": (36554, 12),
    "apjaa5c41t3_mrt.txt": (40, 18),
    "arp_asu.tsv": (338, 12),
    "asu.fit": (1589, 32),
    "darg_mergers_10.fits": (10, 56),
    "directory_catalog_135.txt": (6891, 3),
    "morphs_i.hdf5": (1707, 55),
    "skyserver.csv": (1, 8),
    "spirals1000.csv": (1000, 13),
    "table_irsa_catalog_search_results.tbl": (197, 52),
    "catalog.csv": (229, 10),
    "result.csv": (10, 103),
    "sdss_r_1.cat": (10, 5),
}


@pytest.fixture
def load(data):
    def rows(catalog, **columns):
        return load_catalog(
            Catalogued(catalog=catalog, columns=columns).resolved(str(data / "catalogs"))
        ).rows

    return rows


def test_every_real_table_is_described(data):
    others = [path for path in data.glob("cutouts/**/*.*") if ".fit" not in path.name]
    facts = {
        path.name: describe(str(path), DeclaredMock(), "r") for path in {*others, *data.glob("catalogs/*")}
    }
    assert {name: (found["rows"], len(found["columns"])) for name, found in facts.items()} == SHAPES
    assert {name for name in facts if "note" in facts[name]} == {"spirals1000.csv", "TNG100-1_sfrs.fits"}


def test_skyserver_and_mpa_rows(load, data):
    assert read_table(str(data / "catalogs/skyserver.csv"), required=["ra"])["ra"].round(3).tolist() == [
        219.578
    ]
    rows = load("CSBGs_MaNGA.csv", id="csfgID", log_mstar_msun="lgm_tot_p50", redshift="z")
    plain = np.genfromtxt(data / "catalogs/CSBGs_MaNGA.csv", delimiter=",", names=True)
    np.testing.assert_array_equal(rows["log_mstar_msun"], plain["lgm_tot_p50"])


def test_a_vizier_table_keeps_its_blanks_and_units(load, data):
    rows = load("asu.fit", id="EVCC", ra_deg="RAJ2000", mag="rmag", re_arcsec="R50")
    plain = fits.getdata(data / "catalogs/asu.fit")
    np.testing.assert_array_equal(rows["mag"], plain["rmag"])
    np.testing.assert_array_equal(rows["vcc"].isna(), plain["VCC"] == -32768)
    with pytest.raises(InputError, match="cz is in km/s"):
        load("asu.fit", id="EVCC", redshift="cz")


def test_an_ipac_table(load, data):
    path = data / "catalogs/table_irsa_catalog_search_results.tbl"
    rows, plain = read_table(str(path)), np.genfromtxt(path, skip_header=121, usecols=(6, 7, 11, 46))
    assert len(rows) == 197
    assert rows["j_m_2mass"].isna().any()
    np.testing.assert_array_equal(rows[["ra", "dec", "w1mpro", "j_m_2mass"]], plain)
    with pytest.raises(InputError, match="sigra is in arcsec"):
        load(path.name, id="designation", ra_deg="sigra")


def test_a_machine_readable_table(load):
    rows = load("apjaa5c41t3_mrt.txt", id="Star", mag="Kmag").set_index("id")
    assert len(rows) == 40
    assert rows.loc["S2", ["per", "mag"]].tolist() == [16, 13.95]
    assert rows.index[rows["per"].isna()].tolist() == ["S111"]  # its orbit is hyperbolic
    with pytest.raises(InputError, match="Per is in yr"):
        load("apjaa5c41t3_mrt.txt", id="Star", redshift="Per")


def test_a_vizier_file_of_two_tables(load, data):
    first, url = {"file": "arp_asu.tsv", "table": "VII_192_arpord"}, str(data / "catalogs/arp_asu.tsv")
    rows = load(first, id="Arp", ra_deg={"name": "RAJ2000", "unit": "hourangle"}, dec_deg="DEJ2000")
    assert rows["id"].tolist() == list(map(str, range(1, 339)))
    # Arp 3 is at 22 36 34, −02 54.3.
    np.testing.assert_allclose(rows.loc[2, ["ra_deg", "dec_deg"]].astype(float), [339.14167, -2.905], 1e-7)
    assert read_table(url, table=1).attrs["units"]["dim1"] == "arcmin"
    assert describe(url, DeclaredMock(), "r")["tables"] == ["VII_192_arpord", "VII_192_arplist"]
    with pytest.raises(InputError, match="Size is in arcmin"):
        load(first, id="Arp", re_arcsec="Size")
    with pytest.raises(InputError, match="several tables"):
        load("arp_asu.tsv", id="Arp")


def test_a_topcat_table_keeps_long_ids_and_loses_sentinels(load, data):
    rows = load("darg_mergers_10.fits", id="object1", redshift="specz2", log_mstar_msun="kmass1")
    plain = fits.getdata(data / "catalogs/darg_mergers_10.fits")
    assert rows["id"].tolist() == list(map(str, plain["object1"]))
    np.testing.assert_array_equal(rows["redshift"].isna(), plain["specz2"] == -9999)


def test_a_list_without_a_header(load, data):
    rows = load({"file": "directory_catalog_135.txt", "names": ["folder", "id", "log_mstar_msun"]})
    plain = np.loadtxt(data / "catalogs/directory_catalog_135.txt")
    np.testing.assert_array_equal(rows[["id", "log_mstar_msun"]].astype(float), plain[:, 1:])


def test_statmorph_measurements(load, data):
    rows = load({"format": "morphs", "file": "morphs_i.hdf5", "pixel_scale_arcsec": 0.25})
    with h5py.File(data / "catalogs/morphs_i.hdf5") as file:
        plain = {name: values[()] for name, values in file.items()}
    good = (plain["flag"] == 0) & (plain["flag_sersic"] == 0) & (plain["sn_per_pixel"] > 2.5)
    assert rows["id"].tolist() == list(map(str, plain["subfind_id"][good]))
    semi_axes = plain["sersic_rhalf"][good] * [np.ones(good.sum()), 1 - plain["sersic_ellip"][good]]
    np.testing.assert_allclose(rows["re_arcsec"], semi_axes.max(axis=0) / 4, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("spirals1000.csv", "dr7objid", "lost digits"),
        ("darg_mergers_10.fits", "object2", "lost digits"),
        ("TNG100-1_sfrs.fits", "ID", "overflowed their 16-bit column"),
    ],
)
def test_ids_that_were_ruined_before_publication_are_refused(load, name, column, message):
    with pytest.raises(InputError, match=message):
        load(name, id=column)
