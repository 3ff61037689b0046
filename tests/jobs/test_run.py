"""The whole pipeline through the command line, on a small toy universe."""

import io
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.io import fits

from builders import write_fits
from llrcore.store import urls
from support import llr


def table(out, name):
    return pd.read_parquet(io.BytesIO(urls.read(f"{out}/tables/{name}.parquet")))


def variant(study, folder, **changes):
    """Write a changed study elsewhere, and return the arguments that run it on the same files."""
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(yaml.safe_load(study.read_text()) | changes))
    return path, "--data-root", study.parent


def assert_same_scores(ours, theirs):
    pd.testing.assert_frame_equal(
        ours.reset_index(drop=True), theirs.reset_index(drop=True), rtol=1e-6, atol=1e-3
    )


def test_a_run_writes_its_tables_figures_and_reference(tiny_run, tiny_study):
    scores = table(tiny_run, "scores")
    observed, twins = (scores[scores["dataset"] == name].set_index("id") for name in ("observed", "twins"))
    assert scores["dataset"].value_counts().to_dict() == {
        "observed": len(twins),
        "twins": len(observed),
        "structure-100": 12,
        "structure-25": 12,
    }
    np.testing.assert_allclose(scores["llr"], scores["logp_observed"] - scores["logp_sersic"], atol=1e-6)
    assert (observed["llr"] > twins["llr"]).mean() > 0.7
    assert observed["log_mstar_msun"].equals(twins["log_mstar_msun"])
    assert (scores["mag"] - scores["true_mag"]).abs().median() < 0.1

    row = (
        table(tiny_run, "delta_llr")
        .query("dataset == 'structure-25' and subset == 'all' and not matched")
        .iloc[0]
    )
    means = scores.groupby("dataset")["llr"].mean()
    assert row["delta_llr"] == pytest.approx(means["structure-25"] - means["observed"])
    assert row["delta_llr_err"] > 0
    assert not set(table(tiny_run, "control_scores").query("dataset == 'training'")["id"]) & set(
        observed.index
    )
    for name in (
        "tables/ranking.csv",
        "tables/rejects.csv",
        "figures/fig02_llr_distributions.pdf",
        "report.html",
    ):
        assert (tiny_run / name).stat().st_size > 0


def test_a_second_run_does_nothing(tiny_run, tiny_study):
    before = (tiny_run / "report.html").stat().st_mtime_ns
    assert " ran " not in llr("run", tiny_study, "--out", tiny_run).stderr
    assert (tiny_run / "report.html").stat().st_mtime_ns == before


def test_other_shards_one_worker_a_bucket_and_a_kill_change_no_score(tiny_run, tiny_study, tmp_path, bucket):
    arguments = [
        "run",
        *variant(tiny_study, tmp_path, shard_size=40),
        "--out",
        f"{bucket}/out",
        "--workers",
        "1",
    ]
    with subprocess.Popen(
        [Path(sys.executable).with_name("llr"), *arguments], stderr=subprocess.DEVNULL
    ) as first:
        while first.poll() is None and not urls.find(f"{bucket}/out/work/prepare-observed/*/manifest.json"):
            time.sleep(0.2)
        first.kill()
    assert first.returncode == -signal.SIGKILL
    log = llr(*arguments).stderr
    assert "sky                  already done" in log
    assert "ran 4 of 4" not in log.partition("calibrate")[0]
    assert_same_scores(table(f"{bucket}/out", "scores"), table(tiny_run, "scores"))


