"""`llr submit`: what it refuses, and waiting."""

import base64
import gzip
import json
from datetime import UTC, datetime, timedelta

import pytest

from cluster.actions import as_user, client, submit
from cluster.driver import stored_spec
from cluster.model import parameters
from cluster.servers import ARGO_VERSIONS, Namespace
from llrcore.errors import InputError, LlrError
from llrcore.io import urls
from llrjobs.pipeline.planner import select
from llrjobs.runners.argo.follow import follow
from support import llr

BARE = {"metadata": {"generateName": "large-"}, "spec": {"workflowTemplateRef": {"name": "galaxy-llr-study"}}}


@pytest.fixture(scope="module")
def installed(planes, minio):
    return Namespace(planes[ARGO_VERSIONS[-1]]).install_with_bucket(minio)


def given(namespace, name):
    return {key: one["value"] for key, one in parameters(stored_spec(namespace, name), "arguments").items()}


@pytest.mark.parametrize(
    ("user", "changes", "remedy"),
    [
        ("astronomer", {"--data-root": None}, "pass their folder as --data-root"),
        ("astronomer", {"--out": "results"}, "Give a URL such as s3://bucket/prefix"),
        ("astronomer", {"--out": "s3://toy/$(AWS_SECRET_ACCESS_KEY)"}, "holds '$('"),
        ("astronomer", {"--out": "s3://toy/{{workflow.name}}"}, "holds '{{'"),
        ("astronomer", {"--data-root": "s3://toy/nothing"}, "no file matches"),
        ("admin", {"--release": "other"}, "has no WorkflowTemplate other-study. Install"),
        ("stranger", {}, "may not get workflowtemplates"),
        ("nobody", {"--context": "test"}, "No cluster is configured"),
    ],
)
def test_a_refusal_gives_the_remedy_and_starts_nothing(
    installed, tiny_study, toy_bucket, bucket, user, changes, remedy
):
    options = {"--out": bucket, "--data-root": toy_bucket, "--namespace": installed.name} | changes
    before = installed.get("workflows")["items"]
    arguments = (f"{name}={value}" for name, value in options.items() if value)
    assert remedy in llr("submit", tiny_study, *arguments, code=2, env=as_user(installed, user)).stderr
    assert installed.get("workflows")["items"] == before


def test_paths_in_a_mounted_volume_are_accepted(namespace, minio, tiny_study, bucket):
    folder = str(tiny_study.parent)
    volume = {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}
    namespace.install_with_bucket(
        minio, pod={"volumes": [volume], "volumeMounts": [{"name": "data", "mountPath": folder}]}
    )
    arguments = given(namespace, submit(namespace, STUDY=tiny_study, OUT=bucket, ARGS="--replace-reference"))
    assert urls.read(arguments.pop("study")) == tiny_study.read_bytes()
    assert arguments == {
        "out": bucket,
        "data-root": folder,
        "fetch": "false",
        "check": "true",
        "replace-reference": "true",
    }


def test_smoke_writes_the_toy_universe_and_submits_it(installed, bucket):
    name = submit(installed, "smoke", OUT=bucket, ARGS="--observed 50 --simulated 1 --no-wait")
    arguments = given(installed, name)
    assert b"toy-universe" in urls.read(arguments["study"])
    assert len(urls.find(f"{arguments['data-root']}/survey/*/cutouts/*.fits")) == 50


def test_waiting_reads_a_large_workflow_and_blames_only_last_attempts(installed):
    def pod(step, phase, message="", code="0"):
        inputs = {"parameters": [{"name": "step", "value": step}]}
        return {
            "type": "Pod",
            "phase": phase,
            "message": message,
            "inputs": inputs,
            "outputs": {"exitCode": code},
        }

    def set_status(phase):
        packed = base64.b64encode(gzip.compress(json.dumps(nodes).encode())).decode()
        patch = json.dumps({"status": {"phase": phase, "compressedNodes": packed}})
        installed.kubectl("patch", "workflow", name, "--type=merge", f"--patch={patch}")

    def say(line):
        said.append(line)
        nodes["c"] = pod("score", "Failed", "OOMKilled (exit code 137)", "137")
        nodes["retry-c"] = {"type": "Retry", "phase": "Failed", "children": ["c"]}
        set_status("Failed")

    cluster, said = client(installed), []
    name = cluster.create(BARE)
    nodes = {
        "a": pod("train", "Error", "pod deleted"),
        "b": pod("train", "Running"),
        "retry-a": {"type": "Retry", "phase": "Running", "children": ["a", "b"]},
        "c": pod("score", "Pending", "Unschedulable: Insufficient nvidia.com/gpu"),
    }
    set_status("Running")
    with pytest.raises(LlrError, match=r"finished work.\n  score: OOMKilled \(exit code 137\)$") as failure:
        follow(cluster, name, say)
    assert failure.value.exit_code == 1
    assert (
        said[0] == "Running; 0 pods done; train × 1; score waits: Unschedulable: Insufficient nvidia.com/gpu"
    )

    installed.kubectl("delete", "workflow", name)
    with pytest.raises(InputError, match="has been deleted"):
        follow(cluster, name, say)


def test_waiting_needs_no_nodes_where_argo_has_offloaded_them(installed, tiny_study, tmp_path):
    def waited(phase, started):
        status = {
            "phase": phase,
            "startedAt": f"{started:%FT%TZ}",
            "offloadNodeStatusVersion": "fnv:1",
            "progress": "1200/1700",
            "outputs": {"parameters": [{"name": "plan", "value": plan.url}]},
        }
        installed.kubectl(
            "patch", "workflow", name, "--type=merge", f"--patch={json.dumps({'status': status})}"
        )
        return follow(cluster, name, said.append)

    cluster, said, plan = client(installed), [], select(str(tiny_study), str(tmp_path))
    name, now, hour = cluster.create(BARE), datetime.now(UTC), timedelta(hours=1)
    assert (waited("Succeeded", now), said) == (plan.url, ["Succeeded; 1200/1700 pods done"])

    urls.write(plan.failure_url, b"mine lost 3 of its 4 galaxies")
    with pytest.raises(InputError, match="mine lost 3"):
        waited("Failed", now - hour)
    # The same record is older than a workflow that starts later.
    with pytest.raises(LlrError, match="in a database") as failure:
        waited("Failed", now + hour)
    assert failure.value.exit_code == 1
