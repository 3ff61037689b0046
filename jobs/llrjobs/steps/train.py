"""Train one network, on the observed galaxies or on their twins, continuing from its checkpoint."""

import time
from contextlib import suppress

import numpy as np
import pandas as pd

from llrcore.columns import OBSERVED, TWINS
from llrcore.model.devices import claim_devices
from llrcore.model.spec import network_spec
from llrcore.model.training import Training
from llrcore.store import urls
from llrcore.store.manifest import FolderWriter
from llrjobs.logs import event
from llrjobs.metrics.report import round_finished
from llrjobs.plan import Plan, Task
from llrjobs.shards import read_records, record_key
from llrjobs.steps import Advance


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    method, calibration = plan.method, plan.calibration()
    devices = claim_devices(method.size)
    pixels = {
        key: arrays["pixels"]
        for prepared in plan.tasks["prepare-observed"]
        for key, arrays in read_records(prepared.results(), f"train-{task.network}").items()
    }
    # In order of ID, so that shards change nothing and each twin stands where its parent does.
    members, dataset = calibration.read_table("members"), OBSERVED if task.network == "observed" else TWINS
    images, validation = (
        np.stack([pixels.pop(record_key(dataset, name)) for name in members["id"][members["split"] == split]])
        for split in ("train", "validation")
    )
    sky_rms = method.pixel_recipe.sky_rms(calibration.read_json("noise")["sky_rms_nmgy"])
    spec = network_spec(method.recipe, method.size, sky_rms=sky_rms)
    training = Training(spec, method.schedule, images, validation, seed=task.seed, devices=devices)

    checkpoint = f"{task.folder}/checkpoint.npz"
    with suppress(urls.MissingFileError):
        training.restore(urls.read(checkpoint))
        event("Training resumed", network=task.network, seed=task.seed, training_step=training.step)
    advance(reported := training.step)
    started = time.monotonic()
    for row in training.rounds():
        urls.write(checkpoint, training.checkpoint())
        event("Checkpoint saved", network=task.network, seed=task.seed, training_step=training.step)
        round_finished(plan, task, row, (training.step - reported) / (time.monotonic() - started))
        advance(training.step - reported)
        reported, started = training.step, time.monotonic()
    writer.write("network.npz", training.network().to_bytes())
    writer.write_table("history", pd.DataFrame(training.history).assign(network=task.network, seed=task.seed))
    urls.remove(checkpoint)
