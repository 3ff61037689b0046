import io
import json
from dataclasses import asdict

import keras
import numpy as np
import pytest
from keras import ops
from scipy import special, stats

from benchmarks.networks.plain import PlainPixelCNN
from llrcore.errors import InputError
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.layers import CausalConv
from llrcore.model.likelihood import Gaussian, Mixture
from llrcore.model.maps import RING_RADII_PX, Maps, ring_means
from llrcore.model.network import PixelCNN
from llrcore.model.spec import NetworkSpec, network_spec
from llrcore.shards import statistics_of

SKY = 0.003


def galaxies(count, seed=0):
    """Noisy images whose centres reach the cap."""
    offsets = np.arange(32) - 15.5
    light = 1.6 * np.exp(-np.hypot(offsets, offsets[:, None]) / 3)
    return np.minimum(light + np.random.default_rng(seed).normal(0, SKY, (count, 32, 32)), 1).astype(
        "float32"
    )


def scrambled(likelihood, *, lean=False):
    """A network with large random weights, so that any leak shows."""
    blocks = 1 if lean else 2
    built = PixelCNN(
        NetworkSpec(filters=4, blocks=blocks, dropout=0.5, likelihood=likelihood, sky_rms=SKY, lean=lean)
    )
    built.vector.assign_add(np.random.default_rng(0).normal(0, 0.3, built.vector.shape))
    return built


@pytest.fixture(scope="module", params=["mixture", "gaussian", "lean"])
def network(request):
    return scrambled("mixture", lean=True) if request.param == "lean" else scrambled(request.param)


def test_no_prediction_sees_its_own_pixel_or_a_later_one(network):
    image, rng = galaxies(1)[0], np.random.default_rng(1)
    # Every pixel of the first rows and of the edges, where padding could leak, and a sample of the rest.
    places = np.unique([*range(70), *range(0, 1024, 32), *range(31, 1024, 32), *rng.integers(1024, size=60)])
    later = np.arange(1024).reshape(32, 32) >= places[:, None, None]
    images = np.repeat(image[None], len(places), axis=0)
    changed = np.where(later, rng.random(images.shape), images).astype("float32")
    before, after = (
        ops.convert_to_numpy(network.log_prob(images, seen)).reshape(-1, 1024) for seen in (images, changed)
    )
    for row, place in enumerate(places):
        np.testing.assert_array_equal(after[row, : place + 1], before[row, : place + 1])
        assert place == 1023 or (after[row] != before[row]).any()


def test_a_prediction_has_no_blind_spot_above_and_to_the_right(network):
    images = galaxies(1).repeat(2, axis=0)
    images[1, 10, 20] += 0.5
    maps = log_likelihood_maps(network, images)
    assert maps[0, 14, 15] != maps[1, 14, 15]


@pytest.mark.parametrize("likelihood", [Mixture(SKY), Gaussian()], ids=["mixture", "gaussian"])
def test_each_pixels_distribution_integrates_to_one(likelihood):
    image = galaxies(1)
    outputs = np.random.default_rng(2).normal(0, 0.5, (1, 32, 32, likelihood.outputs)).astype("float32")
    capped = isinstance(likelihood, Mixture)
    edges = np.concatenate([-np.geomspace(30, 0.05, 400), np.linspace(-0.05, 1, 3000)[1:]])
    edges = edges if capped else np.linspace(-30, 30, 3000)
    total = np.zeros((32, 32))
    for low, high in zip(np.array_split(edges[:-1], 10), np.array_split(edges[1:], 10), strict=True):
        values = ((low + high) / 2).astype("float32")[:, None, None]
        total += np.tensordot(high - low, np.exp(likelihood.log_prob(values, image, outputs)), 1)
    if capped:
        at_cap = np.exp(likelihood.log_prob(np.ones_like(image), image, outputs))[0]
        assert at_cap.max() > 0.5
        total += at_cap
    np.testing.assert_allclose(total, 1, atol=2e-4)


@pytest.mark.parametrize("sky_rms", [1e-6, SKY])
def test_the_mixture_equals_scipys_however_far_out_a_pixel_lies(sky_rms):
    rng, blank = np.random.default_rng(3), np.zeros((1, 32, 32), "float32")
    outputs = rng.normal(0, 5, (1, 32, 32, Mixture.outputs)).astype("float32")
    values = (rng.choice([-1, 1], blank.shape) * np.geomspace(1e-7, 3, 1024).reshape(blank.shape)).clip(max=1)
    shifts, stretches, logits = np.split(outputs[..., -9:].astype(float), 3, axis=-1)
    widths = sky_rms * np.array([0.9, 1.3, 1.5]) * np.exp(5 * np.tanh(stretches / 5))
    parts = stats.t([np.inf, np.inf, 2], sky_rms * shifts, widths)
    each = np.where(values[..., None] < 1, parts.logpdf(values[..., None]), parts.logsf(1))
    weights = special.log_softmax(5 * np.tanh(logits / 5) + [0, -1, -3], axis=-1)
    found = Mixture(sky_rms).log_prob(values.astype("float32"), blank, outputs)
    np.testing.assert_allclose(found, special.logsumexp(weights + each, axis=-1), atol=1e-3)


