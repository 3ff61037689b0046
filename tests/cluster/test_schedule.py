"""Releases under a prefix: through the CronWorkflow, and rule by rule."""

import numpy as np
import pandas as pd
import pytest

from cluster.actions import fire, publish_release, table
from cluster.driver import Run, main_of
from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.stats.comparison import compare
from llrjobs.cli.step import PODS
from llrjobs.schedule import leaderboard
from llrjobs.schedule.discover import Watch
from support import eventually, llr


def states(entries):
    return {entry.release.name: entry.state for entry in entries}


def test_the_schedule_scores_what_is_new_or_changed(
    namespace, minio, monitoring, bucket, reference, tiny_study, tiny_run
):
    releases, out = f"{bucket}/releases", f"{bucket}/board"
    namespace.install_with_bucket(
        minio,
        schedule={"enabled": True, "releases": releases, "reference": reference, "out": out},
        metrics={"pushgateway": monitoring.gateway},
    )

    def run_schedule():
        run = Run(namespace, fire(namespace))
        assert run.phase == "Succeeded", run.failures
        deltas = monitoring.query(f'llr_delta_llr_nats{{output="{out}", matched="false"}}', "release")
        board = table(f"{out}/leaderboard")
        assert deltas == dict(zip(board["release"], board["delta_llr_raw"], strict=True))
        return run, deltas

    publish_release(f"{releases}/good", tiny_study, "structure-25")
    publish_release(f"{releases}/half", tiny_study, "structure-25", count=3, ready=False)
    # Nothing shows that this one is bad until its own pods have run.
    publish_release(f"{releases}/bad", tiny_study, "structure-25", count=1, ready=False)
    for name in ("images/torn.fits", "READY"):
        urls.write(f"{releases}/bad/{name}", b"torn")
    run, first = run_schedule()
    assert [(attempt.step, attempt.code) for attempt in run.attempts if attempt.code] == [("compare", 2)]
    assert list(first) == ["good"]
    selects = [main_of(attempt.pod)["args"] for attempt in run.attempts if attempt.step == "select"]
    assert [f"--pods={PODS // 2}" in arguments for arguments in selects] == [True, True]
    local = table(tiny_run / "tables" / "ranking").set_index("dataset")["delta_llr_raw"]
    assert first["good"] == local["structure-25"]
    listed = table(f"{out}/releases").set_index("release")
    assert listed["state"].to_dict() == {"bad": "failed", "good": "scored", "half": "waiting"}
    assert "mine lost 1 of its 2 galaxies" in listed["reason"]["bad"]
    link = f"{Folder(reference).key}/releases/good/report.html"
    assert f'href="{link}"' in urls.read(f"{out}/leaderboard.html").decode()
    assert urls.stat(f"{out}/{link}")
    assert sorted(group["part"] for group in monitoring.groups(out)) == ["results", "status", "steps"]
    alert = f'ALERTS{{output="{out}", alertname="LlrReleaseFailed"}}'
    assert eventually(lambda: monitoring.query(alert, "alertstate"), "the alert") == {"firing": 1}

    before = urls.find(f"{out}/**")
    run, idle = run_schedule()
    assert (run.steps, idle) == (["discover"], first)
    assert urls.find(f"{out}/**") == before

    publish_release(f"{releases}/good", tiny_study, "structure-100")
    run, changed = run_schedule()
    assert run.steps == ["discover", "select", "prepare-simulations", "score", "compare", "report", "publish"]
    assert changed["good"] == local["structure-100"] != first["good"]

    # Another reference starts an empty board, and leaves the first one's in its own folder.
    other = upload_with_another_id(reference, f"{bucket}/other")
    schedule = Watch(releases, reference=other, out=out)
    leaderboard.publish(schedule, entries := schedule.discover())
    assert states(entries) == {"bad": "due", "good": "due", "half": "waiting"}
    assert table(f"{out}/leaderboard").empty
    assert list(table(f"{out}/{Folder(reference).key}/leaderboard")["delta_llr_raw"]) == [changed["good"]]


def upload_with_another_id(reference, url):
    source, writer = Folder(reference), FolderWriter(url, "another")
    for name in source.files:
        writer.write(name, source.read(name))
    writer.finish()
    return url


@pytest.fixture
def release(bucket, tiny_study):
    publish_release(f"{bucket}/releases/v1", tiny_study, "structure-25", count=3)
    return f"{bucket}/releases/v1"


@pytest.fixture
def schedule(bucket, reference):
    return Watch(f"{bucket}/releases", reference=reference, out=f"{bucket}/board")


@pytest.mark.parametrize("change", [lambda url: urls.write(url, b"new"), urls.remove])
def test_a_release_that_changes_waits_for_a_new_marker(schedule, release, change):
    assert states(schedule.discover()) == {"v1": "due"}
    change(f"{release}/images/galaxy-2.fits")
    assert states(schedule.conclude()) == states(schedule.discover()) == {"v1": "waiting"}
    urls.write(f"{release}/READY", b"")
    assert states(schedule.conclude()) == {"v1": "waiting"}
    assert states(schedule.discover()) == {"v1": "due"}


