"""The numbers behind the figures, against planted truths."""

import numpy as np
import pandas as pd
import pytest

from llrcore.report import galleries
from llrcore.report.contents import Contents
from llrcore.seeds import generator
from llrcore.stats.counterparts import counterparts
from llrcore.stats.datasets import Datasets, LeftOutError
from llrcore.stats.histograms import shares
from report.universe import (
    CATALOGUE,
    galaxies,
    maps_of,
    plate,
    profiles_of,
    results_of,
    suite_of,
    texts_of,
    twins_of,
)


def test_a_band_is_binomial_and_views_of_a_galaxy_count_once():
    bins = generator(0, "bins").integers(4, size=200)
    share, error = shares(bins, 4, np.ones(200), np.arange(200))
    np.testing.assert_allclose(share, np.bincount(bins) / 200)
    np.testing.assert_allclose(error, np.sqrt(share * (1 - share) / 200))
    thrice = shares(np.tile(bins, 3), 4, np.ones(600), np.tile(np.arange(200), 3))
    np.testing.assert_allclose(thrice, (share, error))


def test_figure_2_loses_no_galaxy_and_matching_removes_faintness():
    observed = galaxies("observed", 3000)
    observed.loc[0, "llr"] = 1e5
    table = plate(results_of(observed, galaxies("faint", 3000, fainter=0.5)), "fig02").table
    np.testing.assert_allclose(table.groupby(["panel", "dataset"])["share"].sum(), 1)
    gaps = {}
    for panel, rows in table.groupby("panel"):
        cumulative = rows.pivot(index="bin_low", columns="dataset", values="share").cumsum()
        gaps[panel.split()[0]] = (cumulative["faint"] - cumulative["observed"]).abs().max()
    # Half a magnitude is 0.65 of the scatter in log LLR, a gap of 0.25; noise allows 0.04.
    assert gaps["Raw"] > 0.2
    assert gaps["Matched"] < 0.04


def test_figures_quote_the_tables():
    observed, simulation = galaxies("observed", 400), galaxies("a", 400, shift=-30)
    seeds = [observed, observed.assign(seed=1), simulation, simulation.assign(seed=1, llr=simulation.llr + 9)]
    results = results_of(*seeds)
    ranking = results.comparison.ranking.iloc[0]
    whole = plate(results, "fig02").table.query("dataset == 'a'")
    for column in ("delta_llr_raw", "delta_llr_raw_err", "delta_llr_matched", "delta_llr_matched_err"):
        assert set(whole[column].dropna()) == {ranking[column]}
    quiescent = plate(results, "fig03").table.query("dataset == 'a' and panel == 'Quiescent'").iloc[0]
    rows = results.comparison.delta_llr.query("dataset == 'a' and subset == 'quiescent'").set_index("matched")
    assert quiescent["n"] == (simulation["sfr_msun_yr"] == 0).sum()
    assert quiescent["delta_llr_raw"] == rows.loc[False, "delta_llr"]
    assert quiescent["delta_llr_matched_err"] == rows.loc[True, "delta_llr_err"]


def test_a_plane_has_each_cell_in_its_place_and_blanks_where_a_set_is_absent():
    observed, simulation = galaxies("observed", 2000), galaxies("a", 2000)
    simulation = simulation[simulation["sersic_n"] < 2.5]
    simulation["llr"] += 500 * (simulation["re_arcsec"] > 4)
    table = plate(results_of(observed, simulation), "fig07").table.query("subset == 'all'")
    assert table["y_low"].max() < 2.5
    assert table[["n", "n_observed"]].min().min() >= 5
    assert table.query("x_low > 4")["delta_llr_raw"].min() > 350
    assert table.query("x_high < 4")["delta_llr_raw"].abs().max() < 150

    cell = table.query("x_bin == 5 and y_bin == 3").iloc[0]
    inside = [
        rows["llr"][
            rows["re_arcsec"].between(cell.x_low, cell.x_high)
            & rows["sersic_n"].between(cell.y_low, cell.y_high)
        ]
        for rows in (simulation, observed)
    ]
    assert cell.delta_llr_raw == pytest.approx(inside[0].mean() - inside[1].mean())
    assert cell.delta_llr_raw_err == pytest.approx(np.hypot(inside[0].sem(), inside[1].sem()))


