"""What the schedule makes of its releases and its own folder. These need no cluster and no networks."""

import os
import shutil

import pytest
import yaml

from builders import blob, write_fits
from llrcore.errors import AccessError, InputError, TemporaryError
from llrcore.io import urls
from llrjobs.pipeline.check import examination
from llrjobs.schedule.discover import Watch
from support import REPOSITORY


@pytest.fixture(autouse=True)
def reference(tmp_path, monkeypatch):
    monkeypatch.setattr(examination, "run_checks", lambda inputs: [])  # the image is too small to pass them
    (tmp_path / "releases").mkdir()
    return shutil.copytree(REPOSITORY / "tests/fixtures/version-1/reference", tmp_path / "reference")


def write_release(folder, flux=100):
    """All of its files have one time, as if from an archive."""
    write_fits(folder / "images/1.fits", blob(9) * flux)
    mine = {"images": "images/*.fits", "zero_point_mag": 22.5, "pixel_scale_arcsec": 0.4}
    (folder / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": mine}}))
    (folder / "READY").touch()
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return folder


def discover(folder, out="board", reference="reference"):
    """Return where the only release stood. If it was due, it is then marked as scored."""
    (entry,) = Watch(
        f"{folder}/releases", reference=f"{folder}/{reference}", out=f"{folder}/{out}"
    ).discover()
    for step in ("compare", "report") if entry.state == "due" else ():
        entry.plan.tasks[step][0].writer().finish()
    return entry


def test_a_release_is_tried_again_once_a_damaged_reference_is_restored(tmp_path, reference):
    write_release(tmp_path / "releases/v1")
    network = next(reference.rglob("network.npz"))
    whole = network.read_bytes()
    network.write_bytes(b"torn")
    assert (entry := discover(tmp_path)).state == "failed"
    assert "network.npz is damaged" in entry.reason
    network.write_bytes(whole)
    assert discover(tmp_path).state == "due"


@pytest.mark.parametrize("link", ["", "images", "images/1.fits"])
def test_a_link_that_is_moved_changes_its_release(tmp_path, link):
    variants = [write_release(tmp_path / str(flux), flux) for flux in (100, 200)]
    path = write_release(tmp_path / "releases/v1") / link
    path.rename(tmp_path / "aside")
    path.symlink_to(variants[0] / link)
    first = discover(tmp_path)
    assert (first.state, discover(tmp_path).state) == ("due", "scored")
    path.unlink()
    path.symlink_to(variants[1] / link)
    if link:
        assert discover(tmp_path).state == "waiting"
        (tmp_path / "releases/v1/READY").touch()
    assert (second := discover(tmp_path)).state == "due"
    assert second.plan.key != first.plan.key


@pytest.mark.parametrize("change", ["work", "record", "board", "copy", "reference"])
def test_a_scored_release_stays_scored(tmp_path, change):
    write_release(tmp_path / "releases/v1")
    out, places = discover(tmp_path).plan.out, {}
    if change == "work":
        shutil.rmtree(f"{out}/work")
    elif change == "record":
        next(tmp_path.glob("board/*/attempts/v1.json")).write_text("{torn")
    else:
        source = "reference" if change == "reference" else "board"
        (shutil.copytree if change == "copy" else shutil.move)(tmp_path / source, tmp_path / "new")
        places = {"reference" if change == "reference" else "out": "new"}
    assert (entry := discover(tmp_path, **places)).state == "scored"
    assert entry.plan.out.startswith(f"{tmp_path}/{places.get('out', 'board')}/")


@pytest.mark.parametrize("kind", [TemporaryError, AccessError])
@pytest.mark.parametrize("failing", ["attempts/v1.json", "study.yaml"])
def test_a_failure_of_storage_is_not_held_against_a_release(tmp_path, monkeypatch, kind, failing):
    def read(url, read=urls.read, **part):
        if url.endswith(failing):
            raise kind("Not now.")
        return read(url, **part)

    write_release(tmp_path / "releases/v1")
    with monkeypatch.context() as patch:
        patch.setattr(urls, "read", read)
        if failing == "study.yaml":
            assert discover(tmp_path).state == "failed"
        else:
            with pytest.raises(kind):  # so the board stays as it was
                discover(tmp_path)
    assert discover(tmp_path).state == "due"


def test_a_missing_folder_of_releases_is_not_an_empty_one(tmp_path):
    (tmp_path / "releases").rmdir()
    with pytest.raises(InputError, match="releases does not exist"):
        discover(tmp_path)
