"""The chart and the plain manifests, against a real API server."""

import json
import os
import re
import runpy
import subprocess
from importlib.metadata import version

import pytest
import yaml

from cluster import model
from cluster.driver import pod_of, stored_spec
from cluster.servers import ARGO_VERSIONS, CHART, Namespace
from llrjobs.pipeline.graph import STEPS
from support import REPOSITORY, program

EXAMPLES = sorted((CHART / "examples").glob("*.yaml"))
K8S = REPOSITORY / "k8s"


def rendered(values, release="galaxy-llr"):
    command = [program("helm"), "template", release, CHART, "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, check=False)


def specs(namespace):
    return [item["spec"] for item in namespace.get("workflowtemplates")["items"]]


def lint(manifests, folder):
    """Return what Argo's own validator, which its controller runs on every Workflow, has against them."""
    (folder / "all.yaml").write_text(manifests)
    command = [program("argo"), "lint", "--offline", "--no-color", folder / "all.yaml"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout + done.stderr if done.returncode else ""


def joined(*paths):
    return "\n---\n".join(path.read_text() for path in paths)


@pytest.mark.parametrize("argo", ARGO_VERSIONS)
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_installs_upgrades_and_has_restricted_pods(planes, argo, example):
    namespace, values = Namespace(planes[argo]), yaml.safe_load(example.read_text())
    assert "make smoke" in namespace.install(values)
    values["image"]["tag"] = "next"
    assert "REVISION: 2" in namespace.install(values)

    stored, pods = specs(namespace), {}
    assert len(stored) == 2 + ("schedule" in values)
    for spec in stored:
        model.check(spec)
        pods |= {one["name"]: pod_of(spec, one) for one in spec["templates"] if "container" in one}
    assert {
        container["image"].rpartition(":")[2]
        for pod in pods.values()
        for container in pod["spec"]["containers"]
    } == ({"next", "next-cuda"} if "gpu" in values else {"next"})
    items = json.loads(model.VARIABLE.sub("x", json.dumps(list(pods.values()))))
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    assert namespace.kubectl("create", "--filename=-", "--dry-run=server", text=text).count("created") == len(
        pods
    )


@pytest.mark.parametrize("argo", ARGO_VERSIONS)
def test_the_plain_manifests_and_their_examples_are_valid(planes, argo):
    namespace = Namespace(planes[argo])
    for name in ("rbac", "workflows", "schedule"):
        namespace.kubectl("apply", "--validate=strict", f"--filename={K8S / name}.yaml")
    for example in ("study", "evaluate"):
        workflow = namespace.create(yaml.safe_load((K8S / "examples" / f"{example}.yaml").read_text()))
        model.check(spec := stored_spec(namespace, workflow["metadata"]["name"]))
        assert all("value" in parameter for parameter in spec["arguments"]["parameters"])
    with pytest.raises(RuntimeError, match="retryPolcy"):
        namespace.validate((K8S / "workflows.yaml").read_text().replace("retryPolicy", "retryPolcy"))


def test_the_restricted_profile_is_enforced_on_the_executor_too(namespace):
    namespace.install({"workflow": {"restrictExecutor": False}})
    spec = specs(namespace)[0]
    with pytest.raises(RuntimeError, match=r'violates PodSecurity.*"init", "wait"'):
        namespace.create(pod_of(spec, spec["templates"][-1]), "--dry-run=server")


def test_roles_grant_only_what_is_documented(namespace):
    namespace.install({"submitters": [{"kind": "User", "name": "ada"}]})

    def granted(user):
        lines = namespace.kubectl("auth", "can-i", "--list", "--no-headers", f"--as={user}").splitlines()
        return {(line.split()[0], line.rpartition("[")[2].rstrip("]")) for line in lines}

    pods = f"system:serviceaccount:{namespace.name}:"
    assert granted(f"{pods}galaxy-llr") - granted(f"{pods}other") == {
        ("workflowtaskresults.argoproj.io", "create patch")
    }
    assert granted("ada") - granted("other") == {
        ("workflows.argoproj.io", "create get patch"),
        ("workflowtemplates.argoproj.io", "get"),
    }


def test_generated_files_are_in_step():
    render = runpy.run_path(K8S / "render.py")
    assert render["GRAPH"].read_text() == render["graph"](), "run `make manifests`"
    for name in render["MANIFESTS"]:
        fresh = render["manifest"](name, program("helm"))
        assert list(yaml.safe_load_all((K8S / name).read_text())) == list(yaml.safe_load_all(fresh)), (
            "run `make manifests`"
        )
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version("galaxy-llr")


def test_the_workflow_follows_the_pipeline_graph():
    template = next(yaml.safe_load_all((K8S / "workflows.yaml").read_text()))
    tasks = template["spec"]["templates"][0]["dag"]["tasks"][1:]
    pools = {name: {name, f"{name}-full"} if step.networks else {name} for name, step in STEPS.items()}
    assert {task["name"]: model.needs(task) for task in tasks} == {
        task: {one for need in step.needs for one in pools.get(need, {need})}
        for name, step in STEPS.items()
        for task in pools[name]
    }


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"gpus": {"count": 1}}, "gpus"),
        ({"gpu": {"count": -1}}, "count"),
        ({"cpu": {"timeout": "2d"}}, "timeout"),
        ({"fetch": {"key": "secret"}}, "key"),
        ({"workflow": {"podsPerStep": 0}}, "podsPerStep"),
        ({"schedule": {"enabled": True}}, "reference"),
        ({"schedule": {"out": "s3://bucket/{{workflow.name}}"}}, "out"),
    ],
)
def test_the_schema_names_a_wrong_value(values, named):
    done = rendered(values)
    assert done.returncode != 0
    assert named in done.stderr


