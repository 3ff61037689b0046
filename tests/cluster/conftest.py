from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

from cluster.actions import upload
from cluster.servers import ARGO_VERSIONS, ControlPlane, Monitoring, Namespace


@pytest.fixture(scope="session")
def planes(tmp_path_factory):
    """A control plane for each version of Argo's CRDs."""
    old, new = (ControlPlane(tmp_path_factory.mktemp("plane"), version) for version in ARGO_VERSIONS)
    with old, new, ThreadPoolExecutor() as pool:
        yield dict(zip(ARGO_VERSIONS, pool.map(ControlPlane.start, (old, new)), strict=True))


@pytest.fixture
def namespace(planes):
    return Namespace(planes[ARGO_VERSIONS[-1]])


@pytest.fixture(scope="session")
def monitoring(tmp_path_factory):
    with Monitoring() as servers:
        yield servers.start(tmp_path_factory.mktemp("monitoring"))


@pytest.fixture(scope="session")
def toy_bucket(minio, tiny_study):
    """The URL of the tiny study's folder in MinIO. Tests must not change its files."""
    fsspec.filesystem("s3").mkdir("toy")
    return upload(tiny_study.parent, "s3://toy/universe")


@pytest.fixture(scope="session")
def reference(toy_bucket, tiny_run):
    """The URL of the local runner's reference in MinIO."""
    return upload(tiny_run / "reference", "s3://toy/reference")
