"""Gates that compare what should agree: parts of the survey with each other, and two paths to one twin."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from llrcore.arrays import Array
from llrcore.columns import ENTRY, FIELD, SEEING, TWINS
from llrcore.stats.baseline import Baseline, Content
from llrcore.stats.tolerance import PSF_WIDTH_ERROR, Tolerance

SIGMAS = 3.0
_FEWEST_IN_GROUP = 5
_LEAST_SEEING_RANGE = 0.01


class Gate(NamedTuple):
    """One row of ``tables/controls``, whether it gates or not."""

    control: str
    value: float
    error: float
    description: str
    limit: float = np.nan
    passed: bool | None = None
    gate: bool = False
    unit: str = "nats"

    @classmethod
    def near_zero(cls, name: str, value: float, error: float, limit: float, description: str) -> "Gate":
        return cls(name, value, error, description, limit, bool(abs(value) <= limit), gate=True)


def survey_gates(baseline: Baseline, margin: float) -> Iterator[Gate]:
    """Yield the gates between entries, between fields and across seeing, where the galaxies span them."""
    observed = baseline.observed
    for name, column, noun in (("entries_agree", ENTRY, "entry"), ("fields_agree", FIELD, "field")):
        if observed.has(column) and (gate := _groups(baseline, observed.rows[column], name, noun, margin)):
            yield gate
    if SEEING in baseline.content.conditions and (gate := _seeing(baseline, margin)):
        yield gate


def closure_gate(baseline: Baseline) -> Iterator[Gate]:
    """Yield the gate on twins' profiles that were observed as simulated galaxies are."""
    if not (shift := baseline.shift("closure", TWINS)):
        return
    limits = Tolerance.of(baseline).features + _corrected(len(shift.value)) * shift.error
    worst = int(np.nanargmax(np.abs(shift.value) / limits))
    description = (
        "Twins' profiles sent through the mock observation, minus the twins, in the statistic that is "
        f"nearest to its limit ({baseline.names[worst]}); must be within its tolerance and 3σ."
    )
    gate = Gate.near_zero("closure", shift.value[worst], shift.error[worst], limits[worst], description)
    yield gate._replace(unit="sigma")


def _corrected(tests: int) -> float:
    """Return the number of errors at which the worst of many tests is as rare as 3σ is in one."""
    return float(-ndtri(ndtr(-SIGMAS) / tests))


def _in_nats(baseline: Baseline) -> Array:
    """Return each galaxy's LLR about that of its like, with the weight of every galaxy equal."""
    return np.asarray(baseline.own[0] * baseline.nats_per_sigma)


def _groups(baseline: Baseline, labels: pd.Series, name: str, noun: str, margin: float) -> Gate | None:
    llr, galaxies = pd.Series(_in_nats(baseline), labels.index), baseline.observed.rows["galaxy_id"]
    counts, total = galaxies.groupby(labels).nunique(), baseline.observed.n
    counts = counts[(counts >= _FEWEST_IN_GROUP) & (total - counts >= _FEWEST_IN_GROUP)]
    if counts.empty or labels.nunique() < 2:
        return None
    values = (llr.groupby(labels).mean()[counts.index] - llr.mean()) * total / (total - counts)
    errors = llr.std() * np.sqrt(1 / counts + 1 / (total - counts))
    limits = np.fmax(_corrected(len(counts)) * errors, margin)
    worst = (values.abs() / limits).fillna(0).idxmax()
    description = (
        f"LLR of the held-out galaxies of one {noun} minus that of similar ones elsewhere, for the {noun} "
        f"nearest to its limit ({str(worst).removesuffix('.0')}); must be within 3σ or a quarter of the gap."
    )
    return Gate.near_zero(name, values[worst], errors[worst], limits[worst], description)


def _seeing(baseline: Baseline, margin: float) -> Gate | None:
    """Compare the LLR's fall with the stated seeing with its fall when the same galaxies are blurred."""
    observed = baseline.observed
    widths = np.log(observed.column(SEEING))
    if np.ptp(widths) < _LEAST_SEEING_RANGE:
        return None
    worse = widths > widths.mean()
    blind = baseline.with_content(Content(("llr",), baseline.content.properties, ()))
    counts = np.array([observed.count(worse), observed.count(~worse)])
    # The control is fitted with the narrower PSF, which a galaxy seen in worse seeing is not.
    if counts.min() < _FEWEST_IN_GROUP or not (blur := blind.shift("psf_width", refitted=False)):
        return None
    llr, steps = _in_nats(blind), (widths[worse].mean() - widths[~worse].mean()) / np.log(1 + PSF_WIDTH_ERROR)
    value = llr[worse].mean() - llr[~worse].mean() - steps * blur.value[0] * blind.nats_per_sigma
    error = float(
        np.hypot(llr.std() * np.sqrt(np.sum(1 / counts)), steps * blur.error[0] * blind.nats_per_sigma)
    )
    description = (
        "LLR of held-out galaxies in worse seeing minus that of similar ones in better, less what their PSFs "
        "explain; must be within 3σ or a quarter of the gap."
    )
    return Gate.near_zero("seeing_agrees", value, error, float(np.fmax(SIGMAS * error, margin)), description)
