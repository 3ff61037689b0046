"""The two ways to reach Argo: through Kubernetes' API, and through an Argo Server."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import urllib3
import yaml

from llrcore.errors import InputError, TemporaryError
from llrcore.io import urls

Document = dict[str, Any]

_GROUP, _VERSION = "argoproj.io", "v1alpha1"
_TIMEOUT_SECONDS = 30
_NO_PERMISSION = re.compile(r"cannot|[Pp]ermission denied")
"""How Kubernetes and an Argo Server say it. A quota or an admission policy gives the same status."""


class Cluster(ABC):
    """One namespace. A refusal is an `InputError` with its remedy, and an outage a `TemporaryError`."""

    namespace: str
    _api_error: type[Any]
    _login: str

    def template(self, name: str) -> Document:
        absent = (
            f"The namespace {self.namespace} has no WorkflowTemplate {name}. Install Argo Workflows and the "
            "chart there (docs/how-to/kubernetes.md), or pass the --namespace and Helm --release "
            "where they are."
        )
        with self._explained("get workflowtemplates", absent):
            return self._get("workflowtemplates", name)

    def workflow(self, name: str) -> Document:
        with self._explained("get workflows", f"The workflow {name} has been deleted."):
            return self._get("workflows", name)

    def create(self, workflow: Document) -> str:
        """Create a Workflow from its ``metadata`` and ``spec``, and return its name."""
        with self._explained("create workflows", "Argo's Workflow CRD is not installed."):
            created = self._create({"apiVersion": f"{_GROUP}/{_VERSION}", "kind": "Workflow", **workflow})
        return str(created["metadata"]["name"])

    @abstractmethod
    def _get(self, plural: str, name: str) -> Document: ...

    @abstractmethod
    def _create(self, workflow: Document) -> Document: ...

    @contextmanager
    def _explained(self, action: str, absent: str) -> Iterator[None]:
        try:
            yield
        except self._api_error as error:
            if error.status == 401:
                raise InputError(f"The cluster does not accept your credentials. {self._login}") from None
            if error.status == 403 and _NO_PERMISSION.search(_message(error)):
                raise InputError(
                    f"You may not {action} in the namespace {self.namespace}. If --namespace and "
                    "--release are right, ask its administrator to add you to the chart's `submitters`."
                ) from None
            if error.status == 404:
                raise InputError(absent) from None
            kind = InputError if 400 <= error.status < 500 and error.status != 429 else TemporaryError
            raise kind(f"Could not {action}: {_message(error)}") from None
        except urllib3.exceptions.HTTPError as error:
            raise TemporaryError(f"Cannot reach the cluster: {error}") from None


class Kubernetes(Cluster):
    """Reached as kubectl would: by a context of the kubeconfig, or else as this pod."""

    _login = "Log in again, and check `kubectl config current-context`."

    def __init__(self, namespace: str | None, context: str | None) -> None:
        from kubernetes import client, config

        settings, own_namespace = client.Configuration(), None
        settings.retries = False
        try:
            config.load_kube_config(context=context, client_configuration=settings)
            merged = config.kube_config.KubeConfigMerger(config.KUBE_CONFIG_DEFAULT_LOCATION).config
            chosen = config.kube_config.KubeConfigLoader(merged, active_context=context).current_context
            own_namespace = chosen["context"].get("namespace")
        except yaml.YAMLError:
            raise InputError("Your kubeconfig is not valid YAML.") from None
        except config.ConfigException as error:
            if context or "KUBERNETES_SERVICE_HOST" not in os.environ:
                raise InputError(
                    f"No cluster is configured: {error} Set KUBECONFIG, or pass --context or --argo-server."
                ) from None
            config.load_incluster_config(client_configuration=settings)
        self.namespace = namespace or own_namespace or "default"
        self._api, self._api_error = client.CustomObjectsApi(client.ApiClient(settings)), client.ApiException

    def _get(self, plural: str, name: str) -> Any:
        return self._api.get_namespaced_custom_object(
            _GROUP, _VERSION, self.namespace, plural, name, _request_timeout=_TIMEOUT_SECONDS
        )

    def _create(self, workflow: Document) -> Any:
        return self._api.create_namespaced_custom_object(
            *(_GROUP, _VERSION, self.namespace, "workflows", workflow),
            field_validation="Strict",
            _request_timeout=_TIMEOUT_SECONDS,
        )


class ArgoServer(Cluster):
    """Reached by its URL, with the token in ``ARGO_TOKEN``."""

    _login = "Set ARGO_TOKEN to what `argo auth token` prints."

    def __init__(self, namespace: str | None, url: str) -> None:
        import argo_workflows
        from argo_workflows.api.workflow_service_api import WorkflowServiceApi
        from argo_workflows.api.workflow_template_service_api import WorkflowTemplateServiceApi

        if not url.startswith(("http://", "https://")):
            raise InputError("--argo-server needs a URL such as https://argo.example.org.")
        settings = argo_workflows.Configuration(host=urls.resolve(url))
        settings.retries = False
        if token := "".join(os.environ.get("ARGO_TOKEN", "").strip().removeprefix("Bearer").split()):
            settings.api_key["BearerToken"] = f"Bearer {token}"
        api = argo_workflows.ApiClient(settings)
        self._workflows, self._templates = WorkflowServiceApi(api), WorkflowTemplateServiceApi(api)
        self.namespace, self._api_error = namespace or "default", argo_workflows.ApiException

    def _get(self, plural: str, name: str) -> Any:
        get = self._workflows.get_workflow if plural == "workflows" else self._templates.get_workflow_template
        return self._call(get, name)

    def _create(self, workflow: Document) -> Any:
        from argo_workflows.model.io_argoproj_workflow_v1alpha1_workflow_create_request import (
            IoArgoprojWorkflowV1alpha1WorkflowCreateRequest as Request,
        )

        return self._call(self._workflows.create_workflow, Request(workflow=workflow, _check_type=False))

    def _call(self, method: Any, argument: object) -> Any:
        # The client's models are older than the servers, so documents bypass them in both directions.
        response = method(self.namespace, argument, _preload_content=False, _request_timeout=_TIMEOUT_SECONDS)
        try:
            return json.loads(response.data)
        except ValueError:
            raise InputError("--argo-server answers with a page, not Argo's API. Check its URL.") from None


def _message(error: Any) -> str:
    with suppress(ValueError, TypeError, KeyError):
        return str(json.loads(error.body)["message"])
    return f"{error.status} {error.reason}"
