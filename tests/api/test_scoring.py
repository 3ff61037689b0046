"""Arrays against a stored reference: their checks, and the same verdict from Python and `llr compare`."""

import os
import pickle
import shutil
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from typer.testing import CliRunner

from llrcore.errors import InputError
from llrcore.io.manifest import Folder, FolderWriter
from llrcore.model.inference import traced_once
from llrcore.observe.admission import Admission
from llrjobs.api import Reference, compare, load
from llrjobs.cli import app
from support import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures"
FOLDER = FIXTURES / "version-2/reference"
KEYS = {"band": "r", "pixel_scale_arcsec": 0.198, "zero_point_mag": 22.5}
IMAGES = {
    path.name.split(".")[0]: fits.getdata(path) for path in sorted((FIXTURES / "version-1/smooth").iterdir())
}


def llr(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def blocks(result):
    return sorted(
        result.findings.query("severity == 'blocking'")[["dataset", "finding"]].itertuples(
            index=False, name=None
        )
    )


@pytest.fixture(scope="module")
def reference():
    return Reference(FOLDER)


@pytest.fixture(scope="module")
def smooth(reference):
    return reference.score(IMAGES, dataset="smooth", label="Smooth, <i>", **KEYS)


@pytest.fixture(scope="module")
def bright(reference):
    """The same images with a zero point that is wrong by 1.5 magnitudes."""
    return reference.score(IMAGES, dataset="bright", **KEYS | {"zero_point_mag": 21})


def test_arrays_get_the_stored_scores_and_each_is_admitted_once(reference, smooth):
    stored = pd.read_csv(FOLDER.with_name("scores.csv"), dtype={"id": str}).query("dataset == 'smooth'")
    llrs = [table.set_index("id")["llr"].to_dict() for table in (smooth.table, stored)]
    assert llrs[0] == pytest.approx(llrs[1], abs=0.05)
    with patch.object(Admission, "__call__", autospec=True, side_effect=Admission.__call__) as admit:
        reference.score([IMAGES["0"], IMAGES["1"]], **KEYS)
    assert admit.call_count == 2
    assert repr(smooth).startswith("Scored 'smooth': 60 images, 0 rejected")
    assert len(repr(smooth)) < 1000


def test_the_command_gives_the_same_tables_from_a_saved_table(reference, smooth, bright, tmp_path):
    with pytest.warns(UserWarning, match="2 images were not scored"):
        lossy = reference.score([*IMAGES.values()][:3] + [0 * IMAGES["0"]] * 2, dataset="lossy", **KEYS)
    subsets = {"small": {"re_arcsec": (None, 3)}}
    ours = reference.compare(smooth, bright.table, lossy, subsets=subsets)
    assert {("bright", "suspect_unit"), ("lossy", "too_many_rejects")} <= set(blocks(ours))
    verdicts = ours.ranking.set_index("dataset")["verdict"].to_dict()
    assert verdicts == {"smooth": "too_smooth", "bright": "inconclusive", "lossy": "inconclusive"}

    pd.concat([smooth.table, bright.table, lossy.table]).to_csv(tmp_path / "scores.csv")
    (tmp_path / "study.yaml").write_text("analysis: {subsets: {small: {re_arcsec: [null, 3]}}}")
    options = ("--reference", FOLDER, "--study", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert "too_smooth" in llr("compare", tmp_path / "scores.csv", *options)
    theirs = load(tmp_path / "out")
    for name, table in ours.tables().items():
        pd.testing.assert_frame_equal(getattr(theirs, name), table, obj=name)
    assert theirs.figure("ranking")._repr_png_() == ours.figure("ranking")._repr_png_()
    assert "toy universe" in (tmp_path / "out/paper/methods.txt").read_text()

    assert set(ours.figure("most_realistic").table["dataset"]) == {"smooth", "lossy"}
    with pytest.raises(InputError, match="only a table of scores"):
        theirs.figure("most_realistic")


def test_a_simulation_is_checked_whole_however_it_was_scored(reference, smooth, bright):
    brightest = smooth.table.loc[smooth.table["mag"].idxmin(), "id"]
    alone = reference.score({brightest: IMAGES[brightest]}, dataset="smooth", **KEYS)
    assert alone.table["blocked_by"].item() == "suspect_unit"
    rest = smooth.table[smooth.table["id"] != brightest]
    # Cut to the observed magnitudes, a set in a wrong unit would pass the check.
    cut = bright.table.nlargest(10, "mag")
    found = blocks(Reference(FOLDER).compare(alone.table, rest, cut))
    assert ("bright", "blocked_when_scored") in found
    assert {dataset for dataset, _ in found} == {"bright"}


def test_a_wrong_unit_is_not_hidden_by_other_calls_a_cut_or_fewer_columns(reference, smooth, bright):
    def again(names):
        return reference.score({name: IMAGES[name] for name in names}, **KEYS | {"zero_point_mag": 21}).table

    first, *others = (again(list(IMAGES)[start : start + 12]) for start in (0, 12, 24))
    tables = {
        "diluted": pd.concat([first, smooth.table[~smooth.table["id"].isin(first["id"])]]),
        "cut": pd.concat([first, *others]).nlargest(12, "mag"),
        "bare": bright.table[["dataset", "id", "seed", "llr", "mag", "re_arcsec", "sersic_n"]],
        "confirmed": bright.table.assign(galaxies_confirmed=True),
        # Most of these would be suspect on their own.
        "own zero points": smooth.table.assign(stated_unit="zero point " + smooth.table["id"]),
    }
    tables = [table.assign(dataset=name, dataset_label=name) for name, table in tables.items()]
    assert [one for one in blocks(reference.compare(*tables)) if one[1].endswith(("unit", "scored"))] == [
        ("bare", "suspect_unit"),
        ("confirmed", "suspect_unit"),
        ("cut", "blocked_when_scored"),
        ("diluted", "suspect_unit"),
    ]


@pytest.mark.filterwarnings("ignore:8 images were not scored")
def test_a_catalog_joins_the_table_and_shows_that_one_kind_of_galaxy_was_lost(reference, smooth):
    catalog = smooth.table[["id", "mag"]].astype({"id": int}).sort_values("id", ascending=False)
    is_quiescent = catalog["id"] < 10
    catalog = catalog.assign(
        log_mstar_msun=10.0, sfr_msun_yr=np.where(is_quiescent, 0, 1), galaxy_id=catalog["id"] // 2
    )
    images = {name: image * (int(name) >= 8) for name, image in IMAGES.items()}
    scored = reference.score(images, catalog=catalog, **KEYS)
    row = scored.table.set_index("id").loc["9"]
    assert (row["galaxy_id"], row["sfr_msun_yr"], row["catalog_mag"]) == ("4", 0, row["mag"])
    assert blocks(scored) == [("mine", "selective_rejects")]
    assert blocks(reference.compare(scored, check=False)) == [("mine", "blocked_when_scored")]

    plain = scored.table.drop(columns="blocked_by")
    shifted = plain.assign(dataset="shifted", catalog_mag=plain["mag"] + 2)
    assert blocks(reference.compare(plain, shifted, max_reject_fraction=0.1)) == [
        ("mine", "too_many_rejects"),
        ("shifted", "too_many_rejects"),
        ("shifted", "unlike_catalog"),
    ]
    for wrong, message in (
        (catalog[catalog["id"] > 0], "no row whose `id` is '0'"),
        (catalog.assign(id=1), "a different value in each row"),
        (catalog.assign(sfr_msun_yr=-99), "expected a linear rate"),
    ):
        with pytest.raises(InputError, match=message):
            reference.score(images, catalog=wrong, **KEYS)


def test_a_seed_is_read_as_a_studys_is(reference):
    one, *same = (reference.score(IMAGES["0"], seed=seed, **KEYS).table for seed in (3, np.int64(3), 3.0))
    assert [table["llr"].item() for table in same] == [one["llr"].item()] * 2


def test_a_comparison_of_tables_can_be_sent_to_another_process(reference, smooth):
    comparison = reference.compare(smooth.table)
    assert repr(pickle.loads(pickle.dumps(comparison))) == repr(comparison)


def test_the_maps_of_a_reference_that_has_been_replaced_are_not_drawn(smooth, tmp_path):
    reference = Reference(place := shutil.copytree(FOLDER, tmp_path / "reference"))
    comparison = reference.compare(smooth)
    assert comparison.figure("overview").caption
    writer = FolderWriter(str(place), "another")
    writer.copy(Folder(str(FOLDER)))
    writer.write("scores/0/networks.json", b"{}")
    writer.finish()
    with pytest.raises(InputError, match="replaced since it was opened"):
        comparison.figure("overview")


FIRST_SCORE = """
import os, random, sys
import numpy as np
from llrjobs.api import Reference

def state():
    return dict(os.environ), random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]

reference, before = Reference(sys.argv[1]), state()
disc = np.exp(-0.1 * np.hypot(*np.mgrid[-100:101, -100:101]))
reference.score(disc, band="r", unit="nmgy", pixel_scale_arcsec=0.2)
assert state() == before
"""


def test_the_first_score_prints_nothing_and_leaves_the_environment_and_random_states():
    plain = {name: value for name, value in os.environ.items() if not name.startswith(("TF", "TPU", "HDF5"))}
    command = [sys.executable, "-c", FIRST_SCORE, FOLDER]
    done = subprocess.run(command, env=plain, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_small_network_runs_on_the_cpu_whatever_device_the_caller_prefers(reference):
    import tensorflow as tf
    from tensorflow.python.eager.context import context

    def placed(network, images, devices):
        asked.append(context().device_name)
        return traced_once(network, images, devices)

    asked = []
    with tf.device("GPU:0"), patch("llrcore.scoring.traced_once", placed):
        reference.score(IMAGES["0"], **KEYS)
    assert {name.rpartition("device:")[2] for name in asked} == {"CPU:0"}


def test_a_check_can_be_lifted_and_a_plain_comparison_keeps_it(reference, bright):
    lifted = reference.compare(bright, check=False).findings.set_index("finding")["severity"]
    assert lifted["suspect_unit"] == "warning"
    assert "blocked_when_scored" not in lifted
    assert ("bright", "blocked_when_scored") in blocks(compare(pd.concat([reference.scores, bright.table])))


def test_a_comparison_in_memory_has_galleries_profiles_and_a_report(reference, smooth, tmp_path):
    comparison = reference.compare(smooth)
    rings = comparison.figure("radial_profiles").table.query("dataset == 'smooth' and subset == 'all'")
    assert len(rings) == 8
    assert rings["delta_llr_per_pixel_raw"].mean() < 0
    assert comparison.report(tmp_path) == f"{tmp_path}/report.html"
    page = (tmp_path / "report.html").read_text()
    assert "Smooth, &lt;i&gt;" in page
    assert 'id="lost-images"' not in page
    assert (tmp_path / "figures/overview.png").read_bytes() == comparison.figure("overview")._repr_png_()


def test_a_wrong_table_is_refused(reference, smooth, tmp_path):
    for table, message in (
        (smooth.table.drop(columns="dataset"), "lacks the columns dataset"),
        (smooth.table.drop(columns="mag"), "lacks the columns mag"),
        (smooth.table.assign(mag="bright"), "expected a number"),
        (smooth.table.assign(reference_id="other"), "2 references"),
        ("scores.csv", "should be a pandas DataFrame"),
    ):
        with pytest.raises(InputError, match=message):
            reference.compare(table)
    smooth.table.assign(reference_id="other").to_parquet(path := tmp_path / "scores.parquet")
    for options, message in (
        ((), "give the --reference"),
        (("--reference", FOLDER), "2 references"),
        (("--reference", FOLDER, "--control-scores", path), "not both"),
    ):
        with pytest.raises(InputError, match=message):
            llr("compare", path, "--out", tmp_path / "out", *options)
    smooth.table[:0].to_csv(tmp_path / "empty.csv")
    with pytest.raises(InputError, match="has no rows"):
        llr("compare", tmp_path / "empty.csv", "--out", tmp_path / "out", "--reference", FOLDER)
    assert not (tmp_path / "out").exists()


def test_a_packed_reference_gives_the_same_card_and_verdict(reference, smooth, tmp_path):
    assert len(reference.pack(tmp_path / "toy.zip")) == 64
    packed = Reference(tmp_path / "toy.zip")
    assert packed.card.smallest_defect == reference.card.smallest_defect != []
    assert packed.card.held_out == reference.scores.query("dataset == 'observed'")["galaxy_id"].nunique()
    assert str(tmp_path / "toy.zip") in repr(packed)
    pd.testing.assert_frame_equal(packed.compare(smooth).ranking, reference.compare(smooth).ranking)
