"""A simulation's verdict, and what denies it one."""

from collections.abc import Mapping, Sequence

import numpy as np

from llrcore.columns import MEASURED
from llrcore.findings import Finding
from llrcore.stats.assessment import Assessment
from llrcore.stats.distance import Distance
from llrcore.stats.evidence import Evidence
from llrcore.stats.galaxies import SSFR
from llrcore.stats.matching import FEWEST_EFFECTIVE, Matching, match_samples
from llrcore.stats.subsets import ALL

LARGEST_UNCOVERED = 0.3
"""A simulation that leaves more of the observed galaxies uncovered gets no verdict."""
LARGEST_UNLIKE = 0.5
"""Nor does one of whose own galaxies a larger share is like no observed one."""
FEWEST_FOR_CONSISTENT = 50
"""With fewer, a statistic could be wrong by nearly its whole scatter and stay within its limit."""

_SHARE_THE_MEAN_EXPLAINS = 0.5
_UNCOVERED_WORTH_SAYING = 0.05


def obstacles(matching: Matching) -> list[Finding]:
    """Return the first reason why these samples cannot support a verdict, if there is one."""
    observed, other = matching.sides
    needed = f"where a verdict needs {FEWEST_EFFECTIVE}"
    if min(observed.n, other.n) < FEWEST_EFFECTIVE:
        code = "too_few_galaxies"
        message = f"Too few galaxies: {other.n} simulated and {observed.n} observed, {needed} of each."
    elif (uncovered := _kinds_uncovered(matching, LARGEST_UNCOVERED)) > LARGEST_UNCOVERED:
        code = "observed_uncovered"
        message = (
            f"It has no counterpart in magnitude, size and index for {uncovered:.0%} of "
            f"the observed galaxies; a verdict allows {LARGEST_UNCOVERED:.0%}."
        )
        own, theirs = (int(np.isnan(side.properties()).any(axis=0).sum()) for side in (other, observed))
        if own or theirs:
            message += f" {own} simulated and {theirs} observed images lack one of those measurements."
    elif matching.simulation_uncovered > LARGEST_UNLIKE:
        code = "simulation_uncovered"
        message = (
            f"{matching.simulation_uncovered:.0%} of its galaxies have no observed match in magnitude, "
            f"size, index and axis ratio; a verdict allows {LARGEST_UNLIKE:.0%}. Apply the survey's cuts."
        )
    elif not matching.possible:
        code = "matching_impossible"
        message = "No weights give its galaxies the observed magnitudes, sizes, indices and axis ratios."
    elif (fewest := matching.fewest_effective) < FEWEST_EFFECTIVE:
        code, message = "too_few_effective", f"Matching leaves {int(fewest)} effective galaxies, {needed}."
    else:
        return []
    return [Finding(other.name, code, "blocking", message)]


def _kinds_uncovered(matching: Matching, allowed: float) -> float:
    """Return the uncovered share apart from axis ratio: a set seen face-on lacks no kind of galaxy."""
    if matching.observed_uncovered <= allowed or matching.properties == MEASURED:
        return matching.observed_uncovered
    return match_samples(*matching.sides, MEASURED).observed_uncovered


def unjudged_subsets(matchings: Mapping[str, Matching], evidence: Evidence) -> list[str]:
    """Name the subsets of observed galaxies that a simulation with SFRs has too few like, to be tested in."""

    def poor(name: str, matching: Matching) -> bool:
        return name not in evidence.contrasts or _kinds_uncovered(matching, LARGEST_UNLIKE) > LARGEST_UNLIKE

    return [
        name.replace("_", "-")
        for name, matching in matchings.items()
        if name != ALL and matchings[ALL].other.has(SSFR) and matching.observed.n >= 2 * FEWEST_EFFECTIVE
        if poor(name, matching)
    ]


def _combined(matching: Matching) -> float:
    """Return the size of one sample whose mean is as uncertain as the difference of these two."""
    return 1 / (1 / matching.n_effective + 1 / matching.observed_n_effective)


def verdict(
    evidence: Evidence, llr: Assessment, distance: Distance, margin: float, unjudged: Sequence[str]
) -> tuple[str, str]:
    """Return the verdict of a simulation that nothing blocks, and its reason in plain words."""
    table, allowed = evidence.table, margin + evidence.tolerance.nats
    clear_shift = abs(llr.value) > max(llr.error, _SHARE_THE_MEAN_EXPLAINS * distance.value)
    bound = f"the LLR's distance is below {distance.upper:.1f} nats at 95% confidence"
    differing = f"{table['differs'].sum()} of {len(table)} tests"
    if not evidence.differs and unjudged:
        word, kinds = "inconclusive", " or ".join(unjudged)
        reason = (
            f"No difference exceeds the errors, but too few of its galaxies are like observed {kinds} ones."
        )
    elif not evidence.differs and (weight := _combined(llr.matching)) < FEWEST_FOR_CONSISTENT:
        word = "inconclusive"
        reason = (
            f"No difference exceeds the errors, but the comparison rests on {int(weight)} effective "
            f"galaxies, and needs {FEWEST_FOR_CONSISTENT} to exclude a large one."
        )
    elif not evidence.differs and distance.upper < allowed:
        word = "consistent"
        reason = f"No difference exceeds the errors, and {bound}, within the {allowed:.1f} allowed."
    elif not evidence.differs:
        word = "inconclusive"
        reason = f"No difference exceeds the errors, but we know only that {bound}; {allowed:.1f} is allowed."
    elif clear_shift and evidence.directions == {np.sign(llr.value)}:
        word, side = ("too_smooth", "below") if llr.value < 0 else ("too_structured", "above")
        reason = (
            f"Its galaxies score {abs(llr.value):.1f} ± {llr.error:.1f} nats {side} similar observed ones, "
            f"and it differs in {differing}."
        )
    else:
        word = "different"
        reason = (
            f"It differs in {differing}, which a shift in the mean LLR of {llr.value:+.1f} ± {llr.error:.1f} "
            "nats does not explain."
        ).replace("-", "−")
    if (uncovered := llr.matching.observed_uncovered) > _UNCOVERED_WORTH_SAYING:
        reason += f" This leaves out the {uncovered:.0%} of observed galaxies that it does not cover."
    return word, reason