@pytest.mark.parametrize("name", ["fig05", "fig06", "fig07", "fig10"])
def test_a_true_but_fainter_simulation_is_matched_to_zero_in_every_cell(name):
    observed, faint = galaxies("observed", 4000), galaxies("a", 4000, fainter=0.3)
    faint["log_mstar_msun"] += 0.15  # so that it is fainter at a given mass too
    figure = plate(results_of(observed, faint), name)
    pulls = {
        kind: (figure.table[f"delta_llr_{kind}"] / figure.table[f"delta_llr_{kind}_err"]).dropna()
        for kind in ("raw", "matched")
    }
    assert len(pulls["matched"]) > 0.8 * len(pulls["raw"])
    assert pulls["raw"].mean() < -1
    assert abs(pulls["matched"].mean()) < 0.6
    assert 0.6 < pulls["matched"].std() < 1.4
    assert "Matched Δ⟨LLR⟩ [nats]" in texts_of(figure)


def test_a_plane_that_cannot_be_matched_says_that_it_is_raw():
    figure = plate(results_of(galaxies("observed", 300), galaxies("a", 300, fainter=2)), "fig07")
    assert figure.table["delta_llr_matched"].isna().all()
    assert "Raw Δ⟨LLR⟩ [nats]" in texts_of(figure)


def test_a_cell_counts_views_once_and_pairs_twins_with_their_parents():
    observed, simulation = galaxies("observed", 300), galaxies("a", 300)
    views = [simulation.assign(galaxy_id=simulation["id"], id=simulation["id"] + view) for view in "xyz"]
    once, thrice = (plate(results_of(observed, *rows), "fig10").table for rows in ([simulation], views))
    pd.testing.assert_frame_equal(once, thrice)
    twins = plate(
        results_of(observed, observed.assign(dataset="twins", llr=observed["llr"] - 7)), "fig10"
    ).table
    np.testing.assert_allclose(twins[["delta_llr_raw", "delta_llr_raw_err"]] - [-7, 0], 0, atol=1e-9)


def test_no_star_formation_is_at_the_floor_and_unknown_star_formation_is_nowhere():
    observed, simulation = galaxies("observed", 300), galaxies("a", 3000)
    simulation.loc[simulation["sfr_msun_yr"] > 0, "sfr_msun_yr"] = np.nan
    table = plate(results_of(observed, simulation), "fig06").table
    assert set(table["y_low"]) == {-12.5}
    assert set(table["subset"]) == {"all"}
    assert table.query("subset == 'all'")["n"].sum() <= (simulation["sfr_msun_yr"] == 0).sum()


def test_figure_10_finds_a_defect_in_massive_quiescent_satellites():
    observed, simulation = galaxies("observed", 6000, scatter=0.1), galaxies("a", 6000, scatter=0.1)
    simulation["llr"] -= 80 * simulation.eval(
        "sfr_msun_yr == 0 and is_central == 0 and log_mstar_msun > 10.5"
    )
    table = plate(results_of(observed, simulation), "fig10").table.query("n > 50")
    table = table[table["subset"] != "quiescent"]
    truth = -80 * table.eval("subset == 'satellite_quiescent' and log_mstar_msun > 10.5")
    assert truth.any()
    for kind in ("delta_llr_raw", "delta_llr_matched"):
        assert ((table[kind] - truth).abs() < 4 * table[f"{kind}_err"]).all()


def test_figure_10_leaves_out_galaxies_without_a_mass():
    observed, simulation = galaxies("observed", 600), galaxies("a", 600)
    for rows in (observed, simulation):
        rows.loc[:299, "log_mstar_msun"] = np.nan
    table = plate(results_of(observed, simulation), "fig10").table.query("subset == 'quiescent'")
    assert table["log_mstar_msun"].notna().all()
    assert 100 < table["n"].sum() <= (simulation["sfr_msun_yr"][300:] == 0).sum()


