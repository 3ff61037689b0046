"""Which members of a suite have the same galaxies. Equal IDs must be borne out by the galaxies themselves."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet
from scipy.special import bdtrc

from llrcore.columns import BOX_POSITION
from llrcore.findings import Finding
from llrcore.io.frames import stack
from llrcore.stats.estimates import Units
from llrcore.stats.members import Description, suites_of
from llrcore.stats.sample import Sample

_SURE, _LEAST_SHARE = 1e-3, 0.6


def pair_members(
    samples: Mapping[str, Sample], described: Mapping[str, Description]
) -> tuple[dict[str, Units], list[Finding]]:
    """Return each simulation's `Units`, which are the same object for those that are paired, and findings."""
    groups, findings = DisjointSet(sorted(described)), []
    for members in suites_of(described).values():
        galaxies = {name: _galaxies(samples[name]) for name in sorted(members)}
        unlike = [
            (a, b)
            for a, b in combinations(galaxies, 2)
            if not (groups.connected(a, b) or (_alike(galaxies[a], galaxies[b]) and groups.merge(a, b)))
        ]
        for name in galaxies:
            rivals = [
                b if a == name else a for a, b in unlike if name in (a, b) and not groups.connected(a, b)
            ]
            shared = {one: len(galaxies[name].index.intersection(galaxies[one].index)) for one in rivals}
            larger = [
                one for one in rivals if shared[one] and groups.subset_size(one) >= groups.subset_size(name)
            ]
            if larger:
                message = (
                    f"{name}: the {shared[larger[0]]:,} IDs that it shares with {larger[0]} are too few, or "
                    "too unlike in magnitude, size and index, to be taken for the same galaxies. The two are "
                    "compared unpaired. If their galaxies are numbered differently, give each a `galaxy_id`."
                )
                findings.append(Finding(name, "not_same_galaxies", "warning", message))
    units: dict[str, Units] = {}
    for group in map(sorted, groups.subsets()):
        columns = ["dataset", "galaxy_id", *BOX_POSITION]
        rows = stack(samples[name].rows.filter(columns) for name in group)
        units |= dict.fromkeys(group, Units(Sample.of(rows)))
    return units, findings


def _galaxies(sample: Sample) -> pd.DataFrame:
    """Return each measured galaxy's mean properties, in the order of the numbers in their IDs."""
    means = pd.DataFrame(sample.properties().T).groupby(sample.galaxy).mean().set_axis(sample.galaxy_ids)
    return means.iloc[np.argsort(sample.galaxy_ids.str.len(), kind="stable")].dropna()


def _alike(a: pd.DataFrame, b: pd.DataFrame) -> bool:
    """Say whether galaxies resemble their namesakes more than they do the galaxies with the next ID.

    Halo finders number by mass, so equal IDs are similar galaxies even in unrelated simulations. Ranks
    remove any change that a variant makes to all galaxies.
    """
    from scipy.stats import rankdata  # half a second to import

    shared = a.index[a.index.isin(b.index)]
    ours, theirs = (rankdata(side.loc[shared], axis=0) for side in (a, b))
    own, next_one = (np.sum((ours - other) ** 2, axis=1) for other in (theirs, np.roll(theirs, 1, axis=0)))
    closer = int(np.sum(own < next_one))
    return closer > _LEAST_SHARE * len(shared) and bool(bdtrc(closer - 1, len(shared), 0.5) < _SURE)
