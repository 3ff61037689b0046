"""Train briefly in a process of its own, since a backend and its devices are chosen once."""

import json
import sys

import numpy as np


def main(mode, layout):
    if mode == "jax":
        sys.modules.update(dict.fromkeys(["tensorflow", "astropy", "galsim", "sep", "pandas", "pydantic"]))
    from llrcore.mock import toy_galaxy
    from llrcore.model.devices import Devices, claim_devices, fit_in_order
    from llrcore.model.inference import log_likelihood_maps
    from llrcore.model.network import PixelCNN
    from llrcore.model.spec import NetworkSpec, TrainingSchedule
    from llrcore.model.training import Training

    if mode == "jax":
        devices = claim_devices("full")
    else:
        import tensorflow as tf

        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        devices = Devices(xla=True, hidden_dtype="bfloat16", strategy=strategy)

    rng = np.random.default_rng(0)
    night = toy_galaxy.random_night(rng)
    counts = np.array([night.observe(toy_galaxy.random_galaxy(rng), rng) for _ in range(24)])
    images = np.arcsinh((counts[:, None, 16:80:2, 16:80:2] - 1000.0 - night.sky_counts) / 1000).clip(max=1)
    spec = NetworkSpec(
        filters=2, blocks=0, dropout=0, likelihood="mixture", sky_rms=0.002, lean=layout == "lean"
    )
    schedule = TrainingSchedule(
        steps=40,
        batch_size=4,
        learning_rate=0.03,
        warmup_fraction=0.1,
        round_steps=40,
        optimizer="muon" if spec.lean else "adam",
    )
    training = Training(spec, schedule, images[:16], images[16:], seed=0, devices=devices)

    def score(network):
        return float(log_likelihood_maps(network, images[16:, 0]).mean())

    untrained = score(fresh := PixelCNN(spec, seed=0))
    # The first step's loss is taken before any update, so it is that of the untrained network.
    start, batch = training.checkpoint(), images[:4, 0].astype("float32")
    recorded = -fit_in_order(training._objective, (batch, np.zeros(4, "int32")), 4)
    first = {"recorded": recorded, "true": float(log_likelihood_maps(fresh, batch).mean())}
    training.restore(start)
    (row,) = training.rounds()
    training.restore(training.checkpoint())
    trained = row["validation_nats_per_pixel"]
    restored = score(training.network())
    print(json.dumps({"untrained": untrained, "trained": trained, "restored": restored, **first}))


if __name__ == "__main__":
    main(*sys.argv[1:])
