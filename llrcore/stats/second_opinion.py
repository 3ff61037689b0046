"""A ranking by classical morphology, as a check on the main one."""

from collections.abc import Iterator, Sequence

import pandas as pd

from llrcore.findings import Finding
from llrcore.stats.assessment import assess
from llrcore.stats.distance import Distance, mean_distance
from llrcore.stats.matching import Matching
from llrcore.stats.ranking import DECISIVE, Standing, ranked
from llrcore.stats.registry import STATMORPH
from llrcore.stats.tables import SECOND_OPINION
from llrcore.stats.verdict import obstacles


def morphology_standing(matching: Matching, findings: Sequence[Finding], seed: int) -> Standing | None:
    """Return a simulation's mean matched distance in statmorph's statistics; None if they are unmeasured.

    Distances and shifts are in observed standard deviations.
    """
    observed, simulation = matching.sides
    statistic = STATMORPH.only(lambda name: observed.has(name) and observed.rows[name].nunique() > 1)
    if not (assessments := assess(statistic, matching, binned=True)):
        return None
    matching = assessments[0].matching
    numbers = {"n": matching.other.n, "unmeasured": 1 - len(matching.other.rows) / len(simulation.rows)}
    scales = [matching.observed.scatter(one.column) or 1.0 for one in assessments]
    distances: list[Distance] = []
    for scale in scales:
        one = assessments.pop(0)  # each keeps every galaxy's influence on every bin
        numbers[f"{one.column}_shift"] = one.value / scale
        distances += filter(None, [one.distance(seed)])
    mean = mean_distance(distances, scales) if distances else None
    numbers |= {"distance": mean.value, "distance_err": mean.error} if mean else {}
    return Standing(simulation.name, mean, [*findings, *obstacles(matching)], numbers)


def second_opinion_table(by_morphology: Sequence[Standing], by_llr: Sequence[Standing]) -> pd.DataFrame:
    """Rank the simulations by morphology, and note where the main ranking disagrees."""
    llr = {one.dataset: one for one in ranked(by_llr)}
    morphology = {one.dataset: one for one in by_morphology}

    def disagreements(name: str) -> Iterator[str]:
        """Yield a sentence for each rival that both rankings separate from this one, in opposite orders."""
        for rival in llr:
            if llr[name].last or llr[rival].last or morphology[rival].last:
                continue
            ahead, llr_ahead = morphology[name].beats(morphology[rival]), llr[name].beats(llr[rival])
            if ahead >= DECISIVE and 1 - llr_ahead >= DECISIVE:
                yield f"These statistics rank it above {rival}, but the separation ranks it below."
            elif 1 - ahead >= DECISIVE and llr_ahead >= DECISIVE:
                yield f"These statistics rank it below {rival}, but the separation ranks it above."

    rows = []
    for rank, one in enumerate(ranked(by_morphology), start=1):
        note = one.why_blocked or " ".join(disagreements(one.dataset))
        rows.append(one.row(rank) | {"llr_rank": list(llr).index(one.dataset) + 1, "note": note})
    return SECOND_OPINION.of(rows)
