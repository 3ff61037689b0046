"""Any statistic goes through the one assessment, and a new one needs only a place in the list."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from llrcore.errors import InputError
from llrcore.model.maps import Maps
from llrcore.stats import matching, registry
from llrcore.stats.assessment import assess
from llrcore.stats.comparison import compare
from llrcore.stats.datasets import Datasets
from llrcore.stats.registry import LLR
from llrcore.stats.statistic import Statistic
from stats.populations import scores, with_catalogue

HALVES = Statistic(
    "halves", ("llr_south", "llr_north"), lambda maps: maps.llr.reshape(len(maps.llr), 2, -1).sum(axis=2)
)


@pytest.fixture
def listed(monkeypatch):
    monkeypatch.setattr(registry, "STATISTICS", [*registry.STATISTICS, HALVES])


@pytest.fixture
def table():
    """Both halves grow with brightness. The simulation is fainter, and its quiescent norths lack 2 nats."""
    rng = np.random.default_rng(0)
    table = with_catalogue(rng, scores(rng, 1000, sim={"fainter": 0.4}))
    llr = np.zeros((len(table), 32, 32))
    llr[:, [0, -1], 0] = 5 * (17 - table[["mag"]].to_numpy()) + rng.normal(size=(len(table), 2))
    llr[:, -1, 0] -= 2 * table.eval("dataset == 'sim' and log10(sfr_msun_yr) - log_mstar_msun < -11")
    table[list(HALVES.columns)] = HALVES.measure(Maps(llr, llr, 0 * llr))
    return table


def evidence(table):
    return compare(table).evidence.set_index(["statistic", "subset"]).sort_index()


def test_listing_a_statistic_makes_it_evidence_for_the_verdict(table, request):
    before = compare(table)
    request.getfixturevalue("listed")
    after = compare(table)
    assert (before.ranking["verdict"].item(), after.ranking["verdict"].item()) == ("consistent", "different")
    assert after.ranking["diagnosis"].item().startswith("Quiescent galaxies have a lower llr_north")
    pd.testing.assert_frame_equal(after.delta_llr, before.delta_llr, check_exact=True)
    differs = after.evidence.set_index(["statistic", "subset"])["differs"]
    assert differs["llr_north"].to_dict() == {"all": True, "star_forming": False, "quiescent": True}
    assert not differs["llr_south"].any()


@pytest.mark.usefixtures("listed")
def test_a_listed_statistic_is_averaged_over_seeds_whose_scatter_joins_its_error(table):
    """Its noise is one, so its scale is its own."""
    shifts, is_sim = [-0.1, 0.1, 0.6], table["dataset"] == "sim"
    seeds = [table.assign(seed=one, llr_south=table["llr_south"] + one * is_sim) for one in shifts]
    one, three = (evidence(rows).loc["llr_south", "all"] for rows in (table, pd.concat(seeds)))
    assert three["value"] - one["value"] == pytest.approx(0.2, rel=0.1)
    assert three["error"] == pytest.approx(np.hypot(one["error"], stats.sem(shifts)), rel=0.1)


@pytest.mark.usefixtures("listed")
@pytest.mark.parametrize(("cell", "message"), [("high", "expected a number"), (np.inf, "a finite number")])
def test_a_listed_statistic_is_validated(table, cell, message):
    with pytest.raises(InputError, match=f"llr_north is .*{message}"):
        compare(table.assign(llr_north=cell))


@pytest.mark.usefixtures("listed")
def test_a_column_is_skipped_where_the_table_or_either_dataset_lacks_it(table):
    lacking = [
        table.assign(llr_north=table["llr_north"].mask(table["dataset"] == name))
        for name in ("observed", "sim")
    ]
    for rows in (table.drop(columns="llr_north"), *lacking):
        pd.testing.assert_frame_equal(evidence(rows), evidence(table.drop(columns="llr_north")))
        assert "llr_south" in evidence(rows).index
        assert compare(rows).findings.query("finding == 'not_tested'")["message"].str.contains("halves").any()


@pytest.mark.usefixtures("listed")
def test_images_without_a_value_are_left_out_before_matching(table):
    lost = (table["dataset"] == "sim") & (table["mag"] < 16.5) & (table.index % 2 == 0)
    gaps, shorter = evidence(table.assign(llr_north=table["llr_north"].mask(lost))), evidence(table[~lost])
    pd.testing.assert_frame_equal(gaps.drop("llr"), shorter.drop("llr"))
    pd.testing.assert_frame_equal(
        gaps.loc["llr", ["value", "error"]], evidence(table).loc["llr", ["value", "error"]]
    )


def test_the_llrs_evidence_is_that_of_the_other_tables(table):
    rng = np.random.default_rng(1)
    table[["x_mpc", "y_mpc", "z_mpc"]] = rng.random((len(table), 3))
    table["llr"] += 50 * (table["x_mpc"] > 0.5)
    result = compare(pd.concat(table.assign(seed=s, llr=table["llr"] * (1 + s / 10)) for s in (0, 1)))
    rows, ranking = result.evidence.query("statistic == 'llr'").set_index("subset"), result.ranking.iloc[0]
    assert rows.loc["all", ["value", "error"]].tolist() == pytest.approx(
        ranking[["delta_llr_matched", "delta_llr_matched_err"]].tolist()
    )
    deltas = result.delta_llr.query("dataset == 'sim' and matched").set_index("subset").loc[rows.index]
    assert rows["value"].tolist() == deltas["delta_llr"].tolist()
    assert (rows["error"] > deltas["delta_llr_err"]).all()


def test_columns_share_their_weights_and_draws(table):
    data = Datasets(table.assign(doubled=2 * table["llr"]))
    weights = matching.match_samples(data.observed, data.samples["sim"])
    llr, doubled = assess(Statistic("pair", ("llr", "doubled")), weights, binned=True)
    assert llr.matching is doubled.matching is weights
    np.testing.assert_allclose(doubled.distance(0).draws, 2 * llr.distance(0).draws)


def test_the_whole_error_of_twins_is_paired_too(table):
    observed = table[table["dataset"] == "observed"]
    data = Datasets(pd.concat([observed, observed.assign(dataset="twins", llr=observed["llr"] - 40)]))
    (llr,) = assess(LLR, matching.unmatched(data.observed, data.samples["twins"]))
    assert (llr.value, llr.error) == pytest.approx((-40, 0), abs=1e-9)
