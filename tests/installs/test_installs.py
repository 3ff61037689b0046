"""Both ways to install HEAD, each outside the checkout and with the newest dependencies."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

from support import REPOSITORY, llr

STORED = REPOSITORY / "tests/fixtures"


def run(*command, folder):
    subprocess.run(command, cwd=folder, check=True)


@pytest.fixture(scope="module")
def installed(request, tmp_path_factory):
    """The `llr` of an empty environment, after one `pip install` of a wheel or through git."""
    folder, package = tmp_path_factory.mktemp(request.param), f"git+{REPOSITORY.as_uri()}"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        run(sys.executable, "-m", "venv", "clean", folder=folder)
        if request.param == "wheel":
            run("git", "clone", "--quiet", REPOSITORY, "source", folder=folder)
            run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "./source", folder=folder)
            (package,) = folder.glob("*.whl")
        run(folder / "clean/bin/pip", "install", "--quiet", package, folder=folder)
        yield folder / "clean/bin/llr"


@pytest.mark.parametrize("installed", ["wheel"], indirect=True)
def test_a_wheel_and_a_packed_reference_give_a_verdict_with_one_more_command(
    installed, tmp_path, monkeypatch
):
    llr("pack", STORED / "version-2/reference", tmp_path / "toy.zip")
    shutil.copytree(STORED / "version-1/smooth", tmp_path / "smooth")
    entry = "{images: smooth/*.fits.gz, pixel_scale_arcsec: 0.198, zero_point_mag: 22.5}"
    (tmp_path / "study.yaml").write_text(f"simulations:\n  smooth: {entry}\n")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)

    run(installed, "evaluate", "study.yaml", "--reference", "toy.zip", "--out", "out", folder=tmp_path)

    ranking, expected = (
        pd.read_csv(one / "ranking.csv") for one in (tmp_path / "out/tables", STORED / "version-2")
    )
    assert ranking["verdict"].item() == "too_smooth"
    assert ranking["delta_llr_raw"].item() == pytest.approx(expected["delta_llr_raw"].item(), abs=0.05)
    assert "smooth" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("installed", ["wheel", "git"], indirect=True)
def test_an_installed_package_runs_the_demo(installed, tmp_path):
    sizes = ("--observed", "600", "--simulated", "100", "--steps", "150")
    run(installed, "demo", "--out", "out", *sizes, folder=tmp_path)

    rows = pd.read_csv(tmp_path / "out/tables/delta_llr.csv").query("subset == 'all' and not matched")
    deltas = rows.set_index("dataset")["delta_llr"]
    assert deltas[["twins", "structure-25", "structure-100", "structure-160"]].is_monotonic_increasing
    assert "structure-160" in (tmp_path / "out/report.html").read_text()
