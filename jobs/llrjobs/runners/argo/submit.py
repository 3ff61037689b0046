"""Checking a study, storing it beside its results and creating its Workflow."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from llrcore.errors import InputError
from llrcore.io import urls
from llrcore.io.manifest import digest
from llrcore.reference import SavedReference
from llrjobs.fetch.run import wanted
from llrjobs.pipeline.planner import select
from llrjobs.runners.argo.clients import Cluster
from llrjobs.study.fetch import KEY_VARIABLE
from llrjobs.study.settings import Study, load_study, locations

_SUBSTITUTED = re.compile(r"\{\{|\}\}|\$[($]|[\x00-\x1f]")
"""What Argo or Kubernetes would replace in a pod's arguments."""


class Submitter:
    """Submits to one template of a Helm release. Creating it checks the template and the locations."""

    def __init__(self, cluster: Cluster, release: str, *, out: str, reference: str | None = None) -> None:
        self._cluster, self.out = cluster, urls.resolve(out)
        self._name = f"{release}-{'evaluate' if reference else 'study'}"
        templates = cluster.template(self._name)["spec"]["templates"]
        self._containers = {one["name"]: one["container"] for one in templates if "container" in one}
        self._check_option("--out", self.out)
        self._reference = SavedReference.at(reference) if reference else None
        if self._reference and not self._reference.is_packed:
            self._check_option("--reference", self._reference.url)

    def submit(
        self,
        study: str,
        *,
        data_root: str | None = None,
        replace_reference: bool = False,
        fetch: bool = False,
        check: bool = True,
        say: Callable[[str], None],
    ) -> str:
        """Return the name of the new Workflow.

        Whatever would stop its `select` step stops this instead, unless it has yet to ``fetch`` the files.
        """
        study = urls.resolve(study)
        loaded = load_study(study, data_root=data_root)
        for key, location in _locations(loaded, bool(self._reference)):
            remedy = "Copy the files to the bucket, and pass their folder as --data-root or give their URLs."
            self._check_shared(f"`{key}`", location, remedy)
        root = urls.resolve(data_root) if data_root else urls.parent(study)
        root = root if self._is_shared(root) else ""
        _check_literal("The study's folder", root)

        # Pods are given the copy of a packed reference, so its address reaches no Workflow.
        size, reference = loaded.size, self._reference.url_for(self.out) if self._reference else None
        if fetch:
            self._check_fetch(loaded)
        else:
            flags = {"replace_reference": replace_reference, "check": check}
            plan = select(study, self.out, reference, data_root=data_root, **flags)
            size = plan.method.size
            for finding in plan.findings:
                say(str(finding))
        if size == "full" and not self._has_variable("full-task", "LLR_GPUS"):
            say("The networks are of size full, and the chart's gpu.count is 0: they will run on CPUs.")

        # A copy named by its content, so that no later edit reaches a workflow that has been queued.
        text = urls.read(study)
        copy = f"{self.out}/work/studies/{digest(text.hex())}.yaml"
        urls.write(copy, text)
        parameters = {
            "study": copy,
            "out": self.out,
            "data-root": root,
            "fetch": str(fetch).lower(),
            "check": str(check).lower(),
        }
        if reference:
            parameters["reference"] = reference
        else:
            parameters["replace-reference"] = str(replace_reference).lower()
        arguments = {"parameters": [{"name": name, "value": value} for name, value in parameters.items()]}
        spec = {"workflowTemplateRef": {"name": self._name}, "arguments": arguments}
        return self._cluster.create({"metadata": {"generateName": f"{self._name}-"}, "spec": spec})

    def _check_fetch(self, study: Study) -> None:
        """Refuse, before hours of downloading, what can be seen to be wrong without the files."""
        settings = wanted(study, only_simulations=bool(self._reference))
        for one in filter(None, (settings.catalogs, settings.sdss, *settings.simulations.values())):
            self._check_shared("`into`", one.into, "Give a URL, or pass a bucket's folder as --data-root.")
        if settings.simulations and not self._has_variable("fetch", KEY_VARIABLE):
            raise InputError(
                f"The chart has no key for the simulations' archive. Put {KEY_VARIABLE} in a Secret, and "
                "name that in the chart's fetch.existingSecret."
            )

    def _check_option(self, option: str, location: str) -> None:
        self._check_shared(option, location, "Give a URL such as s3://bucket/prefix.")
        _check_literal(option, location)

    def _has_variable(self, template: str, name: str) -> bool:
        return any(variable["name"] == name for variable in self._containers[template]["env"])

    def _is_shared(self, location: str) -> bool:
        """Say whether pods see a location: a URL, or a path in a volume that the chart mounts for them."""
        volumes = self._containers["task"]["volumeMounts"]
        mounts = [one["mountPath"] for one in volumes if one["name"] != "scratch"]
        return "://" in location or any(map(PurePosixPath(location).is_relative_to, mounts))

    def _check_shared(self, what: str, location: str, remedy: str) -> None:
        if not self._is_shared(location):
            raise InputError(f"{what} is {location}, on this machine, where pods cannot reach it. {remedy}")


def _check_literal(what: str, location: str) -> None:
    if found := _SUBSTITUTED.search(location):
        raise InputError(f"{what} holds {found[0]!r}, which a workflow would not keep. Choose another name.")


def _locations(study: Study, only_simulations: bool) -> Iterator[tuple[str, str]]:
    for entry in (*study.simulations.values(), *(() if only_simulations else study.observed + study.sky)):
        yield from locations(entry)
