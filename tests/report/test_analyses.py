"""The numbers behind the figures, against planted truths. Nothing is drawn here."""

import numpy as np
import pandas as pd
import pytest

from llrcore.report import galleries
from llrcore.report.contents import Contents
from llrcore.report.figures import figures
from llrcore.seeds import generator
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.histograms import shares
from report.universe import CATALOGUE, galaxies, maps_of, profiles_of, results_of


def plate(results, name):
    (entry,) = (entry for entry in figures(results.analysis) if entry.name.startswith(name))
    return entry.compose(Contents(results))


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


def test_no_star_formation_is_at_the_floor_and_unknown_star_formation_is_nowhere():
    observed, simulation = galaxies("observed", 300), galaxies("a", 3000)
    simulation.loc[simulation["sfr_msun_yr"] > 0, "sfr_msun_yr"] = np.nan
    table = plate(results_of(observed, simulation), "fig06").table
    assert set(table["y_low"]) == {-12.5}
    assert set(table["subset"]) == {"all", "quiescent"}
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
