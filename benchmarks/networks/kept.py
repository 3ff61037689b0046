"""Pairs of networks of any width and schedule, trained on toy galaxies once and kept beside them."""

import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.networks.toy import SKY_RMS, Universe
from llrcore.model.spec import NetworkSpec, TrainingSchedule, network_spec
from llrcore.observe.recipes import training_schedule

if TYPE_CHECKING:
    from llrcore.model.network import PixelCNN

_SPEC, _SCHEDULE = network_spec("mixture", "small", sky_rms=SKY_RMS), training_schedule("default", "small", 0)
_ROUNDS, _VALIDATED = 12, 128


@dataclass(frozen=True)
class Setting:
    """The lean network with Muon, trained on the first ``galaxies`` of a universe."""

    galaxies: int
    filters: int
    steps: int
    batch_size: int = _SCHEDULE.batch_size

    @property
    def spec(self) -> NetworkSpec:
        return replace(_SPEC, filters=self.filters)

    @property
    def schedule(self) -> TrainingSchedule:
        """Its rate falls as the starting weights do, so a step changes every width by the same share."""
        rate = _SCHEDULE.learning_rate * (_SPEC.filters / self.filters) ** 0.5
        schedule = replace(_SCHEDULE, steps=self.steps, batch_size=self.batch_size, learning_rate=rate)
        return replace(schedule, round_steps=self.steps // _ROUNDS)

    def pair(self, universe: Universe, seed: int) -> list["PixelCNN"]:
        """Return the networks of the observed galaxies and of their twins."""
        from llrcore.model.network import PixelCNN

        networks = []
        for twins in (False, True):
            name = "-".join(map(str, [*astuple(self), seed, "sersic" if twins else "observed"]))
            if not (file := universe.folder / f"{name}.npz").exists():
                self._train(file, universe, seed, twins=twins)
            networks.append(PixelCNN.from_bytes(file.read_bytes()))
        return networks

    def _train(self, file: Path, universe: Universe, seed: int, *, twins: bool) -> None:
        from llrcore.model.devices import Devices
        from llrcore.model.training import Training

        started = time.process_time()
        images = universe.images("train", twins=twins)[: self.galaxies]
        validation = universe.images("validation", twins=twins)[:_VALIDATED]
        training = Training(self.spec, self.schedule, images, validation, seed=seed, devices=Devices())
        list(training.rounds())
        file.write_bytes(training.network().to_bytes())
        print(f"{file.stem} took {time.process_time() - started:.0f} s of processor time.", flush=True)
