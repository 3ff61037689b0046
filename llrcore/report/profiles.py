"""The figures drawn as lines: Figure 10, the radial profiles and the training curves."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from llrcore.columns import CENTRAL, MASS, OBSERVED, SFR
from llrcore.report.cards import cards, key
from llrcore.report.contents import Contents, Plate
from llrcore.report.sheet import Sheet
from llrcore.report.spans import Span
from llrcore.report.wording import AXIS_LABELS, KINDS, SUBSET_TITLES, first_kind
from llrcore.stats import profiles
from llrcore.stats.datasets import FEWEST_IN_CELL, LeftOutError
from llrcore.stats.subsets import ALL, BY_STAR_FORMATION
from llrcore.stats.verdict import LARGEST_UNCOVERED

_PLACES = {ALL: "", "central": "central_", "satellite": "satellite_"}
_Lines = Mapping[str, tuple[str, bool]]
"""For each subset: that whose title its panel has, and whether its line is the hollow one."""


def against_mass(data: Contents) -> Plate:
    """Figure 10."""
    table = profiles.mass_trend(data)
    kind, caption = first_kind(table, "mass bin and panel")
    caption += (
        f" Bins are {table['bin_width_dex'].iloc[0]} dex wide, and errors are 1σ. Both sets need "
        f"{FEWEST_IN_CELL} galaxies in a bin, and {profiles.SMALLEST_MASS_BIN:.1%} of their number. The "
        "axis of Δ⟨LLR⟩ is linear near zero and logarithmic far from it."
    )
    if not data.observed.has(CENTRAL):
        caption += f" The split by environment needs {CENTRAL}."
    lines = {prefix + one: (place, one == "quiescent") for place, prefix in _PLACES.items() for one in KINDS}
    title = f"{kind.capitalize()} Δ⟨LLR⟩ [nats]"
    draw = partial(_draw_deltas, data, table, lines, MASS, f"delta_llr_{kind}", title)
    return Plate(caption + data.lacking(data.having(MASS, SFR)), table, draw)


def against_radius(data: Contents) -> Plate:
    """The matched difference from the observed galaxies in the mean LLR per pixel of each ring."""
    rings = data.results.profiles
    if rings is None:
        raise LeftOutError("It needs the per-pixel maps, and only a table of scores was given.")
    mapped = [name for name in data.having() if name not in data.results.without_maps]
    if not mapped or not (rings["dataset"] == OBSERVED).any():
        raise LeftOutError("The maps that it needs are no longer stored.")
    table, value = profiles.radial_profiles(data, rings), "delta_llr_per_pixel_matched"
    caption = (
        "Mean LLR per pixel in rings about the centre, each set minus the observed galaxies, matched in "
        "magnitude, size and shape, with 1σ errors. Below zero a set is too smooth at that radius; above, "
        "too structured. The rings share their galaxies, so their errors are correlated. The "
        "table has raw values too."
    )
    drawn = table.dropna(subset=value)
    if absent := [name for name in mapped if name not in set(drawn["dataset"])]:
        caption += f" Not drawn, since they cannot be matched: {data.named(absent)}."
    if thin := list(drawn.loc[drawn["observed_uncovered"] > LARGEST_UNCOVERED, "dataset"].unique()):
        caption += (
            f" In at least one panel, over {LARGEST_UNCOVERED:.0%} of the observed galaxies have no "
            f"counterpart in: {data.named(thin)}."
        )
    lines = {subset: (subset, False) for subset in BY_STAR_FORMATION}
    draw = partial(_draw_deltas, data, table, lines, "radius_arcsec", value, "Matched Δ⟨LLR⟩ per pixel")
    return Plate(caption + data.lacking(mapped, "stored maps"), table, draw)


def training_curves(data: Contents) -> Plate:
    """Each network's log-likelihood as it trained."""
    history = data.results.history
    if history is None or history.empty:
        raise LeftOutError("It needs the record of training, which is not at hand.")
    caption = (
        "Mean log-likelihood during training, one line for each training seed. Validation falling while "
        "training rises means overfitting; both still rising means that more steps would help."
    )
    return Plate(caption, history, partial(_draw_history, history))


def _draw_deltas(
    data: Contents, table: pd.DataFrame, lines: _Lines, x: str, y: str, title: str, sheet: Sheet
) -> float:
    table = table.dropna(subset=y)
    names = list(table["dataset"].unique())
    lines = {subset: line for subset, line in lines.items() if (table["subset"] == subset).any()}
    parts = list(dict.fromkeys(SUBSET_TITLES[part] for part, _ in lines.values()))
    values = table[[x, y, f"{y}_err"]].to_numpy(float)
    along = Span.around(values[:, 0], title=AXIS_LABELS[x], margin=0.12)
    up = Span.around(0, values[:, 1] - values[:, 2], values[:, 1] + values[:, 2], values[:, 1], title=title)
    if x == MASS:  # LLRs grow steeply with mass
        up = replace(up, linear_width=2 * float(np.median(np.abs(values[:, 1]))))
    laid_out, bottom = cards(sheet, data.headings(names), parts, along, up, aspect=0.45, height_em=2.5)
    for panel in (panel for card in laid_out for panel in card.values()):
        panel.zero()
    for (name, subset), rows in table.groupby(["dataset", "subset"], sort=False).indices.items():
        part, hollow = lines[subset]
        panel = laid_out[names.index(name)][SUBSET_TITLES[part]]
        style = {"linestyle": "--" if hollow else "-", "markersize": 2.8, "linewidth": 0.8}
        where, value, error = values[rows].T
        panel.points(where, value, error, data.colours[name], hollow=hollow, **style)
    if not any(hollow for _, hollow in lines.values()):
        return bottom
    styles = ({"marker": "o"}, {"marker": "o", "linestyle": "--", "mfc": sheet.paper, "mew": 0.7})
    return key(sheet, bottom, dict(zip(KINDS.values(), styles, strict=True)))


def _draw_history(history: pd.DataFrame, sheet: Sheet) -> float:
    networks = dict(list(history.groupby("network", observed=True)))
    styles = {"train": {"color": "#D55E00", "linestyle": "--"}, "validation": {"color": sheet.ink}}
    x = Span.around(0, history["step"], title="Step")
    y = Span.around(history.filter(like="_nats_per_pixel"), title="Nats per pixel")
    headings = [(f"Network: {name}", sheet.ink) for name in networks]
    laid_out, bottom = cards(sheet, headings, [""], x, y, aspect=0.65)
    for card, rows in zip(laid_out, networks.values(), strict=True):
        for _, run in rows.sort_values("step").groupby("seed"):
            for part, style in styles.items():
                values = run[f"{part}_nats_per_pixel"]
                known = np.isfinite(values)
                card[""].plot(run["step"][known], values[known], marker=".", **style)
    return key(sheet, bottom, styles)
