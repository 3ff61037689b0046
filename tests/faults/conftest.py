"""A small study in a bucket, its undisturbed run, and the counts that the suite ends with."""

import itertools
import os
import random
import threading
import uuid
from multiprocessing import forkserver

import fsspec
import pytest
import yaml

from faults.process import FORKS
from faults.relay import Relay
from faults.runs import Baseline, Run
from faults.scope import THOROUGH, counts
from llrcore.io import urls
from stores import azurite, google  # noqa: F401
from support import REPOSITORY

collect_ignore = (
    [] if THOROUGH else ["test_commands.py", "test_full_disk.py", "test_reruns.py", "test_whole_runs.py"]
)


@pytest.fixture(scope="session")
def new_run(minio, minio_server, tiny_study, tmp_path_factory):
    """Returns a `Run` in a folder, or else under a new prefix of the bucket that holds the study."""
    fsspec.filesystem("s3", use_listings_cache=False).mkdir(bucket := "s3://faults")
    study = yaml.safe_load(tiny_study.read_text())
    study |= {"observed": study["observed"][:3], "sky_patches": 32, "shard_size": 16}
    study |= {"simulations": {"mine": study["simulations"]["structure-25"]}}
    study |= {"training": {"steps": 230, "batch_size": 4}}  # three rounds, the last a short one
    for folder in ("survey/night-0", "survey/night-1", "survey/night-2", "structure-25"):
        for path in (tiny_study.parent / folder).rglob("*.*"):
            urls.write(f"{bucket}/toy/{path.relative_to(tiny_study.parent)}", path.read_bytes())
    urls.write(f"{bucket}/toy/study.yaml", yaml.safe_dump(study).encode())

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(REPOSITORY / "tests"), prepend=os.pathsep)
        FORKS.set_forkserver_preload(["faults.preload"])
        forkserver.ensure_running()

    with Relay(minio_server.port) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        # Without the client's own retries, a single fault reaches the product.
        variables = minio | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{relay.server_port}",
            "AWS_MAX_ATTEMPTS": "1",
        }
        shared = {"relay": relay, "variables": variables, "logs": tmp_path_factory.mktemp("logs")}

        baseline = Baseline()

        def make(out=None):
            out = str(out or f"{bucket}/{uuid.uuid4().hex}")
            return Run(f"{bucket}/toy/study.yaml", out, baseline=baseline, **shared)

        try:
            make().llr("--help").wait(0)  # so that the server's imports are in no step's cost
            make().record_baseline()
            yield make
        finally:
            relay.shutdown()


@pytest.fixture
def run(new_run):
    return new_run()


@pytest.fixture(scope="session")
def reference(new_run, tmp_path_factory):
    """The undisturbed run's reference, on disk."""
    (run := new_run(tmp_path_factory.mktemp("trained"))).restore("reference")
    return f"{run.out}/reference"


@pytest.fixture
def rng(request):
    """Seeded by the test's name and ``LLR_FAULTS_SEED``."""
    return random.Random(f"{request.node.name} {os.environ.get('LLR_FAULTS_SEED', 0)}")


def pytest_terminal_summary(terminalreporter):
    for heading, items in itertools.groupby(sorted(counts.items()), lambda item: item[0][0]):
        terminalreporter.section(heading)
        items = {name: count for (_, name), count in items}
        for name, count in (
            items if heading == "results" else items | {"total": sum(items.values())}
        ).items():
            terminalreporter.line(f"{count:5d}  {name}")
