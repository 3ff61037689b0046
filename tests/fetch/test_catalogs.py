"""`fetch.catalogs`, and what `llr fetch` finds before its large downloads."""

import gzip
import io
import os
import tarfile

import numpy as np
import pandas as pd
import pytest
import yaml
from rich.console import Console

from archive_fields import disc_image, discs
from archive_images import write_broadband, write_hsc_realistic
from llrcore.errors import InputError, TemporaryError
from llrcore.imaging.convolution import moffat_psf
from llrjobs.cli.fetch import fetch_study
from llrjobs.fetch.run import fetch
from llrjobs.study.settings import load_study
from web_archive import KEY, Answer, fits_bytes, tar_bytes

CSV, FITS = b"id,redshift\n1,0.04\n", fits_bytes()
SUBHALOS = "TNG50-1/snapshots/95/subhalos"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("TNG_API_KEY", KEY)


def written(folder, study):
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return str(folder / "study.yaml")


def run(folder, server, files, only_simulations=False, **study):
    tables = {"into": "tables", "files": {name: f"{server.url}/{path}" for name, path in files.items()}}
    loaded = load_study(written(folder, study | {"fetch": {"catalogs": tables, "retries": 1}}))
    fetch(loaded, only_simulations=only_simulations, console=Console(file=io.StringIO()))
    return {file.name: file.read_bytes() for file in folder.glob("tables/*")}


def test_each_address_is_asked_once_and_only_the_named_files_are_kept(server, tmp_path):
    packed = tar_bytes({"v2/a.fits": FITS, "../../b.dat": b"1 2\n", "v2/unwanted.fits": FITS})
    server.files |= {"x/all.tgz": packed, "y/c.csv": CSV, "d.fit.gz": gzip.compress(FITS)}
    files = {"a.fits": "x/all.tgz", "b.dat": "x/all.tgz", "mine.csv": "y/c.csv", "d.fit.gz": "d.fit.gz"}
    expected = {"a.fits": FITS, "b.dat": b"1 2\n", "mine.csv": CSV, "d.fit.gz": server.files["d.fit.gz"]}
    assert run(tmp_path, server, files) == run(tmp_path, server, files) == expected
    assert (sorted(server.asked), set(server.keys)) == (sorted(server.files), {None})
    assert sorted(os.listdir(tmp_path)) == ["study.yaml", "tables"]


