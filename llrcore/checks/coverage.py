"""Whether a simulation has galaxies like the observed ones."""

from collections.abc import Iterator

import pandas as pd

from llrcore.checks.inputs import Inputs
from llrcore.columns import OBSERVED
from llrcore.findings import Finding

_LEAST_OVERLAP = 0.5


def overlap(inputs: Inputs, dataset: str) -> dict[str, float]:
    """Return the share of observed galaxies that lie within a simulation's range of each quantity."""
    pairs = {
        label: [inputs.values(one, name) for one in (OBSERVED, dataset)]
        for label, name in (("magnitude", "mag"), ("size", "re_arcsec"))
    }
    pairs["mass"] = [inputs.masses.get(one, pd.Series()) for one in (OBSERVED, dataset)]
    return {
        label: float(observed.between(simulated.min(), simulated.max()).mean())
        for label, (observed, simulated) in pairs.items()
        if len(observed) and len(simulated)
    }


def poor_overlap(inputs: Inputs) -> Iterator[Finding]:
    for one in inputs.simulated:
        if poor := [label for label, share in overlap(inputs, one.dataset).items() if share < _LEAST_OVERLAP]:
            message = (
                f"most observed galaxies lie outside its range of {' and '.join(poor)}, so its verdict may "
                f"be inconclusive. {inputs.remedy(one)}."
            )
            yield one.found("poor_overlap", "warning", message)
