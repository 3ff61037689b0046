"""A second run that meets a first: in the same ``--out``, at the same time, or after its files have moved."""

import os
import shutil
import signal

import pandas as pd
import pytest
import yaml

from cluster.actions import publish_release, table
from faults.scope import counts
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.frames import to_csv
from llrjobs.cli.local import print_results
from llrjobs.pipeline.graph import SELECT
from stores import SCHEMES, opened
from support import eventually

VARIANTS = ("structure-25", "structure-100")


@pytest.fixture
def study(tiny_study, tmp_path):
    """A study of the link ``images``, which leads to the first of two variants of equal sizes and times."""
    for name in VARIANTS:
        for path in shutil.copytree(tiny_study.parent / name, tmp_path / name).iterdir():
            os.utime(path, (1e9, 1e9))
    first, second = ([path.stat().st_size for path in (tmp_path / name).glob("*.fits")] for name in VARIANTS)
    assert first == second
    point(tmp_path / "images", VARIANTS[0])
    entry = yaml.safe_load(tiny_study.read_text())["simulations"][VARIANTS[0]]
    entry |= {"images": "images/*.fits", "catalog": None}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump({"simulations": {"mine": entry}}))
    return tmp_path / "study.yaml"


def point(link, target):
    link.unlink(missing_ok=True)
    link.symlink_to(target)


def llrs(out, dataset="mine"):
    return table(f"{out}/tables/scores").query("dataset == @dataset").set_index("id")["llr"].to_dict()


@pytest.fixture
def undisturbed(run):
    """The scores of the first variant."""
    run.restore("compare")
    return llrs(run.out)


def test_a_moved_link_is_scored_again_and_never_mixed_in(new_run, study, reference, undisturbed, tmp_path):
    run = new_run(tmp_path / "out")
    run.evaluate(study, reference, until=SELECT)
    point(tmp_path / "images", VARIANTS[1])
    (command := run.start("prepare-simulations")).wait(2)
    assert "has changed since this run was planned" in command.output

    run.evaluate(study, reference, until="compare")
    assert all(llr != undisturbed[name] for name, llr in llrs(run.out).items())
    point(tmp_path / "images", VARIANTS[0])
    run.evaluate(study, reference, until="compare")
    run.assert_same(llrs(run.out), undisturbed)
    counts["reruns", "a link moved between variants of equal size and time"] += 2

    # The same files, as on a disk that was copied.
    shutil.copytree(tmp_path / VARIANTS[0], tmp_path / "copy", copy_function=shutil.copy)
    point(tmp_path / "images", "copy")
    run.evaluate(study, reference, until=SELECT)
    assert run.plan.tasks["compare"][0].is_done()
    counts["reruns", "inputs replaced by copies"] += 1


@pytest.mark.parametrize("scheme", ["disk", *SCHEMES])
def test_a_second_command_is_refused_and_a_killed_one_holds_nothing_up(
    request, new_run, study, reference, undisturbed, tmp_path, scheme
):
    def check(out, variables):
        run, given = new_run(), ("--reference", reference, "--out", out, "--workers", 1)
        first = run.llr("evaluate", study, *given, variables=variables)
        try:
            eventually(lambda: urls.stat(f"{out}/work/latest"), "the first command's plan", pause=0.05)
            first.send(signal.SIGSTOP)
            for second in (
                ("evaluate", study, *given),
                ("run", study, "--out", out),
                ("demo", "--out", out),
                ("compare", tmp_path / "scores.csv", "--out", out),
                ("discover", tmp_path / "releases", *given),
                ("render", study, "--out", out),
                ("prune", out),
                ("step", SELECT, study, *given[:4]),
            ):
                (command := run.llr(*second, variables=variables)).wait(75)
                assert "is in use by another command" in command.output
                counts["reruns", f"a second command refused ({scheme})"] += 1
        finally:
            first.send(signal.SIGKILL)
        first.wait(-signal.SIGKILL)
        counts["kills of a live run", "SIGKILL"] += 1
        (again := run.llr("evaluate", study, *given, variables=variables)).wait(0)
        assert f"Report: {out}/report.html" in again.output
        assert not urls.find(f"{out}/work/lock-*")
        run.assert_same(llrs(out), undisturbed)

    if scheme == "disk":
        check(f"{tmp_path}/out", {})
    else:
        with opened(scheme, request) as store:
            check(f"{store.url}/out", store.variables)


def test_of_two_workflows_in_one_folder_the_earlier_publishes_nothing(new_run, study, reference, capsys):
    earlier = new_run()
    earlier.evaluate(study, reference, until="score")
    point(study.with_name("images"), VARIANTS[1])
    (later := new_run(earlier.out)).evaluate(study, reference)
    results = later.checksums()
    for step in ("compare", "report"):
        (command := earlier.start(step)).wait(2)
        assert "taken over by another run" in command.output
    later.assert_same(later.checksums(), results)
    with pytest.raises(InputError, match="not the one that this run was planned for"):
        print_results(earlier.plan)
    assert not capsys.readouterr().out
    counts["reruns", "a workflow overtaken by another"] += 1


def test_our_own_scores_compare_under_their_own_names(run, tmp_path):
    run.restore("compare")
    scores = table(f"{run.out}/tables/scores")
    mine = scores.query("dataset == 'mine'").replace({"galaxy-0": "NA", "galaxy-1": "-99"})
    names = ["#1 fiducial", "-AGN"]
    others = [mine.assign(dataset=name, dataset_label=name) for name in names]
    urls.write(f"{tmp_path}/scores.csv", to_csv(pd.concat([scores.query("dataset != 'mine'"), *others])))
    run.llr("compare", tmp_path / "scores.csv", "--out", tmp_path / "out").wait(0)
    expected, found = table(f"{run.out}/tables/ranking"), table(tmp_path / "out/tables/ranking")
    columns = ["n", "delta_llr_raw"]
    row = expected[columns].iloc[0].to_dict()
    run.assert_same(
        found.set_index("dataset")[columns].to_dict("index"), dict.fromkeys(names, pytest.approx(row))
    )
    counts["reruns", "our own table given to compare"] += 1


def test_a_board_outlasts_pruning_the_loss_of_its_work_and_a_move(run, tiny_study, reference, tmp_path):
    def discover(out):
        arguments = (tmp_path / "releases", "--reference", reference, "--out", out, "--workers", 1)
        (command := run.llr("discover", *arguments)).wait(0)
        return table(out / "leaderboard").to_csv(), "Scoring v1" in command.output

    publish_release(f"{tmp_path}/elsewhere", tiny_study, VARIANTS[0])
    (tmp_path / "releases").mkdir()
    point(tmp_path / "releases/v1", tmp_path / "elsewhere")
    first, scored = discover(out := tmp_path / "board")
    assert scored
    assert ",v1,mine," in first

    def move():
        nonlocal out
        out = out.rename(tmp_path / "moved")

    for name, change in {
        "a board pruned": lambda: run.llr("prune", out).wait(0),
        "a release's work deleted": lambda: shutil.rmtree(next(out.glob("*/releases/v1/work"))),
        "a board moved": move,
    }.items():
        change()
        run.assert_same(discover(out), (first, False))
        counts["reruns", name] += 1
