"""`llr submit` and `argo terminate` through a real Argo Server."""

import json
from contextlib import ExitStack

import pytest

from cluster.actions import Started, as_user
from cluster.driver import stored_spec
from cluster.model import parameters
from cluster.network import private_network
from cluster.servers import ARGO_VERSIONS, ControlPlane, Namespace

URL = "http://127.0.0.1:2746"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The chart, whose pods share the tests' folders, with an Argo Server that acts as its callers."""
    with ExitStack() as stack:
        inside = stack.enter_context(private_network())
        plane = stack.enter_context(ControlPlane(tmp_path_factory.mktemp("argo"), ARGO_VERSIONS[0], inside))
        namespace = Namespace(plane.start())
        pod = {
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
            "volumeMounts": [{"name": "data", "mountPath": str(tmp_path_factory.getbasetemp())}],
        }
        namespace.install({"pod": pod, "submitters": [{"kind": "Group", "name": "astronomers"}]})
        plane.serve_argo(namespace.name)
        yield namespace


@pytest.fixture
def submit(installed, tiny_study, tmp_path):
    def submit(*options, token=installed.plane.tokens["astronomer"]):
        arguments = ("submit", tiny_study, "--out", tmp_path, "--namespace", installed.name, *options)
        variables = {"ARGO_TOKEN": f"Bearer {token}\n", "KUBECONFIG": as_user(installed)["KUBECONFIG"]}
        return Started(installed.plane.inside, *arguments, **variables)

    return submit


def test_it_gets_the_same_workflow_and_one_that_is_terminated_has_no_results(installed, submit):
    def set_status(**status):
        installed.kubectl(
            "patch", "workflow", name, "--type=merge", f"--patch={json.dumps({'status': status})}"
        )

    with submit() as direct:
        expected = parameters(stored_spec(installed, direct.ended()[0].strip()), "arguments")
    with submit("--argo-server", URL, "--wait") as waiting:
        name = waiting.line()
        assert parameters(stored_spec(installed, name), "arguments") == expected
        set_status(phase="Pending", message="Waiting for a lock")
        assert any(f"lock; `argo terminate {name}` ends it" in line for line in waiting.process.stderr)
        server = ("--argo-server=127.0.0.1:2746", "--secure=false", f"--namespace={installed.name}")
        installed.plane.argo("terminate", name, *server, user="astronomer")
        set_status(phase="Succeeded")  # as the controller marks one that never had its lock
        printed, said = waiting.ended(code=1)
    assert printed == ""
    assert f"{name} was ended" in said


@pytest.mark.parametrize(
    ("user", "options", "code", "remedy"),
    [
        ("expired", [URL], 2, "argo auth token"),
        ("stranger", [URL], 2, "may not get workflowtemplates"),
        ("admin", [URL, "--release=other"], 2, "has no WorkflowTemplate other-study"),
        ("admin", ["http://127.0.0.1:2747"], 75, "Cannot reach"),
    ],
)
def test_a_refusal_gives_the_remedy_and_no_token(installed, submit, user, options, code, remedy):
    token = installed.plane.tokens.get(user, "expired-secret")
    with submit("--argo-server", *options, token=token) as refused:
        _, said = refused.ended(code=code)
    assert remedy in said
    assert token not in said
