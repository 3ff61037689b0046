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
from astropy import units as u
from astropy.io import fits

import archive_images as archive
from builders import blob, write_fits
from llrcore.errors import InputError
from llrcore.io import urls
from llrjobs.api import Reference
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


def assert_same_llrs(ours, theirs, ids):
    assert sorted(ours["id"]) == sorted(ids) != []
    ours, theirs = (one.set_index("id").loc[list(ids), ["llr", "mag"]] for one in (ours, theirs))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def first_night(study, run):
    """The first observed entry, with its held-out cutouts by ID."""
    entry = yaml.safe_load(study.read_text())["observed"][0]
    held_out = set(table(run, "scores").query("dataset == 'observed'")["id"])
    paths = [path for path in study.parent.glob(entry["images"]) if path.stem in held_out]
    images = {path.stem: fits.getdata(path).astype("float64") for path in paths}
    return entry | {"images": images, "psf": study.parent / entry["psf"]}


@pytest.fixture(scope="module")
def reference(tiny_run):
    return Reference(tiny_run / "reference")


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

    # Held-out cutouts that pose as RealSim's output must score exactly as they did in the run.
    theirs, night = table(tiny_run, "scores"), first_night(tiny_study, tiny_run)
    for image_id, counts in night["images"].items():
        nmgy = counts * 10 ** (0.4 * (22.5 - night["zero_point_mag"]))
        archive.write_realsim_output(tmp_path / f"seen/{image_id}.fits", nmgy)
    seen = {"images": "seen/*.fits", "already_observed": True, "psf": str(night["psf"])}

    study.write_text(yaml.safe_dump({"simulations": {hostile: entry, "seen": seen}}))
    assert hostile in llr(*arguments).stdout
    ours = (
        table(tmp_path / "out", "scores").replace({"dataset": {hostile: name}}).sort_values(["dataset", "id"])
    )
    assert_same_scores(ours.query("dataset != 'seen'"), theirs.query("dataset != 'structure-100'"))
    assert_same_llrs(ours.query("dataset == 'seen'"), theirs.query("dataset == 'observed'"), night["images"])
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


def test_arrays_get_the_pipelines_own_scores_maps_and_ranking(reference, tiny_run, tiny_study):
    theirs, name = table(tiny_run, "scores"), "structure-25"
    images = {path.stem: fits.getdata(path) for path in (tiny_study.parent / name).glob("*.fits")}
    scored = reference.score(images, band="r", dataset=name, unit="nmgy", pixel_scale_arcsec=0.198)
    assert_same_llrs(scored.table, theirs[theirs["dataset"] == name], images)
    for row in scored.table.itertuples():
        assert scored.maps[row.id].llr.sum() == pytest.approx(row.llr, abs=1e-3)
    ours, ranked = reference.compare(scored.table).ranking, table(tiny_run, "ranking")
    for column in ("delta_llr_raw", "distance", "verdict"):
        assert ours[column].tolist() == pytest.approx(
            ranked[column][ranked["dataset"] == name].tolist(), nan_ok=True
        )

    night = first_night(tiny_study, tiny_run)
    keys = {"already_observed": True, "psf": fits.getdata(night["psf"]), "pixel_scale_arcsec": 0.396}
    scored = reference.score(night["images"], band="r", zero_point_mag=night["zero_point_mag"], **keys)
    assert_same_llrs(scored.table, reference.scores.query("dataset == 'observed'"), night["images"])
    stored = reference.maps()
    for image_id, maps in scored.maps.items():
        np.testing.assert_allclose(maps.llr, stored[image_id].llr, atol=1e-4)


