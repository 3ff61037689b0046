"""Whose fault a failure of the schedule is. These need no cluster and no bucket."""

import shutil

import aiohttp
import pytest
import yaml
from botocore.exceptions import NoCredentialsError
from fsspec.implementations.local import LocalFileSystem

from builders import blob, write_fits
from llrcore.errors import InputError, TemporaryError
from llrjobs.pipeline.check import examination
from llrjobs.schedule.discover import Watch
from llrjobs.schedule.releases import list_releases
from support import REPOSITORY


def test_a_release_is_tried_again_once_a_damaged_reference_is_restored(tmp_path, monkeypatch):
    monkeypatch.setattr(examination, "run_checks", lambda inputs: [])  # the image is too small to pass them
    reference = shutil.copytree(REPOSITORY / "tests/fixtures/version-1/reference", tmp_path / "reference")
    release = tmp_path / "releases/v1"
    write_fits(release / "1.fits", blob(9) * 100)
    mine = {"images": "*.fits", "zero_point_mag": 22.5, "pixel_scale_arcsec": 0.4}
    (release / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": mine}}))
    (release / "READY").touch()
    watch = Watch(str(release.parent), reference=str(reference), out=str(tmp_path / "board"))

    network = next(reference.rglob("network.npz"))
    whole = network.read_bytes()
    network.write_bytes(b"torn")
    (entry,) = watch.discover()
    assert entry.state == "failed"
    assert "network.npz is damaged" in entry.reason
    network.write_bytes(whole)
    assert [entry.state for entry in watch.discover()] == ["due"]


@pytest.mark.parametrize(
    ("failure", "kind"),
    [(aiohttp.ClientPayloadError("cut short"), TemporaryError), (NoCredentialsError(), InputError)],
)
def test_a_failed_listing_says_whether_a_retry_can_help(tmp_path, monkeypatch, failure, kind):
    def fail(*args, **options):
        raise failure

    monkeypatch.setattr(LocalFileSystem, "find", fail)
    with pytest.raises(kind):
        list_releases(str(tmp_path))