def test_a_moved_reference_scores_the_same_and_bad_files_are_listed(tiny_run, tiny_study, tmp_path):
    name, hostile = "structure-25", "=a/../<b>$x_1$ {{c}}"
    shutil.copytree(tiny_run / "reference", tmp_path / "reference")
    shutil.copytree(tiny_study.parent / name, tmp_path / name)
    (tmp_path / name / "cut.fits").write_bytes((tmp_path / name / "galaxy-0.fits").read_bytes()[:9000])
    write_fits(tmp_path / name / "blank.fits", np.full((9, 9), np.nan))
    entry = yaml.safe_load(tiny_study.read_text())["simulations"][name]
    study = tmp_path / "study.yaml"
    arguments = (
        "evaluate",
        study,
        "--reference",
        tmp_path / "reference",
        "--out",
        tmp_path / "out",
        "--workers",
        1,
    )

    study.write_text(yaml.safe_dump({"simulations": {hostile: entry}, "max_reject_fraction": 0.1}))
    assert "lost 2 of its 14 galaxies" in llr(*arguments, code=2).stderr
    assert len(table(tmp_path / "out", "rejects")) == 2

    study.write_text(yaml.safe_dump({"simulations": {hostile: entry}}))
    assert hostile in llr(*arguments).stdout
    ours = (
        table(tmp_path / "out", "scores").replace({"dataset": {hostile: name}}).sort_values(["dataset", "id"])
    )
    assert_same_scores(ours, table(tiny_run, "scores").query("dataset != 'structure-100'"))
    assert table(tmp_path / "out", "controls").equals(table(tiny_run, "controls"))
    assert [Path(source).name for source in table(tmp_path / "out", "rejects")["source"]] == [
        "blank.fits",
        "cut.fits",
    ]
    assert not (tmp_path / "out/work/train").exists()


@pytest.mark.parametrize(
    ("change", "message"), [({"recipe": "paper"}, "recipe"), ({"survey": {"band": "g"}}, "band")]
)
def test_a_reference_of_another_recipe_or_band_is_refused(tiny_run, tiny_study, tmp_path, change, message):
    arguments = (
        *variant(tiny_study, tmp_path, **change),
        "--reference",
        tiny_run / "reference",
        "--out",
        tmp_path,
    )
    assert f"The study's {message} is" in llr("evaluate", *arguments, code=2).stderr


def test_the_papers_recipe_runs_with_two_pairs_a_second_opinion_and_a_repeated_galaxy(tiny_study, tmp_path):
    study = yaml.safe_load(tiny_study.read_text())
    original = tiny_study.parent / "survey/night-0/cutouts/0.fits"
    copy = write_fits(tmp_path / "copy.fits", fits.getdata(original)[2:, 1:] + 32768.0)
    entries = [*study["observed"][:3], study["observed"][0] | {"images": copy, "catalog": None}]
    changes = {
        "recipe": "paper",
        "observed": entries,
        "simulations": {},
        "training": {"steps": 5, "pairs": 2},
    }
    changes["analysis"] = {"second_opinion": True}
    llr("run", *variant(tiny_study, tmp_path, **changes), "--out", tmp_path / "out")
    assert table(tmp_path / "out", "rejects").to_numpy().tolist() == [
        ["observed", copy, f"it repeats the galaxy in {original}"]
    ]
    scores = table(tmp_path / "out", "scores")
    assert set(scores["dataset"]) == {"observed", "twins"}
    assert (scores.groupby(["dataset", "id"])["llr"].nunique() == 2).all()
    assert 0.35 < scores["gini"].median() < 0.65


def test_compare_repeats_a_runs_statistics_from_its_csv(tiny_run, tmp_path):
    (tmp_path / "study.yaml").write_text("seed: 1\n")
    arguments = (
        "compare",
        tiny_run / "tables/scores.csv",
        "--control-scores",
        tiny_run / "tables/control_scores.csv",
    )
    llr(*arguments, "--study", tmp_path / "study.yaml", "--out", tmp_path)
    for name in ("delta_llr", "ranking", "controls"):
        pd.testing.assert_frame_equal(table(tmp_path, name), table(tiny_run, name))
    assert (tmp_path / "report.html").exists()
    assert "another --out" in llr(*arguments, "--out", tiny_run, code=2).stderr


def test_help_loads_nothing_heavy():
    code = "import sys, llrjobs.cli; print(*{'numpy', 'pandas', 'tensorflow', 'astropy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
