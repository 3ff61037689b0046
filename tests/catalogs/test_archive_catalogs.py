from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from astropy.io import fits

from archive_tables import subfind_fields, write_groupcat, write_meert, write_morphs
from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.errors import InputError

NAN = np.nan
OBSERVED = pd.DataFrame(
    [
        (0.033, 10.5, 2.0, 1, 3.0, 1, 0),
        (0.040, 9.8, NAN, 0, 4.0, 1 + 2**19, 0),
        (0.055, 11.0, 0.001, NAN, 5.0, 1, 0),
        (0.040, 10.5, 1.0, 1, 3.0, 1 + 2**20, 0),
        (0.040, 10.5, 1.0, 1, NAN, 1, 0),
        (0.040, 10.5, 1.0, 1, 0.0, 1, 0),
        (0.040, NAN, 1.0, 1, 3.0, 1, 0),
        (0.040, 10.5, 1.0, 1, 3.0, 1, 1),
        (0.040, 9.4, 1.0, 1, 3.0, 1, 0),
        (0.060, 10.5, 1.0, 1, 3.0, 1, 0),
    ],
    columns=[
        "redshift",
        "log_mstar_msun",
        "sfr_msun_yr",
        "is_central",
        "re_arcsec",
        "finalflag",
        "flag_serexp",
    ],
).assign(id=[str(587722953305227531 + n) for n in range(10)], ra_deg=np.linspace(0, 359, 10), dec_deg=-1.2)
CUTS = {"log_mstar_msun": [9.5, None], "redshift": [0.033, 0.055]}
SIMULATED = pd.DataFrame(
    {
        "id": ["0", "7", "31", "58", "59"],
        "log_mstar_msun": [11.5, 10.0, 9.75, 10.5, 9.0],
        "sfr_msun_yr": [0, 2.5, 0.125, 1, 1],
        "is_central": [1.0, 0, 1, 0, 0],
        "x_mpc": [110.0, 1, 2, 3, 4],
        "subhalo_flag": [1, 1, 1, 0, 1],
    }
)


def load(catalog, **keys):
    return load_catalog(Catalogued(catalog=catalog, **keys))


@pytest.mark.parametrize("release", [7, 8])
def test_the_papers_sample_is_joined_and_cut(tmp_path, release):
    catalog = load(write_meert(tmp_path, OBSERVED, mpa_release=release), cuts=CUTS)
    names = ["id", "redshift", "log_mstar_msun", "sfr_msun_yr", "is_central", "re_arcsec", "ra_deg"]
    pd.testing.assert_frame_equal(catalog.rows[names], OBSERVED[names][:3], rtol=1e-6)
    fit = catalog.rows.loc[
        0, ["mag", "sersic_n", "axis_ratio", "angle_deg", "run", "rerun", "camcol", "field"]
    ]
    assert fit.tolist() == pytest.approx([16, 2, 0.7, 30, 94, 40, 1, 12])
    assert sorted(catalog.removed) == OBSERVED["id"][3:].tolist()
    assert catalog.notes[1:] == [
        "1 removed for a bad fit (bit 20 of finalflag); 9 left",
        "2 removed for an incomplete Sérsic fit; 7 left",
        "2 removed for having no log_mstar_msun; 5 left",
        "1 removed for log_mstar_msun outside 9.5 to inf; 4 left",
        "1 removed for redshift outside 0.033 to 0.055; 3 left",
        "3 rows kept: 3 have log_mstar_msun, 2 have sfr_msun_yr, 2 have is_central",
    ]


def test_the_mass_the_central_and_the_id_can_be_chosen(tmp_path):
    files = write_meert(tmp_path, OBSERVED) | {"mass_column": "Tab3_Pymorph", "yang_central": "brightest"}
    catalog = load(files, columns={"id": "galcount"}, cuts=CUTS)
    assert catalog.rows["id"].tolist() == ["1", "2", "3", "8"]
    assert sorted(map(int, catalog.removed)) == [4, 5, 6, 7, 9, 10]
    assert catalog.rows.loc[1, ["log_mstar_msun", "is_central"]].tolist() == pytest.approx([9.78, 1])


def test_flagged_sfrs_and_distant_group_members_are_missing(tmp_path):
    files = write_meert(tmp_path, OBSERVED[:2].assign(sfr_msun_yr=1.0))
    with fits.open(files["mpa_sfr"], mode="update") as hdus:
        hdus[1].data["FLAG"][0] = 1
    places = np.loadtxt(files["yang_galaxies"])
    places[0, 3] += 3 / 3600
    np.savetxt(files["yang_galaxies"], places)
    np.testing.assert_array_equal(load(files).rows[["sfr_msun_yr", "is_central"]], [[1, 1], [NAN, NAN]])


