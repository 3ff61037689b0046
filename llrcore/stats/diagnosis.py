"""From a simulation's evidence to words: in which galaxies, where and how it differs, and by how much."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from llrcore.columns import AXIS_RATIO
from llrcore.imaging.convolution import FWHM_PER_SIGMA
from llrcore.stats import registry
from llrcore.stats.baseline import ODDNESS, SCALED_LLR, SPREADS, TREND
from llrcore.stats.evidence import JOINT, LEVELS, Contrast, Evidence
from llrcore.stats.resemblance import resemblance
from llrcore.stats.statistic import Place
from llrcore.stats.structure import RINGS_PX, ROUNDNESS
from llrcore.stats.subsets import ALL

_WHO = {ALL: "Its galaxies", "star_forming": "Star-forming galaxies", "quiescent": "Quiescent galaxies"}
_ENDS = {
    "mag": ("bright", "faint"),
    "re_arcsec": ("small", "large"),
    "sersic_n": ("diffuse", "concentrated"),
    **dict.fromkeys((AXIS_RATIO, *ROUNDNESS.columns), ("flattened", "round")),
}
_DERIVED = {
    **dict.fromkeys(
        (ODDNESS, *SPREADS.values()),
        Place(more="too much scatter in structure", less="too little scatter in structure"),
    ),
    **{
        TREND + name: Place(
            more=f"less structure when {low} and more when {high}",
            less=f"more structure when {low} and less when {high}",
        )
        for name, (low, high) in _ENDS.items()
    },
}
_CLEAR_SIGMA = 3.0
_SPREAD_UNIT = 0.6
"""The scatter of the absolute value of a standard Gaussian."""


def diagnose(evidence: Evidence, pixel_arcsec: float) -> str:
    """Return a few sentences. ``pixel_arcsec`` is the width of a network's pixel, or NaN if unknown."""
    table = evidence.table
    differing = [name for name in evidence.contrasts if table["differs"][table["subset"] == name].any()]
    if not differing:
        return f"None of its {len(table)} tests differs. {_size(evidence.contrasts[ALL])}"
    sentences = []
    for name in [name for name in differing if name != ALL] or differing:
        contrast, ways = evidence.contrasts[name], _ways(table[table["subset"] == name], pixel_arcsec)
        sentences.append(f"{_WHO[name]} have {'; '.join(ways)}.")
        if (like := resemblance(contrast)) is not None:
            sentences.append(
                f"This resembles {' with '.join(like)}." if like else "This matches no known defect."
            )
        sentences.append(_size(contrast))
    return " ".join(sentences)


def _ways(rows: pd.DataFrame, pixel_arcsec: float) -> Iterator[str]:
    """Yield the clearest difference of each kind: in the LLR, in detail, and in how structure is shared out.

    Any other statistic is named only if it is the clearest of all.
    """
    places = {
        column: statistic.places.get(column) or Place(more=f"a higher {column}", less=f"a lower {column}")
        for statistic in registry.STATISTICS
        for column in statistic.columns
    }
    places |= dict.fromkeys(LEVELS, registry.LLR.places["llr"]) | _DERIVED
    rows = rows[rows["statistic"] != JOINT]
    rows = rows.iloc[np.argsort(-rows["value"].abs() / rows["limit"], kind="stable")]
    listed = list((rows[rows["differs"]] if rows["differs"].any() else rows[:3]).itertuples())
    shift = abs(rows["value"][rows["statistic"] == SCALED_LLR].item())
    kinds: dict[str, Any] = {}
    for order, row in enumerate(listed):
        place = places[row.statistic]
        if row.statistic in _DERIVED:
            # A shift of every galaxy alike also moves them all away from the usual.
            real = row.statistic.startswith(TREND) or row.value < 0
            real |= row.statistic == SPREADS["llr"] and _SPREAD_UNIT * row.value > shift
            kind = "derived" if real and order < 3 else ""
        elif place.more == places["llr"].more:
            kind = "llr"
        else:
            kind = "detail" if place.scale_px else "other" if order == 0 else ""
        kinds.setdefault(kind, row)
    chosen = [row for kind, row in kinds.items() if kind] or listed[:1]
    return (_located(row, rows, places, pixel_arcsec) for row in chosen)


def _located(row: Any, rows: pd.DataFrame, places: dict[str, Place], pixel_arcsec: float) -> str:
    """Word one row, at every radius where the same quantity departs at least half as far the same way."""
    place, sign = places[row.statistic], np.sign(row.value)
    text = place.more if sign > 0 else place.less
    unit, size = ("″", pixel_arcsec) if np.isfinite(pixel_arcsec) else (" pixels", 1.0)
    if place.scale_px:
        low, high = (FWHM_PER_SIGMA * size * sigma for sigma in place.scale_px)
        text += f" on scales of {low:.2g}–{high:.2g}{unit}" if low else f" on scales below {high:.2g}{unit}"
    rings = [
        (sign * one.value, like.radii_px)
        for one in rows.itertuples()
        if (like := places[one.statistic]).radii_px
        and (like.more, like.scale_px) == (place.more, place.scale_px)
        and sign * one.value > _CLEAR_SIGMA * one.error
    ]
    if not rings:
        return text
    radii = np.array([radii for value, radii in rings if 2 * value >= max(rings)[0]])
    low, high = size * radii.min(), size * radii.max()
    if low:
        return f"{text} at radii of {low:.2g}–{high:.2g}{unit}"
    everywhere = radii.max() >= np.max(list(RINGS_PX.values()))
    return f"{text} {'at radii up to' if everywhere else 'in their centres, within'} {high:.2g}{unit}"


def _size(contrast: Contrast) -> str:
    llr, gap = contrast.rows.iloc[0], contrast.baseline.gap
    text = f"Matched Δ⟨LLR⟩ is {llr['value']:+.1f} ± {llr['error']:.1f} nats".replace("-", "−")
    if not gap or not gap.nats < 0:
        return f"{text}."
    text += f", {abs(llr['value'] / gap.nats):.0%} of the gap between such galaxies and their twins"
    whole = np.linalg.norm(contrast.baseline.whitened(np.nan_to_num(gap.value)))
    return f"{text}; the separation is {contrast.separation.value / whole:.0%} of the twins'."