def test_an_array_is_the_same_in_any_byte_order_or_as_a_quantity_and_a_bad_one_is_listed(reference):
    galaxy, keys = blob() * 1000, {"band": "r", "pixel_scale_arcsec": 0.2}
    plain = reference.score(galaxy.astype("<f8"), unit="uJy", **keys).table
    masked = np.ma.masked_greater(galaxy, 5)
    with pytest.warns(UserWarning, match="Image 1: .* NaN"):
        swapped = reference.score([galaxy.astype(">f8"), masked], unit="uJy", **keys)
    assert swapped.rejects["source"].tolist() == ["1"]
    assert swapped.table["blocked_by"].tolist() == ["too_many_rejects"]
    assert_same_scores(swapped.table.assign(blocked_by=plain["blocked_by"], images_rejected=0), plain)
    assert_same_scores(reference.score([galaxy * u.uJy], **keys).table, plain.assign(unit_stated=0))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"band": "g"}, "reference's is r"),
        ({"already_observed": True, "psf_fwhm_arcsec": 1.3}, "not the survey's 0.396"),
        ({"unit": None}, "`zero_point_mag`"),
        ({"redshfit": 0.1}, "did you mean `redshift`"),
    ],
)
def test_an_array_of_another_band_or_scale_or_no_unit_is_refused(reference, keys, message):
    with pytest.raises(InputError, match=message):
        reference.score([blob()], **{"band": "r", "unit": "nmgy", "pixel_scale_arcsec": 0.2} | keys)


def test_a_generator_may_reuse_its_array(reference):
    images, buffer = [blob() * 1000, blob(sigma=8) * 500], np.empty_like(blob())
    reusing = (np.copyto(buffer, image) or buffer for image in images)
    keys = {"band": "r", "pixel_scale_arcsec": 0.2, "unit": "nmgy"}
    assert_same_scores(reference.score(reusing, **keys).table, reference.score(images, **keys).table)


def test_a_wrong_unit_stops_an_evaluation_before_anything_is_written(tiny_run, tiny_study, tmp_path):
    entry = {"images": "structure-25/*.fits", "zero_point_mag": 28.24, "pixel_scale_arcsec": 0.198}
    arguments = (
        *variant(tiny_study, tmp_path, simulations={"a": entry}),
        "--reference",
        tiny_run / "reference",
    )
    assert (
        "fainter than the observed" in llr("evaluate", *arguments, "--out", tmp_path / "out", code=2).stderr
    )
    assert not (tmp_path / "out").exists()


def test_help_loads_nothing_heavy():
    code = "import sys, llrjobs.cli; print(*{'numpy', 'pandas', 'tensorflow', 'astropy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_a_lifted_error_is_a_warning_in_the_summary_and_the_results(tiny_run, tiny_study, tmp_path):
    entry = {"images": "structure-25/*.fits", "zero_point_mag": 18, "pixel_scale_arcsec": 0.198}
    study = variant(tiny_study, tmp_path, simulations={"a": entry})
    options = ("--reference", tiny_run / "reference", "--out", tmp_path / "out", "--workers", 1)
    assert "Warning: a: its median magnitude" in llr("evaluate", *study, *options, "--no-check").stdout
    assert (
        table(tmp_path / "out", "findings").set_index("finding")["severity"]["unlike_observed"] == "warning"
    )


def test_arrays_in_a_wrong_unit_are_blocked_even_after_a_merge_and_right_ones_are_not(reference, tiny_study):
    images = [fits.getdata(path) for path in sorted((tiny_study.parent / "structure-25").glob("*.fits"))]
    wrong, right = (
        reference.score(images, band="r", zero_point_mag=zero_point, pixel_scale_arcsec=0.198)
        for zero_point in (18, 22.5)
    )
    assert wrong.findings["finding"].tolist() == ["unlike_observed"]
    renamed = wrong.table.assign(dataset="bright").merge(
        pd.DataFrame({"id": wrong.table["id"], "redshift": 0.05})
    )
    findings = reference.compare(renamed, right.table).findings.query("finding == 'unlike_observed'")
    assert findings[["dataset", "severity"]].to_numpy().tolist() == [["bright", "blocking"]]
