import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from pydantic import ValidationError

from llrcore.catalogs.joins import repeats_on_sky, rows_for
from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.scores import read_scores
from llrcore.catalogs.settings import Catalogued
from llrcore.errors import InputError

IDS = ["587722953305227532", "587722953305227533"]
CLEAN = f"id,log_mstar_msun,sfr_msun_yr,is_central\n{IDS[0]},10.25,0,1\n{IDS[1]},9.75,,0\n"
SPACED = CLEAN.replace(",,", ',"",').replace(",", "   ")
EXPECTED = pd.DataFrame(
    {"id": IDS, "log_mstar_msun": [10.25, 9.75], "sfr_msun_yr": [0, np.nan], "is_central": [1.0, 0.0]}
)
VIZIER = (
    "#\n#   VizieR Astronomical Server\n#RESOURCE=yCat_1\n#Table\tJ_X_1_table2:\n"
    "#Column\tobjID\t(I18)\tSDSS object\t[ucd=meta.id]\n#Column\tlogM\t(F6.3)\tMass\t[ucd=phys.mass]\n\n"
    'objID\tlogM\tRAJ2000\tDEJ2000\tRmag\trmag\n \t[Msun]\t"h:m:s"\t"d:m:s"\tmag\tmag\n'
    "------------------\t------\t-----------\t---------\t----\t----\n"
    f"{IDS[0]}\t10.250\t01 30 00.00\t-00 30 36\t-20.1\t16.2\n"
    f"{IDS[1]}\t      \t12 00 36.00\t+10 15 00\t-21.0\t15.1\n\n"
)
VIZIER_UNITS = f"""#
#Table\tJ_X_1_table2:
objID|SFR|R|Mass
 |[Msun/yr]|arcmin|10+10Msun
-------------------|-----|---|----
 {IDS[0]}|-1.00|0.5|10.0
{2**63 + 1}|     |   | 1.0
"""
IPAC = f"""\\fixlen = T
|              objID|         SFR|     R|     Mass|
|               long|      double|double|   double|
|                   |log(Msun/yr)|arcmin|1e10 Msun|
|               null|          -9|  null|     null|
  {IDS[0]}        -1.00    0.5      10.0
 {2**63 + 1}        -9.00   null       1.0
"""
MRT = f"""Title: Two galaxies
{"=" * 80}
Byte-by-byte Description of file: table1.txt
{"-" * 80}
   Bytes Format Units     Label  Explanations
{"-" * 80}
   1- 19 I19    ---       objID  Identifier
  21- 25 F5.2   [Msun/yr] SFR    ?=0 Star formation rate
  27- 29 F3.1   arcmin    R      ? Half-light radius
  31- 34 F4.1   10+10Msun Mass   Stellar mass
{"-" * 80}
 {IDS[0]} -1.00 0.5 10.0
{2**63 + 1}  0.00      1.0
"""


def load(tmp_path, text, **keys):
    (tmp_path / "a.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return load_catalog(Catalogued(**{"catalog": "a.csv"} | keys).resolved(str(tmp_path)))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("10.25", '"10,25"').replace("9.75", '"9,75"'),
        CLEAN.replace(",", " , ").upper(),
        "My galaxies by ID, 2024\n\n" + CLEAN.replace("\n", "\n,,,\n") + "\n",
        "#Table1\n" + CLEAN.replace(",,", ",-999,"),
        "# " + CLEAN.replace(",1\n", ",True\n").replace(",,0", ",NULL,false"),
        CLEAN.replace("\n", ",\n"),
        CLEAN + CLEAN,
        CLEAN.replace(",1\n", ",1\n-,-,-,-\n"),
        CLEAN + "#3,11.5,2,1\n",
        SPACED + "# 3 11.5 2 1\n",
        "# Made by a script\n#  " + SPACED.replace("\n", " \n  ") + "# The end\n",
    ],
)
def test_a_catalogue_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    pd.testing.assert_frame_equal(load(tmp_path, text).rows, EXPECTED)


def test_a_file_without_a_header_takes_names(tmp_path):
    text = SPACED.partition("\n")[2]
    named = load(tmp_path, text, catalog={"file": "a.csv", "names": list(EXPECTED)})
    pd.testing.assert_frame_equal(named.rows, EXPECTED)
    with pytest.raises(InputError, match="It has: column_1, column_2"):
        load(tmp_path, text)
    with pytest.raises(InputError, match="the 2 columns that `names` lists"):
        load(tmp_path, text, catalog={"file": "a.csv", "names": ["id", "mag"]})


