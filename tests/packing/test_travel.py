"""A packed reference on the web and in a bucket, its cache, and the runs that use it."""

import json
import os
import shutil
import signal
import ssl
import subprocess
import sys
import traceback
from types import SimpleNamespace

import fsspec
import pandas as pd
import pytest

from llrcore.errors import AccessError, InputError, TemporaryError
from llrcore.io import limits, urls
from llrcore.io.manifest import Folder
from llrcore.reference import SavedReference
from llrjobs.pipeline.finished import FinishedRun
from llrjobs.pipeline.plan import take_up
from llrjobs.pipeline.planner import select
from llrjobs.runners.argo.submit import Submitter
from llrjobs.runners.prune import prune
from llrjobs.schedule.discover import Watch
from packing.references import FOLDERS, SECRET, SIGNED, changed, searchable, small_study, stored_under
from support import llr, program
from web_archive import Answer, serving

OPEN = """
import os, signal, sys
from llrcore.io import cache, urls

def write(url, data, written=[], write=urls.write):
    if len(written) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
    written.append(write(url, data))

urls.write = write
print(flush=True), input()
cache.find_folder(cache.Address.of(sys.argv[1])).check_contents()
"""


@pytest.fixture
def server(packed):
    with serving() as web:
        web.files = {f"toy.zip{SIGNED}": packed[2].read_bytes()}
        web.signed = f"{web.url}/toy.zip{SIGNED}"
        yield web


def test_the_cache_saves_the_download_and_never_hides_a_change(server, packed, cache):
    first, name = SavedReference.at(server.signed), f"toy.zip{SIGNED}"
    assert (first.location, first.url) == (f"{server.url}/toy.zip", f"{cache}/{first.folder.checksum}")
    whole = server.files[name]
    server.files[name] = Answer(whole, sent=10_000)
    assert SavedReference.at(server.signed).url == first.url

    # The server's own marks of a version need not change with the file.
    for version in (1, 2):
        server.files[name] = Answer(packed[version].read_bytes(), headers={"ETag": '"same"'})
        assert SavedReference.at(server.signed).id == SavedReference.at(str(FOLDERS[version])).id
    del server.files[name]
    with pytest.raises(InputError, match="does not exist"):
        SavedReference.at(server.signed)


@pytest.mark.parametrize("name", ["sky/0/test.npy", "manifest.json"])
def test_a_damaged_cache_is_repaired(server, name):
    url = f"{SavedReference.at(server.signed).url}/{name}"
    good = urls.read(url)
    for damage in (lambda: urls.write(url, good.replace(b"2", b"3")), lambda: urls.remove(url)):
        damage()
        SavedReference.at(server.signed)
        assert urls.read(url) == good


def test_processes_may_unpack_at_once_or_be_killed(server, cache):
    def codes(*kills):
        command = [sys.executable, "-c", OPEN, server.signed]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        started = [subprocess.Popen([*command, str(kill)], **pipes) for kill in kills]
        for one in started:
            one.stdout.readline()
        for one in started:
            one.stdin.write(b"\n")
        return [one.communicate() and one.returncode for one in started]

    assert codes(9) == [-signal.SIGKILL]
    assert len(stored_under(cache)) == 9
    assert codes(-1, -1, -1) == [0, 0, 0]
    (folder,) = cache.iterdir()
    assert set(stored_under(folder)) == {"manifest.json", *Folder(str(FOLDERS[2])).files}


@pytest.mark.parametrize(
    ("answer", "kind", "message"),
    [
        (Answer(SIGNED.encode(), 403), AccessError, "may have expired"),
        (Answer(status=503), TemporaryError, "Try again"),
        (Answer(b"<html>Sign in</html>"), InputError, "is not a reference"),
        (Answer(b"PK\x03\x04" * 100, sent=200), TemporaryError, "connection .* failed"),
        (Answer(b"PK\x03\x04" * 100, headers={"Content-Length": None}), InputError, "cut short"),
        (Answer(headers={"Content-Length": 2**40}), InputError, "over 16 GiB"),
        (Answer(status=302, headers={"Location": f"/toy.zip{SIGNED}"}), InputError, "leads nowhere"),
    ],
)
def test_a_failure_says_what_to_do_and_quotes_no_signature(server, answer, kind, message):
    server.files[f"toy.zip{SIGNED}"] = answer
    with pytest.raises(kind, match=message) as failure:
        SavedReference.at(server.signed)
    assert SECRET not in "".join(traceback.format_exception(failure.value))


