"""Write the chart's copy of the pipeline graph, and then the plain manifests. Run by `make manifests`."""

import subprocess
from pathlib import Path

import yaml

from llrjobs.pipeline.graph import STEPS

HERE = Path(__file__).resolve().parent
CHART = HERE.parent / "charts" / "galaxy-llr"
GRAPH = CHART / "files" / "graph.yaml"
MANIFESTS = ("rbac.yaml", "workflows.yaml", "schedule.yaml")


def graph() -> str:
    steps = [{"name": name, "needs": list(s.needs), "networks": s.networks} for name, s in STEPS.items()]
    return "# Written by `make manifests` from llrjobs/pipeline/graph.py.\n" + yaml.safe_dump(
        steps, sort_keys=False, default_flow_style=None
    )


def manifest(name: str, helm: str = "helm") -> str:
    command = [helm, "template", "galaxy-llr", str(CHART), f"--values={HERE}/values.yaml"]
    rendered = subprocess.check_output([*command, f"--show-only=templates/{name}"], text=True)
    return "# Written by `make manifests` from the chart and k8s/values.yaml.\n" + rendered.strip() + "\n"


if __name__ == "__main__":
    GRAPH.write_text(graph())
    for name in MANIFESTS:
        (HERE / name).write_text(manifest(name))
