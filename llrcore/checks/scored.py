"""The checks of ``llr check``, on simulations that were scored from arrays and have only their table.

The table holds all that they need, so it is checked alike in any program, however many calls scored it.
"""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from llrcore import columns
from llrcore.checks.inputs import FACTS, NOISE, PSF, Inputs, Reading
from llrcore.checks.measuring import read_reference
from llrcore.checks.registry import run_checks
from llrcore.findings import Finding
from llrcore.reference import SavedReference
from llrcore.stats.galaxies import average_seeds
from llrcore.surveys.settings import DeclaredMock

UNIT_STATED, ALREADY_OBSERVED = "unit_stated", "already_observed"
"""1 if the user stated the images' unit, and if they came with their own sky. Otherwise 0."""
SCORED, REJECTED = "images_scored", "images_rejected"
"""The numbers of images that were scored and rejected in the call that scored this one."""
_MARKS = [UNIT_STATED, ALREADY_OBSERVED, SCORED, REJECTED]
_READ = [
    *("dataset", "id", "seed", "llr", *columns.MEASURED),
    *(columns.MASS, columns.NOISE, columns.SEEING, columns.GALAXIES_CONFIRMED, *_MARKS),
]


def marks(declared: DeclaredMock, *, scored: int, rejected: int) -> dict[str, int]:
    """Return the columns by which a table tells the checks how its images were given."""
    stated = bool(declared.unit) or declared.zero_point_mag is not None
    return dict(zip(_MARKS, (int(stated), int(declared.already_observed), scored, rejected), strict=True))


class TableChecks:
    """Holds tables of scores against a reference's held-out galaxies."""

    def __init__(self, reference: SavedReference) -> None:
        self._survey, self._held_out = reference.method.survey, read_reference(reference)
        self._masses = reference.catalog().reindex(columns=[columns.MASS])[columns.MASS].dropna()

    def __call__(
        self, simulated: pd.DataFrame, max_reject_fraction: float, *, refuse: bool = True
    ) -> tuple[list[Finding], list[str]]:
        """Return the findings, and the simulations whose ``blocked_by`` they replace.

        All of a simulation's images are a better guide than any one call's, but a part of one call's are
        not. A run has checked its own. For a user who has chosen not to ``refuse``, a check only warns.
        """
        images = average_seeds(simulated.filter(_READ), what="scores table", required=columns.MEASURED)[0]
        images = images.reindex(columns=_READ)
        images[_MARKS] = images[_MARKS].apply(pd.to_numeric, errors="coerce")
        inputs = Inputs(survey=self._survey, max_reject_fraction=1, readings=[self._held_out])
        inputs.masses[columns.OBSERVED] = self._masses
        losses, superseded = list[Finding](), []
        for name, rows in images.groupby("dataset"):
            if rows[columns.GALAXIES_CONFIRMED].isna().any():
                inputs.readings.append(_reading(name, rows))
                inputs.masses[name] = rows[columns.MASS].dropna()
                losses += _losses(name, rows, max_reject_fraction)
                if rows[_MARKS].notna().all(axis=None) and (len(rows) >= rows[SCORED].max() or not refuse):
                    superseded.append(name)
        found = run_checks(inputs)
        if not refuse:
            found = [replace(one, severity="warning") if one.severity == "blocking" else one for one in found]
        return found + losses, superseded


def _reading(name: str, rows: pd.DataFrame) -> Reading:
    """The magnitudes and sizes are fitted ones, as the observed galaxies' are."""
    stated, observed = (bool((rows[mark] == 1).any()) for mark in (UNIT_STATED, ALREADY_OBSERVED))
    own = rows[rows[ALREADY_OBSERVED] == 1]
    facts = rows.assign(**{NOISE: own[columns.NOISE], PSF: own[columns.SEEING]}).reindex(columns=FACTS)
    declared = DeclaredMock(unit="nmgy" if stated else None, already_observed=observed)
    return Reading(dataset=name, name=name, count=len(rows), facts=facts, declared=declared)


def _losses(name: str, rows: pd.DataFrame, limit: float) -> Iterator[Finding]:
    """Each image stands for its share of the rejects of its call."""
    lost = round((rows[REJECTED] / rows[SCORED].clip(lower=1)).sum())
    if lost > limit * (count := lost + len(rows)):
        message = f"{name}: {lost} of its {count} images were rejected; a verdict allows {limit:.0%}."
        yield Finding(name, "too_many_rejects", "blocking", message)
    elif lost:
        yield Finding(name, "rejected_images", "note", f"{name}: {lost:,} of its images were not used.")
