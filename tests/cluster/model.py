"""The part of Argo's language that the driver models.

`argo lint` says whether a workflow is valid. `check` refuses any field that is not listed here, so that the
chart cannot come to rely on behaviour that the driver lacks.
"""

import json
import re

VARIABLE = re.compile(r"\{\{(.*?)\}\}")
RETRY = re.compile(r'lastRetry\.status == "Error" \|\| asInt\(lastRetry\.exitCode\) not in (\[[-\d, ]+\])')
WHEN = re.compile(r"(\{\{[\w.-]+\}\}) == true")
OPERAND = re.compile(r"([a-z][a-z-]*)(?:\.(Succeeded|Failed|Errored))?")

# Clocks, clean-up and the lock are the controller's alone: the driver only resolves their variables.
_FIELDS = {
    "spec": "entrypoint onExit arguments templates parallelism serviceAccountName podMetadata "
    "securityContext podSpecPatch imagePullSecrets volumes activeDeadlineSeconds ttlStrategy podGC "
    "synchronization",
    "dag template": "name inputs outputs dag parallelism retryStrategy",
    "dag": "tasks failFast",
    "task": "name template depends when withParam arguments",
    "pod template": "name inputs outputs container metadata nodeSelector tolerations retryStrategy timeout",
    "container": "image imagePullPolicy workingDir command args env envFrom resources volumeMounts "
    "securityContext terminationMessagePolicy",
    "retryStrategy": "limit retryPolicy expression backoff",
    "parameters": "parameters",
    "argument": "name value description",
    "input": "name default",
    "output": "name valueFrom globalName",
    "valueFrom": "path parameter",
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
    """Raise `ModelError` if a workflow's spec has what the driver does not model, or `argo lint` misses."""
    _known(spec, "spec")
    _known_parameters(spec, "arguments", "argument")
    used = set(re.findall(r"workflow\.parameters\.([\w-]+)", json.dumps(spec)))
    if unknown := used - parameters(spec, "arguments").keys():
        raise ModelError(f"unresolved variable {unknown}")
    for template in spec["templates"]:
        _known(template, "dag template" if "dag" in template else "pod template")
        _known_parameters(template, "inputs", "input")
        _known_parameters(template, "outputs", "output")
        for output in parameters(template, "outputs").values():
            _known(output["valueFrom"], "valueFrom")
        if retry := template.get("retryStrategy"):
            _known(retry, "retryStrategy")
            final_codes(template)
        if "dag" in template:
            _check_dag(template["dag"])
            continue
        _known(template["container"], "container")
        mounts = {mount["name"] for mount in template["container"]["volumeMounts"]}
        if unknown := mounts - {volume["name"] for volume in spec["volumes"]}:
            raise ModelError(f"unknown volume {unknown}")


def final_codes(template):
    """Return the exit codes of a failed pod that its template does not retry."""
    retry = template["retryStrategy"]
    found = RETRY.fullmatch(retry.get("expression", ""))
    if retry["retryPolicy"] != "Always" or ("expression" in retry and not found):
        raise ModelError(f"not modelled: {retry}")
    return json.loads(found[1]) if found else []


def _check_dag(dag):
    _known(dag, "dag")
    for task in dag["tasks"]:
        _known(task, "task")
        _known_parameters(task, "arguments", "argument")
        needs(task)
        if "when" in task and not WHEN.fullmatch(task["when"]):
            raise ModelError(f"not modelled: when: {task['when']}")


def _known(document, kind):
    if unknown := document.keys() - set(_FIELDS[kind].split()):
        raise ModelError(f"not modelled: {sorted(unknown)} in a {kind}")


def _known_parameters(holder, key, kind):
    _known(holder.get(key, {}), "parameters")
    for parameter in parameters(holder, key).values():
        _known(parameter, kind)
