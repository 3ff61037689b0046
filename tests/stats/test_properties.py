"""What must hold for any table."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from llrcore.findings import FINDINGS, Finding
from llrcore.io.schema import Schema
from llrcore.stats import tables as definitions
from llrcore.stats.comparison import compare
from stats.populations import population, scores, with_catalogue


def full_table(rng, n, **simulations):
    """Return a table with two seeds, some galaxies seen twice, and the optional columns."""
    table = with_catalogue(rng, scores(rng, n, **simulations))
    for name in ("x_mpc", "y_mpc", "z_mpc", "gini", "llr_outside", "llr_repeat"):
        table[name] = rng.random(len(table))
    table["galaxy_id"] = (table["id"].astype(int) * 3 // 4).astype(str)
    return pd.concat([table.assign(seed=s, llr=table["llr"] + rng.normal(0, 5, len(table))) for s in (0, 1)])


@pytest.fixture(scope="module")
def table():
    return full_table(np.random.default_rng(0), 800, a={"fainter": 0.3}, b={"structure": 0.7}, c={"n": 100})


@pytest.fixture(scope="module")
def result(table):
    return compare(table)


def test_row_order_changes_nothing(table, result):
    for name, rows in compare(table.sample(frac=1, random_state=0)).tables().items():
        pd.testing.assert_frame_equal(rows, result.tables()[name], check_exact=True)


def test_other_simulations_change_nothing(table, result):
    alone = compare(table[~table["dataset"].isin(["a", "c"])])
    for name in ("delta_llr", "ranking", "error_budget", "second_opinion", "evidence"):
        ours, theirs = (
            rows[rows["dataset"] == "b"]
            .drop(columns=["rank", "llr_rank"], errors="ignore")
            .reset_index(drop=True)
            for rows in (alone.tables()[name], result.tables()[name])
        )
        pd.testing.assert_frame_equal(ours, theirs)


def test_the_seed_changes_no_estimate(table, result):
    columns = ["dataset", "distance", "delta_llr_matched", "delta_llr_matched_err"]
    pd.testing.assert_frame_equal(compare(table, seed=1).ranking[columns], result.ranking[columns])


def test_units_and_zero_points_change_no_verdict(table, result):
    moved = table.assign(llr=2 * table["llr"] + 1000, mag=table["mag"] - 36, re_arcsec=table["re_arcsec"] * 5)
    ranking = compare(moved).ranking
    assert ranking["verdict"].tolist() == result.ranking["verdict"].tolist()
    for name in ("distance", "distance_err", "distance_upper", "margin", "delta_llr_matched"):
        np.testing.assert_allclose(ranking[name], 2 * result.ranking[name], rtol=1e-5)


@pytest.mark.parametrize(
    ("observed", "simulated"), [(43, 22), (43, 1), (1, 22), (1, 1), (2, 2), (3, 9), (12, 12)]
)
def test_tiny_samples_give_a_raw_difference_and_no_verdict(observed, simulated):
    rng = np.random.default_rng(observed)
    table = with_catalogue(rng, scores(rng, observed, sim={"n": simulated, "fainter": 1.5}))
    means = table.groupby("dataset")["llr"].mean()
    row = compare(table.assign(gini=rng.random(len(table)))).ranking.iloc[0]
    assert (row["verdict"], row["rank"]) == ("inconclusive", 1)
    assert row["delta_llr_raw"] == pytest.approx(means["sim"] - means["observed"])
    assert np.isnan(row["delta_llr_raw_err"]) == (min(observed, simulated) == 1)


@pytest.mark.parametrize("seed", range(25))
def test_awkward_tables_give_orderly_results(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 9, 15, 30, 80], 3)
    table = full_table(rng, sizes[0], a={"n": sizes[1], "fainter": rng.uniform(0, 2)}, b={"n": sizes[2]})
    spoilers = [
        {"llr": 7.0},
        {"llr": table["llr"].round(-2)},
        {"sersic_n": 4.0, "x_mpc": 1.0},
        {"mag": table["mag"].round(), "re_arcsec": np.ceil(table["re_arcsec"])},
        {"mag": table["mag"].mask(table["gini"] < 0.3)},
        {"re_arcsec": np.nan},
        {"gini": table["gini"].where(table["dataset"] != "a")},
        {
            "llr": table["llr"].mask(table["id"] == "0", 1e7),
            "mag": table["mag"].mask(table["id"] == "1", 2.0),
        },
    ]
    table = table.assign(**spoilers[seed % len(spoilers)]).drop(columns="log_mstar_msun")
    result = compare(table)
    assert result.ranking["rank"].tolist() == [1, 2]
    assert result.ranking["reason"].str.endswith(".").all()
    assert not (result.ranking["distance_upper"] < result.ranking["distance"]).any()
    assert (result.ranking.loc[result.ranking["n_effective"] < 20, "verdict"] == "inconclusive").all()
    for rows in result.tables().values():
        assert not np.isinf(rows.select_dtypes("float")).any(axis=None)
        rows.to_parquet()


def test_each_table_has_its_schemas_columns_and_types_with_or_without_rows(table):
    schemas = {one.name: one for one in (*vars(definitions).values(), FINDINGS) if isinstance(one, Schema)}
    suite = table.assign(suite="s", parameter_x=pd.factorize(table["dataset"])[0], sharper_change_llr=1.0)
    full = compare(suite, findings=[Finding("a", "code", "note", "A note.")]).tables()
    full["simulations"].pop("parameter_x")
    bare = compare(table[table["dataset"] == "observed"]).tables()
    assert set(full) == set(schemas)
    for name, schema in schemas.items():
        assert len(full[name])
        for rows in (full[name], bare[name], pd.read_parquet(io.BytesIO(bare[name].to_parquet()))):
            assert list(rows.dtypes.astype(str).items()) == list(schema.columns.items())


def test_the_statistics_import_nothing_that_draws():
    script = """
import importlib, pkgutil, sys, llrcore.stats
for module in pkgutil.iter_modules(llrcore.stats.__path__, "llrcore.stats."):
    importlib.import_module(module.name)
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True, text=True).stdout
    assert "llrcore.stats.planes" in loaded.split()
    assert not {"matplotlib", "llrcore.report"} & set(loaded.split())


def test_observed_alone_gives_empty_tables_with_their_columns():
    tables = compare(population(np.random.default_rng(0), "observed", 50)).tables()
    assert [name for name, rows in tables.items() if len(rows)] == ["delta_llr", "findings"]
    assert list(tables["ranking"])[:5] == ["dataset", "rank", "distance", "distance_err", "verdict"]
    assert list(tables["controls"])[:4] == ["control", "value", "limit", "passed"]
    assert (
        " ".join(list(tables["delta_llr"])[:7]) == "dataset subset matched n mean_llr delta_llr delta_llr_err"
    )
