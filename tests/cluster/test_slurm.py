"""`llr submit --slurm`, against a real Slurm."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter

import pandas as pd
import pytest
import yaml

from cluster.actions import table
from cluster.slurm import Slurm
from llrjobs.pipeline.graph import STEPS
from llrjobs.runners.slurm.commands import REQUEUES
from support import eventually, llr

SBATCH = """
import json, sys
from llrjobs.runners.slurm.commands import sbatch
command, arguments, options = json.loads(sys.argv[1])
print(sbatch(command, arguments, defaults="--mem=100M", options=options))
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Slurm() as servers:
        yield servers.start(tmp_path_factory.mktemp("slurm"))


@pytest.fixture
def slurm(cluster):
    yield cluster
    cluster.clear()


def test_a_run_with_a_cancelled_job_resumes_and_equals_the_local_runners(
    slurm, tiny_study, tiny_run, tmp_path
):
    out = tmp_path / 'it\'s 100%j a "run"; $(ü)'
    arguments = ("submit", tiny_study, "--slurm", "--out", out, "--wait")
    with slurm.llr(*arguments) as first:
        arrays = dict(zip(STEPS, first.line().split(), strict=True))
        training = f"{arrays['train']}_1"
        eventually(lambda: [training, "RUNNING"] in slurm.jobs("%i %T"), "training", seconds=600, pause=1)
        slurm.run("scancel", training)
        printed, said = first.ended(code=1)
    assert "train × 1 running" in said
    assert f"(train-{training}.log)" in said
    assert "Submitting it again keeps the finished work" in said
    assert (printed, slurm.jobs("%i")) == ("", [])
    assert not (out / "report.html").exists()

    with slurm.llr(*arguments, "--array-size=1") as second:
        second.line()
        queue = Counter(name.split("-")[1] for (name,) in slurm.jobs("%j"))
        assert queue == dict.fromkeys(["train", "score", "reference", "compare", "report"], 1)
        printed, _ = second.ended()
    assert "structure-25" in printed
    names = [path.stem for path in (tiny_run / "tables").glob("*.parquet")]
    assert {"scores", "ranking", "evidence"} < set(names)
    for name in names:
        pd.testing.assert_frame_equal(
            table(out / "tables" / name), table(tiny_run / "tables" / name), check_exact=True, obj=name
        )

    with slurm.llr(*arguments) as third:
        assert third.ended()[0] == f"\n{printed}"


def test_full_networks_go_to_the_gpu_partition_and_a_second_run_is_refused(slurm, tiny_study, tmp_path):
    study = tmp_path / "full.yaml"
    study.write_text(yaml.safe_dump(yaml.safe_load(tiny_study.read_text()) | {"size": "full"}))
    arguments = ("submit", study, "--data-root", tiny_study.parent, "--out", tmp_path / "out", "--slurm")
    arguments += ("--partition=closed", "--sbatch=--time=10 --comment='two words'")
    with slurm.llr(*arguments, "--gpu-partition=none") as refused:
        assert "Slurm refused the step train. Change --gpu-partition" in refused.ended(code=2)[1]
    assert slurm.jobs("%i") == []

    gpus = ("--gpu-partition=gpu", "--gpus=2", "--gpu-sbatch=--time=20")
    with slurm.llr(*arguments, *gpus, LLR_PUSHGATEWAY="127.0.0.1:9091") as submitted:
        arrays = dict(zip(STEPS, submitted.ended()[0].split(), strict=True))
    jobs = {array: rest for array, *rest in slurm.jobs("%F %P %b %l %k %E")}
    for name, step in STEPS.items():
        partition, gres, limit, comment, waits = jobs.pop(arrays[name])
        wanted = ("gpu", True, "20:00") if step.networks else ("closed", False, "10:00")
        assert (partition, gres.endswith("gpu:2"), limit, comment) == (*wanted, "two words")
        needs = {f"afterok:{arrays[need]}_*(unfulfilled)" for need in step.needs if need in arrays}
        assert set(waits.split(",")) == (needs or {"(null)"})
    finishes = sorted(waits.partition("_")[0] for *_, waits in jobs.values())
    assert finishes == [f"afternotok:{arrays['report']}", f"afterok:{arrays['report']}"]
    assert "LLR_GPUS=2" in slurm.run("scontrol", "write", "batch_script", arrays["train"], "-")

    with slurm.llr(*arguments, SQUEUE_STATES="RUNNING") as second:
        assert f"`scancel {arrays['sky']} " in second.ended(code=75)[1]


