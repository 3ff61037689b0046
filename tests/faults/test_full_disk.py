"""A real file system that is too small, mounted where only the command under test sees it."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from faults.runs import written_by
from faults.scope import counts
from support import require


def with_small_disk(run, step, folder, *, free_kb, **variables):
    """Run a step where a folder is a small file system. What it holds afterwards is kept."""
    isolated = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = 'mount -t tmpfs -o size="$1"k small "$0"'
    probe = subprocess.run([*isolated, mount, folder, "4"], capture_output=True, check=False)
    require(probe.returncode == 0, "a small disk cannot be mounted: `unshare` is not permitted")
    command = shlex.join([str(Path(sys.executable).with_name("llr")), *run.arguments(step)])
    keep = 'cp -a "$0" "$0.after"; umount "$0"; cp -a "$0.after/." "$0"'
    script = f"{mount}; {command} || code=$?; {keep}; exit $code"
    run.relay.watch()
    done = subprocess.run(
        [*isolated, script, folder, str(free_kb)],
        env=os.environ | run.variables | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 75, done.stderr
    assert "No space left" in done.stderr
    assert "Traceback" not in done.stderr
    counts["faults", "a full disk"] += 1
    return done.stderr


@pytest.mark.parametrize(
    ("step", "place"),
    [("prepare-observed", "work/prepare-observed"), ("reference", "reference"), ("compare", "tables")],
)
def test_a_full_disk_asks_for_a_retry(new_run, tmp_path, step, place):
    run = new_run(tmp_path)
    run.skip_to(step)
    (folder := tmp_path / place).mkdir()
    size = sum(len(content) for name, content in run.baseline.files.items() if written_by(step, name))
    assert str(folder) in with_small_disk(run, step, folder, free_kb=size // 2000)
    run.recover(step)


def test_training_names_a_full_temporary_folder(run, tmp_path):
    run.skip_to("train")
    (folder := tmp_path / "scratch").mkdir()
    assert str(folder) in with_small_disk(run, "train", folder, free_kb=32, TMPDIR=str(folder))
