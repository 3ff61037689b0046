"""`llr submit`: what it refuses, the way through an Argo Server, and waiting."""

import base64
import gzip
import json
import ssl
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cluster.actions import as_user, submit
from cluster.driver import stored_spec
from cluster.model import parameters
from cluster.servers import ARGO_VERSIONS, Namespace
from llrcore.errors import InputError, LlrError
from llrcore.io import urls
from llrjobs.runners.argo.clients import ArgoServer
from llrjobs.runners.argo.follow import follow
from support import free_port, llr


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


@pytest.fixture
def argo_server(installed):
    """Stands in for an Argo Server in client mode: its three routes, passed on with the caller's token."""
    plane = installed.plane

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self, body=None):
            kind, namespace, *name = self.path.removeprefix("/api/v1/").split("/")
            plural = {"workflows": "workflows", "workflow-templates": "workflowtemplates"}[kind]
            url = "/".join([plane.url, "apis/argoproj.io/v1alpha1/namespaces", namespace, plural, *name])
            headers = {"Authorization": self.headers["Authorization"], "Content-Type": "application/json"}
            trust = ssl.create_default_context(cafile=plane.certificate)
            try:
                answer = urllib.request.urlopen(urllib.request.Request(url, body, headers), context=trust)
            except urllib.error.HTTPError as refusal:
                answer = refusal
            with answer:
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.do_GET(json.dumps(request["workflow"]).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_argo_server_gets_the_same_workflow(installed, argo_server, toy_bucket, bucket, monkeypatch):
    study = f"{toy_bucket}/study.yaml"
    arguments = ("submit", study, "--out", bucket, "--namespace", installed.name, "--argo-server")
    monkeypatch.setenv("ARGO_TOKEN", f"Bearer {installed.plane.tokens['astronomer']}\n")
    name = llr(*arguments, argo_server).stdout.strip()
    assert given(installed, name) == given(installed, submit(installed, STUDY=study, OUT=bucket))
    assert "Cannot reach" in llr(*arguments, f"http://127.0.0.1:{free_port()}", code=75).stderr

    monkeypatch.setenv("ARGO_TOKEN", "expired-secret")
    refusal = llr(*arguments, argo_server, code=2).stderr
    assert "argo auth token" in refusal
    assert "expired-secret" not in refusal


def test_waiting_reads_a_large_workflow_and_blames_only_last_attempts(installed, argo_server, monkeypatch):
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

    monkeypatch.setenv("ARGO_TOKEN", installed.plane.tokens["astronomer"])
    cluster, said = ArgoServer(installed.name, argo_server), []
    name = cluster.create(
        {
            "metadata": {"generateName": "large-"},
            "spec": {"workflowTemplateRef": {"name": "galaxy-llr-study"}},
        }
    )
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
