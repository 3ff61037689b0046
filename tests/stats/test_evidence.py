"""Evidence, tolerances and the separation, on tables of known truth."""

import numpy as np
import pandas as pd
import pytest

from llrcore.errors import InputError
from llrcore.stats.comparison import compare
from llrcore.stats.registry import judged_columns
from stats.populations import population, scores, twins_of, with_catalogue
from support import llr

OTHERS = judged_columns()[1:]


def with_structure(rng, table, **shifts):
    """Add every judged column: unit noise about a trend with magnitude. ``shifts`` move those of ``sim``."""
    noise = pd.DataFrame(rng.normal(size=(len(table), len(OTHERS))), table.index, OTHERS)
    for column, shift in shifts.items():
        noise[column] += shift * (table["dataset"] == "sim")
    return table.join(noise.add(2 * table["mag"], axis=0))


def row(table, **keywords):
    return compare(table, **keywords).ranking.set_index("dataset").loc["sim"]


def findings(table, code):
    return compare(table).findings.query("finding == @code")["message"].tolist()


def test_the_truth_seldom_differs_in_any_of_a_hundred_tests():
    verdicts, pulls = [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        result = compare(with_structure(rng, with_catalogue(rng, scores(rng, 500, sim={"fainter": 0.3}))))
        verdicts.append(result.ranking["verdict"].item())
        tests = result.evidence.query("statistic != 'joint'")
        pulls.append(tests["value"] / tests["error"])
    assert len(result.evidence) > 100
    assert verdicts.count("consistent") >= 28
    assert np.std(pulls) == pytest.approx(1, abs=0.08)


def test_the_right_llr_does_not_excuse_wrong_structure():
    rng = np.random.default_rng(0)
    table = with_structure(rng, scores(rng, 500, sim={}, truth={}), asymmetry_fine_outer=1)
    result = compare(table.assign(map_pixel_arcsec=0.8))
    assert result.ranking[["dataset", "verdict"]].to_numpy().tolist() == [
        ["truth", "consistent"],
        ["sim", "different"],
    ]
    assert result.ranking["diagnosis"][1].startswith(
        "Its galaxies have more asymmetry on scales below 1.3″ at radii of 4.4–8.8″."
    )
    assert (result.evidence["differs"] == (result.evidence["value"].abs() > result.evidence["limit"])).all()


@pytest.mark.parametrize("n", [150, 3000])
def test_the_separation_is_the_length_of_the_shifts_at_any_sample_size(n):
    """Small shifts, which the softened tails leave almost as they are. Their signs would cancel."""
    shifts = dict(zip(OTHERS, [0.3, -0.3] * 4, strict=False))
    rows = []
    for seed in range(12 if n < 1000 else 2):
        rng = np.random.default_rng(seed)
        rows.append(row(with_structure(rng, scores(rng, 1000, sim={"n": n}), **shifts)))
    values, errors = np.transpose([(one["separation"], one["separation_err"]) for one in rows])
    assert values.mean() == pytest.approx(0.3 * np.sqrt(8), rel=0.1)
    assert (np.abs(values - 0.3 * np.sqrt(8)) < 3 * errors).all()
    assert n > 1000 or 0.5 < values.std() / errors.mean() < 1.5


@pytest.mark.parametrize(
    "sign",
    [
        lambda rows: np.where(rows.index % 2, 1, -1),
        lambda rows: np.sign(rows["mag"] - 16.5),
        lambda rows: np.sign(np.log10(rows["sfr_msun_yr"]) - rows["log_mstar_msun"] + 11),
    ],
    ids=["at random", "by magnitude", "by star formation"],
)
def test_errors_that_cancel_in_the_mean_do_not_in_the_separation(sign):
    rng = np.random.default_rng(1)
    table = with_catalogue(rng, scores(rng, 1000, sim={}, slightly_smooth={"offset": -15}))
    is_sim = table["dataset"] == "sim"
    changes = 70 * sign(table[is_sim])
    table.loc[is_sim, "llr"] += changes - changes.mean()
    result = row(table)
    assert abs(result["delta_llr_matched"]) < 3 * result["delta_llr_matched_err"]
    assert (result["verdict"], result["rank"]) == ("different", 2)


@pytest.mark.parametrize(
    ("psf_shift", "offset", "verdict"),
    [(-6, -4, "consistent"), (-6, -14, "too_smooth"), (-20, -14, "consistent")],
)
def test_a_difference_counts_only_beyond_what_the_controls_shift(psf_shift, offset, verdict):
    table = scores(np.random.default_rng(2), 10_000, sim={"offset": offset})
    observed = table[table["dataset"] == "observed"][:1000]
    controls = observed.assign(dataset="psf_width", llr=observed["llr"] + psf_shift)[["dataset", "id", "llr"]]
    result = compare(table, control_scores=controls)
    assert result.ranking["verdict"].item() == verdict
    assert result.evidence.query("statistic == 'llr'")["tolerance"].item() == pytest.approx(
        -psf_shift, abs=0.5
    )


@pytest.mark.parametrize(("ratios", "word"), [((0.75, 1), "rounder"), ((0.35, 0.55), "flatter")])
def test_other_axis_ratios_are_matched_and_reported(ratios, word):
    rng = np.random.default_rng(3)
    table = scores(rng, 2000, sim={})
    is_sim = table["dataset"] == "sim"
    table["axis_ratio"] = np.where(is_sim, rng.uniform(*ratios, len(table)), rng.uniform(0.35, 1, len(table)))
    table["llr"] += 200 * (table["axis_ratio"] - 0.67) * (table["dataset"] != "twins")
    assert row(table.drop(columns="axis_ratio"))["verdict"].startswith("too_")
    assert row(table)["verdict"] == "consistent"
    assert word in findings(table, "flattening_differs")[0]


def test_differences_in_the_population_are_findings_in_plain_words():
    table = scores(np.random.default_rng(4), 4000, sim={"fainter": 1.7}, same={})
    table.loc[table["dataset"] == "sim", ["re_arcsec", "sersic_n"]] *= [2, 0.5]
    found = compare(table).findings.query("finding.str.endswith('_differs')")
    assert set(found["dataset"]) == {"sim"}
    magnitude, size, index = found["message"]
    assert magnitude == "Its galaxies are 1.7 mag fainter than the observed galaxies."
    assert (size.split()[4], index.split()[6]) == ("larger", "lower")
    assert [float(size.split()[3][:-1]), float(index.split()[5][:-1])] == pytest.approx([100, 50], abs=6)


def test_a_simulation_that_is_mostly_junk_is_not_consistent():
    table = scores(np.random.default_rng(5), 1000, sim={"n": 5000}, smooth={"structure": 0.5})
    table.loc[(table["dataset"] == "sim") & (table.index % 5 > 0), "re_arcsec"] = 200
    result = row(table)
    assert (result["verdict"], result["rank"], result["rankable"]) == ("inconclusive", 2, False)
    assert result["reason"].startswith("80% of its galaxies have no observed match")


def test_a_simulation_without_quiescent_galaxies_is_not_consistent():
    rng = np.random.default_rng(6)
    table = with_catalogue(rng, scores(rng, 1000, sim={}))
    assert row(table)["verdict"] == "consistent"
    result = row(table.assign(sfr_msun_yr=table["sfr_msun_yr"].mask(table["dataset"] == "sim", 100)))
    assert result["verdict"] == "inconclusive"
    assert "observed quiescent ones" in result["reason"]


def test_a_bare_table_says_what_was_not_tested():
    rng = np.random.default_rng(7)
    table = scores(rng, 500, sim={})
    (message,) = findings(table, "not_tested")
    for lacking in (
        "likelihood under the observed",
        "radius and scale",
        "axis ratio",
        "tolerance",
        "closure",
    ):
        assert lacking in message
    assert "radius and scale" not in findings(with_structure(rng, table), "not_tested")[0]
    assert findings(table, "training_scatter_unknown")
    assert not findings(pd.concat([table.assign(seed=0), table.assign(seed=1)]), "training_scatter_unknown")


def test_scores_of_two_references_are_refused():
    table = scores(np.random.default_rng(8), 50, sim={})
    with pytest.raises(InputError, match=r"2 references \(a, b\)"):
        compare(table.assign(reference_id=np.where(table["dataset"] == "sim", "b", "a")))
    controls = table[:50].assign(dataset="blurred", reference_id="b")
    with pytest.raises(InputError, match="2 references"):
        compare(table.assign(reference_id="a"), control_scores=controls)


@pytest.mark.parametrize(
    "column", ["llr", "logp_observed", "detail_fine_centre", "axis_ratio", "seeing_arcsec"]
)
@pytest.mark.parametrize(
    "values", [[0.5], [0.5, 1.0], [0.5] * 19 + [1.0]], ids=["constant", "two", "mostly tied"]
)
def test_tied_values_leave_every_number_finite(column, values):
    rng = np.random.default_rng(9)
    observed = population(rng, "observed", 200)
    table = pd.concat([observed, twins_of(rng, observed), population(rng, "sim", 200)], ignore_index=True)
    table = with_structure(rng, table).assign(**{column: rng.choice(values, len(table))})
    result = compare(table)
    assert np.isfinite(result.evidence[["value", "error", "limit"]]).all(axis=None)
    assert not result.evidence["differs"].any()


@pytest.mark.parametrize(("options", "varied"), [({"structure": 0.1}, False), ({"cancelling": 100}, True)])
def test_only_galaxies_that_err_both_ways_are_called_too_varied(options, varied):
    assert (
        "too much scatter" in row(scores(np.random.default_rng(10), 500, sim=options))["diagnosis"]
    ) == varied


def test_unmatched_junk_widens_no_tolerance():
    rng = np.random.default_rng(11)
    table = scores(rng, 1000, sim={"structure": 0.8})
    junk = population(rng, "sim", 800).assign(id=lambda rows: "junk-" + rows["id"], mag=22.0, sersic_n=70.0)
    plain, padded = compare(table), compare(pd.concat([table, junk]))
    assert padded.ranking["verdict"].item() == "too_smooth"
    np.testing.assert_allclose(padded.evidence["tolerance"], plain.evidence["tolerance"], rtol=0.1)


def test_bad_galaxies_cannot_hide_behind_missing_values():
    rng = np.random.default_rng(12)
    table = with_structure(rng, scores(rng, 500, sim={}))
    table.loc[(table["dataset"] == "sim") & (table.index % 4 == 0), "llr_outer"] = np.nan
    assert row(table)["reason"].startswith("25% of its images lack a statistic, such as llr_outer")


def test_a_simulation_gains_no_rank_by_lacking_statistics_or_subsets():
    rng = np.random.default_rng(13)
    table = with_structure(rng, with_catalogue(rng, scores(rng, 500, sim={}, smooth={"structure": 0.5})))
    is_sim = table["dataset"] == "sim"
    assert compare(table).pairwise[["a", "separable"]].to_numpy().tolist() == [["sim", True]]
    for columns, first in ((OTHERS, "smooth"), (["sfr_msun_yr"], "sim")):
        lacking = table.assign(**{name: table[name].mask(is_sim) for name in columns})
        assert compare(lacking).pairwise[["a", "separable"]].to_numpy().tolist() == [[first, False]]


def test_seeing_that_few_galaxies_state_is_not_used():
    rng = np.random.default_rng(14)
    table = with_structure(rng, scores(rng, 500, sim={}))
    known = (table.index < 5) | (table["dataset"] == "sim")
    partly = table.assign(seeing_arcsec=np.where(known, rng.uniform(1, 2, len(table)), np.nan))
    pd.testing.assert_frame_equal(compare(partly).evidence, compare(table).evidence)


def test_closure_uses_only_what_the_twins_have():
    rng = np.random.default_rng(15)
    table = with_structure(rng, scores(rng, 300, sim={}))
    is_twin = table["dataset"] == "twins"
    table.loc[is_twin, "llr_inner"] -= 5
    closure = table[is_twin].assign(dataset="closure")
    for missing in (is_twin, is_twin & (table.index % 2 == 0)):
        lacking = table.assign(llr_inner=table["llr_inner"].mask(missing))
        assert row(lacking, control_scores=closure)["verdict"] == "consistent"


def test_twins_with_ids_of_their_own_give_the_same_gap():
    table = scores(np.random.default_rng(16), 1000, sim={"structure": 0.5})
    is_twin = table["dataset"] == "twins"
    controls = table[:100].assign(dataset="particle_sampled")
    table.loc[is_twin, "id"] = (np.arange(1000) + 998).astype(str)
    result = row(table, control_scores=controls)
    assert f"{-result['share_of_gap']:.0%} of the gap" in result["diagnosis"]


def test_a_block_that_the_scores_record_is_not_lost():
    table = scores(np.random.default_rng(17), 500, sim={})
    result = row(table.assign(blocked_by=table["dataset"].map({"sim": "suspect_unit"})))
    assert (result["verdict"], "suspect_unit" in result["reason"]) == ("inconclusive", True)


def test_the_amount_of_structure_is_measured_in_the_way_that_fading_moves_the_galaxies():
    rng = np.random.default_rng(3)
    table = with_structure(rng, scores(rng, 2000, sim={}), residual_medium=-0.4)
    observed = table[table["dataset"] == "observed"]
    faded = observed.assign(dataset="faded", residual_medium=observed["residual_medium"] - 0.5)
    blurred = observed.assign(dataset="psf_width")

    def amount(*controls):
        evidence = compare(table, control_scores=pd.concat(controls)).evidence
        return evidence.query("statistic == 'structure'")["value"].item()

    assert amount(blurred, faded) == pytest.approx(-0.4, abs=0.1)
    assert abs(amount(blurred)) < 0.1


def test_a_sample_too_small_for_a_verdict_is_told_of_a_gross_difference_and_of_no_other():
    told = {0: [], 4: []}
    for seed in range(10):
        for shift, found in told.items():
            rng = np.random.default_rng(seed)
            one = row(with_structure(rng, scores(rng, 400, sim={"n": 18}), asymmetry_fine_outer=shift))
            assert (one["verdict"], one["rankable"], np.isnan(one["separation"])) == (
                "inconclusive",
                False,
                True,
            )
            found.append("can be compared differ. Its galaxies have more asymmetry" in one["diagnosis"])
    assert not any(told[0])
    assert sum(told[4]) >= 6


def test_the_summary_says_why_a_verdict_is_open_and_what_a_small_sample_shows(tmp_path):
    rng = np.random.default_rng(0)
    table = with_structure(rng, scores(rng, 400, sim={"n": 19}, some={"n": 45}), asymmetry_fine_outer=6)
    table.to_csv(tmp_path / "scores.csv", index=False)
    printed = " ".join(llr("compare", tmp_path / "scores.csv", "--out", tmp_path / "out").stdout.split())
    assert "sim: The galaxies that can be compared differ." in printed
    assert "some: No difference exceeds the errors, but" in printed
