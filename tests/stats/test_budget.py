"""The error budget and the paper's redraw."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from llrcore.stats.comparison import compare
from stats.populations import scores


def budget(comparison):
    return comparison.error_budget.set_index("source")["error"]


def test_sources_without_inputs_are_nan_and_left_out_of_the_total():
    comparison = compare(scores(np.random.default_rng(0), 500, sim={}))
    errors = budget(comparison)
    assert errors[["training_seed", "sky_and_orientation", "cosmic_variance"]].isna().all()
    assert errors["total"] == pytest.approx(
        np.hypot(errors["observed_galaxies"], errors["simulated_galaxies"])
    )
    assert errors["total"] == pytest.approx(comparison.ranking["delta_llr_matched_err"].item())


def test_seeds_that_disagree_widen_the_error_and_withhold_the_verdict():
    table = scores(np.random.default_rng(1), 2000, sim={"offset": -20})
    shifts = [-30, 0, 30]
    seeds = [
        table.assign(seed=seed, llr=table["llr"] + shift * (table["dataset"] == "sim"))
        for seed, shift in enumerate(shifts)
    ]
    one, three = compare(table), compare(pd.concat(seeds))
    assert budget(three)["training_seed"] == pytest.approx(stats.sem(shifts))
    assert budget(three)["total"] == pytest.approx(np.hypot(budget(one)["total"], stats.sem(shifts)))
    assert (one.ranking["verdict"].item(), three.ranking["verdict"].item()) == ("too_smooth", "inconclusive")


def test_a_seeds_offset_to_every_image_costs_nothing():
    table = scores(np.random.default_rng(2), 500, sim={"cancelling": 100})
    seeds = pd.concat(table.assign(seed=seed, llr=table["llr"] + 100 * seed) for seed in (-1, 0, 1))
    pd.testing.assert_frame_equal(compare(seeds).ranking, compare(table).ranking)


def test_sky_and_orientation_is_reported_but_not_counted_twice():
    rng = np.random.default_rng(3)
    table = scores(rng, 2000, sim={})
    repeat = (table["llr"] + rng.normal(0, 20 * np.sqrt(2), len(table))).where(table.index % 4 == 0)
    errors = budget(compare(table.assign(llr_repeat=repeat)))
    assert errors["sky_and_orientation"] == pytest.approx(20 * np.sqrt(2 / 2000), rel=0.1)
    assert errors["total"] == budget(compare(table))["total"]


@pytest.mark.parametrize(
    ("dataset", "axes"), [("sim", ["x_mpc", "y_mpc", "z_mpc"]), ("observed", ["ra_deg", "dec_deg"])]
)
def test_cosmic_variance_is_the_excess_scatter_between_regions(dataset, axes):
    rng = np.random.default_rng(4)
    table = scores(rng, 4000, sim={})
    table[axes] = rng.random((len(table), len(axes)))
    unclustered = budget(compare(table))
    assert unclustered["cosmic_variance"] < 1.5 * unclustered["total"] / np.sqrt(2)

    table.loc[table["dataset"] == dataset, "llr"] += 60 * np.sign(table[axes[0]] - 0.5)
    clustered = compare(table)
    assert budget(clustered)["cosmic_variance"] == pytest.approx(stats.sem([60, -60] * 4), rel=0.15)
    assert clustered.ranking["delta_llr_matched_err"].item() > budget(clustered)["cosmic_variance"]


@pytest.mark.parametrize(("column", "replace"), [("delta_llr_err", True), ("delta_llr_err_paper", False)])
def test_redraw_is_the_limit_of_actual_redraws(column, replace):
    rng = np.random.default_rng(5)
    table = scores(rng, 600, large={"n": 1000}, small={"n": 300})
    observed, large = (
        table.loc[table["dataset"] == name, "llr"].to_numpy() for name in ("observed", "large")
    )
    draws = [
        rng.choice(large, 300, replace).mean() - rng.choice(observed, 300, replace).mean()
        for _ in range(4000)
    ]
    row = compare(table).redraw.set_index("dataset").loc["large"]
    assert row["n"] == 300
    assert row["delta_llr"] == pytest.approx(np.mean(draws), abs=3 * stats.sem(draws))
    assert row[column] == pytest.approx(np.std(draws), rel=0.04)  # 4,000 draws: 1.1%
