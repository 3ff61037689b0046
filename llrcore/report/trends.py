"""The analyses drawn as lines: Figure 10, the radial profiles and the training curves."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from llrcore.arrays import Array
from llrcore.columns import CENTRAL, MASS, MEASURED, OBSERVED, SFR
from llrcore.report import canvas
from llrcore.report.datasets import FEWEST_IN_CELL, Datasets
from llrcore.report.plate import LeftOutError, Plate
from llrcore.stats.assessment import LARGEST_UNCOVERED
from llrcore.stats.matching import match_samples, unmatched
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import PAPER_SUBSETS, select

_ESSENTIAL = ["dataset", "galaxy_id", "llr", *MEASURED]
_SMALLEST_BIN = 0.005  # as a share of the set; the errors of sparser bins would set the scale of the axis
_MASS_EDGE = 9.5  # the usual lower limit of a sample, which should not fall inside a bin
_TITLES = {
    "all": "All galaxies",
    "star_forming": "Star-forming",
    "quiescent": "Quiescent",
    "central_star_forming": "Star-forming centrals",
    "central_quiescent": "Quiescent centrals",
    "satellite_star_forming": "Star-forming satellites",
    "satellite_quiescent": "Quiescent satellites",
}


def mass_trend(data: Datasets) -> Plate:
    """Figure 10: Δ⟨LLR⟩ in bins of stellar mass. The table has raw and matched values."""
    names = data.having(MASS, SFR)
    observed = data.sets[OBSERVED]
    step = 0.25 if len(observed) >= 2000 else 0.5
    subsets = list(_TITLES)[1:] if data.has(OBSERVED, CENTRAL) else ["star_forming", "quiescent"]
    records = []
    for subset in subsets:
        baselines = _mass_bins(select(observed, PAPER_SUBSETS[subset]), step)
        for name in names:
            if subset.startswith(("central", "satellite")) and not data.has(name, CENTRAL):
                continue
            for index, other in _mass_bins(select(data.sets[name], PAPER_SUBSETS[subset]), step).items():
                if (baseline := baselines.get(index)) is not None:
                    raw = data.delta(baseline, other, unmatched(baseline, other))
                    matched = data.delta(baseline, other, match_samples(baseline, other))
                    mass = round(_MASS_EDGE + (index + 0.5) * step, 3)
                    records.append((name, subset, mass, step, baseline.n, other.n, *raw, *matched))
    if not records:
        raise LeftOutError(
            f"No mass bin holds {FEWEST_IN_CELL} observed galaxies and as many of another set."
        )
    table = pd.DataFrame(
        records,
        columns=[
            *("dataset", "subset", MASS, "bin_width_dex", "n_observed", "n"),
            *("delta_llr_raw", "delta_llr_raw_err", "delta_llr_matched", "delta_llr_matched_err"),
        ],
    )
    caption = (
        f"Raw Δ⟨LLR⟩ in mass bins of {step} dex, against the observed galaxies of the same bin and panel, "
        f"with 1σ errors. Both sets need {FEWEST_IN_CELL} galaxies in a bin, and "
        f"{_SMALLEST_BIN:.1%} of their number. "
        "Each panel has its own scale. The table has matched values too."
    )
    if len(subsets) == 2:
        caption += f" The split by environment needs {CENTRAL}."
    labels = ("log M★ [M☉]", "Raw Δ⟨LLR⟩ [nats]")
    draw = partial(_draw_deltas, table, data.pens, MASS, "delta_llr_raw", labels)
    return Plate(caption + data.lacking(names), table, draw)


def radial_profiles(data: Datasets) -> Plate:
    """The matched difference from the observed galaxies in the mean LLR per pixel of each ring."""
    profiles = data.results.profiles
    if profiles is None or not (profiles["dataset"] == OBSERVED).any():
        raise LeftOutError("It needs the per-pixel maps, and only a table of scores was given.")
    rings = {
        name: rows.astype({"id": "str"}).pivot(index="id", columns="radius_arcsec", values="llr_per_pixel")
        for name, rows in profiles.groupby("dataset", observed=True)
    }
    baselines = data.by_star_formation(OBSERVED)
    records = []
    for name in (name for name in data.having() if name in rings):
        for subset, rows in data.by_star_formation(name).items():
            if subset not in baselines:
                continue
            radii = rings[OBSERVED].columns.intersection(rings[name].columns)
            baseline, baseline_rings = _with_rings(baselines[subset], rings[OBSERVED][radii])
            other, other_rings = _with_rings(rows, rings[name][radii])
            matching = match_samples(baseline, other)
            equal = unmatched(baseline, other)
            for index, radius in enumerate(radii):
                sides = (
                    replace(baseline, rows=baseline.rows.assign(llr=baseline_rings[:, index])),
                    replace(other, rows=other.rows.assign(llr=other_rings[:, index])),
                )
                deltas = (*data.delta(*sides, equal), *data.delta(*sides, matching))
                records.append((name, subset, radius, other.n, matching.observed_uncovered, *deltas))
    raw, value = "delta_llr_per_pixel_raw", "delta_llr_per_pixel_matched"
    keys = ("dataset", "subset", "radius_arcsec", "n", "observed_uncovered")
    table = pd.DataFrame(records, columns=[*keys, raw, f"{raw}_err", value, f"{value}_err"])
    if table[value].isna().all():
        raise LeftOutError(
            "No set has enough galaxies that match observed ones in magnitude, size and index."
        )
    caption = (
        "Mean LLR per pixel in rings about the centre, each set minus the observed galaxies, matched in "
        "magnitude, size and index, with 1σ errors. Below zero a set is too smooth at that radius; above, "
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
    labels = ("Radius [arcsec]", "Matched Δ⟨LLR⟩ [nats per pixel]")
    return Plate(caption, table, partial(_draw_deltas, table, data.pens, "radius_arcsec", value, labels))


def training_curves(data: Datasets) -> Plate:
    """Each network's log-likelihood as it trained."""
    history = data.results.history
    if history is None or history.empty:
        raise LeftOutError("It needs the record of training, which was not given.")
    caption = (
        "Mean log-likelihood during training, one line for each training seed. Validation falling while "
        "training rises means overfitting; both still rising means that more steps would help."
    )
    return Plate(caption, history, partial(_draw_history, history))


