"""Fixtures that several groups of tests share."""

import os
import uuid

import fsspec
import pytest
import yaml

from llrjobs.runners.toy import write_toy_universe
from llrjobs.runners.workers import limit_numpy_threads
from support import Minio, llr, real_data

limit_numpy_threads()
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def data():
    """The folder of real SDSS and simulation files."""
    return real_data()


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    server = Minio(tmp_path_factory.mktemp("minio"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture(scope="session")
def minio(minio_server):
    """A real S3 server on loopback. Yields the variables that reach it, which are also set."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in minio_server.variables.items():
            patch.setenv(name, value)
        yield minio_server.variables


@pytest.fixture
def bucket(minio):
    """The URL of a new, empty bucket."""
    name = f"test-{uuid.uuid4().hex[:12]}"
    fsspec.filesystem("s3", use_listings_cache=False).mkdir(name)
    return f"s3://{name}"


@pytest.fixture(scope="session")
def tiny_study(tmp_path_factory):
    """A small toy universe with a study that trains for seconds. Tests must not change its files."""
    folder = tmp_path_factory.mktemp("toy")
    write_toy_universe(str(folder), seed=1, observed=120, simulated=12, workers=2)
    study = yaml.safe_load((folder / "study.yaml").read_text())
    study["sky"] = study["sky"][:2]
    study["simulations"] = {name: study["simulations"][name] for name in ("structure-100", "structure-25")}
    study["training"] = {"steps": 100, "batch_size": 8}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))
    return folder / "study.yaml"


@pytest.fixture(scope="session")
def tiny_run(tiny_study, tmp_path_factory):
    """The output folder of that study under the local runner. Tests must not change it."""
    out = tmp_path_factory.mktemp("run")
    llr("run", tiny_study, "--out", out, "--workers", 2)
    return out