@pytest.mark.parametrize("delimiter", "\t;|")
def test_a_vizier_export_reads_as_it_comes(tmp_path, delimiter):
    ra = {"name": "RAJ2000", "unit": "hourangle"}
    columns = {"id": "objID", "log_mstar_msun": "logM", "ra_deg": ra, "dec_deg": "DEJ2000"}
    text = VIZIER.replace("\t", delimiter)
    rows = load(tmp_path, text, columns=columns).rows
    assert rows["id"].tolist() == IDS
    np.testing.assert_allclose(
        rows[["log_mstar_msun", "ra_deg", "dec_deg"]], [[10.25, 22.5, -0.51], [np.nan, 180.15, 10.25]]
    )
    assert len(load(tmp_path, text, columns={"id": "objID"}).rows) == 2
    with pytest.raises(InputError, match="unit: hourangle"):
        load(tmp_path, text, columns=columns | {"ra_deg": "RAJ2000"})
    with pytest.raises(InputError, match="more than one column called rmag"):
        load(tmp_path, text, columns=columns | {"mag": "rmag"})


@pytest.mark.parametrize(
    ("ours", "declared", "cells", "expected"),
    [
        ("log_mstar_msun", {"scale": "linear"}, "1e10 0 -999", [10, np.nan, np.nan]),
        ("log_mstar_msun", {"scale": "linear", "unit": "1e10 Msun/h", "hubble": 0.7}, "7 0.07", [11, 9]),
        ("log_mstar_msun", {"unit": "Msun/h**2", "hubble": 0.5}, "10 -1", [10 + np.log10(4), np.nan]),
        ("log_mstar_msun", {"unit": "1e10 Msun", "missing": [-1]}, "-0.5 -1", [9.5, np.nan]),
        ("sfr_msun_yr", {"scale": "log"}, "-1 0 -99 -9999 -inf", [0.1, 1, np.nan, np.nan, 0]),
        ("sfr_msun_yr", {"unit": "Msun/Gyr"}, "2e9 0 -99.9", [2, 0, np.nan]),
        ("re_arcsec", {"unit": "0.396 arcsec"}, "10 0 -999", [3.96, np.nan, np.nan]),
        ("x_mpc", {"unit": "ckpc/h", "hubble": 0.5}, "1000 0", [2, 0]),
        ("angle_deg", {"unit": "rad"}, f"{np.pi / 2} -999", [90, np.nan]),
        ("position_angle_deg", {}, "-99 -9999", [-99, np.nan]),
        ("mag", {}, "17 99 999 -9999", [17, np.nan, np.nan, np.nan]),
    ],
)
def test_a_mapping_states_scale_and_unit(tmp_path, ours, declared, cells, expected):
    text = "Name,Their Value\n" + "".join(f"g{n},{cell}\n" for n, cell in enumerate(cells.split()))
    rows = load(tmp_path, text, columns={"id": "name", ours: {"name": "their value", **declared}}).rows
    np.testing.assert_allclose(rows[ours], expected)


def test_a_unit_or_logarithm_that_the_file_states_is_not_ignored(tmp_path):
    table = Table(
        {"id": [1], "R": [0.5], "S": [0.5], "logS": [0.5]}, units={"R": "arcmin", "S": "dex(Msun/yr)"}
    )
    table.write(tmp_path / "a.ecsv")

    def rows(**columns):
        return load_catalog(Catalogued(catalog=str(tmp_path / "a.ecsv"), columns=columns)).rows

    assert rows(re_arcsec={"name": "R", "unit": "arcmin"})["re_arcsec"][0] == pytest.approx(30)
    for columns, message in [
        ({"re_arcsec": "R"}, "is in arcmin"),
        ({"re_arcsec": {"name": "R", "unit": "kpc"}}, "cannot be turned into arcsec"),
        ({"re_arcsec": {"name": "R", "unit": "furlongs"}}, "not one that Astropy reads"),
        ({"x_mpc": {"name": "R", "unit": "Mpc/h"}}, "needs `hubble`"),
        ({"sfr_msun_yr": "S"}, "scale: log"),
        ({"sfr_msun_yr": "logS"}, "scale: log"),
    ]:
        with pytest.raises(InputError, match=message):
            rows(**columns)


