"""Both ways to install HEAD, each outside the checkout and with the newest dependencies."""

import subprocess
import sys

import pandas as pd
import pytest

from support import REPOSITORY


def run(*command, folder):
    subprocess.run(command, cwd=folder, check=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_the_demo(source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "clean", folder=tmp_path)
    pip, package = tmp_path / "clean/bin/pip", f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", REPOSITORY, "source", folder=tmp_path)
        run(pip, "wheel", "--quiet", "--no-deps", "./source", folder=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    run(pip, "install", "--quiet", package, folder=tmp_path)
    sizes = ("--observed", "600", "--simulated", "100", "--steps", "150")
    run(tmp_path / "clean/bin/llr", "demo", "--out", "out", *sizes, folder=tmp_path)

    rows = pd.read_csv(tmp_path / "out/tables/delta_llr.csv").query("subset == 'all' and not matched")
    deltas = rows.set_index("dataset")["delta_llr"]
    assert deltas[["twins", "structure-25", "structure-100", "structure-160"]].is_monotonic_increasing
    assert "structure-160" in (tmp_path / "out/report.html").read_text()