def _mass_bins(rows: pd.DataFrame, step: float) -> dict[int, Sample]:
    groups = rows[_ESSENTIAL].groupby(np.floor((rows[MASS] - _MASS_EDGE) / step + 1e-9))
    bins = {int(index): Sample.of(inside) for index, inside in groups}
    fewest = max(FEWEST_IN_CELL, _SMALLEST_BIN * sum(sample.n for sample in bins.values()))
    return {index: sample for index, sample in bins.items() if sample.n >= fewest}


def _with_rings(rows: pd.DataFrame, rings: pd.DataFrame) -> tuple[Sample, Array]:
    """Return the images that have a value in every ring, and those values as (images, rings)."""
    values = rings.reindex(rows["id"]).to_numpy(float)
    whole = np.isfinite(values).all(axis=1)
    return Sample.of(rows.loc[whole, _ESSENTIAL]), values[whole]


def _draw_deltas(
    table: pd.DataFrame, pens: Mapping[str, canvas.Pen], x: str, y: str, labels: tuple[str, str]
) -> Figure:
    table = table.dropna(subset=y)
    subsets = [subset for subset in _TITLES if (table["subset"] == subset).any()]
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
        axes.set(xlim=(table[x].min() - 0.06 * span, table[x].max() + 0.06 * span), title=_TITLES[subset])
        axes.set(xlabel=labels[0], ylabel=labels[1])
        canvas.plain_ticks(axes.xaxis)
        canvas.plain_ticks(axes.yaxis)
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
        canvas.plain_ticks(axes.xaxis)
        canvas.plain_ticks(axes.yaxis)
        canvas.key(axes, [(pen, part) for part, pen in pens.items()])
    return figure
