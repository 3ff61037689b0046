"""`make sdss`, from a loopback SkyServer and SAS to a report, with two kills on the way."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sdss_archive import ERROR_PAGE, SAS, SEARCH, SkyServer, paths, real_field, synthetic_field
from support import REPOSITORY, eventually, program

FIELDS, GALAXIES = range(100, 110), 70


def publish(server):
    """Serve the real field and ten more, which share one image of 70 discs. The sky frame is real too."""
    real_files, real = real_field()
    files, synthetic = synthetic_field(756, 3, FIELDS[0], 70, np.random.default_rng(0))
    for field in FIELDS:
        server.files |= zip(paths(756, 3, field), files.values(), strict=True)
    server.files |= real_files | dict(zip(paths(756, 3, FIELDS[-1] + 2), real_files.values(), strict=True))
    step = synthetic.index % len(FIELDS)
    synthetic = synthetic.assign(field=FIELDS[0] + step, objID=synthetic["objID"] + step * 2**16)
    rows = pd.concat([real, synthetic], ignore_index=True).assign(specObjID=lambda rows: rows.index)
    server.files[SEARCH] = SkyServer(rows, row_limit=50)
    server.files[SEARCH].errors = [ERROR_PAGE]
    return rows.set_index(rows["objID"].astype("str"))


def test_make_sdss_reaches_a_report_though_it_is_killed_twice(server, tmp_path):
    truth, out, log = publish(server), tmp_path / "my sdss", tmp_path / "log"
    options = f"--galaxies {GALAXIES} --skyserver {server.url}/dr17 --sas {server.url}/{SAS}"
    command = [program("make"), "--old-file=.venv/installed", "sdss", f"OUT={out}", f"ARGS={options}"]
    command.append(f"BIN={Path(sys.executable).parent}")

    def make(until=None):
        with log.open("w") as file:
            process = subprocess.Popen(command, cwd=REPOSITORY, stdout=file, stderr=file, process_group=0)
        try:
            eventually(lambda: process.poll() is not None or (until and until()), "make sdss", 1200, 0.05)
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
        assert process.wait() == (-signal.SIGKILL if until else 0), log.read_text()
        return log.read_text()

    def cutouts():
        return {file.stem: file.stat().st_mtime_ns for file in out.glob("data/cutouts/*.fits")}

    # The archive stalls on the later fields, so the first kill falls in the middle of the download.
    resumed, stalled = threading.Event(), [paths(756, 3, field)[0] for field in FIELDS[7:]]
    answer = server.answer
    server.answer = lambda path, key: (path in stalled and resumed.wait(1200), answer(path, key))[1]
    try:
        said = make(until=lambda: len(cutouts()) >= GALAXIES / 2)
    finally:
        resumed.set()
    assert "Images: about 33.1 MB to download and 14.1 MB to keep." in said
    early = cutouts()
    assert len(early) < GALAXIES

    with (out / "study.yaml").open("a") as study:
        study.write("training: {steps: 20}\nmax_reject_fraction: 0\n")
    make(until=lambda: any(out.glob("work/prepare-observed/*/manifest.json")))
    assert early.items() <= cutouts().items()
    assert not (out / "report.html").exists()

    server.asked.clear()
    said = make()
    assert sorted(server.asked) == sorted(paths(94, 1, 14))  # which the archive lacks
    assert f"Report: {out}/report.html" in said
    assert (out / "report.html").stat().st_size > 0
    assert (out / "reference/manifest.json").exists()

    sample = pd.read_csv(out / "sample.csv", dtype={"id": "str"})
    members = pd.read_parquet(out / "reference/calibration/members.parquet")
    assert len(set(sample["id"])) == GALAXIES
    assert sorted(members["id"]) == sorted(sample["id"]) == sorted(cutouts())
    scores = pd.read_parquet(out / "tables/scores.parquet").query("dataset == 'observed'").set_index("id")
    true = truth.loc[scores.index]
    assert set(true["run"]) == {94, 756}
    assert np.isfinite(scores["llr"]).all()
    assert scores["log_mstar_msun"].tolist() == pytest.approx(true["lgm_tot_p50"].tolist())
    assert (scores["mag"] - true["petroMag_r"])[true["run"] == 756].abs().median() < 0.03
