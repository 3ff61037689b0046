"""Δ⟨LLR⟩, its error and the matching behind it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from llrcore.stats.delta import delta_row
from llrcore.stats.galaxies import per_image
from llrcore.stats.matching import match_samples, unmatched
from llrcore.stats.sample import Sample
from stats.populations import population, scores


def sides(*tables):
    images, _ = per_image(pd.concat(tables))
    return images[images["dataset"] == "observed"], images[images["dataset"] != "observed"]


def draw(seed, n=500, **options):
    rng = np.random.default_rng(seed)
    return sides(population(rng, "observed", n), population(rng, "sim", n, **options))


def match(observed, other):
    return match_samples(Sample.of(observed), Sample.of(other))


def delta(observed, other, matched=False):
    samples = Sample.of(observed), Sample.of(other)
    matching = (match_samples if matched else unmatched)(*samples)
    return SimpleNamespace(**delta_row(matching, np.random.default_rng(0)))


def test_raw_error_and_interval_agree_with_scipy():
    observed, other = draw(0)
    result = delta(observed, other)
    bootstrap = stats.bootstrap(
        (other["llr"], observed["llr"]),
        lambda a, b, axis: a.mean(axis) - b.mean(axis),
        confidence_level=0.6827,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    assert result.delta_llr == pytest.approx(other["llr"].mean() - observed["llr"].mean())
    assert result.delta_llr_err == pytest.approx(
        np.hypot(stats.sem(other["llr"]), stats.sem(observed["llr"]))
    )
    assert result.delta_llr_err == pytest.approx(bootstrap.standard_error, rel=0.03)  # 9,999 draws: 0.7%
    assert (result.delta_llr_low, result.delta_llr_high) == pytest.approx(
        tuple(bootstrap.confidence_interval), abs=0.25 * result.delta_llr_err
    )


def test_matched_error_agrees_with_a_bootstrap_that_refits_the_weights():
    observed, other = draw(1, n=1000, fainter=0.4)
    rng = np.random.default_rng(1)

    def resampled(rows):
        return rows.iloc[rng.integers(len(rows), size=len(rows))].assign(galaxy_id=np.arange(len(rows)))

    values = [delta(resampled(observed), resampled(other), True).delta_llr for _ in range(200)]
    assert delta(observed, other, True).delta_llr_err == pytest.approx(np.std(values), rel=0.15)  # 3 × 5%


def test_twins_are_paired_and_simulations_with_the_same_ids_are_not():
    observed = population(np.random.default_rng(2), "observed", 200)
    copy = observed.assign(llr=observed["llr"] - 40)
    twins = delta(*sides(observed, copy.assign(dataset="twins")))
    simulation = delta(*sides(observed, copy.assign(dataset="sim")))
    assert (twins.delta_llr, twins.delta_llr_err) == pytest.approx((-40, 0), abs=1e-9)
    assert simulation.delta_llr_err == pytest.approx(np.sqrt(2) * stats.sem(observed["llr"]))


def test_observed_against_itself_has_the_error_of_its_mean():
    observed, _ = draw(3)
    result = delta(observed, observed)
    assert (result.delta_llr, result.delta_llr_err) == pytest.approx((0, stats.sem(observed["llr"])))


@pytest.mark.parametrize("matched", [False, True])
def test_views_of_one_galaxy_count_as_one(matched):
    observed, other = draw(4, fainter=0.2)
    views = [other.assign(id=other["id"] + f"-{view}") for view in range(3)]
    if not matched:
        views[2] = views[2][:50]  # galaxies with more views weigh no more
    once, thrice = delta(observed, other, matched), delta(*sides(observed, *views), matched)
    assert thrice.n == once.n
    assert thrice.n_effective == pytest.approx(once.n_effective, rel=0.03)
    assert thrice.delta_llr_err == pytest.approx(once.delta_llr_err, rel=0.03)
    assert thrice.delta_llr == pytest.approx(once.delta_llr, abs=0.1 * once.delta_llr_err)


@pytest.mark.parametrize("seed", range(5))
def test_weights_balance_magnitude_size_and_index(seed):
    observed, other = draw(seed, fainter=0.6)
    matching = match(observed, other)
    assert (matching.weights.sum(), matching.observed_weights.sum()) == pytest.approx((1, 1))
    assert matching.weights.min() >= 0
    assert matching.n_effective == pytest.approx(1 / np.sum(matching.weights**2))
    for name in ("mag", "re_arcsec", "sersic_n"):
        gap = matching.weights @ other[name] - matching.observed_weights @ observed[name]
        assert abs(gap) < 0.02 * observed[name].std()  # the error of a mean is 0.045


def test_matching_removes_a_magnitude_shift_without_bias():
    results = pd.DataFrame([vars(delta(*draw(seed, fainter=0.4), True)) for seed in range(60)])
    assert delta(*draw(0, n=5000, fainter=0.4)).delta_llr == pytest.approx(-41, abs=9)
    assert abs(results["delta_llr"].mean()) < 3 * stats.sem(results["delta_llr"])


@pytest.mark.parametrize(
    ("lacks", "share"),
    [
        (lambda rows: rows["mag"] < 16.5, 0.5),
        (lambda rows: rows["sersic_n"] > 2 * 10**0.25, 0.16),
        (lambda rows: (rows["mag"] - 16.5).abs() < 0.6, 0.55),
        (lambda rows: np.log10(rows["re_arcsec"] / 3) + 0.12 * (rows["mag"] - 16.5) < 0, 0.5),
    ],
    ids=["bright", "high index", "middling", "compact for their magnitude"],
)
def test_the_uncovered_share_is_what_the_simulation_lacks(lacks, share):
    observed, other = draw(5, n=4000)
    matching = match(observed, other[~lacks(other)])
    assert matching.observed_uncovered == pytest.approx(share, rel=0.3)  # edges within the range are blurred
    assert matching.simulation_uncovered < 0.02


def test_unmeasured_galaxies_count_raw_and_are_uncovered():
    observed, other = draw(6)
    unmeasured = other.assign(mag=other["mag"].mask(np.arange(500) < 100))
    assert delta(observed, unmeasured) == delta(observed, other)
    matching = match(observed, unmeasured)
    assert not matching.weights[:100].any()
    assert matching.simulation_uncovered == pytest.approx(0.2, abs=0.02)


def test_constant_properties_need_no_matching():
    observed, other = (rows.assign(mag=16.0, re_arcsec=3.0, sersic_n=1.0) for rows in draw(7))
    raw, matched = delta(observed, other), delta(observed, other, True)
    assert (matched.delta_llr, matched.delta_llr_err) == pytest.approx((raw.delta_llr, raw.delta_llr_err))


def test_disjoint_and_empty_samples_give_nan():
    observed, other = draw(8, fainter=10)
    result = delta(observed, other, True)
    assert np.isnan([result.delta_llr, result.delta_llr_err]).all()
    assert (result.n_effective, result.observed_uncovered) == pytest.approx((0, 1))
    for matched in (False, True):
        assert np.isnan(delta(observed, other[:0], matched).delta_llr)
        assert np.isnan(delta(observed[:0], other, matched).delta_llr)


def test_absent_twins_leave_the_rest_paired():
    table = scores(np.random.default_rng(9), 300)
    observed, twins = sides(table[:-10])
    result = delta(observed, twins)
    assert result.n == 290
    assert result.delta_llr == pytest.approx(twins["llr"].mean() - observed["llr"].mean())
