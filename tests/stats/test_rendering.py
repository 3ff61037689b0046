"""What other renderings do to a verdict, on tables whose changes are known."""

import numpy as np
import pandas as pd
import pytest

from llrcore.columns import change_column
from llrcore.stats.comparison import compare
from llrcore.stats.registry import judged_columns
from stats.populations import scores
from stats.test_evidence import with_structure

GRAIN = "asymmetry_fine_outer"


def judged(own, changes, *, every=4):
    """``own`` shifts one column of the simulation. Each variant moves it further, in some of the galaxies."""
    rng = np.random.default_rng(0)
    table = with_structure(rng, scores(rng, 1000, sim={}), **{GRAIN: own})
    drawn = np.where((table["dataset"] == "sim") & (table.index % every == 0), 1, np.nan)
    columns = {
        change_column(variant, name): drawn * (change * (name == GRAIN) + rng.normal(0, 0.05, len(table)))
        for variant, change in ({"noisier": 0, "sharper": 0, "smoother": 0} | changes).items()
        for name in judged_columns()
    }
    return compare(table.join(pd.DataFrame(columns)))


@pytest.mark.parametrize(
    ("own", "changes", "verdict", "reason"),
    [
        (0, {}, "consistent", "No difference"),
        (0, {"sharper": 1}, "inconclusive", "one would with 0.7 times the smoothing length"),
        (0, {"noisier": 1}, "inconclusive", "one would without its particle noise"),
        (1, {"smoother": -0.2}, "different", "It differs in"),
        (1, {"smoother": -1}, "inconclusive", "not confirmed with 1.4 times the smoothing length"),
        (1, {"noisier": 1}, "different", "It differs in"),
    ],
)
def test_a_verdict_stands_only_if_other_smoothing_gives_it_too(own, changes, verdict, reason):
    one = judged(own, changes).ranking.iloc[0]
    assert one["verdict"] == verdict
    assert reason in one["reason"]


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_share_of_particle_noise_is_the_planted_one(share):
    result = judged(1, {"noisier": share})
    assert result.rendering["noise_share"].max() == pytest.approx(share, abs=0.15)
    assert result.ranking["diagnosis"].item().startswith("Particle noise causes at least") == bool(share)
    assert result.ranking["separation"].item() == judged(1, {}).ranking["separation"].item()


def test_too_few_galaxies_drawn_again_confirm_no_verdict():
    result = judged(1, {}, every=400)
    assert result.rendering.empty
    assert result.ranking["verdict"].item() == "inconclusive"
