"""Structure by radius and scale, on images whose answer is known."""

import numpy as np
import pytest

from llrcore.model.maps import Maps
from llrcore.shards import statistics_of

Y, X = np.mgrid[:32, :32] - 15.5


def blob(x=0.0, y=0.0, sigma=2.0, ratio=1.0):
    return np.exp(-((X - x) ** 2 + ((Y - y) / ratio) ** 2) / (2 * sigma**2))


def measured(image, llr=0 * X):
    noisy = image + np.random.default_rng(0).normal(0, 1e-3, image.shape)
    return {
        name: values[0] for name, values in statistics_of(Maps(noisy[None], llr[None], 0 * llr[None])).items()
    }


def changed(first, second, by):
    return {name for name in first if name.startswith(("detail", "asym")) and second[name] - first[name] > by}


def test_moving_a_symmetric_galaxy_adds_no_asymmetry():
    assert not changed(measured(blob()), measured(blob(1.3, -0.6)), 0.5)


def test_one_clump_is_asymmetry_and_an_opposite_pair_is_not():
    smooth, clump = measured(blob()), 0.2 * blob(8, 0, 0.8)
    assert "asymmetry_fine_outer" in changed(smooth, measured(blob() + clump), 1)
    pair = changed(smooth, measured(blob() + clump + clump[::-1, ::-1]), 0.3)
    assert "detail_fine_outer" in pair
    assert all(name.startswith("detail") and name.endswith("outer") for name in pair)


def test_no_statistic_depends_on_orientation():
    image = blob(0.4, 0.2, 3, 0.5) + 0.3 * blob(4, 3, 1)
    first, second = (statistics_of(Maps(one[None], one[None], 0 * one[None])) for one in (image, image.T))
    for name, values in first.items():
        assert second[name] == pytest.approx(values, abs=1e-6), name


def test_rings_hold_the_mean_of_their_own_pixels():
    found = measured(blob(), llr=2.0 * (np.hypot(X, Y) < 2.5))
    assert [found[f"llr_{ring}"] for ring in ("centre", "inner", "outer")] == pytest.approx([2, 0, 0])


@pytest.mark.parametrize("ratio", [1, 0.7, 0.4])
def test_roundness_is_the_axis_ratio_of_the_windowed_light(ratio):
    major, minor = (1 / np.sqrt(1 / sigma**2 + 1 / 4**2) for sigma in (3, 3 * ratio))
    assert measured(blob(sigma=3, ratio=ratio))["roundness"] == pytest.approx(minor / major, abs=0.02)
