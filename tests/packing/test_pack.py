"""`llr pack`: the same reference in one file, without its maker's paths."""

import getpass
import hashlib
import os
import shutil
import socket
import zipfile

import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.io.paths import table_without_folders
from llrcore.reference import SavedReference
from packing.references import FOLDERS, SECRET, SIGNED, changed, members, searchable, stored_under
from support import llr

HOME = "/home/Dr. Vera O'Hara/sdss v1.2, final"
STORED = Folder(str(FOLDERS[2]))


def draws(reference):
    rng = np.random.default_rng(0)
    return [reference.sky.draw(rng, test=True, like=one).pixels for one in reference.conditions[:40]]


@pytest.mark.parametrize("version", FOLDERS)
def test_a_packed_reference_is_the_same_reference_without_its_paths(version, packed):
    folder, opened = (SavedReference.at(str(one[version])) for one in (FOLDERS, packed))
    assert (opened.id, opened.key, opened.method) == (folder.id, folder.key, folder.method)
    assert opened.folder.version == version
    assert opened.location == str(packed[version])
    np.testing.assert_array_equal(draws(opened), draws(folder))
    differing = {name for name, entry in folder.folder.files.items() if entry != opened.folder.files[name]}
    assert differing <= {"provenance.json", "findings.parquet", "sky/0/index.parquet", "sky/1/index.parquet"}
    assert b"/tmp/toy" in searchable(stored_under(FOLDERS[version]))
    assert b"/tmp" not in searchable(members(packed[version]))


def test_fields_of_equal_noise_keep_their_order(tmp_path):
    files = {}
    for part in "01":
        index = STORED.read_table(f"sky/{part}/index").assign(sky_rms_nmgy=0.028)
        numbers = index["source"].str.extract(r"night-(\d)")[0].astype(int)
        files[f"sky/{part}/index.parquet"] = index.assign(source=[f"/{n}/{9 - n}.fits" for n in numbers])
    folder = SavedReference.at(changed(tmp_path / "folder", files))
    folder.pack(file := str(tmp_path / "toy.zip"))
    np.testing.assert_array_equal(draws(SavedReference.at(file)), draws(folder))


def test_the_bytes_depend_on_the_content_alone(packed, tmp_path):
    moved = shutil.copytree(FOLDERS[2], tmp_path / "elsewhere")
    (moved / "notes.txt").write_text("a file of the user's")
    os.utime(moved / "method.json", (0, 0))
    printed = llr("pack", moved, "a.zip", cwd=tmp_path, env=os.environ | {"TZ": "Asia/Tokyo"}).stdout
    assert printed == f"{hashlib.sha256(packed[2].read_bytes()).hexdigest()}  a.zip\n"
    SavedReference.at(str(packed[2])).pack(str(tmp_path / "again.zip"))
    assert {(tmp_path / name).read_bytes() for name in ("a.zip", "again.zip")} == {packed[2].read_bytes()}

    with zipfile.ZipFile(packed[2]) as zipped:
        zipped.extractall(tmp_path / "unzipped")
    SavedReference.at(str(tmp_path / "unzipped")).folder.check_contents()


