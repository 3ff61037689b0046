import numpy as np
import pandas as pd
import pytest
from scipy import stats

from llrcore.errors import InputError
from llrcore.stats.comparison import compare
from stats.populations import population, scores

SHIFTS = {
    "blurred": -80,
    "particle_sampled": 60,
    "psf_width": -14,
    "centring": 1,
    "sky_level": 2,
    "zero_point": 5,
}


@pytest.fixture
def table():
    return scores(np.random.default_rng(0), 500, same={}, near={"offset": -5}, smooth={"structure": 0.5})


@pytest.fixture
def controls(table):
    rng = np.random.default_rng(1)
    some, twins = (table[table["dataset"] == name][::5] for name in ("observed", "twins"))
    parents = dict.fromkeys(SHIFTS, some) | {"particle_sampled": twins}
    return pd.concat(
        [
            population(rng, "training", 500),
            population(rng, "empty_sky", 100, structure=0),
            *(rows.assign(dataset=name, llr=rows["llr"] + SHIFTS[name]) for name, rows in parents.items()),
        ],
        ignore_index=True,
    )[["dataset", "id", "llr"]]


def test_sound_controls_pass_and_shifts_are_paired(table, controls):
    result = compare(table, control_scores=controls)
    rows = result.controls.set_index("control")
    gates = rows[rows["gate"]]
    assert gates.index.tolist() == [
        "twins_below_observed",
        "empty_sky",
        "training_matches_held_out",
    ]
    assert gates["passed"].all()
    assert rows.loc[~rows["gate"], ["limit", "passed"]].isna().all(axis=None)
    assert rows.loc[list(SHIFTS), "value"].to_dict() == pytest.approx(SHIFTS)
    assert rows.loc[list(SHIFTS), "error"].max() < 1e-9
    assert result.pairwise["below_systematics"].tolist() == (result.pairwise["b"] != "smooth").tolist()


def test_twin_rows_have_their_known_values(table):
    rows = compare(table.assign(llr_outside=0.1 * table["llr"] + 3)).controls.set_index("control")
    gaps = table["llr"].to_numpy()[:500] - table["llr"].to_numpy()[500:1000]
    assert rows.loc["twins_below_observed", ["value", "error"]].tolist() == pytest.approx(
        [gaps.mean(), stats.sem(gaps)]
    )
    assert rows.loc["twins_outscored", "value"] == pytest.approx(np.mean(gaps > 0))
    assert rows.loc["gap_outside_galaxy", ["value", "error"]].tolist() == pytest.approx([0.1, 0])


def test_rows_without_inputs_are_left_out(table):
    assert compare(table[table["dataset"] != "twins"]).controls.empty


@pytest.mark.parametrize(
    ("dataset", "shift", "gate"),
    [
        ("twins", 150, "twins_below_observed"),
        ("empty_sky", -60, "empty_sky"),
        ("training", 80, "training_matches_held_out"),
    ],
)
def test_a_failed_gate_makes_everything_inconclusive(table, controls, dataset, shift, gate):
    for rows in (table, controls):
        rows.loc[rows["dataset"] == dataset, "llr"] += shift
    result = compare(table, control_scores=controls)
    assert not result.controls.set_index("control").loc[gate, "passed"]
    assert set(result.ranking["verdict"]) == {"inconclusive"}
    assert result.ranking["reason"].str.contains(gate).all()
    assert not result.pairwise["separable"].any()


def gates(table, controls):
    return compare(table, control_scores=controls).controls.query("gate").set_index("control")


@pytest.mark.parametrize(
    ("column", "gate"), [("study_entry", "entries_agree"), ("survey_field", "fields_agree")]
)
def test_one_part_of_the_survey_that_scores_otherwise_fails_its_gate(table, controls, column, gate):
    table[column] = (table.index % 8).where(table["dataset"] == "observed")
    assert gates(table, controls).loc[gate, "passed"]
    table.loc[table[column] == 3, "llr"] -= 70
    row = gates(table, controls).loc[gate]
    assert not row["passed"]
    assert row["value"] == pytest.approx(-70, rel=0.3)
    assert "(3" in row["description"]


def test_a_part_with_brighter_galaxies_passes(table, controls):
    table["study_entry"] = (table["mag"] < 16.2).astype(int)
    assert gates(table, controls).loc["entries_agree", "passed"]


@pytest.mark.parametrize(("true_spread", "passed"), [(1, True), (0, False), (2.5, False)])
def test_the_llr_must_fall_with_the_stated_seeing_as_it_does_when_blurred(table, true_spread, passed):
    steps = np.where(table.index % 2, 3, -3)
    table = table.assign(seeing_arcsec=1.3 * 1.05**steps, llr=table["llr"] - 10 * true_spread * steps)
    observed = table[table["dataset"] == "observed"]
    controls = observed.assign(dataset="psf_width", llr=observed["llr"] - 10)
    assert gates(table, controls).loc["seeing_agrees", "passed"] == passed


@pytest.mark.parametrize(("shift", "passed"), [(0, True), (5, True), (40, False)])
def test_closure_fails_beyond_the_tolerance(table, controls, shift, passed):
    twins = table[table["dataset"] == "twins"]
    noise = np.random.default_rng(2).normal(0, 10, len(twins))
    controls = pd.concat([controls, twins.assign(dataset="closure", llr=twins["llr"] + shift + noise)])
    assert gates(table, controls).loc["closure", "passed"] == passed


def test_sound_surveys_seldom_fail_a_gate():
    failures = 0
    for seed in range(40):
        table = scores(np.random.default_rng(seed), 60).assign(study_entry=lambda rows: rows.index % 4)
        failures += not gates(table, None)["passed"].all()
    assert failures <= 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows.replace({"dataset": {"blurred": "blured"}}), "Unknown control 'blured'"),
        (lambda rows: rows.assign(id="other-" + rows["id"]), "IDs of held-out galaxies"),
        (lambda rows: rows.drop(columns="llr"), "control scores lacks the columns llr"),
    ],
)
def test_bad_control_scores_are_refused(table, controls, spoil, message):
    with pytest.raises(InputError, match=message):
        compare(table, control_scores=spoil(controls))


def test_controls_need_the_seeds_of_the_scores(table, controls):
    with pytest.raises(InputError, match=r"seeds \[0\]; they need those of the scores, \[0, 1\]"):
        compare(
            pd.concat([table.assign(seed=0), table.assign(seed=1)]), control_scores=controls.assign(seed=0)
        )
