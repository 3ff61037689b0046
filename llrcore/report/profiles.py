"""The figures drawn as lines: Figure 10, the radial profiles and the training curves."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from llrcore.columns import CENTRAL, MASS, OBSERVED, SFR
from llrcore.report import canvas
from llrcore.report.contents import Contents, Plate
from llrcore.report.wording import AXIS_LABELS, SUBSET_TITLES
from llrcore.stats import trends
from llrcore.stats.datasets import FEWEST_IN_CELL, LeftOutError
from llrcore.stats.verdict import LARGEST_UNCOVERED


def against_mass(data: Contents) -> Plate:
    """Figure 10."""
    table = trends.mass_trend(data)
    step = table["bin_width_dex"].iloc[0]
    caption = (
        f"Raw Δ⟨LLR⟩ in mass bins of {step} dex, against the observed galaxies of the same bin and panel, "
        f"with 1σ errors. Both sets need {FEWEST_IN_CELL} galaxies in a bin, and "
        f"{trends.SMALLEST_MASS_BIN:.1%} of their number. Each panel has its own scale. "
        "The table has matched values too."
    )
    if not data.observed.has(CENTRAL):
        caption += f" The split by environment needs {CENTRAL}."
    draw = partial(_draw_deltas, table, data.pens, MASS, "delta_llr_raw", "Raw Δ⟨LLR⟩ [nats]")
    return Plate(caption + data.lacking(data.having(MASS, SFR)), table, draw)


def against_radius(data: Contents) -> Plate:
    """The matched difference from the observed galaxies in the mean LLR per pixel of each ring."""
    profiles = data.results.profiles
    if profiles is None or not (profiles["dataset"] == OBSERVED).any():
        raise LeftOutError("It needs the per-pixel maps, and only a table of scores was given.")
    table, value = trends.radial_profiles(data, profiles), "delta_llr_per_pixel_matched"
    caption = (
        "Mean LLR per pixel in rings about the centre, each set minus the observed galaxies, matched in "
        "magnitude, size and shape, with 1σ errors. Below zero a set is too smooth at that radius; above, "
        "too structured. The rings share their galaxies, so their errors are correlated. The "
        "table has raw values too. Each panel has its own scale."
    )
    drawn = table.dropna(subset=value)
    if absent := [name for name in data.others if name not in set(drawn["dataset"])]:
        caption += f" Not drawn, since they cannot be matched: {', '.join(absent)}."
    if thin := sorted(set(drawn.loc[drawn["observed_uncovered"] > LARGEST_UNCOVERED, "dataset"])):
        caption += (
            f" In at least one panel, over {LARGEST_UNCOVERED:.0%} of the observed galaxies have no "
            f"counterpart in: {', '.join(thin)}."
        )
    label = "Matched Δ⟨LLR⟩ [nats per pixel]"
    return Plate(caption, table, partial(_draw_deltas, table, data.pens, "radius_arcsec", value, label))


def training_curves(data: Contents) -> Plate:
    """Each network's log-likelihood as it trained."""
    history = data.results.history
    if history is None or history.empty:
        raise LeftOutError("It needs the record of training, which was not given.")
    caption = (
        "Mean log-likelihood during training, one line for each training seed. Validation falling while "
        "training rises means overfitting; both still rising means that more steps would help."
    )
    return Plate(caption, history, partial(_draw_history, history))


def _draw_deltas(table: pd.DataFrame, pens: Mapping[str, canvas.Pen], x: str, y: str, label: str) -> Figure:
    table = table.dropna(subset=y)
    subsets = [subset for subset in SUBSET_TITLES if (table["subset"] == subset).any()]
    names = [name for name in pens if (table["dataset"] == name).any()]
    figure, all_axes = canvas.grid(len(subsets), columns=2, key_lines=len(names))
    span = np.ptp(table[x]) or 1.0
    for axes, subset in zip(all_axes, subsets, strict=True):
        axes.axhline(0, color="k", linewidth=0.6)
        entries = []
        for place, name in enumerate(names):
            points = table[(table["subset"] == subset) & (table["dataset"] == name)]
            if not points.empty:
                pen = pens[name]
                shift = 0.03 * span * ((place + 0.5) / len(names) - 0.5)  # keeps the error bars apart
                where, value, error = (points[column].to_numpy(float) for column in (x, y, f"{y}_err"))
                axes.errorbar(where + shift, value, error, marker=pen.marker, elinewidth=0.7, **pen.line)
                entries.append((pen, canvas.label(name, 48)))
        axes.set(title=SUBSET_TITLES[subset], xlabel=AXIS_LABELS[x], ylabel=label)
        axes.set_xlim(table[x].min() - 0.06 * span, table[x].max() + 0.06 * span)
        canvas.plain_ticks(axes.xaxis, axes.yaxis)
        canvas.key(axes, entries, markers=True)
    return figure


def _draw_history(history: pd.DataFrame) -> Figure:
    networks = list(history.groupby("network", observed=True))
    pens = {"train": canvas.Pen("#D55E00", "--"), "validation": canvas.Pen("#000000")}
    figure, all_axes = canvas.grid(len(networks), columns=2, key_lines=len(pens))
    for axes, (network, rows) in zip(all_axes, networks, strict=True):
        for _, run in rows.sort_values("step").groupby("seed"):
            for part, pen in pens.items():
                points = run.dropna(subset=f"{part}_nats_per_pixel")
                axes.plot(points["step"], points[f"{part}_nats_per_pixel"], marker=".", **pen.line)
        axes.set(title=f"Network: {canvas.label(network)}", xlabel="Step", ylabel="Nats per pixel")
        canvas.plain_ticks(axes.xaxis, axes.yaxis)
        canvas.key(axes, [(pen, part) for part, pen in pens.items()])
    return figure