def test_no_table_or_sentence_keeps_a_folder_user_or_host(tmp_path):
    bucket, user = f"s3://{socket.gethostname()}-private/alice", f"/data/{getpass.getuser()}-alice/My Files"
    provenance, catalog = STORED.read_json("provenance"), STORED.read_table("catalog")
    provenance["study"]["observed"][0] |= {
        "images": f"{HOME}/run */cutouts/*.fits",
        "id_pattern": r"Vera O'Hara/.*/(\d+)",
        "catalog": {"format": "table", "file": f"{bucket}/catalog.csv"},
    }
    message = f"3 images, such as {HOME}/run b.2 Vera/cutouts/7.fits, have no row in {bucket}/catalog.csv."
    reject = {"source": f"{HOME}/7.fits#12", "reason": f"its PSF {user}/psf.fits has the unit nMgy/px"}
    files = {
        "provenance.json": provenance,
        "findings.parquet": pd.DataFrame([Finding("observed", "unmatched_rows", "note", message)]),
        "calibration/rejects.parquet": pd.DataFrame([{"dataset": "observed", **reject}]),
        "catalog.parquet": catalog.assign(file=f"{user}/" + catalog["id"] + ".fits", kind="S0/a"),
    }
    SavedReference.at(changed(tmp_path / "folder", files)).pack(file := str(tmp_path / "toy.zip"))

    content = searchable(members(file))
    words = ("/home", "Vera", "alice", "-private", "My Files", "s3://", "night-", "cutouts", str(tmp_path))
    assert [word for word in words if word.encode() in content] == []
    opened = SavedReference.at(file)
    assert opened.findings()[0].message == "3 images, such as 7.fits, have no row in catalog.csv."
    assert list(opened.rejects().iloc[0]) == [
        "observed",
        "7.fits#12",
        "its PSF psf.fits has the unit nMgy/px",
    ]
    expected = catalog.assign(file=catalog["id"] + ".fits", kind="S0/a")
    pd.testing.assert_frame_equal(opened.catalog(), expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/a/b.fits and /c/d.fits differ by 1/2", "b.fits and d.fits differ by 1/2"),
        ("see '/a b/c/d.csv', (gs://e/f/g.csv).", "see 'd.csv', (g.csv)."),
        ("/a/b.csv has masses in Msun/h", "b.csv has masses in Msun/h"),
        ("https://a/cutout?ra=1&key=b/c ; s3://d/e?.fits", "cutout ; e?.fits"),
        ("file:///a/b.fits, /c//d/e.fits, ~/f/g.fits", "b.fits, e.fits, g.fits"),
        ("https://me:password@host", ""),
        ("S/N in erg/s/cm2, (a+b)/c/d, ~5/s/m or x / y / z", None),
    ],
)
def test_only_folders_leave_a_sentence(text, expected):
    assert table_without_folders(pd.DataFrame({"text": [text]}), [])["text"][0] == (
        text if expected is None else expected
    )


def test_a_catalogue_loses_folders_that_the_study_never_named(tmp_path):
    catalog = STORED.read_table("catalog").assign(file=f"{HOME}/7.fits", link=f"https://host/7.fits{SIGNED}")
    catalog.loc[0, ["file", "link"]] = None
    catalog["kind"] = catalog["file"].astype("category")
    SavedReference.at(changed(tmp_path / "folder", {"catalog.parquet": catalog})).pack(f"{tmp_path}/toy.zip")
    content = searchable(members(tmp_path / "toy.zip"))
    assert [word for word in ("Vera", SECRET) if word.encode() in content] == []
    assert set(
        SavedReference.at(f"{tmp_path}/toy.zip").catalog()[["file", "link", "kind"]].stack().dropna()
    ) == {"7.fits"}


def test_a_new_reference_folder_holds_no_paths_either(tmp_path):
    old, writer = SavedReference.at(str(FOLDERS[2])), FolderWriter(str(tmp_path / "new"), "key")
    old.save(writer, old.catalog(), old.findings(), old.provenance())
    writer.finish()
    assert b"/tmp" not in searchable(stored_under(tmp_path / "new"))
    new = SavedReference.at(str(tmp_path / "new"))
    assert new.provenance()["study"]["observed"][0]["catalog"]["file"] == "catalog.csv"
    np.testing.assert_array_equal(draws(new), draws(old))


def test_galaxies_that_are_named_by_their_paths_are_refused(tmp_path):
    table = STORED.read_table("calibration/members")
    folder = changed(
        tmp_path / "folder", {"calibration/members.parquet": table.assign(id="/a/" + table["id"])}
    )
    with pytest.raises(InputError, match="id_pattern"):
        SavedReference.at(folder).pack(str(tmp_path / "toy.zip"))


def test_a_refusal_leaves_what_was_there(packed, tmp_path):
    reference, file = SavedReference.at(str(FOLDERS[2])), shutil.copy(packed[1], tmp_path / "toy.zip")
    with pytest.raises(InputError, match="--replace"):
        reference.pack(str(file))
    with pytest.raises(InputError, match=r"ends in \.zip"):
        reference.pack(str(tmp_path / "study.yaml"))
    damaged = shutil.copytree(FOLDERS[2], tmp_path / "damaged")
    (damaged / "scores/1/maps.tfrecord").write_bytes(b"torn")
    with pytest.raises(InputError, match=r"maps\.tfrecord is damaged"):
        SavedReference.at(str(damaged)).pack(str(file), replace=True)
    assert sorted(os.listdir(tmp_path)) == ["damaged", "toy.zip"]
    assert file.read_bytes() == packed[1].read_bytes()

    assert reference.pack(str(file), replace=True) == reference.pack(str(file))
    assert file.read_bytes() == packed[2].read_bytes()
