import csv
import io
import json

import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls
from llrcore.io.frames import stack, to_csv
from llrcore.io.manifest import FORMAT_VERSION, Folder, FolderWriter


def test_files_are_written_read_listed_and_removed(root):
    odd = "a+1 %20.fits" if root.startswith("az://") else "a+1 #.fits"
    for name in ("b.fits", odd, "._a.fits", "deep/c.fits"):
        urls.write(f"{root}/{name}", b"0123456789")
    found = urls.find(urls.resolve_pattern("*.fits", root))
    assert [file.url for file in found] == [f"{root}/{odd}", f"{root}/b.fits"]
    assert urls.read(found[0].url, start=2, end=5) == b"234"
    assert urls.stat(found[1].url) == found[1]
    assert urls.folders(root) == ["deep"]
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
    folder.check_sizes()
    pd.testing.assert_frame_equal(folder.inside("part").read_table("rows"), table)
    urls.write(f"{root}/part/rows.parquet", b"damaged")
    with pytest.raises(InputError, match="size differs"):
        folder.check_sizes()
    with pytest.raises(InputError, match=r"rows\.parquet is damaged"):
        folder.read_table("part/rows")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": FORMAT_VERSION + 1}, "Upgrade"),
        ({"files": {"../x": {"size": 1, "sha256": ""}}}, "outside its folder"),
        ({"files": {"x": 1}}, "not a manifest"),
        ({"files": []}, "not a manifest"),
    ],
)
def test_a_newer_escaping_or_malformed_manifest_is_refused(tmp_path, changes, message):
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
    for harmless in ("abfs://container@account/x", "s3://bucket/a?.fits", "s3://bucket/z=0/a@b"):
        assert urls.resolve(harmless) == harmless
    for secret in (
        "s3://key:hunter/2@bucket/x",
        "https://host/a.csv?X-Amz-Signature=hunter",
        "https://hunter@host/a.csv",
        "simplecache::https://hunter@host/a.csv",
    ):
        with pytest.raises(InputError) as caught:
            urls.resolve(secret)
        assert "hunter" not in str(caught.value)


def test_a_range_gives_as_much_as_there_is(root):
    for content in (b"", b"abc"):
        urls.write(f"{root}/file", content)
        assert urls.read(f"{root}/file", start=0, end=100) == content
        assert urls.read(f"{root}/file", start=50, end=100) == b""


def test_patterns_match_the_same_files_in_a_bucket_as_on_disk(store, tmp_path):
    bucket = store.url
    names = ["a.fits", "ab.fits", "b.txt", "x/a.fits", "x/y/a.fits", "xx/b.fits", "a.fits.d/c.fits"]
    for root in (bucket, tmp_path):
        for name in names:
            urls.write(f"{root}/{name}", b"1")
    for pattern in (
        "*.fits",
        "a*",
        "x/*",
        "*/*.fits",
        "x*/?.fits",
        "**/a.fits",
        "x/**",
        "a.fits",
        "x",
        "no/*",
        "a.fits/*/b",
        "a.fit?",
    ):
        there, here = (
            [file.url.removeprefix(str(root)) for file in urls.find(f"{root}/{pattern}")]
            for root in (bucket, tmp_path)
        )
        assert there == here, pattern
        assert bool(here) == (pattern not in ("x", "no/*", "a.fits/*/b"))


def test_an_unlisted_or_undecodable_file_is_bad_input(tmp_path):
    writer = FolderWriter(str(tmp_path), "k")
    writer.write("a.json", b"[" * 100_000)
    writer.write("a.parquet", b"PAR1")
    writer.finish()
    folder = Folder(writer.url)
    for read in (folder.read_json, folder.read_table):
        with pytest.raises(InputError, match="cannot be decoded"):
            read("a")
        with pytest.raises(InputError, match="lists no b"):
            read("b")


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
