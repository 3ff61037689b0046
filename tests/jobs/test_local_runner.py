"""The local runner with several plans and one crew, against the stored reference."""

import io
import os
import shutil
import signal
from functools import partial

import pytest
import yaml
from rich.console import Console

from llrcore.errors import InputError, TemporaryError
from llrcore.io.lock import holding, require_held
from llrjobs.pipeline.plan import take_up
from llrjobs.pipeline.planner import select
from llrjobs.runners.local import run_plans
from llrjobs.runners.workers import end, hired, report
from support import REPOSITORY

FIXTURE = REPOSITORY / "tests/fixtures/version-1"


def planned(folder):
    (folder / "images").mkdir(parents=True)
    for path in sorted((FIXTURE / "true").iterdir())[:8]:
        shutil.copy(path, folder / "images")
    entry = {"images": "images/*", "pixel_scale_arcsec": 0.198, "zero_point_mag": 22.5}
    (folder / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": entry}}))
    out = str(folder / "out")
    return take_up(out, partial(select, str(folder / "study.yaml"), out, str(FIXTURE / "reference")))


def test_a_plan_that_fails_stops_no_other_and_every_folder_is_released(tmp_path):
    plans = {name: planned(tmp_path / name) for name in ("changed", "first", "second")}
    next((tmp_path / "changed/images").iterdir()).write_bytes(b"other")
    with holding(str(tmp_path / "board")), hired(2) as crew:
        errors = run_plans(plans, crew=crew, console=Console(file=io.StringIO()))
        require_held()
    assert list(errors) == ["changed"]
    assert isinstance(errors["changed"], InputError)
    first, second = ((tmp_path / name / "out/tables/scores.csv").read_text() for name in ("first", "second"))
    assert first == second
    assert [plan.tasks["report"][0].is_done() for plan in plans.values()] == [False, True, True]
    assert not list(tmp_path.glob("*/out/work/lock-*"))


def test_a_killed_worker_is_a_temporary_failure_and_can_start_again():
    with hired(1) as crew:
        (worker,) = crew.cores
        worker.begin(signal.raise_signal, signal.SIGKILL)
        with pytest.raises(TemporaryError, match="worker was killed"):
            worker.collect()
        end([worker])
        worker.begin(report, 3)
        worker.collect()
        assert worker.progress() == 3


def test_an_error_ends_the_workers():
    def fail(pids):
        with hired(1) as crew:
            crew.node.begin(os.getpid)
            pids.append(crew.node.task.result())
            crew.node.begin(signal.pause)
            raise KeyError

    with pytest.raises(KeyError):
        fail(pids := [])
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)