def test_the_profile_finds_a_defect_in_quiescent_centres_and_ignores_faintness():
    datasets = [galaxies("observed", 1500), galaxies("a", 1500, fainter=0.4)]
    profiles = profiles_of(
        pd.concat(datasets, ignore_index=True),
        lambda rows, radius: -0.5 * (radius < 1) * rows.eval("dataset == 'a' and sfr_msun_yr == 0"),
    )
    shuffled = profiles.sample(frac=1, random_state=0)
    table = plate(results_of(*datasets, profiles=shuffled), "radial").table.query("subset != 'all'")
    truth = -0.5 * table.eval("subset == 'quiescent' and radius_arcsec < 1")
    error = table["delta_llr_per_pixel_matched_err"]
    assert ((table["delta_llr_per_pixel_matched"] - truth).abs() < 4 * error).all()
    assert error.between(0.003, 0.012).all()  # noise of 0.1 in 600 to 900 galaxies a side gives 0.005
    assert table.query("radius_arcsec == 2")["delta_llr_per_pixel_raw"].max() < -0.1


def test_a_simulation_that_cannot_be_matched_is_named_under_the_profiles():
    datasets = [galaxies("observed", 100), galaxies("near", 100), galaxies("far", 100, fainter=6)]
    profiles = profiles_of(pd.concat(datasets, ignore_index=True))
    assert "cannot be matched: far." in plate(results_of(*datasets, profiles=profiles), "radial").caption


def test_outliers_are_strange_for_their_brightness_not_merely_bright():
    observed = galaxies("observed", 3000)
    faint, bright = (observed["mag"] - 17.3).abs().idxmin(), (observed["mag"] - 15.5).abs().idxmin()
    observed.loc[[faint, bright], "llr"] = [400, 10]  # both are ordinary values for the set as a whole
    found = galleries.outliers(Contents(results_of(observed)))
    first = found.head(2).set_index("id")
    assert first.loc[observed["id"][faint], "deviation_sigma"] > 5
    assert first.loc[observed["id"][bright], "deviation_sigma"] < -5
    assert first.loc[observed["id"][bright], "peer_llr"] == pytest.approx(100 * 10**0.4, rel=0.15)
    assert len(found) < 30
    assert found["id"].isin(observed.nsmallest(150, "mag")["id"]).sum() <= 5


def test_realism_is_two_sided_and_spares_galaxies_without_peers():
    simulation = galaxies("a", 200)
    typical = (simulation["mag"] - 16.5).abs().nsmallest(3).index
    simulation.loc[typical, "llr"] = [-300, 3000, 9000]
    simulation.loc[typical[2], "mag"] = 9
    results = results_of(galaxies("observed", 1000), simulation, load_maps=maps_of)
    least, most = plate(results, "least").table, plate(results, "most").table
    assert set(least["id"][:2]) == set(simulation["id"][typical[:2]])
    assert simulation["id"][typical[2]] not in set(least["id"])
    assert most["deviation_sigma"].abs().max() < 0.1


def test_figure_8_shows_only_compact_quiescent_galaxies():
    observed = galaxies("observed", 300)
    shown = plate(results_of(observed, load_maps=maps_of), "fig08").table
    assert len(shown) == 5
    assert (
        observed[observed["id"].isin(shown["id"])]
        .eval("sfr_msun_yr == 0 and re_arcsec < 3 and sersic_n > 4")
        .all()
    )


def test_figure_8_keeps_its_observed_row_by_lowering_the_cut_for_every_set():
    observed, simulation = galaxies("observed", 300), galaxies("a", 300)
    observed["sersic_n"] = np.minimum(observed["sersic_n"], 3.55)
    figure = plate(results_of(observed, simulation, load_maps=maps_of), "fig08")
    assert list(figure.table["dataset"].unique()) == ["observed", "a"]
    assert figure.table["sersic_n"].min() >= 3.5
    assert "index above 3.5" in figure.caption


def test_a_gallery_prints_no_sigma_and_tells_long_ids_apart():
    observed, simulation = galaxies("observed", 300), galaxies("a", 300)
    simulation["id"] = "TNG50_snapshot_099_subhalo_" + simulation["id"] + "_camera_v0_broadband_sdss_r"
    texts = texts_of(plate(results_of(observed, simulation, load_maps=maps_of), "least"))
    assert len({text for text in texts if "…" in text}) == 5
    assert "σ" not in "".join(texts)


