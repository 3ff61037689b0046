import gzip
import random
from contextlib import suppress
from unittest.mock import Mock

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from llrcore.catalogs.load import load_catalog
from llrcore.catalogs.settings import Catalogued
from llrcore.errors import InputError, TemporaryError
from llrcore.io import limits, streams, urls
from llrcore.io.tables.reading import read_table

IDS = [587722953305227532, 587722953305227533]
TABLE = Table(
    {
        "ID": MaskedColumn([IDS[0], 0, IDS[1]], mask=[0, 1, 0]),
        "Mass": MaskedColumn([10.25, 9.5, 0], mask=[0, 0, 1], dtype="float32"),
        "Kind": ["a b", "c", "d"],
        "Central": [True, False, False],
    }
)
EXPECTED = pd.DataFrame(
    {
        "id": [str(IDS[0]), None, str(IDS[1])],
        "mass": [10.25, 9.5, np.nan],
        "kind": ["a b", "c", "d"],
        "central": [1.0, 0, 0],
    }
)
FORMATS = {
    "a.csv": {},
    "a.tsv": {"format": "ascii.tab"},
    "a.txt": {"format": "ascii.commented_header"},
    "a.ecsv": {},
    "a.fits": {},
    "a.fits.gz": {},
    "a.hdf5": {"path": "galaxies", "serialize_meta": True},
    "a.parquet": {},
    "a.vot": {"format": "votable"},
    "binary.xml": {"format": "votable", "tabledata_format": "binary2"},
}
VOTABLE = (
    '<VOTABLE version="1.4"><RESOURCE><TABLE {}><FIELD name="id" datatype="long"/><DATA>{}</DATA></TABLE>'
    "</RESOURCE></VOTABLE>"
)


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_keeps_long_ids_beside_a_blank_and_is_refused_when_cut_short(tmp_path, name):
    TABLE.write(path := tmp_path / name, **FORMATS[name])
    pd.testing.assert_frame_equal(read_table(str(path), required=["id"]), EXPECTED)
    whole = path.read_bytes()
    path.write_bytes(whole[: -2870 if name == "a.fits" else -12])
    with pytest.raises(InputError, match=r"cut short"):
        read_table(str(path), required=["id"])


def test_long_ids_survive_as_other_programs_store_them(tmp_path):
    pq.write_table(pa.table({"id": [IDS[0], None, IDS[1]]}), tmp_path / "null.parquet")
    pq.write_table(
        pa.table({"id": pa.array([IDS[0], None, IDS[1]], pa.decimal128(20))}), tmp_path / "d.parquet"
    )
    EXPECTED.set_index("id").to_parquet(tmp_path / "index.parquet")
    Table({"id": TABLE["ID"].astype("uint64")}).write(tmp_path / "unsigned.fits")
    Table({"id": EXPECTED["id"].fillna("").tolist()}).write(tmp_path / "text.fits")
    for name, ids in {"text": EXPECTED["id"].fillna("").tolist(), "sentinel": [IDS[0], -1, IDS[1]]}.items():
        with h5py.File(tmp_path / f"{name}.h5", "w") as file:
            file["id"] = ids
    for path in tmp_path.iterdir():
        pd.testing.assert_series_equal(read_table(str(path))["id"], EXPECTED["id"], obj=path.name)


def test_blanks_of_an_ascii_fits_table_are_not_zeros(tmp_path):
    columns = [fits.Column("id", "I18", array=IDS), fits.Column("sfr", "F6.2", array=[12.25, 0])]
    fits.TableHDU.from_columns(columns).writeto(path := tmp_path / "a.fits")
    path.write_bytes(path.read_bytes().replace(b"12.25", b"     "))
    table = read_table(str(path))
    assert table["id"].tolist() == list(map(str, IDS))
    np.testing.assert_array_equal(table["sfr"], [np.nan, 0])


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (np.array(IDS, "float64"), "lost digits"),
        (np.array([2**24 + 2], "float32"), "lost digits"),
        ((IDS[0] + 70001 * np.arange(5)).astype("float64").astype("int64"), "lost digits"),
        (np.array([3, 40000]).astype("int16"), "overflowed their 16-bit"),
    ],
)
def test_ruined_ids_are_refused(tmp_path, ids, message):
    Table({"id": ids}).write(tmp_path / "a.fits")
    with pytest.raises(InputError, match=message):
        read_table(str(tmp_path / "a.fits"))


def test_one_of_several_tables_and_an_element_of_a_vector_can_be_named(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.update({"first/id": [1], "second/id": [2, 3], "second/Pos": [[1, 2, 3], [4, 5, 6]]})
    hdus = [fits.BinTableHDU(Table({"id": [1]}), name="first")]
    hdus += [fits.BinTableHDU(Table({"id": [2, 3], "Pos": [[1, 2, 3], [4, 5, 6]]}), name="second")]
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "a.fits")
    for path in map(str, tmp_path.iterdir()):
        entry = Catalogued(catalog={"file": path, "table": "Second"}, columns={"y_mpc": "Pos[1]"})
        assert load_catalog(entry).rows.to_dict("list") == {"id": ["2", "3"], "y_mpc": [2, 5]}
        with pytest.raises(InputError, match="several tables"):
            read_table(path)


