"""The answers of whole runs at their default settings. These take about four minutes on two cores."""

import pandas as pd
import pytest

from support import REPOSITORY, llr


def table(out, name):
    return pd.read_parquet(out / f"{name}.parquet")


@pytest.fixture(scope="module")
def sample(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("sample")
    llr("run", REPOSITORY / "examples/sdss-sample.yaml", "--data-root", data, "--out", out)
    return out


@pytest.mark.parametrize("matched", [False, True])
def test_toy_simulations_fall_in_the_order_of_their_structure(demo, matched):
    rows = (
        table(demo, "tables/delta_llr").query("subset == 'all' and matched == @matched").set_index("dataset")
    )
    sigmas = rows["delta_llr"] / rows["delta_llr_err"]
    smoother = ["structure-60", "structure-25", "twins"]
    assert abs(sigmas["structure-100"]) < 3
    assert (sigmas[smoother] < -3).all()
    assert rows["delta_llr"][smoother].is_monotonic_decreasing


def test_the_toy_verdicts_are_the_true_ones(demo):
    ranking = table(demo, "tables/ranking").set_index("dataset")
    assert ranking["rank"]["structure-100"] == 1
    assert ranking["verdict"][
        ["structure-100", "structure-60", "structure-25", "structure-160"]
    ].tolist() == [
        "consistent",
        "too_smooth",
        "too_smooth",
        "too_structured",
    ]


def test_the_diagnoses_name_quiescent_centres_and_particle_noise(demo):
    ranking = table(demo, "tables/ranking").set_index("dataset")
    assert ranking["verdict"]["grainy"] == "different"
    assert "particle noise" in ranking["diagnosis"]["grainy"]
    assert (
        "Quiescent galaxies have less structure in their centres"
        in ranking["diagnosis"]["smooth-quiescent-cores"]
    )


def test_the_toy_suite_is_paired_and_its_best_value_is_the_true_one(demo):
    pairs = table(demo, "tables/pairwise")
    of_suite = pairs["a"].str.startswith("structure") & pairs["b"].str.startswith("structure")
    assert (pairs["paired"] == of_suite).all()
    assert (pairs["delta_llr"].abs() > 10 * pairs["delta_llr_err"])[of_suite].all()
    fit = table(demo, "tables/trends").query("subset == 'all'").iloc[0]
    assert (fit["status"], fit["consistent"]) == ("within_range", True)
    assert 0.7 < fit["best_low"] < 1 < fit["best_high"] < 1.3


def test_a_defect_in_quiescent_centres_shows_in_that_subset_alone(demo):
    rows = (
        table(demo, "tables/delta_llr")
        .query("dataset == 'smooth-quiescent-cores' and matched")
        .set_index("subset")
    )
    sigmas = rows["delta_llr"] / rows["delta_llr_err"]
    assert sigmas["quiescent"] < -3
    assert abs(sigmas["star_forming"]) < 3


def test_that_defect_shows_in_the_centre_of_the_radial_profile_alone(demo):
    rings = table(demo, "figures/radial_profiles").query(
        "dataset == 'smooth-quiescent-cores' and subset == 'quiescent'"
    )
    shift, radius = rings["delta_llr_per_pixel_matched"], rings["radius_arcsec"]
    assert (shift / rings["delta_llr_per_pixel_matched_err"])[radius < 3.5].max() < -3
    assert shift[radius > 6].abs().max() < 0.1 * shift.abs().max()


def test_real_galaxies_beat_their_twins_by_their_own_pixels(sample):
    scores = table(sample, "tables/scores").set_index(["dataset", "id"])[["llr", "llr_outside"]]
    gaps = scores.loc["observed"] - scores.loc["twins"]
    assert (gaps["llr"] > 0).mean() >= 0.8
    assert gaps["llr_outside"].mean() < 0.25 * gaps["llr"].mean()


def test_the_real_sample_passes_its_gates_and_scores_every_illustris_mock(sample):
    assert table(sample, "tables/controls").query("gate")["passed"].all()
    row = table(sample, "tables/delta_llr").query("dataset == 'illustris-1' and not matched").iloc[0]
    assert row["n"] == 22
    assert row["delta_llr_err"] > 0
    assert table(sample, "tables/rejects")["reason"].str.contains("repeats the galaxy").sum() == 1
