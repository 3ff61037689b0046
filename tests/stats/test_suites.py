"""Paired comparisons and best values, on suites of known truth."""

import numpy as np
import pandas as pd
import pytest

from llrcore.catalogs.scores import read_scores
from llrcore.errors import InputError
from llrcore.findings import Finding
from llrcore.stats.comparison import compare
from llrcore.stats.registry import judged_columns
from stats.populations import population, twins_of
from support import llr

OTHERS = judged_columns()[1:]


def suite(rng, values, *, n=150, change=None, columns=(), shared=True):
    """Observed galaxies, and a member for each value. By default it scales the LLR, and the truth is 1."""

    def galaxies(dataset, count):
        rows = population(rng, dataset, count)
        return rows.assign(**{name: rng.normal(size=count) for name in columns})

    observed, same, members = galaxies("observed", 400), galaxies("", n), []
    for value in values:
        rows = (same if shared else galaxies("", n)).assign(
            dataset=f"at {value}", suite="s", parameter_x=value
        )
        rows = change(rows, value) if change else rows.assign(llr=value * rows["llr"])
        noise = {name: rng.normal(0, 3 if name == "llr" else 0.02, n) for name in ("llr", "mag", *columns)}
        members.append(rows.assign(**{name: rows[name] + one for name, one in noise.items()}))
    return pd.concat([observed, twins_of(rng, observed), *members], ignore_index=True)


def fit(table, parameter="x", subset="all", **keywords):
    return compare(table, **keywords).trends.query("parameter == @parameter and subset == @subset").iloc[0]


def pair(table):
    return compare(table).pairwise.iloc[0]


def codes(result):
    return set(result.findings.query("dataset != 'observed'")["finding"]) - {
        "subsets_not_tested",
        "no_varied_parameter",
    }


def test_pairing_separates_variants_5_percent_apart_with_errors_that_match_their_scatter():
    tables = [suite(np.random.default_rng(seed), [0.6, 0.63]) for seed in range(25)]
    pairs = pd.DataFrame(map(pair, tables))
    assert (pairs["a"] == "at 0.63").all()
    assert (pairs["delta_llr"] > 5 * pairs["delta_llr_err"]).all()
    assert 0.7 < pairs["delta_llr"].std() / pairs["delta_llr_err"].mean() < 1.3
    assert pairs["separable"].mean() > 0.8
    alone = pair(tables[0].drop(columns="suite"))
    assert abs(alone["delta_llr"]) == pytest.approx(pairs["delta_llr"].iloc[0], rel=0.25)
    assert (alone["paired"], alone["separable"], alone["n_shared"]) == (False, False, 0)
    assert alone["delta_llr_err"] > 5 * pairs["delta_llr_err"].iloc[0]


def test_a_galaxy_at_the_edge_of_the_range_counts_in_both_members_or_in_neither():
    table = suite(np.random.default_rng(0), [1, 2], change=lambda rows, _: rows)
    edge = (table["suite"] == "s") & (table["id"] == "0")
    brightest = table["mag"][table["dataset"] == "observed"].min()
    table.loc[edge, ["mag", "llr"]] = [[brightest + 0.001, 3000], [brightest - 0.001, 3000]]
    assert abs(pair(table.drop(columns="suite"))["delta_llr"]) > 3
    assert abs(pair(table)["delta_llr"]) < 1  # three times the noise of 150 pairs


def test_unshared_galaxies_count_in_a_members_realism_and_in_a_pair_only_if_they_are_most():
    table = suite(np.random.default_rng(0), [0.8, 1], n=400)
    number, both = table["id"].astype(int), pair(table)
    table = table.assign(llr=table["llr"] + 200 * ((table["dataset"] == "at 1") & (number < 80)))
    few, most = (compare(table[(table["dataset"] != "at 0.8") | (number >= first)]) for first in (80, 300))
    assert few.pairwise["shared_only"][0]
    assert abs(few.pairwise["delta_llr"][0]) == pytest.approx(both["delta_llr"], rel=0.1)
    assert few.trends["offset"][1] > 3 * few.trends["offset_err"][1]
    assert most.pairwise[["paired", "shared_only"]].iloc[0].tolist() == [True, False]
    assert abs(most.pairwise["delta_llr"][0]) > 1.5 * both["delta_llr"]


def test_a_variant_that_only_brightens_its_galaxies_along_the_true_relation_does_not_differ():
    def brighter(rows, value):
        return rows.assign(mag=rows["mag"] - value, llr=rows["llr"] * np.exp(0.8 * value))

    row = pair(suite(np.random.default_rng(0), [0, 0.3], n=600, change=brighter))
    assert row["paired"]
    assert abs(row["delta_llr"]) < min(3 * row["delta_llr_err"], 8)  # the raw means are 41 nats apart


