"""The image, as real pods under a real kubelet. Run by `make test-pods`."""

import os

import pandas as pd
import pytest
import yaml

from cluster.actions import fire, publish_release, submit, table
from cluster.driver import MACHINE, Attempt, Run, step_of
from cluster.pods.node import BRIDGE, IMAGE, Pods, start_node
from cluster.servers import ARGO_VERSIONS, ControlPlane, Namespace
from llrcore.io import urls
from support import llr


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    if "LLR_NODE" not in os.environ:
        pytest.fail("run `make test-pods`, which keeps the kubelet away from this machine")
    with ControlPlane(tmp_path_factory.mktemp("node"), ARGO_VERSIONS[-1]) as plane:
        start_node(plane.start())
        yield plane


@pytest.fixture
def install(plane, minio, monitoring):
    def from_pods(url):
        return url.replace("127.0.0.1", BRIDGE)

    def install(gpus=0, **values):
        small = {"requests": {"cpu": "100m", "memory": "256Mi"}}
        return Namespace(plane).install_with_bucket(
            {name: from_pods(value) for name, value in minio.items()},
            image={"repository": IMAGE, "tag": "test", "pullPolicy": "Never"},
            cpu={"resources": small},
            gpu={"resources": small, "count": gpus, "parallelism": 1},
            metrics={"pushgateway": from_pods(monitoring.gateway)},
            pod={"env": [{"name": name, "value": value} for name, value in MACHINE.items()]},
            **values,
        )

    return install


@pytest.fixture
def variant(tiny_study, tmp_path):
    def variant(**changes):
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(yaml.safe_load(tiny_study.read_text()) | changes))
        return tmp_path / "study.yaml"

    return variant


def test_a_study_survives_a_deleted_pod_and_a_schedule_uses_its_reference(
    install, variant, monitoring, bucket, toy_bucket, tiny_study, tmp_path
):
    study, out, board = (
        variant(training={"steps": 300, "batch_size": 8}),
        f"{bucket}/study",
        f"{bucket}/board",
    )
    schedule = {
        "enabled": True,
        "releases": f"{bucket}/releases",
        "reference": f"{out}/reference",
        "out": board,
    }
    namespace = install(schedule=schedule)
    name = submit(namespace, STUDY=study, DATA_ROOT=toy_bucket, OUT=out)
    run = Run(namespace, name, Pods(namespace, preempt_at="Checkpoint saved"))
    assert run.phase == "Succeeded", run.failures
    assert any("Training resumed" in attempt.messages for attempt in run.attempts)
    assert urls.stat(f"{out}/report.html")

    llr("run", study, "--data-root", tiny_study.parent, "--out", tmp_path / "local", "--workers", 2)
    pd.testing.assert_frame_equal(
        table(f"{out}/tables/scores"), table(tmp_path / "local/tables/scores"), check_exact=True
    )

    publish_release(f"{bucket}/releases/v1", tiny_study, "structure-25")
    run = Run(namespace, fire(namespace), Pods(namespace))
    assert (run.phase, run.failures) == ("Succeeded", "")
    deltas = monitoring.query(f'llr_delta_llr_nats{{output="{board}", matched="false"}}', "release")
    assert deltas == {"v1": table(f"{board}/leaderboard")["delta_llr_raw"].item()}
    assert Run(namespace, fire(namespace), Pods(namespace)).steps == ["discover"]


def test_a_pod_that_is_given_a_gpu_it_cannot_use_fails_at_once(install, variant, bucket, toy_bucket):
    namespace = install(gpus=1)
    name, pods = (
        submit(namespace, STUDY=variant(size="full"), DATA_ROOT=toy_bucket, OUT=bucket),
        Pods(namespace),
    )
    run = Run(
        namespace,
        name,
        lambda pod, paths: pods(pod, paths) if step_of(pod) in ("select", "train") else Attempt(pod, 0),
    )
    assert (run.phase, run.steps.count("train")) == ("Failed", 1)
    assert "promised 1 GPU(s), but TensorFlow finds 0" in run.failures
