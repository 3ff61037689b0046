import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError, TemporaryError
from llrcore.store import urls
from llrcore.store.manifest import Folder, FolderWriter
from llrcore.store.records import decode_records, encode_records
from llrcore.store.tables import stack, to_csv


@pytest.fixture(params=["path", "s3"])
def root(request, tmp_path):
    return (str(tmp_path) if request.param == "path" else request.getfixturevalue("bucket")) + "/run [1]"


def test_files_are_written_read_listed_and_removed(root):
    for name in ("b.fits", "a+1 #.fits", "._a.fits", "deep/c.fits"):
        urls.write(f"{root}/{name}", b"0123456789")
    found = urls.find(urls.resolve_pattern("*.fits", root))
    assert [file.url for file in found] == [f"{root}/a+1 #.fits", f"{root}/b.fits"]
    assert urls.read(found[0].url, start=2, end=5) == b"234"
    assert urls.stat(found[1].url) == found[1]
    urls.write(found[1].url, b"9876543210")
    assert urls.find(urls.resolve_pattern("b.*", root)) != found[1:]
    urls.remove(found[1].url)
    assert urls.stat(found[1].url) is None
    with pytest.raises(urls.MissingFileError):
        urls.read(found[1].url)


def test_a_folder_is_whole_only_with_its_manifest_and_files(root):
    table, writer = (
        pd.DataFrame({"id": ["007", "587722953305227533"], "x": [0.1, np.nan]}),
        FolderWriter(root, "k"),
    )
    writer.write_table("part/rows", table)
    assert Folder.find(root) is None
    writer.finish()
    folder = Folder(root)
    assert folder.is_whole()
    pd.testing.assert_frame_equal(folder.inside("part").read_table("rows"), table)
    urls.write(f"{root}/part/rows.parquet", b"damaged")
    assert not folder.is_whole()
    with pytest.raises(InputError, match=r"rows\.parquet is damaged"):
        folder.read_table("part/rows")


def test_rewriting_a_folder_removes_its_old_files_and_nothing_else(root):
    urls.write(f"{root}/notes.txt", b"mine")
    for name in ("old", "new"):
        writer = FolderWriter(root, name)
        writer.write(name, b"data")
        assert Folder.find(root) is None
        writer.finish()
    left = [urls.name(file.url) for file in urls.find(urls.resolve_pattern("*", root))]
    assert left == ["manifest.json", "new", "notes.txt"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"format_version": 2}, "Upgrade"), ({"files": {"../x": {}}}, "outside its folder")],
)
def test_a_newer_or_escaping_manifest_is_refused(tmp_path, changes, message):
    (tmp_path / "manifest.json").write_text(
        json.dumps({"format_version": 1, "key": "k", "files": {}} | changes)
    )
    with pytest.raises(InputError, match=message):
        Folder(str(tmp_path))


def test_a_link_is_listed_with_its_targets_size(tmp_path):
    (tmp_path / "target").write_bytes(b"12345")
    (tmp_path / "link.fits").symlink_to(tmp_path / "target")
    (tmp_path / "broken.fits").symlink_to(tmp_path / "absent")
    assert [(urls.name(file.url), file.size) for file in urls.find(f"{tmp_path}/*.fits")][-1] == (
        "link.fits",
        5,
    )


def test_failures_say_whether_a_retry_can_help(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError):
        urls.write(f"{tmp_path}/file/inside", b"")
    with pytest.raises(InputError, match="Cannot open"):
        urls.read("nonsense://bucket/key")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("pathlib.Path.replace", full_disk)
    with pytest.raises(TemporaryError, match="No space"):
        urls.write(f"{tmp_path}/new", b"data")
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_locations_resolve_and_never_echo_a_secret():
    assert urls.resolve("../b/*.fits", "s3://bucket/a") == "s3://bucket/b/*.fits"
    assert urls.resolve("/data/x", "s3://bucket/a") == urls.resolve("file:///data/x") == "/data/x"
    with pytest.raises(InputError) as caught:
        urls.resolve("s3://key:hunter/2@bucket/x")
    assert "hunter" not in str(caught.value)


def test_records_keep_their_keys_shapes_and_values():
    rng = np.random.default_rng(0)
    records = {f"galaxy/é {k}": {"pixels": rng.random((k + 1, 4, 3)).astype("float32")} for k in range(3)}
    np.testing.assert_equal(decode_records(encode_records(records.items())), records)
    assert decode_records(encode_records([])) == {}


def test_text_stays_text_in_csv():
    table = pd.DataFrame({"=name": ["=1+1", "@x", "-2+3", 'a,\n"b"'], "value": [-1.5, 2, 3, 4]})
    rows = list(csv.reader(io.StringIO(to_csv(table).decode())))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "'@x", "'-2+3", 'a,\n"b"']
    assert rows[1][1] == "-1.5"


def test_stacking_keeps_types_past_empty_tables_and_mixed_columns():
    stacked = stack(
        [pd.DataFrame(columns=["a"]), pd.DataFrame({"a": [1.5], "b": [2.0]}), pd.DataFrame({"b": ["x"]})]
    )
    assert stacked["a"].dtype == "float64"
    assert stacked["b"].tolist() == ["2.0", "x"]
