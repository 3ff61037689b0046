"""`llr fetch` against miniature archives."""

import bz2
import gzip
import io
import json
import os
import shutil
import threading
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml
from rich.console import Console

from archive_tables import write_groupcat
from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls
from llrjobs.fetch.run import fetch
from llrjobs.study.settings import load_study
from support import llr
from web_archive import KEY, Answer, fits_bytes, serving

FITS = fits_bytes()
DR7_OBJID, DR8_OBJID = 587722981742084144, 1237661382772195474
DR7 = {
    "752/40/corr/1/fpC-000752-r1-0274.fit.gz": gzip.compress(FITS),
    "752/40/objcs/1/psField-000752-1-0274.fit": FITS,
    "752/40/calibChunks/1/tsField-000752-1-40-0274.fit": FITS,
}
DR14 = {
    "photoObj/frames/301/3704/3/frame-r-003704-3-0091.fits.bz2": bz2.compress(FITS),
    "photo/redux/301/3704/objcs/3/psField-003704-3-0091.fit": FITS,
}
SUBHALOS, CHUNKS = "TNG100-1/snapshots/95/subhalos", "TNG100-1/files/groupcat-95/"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("TNG_API_KEY", f"{KEY}\n")


def run(study, *, data_root=None, only_simulations=False):
    console = Console(file=io.StringIO(), soft_wrap=True)
    fetch(load_study(str(study), data_root=data_root), only_simulations=only_simulations, console=console)
    return console.file.getvalue()


def stored(folder):
    return {file.url.removeprefix(f"{folder}/"): urls.read(file.url) for file in urls.find(f"{folder}/**")}


def sdss_study(folder, server, rows, *, release="dr7", into="sdss", **entry):
    pd.DataFrame(rows).assign(ra_deg=10.0, dec_deg=0.0).to_csv(folder / "galaxies.csv", index=False)
    study = {
        "observed": {"fields": "sdss/**/f*", "catalog": "galaxies.csv", **entry},
        "fetch": {"sdss": {"into": into, "release": release, "url": server.url}, "retries": 1},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


def many_fields(count):
    return {"id": range(count), "run": 94, "rerun": 40, "camcol": 1, "field": range(count)}


def tng_study(folder, server, *, entry=None, **settings):
    """Subhalos 3, 5 and 8 pass the cut, and the archive has no image of 8."""
    galaxies = pd.DataFrame({"id": [3, 4, 5, 8], "log_mstar_msun": [10.5, 9.0, 10.0, 9.6]})
    write_groupcat(folder / "source", galaxies, chunks=3)
    for k in range(3):
        chunk = (folder / f"source/groups_095/fof_subhalo_tab_095.{k}.hdf5").read_bytes()
        server.files[f"TNG100-1/files/groupcat-95.{k}.hdf5"] = chunk
    listed = [f"{server.url}/TNG100-1/files/groupcat-95.{k}.hdf5" for k in range(3)]
    server.files[CHUNKS] = json.dumps({"files": listed}).encode()
    server.files |= {f"{SUBHALOS}/{n}/skirt/broadband_sdss.fits": fits_bytes(n) for n in (3, 4, 5)}
    simulation = {
        "images": "tng/sdss/snapnum_095/data/*.fits",
        "catalog": {"format": "groupcat", "files": "tng/groups_095/*.hdf5"},
        "cuts": {"log_mstar_msun": [9.5, None]},
    }
    source = {"into": "tng", "simulation": "TNG100-1", "snapshot": 95, "url": server.url} | settings
    study = {
        "simulations": {"tng100": entry or simulation},
        "fetch": {"simulations": {"tng100": source}, "retries": 1},
    }
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


@pytest.mark.parametrize(
    ("release", "rows", "files"),
    [
        ("dr7", {"id": [DR7_OBJID, DR7_OBJID + 1]}, DR7),
        ("dr7", {"id": ["a"], "run": 752, "rerun": 40, "camcol": 1, "field": 274}, DR7),
        ("dr14", {"id": [str(DR8_OBJID), "unplaced"]}, DR14),
        ("dr14", {"id": [DR7_OBJID], "run": 3704, "camcol": 3, "field": 91}, DR14),
    ],
)
def test_each_field_is_fetched_once_into_the_archives_tree(server, tmp_path, release, rows, files):
    server.files |= files
    study = sdss_study(tmp_path, server, rows, release=release)
    assert f"{len(files)} fetched" in run(study)
    assert f"0 fetched (0 MB), {len(files)} already there" in run(study)
    assert stored(tmp_path / "sdss") == files
    assert (sorted(server.asked), set(server.keys)) == (sorted(files), {None})


def test_cuts_apply_and_a_bucket_resumes(server, tmp_path, bucket):
    rows = {"id": [DR7_OBJID, DR7_OBJID + 2**16], "redshift": [0.04, 0.2]}
    study = sdss_study(tmp_path, server, rows, into=f"{bucket}/a [1]", cuts={"redshift": [0, 0.1]})
    first, *others = DR7
    server.files |= DR7 | {first: Answer(status=503)}
    with pytest.raises(TemporaryError, match=f"{first}: the archive answers 503"):
        run(study)
    server.files[first] = DR7[first]
    assert "1 fetched (0 MB), 2 already there" in run(study)
    assert stored(bucket) == {f"a [1]/{name}": content for name, content in DR7.items()}
    assert sorted(server.asked) == sorted([first] * 3 + others)


def test_what_the_archive_lacks_is_listed_until_it_comes(server, tmp_path):
    study, (field, psfield, tsfield) = sdss_study(tmp_path, server, {"id": [DR7_OBJID]}), DR7
    server.files |= {field: DR7[field][:-100], psfield: FITS}
    assert "2 not in the archive" in run(study)
    assert pd.read_csv(tmp_path / "sdss/missing.csv").to_numpy().tolist() == [
        [tsfield, f"{server.url}/{tsfield}", "the archive answers 404"],
        [field, f"{server.url}/{field}", "the archive's copy is cut short or corrupt"],
    ]
    server.files |= DR7
    run(study)
    assert stored(tmp_path / "sdss") == DR7


def test_four_files_travel_at_once_and_never_more(server, tmp_path):
    four, threads, gate = threading.Barrier(4, timeout=60), set(), threading.Semaphore(4)

    def meet():
        threads.add(gate.acquire(blocking=False))
        four.wait()
        gate.release()

    server.on_request = meet
    with pytest.raises(InputError, match="none of the 12 files"):
        run(sdss_study(tmp_path, server, many_fields(4)))
    assert (threads, four.broken) == ({True}, False)


@pytest.mark.parametrize(("status", "error"), [(404, InputError), (500, TemporaryError), (403, InputError)])
def test_a_hopeless_archive_is_not_asked_for_everything(server, tmp_path, monkeypatch, status, error):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=1e12, free=6e9))
    server.answer = lambda path, key: server.asked.append(path) or Answer(status=status)
    with pytest.raises(error):
        run(sdss_study(tmp_path, server, many_fields(2000)))
    assert len(server.asked) < 2000


