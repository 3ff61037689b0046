"""What a user does: upload files, run make, and let a schedule fire."""

import io
import os
import signal
import subprocess
from contextlib import contextmanager

import fsspec
import pandas as pd
import yaml

from llrcore.io import urls
from support import REPOSITORY


def upload(folder, url):
    fsspec.filesystem("s3", use_listings_cache=False).put(f"{folder}/", f"{url}/", recursive=True)
    return url


def table(url):
    return pd.read_parquet(io.BytesIO(urls.read(f"{url}.parquet")))


def as_user(namespace, user="astronomer"):
    return os.environ | {"KUBECONFIG": str(namespace.plane.kubeconfig(user))}


@contextmanager
def make(target, namespace, **variables):
    """Start a Make target as a member of the chart's `submitters`, who has no other permission."""
    settings = (f"{name}={value}" for name, value in {"NAMESPACE": namespace.name, **variables}.items())
    with subprocess.Popen(
        ["make", "--silent", "--old-file=.venv/installed", target, *settings],
        cwd=REPOSITORY,
        env=as_user(namespace),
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
