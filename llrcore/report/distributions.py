"""The figures that compare distributions: Figures 1–4, 9, 11, 12, A1, A2 and users' subsets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import MASS, OBSERVED
from llrcore.report.canvas import Pen
from llrcore.report.contents import Contents, Plate
from llrcore.report.histograms import Curve, Panel, histograms
from llrcore.report.text import listed, number, percent, with_error
from llrcore.report.wording import AXIS_LABELS, SUBSET_TITLES
from llrcore.stats.controls import TRAINING, control_samples
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.matching import match_samples
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL, PAPER_SUBSETS, Subset
from llrcore.stats.verdict import LARGEST_UNCOVERED

_NETWORKS = {"logp_observed": "Network of observed galaxies", "logp_sersic": "Network of Sérsic twins"}
_KEY = "The key gives the number of galaxies and Δ⟨LLR⟩ in nats"


def masses(data: Contents) -> Plate:
    """Figure 1."""
    names = [name for name in (OBSERVED, *data.simulations) if data.samples[name].has(MASS)]
    if not names:
        raise LeftOutError(f"No dataset has values of {MASS}.")
    curves = [Curve(name, data.samples[name], data.pens[name]) for name in names]
    panel = Panel("Stellar mass", curves, MASS, AXIS_LABELS[MASS])
    return histograms(f"Stellar masses of each set, before any matching.{data.lacking(names)}", [panel])


def whole_sets(data: Contents, groups: Sequence[Sequence[str]] = ()) -> Plate:
    """Figures 2, 9 and 11: a raw and a matched panel for each group of datasets, or else for all."""
    groups = groups or [data.others]
    if unknown := sorted({name for group in groups for name in group} - set(data.others)):
        raise LeftOutError(f"The analysis block names {listed(unknown)}, which the scores do not hold.")
    baseline = _baseline(data, data.observed)
    panels = []
    for index, group in enumerate(groups, start=1):
        suffix = f", pair {index}" if len(groups) > 1 else ""
        raw = [_curve(data, data.samples[name], ALL, ["raw"]) for name in group]
        panels.append(Panel(f"Raw{suffix}", [baseline, *raw]))
        weights = {name: match_samples(baseline.sample, data.samples[name]).weights for name in group}
        if any(each.any() for each in weights.values()):
            matched = [_curve(data, data.samples[name], ALL, ["matched"], weights[name]) for name in group]
            panels.append(Panel(f"Matched in magnitude, size and shape{suffix}", [baseline, *matched]))
    caption = "LLR distributions as they are (raw). No set here could be matched to the observed galaxies."
    if len(panels) > len(groups):
        caption = (
            "LLR distributions as they are (raw), and with each set weighted to the observed magnitudes, "
            "sizes and Sérsic indices (matched). The observed curve is always the whole held-out set; a "
            "matched Δ⟨LLR⟩ uses only the part of it that the other set covers."
        )
    return histograms(f"{caption} {_KEY}; a simulation's error is that of the ranking.", panels)


def variants(data: Contents) -> Plate:
    """Figure 9."""
    if not data.results.analysis.variants:
        raise LeftOutError("No pair of simulations is named under analysis.variants.")
    return whole_sets(data, data.results.analysis.variants)


def resolution_runs(data: Contents) -> Plate:
    """Figure 11."""
    if not data.results.analysis.resolution_runs:
        raise LeftOutError("No simulations are named under analysis.resolution_runs.")
    return whole_sets(data, [data.results.analysis.resolution_runs])


def paper_subsets(data: Contents, names: Sequence[str], needs: Sequence[str]) -> Plate:
    """Figures 3, 4 and 12: a panel for each of these subsets of the paper."""
    subsets = {name: (SUBSET_TITLES[name], PAPER_SUBSETS[name]) for name in names}
    return _subsets(data, data.having(*needs), subsets)


def own_subset(data: Contents, name: str) -> Plate:
    """One subset of the analysis block."""
    subset = data.results.analysis.subsets[name]
    return _subsets(data, data.having(*subset), {name: (name, subset)})


def likelihoods(data: Contents) -> Plate:
    """Figure A2."""
    return _by_network(
        "Log-likelihood of each set under each network. Brightness and sky dominate both, which is why "
        "only their difference is used.",
        [Curve(name, sample, data.pens[name]) for name, sample in data.samples.items()],
    )


def training_test(data: Contents) -> Plate:
    """Figure A1."""
    if not (training := control_samples(data.results.control_scores).get(TRAINING)):
        raise LeftOutError("It needs the scores of the training galaxies, which were not given.")
    return _by_network(
        "Log-likelihood of training galaxies and of held-out ones. A network that had memorised its "
        "training set would put that curve to the right; a shift that is the same under both networks "
        "comes from the samples' brightness instead.",
        [Curve("training", training, Pen("#D55E00", "--")), Curve("held out", data.observed, Pen("k"))],
    )


def _by_network(caption: str, curves: Sequence[Curve]) -> Plate:
    panels = []
    for column, title in _NETWORKS.items():
        described = [
            replace(curve, remark=f"mean {number(mean)}", numbers={"mean": mean})
            for curve in curves
            if np.isfinite(mean := curve.sample.mean(column))
        ]
        if not described:
            raise LeftOutError(f"The scores have no values of {column}.")
        panels.append(Panel(title, described, column, "Log-likelihood [nats]"))
    return histograms(caption, panels)


def _subsets(data: Contents, names: Sequence[str], subsets: Mapping[str, tuple[str, Subset]]) -> Plate:
    panels = []
    for subset_name, (title, subset) in subsets.items():
        if not data.observed.has(*subset):
            continue
        curves = [_baseline(data, data.observed.select(subset).only("llr"))]
        for sample in (data.samples[name] for name in names if data.samples[name].has(*subset)):
            curves.append(_curve(data, sample.select(subset).only("llr"), subset_name, ["raw", "matched"]))
        panels.append(Panel(title, curves, axis="LLR [nats], before matching"))
    if not any(panel.curves[0].sample.n for panel in panels):
        raise LeftOutError("No observed galaxy is in the selection.")
    caption = (
        f"Raw LLR distributions. {_KEY}, with the error from the galaxies alone, as in the table delta_llr. "
        "Both values compare with the observed galaxies of the same panel; "
        "the matched one also removes differences in magnitude, size and shape."
    )
    if len(panels) < len(subsets):
        caption += " Panels whose columns the observed galaxies lack are left out."
    return histograms(caption + data.lacking(names), panels)


def _baseline(data: Contents, sample: Sample) -> Curve:
    mean = sample.mean("llr")
    return Curve(OBSERVED, sample, data.pens[OBSERVED], None, f"mean LLR {number(mean)}", {"mean_llr": mean})


def _tabulated(data: Contents, dataset: str, subset: str, kind: str) -> tuple[float, float, float]:
    """Return the ``raw`` or ``matched`` Δ⟨LLR⟩, its error and the uncovered share of the observed.

    A whole simulation has the ranking's error, which counts training seeds and cosmic variance too.
    """
    comparison = data.results.comparison
    if subset == ALL and dataset in data.simulations:
        table, column = comparison.ranking, f"delta_llr_{kind}"
    else:
        table, column = comparison.delta_llr, "delta_llr"
        table = table[(table["subset"] == subset) & (table["matched"] == (kind == "matched"))]
    (row,) = table[table["dataset"] == dataset].to_dict("records")
    return float(row[column]), float(row[f"{column}_err"]), float(row["observed_uncovered"])


def _curve(
    data: Contents, sample: Sample, subset: str, kinds: list[str], weights: Array | None = None
) -> Curve:
    numbers: dict[str, float] = {}
    remarks = []
    for kind in kinds:
        value, error, uncovered = _tabulated(data, sample.name, subset, kind)
        numbers |= {f"delta_llr_{kind}": value, f"delta_llr_{kind}_err": error}
        remarks.append(f"{kind} {with_error(value, error)}")
        if kind == "matched":
            numbers["observed_uncovered"] = uncovered
            if np.isfinite(value) and uncovered > LARGEST_UNCOVERED:
                remarks[-1] += f" (covers {percent(1 - uncovered)})"
    prefix = "Δ⟨LLR⟩ " if len(kinds) == 1 else "Δ "
    return Curve(sample.name, sample, data.pens[sample.name], weights, prefix + ", ".join(remarks), numbers)
