"""Checks of what a dataset lists, which need no image to be read."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from llrcore.columns import CENTRAL, GALAXIES_CONFIRMED, MASS, OBSERVED, SFR, TWINS
from llrcore.findings import Finding
from llrcore.stats.matching import FEWEST_EFFECTIVE
from llrcore.stats.subsets import QUIESCENT_BELOW_LOG_SSFR_YR
from llrcore.surveys.identifiers import suspected_views

_SURE = 1e-3


def rejected_unread(dataset: str, rejects: pd.DataFrame, count: int, limit: float) -> Iterator[Finding]:
    """Count the files that their names or positions rule out, of ``count`` in all."""
    if rejects.empty:
        return
    first = f"{rejects['source'].iloc[0]}: {rejects['reason'].iloc[0]}"
    message = f"{dataset}: {len(rejects)} of its {count} files are rejected unread, such as {first}."
    if len(rejects) > limit * count:
        yield Finding(
            dataset, "too_many_rejects", "blocking", f"{message} `max_reject_fraction` allows {limit:.0%}."
        )
    else:
        yield Finding(dataset, "rejected_unread", "note", message)


def too_few(dataset: str, galaxies: int) -> Iterator[Finding]:
    """Foretell that a simulation, or the held-out set, is too small."""
    if galaxies < FEWEST_EFFECTIVE:
        held = f"{galaxies} galaxies are held out" if dataset == OBSERVED else f"it has {galaxies} galaxies"
        message = f"{dataset}: {held}; a verdict needs {FEWEST_EFFECTIVE}."
        yield Finding(dataset, "too_few_galaxies", "warning", message)


def unanswered_views(dataset: str, galaxy_ids: pd.Series, *, in_study: bool) -> Iterator[Finding]:
    """Ask whether IDs that look like views of one galaxy are, since they would otherwise count as many."""
    if pattern := suspected_views(galaxy_ids.astype("str").unique().tolist()):
        remedy = (
            f"If they are, set `id_pattern: '{pattern}'`. If not, set an `id_pattern` without a group "
            "`galaxy`, such as `([^/]+)\\.fits`."
            if in_study
            else "Give each row a `galaxy_id`, which views of one galaxy share."
        )
        message = (
            f"{dataset}: names such as {galaxy_ids.iloc[0]} look like several views of each galaxy. {remedy}"
        )
        yield Finding(dataset, "views_or_galaxies", "blocking", message)


def views_in_table(scores: pd.DataFrame) -> Iterator[Finding]:
    """Do so for each simulation in a user's table whose galaxies have no IDs of their own."""
    for dataset, rows in scores[~scores["dataset"].isin([OBSERVED, TWINS])].groupby("dataset"):
        if GALAXIES_CONFIRMED in rows and rows[GALAXIES_CONFIRMED].notna().all():
            continue
        if "galaxy_id" not in rows or (rows["galaxy_id"].fillna(rows["id"]) == rows["id"]).all():
            yield from unanswered_views(str(dataset), rows["id"], in_study=False)


def selective_rejects(
    dataset: str, catalog: pd.DataFrame, used: pd.Series, limit: float
) -> Iterator[Finding]:
    """Deny a verdict if one kind of galaxy has lost over ``limit``, and more than chance explains.

    The survivors of such a kind no longer stand for it. ``used`` has the IDs that were scored.
    """
    lost = ~catalog["id"].isin(used)
    mass, sfr, central = (
        catalog.reindex(columns=[name])[name].astype("float64") for name in (MASS, SFR, CENTRAL)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = np.log10(sfr) - mass - QUIESCENT_BELOW_LOG_SSFR_YR
    kinds = {
        "quiescent galaxies": excess < 0,
        "star-forming galaxies": excess >= 0,
        "central galaxies": central == 1,
        "satellites": central == 0,
        "most massive quarter": mass > mass.quantile(0.75),
        "least massive quarter": mass < mass.quantile(0.25),
    }
    for kind, chosen in kinds.items():
        count, gone = int(chosen.sum()), int(lost[chosen].sum())
        if gone <= limit * count:
            continue
        from scipy.stats import hypergeom  # half a second to import

        if hypergeom.sf(gone - 1, len(lost), lost.sum(), count) < _SURE:
            message = (
                f"{dataset}: {gone / count:.0%} of its {kind} could not be used, against "
                f"{lost[~chosen].mean():.0%} of the rest; `max_reject_fraction` allows {limit:.0%}. "
                "The rejects give the reasons."
            )
            yield Finding(dataset, "selective_rejects", "blocking", message)
            return