def test_the_longest_release_name_fits_a_cronworkflow():
    values = yaml.safe_load((K8S / "values.yaml").read_text())
    assert len(re.search(r"name: (a+-discover)", rendered(values, "a" * 43).stdout)[1]) == 52
    assert "at most 43" in rendered(values, "a" * 44).stderr


def test_training_has_time_for_its_checkpoint_and_a_disk_of_its_own_if_wanted(namespace):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "50Gi"}}}
    namespace.install({"pod": {"scratch": {"ephemeral": {"volumeClaimTemplate": {"spec": claim}}}}})
    spec = specs(namespace)[0]
    (template,) = (one for one in spec["templates"] if one["name"] == "full-task")
    pod = json.loads(model.VARIABLE.sub("x", json.dumps(pod_of(spec, template))))
    admitted = namespace.create(pod, "--dry-run=server")["spec"]
    assert admitted["terminationGracePeriodSeconds"] >= 2 * 30
    assert admitted["volumes"][0]["ephemeral"]["volumeClaimTemplate"]["spec"].items() >= claim.items()
    assert {"name": "scratch", "mountPath": "/tmp"} in admitted["containers"][1]["volumeMounts"]


def test_only_the_pod_that_fetches_is_given_the_archives_key():
    documents = [
        document
        for name in ("workflows", "schedule")
        for document in yaml.safe_load_all((K8S / f"{name}.yaml").read_text())
    ]
    holders = [
        template["name"]
        for document in documents
        for template in document["spec"].get("templates", [])
        if "galaxy-llr-archive" in json.dumps(template)
    ]
    assert holders == ["fetch"] * json.dumps(documents).count("galaxy-llr-archive") == ["fetch"] * 2


def test_rules_and_dashboard_are_installed_as_they_are():
    done = rendered({"metrics": {"rules": {"enabled": True}, "dashboard": {"enabled": True}}})
    kinds = {document["kind"]: document for document in yaml.safe_load_all(done.stdout)}
    assert kinds["PrometheusRule"]["spec"] == yaml.safe_load((CHART / "files" / "alerts.yaml").read_text())
    assert kinds["ConfigMap"]["data"]["galaxy-llr.json"] == (CHART / "files" / "dashboard.json").read_text()


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_argo_finds_each_example_valid(example, tmp_path):
    assert lint(rendered(yaml.safe_load(example.read_text())).stdout, tmp_path) == ""


def test_argo_finds_the_plain_manifests_valid(tmp_path):
    manifests = joined(K8S / "workflows.yaml", K8S / "schedule.yaml", *(K8S / "examples").iterdir())
    assert lint(manifests, tmp_path) == ""


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("template: full-task\n", "template: ful-task\n", "ful-task"),
        ("depends: sky", "depends: skies", "skies"),
        ("depends: sky", "depends: report", "cycle"),
        ("template: full-task\n", "template: full-tasks\n", "was not supplied"),
        ("parameters.sky}}", "parameters.skies}}", "failed to resolve"),
        ("depends: select\n", "\n", "select"),
        ("tasks.pod.outputs", "tasks.pods.outputs", "failed to resolve"),
        ("Ref: {name: galaxy-llr-discover", "Ref: {name: galaxy-llr-discovery", "galaxy-llr-discovery"),
    ],
)
def test_argo_refuses_what_no_schema_catches(old, new, problem, tmp_path):
    assert problem in lint(joined(K8S / "workflows.yaml", K8S / "schedule.yaml").replace(old, new), tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("llr:{{workflow.parameters.out}}", "llr:{{workflow.parameters.output}}", "unresolved variable"),
        ("parameters.fetch}}", "parameters.fech}}", "unresolved variable"),
        ("depends: sky", "when: 'true'", "not modelled: when"),
        ("depends: sky", "withItems: [1]", "not modelled: ['withItems']"),
        ("depends: sky", "depends: sky.AnySucceeded", "not modelled: depends"),
        ("asInt(lastRetry.exitCode)", "lastRetry.exitCode", "not modelled"),
        ("{name: scratch, mountPath", "{name: scrap, mountPath", "unknown volume"),
    ],
)
def test_the_driver_refuses_what_it_does_not_model(old, new, problem):
    template = next(yaml.safe_load_all((K8S / "workflows.yaml").read_text().replace(old, new)))
    with pytest.raises(model.ModelError, match=re.escape(problem)):
        model.check(template["spec"])


def test_images_are_built_for_amd64_on_any_machine():
    printed = subprocess.check_output(["make", "--dry-run", "push"], cwd=REPOSITORY, text=True)
    assert printed.count("docker build --platform linux/amd64 ") == printed.count("docker build") == 2


@pytest.mark.parametrize(
    ("variables", "remedy"), [([], "CONTEXT: set it to a context"), (["CONTEXT=shared"], "Set IMAGE to")]
)
def test_quickstart_touches_no_cluster_that_it_was_not_told_of_or_cannot_serve(variables, remedy):
    command = ["make", "--old-file=.venv/installed", "quickstart", *variables]
    environment = {"PATH": os.defpath, "KUBECONFIG": os.devnull}
    done = subprocess.run(
        command, cwd=REPOSITORY, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode != 0
    assert remedy in done.stderr