def test_a_pixel_at_the_cap_in_blank_sky_has_a_finite_likelihood(network):
    images = np.zeros((1, 32, 32), "float32")
    images[0, 5, 5], images[0, 20, 20] = 1, -3
    assert np.isfinite(log_likelihood_maps(network, images)).all()


def test_a_reloaded_network_and_any_batch_size_score_the_same(network):
    images = galaxies(37)
    maps = log_likelihood_maps(network, images)
    np.testing.assert_array_equal(log_likelihood_maps(PixelCNN.from_bytes(network.to_bytes()), images), maps)
    np.testing.assert_allclose(
        log_likelihood_maps(network, images[::-1], batch_size=5)[::-1], maps, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("likelihood", ["mixture", "gaussian"])
def test_the_network_equals_one_of_stock_layers_that_pad_and_crop(likelihood, monkeypatch):
    network, used, call = scrambled(likelihood), [], CausalConv.__call__
    monkeypatch.setattr(
        CausalConv,
        "__call__",
        lambda conv, weights, x: (used.append(weights[conv._number]), call(conv, weights, x))[1],
    )
    ours = network(galaxies(2))
    created, create = [], keras.Layer.__init__
    monkeypatch.setattr(
        keras.Layer, "__init__", lambda one, **keys: (created.append(one), create(one, **keys))[1]
    )
    plain = PlainPixelCNN(network.spec)
    for layer in (layer for layer in created if hasattr(layer, "kernel_size")):
        kernel, bias = map(np.asarray, used.pop(0))
        if isinstance(layer, keras.layers.Conv2DTranspose):
            kernel = kernel.swapaxes(2, 3)
        elif kernel.shape[2] < layer.kernel.shape[2]:  # two side inputs, as one
            other, other_bias = map(np.asarray, used.pop(0))
            (a, minus_a), (b, minus_b) = np.split(kernel, 2, axis=2), np.split(other, 2, axis=2)
            kernel, bias = np.concatenate([a, b, minus_a, minus_b], axis=2), bias + other_bias
        layer.set_weights([kernel[::-1, ::-1], bias])
    assert used == []
    np.testing.assert_allclose(plain(galaxies(2)), ours, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    ("spec", "weights", "cause"),
    [
        ({}, np.array([print], object), "allow_pickle"),
        ({"filters": 10**6}, None, "beyond 128 filters"),
        ({"code": "print(1)"}, None, "code"),
        ({}, np.zeros(3), "shape"),
        ({}, np.zeros(2**28 + 1, "uint8"), "256 MiB"),
    ],
)
def test_a_saved_network_that_is_code_or_absurd_is_refused(spec, weights, cause):
    buffer, fine = io.BytesIO(), asdict(network_spec("mixture", "small", sky_rms=SKY))
    np.savez(buffer, spec=json.dumps(fine | spec), weights=weights)
    with pytest.raises(InputError, match=cause):
        PixelCNN.from_bytes(buffer.getvalue())


def test_the_papers_network_has_its_published_size():
    assert PixelCNN(network_spec("gaussian", "full", sky_rms=SKY)).count_params() == pytest.approx(
        5.4e6, rel=0.01
    )


def test_the_likelihood_is_float32_under_mixed_precision():
    spec = NetworkSpec(filters=4, blocks=1, dropout=0, likelihood="mixture", sky_rms=SKY, lean=False)
    exact = PixelCNN(spec)
    maps = exact(galaxies(2), hidden_dtype="bfloat16")
    assert keras.backend.standardize_dtype(maps.dtype) == "float32"
    assert 0 < np.abs(maps - exact(galaxies(2))).mean() < 0.01


def test_maps_sum_to_scores_and_average_into_rings():
    maps = Maps(np.zeros((1, 32, 32)), np.full((1, 32, 32), 3.0), np.full((1, 32, 32), 2.5))
    assert [statistics_of(maps)[name] for name in ("llr", "logp_observed", "logp_sersic")] == [
        512,
        3072,
        2560,
    ]
    radius = np.hypot(*(np.indices((32, 32)) - 15.5))
    np.testing.assert_allclose(ring_means(radius[None])[0], RING_RADII_PX, atol=0.2)
