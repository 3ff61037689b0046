"""Survey-sized plans against the limits of Argo and etcd.

Argo's controller is not at hand, so `as_argo_stores` builds the status that it would write.
"""

import base64
import gzip
import json
import math
import random
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import yaml

from cluster.driver import Attempt, Run, main_of, step_of, stored_spec
from cluster.servers import CHART
from llrjobs.cli.step import PODS
from llrjobs.pipeline.graph import STEPS
from llrjobs.pipeline.plan import Task
from llrjobs.runners.argo.outputs import plan_outputs
from llrjobs.study.settings import Study
from support import REPOSITORY, llr

OBJECT_BYTES = 1024 * 1024  # Argo's own limit, after it has compressed the nodes; etcd's is 1.5 times that
PARAMETER_BYTES = 128 * 1024  # a pod's template travels in one environment variable
VALUES = yaml.safe_load((CHART / "values.yaml").read_text())["workflow"]
OUT = "s3://an-observatorys-research-bucket/galaxy-llr/studies/the-whole-survey"


def plan_of(counts, *, full=False):
    """A plan with some tasks for each step. The task numbered n has the key n."""
    tasks = [Task(key=str(number), folder="") for number in range(max(counts.values()))]
    return SimpleNamespace(
        url=f"{OUT}/work/select/3f9a1c07be52d8e46a10",
        tasks={step: tasks[: counts.get(step, 1)] for step in STEPS},
        takes_whole_node=lambda step: full and STEPS[step].networks,
    )


def numbers(ranges):
    bounds = ([int(end) for end in one.split("-")] for one in ranges)
    return [number for ends in bounds for number in range(ends[0], ends[-1] + 1)]


def launching(plan):
    """Stand in for pods: `select` hands over the plan, and all succeed."""

    def launch(pod, paths):
        if step_of(pod) != "select":
            return Attempt(pod, 0)
        (pods,) = (int(one[7:]) for one in main_of(pod)["args"] if one.startswith("--pods="))
        outputs = plan_outputs(plan, pods=pods)
        text = {key: one if isinstance(one, str) else json.dumps(one) for key, one in outputs.items()}
        return Attempt(pod, 0, files={path: text[path.rpartition("/")[2]] for path in paths})

    return launch


def as_argo_stores(namespace, name, run, *, attempts):
    """Return the finished Workflow, had every pod needed some attempts, and its nodes before compression."""
    draw, nodes, workflow = random.Random(0), {}, namespace.get("workflow", name)

    def add(title, kind, **fields):
        began = 1_800_000_000 + draw.randrange(1_000_000)
        times = [datetime.fromtimestamp(began + n, UTC) for n in (0, draw.randrange(20_000))]
        key = f"{name}-{draw.getrandbits(32)}"
        nodes[key] = {
            "id": key,
            "name": f"{name}.pipeline.{title}",
            "displayName": title,
            "type": kind,
            "templateScope": "local/",
            "boundaryID": name,
            "phase": "Succeeded",
            "progress": "1/1",
            "startedAt": f"{times[0]:%FT%TZ}",
            "finishedAt": f"{times[1]:%FT%TZ}",
            "resourcesDuration": {
                one: draw.randrange(10**6) for one in ("cpu", "memory", "ephemeral-storage")
            },
        } | fields
        return key

    titles = []
    for number, pod in enumerate(run.attempts):
        given = dict(one[2:].split("=", 1) for one in main_of(pod.pod)["args"] if one.startswith("--"))
        title = f"{pod.step}({number}:{given.get('task')})"
        made = [
            {"name": path, "value": text, "valueFrom": {"path": path}} for path, text in pod.files.items()
        ]
        shared = {
            "templateName": pod.pod["metadata"]["generateName"][:-1],
            "inputs": {"parameters": [{"name": key, "value": value} for key, value in given.items()]},
            "outputs": {"exitCode": "0", "parameters": made},
        }
        children = []
        for attempt in range(attempts):
            host = f"ip-10-0-{draw.randrange(256)}-{draw.randrange(256)}.eu-west-1.compute.internal"
            lost = {"phase": "Error", "message": "pod deleted"} if attempt < attempts - 1 else {}
            fields = shared | lost | {"hostNodeName": host, "nodeFlag": {"retried": True}}
            children.append(add(f"{title}({attempt})", "Pod", **fields))
        titles.append(add(title, "Retry", children=children, **shared))
    add("groups", "TaskGroup", children=titles)

    spec = stored_spec(namespace, name)
    workflow["status"] = {
        "phase": "Succeeded",
        "compressedNodes": base64.b64encode(gzip.compress(json.dumps(nodes).encode(), 6)).decode(),
        "storedWorkflowTemplateSpec": spec,
        "storedTemplates": {f"namespaced/{name}/{one['name']}": one for one in spec["templates"]},
        "taskResultsCompletionStatus": {key: True for key, node in nodes.items() if node["type"] == "Pod"},
    }
    return workflow, nodes


def test_ten_million_galaxies_fit_one_workflow(namespace, monkeypatch):
    monkeypatch.setattr(Task, "is_done", lambda task: False)
    shards = 2 ** math.ceil(math.log2(10_000_000 / Study().shard_size))
    counts = {"sky": 64, "prepare-observed": shards, "prepare-simulations": shards, "score": 2 * shards}
    namespace.install({})
    example = yaml.safe_load((REPOSITORY / "k8s" / "examples" / "study.yaml").read_text())
    name = namespace.create(example)["metadata"]["name"]
    run = Run(namespace, name, launching(plan_of(counts | {"train": 6}, full=True)))

    for step, count in counts.items():
        ranges = [
            main_of(one.pod)["args"][-1].removeprefix("--task=") for one in run.attempts if one.step == step
        ]
        assert len(ranges) == min(count, VALUES["podsPerStep"])
        assert sorted(numbers(ranges)) == list(range(count))
    assert sum(map(len, run.attempts[0].files.values())) < PARAMETER_BYTES / 8

    workflow, nodes = as_argo_stores(namespace, name, run, attempts=1 + VALUES["retries"])
    assert len(json.dumps(workflow, separators=(",", ":"))) < OBJECT_BYTES
    assert len(nodes) < 10_000  # Argo sets no limit, and documents tens of thousands
    namespace.kubectl("replace", "--filename=-", "--validate=strict", text=json.dumps(workflow))
    assert (
        namespace.get("workflow", name)["status"]["compressedNodes"] == workflow["status"]["compressedNodes"]
    )


@pytest.mark.parametrize("pods", [1, 7, 67, 1000])
def test_the_unfinished_tasks_are_shared_evenly(pods, monkeypatch):
    monkeypatch.setattr(Task, "is_done", lambda task: int(task.key) % 3 == 1)
    left = [number for number in range(100) if number % 3 != 1]
    outputs = plan_outputs(plan_of({"score": 100, "train": 4, "sky": 0}), pods=pods)
    shares = [[number for number in numbers([one]) if number in left] for one in outputs["score"]]
    assert [number for share in shares for number in share] == left
    assert len(shares) == min(pods, len(left))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1
    assert outputs["train-full-any"] is False
    assert (outputs["train"], outputs["sky"], outputs["score-full"]) == (["0", "2", "3"], [], [])


def test_the_command_and_the_chart_agree_on_the_pods_of_a_step():
    assert VALUES["podsPerStep"] == PODS


def test_a_wrong_range_of_tasks_is_bad_input(tmp_path):
    assert "such as 4-7" in llr("step", "score", "--plan", tmp_path, "--task=7-4", code=2).stderr
