"""``llr report`` on finished runs, whole and pruned."""

import shutil

import pandas as pd
import pytest
from typer.testing import CliRunner

from llrcore.errors import InputError
from llrcore.io.manifest import Folder
from llrjobs.cli import app
from llrjobs.pipeline.plan import REPORT_MANIFEST
from report.universe import controls_of, galaxies


def llr(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def assert_whole(out):
    for folder in (Folder(str(out), REPORT_MANIFEST), Folder(f"{out}/tables")):
        folder.check_contents()


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """The output of ``llr compare``, whose tables have since been deleted."""
    folder, observed = tmp_path_factory.mktemp("compared"), galaxies("observed", 80)
    scores = pd.concat([observed, galaxies("b=1", 80), galaxies("a", 80, shift=-50)])
    scores[["dataset", "id", "llr", "mag", "re_arcsec", "sersic_n"]].to_csv(folder / "s.csv", index=False)
    controls_of(observed).to_csv(folder / "c.csv", index=False)
    llr("compare", folder / "s.csv", "--control-scores", folder / "c.csv", "--out", folder / "out")
    for name in ("s.csv", "c.csv"):
        (folder / name).unlink()
    return folder / "out"


def test_a_comparison_is_drawn_again_as_it_was_and_then_as_asked(compared):
    llr("report", compared)
    assert (compared / "redrawn/report.html").read_bytes() == (compared / "report.html").read_bytes()
    llr(
        "report",
        compared,
        "--dataset",
        "b=1",
        "--label",
        r"b\=1=ε = 1",
        "--color",
        "a=teal",
        "--width",
        "240pt",
    )
    assert "ε = 1" in (compared / "redrawn/paper/methods.txt").read_text()
    assert set(pd.read_csv(compared / "redrawn/figures/ranking.csv")["dataset"]) == {"b=1"}
    assert_whole(compared)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--width", "84"], "with its unit"),
        (["--width", "1in"], "3 to 20 inches"),
        (["--label", "a"], "then =, then its value"),
        (["--dataset", "c"], "no dataset named 'c'"),
    ],
)
def test_a_wrong_option_is_refused(compared, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        llr("report", compared, "--out", tmp_path, *options)
    assert not (tmp_path / "report.html").exists()


def test_it_replaces_neither_a_runs_report_nor_a_users_file_and_needs_a_run(compared, tmp_path):
    with pytest.raises(InputError, match="a run's own report"):
        llr("report", compared, "--out", compared)
    with pytest.raises(InputError, match="no finished run"):
        llr("report", tmp_path)
    assert not list(tmp_path.iterdir())
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(InputError, match="no record of writing"):
        llr("report", compared, "--out", tmp_path)
    assert_whole(compared)


def test_a_moved_run_is_drawn_again_and_without_its_maps_says_what_is_left_out(tiny_run, tmp_path):
    out = shutil.copytree(tiny_run, tmp_path / "moved")
    assert "no longer stored" not in llr("report", out)
    assert (out / "redrawn/report.html").read_bytes() == (out / "report.html").read_bytes()

    shutil.rmtree(out / "work")
    assert "structure-100, structure-25 are no longer stored" in llr("report", out)
    assert 'id="lost-images"' in (out / "redrawn/report.html").read_text()
    assert not (out / "redrawn/figures/overview.png").exists()
    assert set(pd.read_csv(out / "redrawn/figures/figA3_by_likelihood.csv")["dataset"]) == {
        "observed",
        "twins",
    }

    shutil.rmtree(out / "reference")
    assert "observed" in llr("report", out)
    for name in ("paper/ranking.tex", "figures/fig02_llr_distributions.png"):
        assert (out / "redrawn" / name).read_bytes() == (out / name).read_bytes()
    assert_whole(out)
