"""Faults that need trained networks: checkpoints, references, and ``llr run`` itself."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import yaml

from faults.damage import KINDS, damage
from faults.scope import counts
from llrcore.io import urls
from llrcore.io.manifest import Folder, FolderWriter
from llrjobs.pipeline.graph import SELECT
from support import llr

LOGGED = {"LLR_LOG_FORMAT": "json"}


def steps_logged(output, message):
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return [line["training_step"] for line in lines if line["message"] == message]


def is_checkpoint(request):
    return request.command == "PUT" and request.path.endswith("/checkpoint")


def test_signals_save_a_checkpoint_and_training_continues_exactly(run):
    run.skip_to("train")
    saved, train = threading.Event(), ["step", "train", "--plan", run.plan.url]
    run.relay.watch(lambda request: is_checkpoint(request) and (request.forward(), saved.set()))
    command = run.llr(*train, variables=LOGGED)
    assert saved.wait(1200)
    time.sleep(0.3)  # into the second round
    command.send(signal.SIGTERM)
    command.wait(75)
    *_, before, stopped_at = steps_logged(command.output, "Checkpoint saved")
    assert stopped_at >= before >= 100
    counts["kills of a live step", "train SIGTERM"] += 1
    counts["results", "checkpoints saved on a signal inside a round"] += stopped_at % 100 > 0

    # A shell starts a background job with SIGINT ignored, which its children would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Ctrl-C reaches every process of the terminal; SIGTERM only the first.
    for number, send in ((signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)):
        arguments = [
            Path(sys.executable).with_name("llr"),
            "run",
            run.study,
            "--out",
            run.out,
            "--workers",
            "1",
        ]
        options = {"env": os.environ | run.variables | LOGGED, "start_new_session": True, "text": True}
        with subprocess.Popen([*arguments, "--no-check"], stderr=subprocess.PIPE, **options) as whole:
            first = threading.Lock()

            def hook(request, first=first, pid=whole.pid, number=number, send=send):
                if is_checkpoint(request) and first.acquire(blocking=False):
                    send(pid, number)
                    time.sleep(8)  # for the signal to be passed on

            run.relay.watch(hook)
            output = whole.communicate(timeout=1200)[1]
        assert whole.returncode == 75, output
        assert "Traceback" not in output
        assert steps_logged(output, "Training resumed") == [stopped_at]
        *_, before, stopped_at = steps_logged(output, "Checkpoint saved")
        assert stopped_at >= before
        counts["kills of a live run", number.name] += 1
    run.recover("train")


def test_a_damaged_checkpoint_is_named_and_training_starts_again(run, rng):
    run.skip_to("score")
    name = run.plan.tasks["train"][0].folder.removeprefix(f"{run.out}/")
    run.remove(f"{name}/manifest.json", f"{name}/network.npz")
    url = damage(run, "train", f"{urls.name(name)}/checkpoint", rng.choice(KINDS[:2]), rng)
    assert f"{url} is damaged" in run.finish("train")
    run.assert_undisturbed("train")


def test_one_plain_run_mends_all_that_it_meets_and_keeps_a_users_files(run, rng):
    run.skip_to("report")
    theirs = {
        "notes.txt": b"mine",
        "tables/mine.csv": b"1",
        "figures/mine.png": b"2",
        "reference/README": b"3",
    }
    for name, content in theirs.items():
        run.write(name, content)
    simulated = urls.name(run.plan.tasks["score"][-1].folder)
    damaged = [
        damage(run, "reference", "conditions.parquet", "flipped", rng),
        damage(run, "calibrate", "members.parquet", "flipped", rng),
        damage(run, "score", f"{simulated}/maps.tfrecord", "flipped", rng),
    ]
    said = llr("run", run.study, "--out", run.out, "--workers", 1, "--no-check").stderr
    assert all(f"{url} is damaged" in said for url in damaged), said
    for step in ("reference", "compare", "report"):
        run.assert_undisturbed(step)
    assert {name: run.read(name) for name in theirs} == theirs


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["network.npz", "test.npy", "maps.tfrecord"])
def test_evaluating_names_the_damaged_file_of_a_reference(run, new_run, rng, name, kind):
    run.restore("reference")
    url, other = damage(run, "reference", name, kind, rng), new_run()
    run.relay.watch()
    (command := run.llr(*other.arguments(SELECT), "--reference", f"{run.out}/reference")).wait(2)
    assert f"{url} is damaged" in command.output
    assert not other.names()


@pytest.mark.parametrize("step", ["reference", "compare"])
def test_scores_of_a_network_that_was_trained_again_are_not_mixed_in(run, step):
    run.skip_to(step)
    task = run.plan.tasks["score"][-1]
    writer = FolderWriter(task.folder, task.key)
    writer.copy(task.results())
    writer.write_json("networks", dict.fromkeys(task.results().read_json("networks"), "another"))
    writer.finish()
    (command := run.start(step)).wait(2)
    assert "earlier networks" in command.output
    run.recover("score")
    run.recover(step)


def test_a_replacement_that_dies_half_way_loses_neither_reference(run, tmp_path):
    run.skip_to("compare")
    earlier, unaware = run.plan.saved().folder, run.arguments("compare")
    # A catalogue belongs to a reference, and changing one trains nothing.
    study = yaml.safe_load(urls.read(run.study))
    study["observed"][0]["catalog"] = None
    (path := tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    select = ["step", SELECT, path, "--data-root", urls.parent(run.study), "--out", run.out]
    run.relay.watch()
    run.llr(*select).wait(2)
    (planning := run.llr(*select, "--replace-reference")).wait(0)
    replace = ["step", "reference", "--plan", json.loads(planning.output.splitlines()[-1])["plan"]]

    def hook(request):
        if request.command == "PUT" and request.path.endswith("/reference/provenance.json"):
            request.forward(midway=lambda: command.send(signal.SIGKILL))

    run.relay.watch(hook)
    (command := run.llr(*replace)).wait(-signal.SIGKILL)
    counts["kills of a live step", "reference SIGKILL"] += 1
    assert Folder.find(earlier.url) is None
    (manifest,) = urls.find(f"{run.out}/work/replaced/*/manifest.json")
    (kept := Folder(urls.parent(manifest.url))).check_contents()
    assert kept.files == earlier.files

    run.relay.watch()
    run.llr(*replace).wait(0)
    Folder(earlier.url).check_contents()
    (command := run.llr(*unaware)).wait(2)
    assert "taken over by another run" in command.output