@pytest.mark.parametrize("other", [Answer(b"<html>Home</html>"), Answer(status=403), Answer(status=404)])
def test_a_web_address_of_any_name_may_be_a_file_or_a_folder(server, packed, other):
    server.files = {"files/7": packed[2].read_bytes(), "files/7/manifest.json": other}
    assert SavedReference.at(f"{server.url}/files/7").is_packed
    server.files = {f"folder/{name}": data for name, data in stored_under(FOLDERS[2]).items()}
    server.files["folder"] = other
    assert SavedReference.at(f"{server.url}/folder").folder.checksum == Folder(str(FOLDERS[2])).checksum


def test_inspect_knows_a_folder_whose_name_looks_like_a_files(bucket):
    assert json.loads(llr("inspect", changed(f"{bucket}/sdss.dr17"), "--json").stdout)["held_out"] == 123


def test_a_download_of_no_stated_length_is_stopped_at_the_limit(server, packed, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ARCHIVE_BYTES", 2**20)
    server.files["toy.zip"] = Answer(packed[2].read_bytes(), headers={"Content-Length": None})
    with pytest.raises(InputError, match="the limit for a packed file"):
        SavedReference.at(f"{server.url}/toy.zip")


def test_https_needs_a_trusted_certificate_and_follows_a_redirect(packed, tmp_path, monkeypatch):
    pem, context = tmp_path / "server.pem", ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    options = "req -x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *options.split(), "-keyout", pem, "-out", pem], check=True)
    context.load_cert_chain(pem)
    with serving(tls=context) as web:
        moved = Answer(status=302, headers={"Location": "/stored"})
        web.files = {"files/7?download=1": moved, "stored": packed[2].read_bytes()}
        with pytest.raises(InputError, match="REQUESTS_CA_BUNDLE"):
            SavedReference.at(address := f"{web.url}/files/7?download=1")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(pem))
        assert SavedReference.at(address).id == SavedReference.at(str(FOLDERS[2])).id
        with pytest.raises(InputError, match="holds a password"):
            SavedReference.at(address.replace("//", "//me:password@"))


def test_a_bucket_holds_a_packed_reference_and_signs_its_address(bucket, packed):
    for version, folder in FOLDERS.items():
        (saved := SavedReference.at(str(folder))).pack(url := f"{bucket}/toy.zip", replace=True)
        assert urls.read(url) == packed[version].read_bytes()
        assert SavedReference.at(url).id == saved.id
    storage = fsspec.filesystem("s3", config_kwargs={"signature_version": "s3v4"})
    assert SavedReference.at(storage.sign(url)).id == saved.id
    with pytest.raises(InputError, match="is not a reference"):
        SavedReference.at(f"{bucket}/absent.zip")


def test_an_evaluation_gives_the_folders_scores_and_keeps_no_signature(server, tmp_path, cache):
    fixture, out = FOLDERS[2].parent, tmp_path / "out"
    options = ("--reference", server.signed, "--out", out, "--workers", 1)
    done = llr("evaluate", fixture / "study.yaml", *options, env=os.environ | {"LLR_LOG_FORMAT": "json"})
    assert len(server.asked) == 1

    expected, scores = (
        pd.read_csv(fixture / "scores.csv", dtype={"id": str}),
        pd.read_parquet(out / "tables/scores.parquet"),
    )
    pd.testing.assert_frame_equal(
        scores[expected.columns], expected, rtol=0, atol=0.05
    )  # as in test_stored.py
    assert set(scores["reference_id"]) == {SavedReference.at(str(FOLDERS[2])).id}
    assert pd.read_parquet(out / "tables/ranking.parquet")["verdict"].item() == "too_smooth"
    written = searchable(stored_under(out) | stored_under(cache)) + (done.stdout + done.stderr).encode()
    assert [word for word in (SECRET, str(cache), "/tmp/toy") if word.encode() in written] == []

    used = FinishedRun(str(out)).reference()
    changed(used.url, {"networks/observed-0/network.npz": used.folder.read("networks/sersic-0/network.npz")})
    assert FinishedRun(str(out)).reference() is None


