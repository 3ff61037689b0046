"""`llr prune`, on plans whose tasks store a byte."""

import shutil

import pytest

from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.pipeline.check import examination
from llrjobs.pipeline.plan import take_up
from llrjobs.pipeline.planner import select
from llrjobs.runners.prune import prune
from support import REPOSITORY

FIXTURE = REPOSITORY / "tests/fixtures/version-1"


def run(out, folder, number, steps=("prepare-simulations", "score", "compare", "report")):
    """Evaluate one image, and return the work folders of the plan."""
    entry = f"{{images: {FIXTURE}/smooth/{number}.fits.gz, zero_point_mag: 22.5, pixel_scale_arcsec: 0.198}}"
    (study := folder / "study.yaml").write_text(f"simulations: {{mine: {entry}}}")
    plan = take_up(out, lambda: select(str(study), out, str(FIXTURE / "reference")))
    for (task,) in map(plan.tasks.get, steps):
        (writer := task.writer()).write("result", bytes([number]))
        writer.finish()
    return {plan.url, *(plan.tasks[step][0].folder for step in steps[:2])}


def folders(out):
    return {urls.parent(file.url) for file in urls.find(urls.resolve_pattern("work/*/*/manifest.json", out))}


@pytest.fixture(autouse=True)
def _unchecked(monkeypatch):
    monkeypatch.setattr(examination, "run_checks", lambda inputs: [])


def test_only_work_that_neither_the_tables_nor_the_latest_run_need_is_deleted(root, tmp_path):
    run(root, tmp_path, 1)
    needed = run(root, tmp_path, 2) | run(root, tmp_path, 3, steps=["prepare-simulations"])
    others = [f"{root}/work/{name}" for name in ("notes", "score/mine/a", f"train/{'0' * 20}/checkpoint")]
    for url in others:
        urls.write(url, b"1")
    before = folders(root)
    foretold = prune(root, networks=False, dry_run=True)
    assert folders(root) == before > needed
    assert prune(root, networks=False, dry_run=False) == foretold
    assert folders(root) == needed
    assert [file.url for file in prune(root, networks=True, dry_run=False)] == others[2:]
    assert all(map(urls.stat, others[:2]))


def test_a_copy_is_pruned_by_itself(tmp_path):
    old, new = (run(f"{tmp_path}/out", tmp_path, number) for number in (1, 2))
    copy = str(shutil.copytree(tmp_path / "out", tmp_path / "copy"))
    prune(copy, networks=False, dry_run=False)
    assert set(map(urls.name, folders(copy))) == set(map(urls.name, new))
    assert len(list((tmp_path / "copy/work/score").iterdir())) == 1
    assert folders(f"{tmp_path}/out") == old | new


def test_a_folder_without_a_run_is_refused(tmp_path):
    with pytest.raises(InputError, match="Give the --out of a run"):
        prune(str(tmp_path), networks=True, dry_run=False)


def test_work_that_is_linked_from_another_run_is_left_to_it(tmp_path):
    needed = run(theirs := str(tmp_path / "theirs"), tmp_path, 1)
    (tmp_path / "ours/work").mkdir(parents=True)
    (tmp_path / "ours/work/score").symlink_to(tmp_path / "theirs/work/score")
    assert prune(str(tmp_path / "ours"), networks=True, dry_run=False) == []
    assert folders(theirs) == needed


def test_a_run_of_the_first_release_keeps_the_work_behind_its_tables(tmp_path):
    out = str(shutil.copytree(REPOSITORY / "tests/fixtures/run-0.1.0", tmp_path / "out"))
    urls.write(unused := f"{out}/work/score/{'0' * 20}/result", b"1")
    assert [file.url for file in prune(out, networks=False, dry_run=False)] == [unused]
