"""Whether a catalogue draws twins like their parents. A wrong column or convention does not."""

from collections.abc import Iterator

import pandas as pd

from llrcore.columns import OBSERVED
from llrcore.findings import Finding

_TWIN_LIMITS = {
    "twin_mag_offset": (
        0.5,
        "magnitudes differ from the fitted ones by {:.1f}. Check `mag` and the zero point",
    ),
    "twin_angle_offset_deg": (
        25,
        "major axes lie {:.0f}° from the fitted ones. `angle_deg` is counter-clockwise from +x, and "
        "`position_angle_deg` east of north",
    ),
}
"""The largest median offsets of catalogue twins from their parents. Unrelated axes would be 45° apart."""
_FEWEST_COMPARED = 10


def unlike_parents(parents: pd.DataFrame, catalog: str) -> Iterator[Finding]:
    """Check one entry's rows of `calibration.PARENTS`, which are known only once its galaxies are fitted."""
    for column, (limit, problem) in _TWIN_LIMITS.items():
        offsets = parents[column].dropna()
        if len(offsets) >= _FEWEST_COMPARED and abs(median := offsets.median()) > limit:
            message = f"In the median, {catalog}'s {problem.format(median)}, or set `twins: fit`."
            yield Finding(OBSERVED, "twins_unlike_parents", "blocking", message)