def test_cuts_are_inclusive_counted_and_failed_by_missing_values(tmp_path):
    text = "id,log_mstar_msun,petroMag\n1,9.5,17\n2,9.4,17\n3,,17\n4,11,-9999\n5,11,18\n,11,17\n"
    catalog = load(tmp_path, text, cuts={"log_mstar_msun": [9.5, None], "petroMag": [None, 17.77]})
    assert catalog.rows["id"].tolist() == ["1"]
    assert catalog.was_removed(pd.Series(["1", "002", "3", "4", "5", "6"])).tolist() == [0, 1, 1, 1, 1, 0]
    assert catalog.notes[1:] == [
        "1 removed for a blank ID; 5 left",
        "1 removed for having no log_mstar_msun; 4 left",
        "1 removed for log_mstar_msun outside 9.5 to inf; 3 left",
        "1 removed for having no petromag; 2 left",
        "1 removed for petromag outside -inf to 17.77; 1 left",
        "1 rows kept: 1 have log_mstar_msun, 0 have sfr_msun_yr, 0 have is_central",
    ]
    with pytest.raises(InputError, match="No row"):
        load(tmp_path, text, cuts={"log_mstar_msun": [12, None]})
    with pytest.raises(InputError, match="`cuts` names redshift"):
        load(tmp_path, text, cuts={"redshift": [0, 1]})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"columns": {"log_mstar": "logM"}}, "did you mean `log_mstar_msun`"),
        ({"cuts": {"redshift": [0.055, 0.033]}}, "lower first"),
        ({"catalog": None, "cuts": {"redshift": [0, 1]}}, "need a `catalog`"),
        ({"catalog": {"format": "meert", "cast": "a", "models": "b", "mpa_info": "c"}}, "go together"),
    ],
)
def test_wrong_settings_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Catalogued(**{"catalog": "a.csv"} | keys)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(IDS[0], "5.87723E+17"), "lost digits"),
        (CLEAN.replace(IDS[0], "587722953305227000").replace(IDS[1], "587722953305228000"), "lost digits"),
        (CLEAN.replace(IDS[0], "587722953305227520.0"), "lost digits"),
        (CLEAN.replace(IDS[1], IDS[0]), "different rows"),
        (CLEAN.replace("id,", "name,"), "no column id"),
        (CLEAN.replace("10.25", "1.8e10"), "log₁₀"),
        (CLEAN.replace("10.25,0", "10.25,-0.5"), "not its logarithm"),
        (CLEAN.replace("9.75", "about ten"), "line 3"),
        (CLEAN.replace("\n5", "\n# a note\n5").replace("9.75", "about ten"), "line 5"),
        (CLEAN.replace(",0,", ',"1,234",'), "decimals or thousands"),
        (CLEAN.replace(",", ";").replace(".", ",").replace(";0;", ";1.234;"), "decimals or thousands"),
        *((CLEAN.replace(",0,", f",{word},"), f"sfr_msun_yr is '{word}'") for word in ("N", "no", "False")),
        (CLEAN.replace(",0,", ",no,").replace(",,", ",yes,"), "sfr_msun_yr is 'no'"),
        (CLEAN.replace(",1\n", ",2\n"), "0 for a satellite"),
        (CLEAN + "1,2,3,4,5\n", "Row #4: Expected 4 columns, got 5"),
        (CLEAN[:-6], "Row #3: Expected 4 columns, got 2"),
        ('id,note\n1,"open\n2,b\n3,c\n', "not closed"),
        ('id,note,x\n1,"open,5\n2,"b",6\n', "not closed"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("utf-16-le"), "UTF-8"),
        (CLEAN.partition("\n")[0], "No row"),
        (IPAC[:-20], "cut short"),
        (MRT[:-12], "cut short"),
        ("\n\n", "is blank"),
        ("", "is empty"),
    ],
)
def test_a_bad_catalogue_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_ids_that_end_in_zero_bits_by_design_are_not_taken_for_rounded_ones(tmp_path):
    spec_obj_ids = [str((266 << 50) + (fiber << 38) + (1602 << 24) + (26 << 10)) for fiber in range(1, 30)]
    assert load(tmp_path, "\n".join(["id", *spec_obj_ids])).rows["id"].tolist() == spec_obj_ids


def test_sentinels_among_scores_become_missing(tmp_path):
    header = "dataset;id;llr;mag;re_arcsec;sersic_n;sfr_msun_yr\n"
    (tmp_path / "a.csv").write_text(header + "Observed;1;-99;99;0;1,5;0\n100;2;-9999;17;-999;2;-99\n")
    scores = read_scores(str(tmp_path / "a.csv"), measured=True)
    assert scores["dataset"].tolist() == ["observed", "100"]
    expected = [[-99, np.nan, np.nan, 1.5, 0], [np.nan, 17, np.nan, 2, np.nan]]
    np.testing.assert_array_equal(scores.iloc[:, 2:], expected)


def test_datasets_that_are_numbered_are_still_names(tmp_path):
    Table({"dataset": [50, 100], "id": [1, 1], "llr": [0.5, 2]}).write(tmp_path / "a.fits")
    assert read_scores(str(tmp_path / "a.fits"), measured=False)["dataset"].tolist() == ["50", "100"]


