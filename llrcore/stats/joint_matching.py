"""Matching simulations of the same galaxies to one and the same part of the observed population.

Matched alone, two nearly equal variants can keep different galaxies at the edge of their range. One bright
galaxy then moves their difference by more than its error would otherwise be.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from llrcore.io.frames import stack
from llrcore.stats import balancing
from llrcore.stats.matching import FEWEST_GALAXIES, Matching, balanced, match_samples, shared_properties
from llrcore.stats.sample import Sample


def matched_together(observed: Sample, members: Sequence[Sample]) -> Iterator[Matching]:
    """Yield the weights of each member that can reach what all of them together cover.

    A view of a galaxy is kept in every member if it is covered in most, and otherwise in none.
    """
    properties = max((shared_properties(observed, one) for one in members), key=len)
    pool = Sample.of(stack(one.rows[["dataset", "galaxy_id", *properties]] for one in members))
    if not (whole := match_samples(observed, pool, properties)).possible:
        return
    view = pool.rows.groupby(["dataset", "galaxy_id"]).cumcount()
    votes = pd.Series(whole.weights > 0).groupby([pool.galaxy, view]).transform("mean")
    kept = votes.to_numpy() > 0.5
    kept &= np.isfinite(pool.properties(properties)).all(axis=0)
    penalty = balancing.ridge(len(whole.terms), len(properties), pool.count(kept))
    edges = np.cumsum([len(one.rows) for one in members])[:-1]
    for member, covered, terms in zip(
        members, np.split(kept, edges), np.split(whole.terms, edges, axis=1), strict=True
    ):
        if member.count(covered) < FEWEST_GALAXIES:
            continue
        settled = replace(whole, other=member, simulation_uncovered=float(member.weights @ ~covered))
        if matching := balanced(settled, terms, covered, np.zeros(len(terms)), penalty):
            yield matching