def test_a_marker_that_was_uploaded_too_early_does_not_count(schedule, release):
    urls.write(f"{release}/images/late.fits", b"late")
    assert states(schedule.discover()) == {"v1": "waiting"}


def test_scoring_that_was_cut_short_is_tried_again(schedule, release):
    schedule.discover()
    assert states(schedule.conclude()) == {"v1": "failed"}
    assert states(schedule.discover()) == {"v1": "due"}


def test_bad_releases_are_listed_as_text_and_block_nothing(schedule, release, bucket, tiny_study, toy_bucket):
    publish_release(f"{bucket}/releases/=<b>{{{{x}}}}", tiny_study, "structure-25", count=1)
    publish_release(f"{bucket}/releases/paper", tiny_study, "structure-25", count=1, recipe="paper")
    outside = {"mine": {"images": f"{toy_bucket}/structure-25/*.fits"}}
    publish_release(f"{bucket}/releases/outside", tiny_study, "structure-25", count=1, simulations=outside)
    urls.write(f"{bucket}/releases/empty/READY", b"")
    leaderboard.publish(schedule, schedule.discover())

    listed = table(f"{schedule.out}/releases").set_index("release")
    assert listed["state"].value_counts().to_dict() == {"failed": 4, "due": 1}
    expected = {
        "=<b>{{x}}": "Rename it",
        "paper": "the reference's is default",
        "outside": "outside the release",
        "empty": "study.yaml does not exist",
    }
    for name, words in expected.items():
        assert words in listed["reason"][name]
    assert "=&lt;b&gt;{{x}}" in urls.read(f"{schedule.out}/leaderboard.html").decode()
    assert "\n'=<b>" in urls.read(f"{schedule.out}/releases.csv").decode()


def test_results_may_not_lie_among_the_releases(bucket, reference):
    with pytest.raises(InputError, match="among the releases"):
        Watch(bucket, reference=reference, out=f"{bucket}/board")


def test_discover_runs_the_steps_itself_on_one_machine(tiny_study, tiny_run, tmp_path):
    publish_release(f"{tmp_path}/releases/v1", tiny_study, "structure-25", count=1, ready=False)
    publish_release(f"{tmp_path}/releases/v2", tiny_study, "structure-25", count=1, ready=False)
    for name in ("images/torn.fits", "READY"):
        urls.write(f"{tmp_path}/releases/v1/{name}", b"torn")
    options = ("--reference", tiny_run / "reference", "--out", tmp_path / "board", "--workers", 1)
    first, second, _ = llr("discover", tmp_path / "releases", *options).stdout.splitlines()
    assert first.split()[:8] == ["v1", "failed", "mine", "lost", "1", "of", "its", "2"]
    assert second.split()[:2] == ["v2", "waiting"]


def test_the_board_orders_releases_as_one_comparison_would():
    rng = np.random.default_rng(0)

    def galaxies(dataset, n, shift):
        sizes = {
            "mag": rng.uniform(15, 17, n),
            "re_arcsec": rng.uniform(2, 5, n),
            "sersic_n": rng.uniform(1, 4, n),
        }
        return pd.DataFrame(
            {"dataset": dataset, "id": np.arange(n).astype(str), "llr": rng.normal(shift, 10, n), **sizes}
        )

    observed = galaxies("observed", 400, 0)
    simulations = {
        name: galaxies(name, n, shift)
        for name, n, shift in [("a", 300, -30), ("b", 15, 0), ("c", 300, 12), ("d", 60, 0)]
    }
    alone = {name: compare(pd.concat([observed, one])) for name, one in simulations.items()}
    board = leaderboard.rank_together(
        *({name: getattr(one, table) for name, one in alone.items()} for table in ("ranking", "evidence"))
    )
    together = compare(pd.concat([observed, *simulations.values()])).ranking
    assert list(board["release"]) == list(together["dataset"]) == ["d", "c", "a", "b"]
    # Both are inconclusive, but only b for want of galaxies.
    assert list(board["verdict"][[0, 3]]) == ["inconclusive"] * 2
    assert list(board["rank"].fillna(0)) == [1, 2, 3, 0]


def test_the_board_shows_findings_and_takes_no_release_in_a_wrong_unit(tiny_study, tiny_run, tmp_path):
    for name, keys in {"large": {"pixel_scale_arcsec": 0.5}, "wrong": {"zero_point_mag": 18}}.items():
        entry = {"images": "images/*.fits", "zero_point_mag": 22.5, "pixel_scale_arcsec": 0.198} | keys
        publish_release(
            f"{tmp_path}/releases/{name}", tiny_study, "structure-25", count=6, simulations={"<b>": entry}
        )
    options = ("--reference", tiny_run / "reference", "--out", tmp_path / "board", "--workers", 1)
    llr("discover", tmp_path / "releases", *options)
    (row,) = table(tmp_path / "board/leaderboard").itertuples()
    assert row.release == "large"
    assert "<b>: most observed galaxies lie outside" in row.findings
    page = (tmp_path / "board/leaderboard.html").read_text()
    assert "Warning: &lt;b&gt;: most observed galaxies lie outside" in page
    assert "the two hardly overlap" in page
