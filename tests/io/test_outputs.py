"""Replacing the folders that users see, without destroying anything of theirs."""

import shutil

import pytest

from llrcore.errors import DamagedFileError, InputError, TemporaryError
from llrcore.io import urls
from llrcore.io.manifest import FORMAT_VERSION, Folder, read_sealed, write_sealed
from llrcore.io.outputs import ForeignFileError, OutputWriter


def publish(out, key, **files):
    writer = OutputWriter(f"{out}/tables", key, out=str(out))
    for name, content in files.items():
        writer.write(name, content)
    writer.finish()


def held(out):
    return {
        path.name: path.read_bytes() for path in (out / "tables").iterdir() if path.name != "manifest.json"
    }


@pytest.mark.parametrize("lost", ["nothing", "work", "manifest", "manifest's end"])
def test_old_files_are_replaced_and_a_users_are_left(tmp_path, lost):
    publish(tmp_path, "old", a=b"1", b=b"1", edited=b"1")
    for name in ("notes", "edited"):
        (tmp_path / "tables" / name).write_bytes(b"mine")
    manifest = tmp_path / "tables/manifest.json"
    if lost == "work":
        shutil.rmtree(tmp_path / "work")
    elif lost == "manifest":
        manifest.unlink()
    elif lost == "manifest's end":
        manifest.write_bytes(manifest.read_bytes()[:-9])
    publish(tmp_path, "new", a=b"2")
    left = {name: content for name, content in held(tmp_path).items() if not name.startswith("manifest")}
    assert left == {"a": b"2", "notes": b"mine", "edited": b"mine"}
    assert Folder(f"{tmp_path}/tables").read("a") == b"2"


@pytest.mark.parametrize("name", ["b", "manifest.json"])
def test_a_users_file_in_the_way_is_refused_before_anything_changes(tmp_path, name):
    urls.write(f"{tmp_path}/tables/{name}", b'{"mine": 1}')
    with pytest.raises(ForeignFileError, match=f"tables/{name}"):
        publish(tmp_path, "key", a=b"1", b=b"1")
    assert [(path.name, path.read_bytes()) for path in tmp_path.glob("*/*")] == [(name, b'{"mine": 1}')]


def test_an_edited_file_is_kept_under_another_name(tmp_path):
    publish(tmp_path, "key", a=b"1")
    (tmp_path / "tables/a").write_bytes(b"mine")
    publish(tmp_path, "key", a=b"1")
    publish(tmp_path, "next", a=b"2")
    (kept,) = (tmp_path / "tables").glob("a.*.kept")
    assert held(tmp_path) == {"a": b"2", kept.name: b"mine"}


@pytest.mark.parametrize("changes", range(7))
def test_a_replacement_cut_short_anywhere_mixes_nothing_and_can_be_replaced(tmp_path, monkeypatch, changes):
    publish(tmp_path, "old", a=b"1", b=b"1")
    allowed = iter(range(changes))

    def failing(action):
        def change(*arguments):
            if next(allowed, None) is None:
                raise TemporaryError
            action(*arguments)

        return change

    with monkeypatch.context() as patch:
        for action in (urls.write, urls.remove):
            patch.setattr(urls, action.__name__, failing(action))
        with pytest.raises(TemporaryError):
            publish(tmp_path, "cut", a=b"2", c=b"2")
    assert len(set(held(tmp_path).values())) <= 1
    if whole := Folder.find(f"{tmp_path}/tables"):
        whole.check_contents()
    publish(tmp_path, "new", a=b"3")
    assert held(tmp_path) == {"a": b"3"}


def test_a_change_to_any_byte_of_a_manifest_or_a_sealed_file_is_found(tmp_path):
    publish(tmp_path, "key", a=b"1")
    write_sealed(f"{tmp_path}/sealed", b"state")

    def opened():
        return vars(Folder(f"{tmp_path}/tables")), read_sealed(f"{tmp_path}/sealed")

    for path in (tmp_path / "tables/manifest.json", tmp_path / "sealed"):
        content = path.read_bytes()
        for place in range(len(content)):
            path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
            # A higher format version is refused too, but never rebuilt: a later release may have written it.
            newer = f'"format_version": {FORMAT_VERSION + 1}'.encode() in path.read_bytes()
            with pytest.raises(
                InputError if newer else DamagedFileError, match="Upgrade" if newer else path.name
            ):
                opened()
        path.write_bytes(content)
    assert opened()[1] == b"state"
