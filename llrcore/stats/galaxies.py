"""From the scores table to one validated row per image."""

import numpy as np
import pandas as pd

from llrcore.arrays import Array
from llrcore.columns import (
    AXIS_RATIO,
    CENTRAL,
    COMPARED,
    MAP_PIXEL,
    MASS,
    MEASURED,
    NOISE,
    OBSERVED,
    PSF_ERROR,
    SEEING,
    SFR,
    TWINS,
)
from llrcore.errors import InputError
from llrcore.stats import registry
from llrcore.stats.repeats import with_repeats_joined

SSFR = "log_ssfr_yr"
"""log10 of SFR / M★ per year: minus infinity for an SFR of zero, NaN where either is missing."""

_LIKELIHOODS = ("llr", "logp_observed", "logp_sersic", "llr_outside", "llr_repeat")
_POSITIVE = (SEEING, NOISE, MAP_PIXEL)
_KEYS = ["dataset", "id", "seed"]
_MAG_PLACEHOLDER = 90.0
_LARGEST_LOG_MASS = 20.0


def per_image(scores: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Array]]:
    """Validate a scores table and average it over training seeds.

    Parameters
    ----------
    scores
        One row per image and seed, with at least ``dataset``, ``id``, ``llr``, ``mag``, ``re_arcsec``
        and ``sersic_n``. It is not changed.

    Returns
    -------
    pandas.DataFrame
        One row per ``(dataset, id)``, sorted by both, without ``seed``. No image is dropped. An absent
        ``galaxy_id`` is the ``id``, repeats share one, a twin has its parent's,
        and absent likelihood columns are NaN.
        ``log_ssfr_yr`` is added where the table has masses and SFRs.
    dict of arrays
        The likelihoods and the listed statistics' columns before averaging, each ``(images, seeds)``.

    Raises
    ------
    InputError
        If a column or the dataset ``observed`` is missing, a row is repeated, an image lacks a seed or
        an LLR, or a value is not numeric, infinite or impossible. A missing magnitude, size or index is
        allowed: the image counts in raw results, and as uncovered in matched ones.
    """
    images, by_seed = average_seeds(scores, required=MEASURED, what="scores table")
    images = with_repeats_joined(images)
    is_observed = images["dataset"] == OBSERVED
    if not is_observed.any():
        found = ", ".join(images["dataset"].unique()) or "none"
        raise InputError(f"The scores table needs a baseline dataset named '{OBSERVED}'; it has: {found}.")

    twins = np.flatnonzero(images["dataset"] == TWINS)
    parents = images.loc[is_observed, ["id", "galaxy_id"]]
    parent = pd.Index(parents["id"]).get_indexer(images["id"].iloc[twins])
    images.loc[twins[parent >= 0], "galaxy_id"] = parents["galaxy_id"].array[parent[parent >= 0]]

    if MASS in images and SFR in images:
        with np.errstate(divide="ignore"):
            derived = np.log10(images[SFR]) - images[MASS]
        derived[images[SFR] == 0] = -np.inf
        images[SSFR] = derived.fillna(_numbers(images, SSFR)) if SSFR in images else derived
    return images, by_seed


def average_seeds(
    table: pd.DataFrame, *, what: str, required: tuple[str, ...] = ()
) -> tuple[pd.DataFrame, dict[str, Array]]:
    """Validate and average any table of LLRs, as :func:`per_image` does.

    It needs the ``required`` columns beside ``dataset``, ``id`` and ``llr``. Errors call it ``what``.
    """
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"The {what} has two columns named '{twice}'.")
    needed = ("dataset", "id", "llr", *required)
    if missing := [name for name in needed if name not in table]:
        raise InputError(f"The {what} lacks the columns {', '.join(missing)}; it needs {', '.join(needed)}.")

    rows = _with_keys(table.reset_index(drop=True), what)
    listed = [name for statistic in registry.STATISTICS for name in statistic.columns if name in rows]
    averaged = dict.fromkeys([*_LIKELIHOODS, *listed])
    for name in averaged:
        rows[name] = _finite(rows, name) if name in rows else np.nan
    _refuse(rows, "llr", rows["llr"].isna(), "every image needs an LLR, so score it or remove its row")
    rows = checked_columns(rows).sort_values(_KEYS, ignore_index=True)

    starts_image = (rows["dataset"] != rows["dataset"].shift()) | (rows["id"] != rows["id"].shift())
    repeated = ~starts_image & (rows["seed"] == rows["seed"].shift())
    remedy = "the row is repeated; give each image its own id, and views of one galaxy the same galaxy_id"
    _refuse(rows, "id", repeated, remedy)

    # Each seed's networks have an offset of their own, which cancels only if all images share the seeds.
    seeds = max(rows["seed"].nunique(), 1)
    starts = np.flatnonzero(starts_image)
    images = rows.iloc[starts].drop(columns="seed").reset_index(drop=True)
    incomplete = np.diff(starts, append=len(rows)) != seeds
    remedy = f"it lacks some of the table's {seeds} seeds; score it with all of them"
    _refuse(images, "id", incomplete, remedy)
    by_seed = {name: rows[name].to_numpy().reshape(-1, seeds) for name in averaged}
    return images.assign(**{name: values.mean(axis=1) for name, values in by_seed.items()}), by_seed


