"""Comparisons and finished runs: their tables, subsets, figures and how they print."""

import io
import re
import shutil

import fsspec
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from llrcore.errors import DamagedFileError, InputError
from llrcore.io.manifest import Folder, FolderWriter
from llrjobs.api import Reference, compare, load
from llrjobs.particles import from_arrays
from report.universe import controls_of, galaxies, suite_of, twins_of
from support import REPOSITORY

EARLIER = REPOSITORY / "tests/fixtures/run-0.1.0"
"""The tables and plan of release 0.1.0's `llr evaluate` of `version-1/smooth`. Never remake it."""


def assert_same_tables(ours, theirs):
    for name, table in theirs.tables().items():
        pd.testing.assert_frame_equal(getattr(ours, name), table, obj=name)


@pytest.fixture(scope="module")
def loaded(tiny_run):
    return load(tiny_run)


def test_a_run_has_its_stored_tables_and_maps(loaded, tiny_run):
    for path in (tiny_run / "tables").glob("*.parquet"):
        pd.testing.assert_frame_equal(getattr(loaded, path.stem), pd.read_parquet(path), obj=path.stem)
    for dataset, rows in loaded.scores.groupby("dataset"):
        sums = {name: maps.llr.sum() for name, maps in loaded.maps(dataset).items()}
        assert sums == pytest.approx(dict(zip(rows["id"], rows["llr"], strict=True)), abs=0.01)


def test_every_figure_of_a_run_is_the_one_in_its_report(loaded, tiny_run):
    drawn = {path.stem for path in (tiny_run / "figures").glob("*.png")}
    assert {"overview", "radial_profiles"} <= drawn < set(loaded.figures)
    for name in loaded.figures:
        if name in drawn:
            figure = loaded.figure(name)
            assert isinstance(figure, Figure)
            assert figure._repr_png_() == (tiny_run / f"figures/{name}.png").read_bytes(), name
            assert len(figure.table) == len(pd.read_parquet(tiny_run / f"figures/{name}.parquet"))
        else:
            with pytest.raises(InputError, match=f"{name} cannot be drawn. [A-Z]"):
                loaded.figure(name)


def test_a_run_opens_from_a_bucket(loaded, tiny_run, bucket):
    wanted = ("tables", "figures/manifest.json", "figures/source", "reference", "work/score")
    for name in wanted:
        fsspec.filesystem("s3").put(str(tiny_run / name), f"{bucket}/out/{name}", recursive=True)
    remote = load(f"{bucket}/out")
    assert_same_tables(remote, loaded)
    assert remote.figure("overview")._repr_png_() == (tiny_run / "figures/overview.png").read_bytes()


def test_a_run_without_its_work_keeps_its_tables_and_says_what_is_gone(tiny_run, tmp_path):
    out = shutil.copytree(tiny_run, tmp_path / "out", ignore=shutil.ignore_patterns("work", "reference"))
    pruned = load(out)
    assert pruned.figure("fig02_llr_distributions").caption
    for call, message in (
        (lambda: pruned.maps("structure-25"), "not stored"),
        (lambda: pruned.maps("other"), "no dataset named 'other'"),
        (lambda: pruned.reference, f"no longer at {out}/reference"),
        (lambda: pruned.figure("overview"), "no longer stored"),
        (lambda: pruned.report(out), "a run's own report"),
        (lambda: load(tmp_path), "no finished run"),
    ):
        with pytest.raises(InputError, match=message):
            call()
    (out / "tables/ranking.parquet").write_bytes(b"other")
    with pytest.raises(DamagedFileError):
        load(out)


def test_maps_from_networks_that_were_trained_again_are_not_mixed_with_loaded_scores(tiny_run, tmp_path):
    earlier = load(out := shutil.copytree(tiny_run, tmp_path / "out"))
    assert earlier.maps("structure-25")
    for path in out.glob("work/score/*/networks.json"):
        writer = FolderWriter((folder := Folder(str(path.parent))).url, folder.key)
        writer.copy(folder)
        writer.write_json("networks", dict.fromkeys(folder.read_json("networks"), "other"))
        writer.finish()
    with pytest.raises(InputError, match="not stored"):
        earlier.maps("structure-25")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fig02", {}, "The figures are overview, ranking, .*fig02_llr_distributions"),
        ("ranking", {"width_inches": 84}, "from 3 to 20"),
        ("ranking", {"datasets": "other"}, "no dataset named 'other'"),
        ("ranking", {"colours": {"twins": "sky"}}, "not a colour"),
    ],
)
def test_a_wrong_figure_or_option_is_refused(loaded, name, options, message):
    with pytest.raises(InputError, match=message):
        loaded.figure(name, **options)