def test_a_plan_reads_its_own_copy_and_scores_again_when_the_networks_change(packed, tmp_path, cache):
    def planned(reference):
        plan = take_up(out, lambda: select(study, out, str(reference), check=False))
        return plan, [plan.tasks[step][0].key for step in ("prepare-simulations", "score", "compare")]

    study, out = small_study(tmp_path), str(tmp_path / "out")
    first, keys = planned(packed[2])
    shutil.rmtree(cache)
    first.saved().folder.check_contents()
    urls.remove(f"{first.reference_url}/method.json")
    assert planned(packed[2])[0].saved().method == first.method

    network = Folder(str(FOLDERS[2])).read("networks/sersic-0/network.npz")
    retrained = changed(tmp_path / "retrained", {"networks/observed-0/network.npz": network})
    SavedReference.at(retrained).pack(file := str(tmp_path / "retrained.zip"))
    second, new_keys = planned(file)
    assert second.reference_key == first.reference_key
    assert [old == new for old, new in zip(keys, new_keys, strict=True)] == [True, False, False]
    prune(out, networks=False, dry_run=False)
    assert urls.folders(f"{out}/work/unpacked") == [urls.name(second.reference_url)]


def test_a_workflow_is_given_the_copy_and_not_the_address(server, tmp_path):
    task = {"name": "task", "container": {"volumeMounts": [{"name": "data", "mountPath": "/"}]}}
    cluster = SimpleNamespace(template=lambda name: {"spec": {"templates": [task]}}, create=json.dumps)
    submitter = Submitter(cluster, "llr", out=str(tmp_path / "out"), reference=server.signed)
    workflow = submitter.submit(small_study(tmp_path), check=False, say=print)
    given = {one["name"]: one["value"] for one in json.loads(workflow)["spec"]["arguments"]["parameters"]}
    assert server.url not in workflow
    assert given["reference"].startswith(f"{tmp_path}/out/work/")
    assert SavedReference.at(given["reference"]).id == SavedReference.at(str(FOLDERS[2])).id


def test_a_schedule_keeps_its_copy_with_its_results(server, tmp_path, cache):
    def watch():
        return Watch(str(tmp_path / "releases"), reference=server.signed, out=str(tmp_path / "board"))

    release = tmp_path / "releases/v1"
    shutil.copytree(FOLDERS[1].parent / "smooth", release / "smooth")
    study = (FOLDERS[2].parent / "study.yaml").read_text().replace("../version-1/", "")
    (release / "study.yaml").write_text(study)
    (release / "READY").touch()
    (standing,) = watch().discover()
    assert standing.plan.reference_url.startswith(f"{tmp_path}/board/work/")

    server.files[f"toy.zip{SIGNED}"] = Answer(server.files[f"toy.zip{SIGNED}"], sent=10_000)
    assert watch().discover()[0].plan.url == standing.plan.url
    assert not cache.exists()
    assert SECRET.encode() not in searchable(stored_under(tmp_path / "board"))


def test_a_schedule_scores_again_when_its_reference_is_trained_again(tmp_path):
    def discovered(files):
        reference = changed(tmp_path / "reference", files)
        (standing,) = Watch(str(release.parent), reference=reference, out=str(tmp_path / "board")).discover()
        return standing.plan.key

    release = tmp_path / "releases/v1"
    shutil.copytree(FOLDERS[1].parent / "smooth", release / "smooth")
    study = (FOLDERS[2].parent / "study.yaml").read_text().replace("../version-1/", "")
    (release / "study.yaml").write_text(study)
    (release / "READY").touch()
    network = Folder(str(FOLDERS[2])).read("networks/sersic-0/network.npz")
    assert discovered({}) != discovered({"networks/observed-0/network.npz": network})