def test_counterparts_are_alike_of_one_kind_and_blind_to_the_llr():
    rows = pd.concat([galaxies("observed", 500), galaxies("a", 500)])
    data, shuffled = Datasets(rows), Datasets(rows.assign(llr=rows["llr"].to_numpy()[::-1]))
    found, again = (counterparts(one.observed, [one.samples["a"]], 4) for one in (data, shuffled))
    np.testing.assert_array_equal(found.others, again.others)
    ours, theirs = data.observed.rows.iloc[found.observed], data.samples["a"].rows.iloc[found.others[0]]
    assert found.kinds == ["star_forming"] * 2 + ["quiescent"] * 2
    assert list(ours["sfr_msun_yr"] == 0) == list(theirs["sfr_msun_yr"] == 0) == [False, False, True, True]
    assert ours["id"].is_unique
    assert theirs["id"].is_unique
    assert ours["mag"].max() < 16.3
    np.testing.assert_allclose(ours["mag"], theirs["mag"], atol=0.2)
    np.testing.assert_allclose(ours["re_arcsec"], theirs["re_arcsec"], rtol=0.12)


def test_a_suite_shows_one_galaxy_in_the_order_of_its_parameter_and_marks_the_best_value():
    observed = galaxies("observed", 600)
    results = results_of(observed, twins_of(observed), *suite_of([40, -40, 0], 600), load_maps=maps_of)
    for _, rows in plate(results, "suite01").table.groupby("row"):
        assert list(rows["dataset"]) == ["observed", "v1", "v2", "v0"]
        assert rows["id"][1:].nunique() == 1
        np.testing.assert_allclose(np.diff(rows["llr"][1:]), 40)
    best = next(text for text in texts_of(plate(results, "trend01_energy")) if text.startswith("best "))
    assert float(best.removeprefix("best ")) == pytest.approx(1, abs=0.06)


def test_a_suite_that_misses_the_truth_says_so_in_its_figure():
    observed = galaxies("observed", 300)
    texts = texts_of(plate(results_of(observed, twins_of(observed), *suite_of([-90, -60])), "trend01"))
    assert "above range" in texts
    assert not any(text.startswith("best ") for text in texts)


def test_unrelated_galaxies_with_equal_ids_are_not_shown_as_one():
    unrelated = [galaxies(name, 200).assign(suite="s") for name in "ab"]
    with pytest.raises(LeftOutError, match="share galaxies"):
        plate(results_of(galaxies("observed", 200), *unrelated, load_maps=maps_of), "suite01")


def test_users_subsets_and_planes_take_any_column():
    observed, simulation = (
        rows.assign(kind=np.where(rows.index % 2, "barred", "plain"), spin=rows.index % 10 + 1)
        for rows in (galaxies("observed", 600), galaxies("a", 600))
    )
    simulation["llr"] -= 70 * (simulation["kind"] == "barred")
    planes = [
        {"x": "spin", "y": "mag", "bins": 2, "log_x": True},
        {"x": "kind", "y": "mag"},
        {"x": "no", "y": "mag"},
    ]
    results = results_of(
        observed, simulation, analysis={"subsets": {"b": {"kind": "barred"}}, "planes": planes}
    )
    row = plate(results, "subset01").table.query("dataset == 'a'").iloc[0]
    assert row["n"] == 300
    assert abs(row["delta_llr_matched"] + 70) < 3 * row["delta_llr_matched_err"]
    np.testing.assert_allclose(plate(results, "plane01").table["x_high"].unique(), [10**0.5, 10])
    with pytest.raises(LeftOutError, match="kind is not numeric"):
        plate(results, "plane02")
    with pytest.raises(LeftOutError, match="no values of no"):
        plate(results, "plane03")


def test_a_simulation_without_a_catalogue_is_named_as_not_shown():
    results = results_of(
        galaxies("observed", 200), galaxies("a", 200), galaxies("bare", 200).drop(columns=CATALOGUE)
    )
    for name in ("fig01", "fig03", "fig04", "fig05", "fig06", "fig10", "fig12"):
        figure = plate(results, name)
        assert "for lack of the columns: bare." in figure.caption
        assert "bare" not in set(figure.table["dataset"])


def test_a_misspelt_variant_is_left_out_by_name():
    results = results_of(galaxies("observed", 50), galaxies("a", 50), analysis={"variants": [["a", "dusty"]]})
    with pytest.raises(LeftOutError, match="dusty"):
        plate(results, "fig09")
