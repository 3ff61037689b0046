"""What a user does: upload files, run make, and let a schedule fire."""

import io
import os
import signal
import subprocess
import sys
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import fsspec
import pandas as pd
import pytest
import yaml

from llrcore.io import urls
from llrjobs.runners.argo.clients import Kubernetes
from support import REPOSITORY


def upload(folder, url):
    fsspec.filesystem("s3", use_listings_cache=False).put(f"{folder}/", f"{url}/", recursive=True)
    return url


def table(url):
    return pd.read_parquet(io.BytesIO(urls.read(f"{url}.parquet")))


def as_user(namespace, user="astronomer"):
    return os.environ | {"KUBECONFIG": str(namespace.plane.kubeconfig(user))}


def client(namespace):
    """Return what `llr submit` connects with, as the cluster's administrator."""
    with pytest.MonkeyPatch.context() as patch:
        for module in ("kubernetes.config", "kubernetes.config.kube_config"):  # they read KUBECONFIG once
            patch.setattr(f"{module}.KUBE_CONFIG_DEFAULT_LOCATION", str(namespace.plane.kubeconfig("admin")))
        return Kubernetes(namespace.name, None)


class Started(AbstractContextManager):
    """`llr`, started ``inside`` a private network with some more variables."""

    def __init__(self, inside, *arguments, **variables):
        command = [*inside, Path(sys.executable).with_name("llr"), *map(str, arguments)]
        self.process = subprocess.Popen(
            command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def line(self):
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        return line.strip()

    def ended(self, code=0):
        """Return what else it prints and says. It must exit with ``code`` and show no traceback."""
        printed, said = self.process.communicate(timeout=1200)
        assert self.process.returncode == code, said
        assert "Traceback" not in said, said
        return printed, said

    def __exit__(self, *_):
        with self.process:
            self.process.kill()


@contextmanager
def make(target, namespace, environment=None, **variables):
    """Start a Make target as a member of the chart's `submitters`, who has no other permission."""
    settings = (f"{name}={value}" for name, value in {"NAMESPACE": namespace.name, **variables}.items())
    with subprocess.Popen(
        ["make", "--silent", "--old-file=.venv/installed", target, *settings],
        cwd=REPOSITORY,
        env=as_user(namespace) | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as command:
        try:
            yield command
        finally:
            if command.poll() is None:
                os.killpg(command.pid, signal.SIGKILL)


def submit(namespace, target="submit", **variables):
    """Return the name of the workflow that `make submit` starts."""
    with make(target, namespace, **variables) as command:
        name, log = command.communicate()
    assert command.returncode == 0, log
    return name.strip()


def fire(namespace):
    """Create the CronWorkflow's next Workflow, and return its name."""
    spec = namespace.get("cronworkflow", "galaxy-llr-discover")["spec"]["workflowSpec"]
    workflow = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Workflow",
        "metadata": {"generateName": "cron-"},
    }
    return namespace.create(workflow | {"spec": spec})["metadata"]["name"]


def publish_release(url, toy, simulation, *, count=12, ready=True, **study):
    """Upload the first images of a toy simulation as a release whose simulation is named `mine`."""
    entry = yaml.safe_load(toy.read_text())["simulations"][simulation] | {"images": "images/*.fits"}
    del entry["catalog"]
    urls.write(f"{url}/study.yaml", yaml.safe_dump({"simulations": {"mine": entry}, **study}).encode())
    for name in (f"galaxy-{number}.fits" for number in range(count)):
        urls.write(f"{url}/images/{name}", (toy.parent / simulation / name).read_bytes())
    if ready:
        urls.write(f"{url}/READY", b"")
