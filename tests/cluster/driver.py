"""A stand-in for Argo's controller: reads a stored Workflow and runs its pods. It is only for tests."""

import base64
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from cluster import model
from cluster.model import ModelError, parameters, substitute

CORES = 2
# These choose OpenBLAS's kernels, on which the last bits of a result depend.
MACHINE = {name: value for name, value in os.environ.items() if re.match("OPENBLAS_(CORETYPE|L2_SIZE)", name)}
_BAD = ("Failed", "Error")


@dataclass
class Attempt:
    """One pod. ``code`` is None if it was deleted, and ``files`` holds its output parameters by path.

    An ``evicted`` pod fails whatever its code, and an ``unschedulable`` one never starts.
    """

    pod: dict
    code: int | None
    log: str = ""
    files: dict = field(default_factory=dict)
    evicted: bool = False
    unschedulable: bool = False

    @property
    def step(self):
        return step_of(self.pod)

    @property
    def phase(self):
        if self.evicted or self.unschedulable:
            return "Failed"
        return {0: "Succeeded", None: "Error"}.get(self.code, "Failed")

    @property
    def message(self):
        """What Argo says of it."""
        if self.unschedulable:
            return "timeout"
        return f"Error (exit code {self.code}): {self.log[-2048:]}" if self.code else ""

    @property
    def messages(self):
        """The messages of its log, every line of which must be JSON."""
        return [json.loads(line)["message"] for line in self.log.splitlines()]


def main_of(pod):
    return next(container for container in pod["spec"]["containers"] if container["name"] == "main")


def step_of(pod):
    first, *rest = main_of(pod)["args"]
    return rest[0] if first == "step" else "probe" if first == "--help" else first


class Processes:
    """Runs a pod's command as a process in an empty folder, if the API server admits its template's pods."""

    def __init__(self, namespace):
        self._namespace, self._admitted = namespace, []
        self._secret = cache(lambda name: namespace.get("secret", name)["data"])

    def __call__(self, pod, paths):
        if pod["metadata"]["generateName"] not in self._admitted:
            self._namespace.create(pod, "--dry-run=server")
            self._admitted.append(pod["metadata"]["generateName"])
        main = main_of(pod)
        with tempfile.TemporaryDirectory() as folder:
            image = {"PATH": str(Path(sys.executable).parent), "HOME": folder, "TMPDIR": folder}
            image["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
            code, log = self.run(pod, MACHINE | image | self._environment(main), folder)
            files = {path: Path(folder, Path(path).relative_to(main["workingDir"])) for path in paths}
            return Attempt(
                pod, code, log, {path: file.read_text() for path, file in files.items() if code == 0}
            )

    def run(self, pod, environment, folder):
        main = main_of(pod)
        done = subprocess.run(
            main["command"] + main["args"],
            env=environment,
            cwd=folder,
            capture_output=True,
            text=True,
            check=False,
        )
        return done.returncode, done.stderr

    def _environment(self, main):
        environment = {}
        for source in main.get("envFrom", []):
            data = self._secret(source["secretRef"]["name"])
            environment |= {name: base64.b64decode(value).decode() for name, value in data.items()}
        if re.search(r"\$[($]", json.dumps([main["args"], main["env"]])):
            raise ModelError("not modelled: Kubernetes' own $(VARIABLES)")
        return environment | {variable["name"]: self._value(variable) for variable in main["env"]}

    def _value(self, variable):
        if "value" in variable:
            return variable["value"]
        source = variable["valueFrom"]["secretKeyRef"]
        return base64.b64decode(self._secret(source["name"])[source["key"]]).decode()


class Only(Processes):
    """Runs some steps, and takes the pods of the others for done once they are admitted."""

    def __init__(self, namespace, *steps):
        super().__init__(namespace)
        self._steps = steps

    def run(self, pod, environment, folder):
        return super().run(pod, environment, folder) if step_of(pod) in self._steps else (0, "")


def stored_spec(namespace, name):
    """Return a Workflow's spec, merged with that of its WorkflowTemplate."""
    spec = namespace.get("workflow", name)["spec"]
    if spec.keys() - {"arguments"} != {"workflowTemplateRef"}:
        raise ModelError(
            f"not modelled: {sorted(spec)}, where workflowRestrictions want a workflowTemplateRef"
        )
    template = namespace.get("workflowtemplate", spec["workflowTemplateRef"]["name"])["spec"]
    declared, given = parameters(template, "arguments"), parameters(spec, "arguments")
    if unknown := given.keys() - declared.keys():
        raise ModelError(f"unknown parameter {unknown}")
    return template | {"arguments": {"parameters": list((declared | given).values())}}


def pod_of(spec, template):
    """Return the pod that Argo would make, with stand-ins for its executor's two containers."""
    patch, main = yaml.safe_load(spec.get("podSpecPatch", "{}")), template["container"]

    def executor(kind, name, *command):
        container = {
            "name": name,
            "command": command,
            **{key: main[key] for key in ("image", "imagePullPolicy")},
        }
        for changes in patch.pop(kind, []):
            if changes["name"] != name:
                raise ModelError(f"not modelled: a patch of the container {changes['name']}")
            container |= changes
        return container

    pod = {
        "initContainers": [executor("initContainers", "init", "true")],
        "containers": [executor("containers", "wait", "sleep", "1d"), {"name": "main", **main}],
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": patch.pop("terminationGracePeriodSeconds"),
        **{
            key: spec[key]
            for key in spec.keys() & {"serviceAccountName", "securityContext", "imagePullSecrets", "volumes"}
        },
        **{key: template[key] for key in template.keys() & {"nodeSelector", "tolerations"}},
    }
    if patch:
        raise ModelError(f"not modelled: {sorted(patch)} in podSpecPatch")
    labels = spec["podMetadata"]["labels"] | template.get("metadata", {}).get("labels", {})
    metadata = spec["podMetadata"] | {"generateName": f"{template['name']}-", "labels": labels}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}


