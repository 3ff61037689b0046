"""Links, copies and look-alikes on a disk."""

import os
import shutil
from unittest.mock import Mock

import pytest

from llrcore.errors import AccessError, InputError
from llrcore.io import urls, versions
from llrcore.io.manifest import digest, read_note, write_note
from llrcore.surveys.records import find_files


@pytest.fixture(params=["hashed", "too large to hash"])
def variants(request, tmp_path, monkeypatch):
    """Two folders whose files differ in one byte, and not in size or time."""
    monkeypatch.setattr(versions, "SETTLING_SECONDS", -1)
    if request.param != "hashed":
        monkeypatch.setattr(versions, "MOST_HASHED_BYTES", 10)
    for name in "ab":
        urls.write(f"{tmp_path}/{name}/1.fits", bytes(5000) + name.encode() + bytes(5000))
        os.utime(tmp_path / name / "1.fits", (1e9, 1e9))
    return tmp_path


def key(pattern):
    return digest([vars(file) for file in urls.find(str(pattern))])


def link_folder(folder, name):
    (folder / "in").unlink(missing_ok=True)
    (folder / "in").symlink_to(name)


def link_file(folder, name):
    (folder / "in").mkdir(exist_ok=True)
    (folder / "in/1.fits").unlink(missing_ok=True)
    (folder / "in/1.fits").symlink_to(folder / name / "1.fits")


def move(folder, name):
    shutil.rmtree(folder / "in", ignore_errors=True)
    (folder / name).rename(folder / "in")


def overwrite(folder, name):
    (path := folder / "in/1.fits").parent.mkdir(exist_ok=True)
    before = path.exists() and path.stat().st_ctime_ns
    while shutil.copy2(folder / name / "1.fits", path) and path.stat().st_ctime_ns == before:
        pass  # within one tick of the clock, which SETTLING_SECONDS otherwise allows for


@pytest.mark.parametrize("put", [link_folder, link_file, move, overwrite])
def test_a_variant_of_equal_size_and_time_has_another_key_and_is_not_read_for_the_old_one(variants, put):
    put(variants, "a")
    with versions.noting({}) as ledger:
        first = key(variants / "in/*.fits")
    write_note(f"{variants}/ledger", ledger)
    with versions.expecting(read_note(f"{variants}/ledger")):
        assert b"a" in urls.read(f"{variants}/in/1.fits")
        put(variants, "b")
        with pytest.raises(InputError, match="has changed since"):
            urls.read(f"{variants}/in/1.fits")
    assert key(variants / "in/*.fits") != first


def test_a_copy_in_the_same_place_keeps_its_key(tmp_path):
    urls.write(url := f"{tmp_path}/1.fits", b"pixels")
    with versions.noting({}) as ledger:
        first = key(url)
    urls.write(url, b"pixels")
    os.utime(url, (1e9, 1e9))
    assert key(url) == first
    with versions.expecting(ledger):
        assert urls.read(url) == b"pixels"


def test_a_file_is_hashed_only_when_it_is_used_and_not_known(tmp_path, monkeypatch):
    monkeypatch.setattr(versions, "open", opened := Mock(wraps=open), raising=False)
    urls.write(url := f"{tmp_path}/1.fits", b"pixels")
    with versions.unhashed():
        key(url)
    assert urls.find(url) == [urls.stat(url)]
    assert opened.call_count == 0

    ledger, counts = {}, []
    for settling in (1000, -1, -1):  # at first it is too new to be trusted
        monkeypatch.setattr(versions, "SETTLING_SECONDS", settling)
        monkeypatch.setattr(versions, "_checksums", {})  # as in a new process
        with versions.noting(ledger) as ledger:
            key(url)
        counts.append(opened.call_count)
    assert counts == [1, 2, 2]


@pytest.mark.parametrize("pattern", ["*/*.fits", "**/*.fits", "night-?/[0-9].fits", "**"])
def test_patterns_reach_linked_folders_once_each(tmp_path, pattern):
    for night in range(4):
        folder = tmp_path / ("elsewhere" if night else "survey") / f"night-{night}"
        for number in range(10):
            urls.write(f"{folder}/{number}.fits", b"1")
        if night:
            (tmp_path / "survey" / folder.name).symlink_to(folder)
    (tmp_path / "survey/latest").symlink_to("night-0")
    (tmp_path / "survey/night-1/up").symlink_to(tmp_path)
    found = [file.url for file in find_files(f"{tmp_path}/survey/{pattern}", "observed")]
    assert found == [f"{tmp_path}/survey/night-{n}/{k}.fits" for n in range(4) for k in range(10)]


@pytest.mark.parametrize(("link", "pattern"), [("b", "*/in/*"), ("b", "**/*.fits"), ("c/in", "*/in/*")])
def test_a_broken_link_to_a_folder_is_refused(tmp_path, link, pattern):
    for name in ("a/in/1.fits", "c/notes"):
        urls.write(f"{tmp_path}/{name}", b"1")
    (tmp_path / link).symlink_to("/not/mounted")
    with pytest.raises(InputError, match=f"{link} is a link to /not/mounted"):
        urls.find(f"{tmp_path}/{pattern}")


def test_a_folder_that_may_not_be_listed_is_refused(tmp_path, monkeypatch):
    for name in "ab":
        urls.write(f"{tmp_path}/{name}/1.fits", b"1")

    def as_another_user(path, scandir=os.scandir):
        if path.endswith("/b"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", as_another_user)
        with pytest.raises(AccessError, match="/b: "):
            urls.find(f"{tmp_path}/*/*.fits")