def checked_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with its known measurement and catalogue columns as floats.

    Raises
    ------
    InputError
        For text, infinities, and impossible values such as the placeholder -99. Missing values are NaN.
    """
    known = (*COMPARED, *_POSITIVE, PSF_ERROR)
    rows = table.assign(**{name: _finite(table, name) for name in known if name in table})
    rules = {
        "mag": (lambda v: v.abs() < _MAG_PLACEHOLDER, "a magnitude"),
        "re_arcsec": (lambda v: v > 0, "a positive radius"),
        "sersic_n": (lambda v: v > 0, "a positive index"),
        AXIS_RATIO: (lambda v: v.between(0, 1), "the minor axis over the major"),
        **dict.fromkeys(_POSITIVE, (lambda v: v > 0, "a positive number")),
        PSF_ERROR: (lambda v: v >= 0, "a fraction of zero or more"),
        MASS: (lambda v: v.between(0, _LARGEST_LOG_MASS), "log10 of a mass in solar masses"),
        SFR: (lambda v: v >= 0, "a linear rate of zero or more"),
        CENTRAL: (lambda v: v.isin([0, 1]), "1 for a central or 0 for a satellite"),
    }
    for name, (allowed, expected) in rules.items():
        if name in rows:
            impossible = rows[name].notna() & ~allowed(rows[name])  # type: ignore[no-untyped-call]
            _refuse(rows, name, impossible, f"expected {expected}, or an empty cell where it is unknown")
    return rows


def _with_keys(rows: pd.DataFrame, what: str) -> pd.DataFrame:
    """Return the rows with ``dataset``, ``id`` and ``galaxy_id`` as text, and a ``seed``."""
    if "seed" not in rows or rows["seed"].isna().all():
        rows = rows.assign(seed=0)
    for name in _KEYS:
        if (empty := np.flatnonzero(rows[name].isna())).size:
            raise InputError(f"The {what} has no {name} in {empty.size} rows, first in row {empty[0] + 1}.")
    rows = rows.astype({"dataset": "str", "id": "str"}).copy()  # in few blocks, however wide it is
    if "galaxy_id" not in rows:
        return rows.assign(galaxy_id=rows["id"])
    return rows.assign(galaxy_id=rows["galaxy_id"].astype("str").fillna(rows["id"]))


def _numbers(rows: pd.DataFrame, name: str) -> pd.Series:
    values = pd.to_numeric(rows[name], errors="coerce").astype(float)
    _refuse(rows, name, values.isna() & rows[name].notna(), "expected a number")
    return values


def _finite(rows: pd.DataFrame, name: str) -> pd.Series:
    values = _numbers(rows, name)
    _refuse(rows, name, np.isinf(values), "expected a finite number")
    return values


def _refuse(rows: pd.DataFrame, name: str, bad: Array | pd.Series, remedy: str) -> None:
    if not (where := np.flatnonzero(bad)).size:
        return
    row = rows.iloc[where[0]]
    place = ", ".join(f"{key} '{row[key]}'" for key in ("dataset", "id") if key in row and key != name)
    others = f" and {where.size - 1} more" if where.size > 1 else ""
    raise InputError(f"{name} is '{row[name]}' at {place or f'row {where[0] + 1}'}{others}: {remedy}.")
