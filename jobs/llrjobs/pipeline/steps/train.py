"""Train one network, on the observed galaxies or on their twins, continuing from its checkpoint."""

import signal
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import OBSERVED, TWINS
from llrcore.errors import DamagedFileError, StoppedError
from llrcore.io import urls
from llrcore.io.manifest import FolderWriter, read_sealed, write_sealed
from llrcore.model.devices import claim_devices
from llrcore.model.training import Training
from llrcore.reference import write_network
from llrcore.shards import read_records, record_key
from llrjobs.pipeline.plan import Advance, Plan, Task
from llrjobs.telemetry.logs import event, log
from llrjobs.telemetry.metrics import round_finished


def run(plan: Plan, task: Task, writer: FolderWriter, advance: Advance) -> None:
    schedule, where = plan.method.schedule, {"network": task.network, "seed": task.seed}
    devices = claim_devices(plan.method.size)
    spec = plan.reference.network_spec()
    training = Training(spec, schedule, *_images(plan, task.network), seed=task.seed, devices=devices)

    # It stays when training has ended, so that a damaged network is rebuilt without training again.
    checkpoint = f"{task.folder}/checkpoint"

    def save() -> None:
        write_sealed(checkpoint, training.checkpoint())
        event("Checkpoint saved", **where, training_step=training.step)

    try:
        training.restore(read_sealed(checkpoint))
        event("Training resumed", **where, training_step=training.step)
    except urls.MissingFileError:
        pass
    except DamagedFileError as error:
        log.warning("%s Training starts again.", error.finding)
    advance(reported := training.step)
    started = time.monotonic()
    with _interrupted_by_sigterm(training):
        for row in training.rounds():
            if task.is_done():  # by a second copy of this task, whose network may be in use already
                writer.copy(task.results())
                return
            save()
            rate = schedule.batch_size * (training.step - reported) / (time.monotonic() - started)
            round_finished(plan.out, task.network, task.seed, row, steps=schedule.steps, per_second=rate)
            advance(training.step - reported)
            reported, started = training.step, time.monotonic()
        if training.interrupted:
            save()
            raise StoppedError(f"Training was stopped at step {training.step}. Run again to continue.")
    write_network(writer, training.network().to_bytes(), pd.DataFrame(training.history).assign(**where))


def _images(plan: Plan, network: str) -> tuple[Array, Array]:
    """Return the training and validation images, mapped from a temporary file that may outgrow memory.

    They stand in order of ID, so that shards change nothing and each twin stands where its parent does.
    """
    members, dataset = plan.reference.members(), OBSERVED if network == "observed" else TWINS
    train, validation = (members["id"][members["split"] == split] for split in ("train", "validation"))
    keys = pd.Index(record_key(dataset, "") + pd.concat([train, validation]))
    with urls.sorting_failures(tempfile.gettempdir()), tempfile.TemporaryFile() as file:
        for prepared in plan.tasks["prepare-observed"]:
            records = read_records(prepared.results(), f"train-{network}")
            for place, arrays in zip(keys.get_indexer(list(records)), records.values(), strict=True):
                pixels = arrays["pixels"]
                if place >= 0:
                    file.seek(place * pixels.nbytes)
                    file.write(pixels.tobytes())
        file.flush()
        images = np.memmap(file, pixels.dtype, "r", shape=(len(keys), *pixels.shape))
    return images[: len(train)], images[len(train) :]


@contextmanager
def _interrupted_by_sigterm(training: Training) -> Iterator[None]:
    previous = signal.signal(signal.SIGTERM, lambda *_: training.interrupt())
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
