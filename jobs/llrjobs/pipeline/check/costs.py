"""A rough estimate of a run's time and storage."""

from collections.abc import Mapping
from typing import NamedTuple

from llrcore.checks.inputs import STORED_PIXELS, Inputs
from llrcore.columns import OBSERVED, SKY
from llrcore.imaging.pixels import DEFAULT_STAMP_PX
from llrcore.simulations.sources import STAR_PARTICLES
from llrjobs.pipeline.check.examination import Examination


class Cost(NamedTuple):
    """Seconds of one core, or of one GPU for a network of size ``full``, and bytes under ``--out``."""

    seconds: float
    bytes: float = 0


COSTS = {
    "run": Cost(45, 15e6),  # starting, statistics and the report; not shared among workers
    "sky field": Cost(0.7),
    "sky patch": Cost(0, 54e3),  # with the reference's copy of the test patches
    "field cut from": Cost(0.3),
    "observed galaxy": Cost(0.018, 11e3),
    "simulated galaxy": Cost(0.011),
    "simulated pixel": Cost(2e-8),
    "star particle": Cost(1e-6),
    "scored image": Cost(0, 19e3),
    "small network": Cost(10, 0.8e6),
    "small training image": Cost(2.7e-3),
    "small scored image": Cost(1e-3),
    "full network": Cost(60, 3e6),
    "paper's weights": Cost(0, 127e6),
    "full training image": Cost(3e-4),
    "full scored image": Cost(1e-4),
}
"""For SDSS-sized stamps on local disk. The rows of a size are for each network.

Those of galaxies and of ``small`` follow `python -m benchmarks scale`, that of particles its row
``snapshot``, and that of pixels its row ``interfaces``. Those of ``full`` are guesses.
"""

_PATCHES_PER_FIELD = 460
_CONTROL_IMAGES, _MOST_CONTROLLED = 9, 1024
_WITH_REPEATS = 1.25


class Estimate(NamedTuple):
    """``seconds`` is the time on the clock, of which ``gpu_seconds`` are on one GPU."""

    seconds: float
    gpu_seconds: float
    bytes: float


def estimate(examination: Examination, inputs: Inputs, workers: int) -> Estimate:
    """Add up the costs of a whole study or, if it has a reference, of its simulations."""
    study = examination.study
    counts = {name: sum(reading.count for reading in inputs.of(name)) for name in (OBSERVED, SKY)}
    observed = 0 if examination.reference else counts[OBSERVED]
    simulated = _WITH_REPEATS * sum(one.count for one in inputs.readings if one.dataset not in counts)
    held_out = observed * study.test_fraction
    scored = simulated + 2 * held_out + _CONTROL_IMAGES * min(held_out, _MOST_CONTROLLED)
    pairs = len(examination.reference.method.training_seeds) if examination.reference else study.pairs
    trained, schedule = 2 * pairs if observed else 0, study.schedule(observed)
    area = max(study.survey.stamp_px / DEFAULT_STAMP_PX, 1) ** 2

    images = {
        "sky field": counts[SKY],
        "sky patch": min(study.sky_patches * area, _PATCHES_PER_FIELD * counts[SKY]),
        "field cut from": sum(reading.fields for reading in inputs.readings),
        "observed galaxy": observed * area,
        "simulated galaxy": simulated * area,
        "simulated pixel": _total(inputs, STORED_PIXELS),
        "star particle": _total(inputs, STAR_PARTICLES),
        "scored image": scored,
    }
    training = {
        f"{study.size} network": trained,
        f"{study.size} training image": trained * schedule.steps * schedule.batch_size,
        "paper's weights": trained * ((study.recipe, study.size) == ("paper", "full")),
    }
    scoring = {f"{study.size} scored image": 2 * pairs * scored}

    def seconds(amounts: Mapping[str, float]) -> float:
        return sum(COSTS[name].seconds * amount for name, amount in amounts.items())

    if study.size == "full":
        networks_s = gpu_s = seconds(training | scoring)
    else:
        networks_s, gpu_s = seconds(training) / min(workers, 2 * pairs) + seconds(scoring) / workers, 0
    return Estimate(
        seconds=COSTS["run"].seconds + seconds(images) / workers + networks_s,
        gpu_seconds=gpu_s,
        bytes=sum(COSTS[name].bytes * amount for name, amount in {"run": 1, **images, **training}.items()),
    )


def _total(inputs: Inputs, fact: str) -> float:
    """Add up a fact over all simulated galaxies, from those that were read."""
    return float(sum(one.count * one.facts[fact].fillna(0).mean() for one in inputs.simulated))
