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
    some = table[table["dataset"] == "observed"][::5]
    return pd.concat(
        [
            population(rng, "training", 500),
            population(rng, "empty_sky", 100, structure=0),
            *(some.assign(dataset=name, llr=some["llr"] + shift) for name, shift in SHIFTS.items()),
        ],
        ignore_index=True,
    )[["dataset", "id", "llr"]]


def test_sound_controls_pass_and_shifts_are_paired(table, controls):
    result = compare(table, control_scores=controls)
    rows = result.controls.set_index("control")
    gates = rows[rows["gate"]]
    assert gates.index.tolist() == [
        "halves_agree",
        "twins_below_observed",
        "empty_sky",
        "training_matches_held_out",
    ]
    assert gates["passed"].all()
    assert rows.loc[~rows["gate"], ["limit", "passed"]].isna().all(axis=None)
    assert rows.loc[list(SHIFTS), "value"].to_dict() == pytest.approx(SHIFTS)
    assert rows.loc[list(SHIFTS), "error"].max() < 1e-9
    assert (result.pairwise["below_systematics"] == (result.pairwise["gap"] < 14)).all()
    assert result.pairwise["below_systematics"].nunique() == 2


def test_twin_rows_have_their_known_values(table):
    rows = compare(table.assign(llr_outside=0.1 * table["llr"] + 3)).controls.set_index("control")
    gaps = table["llr"].to_numpy()[:500] - table["llr"].to_numpy()[500:1000]
    assert rows.loc["twins_below_observed", ["value", "error"]].tolist() == pytest.approx(
        [gaps.mean(), stats.sem(gaps)]
    )
    assert rows.loc["twins_outscored", "value"] == pytest.approx(np.mean(gaps > 0))
    assert rows.loc["gap_outside_galaxy", ["value", "error"]].tolist() == pytest.approx([0.1, 0])


def test_rows_without_inputs_are_left_out(table):
    assert compare(table[table["dataset"] != "twins"]).controls["control"].tolist() == ["halves_agree"]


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
