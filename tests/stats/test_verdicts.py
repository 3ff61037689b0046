"""Distances, verdicts and ranks on populations of known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from llrcore.stats.comparison import compare
from llrcore.stats.distance import bin_edges, signed_areas
from llrcore.stats.galaxies import per_image
from llrcore.stats.matching import match_samples
from llrcore.stats.sample import Sample
from stats.populations import population, scores, with_catalogue


def ranking(table):
    return compare(table).ranking.set_index("dataset")


@pytest.mark.parametrize("options", [{"offset": 40}, {"cancelling": 100}, {"structure": 0.5, "offset": 75}])
def test_binned_areas_sum_to_scipys_wasserstein_distance(options):
    images, _ = per_image(scores(np.random.default_rng(0), 2000, sim={"fainter": 0.3, **options}))
    observed, other = (Sample.of(images[images["dataset"] == name]) for name in ("observed", "sim"))
    matching = match_samples(observed, other)
    areas = signed_areas(matching, "llr", bin_edges(observed.llr)).value
    exact = stats.wasserstein_distance(observed.llr, other.llr, matching.observed_weights, matching.weights)
    assert areas.sum() == pytest.approx(
        matching.weights @ other.llr - matching.observed_weights @ observed.llr
    )
    assert 0.97 * exact < np.abs(areas).sum() < exact + 1e-9  # only crossings inside a bin are lost


def test_distance_between_gaussians_of_different_width():
    rng = np.random.default_rng(1)
    table = pd.concat(
        population(rng, name, 5000).assign(llr=rng.normal(0, width, 5000))
        for name, width in (("observed", 50), ("sim", 100))
    )
    row = ranking(table).loc["sim"]
    assert row["distance"] == pytest.approx(50 * np.sqrt(2 / np.pi), abs=3 * row["distance_err"])
    assert row["verdict"] == "different"
    assert row["margin"] == pytest.approx(table["llr"][:5000].std() / 4)


def test_each_kind_of_difference_gets_its_verdict():
    table = scores(
        np.random.default_rng(2),
        2000,
        fainter={"fainter": 0.4},
        cancelling={"cancelling": 100},
        plus_40={"offset": 40},
        minus_15={"offset": -15},
        smooth={"structure": 0.25},
    )
    result = ranking(table)
    assert result["verdict"].to_dict() == {
        "fainter": "consistent",
        "cancelling": "different",
        "plus_40": "too_structured",
        "minus_15": "too_smooth",
        "smooth": "too_smooth",
    }
    assert result.loc["fainter", "delta_llr_raw"] < -5 * result.loc["fainter", "delta_llr_raw_err"]
    assert result.loc[["fainter", "minus_15", "smooth"], "rank"].tolist() == [1, 2, 5]
    assert (result["distance"] >= result["delta_llr_matched"].abs()).all()


def test_too_little_data_to_bound_the_distance_is_inconclusive():
    row = ranking(scores(np.random.default_rng(3), 500, sim={"n": 40})).loc["sim"]
    assert row["verdict"] == "inconclusive"
    assert row["distance_upper"] > row["margin"]
    assert row["rankable"]


def test_a_simulation_gains_nothing_by_lacking_the_hard_galaxies():
    table = scores(np.random.default_rng(4), 2000, faint_only={}, smooth={"structure": 0.6})
    result = ranking(table[(table["dataset"] != "faint_only") | (table["mag"] > 16.5)])
    assert result.index.tolist() == ["smooth", "faint_only"]
    assert result["rankable"].tolist() == [True, False]
    assert result.loc["faint_only", "verdict"] == "inconclusive"
    assert "no counterpart" in result.loc["faint_only", "reason"]


def test_pairs_are_separable_only_when_they_differ():
    table = scores(np.random.default_rng(5), 1000, good={}, bad={"structure": 0.5})
    copy = table[table["dataset"] == "bad"].assign(dataset="bad_too")
    pairs = compare(pd.concat([table, copy])).pairwise.set_index(["a", "b"])
    assert pairs["separable"].to_dict() == {
        ("good", "bad"): True,
        ("good", "bad_too"): True,
        ("bad", "bad_too"): False,
    }
    assert pairs.loc[("bad", "bad_too"), "probability_a_beats_b"] == pytest.approx(0.5, abs=0.04)


def test_the_shared_baselines_noise_cancels_between_simulations():
    rng = np.random.default_rng(6)
    sizes = {"observed": (600, 0), "a": (20_000, -60), "b": (20_000, -63)}
    table = pd.concat(
        population(rng, name, n).assign(llr=rng.normal(mean, 60, n)) for name, (n, mean) in sizes.items()
    )
    result = compare(table)
    assert result.pairwise["gap"].item() < 2 * result.ranking["distance_err"].min()
    assert result.pairwise["separable"].item()


def test_a_defect_of_quiescent_galaxies_shows_in_their_subset():
    rng = np.random.default_rng(7)
    table = with_catalogue(rng, scores(rng, 2000, sim={}))
    quiescent = np.log10(table["sfr_msun_yr"]) - table["log_mstar_msun"] < -11
    table.loc[quiescent & (table["dataset"] == "sim"), "llr"] -= 50
    result = compare(table, subsets={"bright": {"mag": (None, 16)}}).delta_llr
    rows = result[(result["dataset"] == "sim") & result["matched"]].set_index("subset")
    assert len(rows) == 19
    for subset, truth in (("quiescent", -50), ("star_forming", 0)):
        assert rows.loc[subset, "delta_llr"] == pytest.approx(
            truth, abs=3 * rows.loc[subset, "delta_llr_err"]
        )


def test_second_opinion_notes_a_significant_disagreement():
    rng = np.random.default_rng(8)
    table = scores(rng, 1000, lopsided={}, smooth={"structure": 0.5}, worst={"structure": 0.1})
    assert compare(table).second_opinion.empty
    shift = table["dataset"].map({"lopsided": 1.0, "worst": 2.0}).fillna(0)
    table["asymmetry"] = 0.05 * (rng.normal(size=len(table)) + shift)
    table["gini"] = np.where(rng.random(len(table)) < 0.1, np.nan, rng.normal(0.5, 0.05, len(table)))
    opinion = compare(table).second_opinion.set_index("dataset")
    assert opinion.index.tolist() == ["smooth", "lopsided", "worst"]
    assert opinion["llr_rank"].tolist() == [2, 1, 3]
    assert opinion["distance"].tolist() == pytest.approx([0, 0.5, 1], abs=0.1)
    assert opinion["unmeasured"].tolist() == pytest.approx([0.1] * 3, abs=0.03)
    assert "above lopsided" in opinion.loc["smooth", "note"]
    assert "below smooth" in opinion.loc["lopsided", "note"]
    assert opinion.loc["worst", "note"] == ""


@pytest.mark.parametrize(("ratios", "verdict"), [((0.4, 0.8), "too_smooth"), ((0.8, 1.0), "inconclusive")])
def test_a_defective_subset_cannot_hide_behind_other_axis_ratios(ratios, verdict):
    rng, quiescent = np.random.default_rng(0), np.arange(1000) < 80

    def galaxies(name, ratios, structure):
        rows = population(rng, name, 1000)
        return rows.assign(
            log_mstar_msun=10.0,
            sfr_msun_yr=1.0 * ~quiescent,
            axis_ratio=np.where(quiescent, rng.uniform(*ratios, 1000), rng.uniform(0.3, 1, 1000)),
            llr=rows["llr"] * np.where(quiescent, structure, 1),
        )

    table = pd.concat([galaxies("observed", (0.4, 0.8), 1), galaxies("mine", ratios, 0.4)], ignore_index=True)
    assert compare(table).ranking["verdict"].item() == verdict
