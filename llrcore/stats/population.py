"""How a simulation's galaxies differ in the properties that matching then takes out of the comparison."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from llrcore.columns import AXIS_RATIO, FLAGS, SEEING
from llrcore.findings import Finding
from llrcore.imaging.fit import FIT_FLAGS
from llrcore.stats.sample import Sample

_SIGMAS = 3.0
_FEWEST = 8
_MORE_FLAGGED = 0.1
_ERROR_PER_QUARTILE_RANGE = 0.93
"""A Gaussian sample's median has this error, over √n."""


class _Property(NamedTuple):
    column: str
    code: str
    least: float
    worded: Callable[[float], str]
    """Takes the difference of the medians; size and index are in log10."""


def _times(log_ratio: float, more: str, less: str) -> str:
    return f"{abs(10**log_ratio - 1):.0%} {more if log_ratio > 0 else less}"


_PROPERTIES = (
    _Property(
        "mag",
        "magnitude_differs",
        0.2,
        lambda by: f"are {abs(by):.1f} mag {'fainter' if by > 0 else 'brighter'} than",
    ),
    _Property("re_arcsec", "size_differs", 0.04, lambda by: f"are {_times(by, 'larger', 'smaller')} than"),
    _Property(
        "sersic_n",
        "index_differs",
        0.06,
        lambda by: f"have Sérsic indices {_times(by, 'higher', 'lower')} than",
    ),
    _Property(
        AXIS_RATIO,
        "flattening_differs",
        0.05,
        lambda by: f"are {'rounder' if by > 0 else 'flatter'}, by {abs(by):.2f} in axis ratio, than",
    ),
)


def population_findings(observed: Sample, simulation: Sample) -> Iterator[Finding]:
    """Yield a warning for each median that differs by 3σ, and by enough to matter."""
    for one in _PROPERTIES:
        if not (observed.has(one.column) and simulation.has(one.column)):
            continue
        sides = [side.having([one.column]) for side in (observed, simulation)]
        if min(side.n for side in sides) < _FEWEST:
            continue
        (ours, our_error), (theirs, their_error) = (_median(side, one.column) for side in sides)
        if abs(theirs - ours) > max(one.least, _SIGMAS * np.hypot(our_error, their_error)):
            message = f"Its galaxies {one.worded(theirs - ours)} the observed galaxies."
            yield Finding(simulation.name, one.code, "warning", message)


def doubtful_fits(observed: Sample, simulation: Sample) -> Iterator[Finding]:
    """Yield a warning if far more of a simulation's fits are flagged than of the observed galaxies'."""
    if FLAGS not in observed.rows or not observed.has(SEEING):  # an older reference has neither
        return
    for flag in FIT_FLAGS:
        ours, theirs = (
            float(side.weights @ side.rows[FLAGS].astype("str").str.contains(flag, na=False))
            for side in (observed, simulation)
        )
        error = np.sqrt(max(ours, theirs) * (1 / observed.n + 1 / simulation.n))
        if theirs - ours > max(_MORE_FLAGGED, _SIGMAS * error):
            message = f"{theirs:.0%} of its fits are flagged `{flag}`, against {ours:.0%} of the observed."
            yield Finding(simulation.name, "doubtful_fits", "warning", message)


def _median(sample: Sample, column: str) -> tuple[float, float]:
    (values,) = sample.properties([column])
    low, median, high = np.quantile(values, [0.25, 0.5, 0.75], weights=sample.weights, method="inverted_cdf")
    return median, _ERROR_PER_QUARTILE_RANGE * (high - low) / np.sqrt(sample.n)