def test_bad_input_in_a_job_is_the_waiters_exit_code(slurm, tiny_study, tiny_run, tmp_path):
    images = shutil.copytree(tiny_study.parent / "structure-25", tmp_path / "images")
    entry = yaml.safe_load(tiny_study.read_text())["simulations"]["structure-25"]
    entry |= {"images": "images/*.fits", "catalog": None}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": entry}}))
    arguments = ("--reference", tiny_run / "reference", "--out", tmp_path / "out", "--sbatch=--hold")
    with slurm.llr("submit", tmp_path / "study.yaml", "--slurm", "--wait", *arguments) as waiting:
        arrays = waiting.line().split()
        shutil.copy(images / "galaxy-1.fits", images / "galaxy-0.fits")
        slurm.run("scontrol", "release", ",".join(arrays))
        _, said = waiting.ended(code=2)
    assert len(arrays) == 4
    assert "prepare-simulations: llr: " in said
    assert "galaxy-0.fits has changed since this run was planned" in said


def test_only_temporary_failures_are_requeued(slurm, tmp_path):
    """Each job runs one of these in place of llr, and notes each of its starts."""
    once = "((SLURM_RESTART_COUNT)) && exit;"
    saving = "trap 'sleep 1; echo saved >> $0; exit 75' TERM; echo ready >> $0; while :; do sleep 0.1; done"
    scripts = {
        "bad": "exit 2",
        "broken": "exit 1",
        "outage": f"{once} exit 75",
        "killed": f"{once} kill -KILL $$",
        "lasting": "exit 75",
        "expiring": f"{once} {saving}",
        "cancelled": saving,
    }
    for name, script in scripts.items():
        (tmp_path / f"{name}.sh").write_text(f"echo started >> $0\n{script}".replace("$0", name))

    def submit(names, *options):
        given = [["bash"], [f"{name}.sh" for name in names], [f"--chdir={tmp_path}", *options]]
        command = [*slurm.inside, sys.executable, "-c", SBATCH, json.dumps(given)]
        return subprocess.check_output(command, text=True).strip()

    def noted(name):
        return (tmp_path / name).read_text().split()

    def drained():
        for job, reason in (jobs := slurm.jobs("%i %r")):
            if reason == "BeginTime":
                time.sleep(1.1)  # Slurm refuses a start within the second in which it revoked the last
                slurm.run("scontrol", "update", f"JobId={job}", "StartTime=now")
        return not jobs

    mended = submit(["outage", "killed", "expiring"])
    doomed = submit(["bad", "broken", "lasting", "cancelled"])
    for name, array in (("follows", mended), ("never", doomed)):
        (tmp_path / f"{name}.sh").write_text(f"touch {name}")
        submit([name], f"--dependency=afterok:{array}")
    eventually(lambda: "ready" in noted("expiring") and "ready" in noted("cancelled"), "the long jobs")
    slurm.run("scancel", "--batch", "--signal=USR1", f"{mended}_2")  # as its time limit nears
    slurm.run("scancel", f"{doomed}_3")
    eventually(drained, "the queue", seconds=300, pause=1)

    starts = {name: noted(name).count("started") for name in scripts}
    assert starts == dict.fromkeys(scripts, 2) | {
        "bad": 1,
        "broken": 1,
        "cancelled": 1,
        "lasting": 1 + REQUEUES,
    }
    assert "saved" in noted("expiring")
    assert "saved" in noted("cancelled")
    assert ((tmp_path / "follows").exists(), (tmp_path / "never").exists()) == (True, False)


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--partition=short"], "--partition is only for Slurm. Add --slurm"),
        (["--slurm", "--fetch"], "--fetch is only for Kubernetes"),
        (["--slurm", "--sbatch='"], "Cannot read the options for sbatch"),
        (["--slurm", "--image=absent.sif"], "absent.sif does not exist"),
        (["--slurm"], "squeue is not on PATH"),
    ],
)
def test_a_refusal_gives_the_remedy(tmp_path, options, remedy):
    done = llr(
        "submit",
        "study.yaml",
        "--out",
        tmp_path / "out",
        *options,
        code=2,
        env=os.environ | {"PATH": str(tmp_path)},
    )
    assert remedy in done.stderr
