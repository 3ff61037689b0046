"""Subsets of galaxies, as cuts on any column, and those of the paper."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import CENTRAL, MASS
from llrcore.errors import InputError
from llrcore.stats.galaxies import SSFR

Cut = tuple[float | None, float | None] | float | bool | str
"""A range ``[low, high)`` with None for an open end, or a value to equal."""

Subset = Mapping[str, Cut]
"""Cuts by column, all of which a galaxy must pass. A missing value passes no cut."""

ALL = "all"
"""The name of the subset without cuts."""

QUIESCENT_BELOW_LOG_SSFR_YR = -11.0

_ACTIVITY: dict[str, Subset] = {
    "star_forming": {SSFR: (QUIESCENT_BELOW_LOG_SSFR_YR, None)},
    "quiescent": {SSFR: (None, QUIESCENT_BELOW_LOG_SSFR_YR)},
}
BY_STAR_FORMATION: dict[str, Subset] = {ALL: {}, **_ACTIVITY}
_ENVIRONMENT: dict[str, Subset] = {"central": {CENTRAL: 1}, "satellite": {CENTRAL: 0}}
_MASS_RANGES = {"low": (9.5, 10.0), "middle": (10.0, 10.5), "high": (10.5, None)}
_MASSES: dict[str, Subset] = {f"{size}_mass": {MASS: cut} for size, cut in _MASS_RANGES.items()}


def _crossed(first: Mapping[str, Subset], second: Mapping[str, Subset]) -> dict[str, Subset]:
    return {f"{one}_{other}": {**first[one], **second[other]} for one in first for other in second}


PAPER_SUBSETS: dict[str, Subset] = {
    **_ACTIVITY,
    **_ENVIRONMENT,
    **_crossed(_ENVIRONMENT, _ACTIVITY),
    **_crossed(_ACTIVITY, _MASSES),
    **_crossed({"discs": {"sersic_n": (None, 2.0), "re_arcsec": (2.0, None)}}, _ACTIVITY),
    "compact_quiescent": {**_ACTIVITY["quiescent"], "re_arcsec": (None, 3.0), "sersic_n": (4.0, None)},
}
"""The subsets of Figures 3, 4, 8 and 12 of Zanisi et al. 2021."""


def passes(rows: pd.DataFrame, subset: Subset) -> Array:
    """Return the mask of the rows that pass every cut.

    Raises `InputError` if a column is unknown, a range is empty, or a cut is of another type than its column.
    """
    keep = np.ones(len(rows), dtype=bool)
    for name, cut in subset.items():
        if name not in rows:
            known = ", ".join(map(str, rows.columns))
            raise InputError(f"A subset cuts on '{name}', which is not a column. The columns are: {known}.")
        known_value = rows[name].notna().to_numpy()
        keep &= known_value
        if known_value.any():
            keep[known_value] &= _passes_cut(rows[name][known_value].infer_objects(), cut)
    return keep


def subsets_for(rows: pd.DataFrame, own: Mapping[str, Subset]) -> dict[str, Subset]:
    """Return ``all``, the paper's subsets whose columns the rows have, and the user's own.

    Raises
    ------
    InputError
        If one of the user's subsets cannot be applied, or gives a built-in name another meaning.
    """
    built_in: dict[str, Subset] = {ALL: {}, **PAPER_SUBSETS}
    for name, subset in own.items():
        if name in built_in and subset != built_in[name]:
            raise InputError(f"The subset name '{name}' is built in; give yours another name.")
        passes(rows, subset)
    usable = {name: cuts for name, cuts in built_in.items() if all(column in rows for column in cuts)}
    return usable | dict(own)


def _passes_cut(values: pd.Series, cut: Cut) -> Array:
    is_numeric = pd.api.types.is_numeric_dtype(values)
    if isinstance(cut, str) == is_numeric:
        held = "numbers" if is_numeric else "text"
        raise InputError(f"The cut {cut!r} does not fit the column '{values.name}', which holds {held}.")
    if isinstance(cut, str | float | int):
        return np.asarray(values == cut, dtype=bool)
    low, high = cut
    if low is not None and high is not None and not low < high:
        raise InputError(f"The range [{low}, {high}) on '{values.name}' is empty; give the lower end first.")
    numbers = values.to_numpy(dtype=float)
    inside: Array = numbers >= (-np.inf if low is None else low)
    return inside if high is None else inside & (numbers < high)
