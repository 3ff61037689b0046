import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import MaskedColumn, Table

from llrcore.errors import InputError
from llrcore.survey.catalog import read_catalog, repeats_on_sky, rows_for

IDS = ["587722953305227532", "587722953305227533"]
CLEAN = f"id,log_mstar_msun,sfr_msun_yr,is_central\n{IDS[0]},10.25,0,1\n{IDS[1]},9.75,,0\n"
EXPECTED = pd.DataFrame(
    {"id": IDS, "log_mstar_msun": [10.25, 9.75], "sfr_msun_yr": [0, np.nan], "is_central": [1.0, 0.0]}
)


def read(tmp_path, text, rename=None):
    (tmp_path / "a.csv").write_bytes(text.encode() if isinstance(text, str) else text)
    return read_catalog(str(tmp_path / "a.csv"), rename or {}).reset_index(drop=True)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").upper(),
        "My galaxies, 2024\n\n" + CLEAN.replace("\n", "\n,,,\n") + "\n",
        "#Table1\n" + CLEAN.replace(",,", ",-999,"),
        "# " + CLEAN.replace(",1\n", ",True\n").replace(",,0", ",NULL,false"),
        CLEAN.replace("\n", ",\n"),
    ],
)
def test_a_catalogue_as_people_save_it_reads_like_a_clean_one(tmp_path, text):
    pd.testing.assert_frame_equal(read(tmp_path, text), EXPECTED)


def test_long_ids_beside_a_blank_stay_exact_in_binary_tables(tmp_path):
    numbers = [*map(int, IDS), 0]
    Table({"ID": MaskedColumn(numbers, mask=[0, 0, 1]), "z": [1, 2, 3]}).write(tmp_path / "a.fits")
    pq.write_table(pa.table({"ID": [*numbers[:2], None], "z": [1, 2, 3]}), tmp_path / "a.parquet")
    for name in ("a.fits", "a.parquet"):
        assert read_catalog(str(tmp_path / name), {})["id"].tolist() == IDS


def test_columns_can_be_renamed(tmp_path):
    text = CLEAN.replace("id,log_mstar_msun", "ObjID,Log Mass")
    pd.testing.assert_frame_equal(
        read(tmp_path, text, {"id": "objID", "log_mstar_msun": "log mass"}), EXPECTED
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(IDS[0], "5.87723E+17"), "lost digits"),
        (CLEAN.replace(IDS[1], IDS[0]), "different rows"),
        (CLEAN.replace("id,", "name,"), "no column id"),
        (CLEAN.replace("10.25", "1.8e10"), "log₁₀"),
        (CLEAN.replace("10.25,0", "10.25,-0.5"), "not its logarithm"),
        (CLEAN.replace("9.75", "about ten"), "line 3"),
        (CLEAN.replace(",1\n", ",2\n"), "0 for a satellite"),
        (CLEAN + "1,2,3,4,5\n", "not a table"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("", "not a table"),
    ],
)
def test_a_bad_catalogue_is_refused_with_its_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_rows_join_by_id_and_not_by_order(tmp_path):
    catalog = read(tmp_path, "id,x\n42,1\n7,2\nb,3\n")
    np.testing.assert_array_equal(
        rows_for(pd.Series(["b", "00042", "none", "7"]), catalog)["x"], [3, 1, np.nan, 2]
    )


def test_repeats_are_found_on_the_sky_across_zero_right_ascension():
    ra, dec = pd.Series([359.9999, 10, 0.0001, np.nan, 10.001]), pd.Series([5.0, 5, 5, 5, 5])
    assert repeats_on_sky(ra, dec) == {2: 0}
