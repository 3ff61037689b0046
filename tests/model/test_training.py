import itertools
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from llrcore.errors import InputError
from llrcore.model.devices import Devices
from llrcore.model.inference import log_likelihood_maps
from llrcore.model.network import PixelCNN
from llrcore.model.spec import NetworkSpec, TrainingSchedule
from llrcore.model.training import Training, orient

SPEC = NetworkSpec(filters=2, blocks=1, dropout=0.3, likelihood="mixture", sky_rms=0.003, lean=False)
SCHEDULE = TrainingSchedule(
    steps=60, batch_size=4, learning_rate=0.03, warmup_fraction=0.1, round_steps=20, optimizer="adam"
)
NOISE = np.random.default_rng(0).normal(0, 0.005, (50, 2, 32, 32)).astype("float32")


def training(images=NOISE[:42], spec=SPEC, schedule=SCHEDULE):
    return Training(spec, schedule, images, NOISE[42:], seed=0, devices=Devices())


def test_augmentation_gives_the_eight_flips_and_turns():
    image = np.arange(16.0).reshape(4, 4)
    found = np.asarray(orient(np.repeat(image[None], 8, axis=0), np.arange(8)))
    expected = [np.rot90(side, turns) for side in (image, image.T) for turns in range(4)]
    assert {one.tobytes() for one in found} == {one.tobytes() for one in expected}


@pytest.mark.parametrize(("lean", "optimizer"), [(False, "adam"), (True, "muon")], ids=["paper", "lean"])
def test_training_nears_the_entropy_of_noise_and_resumes_exactly(lean, optimizer):
    settings = {"spec": replace(SPEC, lean=lean), "schedule": replace(SCHEDULE, optimizer=optimizer)}
    whole = training(**settings)
    untouched = whole.checkpoint()
    list(whole.rounds())
    assert [row["step"] for row in whole.history] == [20, 40, 60]
    best = -0.5 * np.log(2 * np.pi * np.e * NOISE[42:, 0].var())
    untrained = log_likelihood_maps(PixelCNN(settings["spec"]), NOISE[42:, 0]).mean()
    # Beating the entropy would mean that a pixel had seen itself.
    assert 0 < best - whole.history[-1]["validation_nats_per_pixel"] < (best - untrained) / 2

    history, weights = whole.history, whole.network().vector.numpy()

    # Stopped within its second round, as a signal would stop it.
    whole.restore(untouched)
    train_step = whole._objective.train_function
    steps = itertools.count(1)
    whole._objective.train_function = lambda batches: (
        train_step(batches),
        next(steps) == 27 and whole.interrupt(),
    )[0]
    assert (len(list(whole.rounds())), whole.step) == (1, 27)

    resumed = training(**settings)
    resumed.restore(whole.checkpoint())
    assert len(list(resumed.rounds())) == 2
    assert resumed.history == history
    np.testing.assert_array_equal(resumed.network().vector.numpy(), weights)


def test_a_network_that_gets_worse_on_validation_keeps_its_best_weights():
    narrow = training(NOISE[:42] / 10, replace(SPEC, blocks=0))
    scores = [row["validation_nats_per_pixel"] for row in narrow.rounds()]
    assert max(scores) > scores[-1] + 0.005
    assert log_likelihood_maps(narrow.network(), NOISE[42:, 0]).mean() == pytest.approx(max(scores), abs=1e-4)


@pytest.mark.parametrize("optimizer", ["adam", "muon"])
def test_training_stops_on_nan(optimizer):
    spec = replace(SPEC, blocks=0, likelihood="gaussian", lean=True)
    broken = training(NOISE[:42] * np.nan, spec, replace(SCHEDULE, optimizer=optimizer))
    with pytest.raises(InputError, match="NaN between steps 0 and 20"):
        list(broken.rounds())
    assert broken.history == []


@pytest.mark.parametrize("mode", ["jax", "replicas"])
@pytest.mark.parametrize("layout", ["paper", "lean"])
def test_training_learns_on_other_backends_and_devices(mode, layout):
    """JAX runs with TensorFlow and the astronomy packages absent; two CPU replicas stand in for GPUs."""
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("train_elsewhere.py"), mode, layout],
        env=os.environ | {"KERAS_BACKEND": "jax" if mode == "jax" else "tensorflow"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout.splitlines()[-1])
    assert result["trained"] > result["untrained"] + 0.1
    assert result["restored"] == pytest.approx(result["trained"], abs=1e-5)
    # However many devices share a batch. The tolerance is that of bfloat16's 8 bits.
    assert result["recorded"] == pytest.approx(result["true"], rel=2**-7)
