"""What a check is given: a measured sample of each of a study's entries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from llrcore.columns import MASS, OBSERVED, REDSHIFT, SKY
from llrcore.findings import Finding, Severity
from llrcore.io.frames import stack
from llrcore.simulations.sources import RECIPE, STAR_PARTICLES
from llrcore.surveys.settings import DeclaredMock, Survey

NOISE, PSF, PIXEL = "sky_rms_nmgy", "psf_fwhm_arcsec", "pixel_scale_arcsec"
PEAK, CORE = "peak_nmgy", "core_nmgy"
"""An observed galaxy's brightest network pixel, and the level above which a quarter of its light lies."""
CORRELATION = "correlation"
"""The `Correlation` of an image's noise."""
STORED_PIXELS = "stored_pixels"
"""How many pixels a simulated image has before it is observed."""
FACTS = [
    *("mag", "re_arcsec", MASS, REDSHIFT, NOISE, PSF, PIXEL, PEAK, CORE, CORRELATION),
    *("catalog_mag", "zero_point_mag", "per_arcsec2", "format", RECIPE, STAR_PARTICLES, STORED_PIXELS),
]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """What was read of one entry. ``facts`` has `FACTS` for each usable image, and NaN is not measured.

    ``count`` is of all its galaxies, or fields, and ``fields`` of the fields that its galaxies are cut from.
    Only a simulation has ``declared``. A reference's galaxies are ``stored``, and are not checked again.
    """

    dataset: str
    name: str
    count: int
    facts: pd.DataFrame
    fields: int = 0
    unusable: list[str] = field(default_factory=list)
    declared: DeclaredMock | None = None
    stored: bool = False

    @property
    def read(self) -> int:
        return len(self.facts) + len(self.unusable)

    def median(self, name: str) -> float:
        values = self.facts[name].dropna()
        return float(values.median()) if len(values) else math.nan

    def found(self, finding: str, severity: Severity, message: str) -> Finding:
        """Return a finding about this entry, whose name starts the message."""
        return Finding(self.dataset, finding, severity, f"{self.name}: {message}")


def entry_name(dataset: str, number: int, count: int) -> str:
    """Return what messages call one of a dataset's ``count`` entries, whose ``number`` counts from 0."""
    return dataset if count == 1 else f"{dataset} (entry {number + 1})"


def pooled(readings: Sequence[Reading], name: str) -> Reading:
    """Return several readings of one dataset as one."""
    return replace(
        readings[0],
        name=name,
        count=sum(one.count for one in readings),
        facts=stack(one.facts for one in readings),
        unusable=[reason for one in readings for reason in one.unusable],
    )


@dataclass(kw_only=True)
class Inputs:
    """``masses`` has all in each dataset's catalogue."""

    survey: Survey
    max_reject_fraction: float
    readings: list[Reading] = field(default_factory=list)
    masses: dict[str, pd.Series] = field(default_factory=dict)

    def of(self, dataset: str) -> list[Reading]:
        return [one for one in self.readings if one.dataset == dataset]

    @property
    def measured(self) -> list[Reading]:
        """The entries that are to be checked, and have a usable image."""
        return [one for one in self.readings if len(one.facts) and not one.stored]

    @property
    def observed(self) -> list[Reading]:
        return [one for one in self.measured if one.dataset == OBSERVED]

    @property
    def simulated(self) -> list[Reading]:
        return [one for one in self.measured if one.dataset not in (OBSERVED, SKY)]

    def values(self, dataset: str, name: str) -> pd.Series:
        """Return one fact of all that was read of a dataset."""
        found = [value for one in self.of(dataset) for value in one.facts[name].dropna()]
        return pd.Series(found, dtype="float64")

    def remedy(self, one: Reading) -> str:
        """Say which keys set the brightness and size of a simulation's galaxies. It lacks a full stop."""
        keys = "`zero_point_mag` or `unit`, the pixel size and `redshift`"
        if one.facts[STAR_PARTICLES].notna().any():
            keys = "which galaxies are selected, any units under `layout`, and `redshift`"
        own, observed = one.median(REDSHIFT), self.values(OBSERVED, REDSHIFT).median()
        known = [f"it is placed at {own:.2g}"] * (own > 0)
        known += [f"the observed median is {observed:.2g}"] * bool(observed > 0)
        return f"Check {keys}" + (f" ({'; '.join(known)})" if known else "")
