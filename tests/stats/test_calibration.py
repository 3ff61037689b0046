"""Errors and verdicts over many tables. Run with ``-s`` to print the measured rates."""

import numpy as np
import pandas as pd
import pytest

from llrcore.stats.assessment import assess
from llrcore.stats.comparison import compare
from llrcore.stats.matching import match_samples
from llrcore.stats.registry import LLR
from llrcore.stats.sample import Sample
from stats.populations import MEAN_STRUCTURE, population, scores


def distance(rng, observed_n, n, **options):
    observed, other = (
        Sample.of(rows.assign(galaxy_id=rows["id"]))
        for rows in (population(rng, "observed", observed_n), population(rng, "sim", n, **options))
    )
    (llr,) = assess(LLR, match_samples(observed, other), binned=True)
    return llr.distance(seed=0)


def test_intervals_cover_the_truth_and_identical_populations_are_consistent():
    tables = (
        scores(np.random.default_rng(seed), 2000, same={}, smooth={"structure": 0.6}) for seed in range(200)
    )
    rows = pd.concat(compare(table).ranking for table in tables)
    same, smooth = (rows[rows["dataset"] == name] for name in ("same", "smooth"))
    truth = -0.4 * MEAN_STRUCTURE

    def covered(rows, column, value):
        return float(((rows[column] - value).abs() < rows[f"{column}_err"]).mean())

    coverage = {
        "raw, identical": covered(same, "delta_llr_raw", 0),
        "matched, identical": covered(same, "delta_llr_matched", 0),
        "raw, smooth": covered(smooth, "delta_llr_raw", truth),
        "matched, smooth": covered(smooth, "delta_llr_matched", truth),
        "distance, smooth": covered(smooth, "distance", -truth),
    }
    not_consistent = (same["verdict"] != "consistent").mean()
    print(coverage, f"identical but not consistent: {not_consistent}")
    assert all(0.60 <= share <= 0.76 for share in coverage.values()), coverage
    assert not_consistent <= 0.10
    assert (smooth["verdict"] == "too_smooth").all()


@pytest.mark.parametrize("fainter", [0.0, 0.4])
def test_500_galaxies_of_one_population_are_seldom_called_different(fainter):
    rng = np.random.default_rng(0)
    share = np.mean([distance(rng, 500, 500, fainter=fainter).p_value <= 0.05 for _ in range(150)])
    print(f"{fainter} mag fainter, called different: {share:.3f}")
    assert share <= 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / 150)


@pytest.mark.parametrize("options", [{}, {"structure": 0.6}, {"cancelling": 100}], ids=str)
def test_distance_does_not_depend_on_the_size_of_the_simulation(options):
    rng = np.random.default_rng(0)
    small = [distance(rng, 2000, 200, **options) for _ in range(40)]
    large = [distance(rng, 2000, 5000, **options) for _ in range(10)]
    at_200, at_5000 = (np.mean([one.value for one in group]) for group in (small, large))
    error = np.mean([one.error for one in small])
    print(f"{options}: {at_200:.1f} ± {error:.1f} at 200, {at_5000:.1f} at 5,000")
    assert abs(at_200 - at_5000) < error
