"""The ranking of the first screen and the leaderboard: a row for each simulation, with a small chart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from llrcore.report.spans import Span
from llrcore.report.text import separation, with_error
from llrcore.report.wording import NO_RANK, in_short
from llrcore.stats.evidence import JOINT
from llrcore.stats.subsets import ALL


def with_tolerances(ranking: pd.DataFrame, evidence: pd.DataFrame) -> pd.DataFrame:
    """Add the method's own error in the separation and in the matched Δ⟨LLR⟩."""
    whole = evidence[evidence["subset"] == ALL]
    return ranking.assign(
        **{
            f"{column}_tolerance": ranking["dataset"]
            .map(rows.set_index("dataset")["tolerance"])
            .astype(float)
            for column, statistic in (("separation", JOINT), ("delta_llr_matched", "llr"))
            for rows in [whole[whole["statistic"] == statistic]]
        }
    )


def separation_span(ranking: pd.DataFrame, title: str = "") -> Span:
    """Return an axis from zero for the rows of `with_tolerances`."""
    upper = ranking["separation"] + ranking["separation_err"].fillna(0)
    return Span(0, Span.around(0, 1, upper, 1.5 * ranking["separation_tolerance"]).high, title)


@dataclass(frozen=True)
class Standing:
    """One row, as text. ``chart`` has its value, its error's ends and its tolerance, in % of the axis."""

    rank: str
    label: str
    link: str
    colour: str
    verdict: str
    separation: str
    delta_llr: str
    says: str
    chart: tuple[float, ...] | None


def standing(row: Any, span: Span, *, label: str, link: str, colour: str) -> Standing:
    """Word a row of `with_tolerances`."""
    value, error = row.separation, np.nan_to_num(row.separation_err)
    places = span.share([value, value - error, value + error, np.nan_to_num(row.separation_tolerance)])
    if row.verdict == "consistent":
        says = "No test differs from the observed galaxies."
    else:
        says = row.reason if row.verdict == "inconclusive" else in_short(row.diagnosis)
    return Standing(
        rank=str(row.rank) if row.rankable else NO_RANK,
        label=label,
        link=link,
        colour=colour,
        verdict=row.verdict,
        separation=separation(value, row.separation_err),
        delta_llr=with_error(row.delta_llr_matched, row.delta_llr_matched_err),
        says=says,
        chart=tuple(np.round(100 * places.clip(0, 1), 1)) if np.isfinite(value) else None,
    )