@pytest.mark.parametrize("kind", ["link", "virtual", "raw"])
def test_hdf5_references_to_other_files_are_not_followed(tmp_path, kind):
    with h5py.File(other := str(tmp_path / "other.hdf5"), "w") as file:
        file["id"] = [1, 2]
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        if kind == "link":
            file["id"] = h5py.ExternalLink(other, "id")
        elif kind == "raw":
            file.create_dataset("id", (2,), "int64", external=[(other, 0, 16)])
        else:
            layout = h5py.VirtualLayout((2,), "int64")
            layout[:] = h5py.VirtualSource(other, "id", (2,))
            file.create_virtual_dataset("id", layout)
    with pytest.raises(InputError, match="refers to another file"):
        read_table(str(tmp_path / "a.hdf5"))


def test_votable_references_to_other_files_are_not_followed(tmp_path):
    (other := tmp_path / "other").write_bytes(bytes(8))
    entity = f'<!DOCTYPE VOTABLE [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    for text, message in [
        (VOTABLE.format("", f'<BINARY><STREAM href="{other.as_uri()}"/></BINARY>'), "in another file"),
        (VOTABLE.format("", f'<FITS><STREAM href="{other.as_uri()}"/></FITS>'), "in another file"),
        (entity + VOTABLE.format("", "<TABLEDATA><TR><TD>&x;</TD></TR></TABLEDATA>"), "XML entities"),
    ]:
        (tmp_path / "a.vot").write_text(text)
        with pytest.raises(InputError, match=message):
            read_table(str(tmp_path / "a.vot"))


def test_small_files_that_claim_huge_tables_are_refused_unread(tmp_path):
    with h5py.File(tmp_path / "rows.hdf5", "w") as file:
        file.create_dataset("id", (10**10,), "int64", chunks=True)
    with h5py.File(tmp_path / "wide.hdf5", "w") as file:
        file.create_dataset("id", (10, 10**9), "int64", chunks=True)
    (tmp_path / "rows.vot").write_text(VOTABLE.format('nrows="10000000000"', "<TABLEDATA/>"))
    (tmp_path / "wide.csv").write_text(",".join(f"c{n}" for n in range(5000)))
    TABLE.write(tmp_path / "rows.fits")
    claim = (
        (tmp_path / "rows.fits")
        .read_bytes()
        .replace(b"NAXIS2  =" + b"3".rjust(21), b"NAXIS2  =" + b"99999999".rjust(21))
    )
    (tmp_path / "rows.fits").write_bytes(claim)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="has more than"):
            read_table(str(path))


def test_the_limit_on_size_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 10**5)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"id\n" + b"1" * 10**6))
    pq.write_table(pa.table({"id": np.zeros(10**5)}), tmp_path / "a.parquet")
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 10**4
        with pytest.raises(InputError, match="more than 100,000 bytes"):
            read_table(str(path))


@pytest.mark.parametrize("name", ["a.csv", "a.fits", "a.fits.gz", "a.hdf5"])
def test_a_large_file_is_read_in_parts_and_a_failure_of_storage_is_not_called_damage(
    tmp_path, monkeypatch, name
):
    def fail(*_, **__):
        raise TemporaryError("the bucket is away")

    TABLE.write(tmp_path / name, **FORMATS[name])
    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    pd.testing.assert_frame_equal(read_table(str(tmp_path / name)), EXPECTED)
    monkeypatch.setattr(urls, "read", fail)
    with pytest.raises(TemporaryError):
        read_table(str(tmp_path / name))


def test_a_file_that_is_read_whole_costs_a_request_for_each_block(tmp_path, monkeypatch):
    (path := tmp_path / "a.csv").write_text("id\n" + "1234567\n" * 2**17)
    monkeypatch.setattr(streams, "BLOCK_BYTES", 2**18)
    monkeypatch.setattr(urls, "read", read := Mock(wraps=urls.read))
    assert len(read_table(str(path))) == 2**17
    assert read.call_count <= 6


def mangled(rng):
    """A small catalogue after a few random edits."""
    text = f"id,ra_deg,log_mstar_msun,note\n{IDS[0]},1.5,10.25,a\n{IDS[1]},2.5,,b\n7,3.5,9.5,c\n"
    data = text.replace(",", rng.choice(",;\t| ")).encode()
    pieces = [
        *',;\t| "#\n\r\0.-e\x0c\x85\u2028\ufeff−٣',
        "\n\n",
        "id",
        "--",
        "inf",
        "1e999",
        "1,234",
        "9" * 20,
        "1:2:3",
    ]
    for _ in range(rng.randint(1, 6)):
        at = rng.randint(0, len(data))
        piece = rng.choice([b"", rng.choice(pieces).encode(), rng.choice(pieces).encode(), rng.randbytes(1)])
        data = data[:at] + piece + data[at + rng.choice([0, 0, 1, 1, 5, 30]) :]
    return data


def test_mangled_text_is_read_or_refused(tmp_path):
    rng, path = random.Random(0), tmp_path / "a.csv"
    for _ in range(120):
        path.write_bytes(mangled(rng))
        with suppress(InputError):
            assert load_catalog(Catalogued(catalog=str(path))).rows["id"].notna().all()
