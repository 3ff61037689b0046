"""Each kind of bucket while it fails. No failure may pass for a fault of a file, or for its absence."""

import io
import itertools
from contextlib import suppress

import h5py
import numpy as np
import pytest
from rich.console import Console

from llrcore.errors import AccessError, InputError, TemporaryError
from llrcore.io import streams, urls
from llrcore.io.fits.files import open_fits
from llrcore.io.tables.stored import open_hdf5
from llrcore.rejects import Rejects
from llrjobs.fetch.archive import Archive
from llrjobs.fetch.batch import Batch
from web_archive import fits_bytes, serving

FAULTS = {
    "503": (lambda request: request.refuse(503), TemporaryError),
    "403": (lambda request: request.refuse(403), AccessError),
    "hang-up": (lambda request: request.hang_up(), TemporaryError),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_says_whether_a_retry_can_help_and_rejects_no_image(store, fault, caplog):
    (hook, kind), url, rejects = FAULTS[fault], f"{store.url}/in/a.fits", Rejects("mine")
    urls.write(url, fits_bytes())

    def upload():
        with urls.staged(url) as partial:
            partial.write_bytes(b"new")

    def read_image():
        with rejects.catching(url):
            open_fits(url)

    store.relay.watch(hook)
    actions = [read_image, upload, lambda: urls.write(url, b"new"), lambda: urls.folders(store.url)]
    actions += [lambda action=action: action(url) for action in (urls.stat, urls.remove, urls.find)]
    actions += [lambda end=end: urls.find(f"{store.url}/{end}") for end in ("in/*", "in/a*", "*/*.fits")]
    for action in actions:
        with pytest.raises(kind, match=store.url):
            action()
    assert rejects.table().empty
    assert not [record for record in caplog.records if record.exc_info]


def test_a_download_that_is_cut_short_is_no_damaged_image(store):
    urls.write(url := f"{store.url}/a.fits", fits_bytes())
    store.relay.watch(lambda request: request.forward(cut_reply=True))
    with pytest.raises(TemporaryError):
        open_fits(url)


def test_one_failed_request_never_shortens_a_listing(store):
    for name in (names := [f"{folder}/{number}.fits" for folder in "ab" for number in range(2)]):
        urls.write(f"{store.url}/in/{name}", b"1")
    for failing in range(4):
        store.relay.watch(lambda request, failing=failing: request.number == failing and request.refuse(403))
        with suppress(AccessError):
            assert len(urls.find(f"{store.url}/in/*/*.fits")) == len(names)


def test_a_failure_at_any_read_inside_h5py_or_astropy_is_the_storages(tmp_path, monkeypatch):
    with h5py.File(snapshot := str(tmp_path / "a.hdf5"), "w") as file:
        for number in range(3):
            file[f"PartType{number}/Masses"] = np.ones(2**16)
    (field := tmp_path / "a.fits").write_bytes(fits_bytes(side=600))

    def read_snapshot():
        with open_hdf5(snapshot) as file, suppress(Exception):  # as a library may
            assert file["PartType2/Masses"][:].sum() == 2**16

    monkeypatch.setattr(streams, "BLOCK_BYTES", 64)
    read = urls.read
    for action in (read_snapshot, lambda: np.asarray(open_fits(str(field), field=True)[0].data)):
        for failing in itertools.count():
            reads = itertools.count()

            def faulty(url, failing=failing, reads=reads, **part):
                if next(reads) == failing:
                    raise TemporaryError
                return read(url, **part)

            monkeypatch.setattr(urls, "read", faulty)
            with suppress(TemporaryError):
                action()
                break
        assert next(reads) == failing > 2  # the first to succeed met no failure


@pytest.mark.filterwarnings("ignore:Sending a large body:ResourceWarning")
def test_fetching_fills_a_bucket_and_resumes(store):
    files = {"small.fits": fits_bytes(), "deep/large.fits": fits_bytes(side=1500)}
    batch = Batch(title="fields", into=f"{store.url}/sdss", files={name: name for name in files})
    with serving() as server, Archive(server.url, connections=2, retries=0) as archive:
        server.files |= files
        for tally in ("2 fetched", "2 already there"):
            batch.fetch(archive, Console(file=(said := io.StringIO())))
            assert tally in said.getvalue()
    assert {name: urls.read(f"{batch.into}/{name}") for name in files} == files


@pytest.mark.parametrize("store", ["s3"], indirect=True)
@pytest.mark.parametrize("choice", [None, "when_supported"])
def test_a_custom_endpoint_gets_checksums_only_on_request(store, monkeypatch, choice):
    if choice:
        monkeypatch.setenv("AWS_REQUEST_CHECKSUM_CALCULATION", choice)
    sent = []
    store.relay.watch(lambda request: sent.extend(request.headers))
    urls.write(f"{store.url}/a", b"1")
    assert any("checksum" in name.lower() for name in sent) == bool(choice)


@pytest.mark.parametrize("store", ["az"], indirect=True)
def test_a_name_that_azures_client_would_shorten_is_refused(store):
    urls.write(f"{store.url}/a", b"another file")
    with pytest.raises(InputError, match="Rename"):
        urls.read(f"{store.url}/a#1")
