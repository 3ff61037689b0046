"""`run` and `evaluate` from a user's script: the manual's examples, errors, and being stopped."""

import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from astropy import units as u
from astropy.io import fits

from llrcore.errors import DamagedFileError, InputError
from llrcore.seeds import stable_hash
from llrcore.surveys.units import UnknownUnitError
from llrjobs.api import evaluate, load, run
from support import REPOSITORY, eventually, llr

FIXTURE = REPOSITORY / "tests/fixtures/version-2"

BEFORE = """
import gc, logging, os, signal, sys, warnings
import matplotlib, numpy, tensorflow

def state():
    loggers = [(one.level, one.propagate, list(one.handlers)) for one in map(logging.getLogger, ("", "llr"))]
    signals = [signal.getsignal(number) for number in signal.Signals]
    settings = dict(dict.items(matplotlib.rcParams))
    return dict(os.environ), loggers, signals, settings, os.getcwd(), gc.isenabled(), gc.get_freeze_count()

tensorflow.keras.layers.Dense(1)(numpy.ones((1, 1)))
matplotlib.use("svg")
matplotlib.rcParams.update({"font.size": 20, "text.usetex": True})
before = state()
print("The script has started.")
"""
AFTER = """
assert state() == before
assert comparison.ranking["verdict"].tolist() == ["inconclusive"]
"""


def test_the_manuals_examples_run_as_a_plain_script_and_give_the_commands_numbers(
    tiny_run, tiny_study, tmp_path
):
    page = (REPOSITORY / "docs/how-to/python.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    code = code.replace("out/demo/toy-0-2600-500", str(tiny_study.parent))
    (tmp_path / "script.py").write_text(BEFORE + code + AFTER, encoding="utf-8")
    shutil.copytree(tiny_run, tmp_path / "out/demo")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=900, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("The script has started.") == 1
    assert re.search("report +already done", done.stderr)
    assert b"/Type3" not in (tmp_path / "distributions.pdf").read_bytes()

    ours, theirs = (
        one.scores.query(f"dataset == '{name}'").set_index("id")[["llr", "mag", "log_mstar_msun"]]
        for one, name in ((load(tmp_path / "out/mine"), "smooth"), (load(tiny_run), "structure-25"))
    )
    assert len(ours) == 12
    pd.testing.assert_frame_equal(ours, theirs, rtol=0, atol=1e-3)


def test_a_dictionary_is_refused_with_the_commands_message(tmp_path, monkeypatch):
    entry = {"images": "smooth/*.fits.gz", "pixel_scale_arcsec": 0.198, "zero_point_mag": 17}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"simulations": {"072": entry}}))
    monkeypatch.chdir(FIXTURE.with_name("version-1"))
    options = ("--reference", "reference", "--data-root", ".", "--out", tmp_path / "out")
    printed = llr("evaluate", tmp_path / "study.yaml", *options, code=2).stderr
    with pytest.raises(InputError, match=r"^072: .* brighter than the observed") as refusal:
        evaluate({"simulations": {"072": entry | {"zero_point_mag": np.int64(17)}}}, "reference", options[-1])
    assert printed == f"llr: {refusal.value}\n"
    assert not (tmp_path / "out").exists()


def test_an_error_keeps_its_class_and_quotes_no_secret(tmp_path, capfd, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-a-real-secret")
    reference = shutil.copytree(FIXTURE / "reference", tmp_path / "not-a-real-secret")
    (reference / "catalog.parquet").write_bytes(b"other")
    with pytest.raises(DamagedFileError) as damage:
        evaluate(FIXTURE / "study.yaml", reference, tmp_path / "out", workers=1, progress=False)
    assert damage.value.url == str(tmp_path / "***/catalog.parquet")
    assert "not-a-real-secret" not in str(damage.value)
    assert capfd.readouterr() == ("", "")


def test_a_file_without_a_unit_that_no_check_has_read_is_no_killed_worker(tmp_path):
    unread = max(range(40), key=lambda number: stable_hash("check", f"{number}.fits"))
    for number, path in enumerate(sorted(FIXTURE.with_name("version-1").glob("smooth/*"))[:40]):
        unit = {} if number == unread else {"BUNIT": "nanomaggy"}
        fits.writeto(tmp_path / f"{number}.fits", fits.getdata(path), fits.Header(unit))
    study = {"simulations": {"mine": {"images": tmp_path / "*.fits", "pixel_scale_arcsec": 0.198}}}
    with pytest.raises(UnknownUnitError, match=f"/{unread}.fits has no calibration. Set"):
        evaluate(study, FIXTURE / "reference", tmp_path / "out", workers=1, progress=False)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ({"simulatons": {}}, {}, "The study:\n  simulatons: unknown key; did you mean `simulations`"),
        ({"survey": {"pixel_scale_arcsec": 0.1 * u.deg}}, {}, "0.1 deg. Give a plain number"),
        ({}, {"workers": 0}, "1 or more"),
        ({}, {"workers": 1.5}, "a whole number"),
    ],
)
def test_a_wrong_key_or_option_is_refused(tmp_path, study, options, message):
    with pytest.raises(InputError, match=message):
        run(study, tmp_path, **options)


STOPPED = """
import signal, sys
from llrjobs.api import evaluate

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    evaluate(*sys.argv[1:], workers=1)
except KeyboardInterrupt:
    input("Interrupted.\\n")
"""


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_no_worker_outlives_a_caller_that_is_stopped(tmp_path, stop):
    def living():
        return [one for one in started if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]

    command = [sys.executable, "-c", STOPPED, FIXTURE / "study.yaml", FIXTURE / "reference", tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, process_group=0, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes
    ) as caller:
        eventually(lambda: (tmp_path / "work/latest").exists(), "the plan")
        started = psutil.Process(caller.pid).children(recursive=True)
        assert len(started) > 1
        os.killpg(caller.pid, stop)
        if stop == signal.SIGINT:
            assert caller.stdout.readline() == "Interrupted.\n"
            psutil.wait_procs(started, timeout=1)  # a process closes its files a moment before it ends
            assert not living()
            caller.stdin.write("\n")
    eventually(lambda: not living(), "the workers' end", seconds=60)
    assert not list(tmp_path.glob("work/lock-*"))
    assert not (tmp_path / "report.html").exists()
