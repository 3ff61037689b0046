"""One file from a loopback server that misbehaves."""

import base64
import bz2
import gzip
import hashlib
import io
import ssl
import subprocess
import threading
import time
import tracemalloc
from email.utils import formatdate
from types import SimpleNamespace

import h5py
import pytest
import requests

from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls
from llrjobs.fetch import archive as module
from llrjobs.fetch.archive import Archive, GaveUpError, LackingError
from llrjobs.fetch.transfer import DamagedError, verify
from support import free_port, program
from web_archive import KEY, Answer, fits_bytes, serving

FITS = fits_bytes()
PAGE = b"<html>Down for maintenance</html>"


def hdf5_bytes():
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        file["values"] = range(2000)
    return buffer.getvalue()


WHOLE = {
    "a.fits": FITS,
    "a.fit.gz": gzip.compress(FITS),
    "a.fits.bz2": bz2.compress(FITS),
    "a.hdf5": hdf5_bytes(),
}


def download(root, folder, name="a.fits", *, retries=2, key=None):
    with Archive(root, connections=1, retries=retries, key=key) as archive:
        archive.download(name, f"{folder}/{name}")
    return urls.read(f"{folder}/{name}")


def digest(algorithm, data):
    return base64.b64encode(hashlib.new(algorithm, data).digest()).decode()


