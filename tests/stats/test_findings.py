"""A blocking finding denies a verdict, whether it was given or the comparison found it."""

import numpy as np
import pandas as pd
import pytest

from llrcore.findings import Finding, blocking, findings_in
from llrcore.stats.comparison import compare
from stats.populations import population, scores


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    table = scores(rng, 1000, good={}, poor={"structure": 0.6}, worst={"structure": 0.1})
    return table.assign(
        gini=rng.normal(size=len(table)) + (table["dataset"] != "good") * (table.index >= 2000)
    )


def test_a_blocked_simulation_is_last_and_the_others_keep_their_verdicts(table):
    finding = Finding("good", "units", "blocking", "The pixels of good are negative.")
    plain, result = compare(table), compare(table, findings=iter([finding, finding]))
    assert plain.ranking["dataset"].tolist() == ["good", "poor", "worst"]
    assert plain.pairwise["separable"].all()
    assert result.ranking[["dataset", "verdict", "rankable"]].to_numpy().tolist() == [
        ["poor", "too_smooth", True],
        ["worst", "too_smooth", True],
        ["good", "inconclusive", False],
    ]
    assert result.ranking["reason"].iloc[-1] == finding.message
    assert result.pairwise["separable"].tolist() == (result.pairwise["b"] != "good").tolist()
    assert plain.second_opinion["dataset"].iloc[0] == "good"
    assert result.second_opinion[["dataset", "note"]].iloc[-1].tolist() == ["good", finding.message]
    assert blocking(findings_in(result.findings)) == [finding]


def test_a_blocking_finding_about_the_baseline_blocks_all_and_reorders_none(table):
    table = table[(table["dataset"] != "good") | (table["mag"] > 16.5)]
    result = compare(table, findings=[Finding("observed", "blank", "blocking", "All is blank.")])
    assert result.ranking["dataset"].tolist() == ["poor", "worst", "good"]
    assert set(result.ranking["verdict"]) == {"inconclusive"}
    assert result.ranking["reason"].iloc[0] == "All is blank."
    assert result.ranking["reason"].iloc[2].startswith("All is blank. It has no counterpart")
    assert not result.ranking["rankable"].any()
    assert not result.pairwise["separable"].any()


def test_warnings_and_notes_are_listed_gravest_first_and_change_nothing(table):
    given = [Finding("good", "count", "note", "A note."), Finding("observed", "seeing", "warning", "Beware.")]
    plain, result = compare(table).tables(), compare(table, findings=given).tables()
    own = findings_in(plain.pop("findings"))
    assert [one for one in findings_in(result.pop("findings")) if one not in own] == given[::-1]
    for name, rows in plain.items():
        pd.testing.assert_frame_equal(result[name], rows, check_exact=True)


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("too_few_galaxies", lambda rows: rows[:19]),
        ("observed_uncovered", lambda rows: rows.assign(mag=rows["mag"] + 3)),
        ("simulation_uncovered", lambda rows: rows.assign(mag=rows["mag"].mask(rows.index >= 14, 22))),
        ("too_few_effective", lambda rows: rows.assign(mag=rows["mag"].mask(rows.index >= 19))),
    ],
)
def test_each_obstacle_is_a_blocking_finding_with_its_code(code, spoil):
    rng = np.random.default_rng(1)
    table = population(rng, "observed", 200), population(rng, "sim", 30)
    observed, simulation = (rows.assign(mag=16.0, re_arcsec=3.0, sersic_n=1.0) for rows in table)
    result = compare(pd.concat([observed, spoil(simulation)]))
    assert blocking(findings_in(result.findings)) == [
        Finding("sim", code, "blocking", result.ranking["reason"].item())
    ]


def test_failed_gates_are_one_blocking_finding_about_the_observed(table):
    result = compare(table.assign(llr=table["llr"] + 500 * (table["dataset"] == "twins")))
    message = "A control failed (twins_below_observed), so the scores cannot be trusted."
    assert blocking(findings_in(result.findings)) == [
        Finding("observed", "control_failed", "blocking", message)
    ]
    assert set(result.ranking["reason"]) == {message}
