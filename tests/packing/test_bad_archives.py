"""Archives that must be refused, with nothing unpacked and no code run."""

import io
import os
import pickle
import stat
import struct
import warnings
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from llrcore.errors import InputError
from llrcore.io import limits
from llrcore.io.archive import ArchiveWriter, opened
from llrcore.io.manifest import MANIFEST, FolderWriter
from llrcore.reference import SavedReference
from packing.references import changed, members, stored_under


def zipped(entries, compression=zipfile.ZIP_STORED):
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in entries:
            archive.writestr(name, data, compression, compresslevel=1)
    return file.getvalue()


def link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


@pytest.fixture
def refused(tmp_path):
    def check(data, message):
        (file := tmp_path / "toy.zip").write_bytes(data)
        before = set(tmp_path.rglob("*"))
        with pytest.raises(InputError, match=message) as refusal:
            SavedReference.at(str(file))
        assert str(file) in str(refusal.value)
        assert set(tmp_path.rglob("*")) == before

    return check


@pytest.mark.parametrize(
    ("name", "message"),
    [
        *((name, "outside its folder") for name in ("../a.txt", "sky/../../a.txt", "..\\a.txt", "C:/a.txt")),
        *((name, "outside its folder") for name in ("{folder}/a.txt", "METHOD.json", "method.json/a.txt")),
        (link("sky"), "outside its folder"),
        (link("link.txt"), "is a link"),
        ("method.json", "is there twice"),
        (MANIFEST, "is there twice"),
        ("run.py", "disagree about 'run.py'"),
    ],
)
def test_a_member_that_does_not_belong_is_refused(packed, refused, tmp_path, name, message):
    name = name.format(folder=tmp_path) if isinstance(name, str) else name
    refused(zipped([*members(packed[2]).items(), (name, b"..")]), message)


def test_missing_changed_and_truncated_content_is_refused(packed, refused):
    files, whole = members(packed[2]), packed[2].read_bytes()
    refused(zipped(one for one in files.items() if one[0] != "sky/1/test.npy"), "disagree about 'sky/1/test")
    refused(zipped((files | {"method.json": files["method.json"][::-1]}).items()), "its checksum differs")
    refused(zipped((files | {MANIFEST: b"[]"}).items()), "not a manifest")
    newer = files[MANIFEST].replace(b'"format_version": 2', b'"format_version": 3')
    refused(zipped((files | {MANIFEST: newer}).items()), "Upgrade galaxy-llr")
    for length in (4, 100, len(whole) // 2, len(whole) - 1):
        refused(whole[:length], "damaged or cut short.*Download it again")
    for other in (b"", b"<html>Sign in</html>", zipped([("table.csv", b"1")])):
        refused(other, "is not a reference")


def test_any_changed_byte_is_refused_or_changes_nothing(tmp_path):
    writer = ArchiveWriter(str(file := tmp_path / "small.zip"), "key", version=2, replace=False)
    writer.write("a/b.txt", b"content")
    writer.finish()
    whole, outcomes = file.read_bytes(), set()
    for at, flip in np.ndindex(len(whole), 2):
        data = bytearray(whole)
        data[at] ^= (1, 255)[flip]
        try:
            folder = opened(io.BytesIO(data), "small.zip")
            outcomes.add(folder and (folder.key, *map(folder.read, folder.files)))
        except InputError:
            outcomes.add(None)
    assert outcomes == {None, ("key", b"content")}


def test_bombs_are_refused_though_their_manifests_are_true(refused, tmp_path):
    column = pa.DictionaryArray.from_arrays(np.zeros(10**5, "int32"), ["x" * 10**5])
    pq.write_table(pa.table({"id": column}), table := io.BytesIO(), store_schema=False)
    for name, bomb in (("zeros.npy", bytes(limits.ANY_PACKING_BYTES + 1)), ("a.parquet", table.getvalue())):
        (writer := FolderWriter(str(tmp_path / name), "key")).write(name, bomb)
        writer.finish()
        refused(zipped(stored_under(tmp_path / name).items(), zipfile.ZIP_DEFLATED), "unpacks to over 64 MiB")
    refused(zipped([(MANIFEST, b"{}")], zipfile.ZIP_BZIP2), "compressed in an unusual way")


def test_a_size_that_is_claimed_is_not_believed(refused):
    def claiming(size):
        data = bytearray(zipped([(MANIFEST, bytes(10**7))], zipfile.ZIP_DEFLATED))
        struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, size)
        return data

    refused(claiming(10), "damaged")
    refused(claiming(2**31), "unpacks to over 4 MiB")


@pytest.mark.parametrize(("count", "width"), [(limits.MOST_MEMBERS + 1, 1), (100, 60_000)])
def test_a_long_list_of_members_is_refused(refused, count, width):
    names = [MANIFEST, *(f"{number:0{width}}.txt" for number in range(count))]
    refused(zipped((name, b"") for name in names), "lists more than 20,000 files")


def test_an_oversized_file_is_refused_unread(tmp_path):
    (file := tmp_path / "toy.zip").write_bytes(b"PK\x03\x04")
    os.truncate(file, limits.MOST_ARCHIVE_BYTES + 1)
    with pytest.raises(InputError, match="over 16 GiB"):
        SavedReference.at(str(file))


def test_a_key_cannot_lead_a_leaderboard_out_of_its_folder(tmp_path):
    changed(tmp_path / "folder", key="../../outside")
    (tmp_path / "toy.zip").write_bytes(zipped(stored_under(tmp_path / "folder").items()))
    with pytest.raises(InputError, match="no usable key"):
        SavedReference.at(str(tmp_path / "toy.zip"))


def test_pickles_in_tables_and_networks_are_never_loaded(tmp_path):
    from llrcore.model.network import PixelCNN

    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    marks = {"ARROW:extension:name": "arrow.py_extension_type"}
    field = pa.field(
        "x", pa.int64(), metadata=marks | {"ARROW:extension:metadata": pickle.dumps(Payload(), 0)}
    )
    catalog = pa.table([["10"], [1]], schema=pa.schema([("id", pa.string()), field]))
    pq.write_table(catalog, table := io.BytesIO())
    np.savez(network := io.BytesIO(), spec=np.array(Payload(), object), weights=[0.0])
    files = {"catalog.parquet": table.getvalue(), "networks/observed-0/network.npz": network.getvalue()}
    changed(tmp_path / "folder", files)
    (tmp_path / "toy.zip").write_bytes(zipped(stored_under(tmp_path / "folder").items()))

    reference = SavedReference.at(str(tmp_path / "toy.zip"))
    pd.testing.assert_frame_equal(reference.catalog(), pd.DataFrame({"id": ["10"], "x": [1]}))
    with pytest.raises(InputError, match="cannot be read"):
        PixelCNN.from_bytes(reference.networks()["observed-0"].read("network.npz"))
    assert not (tmp_path / "ran").exists()