def test_members_that_differ_only_in_noise_and_in_a_few_galaxies_are_seldom_told_apart():
    rows = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        table = suite(
            rng, [1, 2], change=lambda rows, _: rows.assign(llr=0.7 * rows["llr"]), columns=OTHERS[:5]
        )
        row = pair(table[(table["suite"] != "s") | (rng.random(len(table)) > 0.1)])
        rows.append(row.copy())
        rows[-1]["pull"] = row["delta_llr"] / row["delta_llr_err"]
    pairs = pd.DataFrame(rows)
    assert 0.7 < np.sqrt(np.mean(pairs["pull"] ** 2)) < 1.3
    assert pairs["separable"].sum() <= 4  # 2 are expected
    assert (pairs["difference_sigma"] > 2).sum() <= 4


def test_galaxies_of_one_member_are_counted_overall_and_by_subset_and_views_count_once():
    table = suite(np.random.default_rng(0), [1, 0.5]).assign(galaxy_id=lambda rows: rows["id"])
    number = table["id"].astype(int)
    table = table.assign(half=number // 75)
    table = table[
        ~((table["dataset"] == "at 1") & (number < 10) | (table["dataset"] == "at 0.5") & (number > 119))
    ]
    again = table[table["suite"] == "s"].assign(
        id=lambda rows: rows["id"] + "b", llr=lambda rows: rows["llr"] + 1e-6
    )
    result, viewed = (
        compare(one, subsets={"first": {"half": 0}}) for one in (table, pd.concat([table, again]))
    )
    for one in (result, viewed):
        counts = one.pairwise_subsets.set_index("subset")[["n_shared", "n_only_a", "n_only_b"]]
        assert counts.T.to_dict("list") == {"all": [110, 30, 10], "first": [65, 0, 10]}
    means = result.delta_llr.query("matched and subset == 'first'").set_index("dataset")["delta_llr"]
    assert result.pairwise_subsets["delta_llr"][1] == pytest.approx(means["at 1"] - means["at 0.5"], rel=0.1)
    assert viewed.pairwise["delta_llr_err"][0] == pytest.approx(result.pairwise["delta_llr_err"][0], rel=0.02)


@pytest.mark.parametrize("numbered_by_brightness", [False, True])
def test_equal_ids_of_other_galaxies_are_not_paired(numbered_by_brightness):
    table = suite(np.random.default_rng(0), [0.8, 1.2], n=1000, shared=False)
    if numbered_by_brightness:
        ranks = table.groupby("dataset")["mag"].rank(method="first").astype(int).astype(str)
        table["id"] = table["id"].where(table["suite"].isna(), ranks)
    result = compare(table)
    assert codes(result) == {"not_same_galaxies"}
    pd.testing.assert_frame_equal(result.pairwise, compare(table.drop(columns="suite")).pairwise)
    alone = result.ranking["delta_llr_matched_err"]
    assert alone.min() < result.pairwise["delta_llr_err"][0] < np.hypot(*alone)


def test_galaxies_that_a_variant_changes_are_still_paired_and_only_the_stranger_is_named():
    rng = np.random.default_rng(0)

    def evolved(rows, value):
        sizes = rows["re_arcsec"] * value**0.3 * 10 ** rng.normal(0, 0.1, 150)
        return rows.assign(mag=rows["mag"] + rng.normal(0, 0.3, 150), re_arcsec=sizes)

    stranger = population(rng, "stranger", 150).assign(suite="s")
    result = compare(pd.concat([suite(rng, [1, 2], change=evolved), stranger]))
    assert result.pairwise.query("paired")[["a", "b"]].isin(["at 1", "at 2"]).to_numpy().tolist() == [
        [True] * 2
    ]
    assert result.findings.query("finding == 'not_same_galaxies'")["dataset"].tolist() == ["stranger"]


def test_cosmic_variance_and_seeds_count_only_where_members_differ_in_them():
    table = suite(np.random.default_rng(0), [1, 0.9], n=400)
    place = {
        axis: table["id"].astype(int) // step % 2 for axis, step in (("x_mpc", 1), ("y_mpc", 2), ("z_mpc", 4))
    }
    plain, table = pair(table)["delta_llr_err"], table.assign(**place)
    both, one = table["suite"] == "s", table["dataset"] == "at 1"
    assert pair(table.assign(llr=table["llr"] + 10 * both * table["x_mpc"]))["delta_llr_err"] < 1.3 * plain
    # Four of eight regions are 40 nats higher: the error of their mean is 20 / √7.
    uneven = pair(table.assign(llr=table["llr"] + 40 * one * table["x_mpc"]))["delta_llr_err"]
    assert uneven == pytest.approx(20 / np.sqrt(7), rel=0.15)
    for moved, error in ((both, plain), (one, np.hypot(plain, 10))):
        seeds = [table.assign(seed=seed, llr=table["llr"] + 10 * seed * moved) for seed in (-1, 1)]
        assert pair(pd.concat(seeds))["delta_llr_err"] == pytest.approx(error, rel=0.3)


@pytest.mark.parametrize("shared", [True, False])
def test_the_interval_covers_the_truth_at_its_stated_rate(shared):
    values = [0.6, 0.85, 1.2, 1.6]
    fits = pd.DataFrame(fit(suite(np.random.default_rng(seed), values, shared=shared)) for seed in range(40))
    assert ((fits["best_low"] < 1) & (fits["best_high"] > 1)).sum() >= 38
    assert ((fits["best_low_statistical"] < 1) & (fits["best_high_statistical"] > 1)).sum() >= 35
    assert fits["best"].mean() == pytest.approx(1, abs=3 * fits["best"].sem())
    sigma = (fits["best_high_statistical"] - fits["best_low_statistical"]).median() / (2 * 1.96)
    assert 0.6 < fits["best"].std() / sigma < 1.3


def test_a_parameter_that_leaves_the_llr_alone_is_found_from_the_other_statistics():
    def change(rows, value):
        return rows.assign(**{name: rows[name] - 0.5 * (value - 3) for name in OTHERS[4:8]})

    result = compare(suite(np.random.default_rng(0), [1, 2, 4, 6], change=change, columns=OTHERS))
    assert (result.pairwise["delta_llr"].abs() < 3 * result.pairwise["delta_llr_err"]).all()
    assert (result.pairwise["difference_sigma"] > 5).all()
    row = result.trends.iloc[0]
    assert (row["status"], pd.isna(row["consistent"])) == ("within_range", True)
    assert 2.6 < row["best_low_statistical"] < 3 < row["best_high_statistical"] < 3.4
    assert result.trends["offset"].is_monotonic_increasing


def test_a_fault_that_no_value_mends_gives_no_interval():
    def change(rows, value):
        return rows.assign(llr=value * rows["llr"], **{OTHERS[5]: rows[OTHERS[5]] + 2})

    row = fit(suite(np.random.default_rng(0), [0.6, 0.9, 1.3], change=change, columns=OTHERS))
    assert (row["status"], row["consistent"]) == ("no_consistent_value", False)
    assert np.isnan([row["best_low"], row["best_high"]]).all()
    assert row["summary"].startswith("No value of x in the range tried (0.6 to 1.3) is consistent")


@pytest.mark.parametrize(
    ("values", "status", "interval"),
    [([0.2, 0.4, 0.5], "above_range", (0.5, np.inf)), ([2, 3], "below_range", (-np.inf, 2))],
)
def test_a_best_value_outside_the_range_is_not_extrapolated(values, status, interval):
    row = fit(suite(np.random.default_rng(0), values))
    assert (row["status"], (row["best_low"], row["best_high"]), row["consistent"]) == (
        status,
        interval,
        False,
    )
    assert np.isnan(row["best"])
    assert f"lies {status[:5]} the range tried" in row["summary"]


def test_a_parameter_without_effect_has_no_best_value():
    row = fit(suite(np.random.default_rng(0), [1, 2, 3], change=lambda rows, _: rows))
    assert (row["status"], row["consistent"], np.isnan(row["best"])) == ("unconstrained", True, True)


def test_a_parameter_that_acts_on_one_kind_of_galaxy_is_fitted_for_that_kind():
    def change(rows, value):
        return rows.assign(llr=rows["llr"] * np.where(rows["id"].astype(int) % 2, value, 1))

    table = suite(np.random.default_rng(0), [0.4, 0.8, 1.8], n=400, change=change)
    table = table.assign(log_mstar_msun=10.0, sfr_msun_yr=1.0 - table["id"].astype(int) % 2)
    rows = compare(table).trends.drop_duplicates("subset").set_index("subset")
    assert rows["status"]["star_forming"] == "unconstrained"
    assert rows["best"]["quiescent"] == pytest.approx(1, abs=0.15)


def test_several_parameters_are_held_tied_or_confounded():
    values = [0.6, 0.9, 1.3, 1.7]
    table = suite(np.random.default_rng(0), values)

    def with_y(*settings):
        return table.assign(parameter_y=table["parameter_x"].map(dict(zip(values, settings, strict=True))))

    tied = fit(with_y(8, 4, 2, 1))
    assert (tied["status"], tied["varies_with"], tied["best"]) == ("within_range", "y", fit(table)["best"])
    assert "varies together with y" in tied["summary"]
    mixed = fit(with_y(3, 1, 4, 2))
    assert (mixed["status"], mixed["varies_with"], np.isnan(mixed["best"])) == ("confounded", "y", True)
    held = compare(with_y(5, 5, 5, 7)).trends.query("parameter == 'x'")
    assert held["fitted"].tolist() == [True, True, True, False]
    assert held["summary"].iloc[0].endswith("This is with y = 5.")


def test_a_blocked_member_is_not_fitted_and_a_failed_gate_denies_any_value():
    table = suite(np.random.default_rng(0), [0.6, 0.9, 1.3])
    trends = compare(table, findings=[Finding("at 0.9", "wrong_band", "blocking", "Wrong.")]).trends
    assert trends["fitted"].tolist() == [True, False, True]
    row = fit(table, findings=[Finding("observed", "control_failed", "blocking", "Failed.")])
    assert (row["status"], np.isnan(row["best"])) == ("unconstrained", True)


def test_a_suite_changes_no_members_own_numbers_and_row_order_changes_nothing():
    table = suite(np.random.default_rng(0), [0.6, 1.3])
    result, alone = compare(table), compare(table.drop(columns=["suite", "parameter_x"]))
    for name in ("ranking", "delta_llr", "evidence"):
        pd.testing.assert_frame_equal(result.tables()[name], alone.tables()[name])
    for name, shuffled in compare(table.sample(frac=1, random_state=0)).tables().items():
        pd.testing.assert_frame_equal(shuffled, result.tables()[name])


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("parameter_x", lambda rows: rows["mag"], "describes a whole simulation"),
        ("parameter_x", "high", "at 0.6: parameters.x: .*number"),
        ("parameter_x", np.inf, "finite"),
        ("dataset_label", "one", "shown as 'one'"),
    ],
)
def test_a_description_that_cannot_be_right_is_refused(column, values, message):
    with pytest.raises(InputError, match=message):
        compare(suite(np.random.default_rng(0), [0.6, 1.3]).assign(**{column: values}))