def test_a_disk_that_is_too_small_is_found_before_any_download(server, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=1e12, free=5e9))
    with pytest.raises(InputError, match=r"needs about 5\.8 GB, but its disk has 5\.0 GB free"):
        run(sdss_study(tmp_path, server, many_fields(2000)))
    assert server.asked == []


def test_fields_that_are_there_need_room_only_for_their_calibration(server, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=1e12, free=1e6))
    field = next(iter(DR7))
    urls.write(f"{tmp_path}/sdss/{field}", DR7[field])
    server.files |= DR7
    assert "about 500.0 kB to download" in run(sdss_study(tmp_path, server, {"id": [DR7_OBJID]}))
    assert stored(tmp_path / "sdss") == DR7


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"id": [DR8_OBJID]}, "release: dr17"),
        ({"id": ["NGC 1"]}, "needs the columns run, rerun, camcol, field"),
    ],
)
def test_a_catalogue_that_names_no_dr7_field_is_refused(server, tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        run(sdss_study(tmp_path, server, rows))
    assert server.asked == []


def test_the_command_fetches_a_catalogue_and_then_its_subhalos_and_shows_no_key(tmp_path):
    with serving(key=KEY) as server:
        study = tng_study(tmp_path, server)
        refused = llr("fetch", study, code=2, env=os.environ | {"TNG_API_KEY": "wrong-key"})
        done = llr("fetch", study)
    assert "Check the key in TNG_API_KEY" in refused.stderr
    assert "wrong-key" not in refused.stdout + refused.stderr
    assert "tng100 images: of 3 files, 2 fetched (0 MB), 0 already there, 1 not in the archive" in done.stdout
    files = stored(tmp_path / "tng")
    assert KEY not in done.stdout + done.stderr + str(files)
    assert b"broadband_8.fits" in files.pop("sdss/snapnum_095/missing.csv")
    assert files == stored(tmp_path / "source") | {
        "simulation.txt": b"TNG100-1\n",
        **{f"sdss/snapnum_095/data/broadband_{n}.fits": fits_bytes(n) for n in (3, 5)},
    }


@pytest.mark.parametrize(
    ("images", "path", "name"),
    [
        ("pogs", "skirt/broadband_pogs.fits", "broadband_3.fits"),
        ("sunrise", "stellar_mocks/broadband.fits", "broadband_3.fits"),
        ("hsc", "skirt/skirt_images_hsc_realistic_v2.fits", "shalo_095-3_v2_HSC_GRIZY.fits"),
    ],
)
def test_other_images_of_a_users_own_list(server, tmp_path, images, path, name):
    (tmp_path / "mine.csv").write_text("id,note\n003,ring\n")
    entry = {"images": "tng/**/*.fits", "catalog": "mine.csv"}
    study = tng_study(tmp_path, server, entry=entry, images=images, group_catalog=False)
    server.files = {f"{SUBHALOS}/3/{path}": FITS}
    run(study)
    assert stored(tmp_path / f"tng/{images}/snapnum_095/data") == {name: FITS}


def test_the_servers_names_choose_no_place_and_no_host(server, tmp_path):
    study = tng_study(tmp_path, server)
    with serving() as other:
        listed = [f"{other.url}/../../groupcat-95.{k}.hdf5" for k in range(3)]
        server.files[CHUNKS] = json.dumps({"files": listed}).encode()
        named = {"Content-Disposition": "attachment; filename=../../../../escaped.fits"}
        server.files[f"{SUBHALOS}/3/skirt/broadband_sdss.fits"] = Answer(FITS, headers=named)
        run(study)
    assert (other.asked, list(tmp_path.rglob("escaped*"))) == ([], [])
    assert (tmp_path / "tng/sdss/snapnum_095/data/broadband_3.fits").read_bytes() == FITS


@pytest.mark.parametrize(
    ("path", "answer", "message"),
    [
        (CHUNKS, Answer(status=404), "Check `simulation` and `snapshot`"),
        (CHUNKS, b"[]", "not a list"),
        (CHUNKS, b'{"files": ["a.0.hdf5", "a.2.hdf5"]}', "not a list"),
        (CHUNKS, b'{"files": ["a.0.hdf5", "..%2fa.1.hdf5"]}', "not a list"),
        ("TNG100-1/files/groupcat-95.1.hdf5", Answer(status=404), "cannot do without"),
    ],
)
def test_no_image_is_fetched_by_a_partial_catalogue(server, tmp_path, path, answer, message):
    study = tng_study(tmp_path, server)
    server.files[path] = answer
    with pytest.raises(InputError, match=message):
        run(study)
    assert not [path for path in server.asked if "subhalos" in path]


def test_a_folder_holds_one_simulation(server, tmp_path):
    urls.write(f"{tmp_path}/tng/simulation.txt", b"TNG50-1\n")
    with pytest.raises(InputError, match="is the folder of TNG50-1"):
        run(tng_study(tmp_path, server))


@pytest.mark.parametrize(
    ("ids", "message"), [(["../6"], "not a subhalo's number"), (range(100_001), "far more than have images")]
)
def test_a_list_that_cannot_be_of_imaged_subhalos_is_refused(server, tmp_path, ids, message):
    pd.DataFrame({"id": ids}).to_parquet(tmp_path / "mine.parquet")
    entry = {"images": "tng/*.fits", "catalog": "mine.parquet"}
    with pytest.raises(InputError, match=message):
        run(tng_study(tmp_path, server, entry=entry, group_catalog=False))
    assert server.asked == []


@pytest.mark.parametrize("key", ["", "two\nlines", "clé"])
def test_the_key_is_checked_first_and_not_quoted(server, tmp_path, monkeypatch, key):
    monkeypatch.setenv("TNG_API_KEY", key)
    with pytest.raises(
        InputError, match=r"^TNG_API_KEY (is not set|holds more than a key)\. Set it to the API"
    ):
        run(tng_study(tmp_path, server))
    assert server.asked == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"url": "http://archive.invalid/api"}, "unencrypted"),
        ({"url": "https://me:hunter2@archive.invalid/api"}, "without a user, a password"),
        ({"url": "archive.invalid"}, "starts with https://"),
        ({"simulation": "../TNG100-1"}, "simulation"),
        ({"snapshots": 95}, "did you mean `snapshot`"),
    ],
)
def test_wrong_settings_do_not_load(server, tmp_path, settings, message):
    with pytest.raises(InputError, match=message) as raised:
        load_study(str(tng_study(tmp_path, server, **settings)))
    assert "hunter2" not in str(raised.value)


def test_a_fetch_block_must_fit_its_study(server, tmp_path):
    with pytest.raises(InputError, match=r"no `fetch\.simulations`"):
        run(sdss_study(tmp_path, server, {"id": [DR7_OBJID]}), only_simulations=True)
    study = tng_study(tmp_path, server, entry={"images": "tng/*.fits"})
    with pytest.raises(InputError, match="needs a `catalog`"):
        run(study)
    study.write_text(study.read_text().replace("tng100", "tng", 1))
    with pytest.raises(InputError, match="not among `simulations`"):
        run(study)
    assert server.asked == []
