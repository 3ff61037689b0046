"""The part of Argo's language that the chart uses, checked without running anything.

No schema catches what `check` does. A field that is not listed here is an error, so that the chart cannot
come to rely on behaviour that the driver lacks.
"""

import re
from graphlib import CycleError, TopologicalSorter

VARIABLE = re.compile(r"\{\{(.*?)\}\}")
RETRY = re.compile(r'lastRetry\.status == "Error" \|\| asInt\(lastRetry\.exitCode\) in (\[[-\d, ]+\])')
WHEN = re.compile(r"(\{\{[\w.-]+\}\}) == true")
OPERAND = re.compile(r"([a-z][a-z-]*)(?:\.(Succeeded|Failed|Errored))?")

# Clocks, clean-up and the lock are the controller's alone: the driver only resolves their variables.
_FIELDS = {
    "spec": "entrypoint onExit arguments templates parallelism serviceAccountName podMetadata "
    "securityContext podSpecPatch imagePullSecrets volumes activeDeadlineSeconds ttlStrategy podGC "
    "synchronization",
    "dag template": "name inputs dag parallelism",
    "dag": "tasks failFast",
    "task": "name template depends when withParam arguments",
    "pod template": "name inputs outputs container metadata nodeSelector tolerations retryStrategy timeout",
    "container": "image imagePullPolicy workingDir command args env envFrom resources volumeMounts "
    "securityContext terminationMessagePolicy",
    "retryStrategy": "limit retryPolicy expression backoff",
    "parameters": "parameters",
    "argument": "name value description",
    "input": "name default",
    "output": "name valueFrom",
    "valueFrom": "path",
}


class ModelError(Exception):
    """The workflow is wrong, or uses a feature that the driver does not model."""


def parameters(holder, key):
    return {one["name"]: one for one in holder.get(key, {}).get("parameters", [])}


def needs(task):
    """Return the names of the tasks in a ``depends`` that is all ``&&`` or all ``||``."""
    depends = task.get("depends")
    operands = re.split(r" && " if "&&" in depends else r" \|\| ", depends) if depends else []
    if not all(map(OPERAND.fullmatch, operands)):
        raise ModelError(f"not modelled: depends: {depends}")
    return {operand.partition(".")[0] for operand in operands}


def substitute(value, scope):
    """Replace the variables in every string of a document."""
    if isinstance(value, dict):
        return {key: substitute(item, scope) for key, item in value.items()}
    if isinstance(value, list):
        return [substitute(item, scope) for item in value]
    try:
        return VARIABLE.sub(lambda found: scope[found[1]], value) if isinstance(value, str) else value
    except KeyError as error:
        raise ModelError(f"unresolved variable {error}") from None


def check(spec):
    """Raise `ModelError` unless every template of a workflow's spec could run."""
    _known(spec, "spec")
    _known_parameters(spec, "arguments", "argument")
    templates = {template["name"]: template for template in spec["templates"]}
    arguments = parameters(spec, "arguments")
    scope = {f"workflow.parameters.{name}": "" for name in arguments}
    substitute({key: value for key, value in spec.items() if key != "templates"}, scope)
    _check_call(templates, spec["entrypoint"], arguments, spare=True)
    if "onExit" in spec:
        _check_call(templates, spec["onExit"], {})
    for name, template in templates.items():
        _known_parameters(template, "inputs", "input")
        own = scope | {f"inputs.parameters.{key}": "" for key in parameters(template, "inputs")}
        own |= {"workflow.status": ""} if name == spec.get("onExit") else {}
        if "dag" in template:
            _check_dag(templates, template, own)
        else:
            _check_pod(template, own, {volume["name"] for volume in spec.get("volumes", [])})
    ordered(
        {
            name: {task["template"] for task in one["dag"]["tasks"]}
            for name, one in templates.items()
            if "dag" in one
        }
    )


def _check_dag(templates, template, scope):
    _known(template, "dag template")
    _known(template["dag"], "dag")
    tasks = {task["name"]: task for task in template["dag"]["tasks"]}
    visible = {}
    for name in ordered({name: needs(task) for name, task in tasks.items()}):
        if name not in tasks:
            raise ModelError(f"unknown task {name}")
        task = tasks[name]
        _known(task, "task")
        _known_parameters(task, "arguments", "argument")
        _check_call(templates, task["template"], parameters(task, "arguments"))
        before = scope | {key: "" for need in needs(task) for key in visible[need]}
        if "when" in task and not WHEN.fullmatch(task["when"]):
            raise ModelError(f"not modelled: when: {task['when']}")
        substitute([task.get("withParam"), task.get("when")], before)
        # What an item holds is known only when it runs.
        items = [key for key in VARIABLE.findall(str(task)) if re.fullmatch(r"item(\.\w+)?", key)]
        substitute(task.get("arguments"), before | dict.fromkeys(items if "withParam" in task else [], ""))
        outputs = () if "withParam" in task else parameters(templates[task["template"]], "outputs")
        visible[name] = [*before, *(f"tasks.{name}.outputs.parameters.{key}" for key in outputs)]


def _check_pod(template, scope, volumes):
    _known(template, "pod template")
    _known(template["container"], "container")
    _known_parameters(template, "outputs", "output")
    for output in parameters(template, "outputs").values():
        _known(output["valueFrom"], "valueFrom")
    _known(retry := template["retryStrategy"], "retryStrategy")
    if retry["retryPolicy"] != "Always" or not RETRY.fullmatch(retry["expression"]):
        raise ModelError(f"not modelled: {retry}")
    if unknown := {mount["name"] for mount in template["container"]["volumeMounts"]} - volumes:
        raise ModelError(f"unknown volume {unknown}")
    substitute(template, scope)


def _check_call(templates, name, arguments, *, spare=False):
    if name not in templates:
        raise ModelError(f"unknown template {name}")
    inputs = parameters(templates[name], "inputs")
    if absent := [key for key, one in inputs.items() if key not in arguments and "default" not in one]:
        raise ModelError(f"{name} is not given {absent}")
    if not spare and (unknown := arguments.keys() - inputs.keys()):
        raise ModelError(f"unknown input {unknown} of {name}")


def ordered(graph):
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise ModelError(f"cycle {error.args[1]}") from None


def _known(document, kind):
    if unknown := document.keys() - set(_FIELDS[kind].split()):
        raise ModelError(f"not modelled: {sorted(unknown)} in a {kind}")


def _known_parameters(holder, key, kind):
    _known(holder.get(key, {}), "parameters")
    for parameter in parameters(holder, key).values():
        _known(parameter, kind)
