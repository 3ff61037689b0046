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
from llrcore.io.manifest import digest
from llrcore.reference import SavedReference
from llrcore.stats.galaxies import average_seeds
from llrcore.stats.repeats import FINGERPRINT
from llrcore.surveys.settings import DeclaredMock

UNIT, _OWN_UNIT = "stated_unit", "its own"
"""The unit or zero point that the user stated, and its value for an image that carried one."""
ALREADY_OBSERVED = "already_observed"
"""1 if the image came with its own sky, and otherwise 0."""
CALL, SCORED, REJECTED = "scoring_call", "images_scored", "images_rejected"
"""The call that scored this image, and the numbers of images that it scored and rejected."""
_NUMBERS = [ALREADY_OBSERVED, SCORED, REJECTED]
_MARKS = [UNIT, CALL, *_NUMBERS]
_READ = [
    *("dataset", "id", "seed", "llr", *columns.MEASURED, "catalog_mag"),
    *(columns.MASS, columns.NOISE, columns.SEEING, columns.GALAXIES_CONFIRMED, *_MARKS),
]
_FEWEST_OF_A_UNIT = 6
"""The median of fewer images says little, as when each has its own zero point."""
_OF_REJECTS = "(selective_rejects)"
"""The one block that cannot be found again, since the table has no row for a rejected image."""


def marked(table: pd.DataFrame, declared: DeclaredMock, *, rejected: int) -> pd.DataFrame:
    """Return one call's table with the columns that tell the checks how its images were given."""
    unit = declared.unit if declared.zero_point_mag is None else f"zero point {declared.zero_point_mag:g}"
    call = f"call-{digest(table[['id', FINGERPRINT]])}"
    values = (unit or _OWN_UNIT, call, int(declared.already_observed), table["id"].nunique(), rejected)
    return table.assign(**dict(zip(_MARKS, values, strict=True)))


def without_superseded_blocks(simulated: pd.DataFrame, *, refuse: bool) -> pd.DataFrame:
    """Clear the ``blocked_by`` that `TableChecks` finds anew.

    All of a simulation's images are a better guide than any one call's. But a call that has lost rows keeps
    its blocks, unless the user has chosen not to ``refuse``: a cut in magnitude would hide a wrong unit.
    """
    rows = simulated.reindex(columns=["dataset", "id", columns.BLOCKED_BY, *_MARKS])
    kept = rows.groupby(["dataset", CALL])["id"].transform("nunique")
    is_whole = kept >= pd.to_numeric(rows[SCORED], errors="coerce")
    superseded = rows[_MARKS].notna().all(axis=1) & (is_whole | (not refuse))
    blocks = rows[columns.BLOCKED_BY].astype("str")
    lasting = blocks.str.extract(_OF_REJECTS, expand=False)
    return simulated.assign(**{columns.BLOCKED_BY: blocks.mask(superseded, lasting)})


class TableChecks:
    """Holds tables of scores against a reference's held-out galaxies."""

    def __init__(self, reference: SavedReference) -> None:
        self._survey, self._held_out = reference.method.survey, read_reference(reference)
        self._masses = reference.catalog().reindex(columns=[columns.MASS])[columns.MASS].dropna()

    def __call__(
        self, simulated: pd.DataFrame, max_reject_fraction: float, *, refuse: bool = True
    ) -> list[Finding]:
        """Check all but the simulations of a run, which has checked its own.

        For a user who has chosen not to ``refuse``, a check only warns.
        """
        images = average_seeds(simulated.filter(_READ), what="scores table", required=columns.MEASURED)[0]
        images = images.reindex(columns=_READ)
        images[_NUMBERS] = images[_NUMBERS].apply(pd.to_numeric, errors="coerce")
        inputs = Inputs(survey=self._survey, max_reject_fraction=1, readings=[self._held_out])
        inputs.masses[columns.OBSERVED] = self._masses
        losses = list[Finding]()
        for name, rows in images.groupby("dataset"):
            if rows[columns.GALAXIES_CONFIRMED].isna().any() or rows[CALL].notna().any():
                inputs.readings += _readings(name, rows)
                inputs.masses[name] = rows[columns.MASS].dropna()
                losses += _losses(name, rows, max_reject_fraction)
        found = run_checks(inputs)
        if not refuse:
            found = [replace(one, severity="warning") if one.severity == "blocking" else one for one in found]
        return found + losses


def _readings(name: str, images: pd.DataFrame) -> Iterator[Reading]:
    """Each unit is checked apart, as in a study. One that the table does not record counts as stated.

    The magnitudes and sizes are fitted ones, as the observed galaxies' are.
    """
    units = images[UNIT].astype("str").fillna("unknown")
    groups = images.groupby(units.mask(units.map(units.value_counts()) < _FEWEST_OF_A_UNIT, "other"))
    for unit, rows in groups:
        own = rows[rows[ALREADY_OBSERVED] == 1]
        facts = rows.assign(**{NOISE: own[columns.NOISE], PSF: own[columns.SEEING]}).reindex(columns=FACTS)
        stated = (units[rows.index] != _OWN_UNIT).any()
        declared = DeclaredMock(unit="nmgy" if stated else None, already_observed=not own.empty)
        title = f"{name}: unit {unit}" if groups.ngroups > 1 else name
        yield Reading(dataset=name, name=title, count=len(rows), facts=facts, declared=declared)


def _losses(name: str, rows: pd.DataFrame, limit: float) -> Iterator[Finding]:
    """Each image stands for its share of the rejects of its call."""
    lost = round((rows[REJECTED] / rows[SCORED].clip(lower=1)).sum())
    if lost > limit * (count := lost + len(rows)):
        message = (
            f"{name}: {lost} of its {count} images were rejected; `max_reject_fraction` allows {limit:.0%}."
        )
        yield Finding(name, "too_many_rejects", "blocking", message)
    elif lost:
        yield Finding(name, "rejected_images", "note", f"{name}: {lost:,} of its images were not used.")