@pytest.mark.parametrize("name", WHOLE)
def test_no_bad_answer_is_ever_stored(server, tmp_path, name):
    whole, seen = WHOLE[name], []
    answers = [
        Answer(whole, sent=len(whole) // 2),
        Answer(whole[: len(whole) // 2], headers={"Content-Length": None}),
        PAGE,
        b"",
        Answer(whole[:2880], 206),
        Answer(PAGE, 502),
        whole,
    ]
    server.files[name], server.on_request = answers[:], lambda: seen.extend(tmp_path.iterdir())
    assert download(server.url, tmp_path, name, retries=6) == whole
    assert (len(server.asked), seen, list(tmp_path.iterdir())) == (len(answers), [], [tmp_path / name])


def test_a_file_of_unstated_length_must_come_twice_alike(server, tmp_path):
    first_hdu = FITS[: FITS.index(b"XTENSION")]
    server.files["a.fits"] = [Answer(body, headers={"Content-Length": None}) for body in (first_hdu, FITS)]
    assert (download(server.url, tmp_path), len(server.asked)) == (FITS, 3)


def test_a_flipped_bit_in_a_packed_file_is_caught(tmp_path):
    for name in ("a.fit.gz", "a.fits.bz2"):
        damaged = bytearray(WHOLE[name])
        damaged[-6] ^= 1
        (path := tmp_path / name).write_bytes(damaged)
        with pytest.raises(DamagedError):
            verify(path, path.suffix)


@pytest.mark.parametrize(
    "name",
    [
        "fields/complete/fpC-005754-r3-0280.fit.gz",
        "fields/complete/frame-r-000094-1-0012.fits.bz2",
        "fields/complete/psField-005754-3-0280.fit",
        "fields/complete/tsField-005754-3-40-0280.fit",
        "mocks/tng100/broadband_6.fits",
        "catalogs/morphs_i.hdf5",
    ],
)
def test_a_real_file_passes_and_most_of_it_does_not(data, tmp_path, name):
    whole = data / name
    verify(whole, whole.suffix)
    (tmp_path / "cut").write_bytes(whole.read_bytes()[:-2880])
    with pytest.raises(DamagedError):
        verify(tmp_path / "cut", whole.suffix)


@pytest.mark.parametrize(
    "header",
    [
        {"Content-MD5": digest("md5", FITS)},
        {"Content-MD5": hashlib.md5(FITS).hexdigest()},
        {"Digest": f"crc32c=AAAAAA==, SHA={digest('sha1', FITS)}"},
        {"Content-Digest": f"sha-256=:{digest('sha256', FITS)}:"},
        {"Repr-Digest": f"sha-512=:{digest('sha512', FITS)}:"},
    ],
)
def test_a_stated_checksum_is_compared(server, tmp_path, header):
    server.files["a.fits"] = [Answer(fits_bytes(seed=1), headers=header), Answer(FITS, headers=header)]
    assert download(server.url, tmp_path) == FITS


@pytest.mark.parametrize("name", ["a.fits", "a.fit.gz"])
def test_a_gzip_label_changes_no_file(server, tmp_path, name):
    server.files[name] = Answer(WHOLE["a.fit.gz"], headers={"Content-Encoding": "x-gzip"})
    assert download(server.url, tmp_path, name) == WHOLE[name]


@pytest.mark.parametrize(
    ("answer", "error", "requests_made"),
    [
        (Answer(status=404), LackingError, 1),
        (Answer(FITS[:-2880]), LackingError, 3),
        (Answer(PAGE), GaveUpError, 3),
        (Answer(status=500), GaveUpError, 3),
        (Answer(status=429, headers={"Retry-After": "soon"}), GaveUpError, 3),
        (Answer(status=429, headers={"Retry-After": "7200"}), TemporaryError, 1),
        (Answer(status=403), InputError, 1),
        (Answer(status=302, headers={"Location": "a.fits"}), InputError, 31),
        (Answer(status=302, headers={"Location": "file:///a.fits"}), InputError, 1),
    ],
)
def test_a_failure_is_sorted_by_what_could_mend_it(server, tmp_path, answer, error, requests_made):
    server.files["a.fits"] = answer
    with pytest.raises(error) as raised:
        download(server.url, tmp_path)
    assert (raised.type, len(server.asked), list(tmp_path.iterdir())) == (error, requests_made, [])


def test_a_server_that_is_down_is_a_temporary_failure(tmp_path):
    with pytest.raises(GaveUpError, match="the connection failed"):
        download(f"http://127.0.0.1:{free_port()}", tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only while an `Archive` waits."""
    now = SimpleNamespace(seconds=0.0)

    class Event(threading.Event):
        def wait(self, seconds):
            now.seconds += seconds + 1e-9

    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    monkeypatch.setattr(module, "threading", SimpleNamespace(Event=Event))
    monkeypatch.setattr(module, "_FIRST_PAUSE_SECONDS", 1)
    return now


def test_pauses_double_up_to_a_minute(server, tmp_path, clock):
    times = []
    server.files["a.fits"], server.on_request = Answer(status=500), lambda: times.append(clock.seconds)
    with pytest.raises(GaveUpError):
        download(server.url, tmp_path, retries=8)
    for before, after, least in zip(times[:-1], times[1:], [1, 2, 4, 8, 16, 32, 60, 60], strict=True):
        assert least <= after - before <= 1.26 * least


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_back_other_files_too(server, tmp_path, clock, as_date):
    wait = formatdate(time.time() + 600, usegmt=True) if as_date else "600"
    server.files |= {"a.fits": Answer(status=429, headers={"Retry-After": wait}), "b.fits": FITS}
    with Archive(server.url, connections=1, retries=0) as archive:
        with pytest.raises(GaveUpError, match="429"):
            archive.download("a.fits", f"{tmp_path}/a.fits")
        archive.download("b.fits", f"{tmp_path}/b.fits")
    assert 500 < clock.seconds < 601


def test_the_key_follows_a_redirect_only_within_its_origin(server, tmp_path):
    with serving() as other:
        server.files["a.fits"] = Answer(status=302, headers={"Location": "/moved"})
        server.files["moved"] = Answer(status=307, headers={"Location": f"{other.url}/b?token=private"})
        other.files["b?token=private"] = [FITS, Answer(status=403)]
        assert download(server.url, tmp_path, key=KEY) == FITS
        assert (server.keys, other.keys) == ([KEY, KEY], [None])
        with pytest.raises(InputError, match="not given the key") as raised:
            download(server.url, tmp_path, key=KEY)
    assert "private" not in str(raised.value)


@pytest.mark.parametrize(
    ("location", "keyed"),
    [
        ("https://127.0.0.1:8443/elsewhere", True),
        ("http://127.0.0.1:8443/api/a.fits", False),
        ("https://localhost:8443/api/a.fits", False),
        ("https://127.0.0.1:844/api/a.fits", False),
        ("https://127.0.0.1:8443@localhost/api/a.fits", False),
    ],
)
def test_an_origin_is_a_scheme_a_host_and_a_port(tmp_path, location, keyed):
    keys = []

    class Recorder(requests.adapters.HTTPAdapter):
        """Answers in place of any server."""

        def send(self, request, **options):
            response = requests.Response()
            response.status_code, response.headers["Location"] = 404 if keys else 302, location
            response.request, response.url, response.raw = request, request.url, io.BytesIO()
            keys.append(request.headers.get("api-key"))
            return response

    with Archive("https://127.0.0.1:8443/api", connections=1, retries=0, key=KEY) as archive:
        archive.adapters = {"": Recorder()}
        with pytest.raises(LackingError):
            archive.download("a.fits", f"{tmp_path}/a.fits")
    assert keys == [KEY, KEY if keyed else None]


def test_a_certificate_must_be_trusted(tmp_path, monkeypatch):
    pem, context = tmp_path / "server.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    options = "req -x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *options.split(), "-keyout", pem, "-out", pem], check=True)
    context.load_cert_chain(pem)
    with serving(tls=context) as server:
        server.files["a.fits"] = FITS
        with pytest.raises(InputError, match="REQUESTS_CA_BUNDLE"):
            download(server.url, tmp_path, key=KEY)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
        assert download(server.url, tmp_path, key=KEY) == FITS
    assert server.keys == [KEY]


def test_a_large_file_is_never_whole_in_memory(server, tmp_path):
    server.files["a.fits"] = large = fits_bytes(side=2500)
    with Archive(server.url, connections=1, retries=0) as archive:
        tracemalloc.start()
        try:
            size, (_, peak) = (
                archive.download("a.fits", f"{tmp_path}/a.fits"),
                tracemalloc.get_traced_memory(),
            )
        finally:
            tracemalloc.stop()
    assert peak < size / 4 == len(large) / 4


def test_a_bucket_gets_a_large_file_in_parts_and_never_a_partial_one(server, bucket):
    large = fits_bytes(side=2100)
    server.files["a.fits"] = [Answer(large, sent=10**6), large]
    with pytest.raises(GaveUpError):
        download(server.url, bucket, retries=0)
    assert urls.find(f"{bucket}/**") == []
    assert download(server.url, bucket) == large
    assert urls.stat(f"{bucket}/a.fits").version.endswith('-3"')