def test_a_run_of_release_0_1_0_keeps_its_numbers_and_can_be_judged_again(tmp_path):
    earlier = load(EARLIER)
    pd.testing.assert_frame_equal(earlier.ranking, pd.read_parquet(EARLIER / "tables/ranking.parquet"))
    assert "synthetic galaxies" in repr(earlier)
    assert "Release 0.1.0" in earlier._repr_html_()
    assert set(earlier.figure("subset01_bright").table["dataset"]) == {"observed", "smooth", "twins"}
    assert "ranking" not in earlier.figures
    for call in (lambda: earlier.figure("ranking"), earlier.analyse, lambda: earlier.report(tmp_path)):
        with pytest.raises(InputError, match="Judge the scores again"):
            call()
    again = Reference(EARLIER.with_name("version-1") / "reference").compare(earlier.scores).ranking
    assert again["verdict"].tolist() == earlier.ranking["verdict"].tolist() == ["too_smooth"]
    assert again["delta_llr_raw"].item() == pytest.approx(earlier.ranking["delta_llr_raw"].item())


def test_other_subsets_give_what_a_whole_comparison_gives():
    observed, blocked = galaxies("observed", 150), galaxies("blocked", 60).assign(blocked_by="wrong_unit")
    scores = pd.concat([observed, twins_of(observed), *suite_of([40, -40, 0], 120), blocked])
    scores = scores.drop(columns=["sfr_msun_yr"])
    options = {"control_scores": controls_of(observed), "seed": 3}
    subsets = {"small": {"re_arcsec": (None, 3)}, "none": {"mag": (30, None)}, "central": {"is_central": 1}}
    first = compare(scores, subsets={"bright": {"mag": (None, 16)}}, **options)
    again = first.analyse(subsets=subsets, variants=[("v0", "v1")])
    assert_same_tables(again, compare(scores, subsets=subsets, **options))
    assert set(again.figure("fig09_variants").table["dataset"]) == {"observed", "v0", "v1"}
    assert set(first.analyse(subsets={}).delta_llr["subset"]) == {"all", "central", "satellite"}

    small = scores[scores["re_arcsec"] < 3].groupby("dataset")["llr"].mean()
    row = again.delta_llr.query("dataset == 'v0' and subset == 'small' and not matched")
    assert row["delta_llr"].item() == pytest.approx(small["v0"] - small["observed"])
    for keys, message in (
        ({"subset": {}}, "did you mean `subsets`"),
        ({"subsets": {"a": {"colour": (0, 1)}}}, "not a column"),
        ({"second_opinion": True}, "measured on the images"),
    ):
        with pytest.raises(InputError, match=message):
            first.analyse(**keys)


def test_a_figure_is_saved_as_asked_whatever_the_callers_settings(loaded):
    import matplotlib as mpl

    with mpl.rc_context({"savefig.bbox": "tight", "pdf.fonttype": 3}):
        figure = loaded.figure("overview", labels={"structure-25": "$x^$"}, width_inches=4, style="classic")
        figure.savefig(file := io.BytesIO(), format="pdf")
    assert re.search(rb"/MediaBox \[ 0 0 288 ", file.getvalue())
    assert b"/Type3" not in file.getvalue()


def test_every_object_prints_briefly(loaded):
    rng = np.random.default_rng(0)
    stars = from_arrays(rng.normal(0, 2, (300, 3)), np.full(300, 1e7), magnitudes={"r": np.full(300, -12)})
    maps, reference = loaded.maps("observed"), loaded.reference
    for shown, words in (
        (loaded, "2 simulations against the synthetic galaxies"),
        (reference, "toy universe"),
        (maps, f"{len(maps)} Maps by ID"),
        (next(iter(maps.values())), "32 × 32 pixels"),
        (stars, "300 stars of 3e+09 Msun"),
    ):
        assert words in repr(shown)
        assert len(repr(shown)) < 2500


def test_many_simulations_print_briefly_and_their_names_stay_text():
    names = [f"<b>{number}\x1b[2J\n{'x' * 40}"[:63] for number in range(14)]
    scores = pd.concat([galaxies("observed", 40), *(galaxies(name, 3) for name in names)])
    scores = scores[["dataset", "id", "llr", "mag", "re_arcsec", "sersic_n"]]
    comparison = compare(scores.assign(dataset_label=scores["dataset"].str.slice(0, 5).str.strip("\x1b")))
    text, html = repr(comparison), comparison._repr_html_()
    assert "2 more, in .ranking" in text
    assert len(text.splitlines()) < 25
    assert "\x1b" not in text
    assert "&lt;b&gt;0" in html
    assert "<b>" not in html
