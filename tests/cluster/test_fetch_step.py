"""What comes before a plan: `llr submit --fetch` with a loopback archive, and the check."""

import subprocess
from types import SimpleNamespace

import pytest
import yaml

from cluster.actions import submit
from cluster.driver import Only, Run
from cluster.servers import CHART
from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.runners.argo.submit import Submitter
from support import program
from web_archive import KEY, Answer, serving


def write_study(tiny_study, bucket, server, **source):
    """The tiny study, with a simulation whose three images are in the archive."""
    study = yaml.safe_load(tiny_study.read_text())
    entry = study["simulations"]["structure-100"]
    study["simulations"] = {
        "tng": entry | {"images": f"{bucket}/tng/**/*.fits", "catalog": f"{bucket}/ids.csv"}
    }
    source = {"into": f"{bucket}/tng", "simulation": "TNG50-1", "snapshot": 95, "url": server.url} | source
    study["fetch"] = {"simulations": {"tng": source | {"group_catalog": False}}, "retries": 0}
    urls.write(f"{bucket}/ids.csv", b"id,is_central\n0,1\n1,1\n2,0\n")
    urls.write(f"{bucket}/study.yaml", yaml.safe_dump(study).encode())
    for number in range(3):
        image = (tiny_study.parent / "structure-100" / f"galaxy-{number}.fits").read_bytes()
        server.files[f"TNG50-1/snapshots/95/subhalos/{number}/skirt/broadband_sdss.fits"] = image
    return f"{bucket}/study.yaml"


def test_the_workflow_fetches_resumes_and_then_plans(namespace, minio, bucket, tiny_study, toy_bucket):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "archive"}}
    namespace.create(secret | {"stringData": {"TNG_API_KEY": KEY}})
    namespace.install_with_bucket(minio, fetch={"existingSecret": "archive"})
    with serving(key=KEY) as server:
        study = write_study(tiny_study, bucket, server)
        late = next(iter(server.files))
        server.files[late] = [Answer(status=500), server.files[late]]
        name = submit(namespace, STUDY=study, DATA_ROOT=toy_bucket, OUT=f"{bucket}/out", ARGS="--fetch")
        assert server.asked == []
        run = Run(namespace, name, Only(namespace, "fetch", "select"))

    assert run.phase == "Succeeded", run.failures
    assert [(one.step, one.code) for one in run.attempts[:3]] == [("fetch", 75), ("fetch", 0), ("select", 0)]
    assert "prepare-simulations" in run.steps
    assert len(server.asked) == 4
    assert "tng images: of 3 files, 1 fetched (0 MB), 2 already there" in run.attempts[1].messages
    assert KEY not in str([(one.log, one.pod) for one in run.attempts]) + str(namespace.get("workflow", name))


@pytest.fixture
def submitter(bucket):
    """Submits to the chart's default templates, in a cluster that only hands each Workflow back."""
    manifests = subprocess.check_output([program("helm"), "template", "galaxy-llr", CHART])
    installed = {one["metadata"]["name"]: one for one in yaml.safe_load_all(manifests) if one}
    cluster = SimpleNamespace(template=installed.get, create=lambda workflow: workflow)
    return Submitter(cluster, "galaxy-llr", out=bucket)


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ({}, "fetch.existingSecret"),
        ({"into": "/laptop/tng"}, "where pods cannot reach it"),
    ],
)
def test_a_fetch_that_cannot_work_is_not_started(submitter, tiny_study, toy_bucket, source, remedy):
    with serving() as server:
        study = write_study(tiny_study, submitter.out, server, **source)
    with pytest.raises(InputError, match=remedy):
        submitter.submit(study, data_root=toy_bucket, fetch=True, say=print)


def test_an_error_of_the_check_stops_a_submission_unless_that_is_lifted(submitter, tiny_study, toy_bucket):
    study = yaml.safe_load(tiny_study.read_text())
    study["simulations"]["structure-25"]["zero_point_mag"] = 28.24
    urls.write(url := f"{submitter.out}/study.yaml", yaml.safe_dump(study).encode())
    with pytest.raises(InputError, match="fainter than the observed"):
        submitter.submit(url, data_root=toy_bucket, say=print)
    said = []
    workflow = submitter.submit(url, data_root=toy_bucket, check=False, say=said.append)
    assert {"name": "check", "value": "false"} in workflow["spec"]["arguments"]["parameters"]
    assert any("fainter than the observed" in line for line in said)