def test_yes_and_no_are_numbers_only_in_a_column_of_truth_values(tmp_path):
    text = "id,Cen,barred,other_sfr,side\n1,Y,yes,1.5,N\n2,n,No,no,Y\n3,1.0,,2,N\n"
    rows = load(tmp_path, text, columns={"is_central": "Cen"}).rows
    np.testing.assert_array_equal(rows[["is_central", "barred"]].T, [[1, 0, 1], [1, 0, np.nan]])
    assert rows[["other_sfr", "side"]].T.to_numpy().tolist() == [["1.5", "no", "2"], ["N", "Y", "N"]]

    Table({"id": [1], "sfr_msun_yr": [False]}).write(tmp_path / "a.fits")
    with pytest.raises(InputError, match="row 1: sfr_msun_yr is 'False'"):
        load_catalog(Catalogued(catalog=str(tmp_path / "a.fits")))

    scores = "dataset,id,llr,is_central,sfr_msun_yr\nobserved,1,5,no,{}\n"
    (tmp_path / "a.csv").write_text(scores.format(2))
    assert read_scores(str(tmp_path / "a.csv"), measured=False)["is_central"].tolist() == [0]
    (tmp_path / "a.csv").write_text(scores.format("no"))
    with pytest.raises(InputError, match="line 2: sfr_msun_yr is 'no'"):
        read_scores(str(tmp_path / "a.csv"), measured=False)


def test_a_doubtful_comma_is_no_decimal_mark_in_a_column_that_is_only_carried_along(tmp_path):
    text = "id\tredshift\tcz\n1\t0.04\t12,345\n"
    assert load(tmp_path, text).rows["cz"].tolist() == ["12,345"]
    assert load(tmp_path, text.replace(".", ",")).rows["cz"].tolist() == [12.345]


@pytest.mark.parametrize("text", [IPAC, MRT, VIZIER_UNITS], ids=["ipac", "mrt", "vizier"])
def test_the_archives_text_formats_keep_long_ids_nulls_and_units(tmp_path, text):
    sfr, size = {"name": "SFR", "scale": "log"}, {"name": "R", "unit": "arcmin"}
    mass = {"name": "Mass", "scale": "linear", "unit": "1e10 Msun"}
    columns = {"id": "objID", "sfr_msun_yr": sfr, "re_arcsec": size, "log_mstar_msun": mass}
    rows = load(tmp_path, text, columns=columns).rows
    assert rows["id"].tolist() == [IDS[0], str(2**63 + 1)]
    np.testing.assert_allclose(rows[list(columns)[1:]], [[0.1, 30, 11], [np.nan, np.nan, 10]])
    for unstated, message in [
        ({"re_arcsec": "R"}, "R is in arcmin"),
        ({"sfr_msun_yr": "SFR"}, "seems to be a logarithm"),
        ({"log_mstar_msun": "Mass"}, "states that Mass is in"),
    ]:
        with pytest.raises(InputError, match=message):
            load(tmp_path, text, columns=columns | unstated)


def test_a_sign_under_a_bar_of_an_ipac_header_is_kept(tmp_path):
    text = "| id|dec_deg|\n|int| double|\n   1-12.3456\n"
    assert load(tmp_path, text).rows["dec_deg"].tolist() == [-12.3456]


def test_one_of_viziers_tables_is_named_even_if_they_have_the_same_columns(tmp_path):
    text = VIZIER + "\n#" * 2000 + VIZIER.replace("table2", "table3").replace("10.250", "11.5")
    keys = {"columns": {"id": "objID", "log_mstar_msun": "logM"}}
    for table, mass in ((0, 10.25), (1, 11.5), ("J_X_1_table3", 11.5)):
        rows = load(tmp_path, text, catalog={"file": "a.csv", "table": table}, **keys).rows
        np.testing.assert_array_equal(rows["log_mstar_msun"], [mass, np.nan])
    with pytest.raises(InputError, match=r"several tables \(J_X_1_table2, J_X_1_table3\)"):
        load(tmp_path, text, **keys)
    with pytest.raises(InputError, match="line 2024: logm is 'x'"):
        load(tmp_path, text.replace("11.5", "x"), catalog={"file": "a.csv", "table": 1}, **keys)


def test_rows_join_by_id_and_not_by_order(tmp_path):
    catalog = load(tmp_path, "id,x\n42,1\n7,2\nb,3\n").rows
    np.testing.assert_array_equal(
        rows_for(pd.Series(["b", "00042", "none", "7"]), catalog)["x"], [3, 1, np.nan, 2]
    )


def test_repeats_are_found_on_the_sky_across_zero_right_ascension():
    ra, dec = pd.Series([359.9999, 10, 0.0001, np.nan, 10.001]), pd.Series([5.0, 5, 5, 5, 5])
    assert repeats_on_sky(ra, dec) == {2: 0}