def test_tables_that_cannot_be_joined_are_refused(tmp_path):
    files, short = write_meert(tmp_path, OBSERVED), write_meert(tmp_path / "short", OBSERVED[:9])
    specific = write_meert(tmp_path / "specific", OBSERVED.assign(sfr_msun_yr=1e10))
    shuffled = tmp_path / "shuffled.dat"
    shuffled.write_text("\n".join(Path(files["masses"]).read_text().splitlines()[::-1]))
    for change, message in [
        *(({key: short[key]}, "has 9 rows") for key in ("models", "masses", "mpa_sfr")),
        ({"masses": str(shuffled)}, "not in the order"),
        ({"mpa_sfr": specific["mpa_sfr"]}, "does not hold log₁₀ of total SFRs"),
        ({"mpa_sfr": files["mpa_info"]}, "has neither MEDIAN"),
        ({"yang_galaxies": short["yang_galaxies"]}, "does not list the galaxies"),
        ({"yang_members": files["yang_galaxies"]}, "must be 1 or 2"),
        ({"models": files["cast"]}, "has no table 3"),
    ]:
        with pytest.raises(InputError, match=message):
            load(files | change)


@pytest.mark.parametrize("hubble", [0.6774, 0.704])
def test_a_group_catalogue_is_read_in_numeric_order_and_physical_units(tmp_path, hubble):
    catalog = load(
        write_groupcat(tmp_path, SIMULATED, hubble=hubble)["files"], cuts={"log_mstar_msun": [9.5, None]}
    )
    names = ["id", "log_mstar_msun", "sfr_msun_yr", "is_central", "x_mpc"]
    pd.testing.assert_frame_equal(catalog.rows[names], SIMULATED[names][:3], rtol=1e-6)
    assert catalog.rows["half_mass_radius_kpc"][0] == pytest.approx(4 / hubble / 1.0485)
    assert catalog.rows["log_mstar_2rhalf_msun"][0] == pytest.approx(11.5 - np.log10(2))
    assert catalog.removed.tolist() == ["58", "59"]
    assert "61 subhalos" in catalog.notes[0]


def test_files_of_one_field_give_what_chunks_give(tmp_path):
    for name, values in subfind_fields(SIMULATED).items():
        with h5py.File(tmp_path / f"{name.rpartition('/')[2]}.hdf5", "w") as file:
            file[name] = values
    single = {"format": "groupcat", "files": str(tmp_path / "*.hdf5")}
    with pytest.raises(InputError, match="Set `hubble`"):
        load(single)
    pd.testing.assert_frame_equal(
        load(single | {"hubble": 0.6774, "snapshot_redshift": 0.0485}).rows,
        load(write_groupcat(tmp_path, SIMULATED)).rows,
    )


def test_a_missing_chunk_or_a_second_snapshot_is_refused(tmp_path):
    files = write_groupcat(tmp_path, SIMULATED)
    with pytest.raises(InputError, match=r"`hubble` is 0\.704"):
        load(files | {"hubble": 0.704})
    write_groupcat(tmp_path, SIMULATED, snapshot=99, redshift=0)
    with pytest.raises(InputError, match="several snapshots"):
        load(files | {"files": str(tmp_path / "*/*.hdf5")})
    for chunk, message in (("11", "56 of the 61 rows"), ("4", "no chunk 4")):
        Path(files["files"].replace("*", chunk)).unlink()
        with pytest.raises(InputError, match=message):
            load(files)


def test_masses_within_30_kpc_replace_bound_ones(tmp_path):
    files = write_groupcat(tmp_path, SIMULATED, chunks=3) | {"masses_30kpc": str(tmp_path / "m.hdf5")}
    bound_msun = subfind_fields(SIMULATED)["Subhalo/SubhaloMassType"][:, 4] * 1e10 / 0.6774

    def with_masses(masses):
        with h5py.File(files["masses_30kpc"], "w") as file:
            file["Subhalo/StellarMasses_in_r30pkpc"] = masses
        return load(files).rows

    assert with_masses(bound_msun * 10**-0.1)["log_mstar_msun"][:2].tolist() == pytest.approx([11.4, 9.9])
    with pytest.raises(InputError, match="this snapshot's 61 subhalos"):
        with_masses(bound_msun[1:])
    with pytest.raises(InputError, match="expected M☉"):
        with_masses(bound_msun / 1e10)


def test_morphologies_join_by_id_with_their_flags(tmp_path):
    measured = pd.DataFrame(
        {"id": [31, 7, 0], "re_arcsec": [5, NAN, 2], "flag_sersic": [0, 1, 0], "sn_per_pixel": [9, 9, 2.5]}
    )
    morphs = write_morphs(tmp_path / "morphs_i.hdf5", measured)
    files = write_groupcat(tmp_path, SIMULATED, chunks=3)
    rows = load(files | {"morphs": morphs, "morphs_pixel_scale_arcsec": 0.396}).rows
    assert rows["id"].tolist() == ["31"]
    found = rows.loc[0, ["log_mstar_msun", "re_arcsec", "axis_ratio", "angle_deg"]]
    assert found.tolist() == pytest.approx([9.75, 5, 0.7, 30])
    assert load(morphs).rows["id"].tolist() == ["31"]
    assert "re_arcsec" not in load(morphs).rows
    swapped = write_morphs(tmp_path / "morphs_g.hdf5", measured.assign(axis_ratio=2.0), pixel_scale_arcsec=1)
    assert load(swapped).rows.loc[0, ["re_px", "axis_ratio", "angle_deg"]].tolist() == pytest.approx(
        [10, 0.5, 120]
    )
