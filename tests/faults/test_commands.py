"""The steps and commands outside the graph, through kills and failures of storage."""

import itertools
import time

import pytest
import yaml

from cluster.actions import publish_release, table
from faults.kills import killed
from faults.runs import Cost
from faults.scope import counts
from llrcore.io import urls
from llrcore.rejects import REJECTS
from llrcore.toy.snapshot import KEYS, snapshot_files
from llrjobs.pipeline.graph import SELECT
from web_archive import KEY, fits_bytes, serving


def put_through_faults(run, rng, name, *arguments, kills=3, **options):
    """Kill a command and refuse it storage. Run again, it must leave what it does when undisturbed."""

    def start():
        return run.llr(*arguments, **options)

    def finish():
        run.relay.watch()
        start().wait(0)
        return Cost(time.monotonic() - started, next(run.relay.requests), next(run.relay.writes))

    before, started = run.files(), time.monotonic()
    cost, undisturbed = finish(), run.checksums()
    run.reset(before)
    assert run.checksums() != undisturbed
    for status, code in ((503, 75), (403, 2)):
        first = rng.randrange(cost.requests * 2 // 3)  # the last only let go of the folder
        run.reset(before)
        run.relay.watch(lambda request, f=first, s=status: request.number >= f and request.refuse(s))
        start().wait(code)
        counts["faults", f"a {status} that stopped a command"] += 1
    while kills:
        if signal := killed(run.relay, start, cost, rng, stops_itself=True):
            counts["kills of a live command", f"{name} {signal}"] += 1
            kills -= 1
        else:
            run.assert_same(run.checksums(), undisturbed)
            run.reset(before)
    finish()
    run.assert_same(run.checksums(), undisturbed)


def test_fetch(run, rng, tmp_path):
    (tmp_path / "ids.csv").write_text("id,is_central\n" + "".join(f"{n},1\n" for n in range(12)))
    entry = {"images": f"{run.out}/tng/**/*.fits", "catalog": "ids.csv"}
    with serving(key=KEY) as server:
        source = {"into": f"{run.out}/tng", "simulation": "TNG50-1", "snapshot": 95, "url": server.url}
        study = {
            "simulations": {"tng": entry},
            "fetch": {"simulations": {"tng": source | {"group_catalog": False}}},
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
        for n in range(12):
            server.files[f"TNG50-1/snapshots/95/subhalos/{n}/skirt/broadband_sdss.fits"] = fits_bytes(n)
        arguments = ("step", "fetch", tmp_path / "study.yaml")
        put_through_faults(run, rng, "fetch", *arguments, kills=6, variables={"TNG_API_KEY": KEY})
    assert len(urls.find(entry["images"])) == 12


def test_discover_and_publish(new_run, rng, tiny_study, reference, tmp_path):
    board, releases = new_run(), new_run().out
    publish_release(f"{releases}/v1", tiny_study, "structure-25")
    watch = (releases, "--reference", reference, "--out", board.out)
    put_through_faults(board, rng, "discover", "discover", *watch, "--outputs", tmp_path, kills=4)

    (handed,) = yaml.safe_load((tmp_path / "releases").read_text())
    new_run(handed["out"]).evaluate(handed["study"], reference)
    put_through_faults(board, rng, "publish", "step", "publish", *watch, kills=4)
    assert list(table(f"{board.out}/leaderboard")["release"]) == ["v1"]


@pytest.fixture(scope="module")
def snapshot(new_run):
    """The study of a small box in the bucket."""
    folder = new_run().out
    for name, content in snapshot_files(0, "box", galaxies=4, stars=2000):
        urls.write(f"{folder}/{name}", content)
    entry = {"snapshot": "box/snapdir_099/*.hdf5", "catalog": "box/groups_099/*.hdf5", **KEYS}
    urls.write(f"{folder}/study.yaml", yaml.safe_dump({"simulations": {"box": entry}}).encode())
    return f"{folder}/study.yaml"


def test_preparing_a_snapshot(run, rng, snapshot, reference):
    run.evaluate(snapshot, reference, until=SELECT)
    arguments, reads = run.arguments("prepare-simulations"), itertools.count()
    failing = rng.randrange(2, 12)
    run.relay.watch(
        lambda request: "snap_099" in request.path and next(reads) == failing and request.refuse()
    )
    run.llr(*arguments).wait(75)
    counts["faults", "a 503 inside a snapshot"] += 1
    put_through_faults(run, rng, "prepare-simulations of a snapshot", *arguments)
    assert REJECTS.read(run.plan.tasks["prepare-simulations"][0].results()).empty


def test_render(run, rng, snapshot):
    put_through_faults(run, rng, "render", "render", snapshot, "--out", run.out, "--workers", 1)
    assert len(urls.find(f"{run.out}/box/*.fits")) == 4


def test_compare(run, rng, tmp_path):
    (scores := tmp_path / "scores.csv").write_bytes(run.baseline.files["tables/scores.csv"])
    put_through_faults(run, rng, "compare", "compare", scores, "--out", run.out, kills=2)


def test_prune(run, rng):
    run.skip_to("report")
    run.restore("report")
    put_through_faults(run, rng, "prune", "prune", run.out, "--networks", kills=4)
    assert not [name for name in run.names() if name.startswith(("work/prepare-observed", "work/train"))]

    # All that a rerun, or a new report, needs is still there.
    run.finish(SELECT)
    assert all(task.is_done() for tasks in run.plan.tasks.values() for task in tasks)
    run.undo("report")
    run.recover("report")


def test_report(run, new_run, rng):
    run.skip_to("report")
    run.finish("report")
    redrawn = new_run()
    put_through_faults(redrawn, rng, "report", "report", run.out, "--out", redrawn.out, kills=2)
    run.assert_undisturbed("report")