class Run:
    """Runs a stored Workflow to its end, and stores its status. ``launch`` runs one pod.

    ``attempts`` holds the pods that do work, and ``probes`` those that only show that a pod can start.
    """

    def __init__(self, namespace, name, launch=None):
        self.attempts, self.probes, self._nodes, self._outputs = [], [], {}, {}
        self._launch, self._spec = launch or Processes(namespace), stored_spec(namespace, name)
        model.check(self._spec)
        declared = parameters(self._spec, "arguments")
        if absent := [key for key, one in declared.items() if "value" not in one]:
            raise ModelError(f"the workflow is not given {absent}")
        arguments = {key: one["value"] for key, one in declared.items()}
        self._scope = {f"workflow.parameters.{key}": value for key, value in arguments.items()}
        self.locks = [
            one["name"] for one in substitute(self._spec["synchronization"], self._scope)["mutexes"]
        ]
        self._slots = threading.Semaphore(min(CORES, self._spec["parallelism"]))

        self.phase, *_ = self._call(self._spec["entrypoint"], arguments)
        if "onExit" in self._spec:
            self._scope["workflow.status"] = self.phase
            self.phase = _worst([self.phase, self._call(self._spec["onExit"], {})[0]])
        nodes = {key: {"id": key, "name": key, **node} for key, node in self._nodes.items()}
        outputs = {"parameters": [{"name": key, "value": value} for key, value in self._outputs.items()]}
        status = json.dumps({"status": {"phase": self.phase, "nodes": nodes, "outputs": outputs}})
        namespace.kubectl("patch", "workflow", name, "--type=merge", "--patch-file=/dev/stdin", text=status)

    @property
    def steps(self):
        return [attempt.step for attempt in self.attempts]

    @property
    def failures(self):
        return "\n".join(f"{attempt.step}: {attempt.log}" for attempt in self.attempts if attempt.code)

    def _call(self, name, arguments):
        """Run a template with its retries, and return its phase, its output parameters and its node."""
        template = next(one for one in self._spec["templates"] if one["name"] == name)
        inputs = {
            key: arguments.get(key, one.get("default")) for key, one in parameters(template, "inputs").items()
        }
        scope = self._scope | {f"inputs.parameters.{key}": value for key, value in inputs.items()}

        def once():
            return (
                self._dag(template, scope)
                if "dag" in template
                else self._pod(substitute(template, scope), inputs)
            )

        if not (retry := template.get("retryStrategy")):
            return once()
        children = []
        for _ in range(int(retry["limit"]) + 1):
            phase, outputs, child = once()
            children.append(child)
            if phase not in _BAD or self._is_final(template, self._nodes[child]):
                break
        return phase, outputs, self._node("Retry", phase, children=children)

    def _is_final(self, template, node):
        if node["type"] == "Pod":
            return node["phase"] == "Failed" and int(node["outputs"]["exitCode"]) in model.final_codes(
                template
            )
        (pod,) = (self._nodes[child] for child in node["children"])
        (timeout,) = (one["timeout"] for one in self._spec["templates"] if one["name"] == pod["templateName"])
        return (
            pod["message"] == "timeout" and template["retryStrategy"]["backoff"].get("maxDuration") == timeout
        )

    def _pod(self, template, inputs):
        wanted = parameters(template, "outputs")
        paths = {key: one["valueFrom"]["path"] for key, one in wanted.items()}
        with self._slots:
            attempt = self._launch(pod_of(self._spec, template), paths.values())
        (self.probes if attempt.step == "probe" else self.attempts).append(attempt)
        if attempt.unschedulable and "retryStrategy" in template:
            raise ModelError(f"Argo would wait for {template['name']} until the workflow's deadline")
        outputs = {key: attempt.files[path] for key, path in paths.items() if attempt.phase == "Succeeded"}
        self._outputs |= {
            wanted[key]["globalName"]: outputs[key] for key in outputs if "globalName" in wanted[key]
        }
        node = self._node(
            "Pod",
            attempt.phase,
            templateName=template["name"],
            inputs={"parameters": [{"name": key, "value": value} for key, value in inputs.items()]},
            outputs={"exitCode": str(-1 if attempt.code is None else attempt.code)},
            message=attempt.message,
        )
        return attempt.phase, outputs, node

    def _node(self, kind, phase, **fields):
        self._nodes[key := uuid.uuid4().hex] = {"type": kind, "phase": phase, **fields}
        return key

    def _dag(self, template, scope):
        children = []
        tasks = {task["name"]: task for task in template["dag"]["tasks"]}
        slots, stopped, futures = (
            threading.Semaphore(template.get("parallelism", CORES)),
            threading.Event(),
            {},
        )

        def call(task, variables):
            given = parameters(
                substitute({"arguments": task.get("arguments", {})}, scope | variables), "arguments"
            )
            with slots:
                if stopped.is_set():
                    return "Omitted", {}
                phase, outputs, node = self._call(
                    task["template"], {key: one["value"] for key, one in given.items()}
                )
                children.append(node)
                if phase in _BAD and template["dag"].get("failFast", True):
                    stopped.set()
            return phase, outputs

        def run(task):
            if not _is_met(task.get("depends"), {need: futures[need].result() for need in model.needs(task)}):
                return "Omitted"
            if "when" in task and substitute(task["when"], scope) != "true == true":
                return "Skipped"
            if "withParam" not in task:
                phase, outputs = call(task, {})
                scope.update(
                    {
                        f"tasks.{task['name']}.outputs.parameters.{key}": value
                        for key, value in outputs.items()
                    }
                )
                return phase
            items = json.loads(substitute(task["withParam"], scope))
            with ThreadPoolExecutor(CORES) as pool:
                phases = [phase for phase, _ in pool.map(lambda item: call(task, _item(item)), items)]
            return _worst(phases) if items else "Skipped"

        def outcome(name):
            """A task that did not run passes on the phase of those before it."""
            phase = futures[name].result()
            return (
                _worst(map(outcome, model.needs(tasks[name]))) if phase in ("Skipped", "Omitted") else phase
            )

        with ThreadPoolExecutor(len(tasks)) as pool:
            for name in TopologicalSorter(
                {name: model.needs(task) for name, task in tasks.items()}
            ).static_order():
                futures[name] = pool.submit(run, tasks[name])
        leaves = tasks.keys() - {need for task in tasks.values() for need in model.needs(task)}
        phase = _worst([*map(outcome, leaves), *(["Failed"] if stopped.is_set() else [])])
        wanted = parameters(template, "outputs") if phase == "Succeeded" else {}
        outputs = {key: substitute(one["valueFrom"]["parameter"], scope) for key, one in wanted.items()}
        return phase, outputs, self._node("DAG", phase, children=children)


def _item(item):
    variables = (
        {f"item.{key}": value for key, value in item.items()} if isinstance(item, dict) else {"item": item}
    )
    if not all(isinstance(value, str) for value in variables.values()):
        raise ModelError(f"not modelled: the item {item}, which is not text")
    return variables


def _is_met(depends, phases):
    wanted = {"": ("Succeeded", "Skipped"), "Errored": ("Error",)}
    met = [
        phases[name] in wanted.get(result, (result,)) for name, result in model.OPERAND.findall(depends or "")
    ]
    return any(met) if "||" in (depends or "") else all(met)


def _worst(phases):
    return next((phase for phase in phases if phase in _BAD), "Succeeded")
