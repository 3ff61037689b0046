"""The image, as real pods under a real kubelet and in Apptainer under Slurm. Run by `make test-pods`."""

import gzip
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
import yaml

from cluster.actions import fire, make, publish_release, submit, table
from cluster.driver import MACHINE, Attempt, Run, step_of
from cluster.pods.node import BRIDGE, IMAGE, Pods, start_node
from cluster.servers import ARGO_VERSIONS, ControlPlane, Namespace
from cluster.slurm import Slurm
from llrcore.io import urls
from llrcore.toy.universe import SIMULATIONS
from support import REPOSITORY, llr


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    if "LLR_NODE" not in os.environ:
        pytest.fail("run `make test-pods`, which keeps the kubelet away from this machine")
    with ControlPlane(tmp_path_factory.mktemp("node"), ARGO_VERSIONS[-1]) as plane:
        start_node(plane.start(with_argo=False))
        yield plane


@pytest.fixture
def install(plane, minio, monitoring):
    def from_pods(url):
        return url.replace("127.0.0.1", BRIDGE)

    def install(gpus=0, **values):
        plane.define(plane.crds)
        small = {"requests": {"cpu": "100m", "memory": "256Mi", "ephemeral-storage": "0"}}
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


@pytest.fixture(scope="module")
def variant(tiny_study, tmp_path_factory):
    def variant(**changes):
        study = tmp_path_factory.mktemp("variant") / "study.yaml"
        study.write_text(yaml.safe_dump(yaml.safe_load(tiny_study.read_text()) | changes))
        return study

    return variant


@pytest.fixture(scope="module")
def study(variant):
    return variant(training={"steps": 300, "batch_size": 8})


@pytest.fixture(scope="module")
def local(study, tiny_study, tmp_path_factory):
    """The output folder of that study under the local runner."""
    out = tmp_path_factory.mktemp("local")
    llr("run", study, "--data-root", tiny_study.parent, "--out", out, "--workers", 2)
    return out


def test_quickstart_goes_from_an_empty_cluster_to_a_report(plane, tmp_path):
    """It comes first, while the cluster has no Argo.

    `docker` and `kind` only note their arguments. Argo's manifest is its CRDs, with a controller that idles.
    """
    for name in ("docker", "kind"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >> {tmp_path}/calls\n')
        (tmp_path / name).chmod(0o755)
    (argo := tmp_path / "argo").mkdir()
    for packed in plane.crds.glob("*.yaml.gz"):
        (argo / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    idle = ("workflow-controller", "--image=localhost/llr-pause:test", "--dry-run=client", "--output=yaml")
    (argo / "controller.yaml").write_text(plane.kubectl("create", "deployment", *idle))
    config = yaml.safe_load(plane.kubeconfig("admin").read_text())
    config["contexts"].append(config["contexts"][0] | {"name": "kind-trial"})
    config["contexts"][0] = {"name": "test", "context": {"cluster": "none", "user": "admin"}}
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

    path = f"{tmp_path}:{REPOSITORY}/.tools/bin:{os.environ['PATH']}"
    variables = {"CONTEXT": "kind-trial", "OUT": tmp_path / "a report", "IMAGE": IMAGE, "TAG": "test"}
    variables |= {"ARGO_MANIFEST": argo, "MINIO_IMAGE": "localhost/llr-minio:test"}
    variables["ARGS"] = "--observed 60 --simulated 3 --steps 10"
    namespace = Namespace(plane, "galaxy-llr-quickstart")
    with make(
        "quickstart", namespace, {"PATH": path, "KUBECONFIG": f"{tmp_path}/kubeconfig"}, **variables
    ) as run:
        name = next((line.strip() for line in run.stdout if line.startswith("galaxy-llr-study-")), None)
        assert name, run.stderr.read()
        # The node has no Services or DNS.
        (address,) = namespace.get("endpointslices")["items"][0]["endpoints"][0]["addresses"]
        hosts, pods = {"hostAliases": [{"ip": address, "hostnames": ["minio"]}]}, Pods(namespace)
        workflow = Run(namespace, name, lambda pod, paths: pods(pod | {"spec": pod["spec"] | hosts}, paths))
        assert workflow.phase == "Succeeded", workflow.failures
        printed, said = run.communicate()
    assert run.returncode == 0, said
    ranked = set(table(tmp_path / "a report/tables/ranking")["dataset"])
    assert ranked == set(SIMULATIONS)
    assert all(name in printed + (tmp_path / "a report/report.html").read_text() for name in ranked)
    build, load = (tmp_path / "calls").read_text().splitlines()
    assert build.startswith("docker build --platform linux/amd64 --target cpu")
    assert load == f"kind load docker-image {IMAGE}:test --name trial"


def test_a_study_survives_a_deleted_pod_and_a_schedule_uses_its_reference(
    install, study, local, monitoring, bucket, toy_bucket, tiny_study
):
    out, board = f"{bucket}/study", f"{bucket}/board"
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

    # The reference's ID is a checksum of .npz files, whose zip headers depend on the version of Python.
    ours, theirs = (table(f"{one}/tables/scores").drop(columns="reference_id") for one in (out, local))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)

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


def test_slurm_runs_the_image_in_apptainer_and_mounts_what_it_reads(plane, local, tiny_study, tmp_path):
    # Apptainer mounts neither of these by itself. They are the node's own, and end with it.
    links, hidden = (Path(tempfile.mkdtemp(prefix="a,b:c ", dir=top)) for top in ("/var/lib", "/run"))
    images = shutil.copytree(tiny_study.parent / "structure-25", hidden / "images")
    (links / "images").symlink_to(images)
    entry = yaml.safe_load(tiny_study.read_text())["simulations"]["structure-25"]
    entry |= {"images": "images/*.fits", "catalog": None}
    (links / "study.yaml").write_text(yaml.safe_dump({"simulations": {"structure-25": entry}}))

    arguments = ("submit", links / "study.yaml", "--reference", local / "reference", "--out", links / "out")
    arguments += ("--slurm", "--wait", "--image", REPOSITORY / "build/pods/apptainer")
    # A cluster's users have none of root's capabilities.
    variables = {"PATH": f"{REPOSITORY}/build/apptainer/bin:{os.environ['PATH']}", "APPTAINER_NO_PRIVS": "1"}
    with Slurm() as slurm:
        slurm.start(tmp_path)
        with slurm.llr(*arguments, **variables) as waiting:
            array, *_ = waiting.line().split()
            assert "apptainer exec" in slurm.run("scontrol", "write", "batch_script", array, "-")
            waiting.ended()
        with slurm.llr(*arguments, "--image", links / "study.yaml", **variables) as refused:
            assert "Apptainer cannot run galaxy-llr" in refused.ended(code=2)[1]
    inside, outside = (
        table(out / "tables/scores").query("dataset == 'structure-25'").set_index("id")["llr"].to_dict()
        for out in (links / "out", local)
    )
    assert inside == outside != {}