def linked():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
        link = tarfile.TarInfo("a.csv")
        link.type, link.linkname = tarfile.SYMTYPE, "elsewhere.csv"
        tar.addfile(link)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("path", "answer", "error", "message"),
    [
        ("a.csv", Answer(status=404), InputError, r"404\. If you have a copy, put it at .*tables/a\.csv"),
        ("a.csv", b"\n<!DOCTYPE html><html>Moved</html>", TemporaryError, "a web page"),
        ("a.csv", b"", TemporaryError, "empty"),
        ("a.tgz", b"<html>Moved</html>", TemporaryError, r"not a \.gz file"),
        ("a.tgz", tar_bytes({"a.csv": CSV})[:-4], InputError, "cut short or corrupt"),
        ("a.tgz", gzip.compress(CSV), InputError, "cut short or corrupt"),
        ("a.tgz", tar_bytes({"b.csv": CSV}), InputError, r"holds 0 files named a\.csv"),
        ("a.tgz", tar_bytes({"v1/a.csv": CSV, "v2/a.csv": CSV}), InputError, "holds 2 files"),
        ("a.tgz", linked(), InputError, "holds 0 files"),
        ("a.csv.gz", gzip.compress(CSV), InputError, r"name it a\.csv\.gz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_answer_is_never_stored(server, tmp_path, path, answer, error, message):
    server.files[path] = answer
    with pytest.raises(error, match=message):
        run(tmp_path, server, {"a.csv": path})
    assert not list(tmp_path.glob("tables/*"))


def test_a_name_cannot_leave_its_folder(server, tmp_path):
    with pytest.raises(InputError, match="files"):
        run(tmp_path, server, {"../a.csv": "a.csv"})
    assert server.asked == []


def test_only_simulations_leaves_out_the_surveys_tables(server, tmp_path):
    server.files |= {"a.csv": CSV, "b.csv": CSV}
    simulations = {"mine": {"images": "*.fits", "catalog": "tables/b.csv"}}
    files = {"a.csv": "a.csv", "b.csv": "b.csv"}
    assert run(tmp_path, server, files, only_simulations=True, simulations=simulations) == {"b.csv": CSV}


@pytest.fixture
def large(server, tmp_path):
    """A study of 80 subhalos, all of which have an image."""
    disc = next(discs(np.zeros(1), np.zeros(1), np.random.default_rng(0)).itertuples())
    write_broadband(tmp_path / "one.fits", disc_image(disc))
    image = (tmp_path / "one.fits").read_bytes()
    server.files |= {f"{SUBHALOS}/{n}/skirt/broadband_sdss.fits": image for n in range(80)}
    pd.DataFrame({"id": range(80), "is_central": 1}).to_csv(tmp_path / "ids.csv", index=False)
    source = {
        "into": "tng",
        "simulation": "TNG50-1",
        "snapshot": 95,
        "url": server.url,
        "group_catalog": False,
    }
    return {
        "simulations": {"tng": {"images": "tng/sdss/*/data/*.fits", "catalog": "ids.csv"}},
        "fetch": {"simulations": {"tng": source}, "retries": 0},
    }


def test_what_would_stop_the_run_is_found_on_a_few_images(server, tmp_path, large):
    entry = large["simulations"]["tng"] | {"images": "elsewhere/*.fits"}
    wrong = written(tmp_path, large | {"simulations": {"tng": entry}})
    for _ in range(2):
        with pytest.raises(InputError, match=r"(?s)no file matches.*the rest has not been downloaded"):
            fetch_study(wrong)
        assert len(server.asked) == 32
    fetch_study(written(tmp_path, large))
    assert sorted(server.asked) == sorted(server.files)


def test_images_that_the_run_could_not_read_are_fetched_only_on_request(server, tmp_path, large):
    server.files = dict.fromkeys(server.files, FITS)
    with pytest.raises(InputError, match=r"(?s)`unit`.*pass --no-check"):
        fetch_study(study := written(tmp_path, large))
    assert len(server.asked) == 32
    fetch_study(study, check=False)
    assert sorted(server.asked) == sorted(server.files)


def test_images_for_the_reference_of_another_survey_are_not_judged_as_sdss(server, tmp_path, large):
    image = np.random.default_rng(0).normal(0, 0.003, (128, 128)).astype("float32")
    write_hsc_realistic(tmp_path / "one.fits", image, moffat_psf(4))
    paths = (f"{SUBHALOS}/{n}/skirt/skirt_images_hsc_realistic_v{k}.fits" for n in range(9) for k in range(4))
    server.files = dict.fromkeys(paths, (tmp_path / "one.fits").read_bytes())
    pd.DataFrame({"id": range(9), "is_central": 1}).to_csv(tmp_path / "ids.csv", index=False)
    large["simulations"]["tng"] |= {"images": "tng/hsc/*/data/*.fits", "already_observed": True}
    large["fetch"]["simulations"]["tng"]["images"] = "hsc"
    with pytest.raises(InputError, match=r"0\.168.*0\.396"):
        fetch_study(written(tmp_path, large | {"survey": "sdss"}))
    fetch_study(written(tmp_path, large))
    assert sorted(server.asked) == sorted(server.files)


def test_a_trial_goes_on_past_subhalos_that_have_no_image_or_keep_failing(server, tmp_path, large):
    images, server.files = server.files, {}
    with pytest.raises(InputError, match="none of the 80 files"):
        fetch_study(study := written(tmp_path, large))
    untried = [path for path in images if path not in server.asked[:32]]
    server.files = {untried[0]: images[untried[0]], server.asked[0]: Answer(status=500)}
    with pytest.raises(TemporaryError, match="not all files came"):
        fetch_study(study)
    assert len(list(tmp_path.glob("tng/sdss/*/data/*.fits"))) == 1


def test_a_refused_key_and_absent_tables_are_found_before_any_download(server, tmp_path, large):
    large["fetch"]["simulations"]["tng"]["group_catalog"] = True
    large["fetch"]["sdss"] = {"into": "sdss", "release": "dr7", "url": server.url}
    large["observed"] = {"fields": "sdss/**/fpC-*", "catalog": "galaxies.csv"}
    (tmp_path / "ids.csv").rename(tmp_path / "later.csv")
    with pytest.raises(InputError, match=r"no address for them:\n.*galaxies\.csv\n.*ids\.csv\n"):
        fetch_study(study := written(tmp_path, large))
    assert server.asked == []

    (tmp_path / "later.csv").rename(tmp_path / "ids.csv")
    (tmp_path / "galaxies.csv").write_text("id,ra_deg,dec_deg\n587722981742084144,1,1\n")
    server.key = "another"
    with pytest.raises(InputError, match="Check the key"):
        fetch_study(study)
    assert server.asked == ["TNG50-1/files/groupcat-95/"]
