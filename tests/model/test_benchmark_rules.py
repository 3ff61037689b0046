"""How the rows that train networks turn measurements into results. Nothing here is trained or timed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.networks.pairs import Pair, Trained
from benchmarks.networks.separation import Settling
from benchmarks.networks.training import galaxies_needed
from llrcore.observe.recipes import training_schedule


def pair(delta, seconds):
    """Return a pair whose Δ⟨LLR⟩ has an error of 1."""
    scatter = np.array([-1, 1]) / 2**0.5
    logps = [{"test": scatter, "structure-60": scatter + delta}, {"test": 0, "structure-60": 0}]
    return Pair(
        *(
            Trained(start_up_seconds=3, seconds=seconds, validation_nats_per_pixel=0, logp=one)
            for one in logps
        )
    )


@pytest.mark.parametrize(
    ("deltas", "seconds", "cut_off"),
    [
        ({80: -20, 40: -20.9, 20: -19.1, 10: -18.9}, 23, False),
        ({80: -20, 40: -18.9}, 83, True),
        ({80: -4.9}, 83, True),
    ],
    ids=["settled", "still moving", "nothing learnt"],
)
def test_an_entrant_is_timed_with_its_start_up_at_the_fewest_steps_that_give_its_final_value(
    deltas, seconds, cut_off
):
    schedule = replace(training_schedule("default", "small", 1), steps=80)
    found = Settling.of(schedule, lambda steps: pair(deltas[steps], steps))
    assert (found.seconds, found.cut_off) == (seconds, cut_off)


def test_the_galaxies_needed_are_those_of_a_two_sample_z_test():
    # Cohen (1988): a shift of half the scatter needs 63 on each side, at 5% and a power of 80%.
    error = (2 / 1000) ** 0.5
    truth = pd.DataFrame({"error": error, "tolerance": [0.1, 0.3], "limit": np.add([0.1, 0.3], 1.96 * error)})
    assert galaxies_needed(truth, pd.Series([-0.6, 0.6]), 1000) == pytest.approx(63, abs=0.5)
    assert galaxies_needed(truth, pd.Series([0.1, 0.2]), 1000) == np.inf