def test_llr_compare_takes_a_suite_from_its_table_or_study_and_prints_the_best_value(tmp_path):
    suite(np.random.default_rng(0), [1.3, 0.6, 0.9]).to_csv(tmp_path / "scores.csv", index=False)
    (tmp_path / "study.yaml").write_text("simulations:\n  at 0.9: {images: a/*, label: '[b]Mine'}\n")
    printed = llr("compare", tmp_path / "scores.csv", "--study", tmp_path / "study.yaml", "--out", tmp_path)
    trends, listed = (
        pd.read_parquet(tmp_path / f"tables/{name}.parquet") for name in ("trends", "simulations")
    )
    assert listed.to_numpy().tolist() == [
        ["at 0.9", "[b]Mine", "s", 0.9],
        ["at 1.3", "at 1.3", "s", 1.3],
        ["at 0.6", "at 0.6", "s", 0.6],
    ]
    assert trends["best_low"][0] < 1 < trends["best_high"][0]
    assert f"Suite s: {trends['summary'][0]}" in printed.stdout


@pytest.mark.parametrize("values", [[0.1, 10], [0.1, 1, 10], [0, 0.1, 1, 10]])
@pytest.mark.parametrize("acts", [lambda x: 60 * np.log10((x + 0.01) / 0.31), lambda x: 30 * (x - 0.3)])
def test_the_interval_holds_the_truth_whether_a_parameter_acts_by_its_value_or_its_logarithm(values, acts):
    rng = np.random.default_rng(0)
    found = fit(suite(rng, values, n=600, change=lambda rows, x: rows.assign(llr=rows["llr"] + acts(x))))
    assert found["best_low"] < 0.3 < found["best_high"]


def test_a_parameter_keeps_its_spelling_through_a_table(tmp_path):
    table = suite(np.random.default_rng(0), [0.5, 1], n=30).rename(columns={"parameter_x": "parameter_E-SN"})
    table.to_csv(tmp_path / "scores.csv", index=False)
    assert "parameter_E-SN" in read_scores(str(tmp_path / "scores.csv"), measured=True)
