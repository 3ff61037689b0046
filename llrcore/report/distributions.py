"""The figures that compare distributions: Figures 1–4, 9, 11, 12, A1, A2 and users' subsets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from llrcore.arrays import Array
from llrcore.columns import MASS, OBSERVED
from llrcore.report.contents import Contents, Plate
from llrcore.report.histograms import Curve, Stack, histograms
from llrcore.report.text import listed, number, with_error
from llrcore.report.wording import AXIS_LABELS, SUBSET_TITLES
from llrcore.stats.controls import TRAINING, control_samples
from llrcore.stats.datasets import LeftOutError
from llrcore.stats.matching import match_samples
from llrcore.stats.sample import Sample
from llrcore.stats.subsets import ALL, PAPER_SUBSETS, Subset
from llrcore.stats.verdict import LARGEST_UNCOVERED

_NETWORKS = {"logp_observed": "Network of observed galaxies", "logp_sersic": "Network of Sérsic twins"}
_SHADED = "Shaded: the observed galaxies."
_MARKS = {
    "*": f" *Over {LARGEST_UNCOVERED:.0%} of the observed galaxies have no counterpart.",
    ")": " In brackets: raw, where matching is impossible.",
}
_Deltas = Mapping[tuple[str, str, str], tuple[float, float, float]]


def masses(data: Contents) -> Plate:
    """Figure 1."""
    names = [name for name in (OBSERVED, *data.drawn) if data.samples[name].has(MASS)]
    if not names:
        raise LeftOutError(f"No dataset has values of {MASS}.")
    curves = [_curve(data, data.samples[name], remark=f"{data.samples[name].n:,} galaxies") for name in names]
    caption = f"Stellar masses of each set, before any matching.{data.lacking(names)}"
    key = f"Shaded: {data.labels[names[0]]}."
    return histograms(caption, [Stack("Stellar mass", curves, MASS)], AXIS_LABELS[MASS], key=key)


def whole_sets(data: Contents, groups: Sequence[Sequence[str]] = ()) -> Plate:
    """Figures 2, 9 and 11: a matched and a raw stack for each group of datasets, or else for all."""
    lacking, groups = "" if groups else data.lacking(data.others), groups or [data.others]
    baseline, deltas = _baseline(data, data.observed), _deltas(data)
    stacks = []
    for index, group in enumerate(groups, start=1):
        suffix, samples = f", pair {index}" if len(groups) > 1 else "", [data.samples[name] for name in group]
        weights = {one.name: match_samples(data.observed, one).weights for one in samples}
        if any(each.any() for each in weights.values()):
            matched = [_compared(data, deltas, one, ALL, ["matched"], weights[one.name]) for one in samples]
            stacks.append(Stack(f"Matched{suffix}", [baseline, *matched]))
        raw = [_compared(data, deltas, one, ALL, ["raw"]) for one in samples]
        stacks.append(Stack(f"Raw{suffix}", [baseline, *raw]))
    caption = "LLR distributions as they are (raw). No set here could be matched to the observed galaxies."
    if len(stacks) > len(groups):
        caption = (
            "LLR distributions with each set weighted to the observed magnitudes, sizes and shapes "
            "(matched), and as they are (raw). The observed curve is always the whole held-out set; a "
            "matched Δ⟨LLR⟩ uses only the part of it that the other set covers."
        )
    caption += f" A simulation's error is that of the ranking.{lacking}"
    return histograms(caption, stacks, "LLR [nats]", key=_key(stacks, "Δ⟨LLR⟩"))


def variants(data: Contents) -> Plate:
    """Figure 9."""
    if not data.results.analysis.variants:
        raise LeftOutError("No pair of simulations is named under analysis.variants.")
    return _groups(data, data.results.analysis.variants)


def resolution_runs(data: Contents) -> Plate:
    """Figure 11."""
    if not data.results.analysis.resolution_runs:
        raise LeftOutError("No simulations are named under analysis.resolution_runs.")
    return _groups(data, [data.results.analysis.resolution_runs])


def _groups(data: Contents, groups: Sequence[Sequence[str]]) -> Plate:
    if unknown := sorted({name for group in groups for name in group} - {*data.samples, *data.hidden}):
        raise LeftOutError(f"The analysis block names {listed(unknown)}, which the scores do not hold.")
    chosen = ([name for name in group if name in data.samples] for group in groups)
    if not (kept := [group for group in chosen if len(group) > 1]):
        raise LeftOutError("Fewer than two of its simulations are among the chosen datasets.")
    return whole_sets(data, kept)


def paper_subsets(data: Contents, names: Sequence[str], needs: Sequence[str], abreast: int) -> Plate:
    """Figures 3, 4 and 12: a stack for each of these subsets of the paper."""
    subsets = {name: (SUBSET_TITLES[name], PAPER_SUBSETS[name]) for name in names}
    return _subsets(data, data.having(*needs), subsets, abreast)


def own_subset(data: Contents, name: str) -> Plate:
    """One subset of the analysis block."""
    subset = data.results.analysis.subsets[name]
    return _subsets(data, data.having(*subset), {name: (name, subset)}, 1)


def likelihoods(data: Contents) -> Plate:
    """Figure A2."""
    return _by_network(
        "Log-likelihood of each set under each network. Brightness and sky dominate both, which is why "
        f"only their difference is used.{data.lacking(data.others)}",
        [_curve(data, data.samples[name]) for name in (OBSERVED, *data.others)],
        _SHADED,
    )


def training_test(data: Contents) -> Plate:
    """Figure A1."""
    if not (training := control_samples(data.results.control_scores).get(TRAINING)):
        raise LeftOutError("It needs the scores of the training galaxies, which were not given.")
    held_out = Curve("held out", ("held out", data.colours[OBSERVED]), data.observed)
    return _by_network(
        "Log-likelihood of held-out galaxies and of training ones. A network that had memorised its "
        "training set would put that curve to the right; a shift that is the same under both networks "
        "comes from the samples' brightness instead.",
        [held_out, Curve("training", ("training", "#D55E00"), training)],
        "Shaded: the held-out galaxies.",
    )


def _by_network(caption: str, curves: Sequence[Curve], key: str) -> Plate:
    stacks = []
    for column, title in _NETWORKS.items():
        if not curves[0].sample.has(column):
            raise LeftOutError(f"The scores have no values of {column}.")
        described = [
            replace(curve, remark=f"mean {number(mean)}", numbers={"mean": mean})
            for curve in curves
            if np.isfinite(mean := curve.sample.mean(column))
        ]
        if not described:
            raise LeftOutError(f"The scores lack some values of {column}.")
        stacks.append(Stack(title, described, column))
    return histograms(caption, stacks, "Log-likelihood [nats]", key=key)


def _subsets(
    data: Contents, names: Sequence[str], subsets: Mapping[str, tuple[str, Subset]], abreast: int
) -> Plate:
    deltas, columns = _deltas(data), {column for _, subset in subsets.values() for column in subset}
    samples = [data.samples[name] for name in (OBSERVED, *names)]
    samples = [one.only(*{"llr", *columns.intersection(one.rows)}) for one in samples]
    stacks = []
    for subset_name, (title, subset) in subsets.items():
        if data.observed.has(*subset):
            observed, *others = (one.select(subset) for one in samples if one.has(*subset))
            curves = [_compared(data, deltas, one, subset_name, ["matched", "raw"]) for one in others]
            stacks.append(Stack(title, [_baseline(data, observed), *curves]))
    if not any(stack.curves[0].sample.n for stack in stacks):
        raise LeftOutError("No observed galaxy is in the selection.")
    caption = (
        "Raw LLR distributions. Each number is Δ⟨LLR⟩ against the observed galaxies of the same panel, "
        "matched in magnitude, size and shape. Its error comes "
        "from the galaxies alone, as in the table delta_llr."
    )
    if len(stacks) < len(subsets):
        caption += " Panels whose columns the observed galaxies lack are left out."
    key = _key(stacks, "matched Δ⟨LLR⟩")
    return histograms(caption + data.lacking(names), stacks, "Raw LLR [nats]", abreast=abreast, key=key)


def _key(stacks: Sequence[Stack], quantity: str) -> str:
    ends = {curve.remark[-1] for stack in stacks for curve in stack.curves}
    return f"{_SHADED} Numbers: {quantity} in nats." + "".join(
        text for end, text in _MARKS.items() if end in ends
    )


def _curve(data: Contents, sample: Sample, **more: Any) -> Curve:
    return Curve(sample.name, data.headings([sample.name])[0], sample, **more)


def _baseline(data: Contents, sample: Sample) -> Curve:
    mean = sample.mean("llr")
    return _curve(data, sample, remark=f"mean {number(mean)}", numbers={"mean_llr": mean})


def _deltas(data: Contents) -> _Deltas:
    """Return Δ⟨LLR⟩, its error and the observed share that is uncovered, by dataset, subset and kind.

    A whole simulation has the ranking's error, which counts training seeds and cosmic variance too.
    """
    table, ranking = data.comparison.delta_llr, data.comparison.ranking
    keys = zip(table["dataset"], table["subset"], np.where(table["matched"], "matched", "raw"), strict=True)
    found = dict(
        zip(keys, table[["delta_llr", "delta_llr_err", "observed_uncovered"]].to_numpy(), strict=True)
    )
    for kind in ("raw", "matched"):
        values = ranking[[f"delta_llr_{kind}", f"delta_llr_{kind}_err", "observed_uncovered"]].to_numpy()
        found |= {(name, ALL, kind): row for name, row in zip(ranking["dataset"], values, strict=True)}
    return found


def _compared(
    data: Contents,
    deltas: _Deltas,
    sample: Sample,
    subset: str,
    kinds: list[str],
    weights: Array | None = None,
) -> Curve:
    """Return a curve with the first of these kinds of Δ⟨LLR⟩ that is known, and all of them for its table."""
    numbers: dict[str, float] = {}
    remarks = []
    for kind in kinds:
        value, error, uncovered = deltas[sample.name, subset, kind]
        numbers |= {f"delta_llr_{kind}": value, f"delta_llr_{kind}_err": error}
        text = with_error(value, error, figures=2 if subset == ALL else 1)
        if kind == "matched":
            numbers["observed_uncovered"] = uncovered
            text += "*" * bool(uncovered > LARGEST_UNCOVERED)
        if np.isfinite(value):
            remarks.append(text if kind == kinds[0] else f"({text})")
    return _curve(data, sample, weights=weights, remark=[*remarks, "n/a"][0], numbers=numbers)
